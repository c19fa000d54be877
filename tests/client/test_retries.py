"""What is repeated, against a server that misbehaves to order."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.support.widgets import ConfigMap
from volumectl import (
    Client,
    Conflict,
    Key,
    ObjectMeta,
    RequestTimeout,
    ServerError,
    TooManyRequests,
    TransportError,
    Unauthorized,
    retry_on_conflict,
)
from volumectl.client._config import Config
from volumectl.client._credentials import Credentials, read_stored
from volumectl.client._kubeconfig import Cluster, User
from volumectl.client._middleware import retrying
from volumectl.client._request import Request
from volumectl.testing import eventually

KEY = Key("a", "b")
OBJECT = ConfigMap(metadata=ObjectMeta(namespace="a", name="b"))


@pytest.fixture
async def scripted(tmp_path):
    """A server that gives each step of `script` as one answer, and succeeds after that."""

    class Scripted:
        script, requests = [], []

    async def answer(request):
        Scripted.requests.append(request)
        step = Scripted.script.pop(0) if Scripted.script else None
        if step == "reset":
            request.transport.abort()
        elif step == "hang":
            await asyncio.Event().wait()
        elif step:
            return web.Response(status=step[0], headers=step[1], text="<html>\n<b>busy</b></html>")
        return web.json_response({"metadata": {"name": "b"}})

    async with RawTestServer(answer) as server:
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": str(server.make_url(""))}}],
            "users": [{"name": "u", "user": {"token": "hunter2"}}],
        }
        Scripted.kubeconfig = tmp_path / "config"
        Scripted.kubeconfig.write_text(json.dumps(config))
        async with Client(kubeconfig=Scripted.kubeconfig) as Scripted.client:
            yield Scripted


async def test_an_answer_with_retry_after_is_retried_ten_times(scripted):
    scripted.script += [(429, {"Retry-After": "0"}), (503, {"Retry-After": "0"})] * 5
    await scripted.client.create(OBJECT)
    scripted.script += [(429, {"Retry-After": "0"})] * 12
    with pytest.raises(TooManyRequests):
        await scripted.client.create(OBJECT)
    assert len(scripted.requests) == 22


@pytest.mark.looptime
@pytest.mark.parametrize(("asked", "waited"), [(7, 7), (3600, 60)])
async def test_a_request_waits_as_it_is_told_up_to_60_s(asked, waited):
    times = []

    async def send(request):
        times.append(asyncio.get_running_loop().time())
        if len(times) == 1:
            raise TooManyRequests("busy", code=429, retry_after=asked)

    await retrying(send, Request(method="GET", path="/"))
    assert times[1] - times[0] == pytest.approx(waited, abs=0.01)


async def test_a_5xx_without_retry_after_is_raised_in_one_line(scripted):
    scripted.script.append((502, {}))
    with pytest.raises(ServerError, match=r"^the server answered 502: <html> <b>busy</b></html>$"):
        await scripted.client.get(ConfigMap, KEY)


async def test_a_reset_is_retried_for_reads_only(scripted):
    client = scripted.client
    for write in (client.create, client.apply, client.delete):
        scripted.script.append("reset")
        await client.get(ConfigMap, KEY)
        scripted.script.append("reset")
        with pytest.raises(TransportError) as raised:
            await write(OBJECT)
        assert raised.value.sent
    methods = [each.method for each in scripted.requests]
    assert methods == ["GET", "GET", "POST", "GET", "GET", "PATCH", "GET", "GET", "DELETE"]


async def test_a_request_has_a_deadline(scripted):
    scripted.script.append("hang")
    async with Client(kubeconfig=scripted.kubeconfig, timeout=0.2) as client:
        with pytest.raises(RequestTimeout):
            await client.get(ConfigMap, KEY)


async def test_no_token_is_sent_over_plain_http(scripted):
    await scripted.client.get(ConfigMap, KEY)
    assert "Authorization" not in scripted.requests[0].headers


async def test_qps_spaces_requests_out(scripted):
    now = asyncio.get_running_loop().time
    async with Client(kubeconfig=scripted.kubeconfig, qps=20, burst=1) as client:
        started = now()
        await asyncio.gather(*(client.get(ConfigMap, KEY) for _ in range(5)))
    assert now() - started >= 0.19


@pytest.mark.looptime
async def test_retry_on_conflict_tries_five_times_about_10_ms_apart():
    times = []

    async def attempt():
        times.append(asyncio.get_running_loop().time())
        raise Conflict("changed")

    with pytest.raises(Conflict):
        await retry_on_conflict(attempt)
    assert len(times) == 5
    assert 0.04 <= times[-1] - times[0] <= 0.045


@pytest.mark.looptime
async def test_a_token_file_is_read_again_each_minute_and_after_a_refusal(tmp_path):
    file = tmp_path / "token"
    file.write_text("one\n")
    user = User(token_file=str(file))
    credentials = Credentials(Config(None, "default", Cluster(), user), read_stored(user))
    file.write_text("two\n")
    await asyncio.sleep(59)
    assert (await credentials.get()).authorization == "Bearer one"
    await asyncio.sleep(1)
    assert (await credentials.get()).authorization == "Bearer two"
    file.write_text("three\n")
    credentials.refused(await credentials.get())
    assert (await credentials.get()).authorization == "Bearer three"
    file.unlink()
    await asyncio.sleep(60)
    assert (await credentials.get()).authorization == "Bearer three"


async def test_a_busy_default_executor_holds_up_no_request(scripted):
    """Users' blocking calls fill it. Credentials and name look-ups must not wait behind them."""
    release, loop = threading.Event(), asyncio.get_running_loop()
    scripted.kubeconfig.write_text(scripted.kubeconfig.read_text().replace("127.0.0.1", "localhost"))
    loop.set_default_executor(ThreadPoolExecutor(1))
    blocked = loop.run_in_executor(None, release.wait)
    try:
        async with asyncio.timeout(30), Client(kubeconfig=scripted.kubeconfig) as client:
            scripted.script.append((401, {}))
            with pytest.raises(Unauthorized):
                await client.get(ConfigMap, KEY)
            assert (await client.get(ConfigMap, KEY)).metadata.name == "b"
    finally:
        release.set()
        await blocked


async def test_a_read_in_flight_when_the_client_closes_is_not_sent_again(scripted):
    scripted.script.append("hang")
    async with Client(kubeconfig=scripted.kubeconfig) as client:
        reading = asyncio.create_task(client.get(ConfigMap, KEY))
        await eventually(lambda: scripted.requests)
    with pytest.raises(TransportError, match="closed"):
        await reading
    assert len(scripted.requests) == 1
