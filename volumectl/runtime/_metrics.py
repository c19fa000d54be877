"""Metrics under the standard names. Each part reports its own numbers, and this only formats them."""

import asyncio
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from volumectl._util.histogram import Histogram
from volumectl._util.tasks import Tasks
from volumectl.client.internal import RequestCounts
from volumectl.informers.internal import CacheStatistics
from volumectl.runtime._controller_run import ControllerStatistics
from volumectl.runtime._handover import ShareStatistics
from volumectl.webhooks.internal import CallStatistics
from volumectl.workqueue.internal import QueueStatistics

_LAG_BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10)
_LAG_SAMPLE_EVERY = 0.25
_RESULTS = ("success", "error", "requeue_after")
# A series for each key must stay few.
_MOST_SLOWED_KEYS = 100

# A name that ends in _total is a counter's, and one in _HISTOGRAMS a histogram's.
_QUEUES: dict[str, tuple[str, Callable[[QueueStatistics], Any]]] = {
    "depth": ("Keys that are ready for a worker.", lambda q: q.depth),
    "adds_total": ("Keys added.", lambda q: q.adds),
    "retries_total": ("Keys added with backoff.", lambda q: q.retries),
    "queue_duration_seconds": ("How long a key waits.", lambda q: q.wait_times),
    "work_duration_seconds": ("How long a key is in flight.", lambda q: q.work_times),
    "unfinished_work_seconds": (
        "The time spent so far on all the keys in flight.",
        lambda q: sum(q.in_flight),
    ),
    "longest_running_processor_seconds": (
        "The time spent so far on the oldest key in flight.",
        lambda q: max(q.in_flight, default=0),
    ),
}
_CONTROLLERS: dict[str, tuple[str, Callable[[ControllerStatistics], Any]]] = {
    "reconcile_errors_total": ("Failed passes.", lambda c: c.passes.results["error"]),
    "terminal_reconcile_errors_total": (
        "Failed passes that are not retried.",
        lambda c: c.passes.results["terminal"],
    ),
    "reconcile_time_seconds": ("How long a pass takes.", lambda c: c.passes.times),
    "active_workers": ("Passes that are running.", lambda c: len(c.passes.running)),
    "max_concurrent_reconciles": ("Workers.", lambda c: c.workers),
}
_CACHES: dict[str, tuple[str, Callable[[CacheStatistics], Any]]] = {
    "objects": ("Cached objects.", lambda c: c.objects),
    "bytes": ("Their compressed size.", lambda c: c.bytes),
    "stale": ("1 until the cache syncs, and while it is stale.", lambda c: c.stale),
    "relists_total": ("Lists after the first.", lambda c: c.relists),
    "errors_total": ("Failed lists and watches.", lambda c: c.errors),
    "last_contact_age_seconds": (
        "The time since the server was last heard from.",
        lambda c: c.last_contact_age,
    ),
    "undecodable_objects": (
        "Cached objects that are known not to fit a reader's type.",
        lambda c: c.undecodable,
    ),
    "handler_backlog": ("Events that wait for a handler.", lambda c: c.handler_backlog),
}
_HISTOGRAMS = ("_duration_seconds", "_time_seconds", "_lag_seconds", "_latency_seconds")


@dataclass(frozen=True, slots=True, kw_only=True)
class Statistics:
    controllers: list[ControllerStatistics]
    caches: list[CacheStatistics]
    requests: RequestCounts
    leases: dict[str, bool]
    members: int | None
    webhooks: dict[str, CallStatistics]
    loop_lag: Histogram


