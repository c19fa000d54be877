"""What a controller does when keys come to its replica, or go to another."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from volumectl.api import Key
from volumectl.client.internal import Write, WriteScope
from volumectl.informers import Event
from volumectl.runtime._sources import Sources
from volumectl.runtime._workers import Workers

_SLICE = 1000


@dataclass(frozen=True, slots=True)
class ShareStatistics:
    keys: int
    handovers: int
    # By direction.
    moved: Counter[str]


class Handover:
    """The `Work` of a share."""

    def __init__(self, workers: Workers, sources: Sources) -> None:
        self._workers, self._sources, self._holds = workers, sources, workers.keys.holds
        self._informer, self._daemons = workers.declared.sources[0].informer, workers.declared.toolkit.daemons
        self._own: set[Key] = set()
        self._handovers, self._moved = 0, Counter[str]()
        self._informer.add_event_handler(on_add=self._on_add, on_delete=lambda it: self._own.discard(it.key))

    def statistics(self) -> ShareStatistics:
        return ShareStatistics(len(self._own), self._handovers, self._moved.copy())

    def left(self) -> None:
        self._handovers += bool(self._own)
        self._moved["out"] += len(self._own)
        self._own.clear()

    def scope_for(self, key: Key) -> WriteScope:
        """Of a daemon. A move can cancel one in mid-request, and must then wait for that write to land."""

        def observe(write: Write) -> None:
            if write.answer is None:
                self._workers.gate.record(key, write)

        return replace(self._workers.scope_for(key), observe=observe)

    def active_keys(self) -> set[Key]:
        return {*self._workers.passes, *self._daemons.keys(), *self._workers.gate.keys()}

    def let_go(self, key: Key) -> bool:
        return (
            self._daemons.let_go(key)
            and key not in self._workers.passes
            and not self._workers.gate.holds(key)
        )

    def abandon(self) -> None:
        for task in self._workers.passes.values():
            task.cancel()

    async def moved(self, is_new: Callable[[Key], bool] | None) -> None:
        before = self._moved.total()
        for done, key in enumerate(self._informer.lister.list_keys(), 1):
            if (is_own := self._holds(key) and self._exists(key)) != (key in self._own):
                (self._own.add if is_own else self._own.discard)(key)
                self._moved["in" if is_own else "out"] += 1
            if done % _SLICE == 0:
                await asyncio.sleep(0)
        self._handovers += self._moved.total() > before
        if is_new:
            await self._sources.replay(is_new)

    def _exists(self, key: Key) -> bool:
        return self._informer.internal.cache.store.get(key) is not None

    def _on_add(self, event: Event[Any]) -> None:
        if self._holds(event.key):
            self._own.add(event.key)
