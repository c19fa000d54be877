"""A factory's caches and informers, and the tasks that run them."""

import asyncio
import contextvars
from collections.abc import Coroutine, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from volumectl._util.tasks import Tasks
from volumectl.client.internal import Collection
from volumectl.informers._cache import Cache, Connect, NotSynced
from volumectl.informers._entry import Transform
from volumectl.informers._informer import Informer
from volumectl.informers._problem_log import OptionalLog, ProblemLog
from volumectl.informers._reader import Reader

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class CacheStatistics:
    name: str
    objects: int
    bytes: int
    stale: bool
    relists: int
    errors: int
    last_contact_age: float
    undecodable: int
    handler_backlog: int


class Registry:
    def __init__(self, list_watch: Connect) -> None:
        self._list_watch = list_watch
        self._caches: dict[tuple[Collection, Transform | None], Cache] = {}
        self._informers: dict[tuple[Cache, type], Informer[Any]] = {}
        # What is off without each cache that nobody requires.
        self._optional: dict[Cache, str] = {}
        self._tasks, self._log = Tasks(), ProblemLog()
        self._default_namespaces: Sequence[str] = ()
        # Tasks start from this, so that they inherit nothing from whoever caused them.
        self._context: contextvars.Context | None = None
        self._running = False

    @property
    def informers(self) -> list[Informer[Any]]:
        return list(self._informers.values())

    def informer(
        self, kind: type[T], collection: Collection, transform: Transform | None, optional_for: str = ""
    ) -> Informer[T]:
        if (cache := self._caches.get((collection, transform))) is None:
            taken = {other.name for other in self._caches.values()}
            cache = self._caches[collection, transform] = Cache(collection, transform, taken)
            self._optional[cache] = optional_for
        if not optional_for:
            self._optional.pop(cache, None)
        if (informer := self._informers.get((cache, kind))) is None:
            informer = self._informers[cache, kind] = Informer(Reader(cache, kind))
        if self._running:
            self._run(informer)
        return informer

    def start(self, informers: Iterable[Informer[Any]], default_namespaces: Sequence[str] = ()) -> None:
        if self._context is not None:
            raise RuntimeError("a factory runs only once: make a new one")
        self._running, self._default_namespaces = True, default_namespaces
        self._context = contextvars.copy_context()
        for informer in informers:
            self._run(informer)

    async def stop(self) -> None:
        self._running = False
        for informer in self.informers:
            informer.internal.stop()
        await self._tasks.close()

    async def wait_for_sync(self, timeout: float | None) -> None:
        if not self._running:
            raise RuntimeError("the factory is not running: use it inside `async with`")
        try:
            async with asyncio.timeout(timeout):
                for cache in self._required_caches():
                    await cache.synced.wait()
        except TimeoutError:
            raise NotSynced("; ".join(self.problems())) from None

    def problems(self) -> list[str]:
        deliveries = [each for informer in self.informers for each in informer.internal.deliveries]
        found = [cache.problem() for cache in self._required_caches()] + [
            each.problem() for each in deliveries
        ]
        return [*filter(None, found), *self.failures()]

    def failures(self) -> list[str]:
        return self._tasks.failures

    def statistics(self) -> list[CacheStatistics]:
        return [self._statistics_of(cache) for cache in self._running_caches()]

    def _statistics_of(self, cache: Cache) -> CacheStatistics:
        readers = [each.internal for each in self.informers if each.internal.cache is cache]
        reflectors = cache.reflectors.values()
        return CacheStatistics(
            name=cache.name,
            objects=cache.store.count,
            bytes=cache.store.bytes,
            stale=bool(cache.problem()),
            relists=cache.relists,
            errors=sum(each.errors for each in reflectors),
            last_contact_age=max(each.silence for each in reflectors),
            undecodable=len({key for reader in readers for key in list(reader.view.misfits)}),
            handler_backlog=sum(each.backlog for reader in readers for each in reader.deliveries),
        )

    def _running_caches(self) -> list[Cache]:
        return [cache for cache in self._caches.values() if cache.reflectors]

    def _required_caches(self) -> list[Cache]:
        return [cache for cache in self._running_caches() if cache not in self._optional]

    def _run(self, informer: Informer[Any]) -> None:
        cache = informer.internal.cache
        if not cache.reflectors:
            log = OptionalLog(self._log, self._optional[cache]) if cache in self._optional else self._log
            for reflector in cache.connect(self._list_watch, self._default_namespaces, log):
                self._spawn(reflector.run(), f"reflector of {cache.name}")
        informer.internal.start(self._spawn)

    def _spawn(self, work: Coroutine[Any, Any, None], name: str) -> asyncio.Task[None]:
        return self._tasks.spawn(work, name, None if self._context is None else self._context.copy())
