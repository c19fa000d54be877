"""What connections share, and when they are closed, as a server sees it."""

import asyncio
import ssl

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.support.kubeconfigs import certify, new_authority, save
from tests.support.widgets import ConfigMap
from volumectl import Client, Key, ObjectMeta, TransportError
from volumectl.testing import eventually


class Server:
    """Resets each write. Holds a read until `release` names its namespace."""

    def __init__(self):
        self.transports, self.resumed, self.keeps_connections = [], [], True
        self._released = {"now": asyncio.Event(), "soon": asyncio.Event(), "last": asyncio.Event()}
        self.release("now")

    def release(self, namespace):
        self._released[namespace].set()

    def open_connections(self):
        return sum(not each.is_closing() for each in self.transports)

    async def answer(self, request):
        if request.transport not in self.transports:
            self.transports.append(request.transport)
            self.resumed.append(request.get_extra_info("ssl_object").session_reused)
        if request.method == "GET":
            await self._released[request.path.split("/")[4]].wait()
        else:
            request.transport.abort()
        response = web.json_response({"metadata": {"name": "a"}})
        if not self.keeps_connections:
            response.force_close()
        return response

    async def hold(self, namespace, count):
        """Start reads that each need a connection."""
        reads = []
        for _ in range(count):
            before = len(self.transports)
            reads.append(asyncio.create_task(self.client.get(ConfigMap, Key(namespace, "a"))))
            await eventually(lambda before=before: len(self.transports) > before, timeout=60)
        return reads


@pytest.fixture
async def server(tmp_path, monkeypatch):
    monkeypatch.setattr("volumectl.client._pool._KEEP_IDLE", 600)
    folder, server = await new_authority(tmp_path / "ca"), Server()
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    await certify(folder, "server", "server", *signed)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    listener = RawTestServer(server.answer, host="127.0.0.1")
    await listener.start_server(ssl=tls)
    cluster = {"server": str(listener.make_url("")), "certificate-authority": "ca.crt"}
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
    }
    try:
        async with Client(kubeconfig=save(folder / "config", config), timeout=300) as server.client:
            yield server
    finally:
        await listener.close()


async def test_a_session_is_resumed_only_while_the_connection_that_checked_it_is_open(server):
    await server.client.get(ConfigMap, Key("now", "a"))
    # This takes the first connection, whose answer came after its ticket.
    first = asyncio.create_task(server.client.get(ConfigMap, Key("soon", "a")))
    others = await server.hold("last", 3)
    assert server.resumed == [False, True, True, True]

    server.keeps_connections = False
    server.release("soon")
    await first
    others += await server.hold("last", 1)
    assert server.resumed[4:] == [False]
    server.release("last")
    await asyncio.gather(*others)


async def test_connections_that_are_given_up_do_not_linger_beside_their_successors(server):
    last, soon = await server.hold("last", 1), await server.hold("soon", 5)
    with pytest.raises(TransportError):
        await server.client.create(ConfigMap(metadata=ObjectMeta(namespace="now", name="a")))
    assert server.open_connections() == 6
    server.release("soon")
    await asyncio.gather(*soon)
    await eventually(server.open_connections, lambda count: count == 1, timeout=60)
    server.release("last")
    await asyncio.gather(*last)


async def test_a_request_that_gets_no_connection_costs_no_other_one(server, monkeypatch):
    [held] = await server.hold("soon", 1)
    monkeypatch.setattr("volumectl.client._pool._SPARE_FILES", 2**63)
    with pytest.raises(TransportError, match="too many open files"):
        await server.client.get(ConfigMap, Key("now", "a"))
    server.release("soon")
    await held
    await server.client.get(ConfigMap, Key("now", "a"))
    assert len(server.transports) == 1
