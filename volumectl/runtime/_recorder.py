"""Kubernetes Events: recorded at once, and written in the background."""

import asyncio
import contextlib
import hashlib
import logging
import threading
import time
from collections import deque
from datetime import UTC, datetime
from typing import NamedTuple

import tenacity
from cachetools import TTLCache

from volumectl._util.retry import retry
from volumectl._util.tasks import Tasks
from volumectl.api import Error, Key, Unstructured
from volumectl.api.internal import metadata_of, resource_of
from volumectl.client import AlreadyExists, ApiError, Client, NotFound
from volumectl.reconcile.internal import current_pass
from volumectl.runtime._correlator import CACHE_SIZE, Correlator, Report, Series, Subject, event_name
from volumectl.runtime._election import LeadershipLost

logger = logging.getLogger("volumectl.events")

CoreEvent = Unstructured.of("v1", "Event")

_QUEUE_SIZE = 1000
# The limit of the events.k8s.io API.
_MAX_MESSAGE = 1024
_TRIES, _PAUSE = tenacity.stop_after_attempt(12), tenacity.wait_exponential(max=10)
# The server drops an Event after an hour. So a Warning that is recorded once is trusted to be there only
# briefly, and its key gets another pass, which records it again if its cause still stands.
_TRUSTED_FOR, _RECORD_AGAIN_WITHIN = 30.0, 600.0
# A stop waits for Events only while they are getting through.
_FLUSH_STALL, _FLUSH_TIMEOUT = 0.25, 2.0


class _Queued(NamedTuple):
    report: Report
    seen: datetime
    once: bool


class EventRecorder:
    """Records Events that `kubectl describe` shows. Get one from `Manager.event_recorder`.

    Recording never blocks or raises, and works from any thread. A repeat raises the count of its Event.
    With `once`, a repeat writes nothing, even after a restart for as long as that Event exists.
    A pass that records such a Warning is repeated every ten minutes, so that it returns if it expires.
    """

    def __init__(self, writer: "EventWriter", component: str) -> None:
        self._writer, self._component = writer, component

    def normal(self, obj: object, reason: str, message: str, *, once: bool = False) -> None:
        """Record that something expected happened to `obj`. `reason` is one word, in CamelCase."""
        self._record(obj, "Normal", reason, message, once)

    def warning(self, obj: object, reason: str, message: str, *, once: bool = False) -> None:
        """Record that something is wrong with `obj`."""
        if once and (this := current_pass.get()):
            this.again_within = _RECORD_AGAIN_WITHIN
        self._record(obj, "Warning", reason, message, once)

    def _record(self, obj: object, event_type: str, reason: str, message: str, once: bool) -> None:
        try:
            resource, metadata = resource_of(type(obj)), metadata_of(obj)
            subject = Subject(
                resource.api_version, resource.kind, metadata.namespace, metadata.name, metadata.uid
            )
            text = str(message)[:_MAX_MESSAGE].encode(errors="replace").decode()
            self._writer.add(Report(subject, self._component, event_type, str(reason), text), once)
        except Exception:
            logger.exception("cannot record the Event %s", reason)


class EventWriter:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._loop: asyncio.AbstractEventLoop | None = None
        self._correlator = Correlator()
        self._queue: deque[_Queued] = deque()
        self._recorded_once: TTLCache[Report, bool] = TTLCache(CACHE_SIZE, _TRUSTED_FOR, self._now)
        self._lock = threading.Lock()
        self._tasks = Tasks()
        self._wake, self._progress = asyncio.Event(), asyncio.Event()
        self._last_problem = ""

    def add(self, report: Report, once: bool) -> None:
        with self._lock:
            if once and self._recorded_once.get(report):
                return
            if len(self._queue) >= _QUEUE_SIZE:
                self._complain("too many are waiting")
                return
            if once:
                self._recorded_once[report] = True
            self._queue.append(_Queued(report, datetime.now(UTC).replace(microsecond=0), once))
        if loop := self._loop:
            loop.call_soon_threadsafe(self._wake.set)

    async def start(self) -> None:
        self._tasks.spawn(self._run(), "Event writer")

    async def stop(self) -> None:
        try:
            await self._flush()
        finally:
            await self._tasks.close()

    def failures(self) -> list[str]:
        return self._tasks.failures

    def _now(self) -> float:
        return loop.time() if (loop := self._loop) else time.monotonic()

    async def _run(self) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            while True:
                self._wake.clear()
                while self._queue:
                    await self._deliver(self._queue[0], self._loop.time())
                    self._queue.popleft()
                    self._progress.set()
                await self._wake.wait()
        finally:
            self._loop = None

    async def _flush(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FLUSH_TIMEOUT):
                while self._queue:
                    self._progress.clear()
                    await asyncio.wait_for(self._progress.wait(), _FLUSH_STALL)

    async def _deliver(self, queued: _Queued, now: float) -> None:
        report, seen, once = queued
        if once:
            digest = hashlib.sha256(repr(tuple(report)).encode()).hexdigest()[:16]
            series: Series | None = Series(event_name(report.subject, digest), seen, report.message, 1)
        else:
            series = self._correlator.correlate(report, seen, now)
        if series is None:
            return

        def is_worth_a_try(error: BaseException) -> bool:
            if isinstance(error, Exception):
                self._complain(str(error))
            return _is_passing(error)

        try:
            await retry(
                lambda: self._write(_body(report, series, seen), once),
                is_worth_a_try,
                stop=_TRIES,
                wait=_PAUSE,
            )
            self._last_problem = ""
        except Exception:
            with self._lock:
                self._recorded_once.pop(report, None)

    async def _write(self, event: Unstructured, once: bool) -> None:
        with contextlib.suppress(NotFound):
            if once:
                await self._client.get(CoreEvent, Key.of(event))
                return
            if event["count"] > 1:
                await self._client.patch(
                    event, {name: event[name] for name in ("count", "lastTimestamp", "message")}
                )
                return
        # NotFound here means that the namespace is gone, and AlreadyExists that an earlier try got through.
        with contextlib.suppress(AlreadyExists, NotFound):
            await self._client.create(event)

    def _complain(self, problem: str) -> None:
        if problem != self._last_problem:
            logger.warning("cannot write an Event: %s", problem)
        self._last_problem = problem


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, ApiError):
        return error.code in (401, 429) or error.code >= 500
    return isinstance(error, Error) and not isinstance(error, LeadershipLost)


def _body(report: Report, series: Series, seen: datetime) -> Unstructured:
    subject = report.subject
    return CoreEvent(
        metadata={"namespace": subject.namespace or "default", "name": series.name},
        involvedObject={
            "apiVersion": subject.api_version,
            "kind": subject.kind,
            "namespace": subject.namespace,
            "name": subject.name,
            "uid": subject.uid,
        },
        type=report.type,
        reason=report.reason,
        message=series.message,
        count=series.count,
        firstTimestamp=series.first_seen,
        lastTimestamp=seen,
        source={"component": report.component},
        reportingComponent=report.component,
    )
