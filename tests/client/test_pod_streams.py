"""Exec, logs and tunnels against a server that misbehaves as no kubelet can be made to."""

import asyncio
import contextlib

import pytest
from aiohttp import web

from volumectl import ApiError, Client, ObjectMeta, RequestTimeout, TransportError
from volumectl.api.views import Pod
from volumectl.testing import eventually

POD = Pod(metadata=ObjectMeta(namespace="a", name="b"))
SUCCESS = b'\x03{"status": "Success"}'


@contextlib.asynccontextmanager
async def served_by(handler):
    """A client whose every request goes to `handler`."""
    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{runner.addresses[0][1]}"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        }
        async with Client(kubeconfig=config, context="c") as client:
            yield client
    finally:
        await runner.cleanup()


def speaking(script, protocol="v4.channel.k8s.io"):
    async def handler(request):
        if "Upgrade" not in request.headers:
            return web.json_response({"message": "Upgrade request required"}, status=400)
        socket = web.WebSocketResponse(protocols=[protocol])
        await socket.prepare(request)
        await script(socket, request)
        return socket

    return handler


@pytest.mark.parametrize("how", ["closes", "breaks"])
async def test_output_with_no_exit_code_is_no_success(how):
    async def script(socket, request):
        await socket.send_bytes(b"\x01half")
        if how == "breaks":
            request.transport.abort()

    async with served_by(speaking(script)) as client:
        with pytest.raises(TransportError):
            await client.exec(POD, ["a"])
        # It may have run, so it is not tried again.
        assert client.internal.statistics().total() == 1


async def test_on_the_older_protocol_input_has_no_end():
    async def script(socket, _):
        assert await socket.receive_bytes() == b"\x00line"
        await socket.send_bytes(SUCCESS)
        rest.append([message.data async for message in socket])

    rest = []
    async with served_by(speaking(script)) as client:
        assert (await client.exec(POD, ["a"], input="line")).returncode == 0
        assert await eventually(lambda: rest) == [[]]


async def test_a_cancelled_command_hangs_up_and_leaves_no_task():
    async def script(socket, _):
        started.set()
        try:
            async for _ in socket:
                pass
        finally:
            ended.set()

    started, ended = asyncio.Event(), asyncio.Event()
    async with served_by(speaking(script)) as client:
        running = asyncio.create_task(client.exec(POD, ["a"], input=b"a" * 2**23))
        await started.wait()
        running.cancel()
        await asyncio.wait([running])
        await ended.wait()
        assert running.cancelled()
        assert not [each for each in asyncio.all_tasks() if each.get_name().startswith("input")]


@pytest.mark.parametrize("status", [200, 307])
async def test_an_answer_that_is_no_websocket_is_an_error_and_is_not_followed(status):
    async def handler(request):
        paths.append(request.path)
        return web.Response(status=status, headers={"Location": "/elsewhere"})

    paths = []
    async with served_by(handler) as client:
        with pytest.raises(ApiError, match=str(status)):
            await client.exec(POD, ["a"])
    assert paths == ["/api/v1/namespaces/a/pods/b/exec"]


async def test_a_tunnel_that_breaks_resets_its_connection_and_says_why():
    async def script(socket, request):
        await socket.send_bytes(b"\x00P\x00")
        await socket.receive()
        request.transport.abort()

    async def ask():
        async with client.port_forward(POD, 80) as port:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with contextlib.closing(writer):
                writer.write(b"a")
                await reader.read()

    async with served_by(speaking(script)) as client:
        with pytest.raises(TransportError, match="broke") as caught:
            await ask()
    assert isinstance(caught.value.__cause__, ConnectionResetError)


async def test_a_log_is_cut_into_lines_and_a_line_has_a_limit():
    async def handler(request):
        answer = web.StreamResponse()
        await answer.prepare(request)
        for part in (b"caf\xc3", b"\xa9\r\n\n\xff\nla", b"st"):
            await answer.write(part)
        while request.query.get("container") == "endless":
            await answer.write(b"a" * 2**16)
        if "follow" in request.query:
            await asyncio.Event().wait()
        return answer

    async def lines(**options):
        return [line async for line in client.logs(POD, **options)]

    async with served_by(handler) as client:
        assert await lines() == ["café", "", "\N{REPLACEMENT CHARACTER}", "last"]
        with pytest.raises(ApiError, match="longer than 1048576 bytes"):
            await lines(container="endless")
        with pytest.raises(RequestTimeout):
            await lines(follow=True, timeout=0.2)
