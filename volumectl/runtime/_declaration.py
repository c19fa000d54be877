"""All that is declared of one controller. Nothing here runs."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from volumectl.api import Key
from volumectl.informers import Informer
from volumectl.reconcile.internal import Toolkit
from volumectl.runtime._gauges import Gauges
from volumectl.runtime._permissions import Right
from volumectl.runtime._result import Result
from volumectl.runtime._watch import Source
from volumectl.workqueue.internal import ControllerQueue

Reconcile = Callable[[Key], Awaitable[Result | None]]
Task = Callable[[], Awaitable[object]]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Declaration:
    name: str
    reconcile: Reconcile
    # The first is that of its own kind.
    sources: Sequence[Source]
    owns: Sequence[Informer[Any]]
    reads: Sequence[Informer[Any]]
    rights: Sequence[Right]
    workers: int | None
    timeout: float | None
    min_interval: Callable[[Key], float] | None
    formerly: Sequence[str]
    sharded: bool
    toolkit: Toolkit
    # Keys can be asked for before the start.
    queue: ControllerQueue[Key]
    tasks: list[Task] = field(default_factory=list)
    gauges: list[Gauges] = field(default_factory=list)
    started: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def group(self) -> str:
        return self.name.partition(".")[0]

    @property
    def informers(self) -> list[Informer[Any]]:
        return list(dict.fromkeys([*(source.informer for source in self.sources), *self.reads]))
