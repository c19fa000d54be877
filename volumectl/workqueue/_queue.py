"""The queue."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Hashable
from dataclasses import dataclass
from time import monotonic
from typing import Generic, TypeVar

from volumectl._util.histogram import Histogram
from volumectl.workqueue._limiters import BucketLimiter, ExponentialLimiter, MaxOfLimiter, RateLimiter

K = TypeVar("K", bound=Hashable)

# controller-runtime's buckets: 10 ns to 1000 s.
_BUCKETS = tuple(float(f"1e{power}") for power in range(-8, 4))
# After this many live keys in a row, one from the backlog goes first, so that it never starves.
_LIVE_RUN = 4


class ShutDown(Exception):
    """The queue was shut down, and has no more keys to hand out."""


class RateLimitingQueue(Generic[K]):
    """A FIFO of unique keys, for the tasks of one event loop.

    - Adding a key that is waiting changes nothing.
    - A key is never with two workers. However often it is added while a worker has it, it comes
      once more after `done`.
    - Cancelling a `get` loses no key.

    The default `limiter` is the longer of a per-key exponential delay and a shared token bucket.
    """

    def __init__(self, *, limiter: RateLimiter | None = None) -> None:
        self._limiter = limiter or MaxOfLimiter(ExponentialLimiter(), BucketLimiter())
        # Each of these maps a key to the time at which it got there.
        self._live: OrderedDict[K, float] = OrderedDict()
        self._backlog: OrderedDict[K, float] = OrderedDict()
        self._in_flight: dict[K, float] = {}
        # Keys added while in flight: the lane that each will join, and when it was added.
        self._again: dict[K, tuple[OrderedDict[K, float], float]] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._getters: deque[asyncio.Future[None]] = deque()
        self._drained = asyncio.Event()
        self._live_run = 0
        self._shut_down = False
        self._adds = 0
        self._retries = 0
        self._wait_times = Histogram(_BUCKETS)
        self._work_times = Histogram(_BUCKETS)

    def __len__(self) -> int:
        """The keys that are ready: not those in flight, nor those waiting for a delay."""
        return len(self._live) + len(self._backlog)

    def add(self, key: K) -> None:
        """Queue `key`. Ignored after shutdown."""
        if self._shut_down or key in self._live:
            return
        if key in self._in_flight:
            self._add_again(key, self._live)
        elif self._backlog and key in self._backlog:
            self._live[key] = self._backlog.pop(key)
        else:
            self._adds += 1
            self._live[key] = monotonic()
            if self._getters:
                self._wake_one()

    def add_after(self, key: K, delay: float) -> None:
        """Queue `key` in `delay` seconds. A key has one timer, and the earliest wins."""
        if self._shut_down:
            return
        loop = asyncio.get_running_loop()
        due = loop.time() + delay
        if timer := self._timers.get(key):
            if delay > 0 and timer.when() <= due:
                return
            self._timers.pop(key).cancel()
        if delay > 0:
            self._timers[key] = loop.call_at(due, self._on_timer, key)
        else:
            self.add(key)

    def add_rate_limited(self, key: K) -> None:
        """Queue `key` after the delay that the limiter asks for."""
        if not self._shut_down:
            self._retries += 1
            self.add_after(key, self._limiter.when(key))

    async def get(self) -> K:
        """Take the next key, which is yours until `done`. Raises `ShutDown` once a shut queue is empty."""
        while not (self._live or self._backlog):
            if self._shut_down:
                raise ShutDown
            await self._wait()
        lane = self._next_lane() if self._backlog else self._live
        key, added_at = lane.popitem(False)
        now = self._in_flight[key] = monotonic()
        self._wait_times.observe(now - added_at)
        return key

    def done(self, key: K) -> None:
        """Give `key` back. Raises `ValueError` if it is not in flight."""
        taken_at = self._in_flight.pop(key, None)
        if taken_at is None:
            raise ValueError(f"done() was called for {key!r}, which is not in flight")
        self._work_times.observe(monotonic() - taken_at)
        if self._again and key in self._again:
            lane, added_at = self._again.pop(key)
            lane[key] = added_at
            self._wake_one()
        if self._shut_down and not self._in_flight:
            self._drained.set()

    def forget(self, key: K) -> None:
        """Reset the limiter for `key`. It stays queued, and keeps its timer."""
        self._limiter.forget(key)

    def num_requeues(self, key: K) -> int:
        """How often `key` was rate-limited since it was last forgotten."""
        return self._limiter.num_requeues(key)

    def shut_down(self) -> None:
        """Ignore adds from now on, and drop the timers. `get` still hands out what is queued.

        It also ends the wait of `shut_down_with_drain`.
        """
        self._drained.set()
        self._close()

    async def shut_down_with_drain(self) -> None:
        """Shut down, and wait until no key is in flight, or until `shut_down` is called."""
        self._close()
        if self._in_flight:
            self._drained.clear()
            await self._drained.wait()

    def _close(self) -> None:
        self._shut_down = True
        for timer in self._timers.values():
            timer.cancel()
        self._timers.clear()
        while self._getters:
            self._wake_one()

    def _add_again(self, key: K, lane: OrderedDict[K, float]) -> None:
        if key not in self._again:
            self._adds += 1
            self._again[key] = (lane, monotonic())
        elif lane is self._live:
            self._again[key] = (lane, self._again[key][1])

    def _next_lane(self) -> OrderedDict[K, float]:
        if self._live and self._live_run < _LIVE_RUN:
            self._live_run += 1
            return self._live
        self._live_run = 0
        return self._backlog

    def _on_timer(self, key: K) -> None:
        del self._timers[key]
        self.add(key)

    async def _wait(self) -> None:
        getter = asyncio.get_running_loop().create_future()
        self._getters.append(getter)
        try:
            await getter
        except asyncio.CancelledError:
            if getter in self._getters:
                self._getters.remove(getter)
            elif len(self):
                # This getter may have been woken for a key; pass that on.
                self._wake_one()
            raise

    def _wake_one(self) -> None:
        while self._getters:
            getter = self._getters.popleft()
            if not getter.done():
                getter.set_result(None)
                return


@dataclass(frozen=True, slots=True)
class QueueStatistics:
    depth: int
    adds: int
    retries: int
    wait_times: Histogram
    work_times: Histogram
    # For how long each key in flight has been.
    in_flight: list[float]


class ControllerQueue(RateLimitingQueue[K]):
    """With a second lane, and numbers for the metrics."""

    def __init__(self, *, limiter: RateLimiter | None = None) -> None:
        super().__init__(limiter=limiter)
        self._routine: set[K] = set()

    def is_routine(self, key: K) -> bool:
        """Whether a worker has it from the backlog."""
        return key in self._routine

    def done(self, key: K) -> None:
        self._routine.discard(key)
        super().done(key)

    def add_to_backlog(self, key: K) -> None:
        """Queue a key that live changes may overtake: one from a first list or a resync."""
        if self._shut_down or key in self._live or key in self._backlog:
            return
        if key in self._in_flight:
            self._add_again(key, self._backlog)
        else:
            self._adds += 1
            self._backlog[key] = monotonic()
            self._wake_one()

    def statistics(self) -> QueueStatistics:
        now = monotonic()
        ages = [now - taken for taken in self._in_flight.values()]
        return QueueStatistics(
            len(self), self._adds, self._retries, self._wait_times.copy(), self._work_times.copy(), ages
        )

    def _next_lane(self) -> OrderedDict[K, float]:
        if (lane := super()._next_lane()) is self._backlog:
            self._routine.add(next(iter(lane)))
        return lane
