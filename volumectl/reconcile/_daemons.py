"""A controller's daemons: a task for each function and object.

A pass starts them, so only the replica that may work on a key has its daemons. An event cancels them, so a
slow pass does not keep them running. Those of an object have ended before its finalizers or its successor's
daemons begin.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from volumectl.api import Key
from volumectl.informers import DeleteEvent, Event

Daemon = Callable[[Key], Awaitable[object]]
# Runs a function in a task that the controller owns, and starts it again if it fails.
Spawn = Callable[[Callable[[], Awaitable[object]], Key], asyncio.Task[None]]


class _Running(NamedTuple):
    uid: str
    tasks: list[asyncio.Task[None]]


class Daemons:
    def __init__(self) -> None:
        self._functions: list[Daemon] = []
        self._running: dict[Key, _Running] = {}

    def __bool__(self) -> bool:
        return bool(self._functions)

    def declare(self, function: Daemon) -> None:
        self._functions.append(function)

    def start(self, key: Key, uid: str, spawn: Spawn) -> None:
        if key not in self._running:
            self._running[key] = _Running(uid, [spawn(partial(each, key), key) for each in self._functions])

    async def stop(self, key: Key, *, unless_of: str | None = None) -> bool:
        """Whether there were any to wait for."""
        running = self._running.get(key)
        # An object that left the informer's selector and came back has the same UID.
        if running and (running.uid != unless_of or any(task.cancelling() for task in running.tasks)):
            self._cancel(running)
            await asyncio.wait(running.tasks)
            self._running.pop(key, None)
            return True
        return False

    def keys(self) -> Iterable[Key]:
        return self._running.keys()

    def let_go(self, key: Key) -> bool:
        """Cancel those of a key that goes to another replica. Whether they have ended."""
        if running := self._running.get(key):
            self._cancel(running)
            if not all(task.done() for task in running.tasks):
                return False
            del self._running[key]
        return True

    def notice(self, event: Event[Any]) -> bool:
        """Cancel the daemons whose object is going. If there are any, the key needs a pass."""
        running = self._running.get(event.key)
        if running is None or running.uid != event.metadata.uid:
            return False
        if is_going := isinstance(event, DeleteEvent) or event.metadata.deletion_timestamp is not None:
            self._cancel(running)
        return is_going

    def _cancel(self, running: _Running) -> None:
        # A second cancellation would cut short the clean-up that the first began.
        for task in running.tasks:
            if not task.cancelling():
                task.cancel()
