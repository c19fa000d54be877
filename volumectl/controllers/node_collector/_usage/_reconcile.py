"""Reads each kubelet's summary, and keeps the newest sample of each claim. The collector does the writing.

A dead node must not hold the workers of healthy ones. So one that fails, or takes long, moves to a slow lane
with workers of its own, until it answers quickly again. A node is read in one lane at a time.
"""

import asyncio
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from volumectl import Client, DecodeError, Error, Forbidden, Index, Informer, Key, Result
from volumectl.api.views import Node, PersistentVolumeClaim, Pod
from volumectl.controllers.node_collector._caches import Caches
from volumectl.controllers.node_collector._usage._plan import damped, refresh_until, supersedes, usage_from
from volumectl.controllers.node_collector._views import FilesystemStats, Summary
from volumectl.controllers.node_collector.types import Usage

logger = logging.getLogger("volumectl.node_collector")

# Kubelet samples about once a minute.
INTERVAL = 30.0
# The pause between reads just after a pod started or a claim grew, when a new figure is awaited.
SHORTEST_INTERVAL = 5.0
QUICK_TIMEOUT, SLOW_TIMEOUT = 3.0, 30.0
# Other controllers hear of the end of a resize a moment sooner or later than this one.
_RESIZE_MARGIN = timedelta(seconds=2)


@dataclass(slots=True)
class Reading:
    """What is known of one claim."""

    uid: str
    sample: Usage | None = None
    resized_at: datetime | None = None


class Readings(dict[Key, Reading]):
    def of(self, claim: PersistentVolumeClaim) -> Reading:
        if claim.key not in self or self[claim.key].uid != claim.metadata.uid:
            self[claim.key] = Reading(claim.metadata.uid)
        return self[claim.key]


@dataclass(slots=True, kw_only=True)
class Reconciler:
    client: Client
    caches: Caches
    nodes: Informer[Node]
    pods_by_node: Index[Pod, Key]
    readings: Readings
    wake_claim: Callable[[Key], None]
    # Its second argument is true for the slow lane.
    wake_lane: Callable[[Key, bool], None]
    _slow: set[Key] = field(default_factory=set)
    # When something last happened on each node, by the loop's clock.
    _stirred_at: dict[Key, float] = field(default_factory=dict)
    _deadlines: set[asyncio.Timeout] = field(default_factory=set)
    _is_stopping: bool = False

    def stir(self, pod: Pod) -> list[Key]:
        nodes = mounting_node(pod)
        self._stirred_at.update(dict.fromkeys(nodes, _now()))
        return nodes

    def note_resize(self, claim: PersistentVolumeClaim) -> list[Key]:
        self.readings.of(claim).resized_at = datetime.now(UTC) + _RESIZE_MARGIN
        return [node for pod in self.caches.pods_by_claim.get(claim.key) for node in self.stir(pod)]

    async def read_quickly(self, node: Key) -> Result | None:
        if not self._needs_reading(node) or node in self._slow:
            return None
        try:
            return await self._read(node, QUICK_TIMEOUT)
        except Error:
            self._slow.add(node)
            self.wake_lane(node, True)
            return None

    async def read_patiently(self, node: Key) -> Result | None:
        if not self._needs_reading(node) or node not in self._slow:
            return None
        started = _now()
        next_read = await self._read(node, SLOW_TIMEOUT)
        if _now() - started >= QUICK_TIMEOUT:
            return next_read
        self._slow.discard(node)
        self.wake_lane(node, False)
        return None

    async def end_reads_at_the_stop(self) -> None:
        # The manager waits for passes in flight, and a dead node must not keep a standby from taking over.
        try:
            await asyncio.Event().wait()
        finally:
            self._is_stopping = True
            for deadline in self._deadlines:
                if not deadline.expired():
                    deadline.reschedule(0)

    def _needs_reading(self, node: Key) -> bool:
        if self.nodes.lister.get(node) and self.pods_by_node.count(node):
            return True
        self._slow.discard(node)
        self._stirred_at.pop(node, None)
        return False

    async def _read(self, node: Key, timeout: float) -> Result:
        summary = await self._fetch(node, timeout)
        # A summary can still list a pod that is gone, and with it an earlier claim of the same name.
        claims = {pod.metadata.uid: pod.claim_keys() for pod in self.pods_by_node.get(node)}
        for entry in summary.pods:
            for stats in entry.volume:
                if stats.pvc_ref and stats.pvc_ref.key in claims.get(entry.pod_ref.uid, ()):
                    try:
                        self._take(stats.pvc_ref.key, stats, summary.node.fs)
                    except (DecodeError, ValueError) as error:
                        logger.warning("cannot work out the usage of %s: %s", stats.pvc_ref.key, error)
        calm_for = _now() - self._stirred_at.get(node, -math.inf)
        return Result(requeue_after=min(max(calm_for / 2, SHORTEST_INTERVAL), INTERVAL))

    async def _fetch(self, node: Key, timeout: float) -> Summary:
        # This deadline comes first: at its own, the client would give up the connections of all.
        deadline = asyncio.timeout(timeout)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                return await self.client.get_subresource(
                    Node, node, "proxy/stats/summary", into=Summary, timeout=2 * timeout
                )
        except TimeoutError:
            if self._is_stopping:
                return Summary()
            raise Error(f"the node's kubelet sent no summary within {timeout:g} s") from None
        except Forbidden as error:
            raise Error(f"{error}; --collect-usage needs the role in manifests/components/usage") from None
        finally:
            self._deadlines.discard(deadline)

    def _take(self, key: Key, stats: FilesystemStats, node_fs: FilesystemStats) -> None:
        claim, runtimes = self.caches.claims.lister.get(key), self.caches.runtimes
        if not (claim and (volume := self.caches.volume_of(claim))):
            return
        sample, reading = usage_from(stats, claim, volume, node_fs), self.readings.of(claim)
        if not (sample and supersedes(sample, reading.sample, now := datetime.now(UTC))):
            return
        reading.sample = sample
        # Most samples are not worth a write, and so not worth a pass either.
        runtime = runtimes.lister.get(key) if runtimes.has_synced else None
        stored = runtime.status.usage if runtime else None
        if damped(stored, sample, now, stale_until=refresh_until(claim, reading.resized_at, now)) != stored:
            self.wake_claim(key)


def mounting_node(pod: Pod) -> list[Key]:
    return [Key("", pod.spec.node_name)] if pod.live and pod.spec.node_name and pod.claims() else []


def _now() -> float:
    return asyncio.get_running_loop().time()
