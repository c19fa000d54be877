"""Delivery of events to one set of handlers."""

import asyncio
import inspect
import logging
from collections import deque
from collections.abc import Callable
from typing import Any

from volumectl._util.tasks import in_own_task, is_own_cancellation
from volumectl.informers._cache import NotSynced
from volumectl.informers._entry import Entry
from volumectl.informers._events import AddEvent, DeleteEvent, Event, UpdateEvent
from volumectl.informers._view import View

logger = logging.getLogger("volumectl.informers")

Handler = Callable[[Any], object]

# How many events plain handlers get before other tasks have a turn.
_SLICE = 100
# No event is dropped, so a handler that hangs costs memory without end. Past this, it is a problem.
_LONGEST_BACKLOG = 10_000


class Registration:
    """Handlers that were added to an informer. They get its events one at a time, in order."""

    def __init__(self, delivery: "Delivery") -> None:
        self._delivery = delivery

    @property
    def has_synced(self) -> bool:
        """Whether the handlers have finished with their initial adds."""
        return self._delivery.has_synced

    async def wait_for_sync(self) -> None:
        """Wait until `has_synced`. Raises `NotSynced` if the handlers are removed first."""
        await self._delivery.wait_for_sync()

    def remove(self) -> None:
        """Deliver no more events. An async handler that is running is cancelled."""
        self._delivery.remove()


class Delivery:
    def __init__(
        self,
        view: View[Any],
        handlers: dict[type, Handler | None],
        resync: float | None,
        on_remove: Callable[["Delivery"], None],
    ) -> None:
        self._view, self._handlers, self._resync, self._on_remove = view, handlers, resync, on_remove
        self._initial: list[Entry] = []
        self._changes: deque[Event[Any]] = deque()
        self._wake = asyncio.Event()
        self.has_synced = False
        self._settled = asyncio.Event()
        self._resync_timer: asyncio.TimerHandle | None = None
        self._delivered = 0
        self._removed = False
        self._listening = False
        if view.cache.synced.is_set():
            self._listen()
        else:
            view.cache.on_synced.append(self._listen)

    async def wait_for_sync(self) -> None:
        await self._settled.wait()
        if not self.has_synced:
            raise NotSynced(f"a handler of {self._view.cache.name} was removed before its initial adds ended")

    def remove(self) -> None:
        if not self._removed:
            self._removed = True
            self._settled.set()
            if self._listening:
                self._view.cache.listeners.remove(self._on_change)
            self._initial.clear()
            self._changes.clear()
            self._on_remove(self)

    @property
    def backlog(self) -> int:
        return len(self._initial) + len(self._changes)

    def problem(self) -> str:
        # A replay adds an event for each object at once, which is no sign of trouble.
        if len(self._changes) <= _LONGEST_BACKLOG + (self._view.cache.store.count if self._resync else 0):
            return ""
        names = {
            getattr(each, "__qualname__", type(each).__name__): None
            for each in self._handlers.values()
            if each
        }
        return f"the handler {', '.join(names)} of {self._view.cache.name} is {self.backlog} events behind"

    def _listen(self) -> None:
        # One step with no await, so that no change falls between the snapshot and the subscription.
        if not self._removed:
            self._initial = self._view.cache.store.entries()[::-1]
            self._view.cache.listeners.append(self._on_change)
            self._listening = True

    def _on_change(self, old: Entry | None, new: Entry | None, final_state_unknown: bool) -> None:
        event: Event[Any]
        if new and old:
            event = UpdateEvent(self._view, new, old)
        elif new:
            event = AddEvent(self._view, new)
        elif old:
            event = DeleteEvent(self._view, old, final_state_unknown)
        if self._handlers[type(event)]:
            self._changes.append(event)
            self._wake.set()

    async def run(self) -> None:
        await self._view.cache.synced.wait()
        while self._initial:
            await self._deliver(AddEvent(self._view, self._initial.pop(), initial=True))
        self.has_synced = True
        self._settled.set()
        self._schedule_resync()
        try:
            while True:
                while self._changes:
                    await self._deliver(self._changes.popleft())
                self._wake.clear()
                await self._wake.wait()
        finally:
            if self._resync_timer:
                self._resync_timer.cancel()

    def _schedule_resync(self) -> None:
        if self._resync is not None:
            self._resync_timer = asyncio.get_running_loop().call_later(self._resync, self._replay)

    def _replay(self) -> None:
        # What is still waiting needs no replay, which bounds the backlog of a slow handler.
        waiting = {event.key for event in self._changes}
        for entry in self._view.cache.store.entries():
            if entry.key not in waiting:
                self._changes.append(UpdateEvent(self._view, entry, entry))
        self._wake.set()
        self._schedule_resync()

    async def _deliver(self, event: Event[Any]) -> None:
        handler = self._handlers[type(event)]
        try:
            result = handler(event) if handler else None
            if result is not None and inspect.isawaitable(result):
                await in_own_task(result)
        except (Exception, asyncio.CancelledError) as error:
            if is_own_cancellation(error):
                raise
            logger.exception("a handler of %s failed on %s", self._view.cache.name, event.key)
        self._delivered += 1
        if self._delivered % _SLICE == 0:
            await asyncio.sleep(0)
