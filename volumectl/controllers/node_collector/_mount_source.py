"""Polling another source of mounted nodes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping

from volumectl import Controller, Key

logger = logging.getLogger("volumectl.node_collector")

MountSource = Callable[[], Awaitable[Mapping[str, Iterable[str]]]]
"""An async function that returns, for the name of each PersistentVolume in use, the nodes that use it."""

_TIMEOUT = 30.0


class MountPoller:
    def __init__(self, source: MountSource, interval: float) -> None:
        self._source, self._interval = source, interval
        self._nodes: dict[str, frozenset[str]] | None = None

    def nodes_of(self, volume: str) -> frozenset[str] | None:
        """None until the source has answered once."""
        return None if self._nodes is None else self._nodes.get(volume, frozenset())

    async def run(self, controller: Controller, claims_on: Callable[[str], list[Key]]) -> None:
        last_problem = ""
        while True:
            try:
                await self._poll(controller, claims_on)
                last_problem = ""
            except Exception as error:
                # Not its repr, which for an HTTP error holds the request's headers.
                problem = f"{type(error).__name__}: {error}"
                if problem != last_problem:
                    logger.warning(
                        "the source of mounted nodes failed, so its last answer stands: %s", problem
                    )
                last_problem = problem
            await asyncio.sleep(self._interval)

    async def _poll(self, controller: Controller, claims_on: Callable[[str], list[Key]]) -> None:
        async with asyncio.timeout(_TIMEOUT):
            answer = await self._source()
        new = {volume: _names(nodes) for volume, nodes in answer.items()}
        old, self._nodes = self._nodes, new
        if old is None:
            controller.resync()
            return
        for volume in old.keys() | new.keys():
            if old.get(volume) != new.get(volume):
                for claim in claims_on(volume):
                    controller.enqueue(claim)


def _names(nodes: Iterable[str]) -> frozenset[str]:
    names = frozenset(nodes)
    if isinstance(nodes, str) or not all(isinstance(name, str) for name in names):
        raise TypeError("each volume needs a list of node names")
    return names
