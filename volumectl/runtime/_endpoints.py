"""The endpoints for probes and metrics."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack

from volumectl.runtime._settings import Address, Settings

logger = logging.getLogger("volumectl.manager")

Problems = Callable[[], list[str]]


class Endpoints:
    def __init__(
        self, settings: Settings, exposition: Callable[[], Iterator[bytes]], checks: dict[str, Problems]
    ) -> None:
        self._metrics = Address.parse(settings.metrics_bind_address)
        self._probes = Address.parse(settings.health_probe_bind_address)
        self._exposition, self._checks = exposition, checks
        self._stack = AsyncExitStack()
        # Where each path is served.
        self.urls: dict[str, str] = {}

    async def start(self) -> None:
        if not (self._metrics or self._probes):
            return
        from volumectl.runtime._web import Handler, probe, scrape, serve

        routes: dict[Address, dict[str, Handler]] = {}
        if self._metrics:
            routes[self._metrics] = {"/metrics": scrape(self._exposition)}
        if self._probes:
            routes.setdefault(self._probes, {}).update(
                {path: probe(check) for path, check in self._checks.items()}
            )
        for address, handlers in routes.items():
            self.urls |= dict.fromkeys(handlers, await serve(self._stack, address, handlers))
        for path in ("/metrics", "/readyz"):
            if path in self.urls:
                logger.info("serving %s%s", self.urls[path], path)

    async def stop(self) -> None:
        await self._stack.aclose()