class ManagerMetrics(Collector):
    def __init__(self, statistics: Callable[[], Statistics]) -> None:
        self._statistics = statistics

    def collect(self) -> Iterator[Metric]:
        now = self._statistics()
        for name, (text, of_queue) in _QUEUES.items():
            rows = [([each.name] * 2, of_queue(each.queue)) for each in now.controllers]
            yield _family(f"workqueue_{name}", text, ["name", "controller"], rows)
        rows = [
            ([each.name, result], each.passes.results[result])
            for each in now.controllers
            for result in _RESULTS
        ]
        yield _family(
            "controller_runtime_reconcile_total", "Passes, by result.", ["controller", "result"], rows
        )
        for name, (text, of_controller) in _CONTROLLERS.items():
            rows = [([each.name], of_controller(each)) for each in now.controllers]
            yield _family(f"controller_runtime_{name}", text, ["controller"], rows)
        rows = [
            ([each.name, str(key)], 1) for each in now.controllers for key in each.slowed[:_MOST_SLOWED_KEYS]
        ]
        text = "1 for a key that is slowed, as only its own writes keep waking it."
        yield _family("volumectl_controller_slowed_key", text, ["controller", "key"], rows)
        for name, (text, of_cache) in _CACHES.items():
            rows = [([each.name], of_cache(each)) for each in now.caches]
            yield _family(f"volumectl_informer_{name}", text, ["informer"], rows)
        labels = ["code", "method", "host"]
        yield _family(
            "rest_client_requests_total", "Requests to the API server.", labels, now.requests.items()
        )
        rows = [([name], leads) for name, leads in now.leases.items()]
        yield _family("leader_election_master_status", "1 while this manager leads.", ["name"], rows)
        if now.members is not None:
            yield from _of_shares(now.members, {it.name: it.share for it in now.controllers if it.share})
        if now.webhooks:
            yield from _of_webhooks(now.webhooks)
        yield _family("volumectl_event_loop_lag_seconds", "How late a timer fires.", [], [([], now.loop_lag)])


def _of_shares(members: int, shares: dict[str, ShareStatistics]) -> Iterator[Metric]:
    yield _family("volumectl_share_members", "Replicas that share the keys.", [], [([], members)])
    rows = [([name], each.keys) for name, each in shares.items()]
    yield _family("volumectl_share_keys", "Objects in this replica's share.", ["controller"], rows)
    rows = [([name], each.handovers) for name, each in shares.items()]
    yield _family("volumectl_share_handovers_total", "Times that objects came or went.", ["controller"], rows)
    rows = [([name, way], each.moved[way]) for name, each in shares.items() for way in ("in", "out")]
    yield _family("volumectl_share_moved_keys_total", "Those objects.", ["controller", "direction"], rows)


def _of_webhooks(calls: dict[str, CallStatistics]) -> Iterator[Metric]:
    rows = [([path, str(code)], n) for path, each in calls.items() for code, n in each.codes.items()]
    yield _family(
        "controller_runtime_webhook_requests_total", "Calls of each webhook.", ["webhook", "code"], rows
    )
    times = [([path], each.times) for path, each in calls.items()]
    yield _family("controller_runtime_webhook_latency_seconds", "How long a call takes.", ["webhook"], times)


def _family(name: str, text: str, labels: list[str], rows: Iterable[tuple[Sequence[str], Any]]) -> Metric:
    if name.endswith(_HISTOGRAMS):
        histogram = HistogramMetricFamily(name, text, labels=labels)
        for values, each in rows:
            bounds = [*map(floatToGoString, each.bounds), "+Inf"]
            histogram.add_metric(
                values, list(zip(bounds, itertools.accumulate(each.counts), strict=True)), each.total
            )
        return histogram
    family = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
        name, text, labels=labels
    )
    for values, number in rows:
        family.add_metric(values, float(number))
    return family


class LoopLag:
    def __init__(self) -> None:
        self._lag, self._tasks = Histogram(_LAG_BUCKETS), Tasks()

    async def start(self) -> None:
        self._tasks.spawn(self._measure(), "event-loop lag")

    async def stop(self) -> None:
        await self._tasks.close()

    def failures(self) -> list[str]:
        return self._tasks.failures

    def statistics(self) -> Histogram:
        return self._lag.copy()

    async def _measure(self) -> None:
        now = asyncio.get_running_loop().time
        while True:
            due = now() + _LAG_SAMPLE_EVERY
            await asyncio.sleep(_LAG_SAMPLE_EVERY)
            self._lag.observe(max(0.0, now() - due))
