"""Serving over HTTP. It is imported late, as many programs serve nothing."""

import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from aiohttp import web
from prometheus_client import CollectorRegistry, generate_latest

from volumectl.client import ConfigError
from volumectl.runtime._settings import Address

Handler = Callable[[web.Request], Awaitable[web.Response]]


def probe(problems: Callable[[], list[str]]) -> Handler:
    async def answer(request: web.Request) -> web.Response:
        found = problems()
        return web.Response(status=503 if found else 200, text="\n".join(found or ["ok"]) + "\n")

    return answer


def scrape(registry: CollectorRegistry) -> Handler:
    async def answer(request: web.Request) -> web.Response:
        content_type = "text/plain; version=0.0.4; charset=utf-8"
        return web.Response(body=generate_latest(registry), headers={"Content-Type": content_type})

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
