"""The checks of test_pod_verbs.py, as a program: the API server is reached only from inside the node."""

import asyncio
import contextlib
import json
import os
import sys
import types
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.support.kubeconfigs import relay
from volumectl import ApiError, BadRequest, Client, Key, NotFound, ObjectMeta, RequestTimeout, TransportError
from volumectl.api.views import Pod
from volumectl.testing import eventually


async def commands(client, pod):
    done = await client.exec(pod, ["sh", "-c", r"printf 'out\377'; echo err >&2; exit 3"])
    assert (done.returncode, done.stdout, done.stderr) == (3, b"out\xff", b"err\n")
    words = ["a b", "", "$HOME; *", "é&command=x", "'\n"]
    done = await client.exec(pod, ["printf", "[%s]", *words])
    assert (done.returncode, done.stdout.decode()) == (0, "".join(f"[{each}]" for each in words))
    assert (await client.exec(pod, ["cat"])).stdout == b""

    # More than the buffers hold, so it passes only if both directions run at once.
    data = os.urandom(6 * 2**20)
    assert (await client.exec(pod, ["head", "-c", str(len(data))], input=data)).stdout == data
    if int(json.loads(await client.request("GET", "/version"))["minor"]) >= 30:
        assert (await client.exec(pod, ["wc", "-c"], input="é")).stdout == b"2\n"
    else:
        with pytest.raises(RequestTimeout, match=r"end of its input|not seen to start"):
            await client.exec(pod, ["wc", "-c"], input="é", timeout=5)

    with pytest.raises(ApiError, match="more than 1000 bytes"):
        await client.exec(pod, ["head", "-c", "1001", "/dev/zero"], max_output=1000)
    with pytest.raises(RequestTimeout):
        await client.exec(pod, ["sleep", "600"], timeout=1)
    with pytest.raises(ApiError, match="absent"):
        await client.exec(pod, ["absent"])
    with pytest.raises(BadRequest, match="other"):
        await client.exec(pod, ["true"], container="other")
    with pytest.raises(NotFound):
        await client.exec(Pod(metadata=ObjectMeta(namespace=pod.key.namespace, name="absent")), ["true"])
    with pytest.raises(TypeError, match="list of strings"):
        await client.exec(pod, "echo a")


async def logs(client, pod):
    async def lines(**options):
        return [line async for line in client.logs(pod, **options)]

    await eventually(lines, lambda found: found == ["one", "two"], timeout=120)
    assert await lines(tail=1, container="main") == ["two"]
    assert await lines(tail=0) == await lines(since=datetime.now(UTC) + timedelta(hours=1)) == []
    stamp, text = (await lines(since=3600, timestamps=True))[0].split()
    assert (datetime.fromisoformat(stamp) < datetime.now(UTC), text) == (True, "one")
    with pytest.raises(BadRequest, match="previous terminated container"):
        await lines(previous=True)
    async with contextlib.aclosing(client.logs(pod, follow=True, tail=1)) as following:
        assert await anext(following) == "two"
        await client.exec(pod, ["sh", "-c", "echo three > /proc/1/fd/1"])
        assert await anext(following) == "three"


async def tunnels(client, pod):
    async def echoed(port, data):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with contextlib.closing(writer):
            writer.write(data)
            return await reader.readexactly(len(data))

    async def through(pod_port, *payloads):
        async with client.port_forward(pod, pod_port) as port:
            return port, await asyncio.gather(*(echoed(port, each) for each in payloads))

    payloads = [b"a", os.urandom(2**21), os.urandom(2**16)]
    assert (await through(7000, *payloads))[1] == payloads
    with pytest.raises(TransportError, match="refused"):
        await through(7001, b"a")
    with pytest.raises(NotFound):
        await client.port_forward(
            Pod(metadata=ObjectMeta(namespace="default", name="absent")), 1
        ).__aenter__()


async def by_proxy(client, pod):
    with open(os.environ["KUBECONFIG"]) as file:
        config = yaml.safe_load(file)
    server = types.SimpleNamespace(port=client.internal.config.server.port)
    async with relay("127.0.0.1", server, connect=True) as (port, heads):
        config["clusters"][0]["cluster"]["proxy-url"] = f"http://127.0.0.1:{port}"
        async with Client(kubeconfig=config, trust_kubeconfig=True, timeout=120) as proxied:
            unread = Pod(metadata=ObjectMeta(namespace=pod.key.namespace, name=pod.key.name))
            assert (await proxied.exec(unread, ["echo", "far"])).stdout == b"far\n"
            assert (len(heads), [code for code, *_ in proxied.internal.statistics()]) == (1, ["101"])


async def eviction(client, pod):
    """A followed log ends with its container."""
    following = client.logs(pod, follow=True, tail=1)
    await anext(following)
    assert await client.evict(pod)
    async for _ in following:
        pass

    async def is_gone():
        return not await client.list(Pod, namespace=pod.key.namespace)

    await eventually(is_gone, timeout=120)


async def main(namespace, name):
    async with Client(timeout=120) as client:
        pod = await client.get(Pod, Key(namespace, name))
        for check in (logs, commands, tunnels, by_proxy, eviction):
            await check(client, pod)
    print("passed")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
