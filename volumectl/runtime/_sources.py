"""Fills a controller's queue from its informers."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from volumectl.api import Key
from volumectl.informers import AddEvent, Event, Registration, UpdateEvent
from volumectl.runtime._pacing import Pacing
from volumectl.runtime._watch import Source, passes
from volumectl.workqueue.internal import ControllerQueue

# One event that wakes more keys than this is a resync, and must not keep other changes waiting.
_MOST_LIVE_KEYS = 100


class Sources:
    def __init__(self, sources: Sequence[Source], queue: ControllerQueue[Key], pacing: Pacing) -> None:
        self._sources, self._queue, self._pacing = sources, queue, pacing
        self._registrations: list[Registration] = []

    async def start(self) -> None:
        """Returns once the queue has merged the first keys from every source."""
        for source in self._sources:
            handle = partial(self._on_event, source)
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

    def _on_event(self, source: Source, event: Event[Any]) -> None:
        if source.concerns and not source.concerns(event):
            return
        resync = isinstance(event, UpdateEvent) and event.resync
        is_needed = (source.overrules and passes(source.overrules, event)) or resync
        if source.predicate and not is_needed and not passes(source.predicate, event):
            return
        keys = list(source.keys_of(event))
        routine = resync or len(keys) > _MOST_LIVE_KEYS or (isinstance(event, AddEvent) and event.initial)
        routine = routine or self._pacing.is_routine_echo(event)
        for key in keys:
            self._pacing.woke(key, None if resync else event)
            (self._queue.add_to_backlog if routine else self._queue.add)(key)
