"""Whether a claim should grow now, and to what size. Nothing here does I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from volumectl import format_quantity
from volumectl.api.views import PersistentVolumeClaim, StorageClass
from volumectl.controllers.node_collector.types import Usage
from volumectl.controllers.pvc_populator._claims import asks_for_growth, capacity, is_bound, is_unsettled
from volumectl.controllers.pvc_populator._growth._figures import Gauge, contradiction, gauges_of, lack_of_gain
from volumectl.controllers.pvc_populator._growth._policy import Malformed, Policy, parse_policy
from volumectl.controllers.pvc_populator._growth._views import TrackedClaim
from volumectl.controllers.pvc_populator.types import AUTORESIZE_LIMIT, AUTORESIZED_AT

_TOPOLVM = "resize.topolvm.io/"
_BINDER = "kube-controller-manager"


@dataclass(frozen=True, slots=True, kw_only=True)
class Observed:
    claim: PersistentVolumeClaim
    storage_class: StorageClass | None
    usage: Usage | None
    # Whether there is any sign that something collects usage.
    collecting: bool = True
    # No resize of the claim ended later than this.
    resized_by: datetime | None = None
    # What this manager last saw of the claim's figures.
    seen: Mapping[str, Gauge] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Grow:
    size: int
    # For the two annotations.
    at: datetime
    on: str
    message: str


@dataclass(frozen=True, slots=True)
class Wait:
    seconds: float


@dataclass(frozen=True, slots=True)
class Notice:
    """Why the claim does not grow. The message never varies by sample, as each one is recorded once."""

    reason: str
    message: str
    warning: bool = True


@dataclass(frozen=True, slots=True)
class AtLimit:
    message: str


@dataclass(frozen=True, slots=True)
class InDoubt:
    message: str


Plan = Grow | Wait | Notice | AtLimit | InDoubt | None


def plan_for(observed: Observed, now: datetime) -> Plan:
    claim, usage = observed.claim, observed.usage
    annotations = claim.metadata.annotations
    if not asks_for_growth(claim) or claim.metadata.deletion_timestamp:
        return None
    if any(name.startswith(_TOPOLVM) for name in annotations):
        message = (
            "Automatic growth is left to pvc-autoresizer, as the claim has resize.topolvm.io annotations."
        )
        return Notice("AutoresizeSkipped", message, warning=False)
    try:
        policy = parse_policy(annotations)
    except Malformed as error:
        return Notice("AutoresizeInvalid", f"Automatic growth is off: {error}.")
    if not is_bound(claim):
        return None
    if obstacle := _obstacle(observed):
        return Notice("AutoresizeUnavailable", f"The claim cannot grow automatically: {obstacle}.")
    if usage is None or is_unsettled(claim):
        return None
    if any(time and usage.observed_at <= time for time in (policy.last_growth, observed.resized_by)):
        return None
    return _by_figures(observed, usage, policy, now)


def _by_figures(observed: Observed, usage: Usage, policy: Policy, now: datetime) -> Plan:
    claim, before = observed.claim, policy.last_gauges
    gauges = gauges_of(usage, capacity(claim), before, observed.seen)
    doubts = {
        name: contradiction(name, gauge, usage) or lack_of_gain(name, gauge, before.get(name))
        for name, gauge in gauges.items()
        if gauge.share >= policy.threshold
    }
    if not doubts:
        return None
    if all(doubts.values()):
        return InDoubt(f"The claim looks full, but does not grow: {', and '.join(doubts.values())}.")
    what = max((name for name in doubts if not doubts[name]), key=lambda name: gauges[name].share)
    size = policy.next_size(capacity(claim))
    if size <= capacity(claim):
        limit = format_quantity(policy.limit)
        return AtLimit(f"The claim is filling up, but has reached its {AUTORESIZE_LIMIT} of {limit}.")
    if policy.last_growth and (left := policy.cooldown - (now - policy.last_growth).total_seconds()) > 0:
        return Wait(left)
    percent = int(gauges[what].share * 100)
    message = f"Raised the request to {format_quantity(size)}, as {percent}% of the {what} are used."
    # Figures that are missing or absurd this time must not wipe out what is known of them.
    noted = before | {name: gauge for name, gauge in gauges.items() if not contradiction(name, gauge, usage)}
    # A node's clock may be ahead of ours, and its sample must still not count twice.
    at = max(now.replace(microsecond=0), usage.observed_at)
    return Grow(size, at, msgspec.json.encode(noted).decode(), message)


def capacity_written_at(claim: TrackedClaim) -> datetime | None:
    """A time by which `status.capacity` had its value, by the server's record of that field's writer."""
    return max((time for _, time in _capacity_writers(claim)), default=None)


def was_never_resized(claim: TrackedClaim) -> bool:
    return (
        {manager for manager, _ in _capacity_writers(claim)} == {_BINDER}
        and not claim.status.allocated_resources
        and AUTORESIZED_AT not in claim.metadata.annotations
    )


def _capacity_writers(claim: TrackedClaim) -> list[tuple[str, datetime]]:
    return [
        (entry.manager, entry.time)
        for entry in claim.metadata.managed_fields
        if entry.time and "f:storage" in entry.fields_v1.get("f:status", {}).get("f:capacity", {})
    ]


def _obstacle(observed: Observed) -> str:
    if not (observed.storage_class and observed.storage_class.allow_volume_expansion):
        return "it has no StorageClass with allowVolumeExpansion"
    if observed.claim.spec.volume_mode == "Block":
        return "nothing can tell how full a Block volume is"
    if not observed.collecting:
        return "no usage is being collected. Run the node collector with --collect-usage"
    if observed.usage and observed.usage.shared_filesystem:
        return "it shares a larger filesystem, so its own usage is unknown"
    return ""
