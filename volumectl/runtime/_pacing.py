"""Gives a key the rest that its controller asks for, and slows one that only its own writes keep waking.

A webhook that stamps each write makes every pass a change, and every change brings a pass. So each
writing pass notes the versions that it made, and the next looks at whether anything else woke the key.
"""

import asyncio
import logging
from dataclasses import dataclass, field
from typing import Any

from cachetools import FIFOCache, LRUCache

from volumectl.api import Key
from volumectl.informers import DeleteEvent, Event

logger = logging.getLogger("volumectl.controller")

# An object's UID and version. The version is "" where it was removed, as no answer has that one.
Version = tuple[str, str]

# Above the steps of any likely state machine.
_FREE_PASSES = 24
_PAUSE, _TICK = 1.5, 0.001
# A write's event comes soon after it: within this many other keys' passes, and other events of its own key.
_KEYS, _EVENTS = 1024, 256
_FORGET_AFTER = 60.0


@dataclass(slots=True)
class _Run:
    """Passes of one key that each wrote."""

    length: int = 0
    ended_at: float = 0.0
    earlier: set[Version] = field(default_factory=set)
    written: set[Version] = field(default_factory=set)
    # None stands for a cause that is surely not its own.
    woken_by: set[Version | None] = field(default_factory=set)


class Pacing:
    def __init__(self) -> None:
        # Of the keys that have a pass or wait for one, and of the latest others, which may never be woken.
        self._runs: dict[Key, _Run] = {}
        self._idle: LRUCache[Key, _Run] = LRUCache(_KEYS)
        self._routine: FIFOCache[Version, None] = FIFOCache(_KEYS)
        self._rests_until: dict[Key, float] = {}
        self._now = asyncio.get_running_loop().time

    def slowed(self) -> list[Key]:
        recent = self._now() - _FORGET_AFTER
        return [
            key
            for key, run in [*self._runs.items(), *self._idle.items()]
            if run.length > _FREE_PASSES and run.ended_at > recent
        ]

    def woke(self, key: Key, event: Event[Any] | None) -> None:
        if run := self._run_of(key):
            has_room = len(run.woken_by) < _EVENTS + len(run.earlier) + len(run.written)
            run.woken_by.add(_version_in(event) if event and has_room else None)

    def rest(self, key: Key, seconds: float) -> None:
        if seconds > 0:
            timer = asyncio.get_running_loop().call_later(seconds, self._rests_until.pop, key, None)
            self._rests_until[key] = timer.when()

    def pause_before(self, key: Key) -> float:
        """How long the pass must wait. At 0, it starts now."""
        if key in self._rests_until:
            return max(self._rests_until[key] - self._now(), _TICK)
        if (run := self._run_of(key)) is None:
            self._runs[key] = _Run()
            return 0
        causes, run.woken_by = run.woken_by, set()
        own = run.earlier | run.written
        if causes and own.issuperset(causes):
            run.length += 1
            if run.length == _FREE_PASSES + 1:
                logger.warning(
                    "slowing %s, as only its own writes keep waking it: does a webhook change each one?", key
                )
            if run.length > _FREE_PASSES and (pause := run.ended_at + _PAUSE - self._now()) > 0:
                return pause
        elif causes and run.length <= _FREE_PASSES:
            run.length = 0
        run.earlier, run.written = run.written, set()
        return 0

    def is_routine_echo(self, event: Event[Any]) -> bool:
        """Whether it only shows what a routine pass wrote, and so is no more urgent than that pass was."""
        return _version_in(event) in self._routine

    def wrote(self, key: Key, version: Version, *, routine: bool) -> None:
        if routine:
            self._routine[version] = None
        if (run := self._runs.get(key)) and version not in run.earlier:
            run.written.add(version)

    def passed(self, key: Key) -> None:
        if (run := self._runs.pop(key, None)) and run.written:
            run.ended_at = self._now()
            (self._runs if run.woken_by else self._idle)[key] = run

    def _run_of(self, key: Key) -> _Run | None:
        if key in self._idle:
            self._runs[key] = self._idle.pop(key)
        return self._runs.get(key)


def _version_in(event: Event[Any]) -> Version:
    entry = event.internal[0]
    return entry.uid, "" if isinstance(event, DeleteEvent) else entry.resource_version
