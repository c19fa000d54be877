"""Raises the request of each annotated claim that is filling up."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from prometheus_client import Counter

from volumectl import (
    ApiError,
    Key,
    Manager,
    Permission,
    Result,
    Watch,
    changed,
    format_quantity,
)
from volumectl.api.views import PersistentVolumeClaim, StorageClass
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.controllers.pvc_populator import _growth as growth
from volumectl.controllers.pvc_populator._claims import (
    NAME,
    SWEEP,
    capacity,
    class_key,
    relevant_part,
    usage_of,
)
from volumectl.controllers.pvc_populator._policy import asks_for_growth
from volumectl.controllers.pvc_populator._views import TrackedClaim
from volumectl.controllers.pvc_populator.types import AUTORESIZED_AT

_GROWING_BY_CLASS, _SAMPLED = f"{NAME}/growing-by-class", f"{NAME}/sampled"
# A quota or a policy can change with no event that reaches us.
_RETRY_REFUSAL = 30.0


@dataclass(slots=True)
class _Memory:
    """What is known of one claim at one capacity. Losing it can delay a growth, and never causes one."""

    identity: tuple[str, int]
    since: datetime
    reported: set[str] = field(default_factory=set)

    def is_news(self, report: str) -> bool:
        news = report not in self.reported
        self.reported.add(report)
        return news


class Autoresizer:
    def __init__(self, manager: Manager, collect_usage: bool) -> None:
        self._client, self._events = manager.client, manager.event_recorder(NAME)
        self._claims = manager.informer(PersistentVolumeClaim)
        self._claims.add_index(
            _GROWING_BY_CLASS,
            lambda claim: [class_key(claim)] if asks_for_growth(claim.metadata.annotations) else [],
        )
        self._runtimes = manager.informer(Runtime)
        self._runtimes.add_index(_SAMPLED, lambda runtime: [_SAMPLED] if runtime.status.usage else [])
        self._classes = manager.informer(StorageClass)
        self._collect_usage = collect_usage
        self._memories: dict[Key, _Memory] = {}
        self._growths, self._refusals, self._limits = (
            Counter(f"volumectl_{name}", meaning, registry=manager.metrics)
            for name, meaning in {
                "autoresizes": "Requests that automatic growth raised.",
                "autoresize_failures": "Raised requests that a quota or an admission rule refused.",
                "autoresize_limits_reached": "Times that a claim came to need more than its limit.",
            }.items()
        )
        manager.controller(
            self._claims,
            name=f"{NAME}.autoresize",
            predicate=changed(relevant_part),
            period=SWEEP,
            watches=[
                Watch(
                    self._runtimes, lambda each: [each.key], predicate=changed(lambda each: each.status.usage)
                ),
                Watch(
                    self._classes, lambda each: self._claims.lister.keys_by_index(_GROWING_BY_CLASS, each.key)
                ),
            ],
            permissions=[Permission(PersistentVolumeClaim, "patch")],
        )(self._reconcile)

    async def _reconcile(self, key: Key) -> Result | None:
        claim = self._claims.lister.get(key)
        if claim is None or not asks_for_growth(claim.metadata.annotations):
            self._memories.pop(key, None)
            return None
        decision = growth.decide(self._observe(claim), datetime.now(UTC))
        if isinstance(decision, growth.Grow | growth.AtLimit):
            # Only the server's copy tells whether the sample is from before the last resize ended.
            claim = await self._client.get(TrackedClaim, key)
            observed = replace(self._observe(claim), resized_by=self._resized_by(claim))
            decision = growth.decide(observed, datetime.now(UTC))
        match decision:
            case growth.Grow():
                return await self._grow(claim, decision)
            case growth.Wait(seconds):
                return Result(requeue_after=min(seconds, SWEEP))
            case growth.AtLimit(message):
                if self._memory_of(claim).is_news(message):
                    self._limits.inc()
                self._events.warning(claim, "AutoresizeLimitReached", message, once=True)
            case growth.Notice(reason, message, warning):
                (self._events.warning if warning else self._events.normal)(claim, reason, message, once=True)
        return None

    def _observe(self, claim: PersistentVolumeClaim) -> growth.Observed:
        usage = usage_of(claim, self._runtimes)
        # The collector may run in another process, and its samples are the only sign of that.
        collecting = self._collect_usage or usage or self._runtimes.lister.keys_by_index(_SAMPLED, _SAMPLED)
        return growth.Observed(
            claim=claim,
            storage_class=self._classes.lister.get(class_key(claim)),
            usage=usage,
            collecting=bool(collecting),
        )

    def _resized_by(self, claim: TrackedClaim) -> datetime | None:
        if growth.was_never_resized(claim):
            return None
        # Where someone has stripped managedFields, only a sample from now on is sure to be new.
        return growth.capacity_written_at(claim) or self._memory_of(claim).since

    def _memory_of(self, claim: PersistentVolumeClaim) -> _Memory:
        identity, memory = (claim.metadata.uid, capacity(claim)), self._memories.get(claim.key)
        if memory is None or memory.identity != identity:
            memory = self._memories[claim.key] = _Memory(identity, datetime.now(UTC))
        return memory

    async def _grow(self, claim: PersistentVolumeClaim, grow: growth.Grow) -> Result | None:
        size = format_quantity(grow.size)
        patch = {
            "metadata": {"annotations": {AUTORESIZED_AT: grow.at}},
            "spec": {"resources": {"requests": {"storage": size}}},
        }
        try:
            await self._client.patch(claim, patch, if_unchanged=True)
        except ApiError as error:
            if not error.is_refusal:
                raise
            self._refusals.inc()
            # A quota's refusal quotes the namespace's totals, which move while the cause stays.
            if self._memory_of(claim).is_news(re.sub(r"[0-9]\w*", "", error.message)):
                message = f"The request for {size} was refused: {error.message}"
                self._events.warning(claim, "AutoresizeRefused", message, once=True)
            return Result(requeue_after=_RETRY_REFUSAL)
        self._growths.inc()
        self._events.normal(claim, "Autoresized", grow.message, once=True)
        return None
