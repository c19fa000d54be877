"""A manager's webhooks while it runs: the server, and whatever gives it a certificate."""

import importlib.util
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from volumectl._util.histogram import Histogram
from volumectl._util.tasks import Tasks
from volumectl.client import Client, ConfigError
from volumectl.webhooks._installation import CONVERSION_PATH, Installation
from volumectl.webhooks._mounted import Mounted

# A review has the old object and the new, of up to 3 MiB each. A conversion can be of a whole page.
_ADMISSION_BYTES, _CONVERSION_BYTES = 8 * 2**20, 64 * 2**20
_BUCKETS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 30)
# A Service goes on sending calls to a pod for a moment after the pod is told to stop.
_LINGER = 5.0


@dataclass(slots=True)
class CallStatistics:
    codes: Counter[int] = field(default_factory=Counter)
    times: Histogram = field(default_factory=lambda: Histogram(_BUCKETS))

    def count(self, status: int, seconds: float) -> None:
        self.codes[status] += 1
        self.times.observe(seconds)


class _Source(Protocol):
    @property
    def is_trusted(self) -> bool: ...

    def problems(self) -> list[str]: ...

    async def run(self) -> None: ...


class Serving:
    def __init__(self, of: Installation, client: Client, folder: Path | None, lifetime: float) -> None:
        from volumectl.webhooks._server import Route, Server

        reviews = {each.path: (each.review, _ADMISSION_BYTES) for each in of.hooks}
        if of.converters.kinds:
            reviews[CONVERSION_PATH] = of.converters.review, _CONVERSION_BYTES
        self.calls = {path: CallStatistics() for path in reviews}
        self._server: Server = Server(
            {path: Route(*each, self.calls[path].count) for path, each in reviews.items()}
        )
        self._source: _Source
        if folder:
            self._source = Mounted(folder, self._server.present)
        elif importlib.util.find_spec("cryptography") is None:
            raise ConfigError(
                "to make their certificates, webhooks need the extra: install volumectl[webhooks]"
            )
        else:
            from volumectl.webhooks._keeper import Keeper

            self._source = Keeper(client, of, lifetime, self._server.present)
        self._has_service, self._tasks = not of.url, Tasks()

    @property
    def is_trusted(self) -> bool:
        return self._source.is_trusted

    def problems(self) -> list[str]:
        return self._source.problems()

    def failures(self) -> list[str]:
        return self._tasks.failures

    async def start(self, host: str, port: int) -> int:
        """Returns the port."""
        port = await self._server.start(host, port)
        self._tasks.spawn(self._source.run(), "certificate of the webhooks")
        return port

    async def stop(self) -> None:
        try:
            await self._server.stop(_LINGER if self._has_service and self.is_trusted else 0)
        finally:
            await self._tasks.close()
