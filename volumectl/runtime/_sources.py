"""Fills a controller's queue from its informers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from cachetools import LRUCache

from volumectl.api import Key
from volumectl.informers import AddEvent, Event, Registration, UpdateEvent
from volumectl.runtime._pacing import Pacing
from volumectl.runtime._watch import Source, passes
from volumectl.workqueue.internal import ControllerQueue

# One event that wakes more keys than this is a resync, and must not keep other changes waiting.
_MOST_LIVE_KEYS = 100
_MOST_SET_ASIDE = 10_000


class Sources:
    def __init__(
        self,
        sources: Sequence[Source],
        queue: ControllerQueue[Key],
        pacing: Pacing,
        holds: Callable[[Key], bool],
    ) -> None:
        self._sources, self._queue, self._pacing, self._holds = sources, queue, pacing, holds
        self._registrations: list[Registration] = []
        self._set_aside: LRUCache[Key, None] = LRUCache(_MOST_SET_ASIDE)

    async def start(self) -> None:
        """Returns once the queue has merged the first keys from every source."""
        for source in self._sources:
            handle = partial(self._on_event, source, self._holds)
            self._registrations.append(
                source.informer.add_event_handler(
                    on_add=handle, on_update=handle, on_delete=handle, resync=source.period
                )
            )
        for registration in self._registrations:
            await registration.wait_for_sync()

    def stop(self) -> None:
        for registration in self._registrations:
            registration.remove()

    def set_aside(self, key: Key) -> None:
        """It is another replica's. If that one goes first, no cache would show that it needs a pass."""
        self._set_aside[key] = None

    async def replay(self, is_new: Callable[[Key], bool]) -> None:
        """Wake those keys as a start would."""

        def is_wanted(key: Key) -> bool:
            return self._holds(key) and is_new(key)

        for key in [*filter(self._holds, self._set_aside)]:
            del self._set_aside[key]
            self._queue.add_to_backlog(key)
        for source in self._sources:
            registration = source.informer.add_event_handler(
                on_add=partial(self._on_event, source, is_wanted)
            )
            try:
                await registration.wait_for_sync()
            finally:
                registration.remove()

    def _on_event(self, source: Source, is_wanted: Callable[[Key], bool], event: Event[Any]) -> None:
        if source.concerns and not source.concerns(event):
            return
        resync = isinstance(event, UpdateEvent) and event.resync
        is_needed = (source.overrules and passes(source.overrules, event)) or resync
        if source.predicate and not is_needed and not passes(source.predicate, event):
            return
        keys = list(source.keys_of(event))
        is_change = not (resync or (isinstance(event, AddEvent) and event.initial))
        is_live = is_change and len(keys) <= _MOST_LIVE_KEYS and not self._pacing.is_routine_echo(event)
        for key in keys:
            if is_wanted(key):
                self._pacing.woke(key, None if resync else event)
                (self._queue.add if is_live else self._queue.add_to_backlog)(key)
            elif is_change:
                self.set_aside(key)
