"""One run of a controller: its sources, its workers and its account, from the first sync to the stop."""

import asyncio
import contextvars
import logging
from collections.abc import Iterator
from dataclasses import dataclass

from volumectl._util.retry import retry
from volumectl._util.tasks import Tasks, in_own_task, is_own_cancellation
from volumectl.api import Key
from volumectl.client.internal import WriteScope, write_scope
from volumectl.reconcile.internal import current_pass, current_toolkit
from volumectl.runtime._account import Account, PassStatistics, log_failure
from volumectl.runtime._declaration import Declaration, Task
from volumectl.runtime._handover import Handover, ShareStatistics
from volumectl.runtime._logging import subject
from volumectl.runtime._pacing import Pacing
from volumectl.runtime._plan import Plan
from volumectl.runtime._sources import Sources
from volumectl.runtime._tenure import Keys, Tenure
from volumectl.runtime._workers import Workers
from volumectl.runtime._write_gate import WriteGate
from volumectl.workqueue.internal import QueueStatistics

logger = logging.getLogger("volumectl.controller")

# With the steps that follow it, this fits in a pod's default 30 s of grace.
_GRACE = 25.0
_CANCEL_TIMEOUT = 1.0
_CATCH_UP_POLL = 0.01
# A pass that is still running this long after it was cancelled will not end by itself.
_STUCK_AFTER = 30.0
_FIRST_RESTART, _SLOWEST_RESTART = 1.0, 60.0


@dataclass(frozen=True, slots=True)
class ControllerStatistics:
    name: str
    workers: int
    queue: QueueStatistics
    passes: PassStatistics
    slowed: list[Key]
    share: ShareStatistics | None


