"""Raises the request of each annotated claim that is filling up."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from prometheus_client import Counter

from volumectl import ApiError, Error, Key, Manager, NotKept, Result, format_quantity, on_refusal
from volumectl.api.views import PersistentVolumeClaim
from volumectl.controllers.pvc_populator._caches import Caches
from volumectl.controllers.pvc_populator._claims import (
    NAME,
    SWEEP,
    asks_for_growth,
    capacity,
    class_key,
    requested,
)
from volumectl.controllers.pvc_populator._growth import _plan
from volumectl.controllers.pvc_populator._growth._figures import Gauge, gauges_of
from volumectl.controllers.pvc_populator._growth._policy import AUTORESIZED_ON
from volumectl.controllers.pvc_populator._growth._views import TrackedClaim
from volumectl.controllers.pvc_populator.types import AUTORESIZED_AT


@dataclass(slots=True)
class _Memory:
    """What is known of one claim at one capacity. Losing it can delay a growth, and never causes one."""

    identity: tuple[str, int]
    since: datetime
    reported: set[str] = field(default_factory=set)
    gauges: dict[str, Gauge] = field(default_factory=dict)

    def is_news(self, report: str) -> bool:
        news = report not in self.reported
        self.reported.add(report)
        return news


class Reconciler:
    def __init__(self, manager: Manager, caches: Caches, collect_usage: bool) -> None:
        self._client, self._events = manager.client, manager.event_recorder(NAME)
        self._caches, self._collect_usage = caches, collect_usage
        self._memories: dict[Key, _Memory] = {}
        self._growths, self._refusals, self._limits = (
            Counter(f"volumectl_{name}", meaning, registry=manager.metrics)
            for name, meaning in {
                "autoresizes": "Requests that automatic growth raised.",
                "autoresize_failures": "Raised requests that a quota or an admission rule refused.",
                "autoresize_limits_reached": "Times that a claim came to need more than its limit.",
            }.items()
        )

    async def reconcile(self, key: Key) -> Result | None:
        claim = self._caches.claims.lister.get(key)
        if claim is None or not asks_for_growth(claim):
            self._memories.pop(key, None)
            return None
        plan = _plan.plan_for(self._observe(claim), datetime.now(UTC))
        if isinstance(plan, _plan.Grow | _plan.AtLimit | _plan.InDoubt):
            # Only the server's copy tells whether the sample is from before the last resize ended.
            claim = await self._client.get(TrackedClaim, key)
            observed = replace(self._observe(claim), resized_by=self._resized_by(claim))
            plan = _plan.plan_for(observed, datetime.now(UTC))
        match plan:
            case _plan.Grow():
                with on_refusal(partial(self._report_refusal, claim, plan.size)):
                    await self._grow(claim, plan)
            case _plan.InDoubt(message):
                self._events.warning(claim, "AutoresizeUnavailable", message, once=True)
            case _plan.Wait(seconds):
                return Result(requeue_after=min(seconds, SWEEP))
            case _plan.AtLimit(message):
                if self._memory_of(claim).is_news(message):
                    self._limits.inc()
                self._events.warning(claim, "AutoresizeLimitReached", message, once=True)
            case _plan.Notice(reason, message, warning):
                (self._events.warning if warning else self._events.normal)(claim, reason, message, once=True)
        return None

    def _observe(self, claim: PersistentVolumeClaim) -> _plan.Observed:
        caches, memory = self._caches, self._memory_of(claim)
        usage = caches.usage_of(claim)
        memory.gauges |= gauges_of(usage, capacity(claim), memory.gauges)
        return _plan.Observed(
            claim=claim,
            storage_class=caches.classes.lister.get(class_key(claim)),
            usage=usage,
            # The collector may run in another process, and its samples are the only sign of that.
            collecting=self._collect_usage or caches.runtimes_by_sampled.count(True) > 0,
            seen=memory.gauges,
        )

    def _resized_by(self, claim: TrackedClaim) -> datetime | None:
        if _plan.was_never_resized(claim):
            return None
        # Where someone has stripped managedFields, only a sample from now on is sure to be new.
        return _plan.capacity_written_at(claim) or self._memory_of(claim).since

    def _memory_of(self, claim: PersistentVolumeClaim) -> _Memory:
        identity, memory = (claim.metadata.uid, capacity(claim)), self._memories.get(claim.key)
        if memory is None or memory.identity != identity:
            memory = self._memories[claim.key] = _Memory(identity, datetime.now(UTC))
        return memory

    async def _grow(self, claim: PersistentVolumeClaim, grow: _plan.Grow) -> None:
        size = format_quantity(grow.size)
        patch = {
            "metadata": {"annotations": {AUTORESIZED_AT: grow.at, AUTORESIZED_ON: grow.on}},
            "spec": {"resources": {"requests": {"storage": size}}},
        }
        stored = await self._client.patch(claim, patch, if_unchanged=True)
        if requested(stored) <= capacity(claim):
            raise NotKept(f"The server did not keep the request for {size}.")
        self._growths.inc()
        self._events.normal(claim, "Autoresized", grow.message, once=True)
        if stored.metadata.annotations.get(AUTORESIZED_ON) != grow.on:
            raise NotKept(f"The server did not keep {AUTORESIZED_ON}, which stops a vain growth.")

    def _report_refusal(self, claim: PersistentVolumeClaim, size: int, error: Error) -> None:
        message = str(error)
        if isinstance(error, ApiError):
            message = f"The request for {format_quantity(size)} was refused: {error.message}"
        self._refusals.inc()
        # A quota's refusal quotes the namespace's totals, which move while the cause stays.
        if self._memory_of(claim).is_news(re.sub(r"[0-9]\w*", "", message)):
            self._events.warning(claim, "AutoresizeRefused", message, once=True)
