"""Serving over HTTP. It is imported late, as many programs serve nothing."""

import asyncio
import itertools
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, suppress

from aiohttp import web

from volumectl.client import ConfigError
from volumectl.runtime._settings import Address

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_SCRAPE_TIMEOUT = 300.0


def probe(problems: Callable[[], list[str]]) -> Handler:
    async def answer(request: web.Request) -> web.Response:
        found = problems()
        return web.Response(status=503 if found else 200, text="\n".join(found or ["ok"]) + "\n")

    return answer


def scrape(exposition: Callable[[], Iterator[bytes]]) -> Handler:
    """The loop runs after each slice, and a slow reader holds back the next."""

    async def answer(request: web.Request) -> web.StreamResponse:
        slices = exposition()
        # Before the headers, so that a collector that fails gives a 500.
        first = next(slices)
        response = web.StreamResponse(headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})
        with suppress(ConnectionError):
            async with asyncio.timeout(_SCRAPE_TIMEOUT):
                await response.prepare(request)
                for each in itertools.chain([first], slices) if request.method == "GET" else ():
                    await response.write(each)
                    await asyncio.sleep(0)
        return response

    return answer


async def serve(stack: AsyncExitStack, address: Address, routes: dict[str, Handler]) -> str:
    """Listen until `stack` closes, and return the URL."""
    application = web.Application()
    application.add_routes(web.get(path, handler) for path, handler in routes.items())
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, address.host or None, address.port).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or str(error)
        raise ConfigError(f"cannot serve {' and '.join(routes)} on {address}: {cause}") from None
    return f"http://{Address(*runner.addresses[0][:2])}"