class ControllerRun:
    def __init__(
        self,
        declared: Declaration,
        tenure: Tenure,
        scope: WriteScope,
        plan: Plan,
    ) -> None:
        self._declared, self._count = declared, declared.workers or plan.settings.workers
        self._caches = {each.internal.cache: plan.clusters[each] for each in declared.informers}
        owned = [informer.internal.cache for informer in declared.owns]
        gated = self._caches | {each.internal.cache: plan.clusters[each] for each in plan.unclaimed}
        # Its tasks follow the manager's tenure. So do its keys, unless it has a share of them.
        self._tenure = tenure
        self._keys: Keys = tenure
        if declared.sharded:
            self._keys = tenure.share_for(self._caches, sees_all_writes=not declared.toolkit.daemons)
        self._sources = Sources(declared.sources, declared.queue, pacing := Pacing(), self._keys.holds)
        self._workers = Workers(
            declared,
            self._keys,
            WriteGate(gated, owned, declared.queue.add),
            pacing,
            Account(declared.queue),
            scope,
            asyncio.Event(),
            self._spawn_daemon,
            self._sources.set_aside,
        )
        self._handover = None if self._keys is tenure else Handover(self._workers, self._sources)
        self._gauges = declared.gauges if plan.settings.object_metrics else []
        self._working, self._helping, self._daemons, self._gating = Tasks(), Tasks(), Tasks(), Tasks()
        self._owners = self._working, self._helping, self._daemons, self._gating

    async def start(self) -> None:
        self._helping.spawn(self._begin_work(), f"start of {self._declared.name}")
        self._helping.spawn(self._end_with_tenure(), f"end of {self._declared.name}")

    async def stop(self) -> None:
        self._take_no_more_keys()
        grace, ended = _CANCEL_TIMEOUT if self._tenure.lost else _GRACE, False
        try:
            if not all(await asyncio.gather(self._working.join(grace), self._daemons.join(grace))):
                logger.warning(
                    "cancelling the passes of %s that have not finished in %g s", self._declared.name, grace
                )
            await self._keys.drain()
        finally:
            try:
                ended = all(await asyncio.gather(*(each.close(_CANCEL_TIMEOUT) for each in self._owners)))
            finally:
                if not ended:
                    self._tenure.let_expire()

    def failures(self) -> list[str]:
        """What only a restart mends."""
        limit = (self._declared.timeout or float("inf")) + _STUCK_AFTER
        running = self._workers.account.statistics().running
        stuck = [f"{self._declared.name} is stuck on {key}" for key, age in running.items() if age > limit]
        return [*stuck, *(line for each in self._owners for line in each.failures)]

    def statistics(self) -> ControllerStatistics:
        queue, passes = self._declared.queue.statistics(), self._workers.account.statistics()
        slowed, share = self._workers.pacing.slowed(), self._handover.statistics() if self._handover else None
        return ControllerStatistics(self._declared.name, self._count, queue, passes, slowed, share)

    def holds(self, key: Key) -> bool:
        return self._keys.holds(key)

    def series(self) -> Iterator[str]:
        """Those of its objects, in slices of text."""
        for gauges in self._gauges:
            yield from gauges.slices(self.holds)

    async def _begin_work(self) -> None:
        for cache in self._caches:
            await cache.synced.wait()
        if not self._handover:
            await self._wait_to_lead()
        name = self._declared.name
        self._declared.started.set()
        # The tasks below inherit these.
        write_scope.set(self._workers.scope)
        subject.set({"controller": name})
        current_toolkit.set(self._declared.toolkit)
        for gauges in self._gauges:
            gauges.start()
        await self._sources.start()
        self._gating.spawn(self._workers.gate.run(), f"write gate of {name}")
        for _ in range(self._count):
            self._working.spawn(self._workers.work(), f"worker of {name}")
        logger.info("started")
        if self._handover:
            self._helping.spawn(self._keys.keep(self._handover), f"share of {name}")
            if self._declared.tasks:
                await self._wait_to_lead()
        for task in self._declared.tasks:
            self._helping.spawn(_keep_running(task), f"task of {name}")

    async def _wait_to_lead(self) -> None:
        since = await self._tenure.begin()
        # The last holder's final writes may not have reached these caches yet.
        for has_caught_up in [cache.catch_up(since) for cache in self._caches]:
            while not has_caught_up():
                await asyncio.sleep(_CATCH_UP_POLL)

    def _spawn_daemon(self, daemon: Task, key: Key) -> asyncio.Task[None]:
        # A pass starts it, but it is no part of that pass.
        context = contextvars.copy_context()
        context.run(current_pass.set, None)
        context.run(write_scope.set, (self._handover or self._workers).scope_for(key))
        task = self._daemons.spawn(
            _keep_running(daemon), f"daemon of {self._declared.name} for {key}", context
        )
        if self._workers.stopping.is_set():
            task.cancel()
        return task

    async def _end_with_tenure(self) -> None:
        await self._tenure.ended.wait()
        self._take_no_more_keys()
        self._working.cancel()

    def _take_no_more_keys(self) -> None:
        if not self._workers.stopping.is_set():
            self._daemons.cancel()
        self._workers.stopping.set()
        self._keys.leave()
        if self._handover:
            self._handover.left()
        self._declared.queue.shut_down()
        self._helping.cancel()
        self._sources.stop()
        for gauges in self._gauges:
            gauges.stop()


async def _keep_running(task: Task) -> None:
    now, delay, started = asyncio.get_running_loop().time, 0.0, 0.0

    async def attempt() -> None:
        nonlocal started
        started = now()
        try:
            await in_own_task(task())
        except Exception as error:
            if not is_own_cancellation(asyncio.CancelledError()):
                raise
            # Started again, it would outlive what cancelled it.
            log_failure(logging.WARNING, "a task failed as it ended", error)
            raise asyncio.CancelledError from None

    def restarts(error: BaseException) -> bool:
        if is_own_cancellation(error) or not isinstance(error, Exception | asyncio.CancelledError):
            return False
        log_failure(logging.WARNING, "a task failed, and will be restarted", error)
        return True

    def pause(_: object) -> float:
        nonlocal delay
        delay = _FIRST_RESTART if now() - started > _SLOWEST_RESTART else max(delay * 2, _FIRST_RESTART)
        return min(delay, _SLOWEST_RESTART)

    await retry(attempt, restarts, wait=pause)
