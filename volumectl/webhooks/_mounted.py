"""A certificate that something else keeps in a directory, as cert-manager does."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

from volumectl._util.threads import in_thread
from volumectl.client import ConfigError

logger = logging.getLogger("volumectl.webhooks")

_LOOK_AGAIN = 1.0


class Mounted:
    def __init__(self, folder: Path, serve: Callable[[bytes, bytes], Awaitable[None]]) -> None:
        self._folder, self._serve = folder, serve
        self._served: list[bytes] = []
        self._trouble = f"{folder} has not been read yet"

    def problems(self) -> list[str]:
        """While a pair is half replaced, the last good one serves."""
        return [] if self._served else [self._trouble]

    @property
    def is_trusted(self) -> bool:
        return bool(self._served)

    async def run(self) -> None:
        while True:
            try:
                pair = [await in_thread((self._folder / name).read_bytes) for name in ("tls.crt", "tls.key")]
                if pair != self._served:
                    await self._serve(*pair)
                    self._served, self._trouble = pair, ""
            except (OSError, ConfigError) as error:
                trouble = f"cannot use the certificate in {self._folder}: {str(error).replace('client ', '')}"
                if trouble != self._trouble:
                    logger.warning("%s", trouble)
                self._trouble = trouble
            await asyncio.sleep(_LOOK_AGAIN)
