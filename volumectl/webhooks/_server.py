"""Reviews over HTTPS. It is imported late, as most programs serve none."""

import asyncio
import os
import ssl
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from aiohttp import web

from volumectl._util.threads import in_thread
from volumectl.api.internal import codec
from volumectl.client import ConfigError
from volumectl.client.internal import Body, load_pair

# The longest that the API server waits for a webhook.
_PATIENCE = 30.0
_MOST_LINGERS = 3


class Route(NamedTuple):
    review: Callable[[bytes], Awaitable[Body]]
    max_bytes: int
    # Told the status and the seconds of each call.
    record: Callable[[int, float], None]


class Server:
    def __init__(self, routes: dict[str, Route]) -> None:
        application = web.Application()
        application.add_routes(web.post(path, partial(self._answer, each)) for path, each in routes.items())
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=_PATIENCE)
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.sni_callback = self._on_hello
        self._newest: ssl.SSLContext | None = None
        self._is_leaving, self._was_called = False, False

    async def start(self, host: str, port: int) -> int:
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, host or None, port, ssl_context=self._context).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
            raise ConfigError(f"cannot serve the webhooks on {host}:{port}: {cause}") from None
        return int(self._runner.addresses[0][1])

    async def present(self, certificate: bytes, key: bytes) -> None:
        """To new connections, from now on."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        await in_thread(load_pair, context, certificate, key)
        self._newest = context

    async def stop(self, linger: float) -> None:
        """It answers until `linger` seconds bring no call, but has each caller connect afresh, elsewhere."""
        self._is_leaving = True
        try:
            for _ in range(_MOST_LINGERS):
                self._was_called = False
                await asyncio.sleep(linger)
                if not self._was_called:
                    break
        finally:
            await self._runner.cleanup()

    def _on_hello(self, connection: ssl.SSLSocket | ssl.SSLObject, name: str | None, _: object) -> None:
        if self._newest:
            connection.context = self._newest

    async def _answer(self, route: Route, request: web.Request) -> web.Response:
        started, self._was_called = asyncio.get_running_loop().time(), True
        response = await _respond(route, request)
        route.record(response.status, asyncio.get_running_loop().time() - started)
        if self._is_leaving:
            response.force_close()
        return response


async def _respond(route: Route, request: web.Request) -> web.Response:
    too_large = f"a review is at most {route.max_bytes // 2**20} MiB\n"
    if (request.content_length or 0) > route.max_bytes:
        return web.Response(status=413, text=too_large)
    try:
        async with asyncio.timeout(_PATIENCE):
            body = await request.clone(client_max_size=route.max_bytes).read()
        return web.Response(body=codec.encode(await route.review(body)), content_type=codec.MEDIA_TYPE)
    except web.HTTPRequestEntityTooLarge:
        return web.Response(status=413, text=too_large)
    except TimeoutError:
        return web.Response(status=408, text="the review did not arrive in time\n")
    except (ValueError, RecursionError, ConnectionError, web.RequestPayloadError):
        return web.Response(
            status=400, text="the body is not a review of this webhook's kind, in version v1\n"
        )
