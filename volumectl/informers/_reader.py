"""A cache as one type reads it, with the tasks that deliver its events."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from volumectl.informers._cache import Cache
from volumectl.informers._registration import Delivery, Handler
from volumectl.informers._view import View

T = TypeVar("T")
Spawn = Callable[[Coroutine[Any, Any, None], str], asyncio.Task[None]]


class Reader(Generic[T]):
    def __init__(self, cache: Cache, kind: type[T]) -> None:
        self.cache, self.kind, self.view = cache, kind, View(cache, kind)
        self.deliveries: dict[Delivery, asyncio.Task[None] | None] = {}
        self._spawn: Spawn | None = None

    @property
    def is_settled(self) -> bool:
        """Whether its handlers have been told of a state that the server had, and of no part of a list."""
        is_whole = self.cache.synced.is_set() and not self.cache.store.replacing
        return is_whole and not any(each.backlog for each in self.deliveries)

    def deliver(self, handlers: dict[type, Handler | None], resync: float | None) -> Delivery:
        self._launch(delivery := Delivery(self.view, handlers, resync, self._forget))
        return delivery

    def start(self, spawn: Spawn) -> None:
        if self._spawn is None:
            self._spawn = spawn
            for delivery in self.deliveries:
                self._launch(delivery)

    def stop(self) -> None:
        self._spawn = None
        for delivery in list(self.deliveries):
            delivery.remove()

    def _launch(self, delivery: Delivery) -> None:
        self.deliveries[delivery] = (
            self._spawn(delivery.run(), f"handler of {self.cache.name}") if self._spawn else None
        )

    def _forget(self, delivery: Delivery) -> None:
        if task := self.deliveries.pop(delivery):
            task.cancel()
