"""What a controller makes of the result of each pass: the next pass, a log line and its numbers."""

import asyncio
import logging
import re
from collections import Counter
from dataclasses import dataclass

from volumectl._util.histogram import Histogram
from volumectl.api import Error, Key
from volumectl.client import AlreadyExists, Conflict, Forbidden, NotFound
from volumectl.client.internal import has_cause
from volumectl.runtime._result import Result, TerminalError
from volumectl.workqueue import ExponentialLimiter, RateLimitingQueue

logger = logging.getLogger("volumectl.controller")

_TIME_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
# Losing a race is routine. It is worth a warning only when it has gone on for about 10 s.
_QUIET_RACES = 12
# A key that keeps asking for a pass sooner than this is backed off, to one pass a second.
_SHORTEST_REQUEUE = 0.01
_MISSING_RIGHT = re.compile(r'cannot \w+ resource "[^"]*"')


@dataclass(frozen=True, slots=True)
class PassStatistics:
    results: Counter[str]
    times: Histogram
    # For how long each key that has a pass now has had it.
    running: dict[Key, float]
    # For the test kit's report of a failed test.
    missing_rights: list[str]
    last_failure: str


class Account:
    def __init__(self, queue: RateLimitingQueue[Key]) -> None:
        self._queue = queue
        self._now = asyncio.get_running_loop().time
        self._hurried = ExponentialLimiter(maximum=1)
        self._started: dict[Key, float] = {}
        self._results: Counter[str] = Counter()
        self._times = Histogram(_TIME_BUCKETS)
        self._missing_rights: set[str] = set()
        self._last_failure = ""

    def statistics(self) -> PassStatistics:
        running = {key: self._now() - started for key, started in self._started.items()}
        rights = sorted(self._missing_rights)
        return PassStatistics(self._results.copy(), self._times.copy(), running, rights, self._last_failure)

    def began(self, key: Key) -> None:
        logger.debug("pass began")
        self._started[key] = self._now()

    def ended(self, key: Key) -> None:
        self._times.observe(self._now() - self._started.pop(key))
        logger.debug("pass ended")

    def succeeded(self, key: Key, result: Result | None) -> None:
        self._queue.forget(key)
        delay = result.requeue_after if result else None
        self._results["success" if delay is None else "requeue_after"] += 1
        if delay is not None and delay < _SHORTEST_REQUEUE:
            delay = max(delay, self._hurried.when(key))
        else:
            self._hurried.forget(key)
        if delay is not None:
            self._queue.add_after(key, delay)

    def failed(self, key: Key, error: BaseException) -> None:
        self._results["error"] += 1
        self._last_failure = f"{key}: {type(error).__name__}: {error}"
        if isinstance(error, TerminalError):
            self._results["terminal"] += 1
            self._queue.forget(key)
            logger.error("reconcile failed, and waits for a change: %s", error)
            return
        self._queue.add_rate_limited(key)
        if isinstance(error, Forbidden) and (right := _MISSING_RIGHT.search(error.message)):
            self._missing_rights.add(right[0])
            error = Error(f"{error}; if its RBAC is generated, add a Permission for that to permissions=")
        quiet = _is_race(error) and self._queue.num_requeues(key) < _QUIET_RACES
        log_failure(
            logging.DEBUG if quiet else logging.WARNING, "reconcile failed, and will be retried", error
        )


def _is_race(error: BaseException) -> bool:
    """Whether the pass only acted on a cache that was a moment behind."""
    return isinstance(error, Conflict | AlreadyExists | NotFound) or has_cause(
        error, reason="NamespaceTerminating"
    )


def log_failure(level: int, what: str, error: BaseException) -> None:
    # Our own errors say all there is to say. Anything else is a bug, and needs its traceback.
    if isinstance(error, Error):
        logger.log(level, "%s: %s", what, error)
    else:
        # Not its repr, which for an HTTP error holds the request's headers.
        logger.error("%s: %s: %s", what, type(error).__name__, error, exc_info=error)
