"""From what is observed of a claim to the status of its runtime. Nothing here does I/O."""

from collections.abc import Sequence
from datetime import datetime

from volumectl import (
    Condition,
    parse_quantity,
    to_json,
    with_condition,
    without_condition,
)
from volumectl.api.views import PersistentVolumeClaim
from volumectl.controllers.node_collector._plan import Observed, Use, workloads_of
from volumectl.controllers.node_collector._usage import damped, refresh_until
from volumectl.controllers.node_collector.types import Phase, RuntimeStatus, Workload

_STEPS_UNDER_WAY = ("FileSystemResizePending", "Resizing")
_RESIZE_STEPS = ("ControllerResizeError", "NodeResizeError", *_STEPS_UNDER_WAY)


def wanted_status(observed: Observed, current: RuntimeStatus, now: datetime) -> RuntimeStatus:
    claim, live = observed.claim, [use for use in observed.uses if use.live]
    reported = current.reported_nodes if observed.reported_nodes is None else observed.reported_nodes
    reported = sorted(set(reported) - {""})
    workloads, workload_count = workloads_of(live, observed.parent_of)
    in_use = bool(live or reported)
    since = None if observed.used_meanwhile else current.unused_since
    # Empty lists are left unset, so that they stay out of the object.
    lists = {
        "mounted_nodes": sorted({use.node for use in live}.union(reported) - {""}),
        "reported_nodes": reported,
        "attached_nodes": sorted(set(observed.attached_nodes)),
        "workloads": workloads,
        "last_workloads": [] if live else _last_workloads(observed, current),
        "conditions": _conditions(claim, current.conditions, now),
    }
    status = RuntimeStatus(
        phase=_phase(claim, in_use),
        workload_count=workload_count,
        unused_since=None if in_use else _unused_since(since, observed.uses, now),
    )
    if observed.collects_usage:
        stale_until = refresh_until(claim, observed.resized_at, now)
        status.usage = damped(current.usage, observed.sample, now, in_use=bool(live), stale_until=stale_until)
    for name, value in lists.items():
        if value:
            setattr(status, name, value)
    return status


def fields_lost(sent: RuntimeStatus, stored: RuntimeStatus) -> list[str]:
    """What admission changed of a write. Conditions have other writers too."""
    if sent == stored:
        return []
    kept = to_json(stored)
    return [name for name, value in to_json(sent).items() if name != "conditions" and kept.get(name) != value]


def _phase(claim: PersistentVolumeClaim, in_use: bool) -> Phase:
    if claim.metadata.deletion_timestamp:
        return "Deleting"
    if claim.status.phase == "Lost":
        return "Lost"
    if claim.status.phase != "Bound":
        return "Creating"
    return "InUse" if in_use else "Available"


def _unused_since(since: datetime | None, finished: Sequence[Use], now: datetime) -> datetime:
    # A finished pod that is younger than the mark ran while we were not looking.
    newest = max(filter(None, (use.created_at for use in finished)), default=None)
    if since and not (newest and newest > since):
        return since
    return max(now, newest or now).replace(microsecond=0)


def _last_workloads(observed: Observed, current: RuntimeStatus) -> list[Workload]:
    if current.workloads:
        return current.workloads
    # A pod that has finished may never have been seen live.
    newest = max(filter(None, (use.created_at for use in observed.uses)), default=None)
    if newest and (not current.last_workloads or newest >= (current.unused_since or newest)):
        return workloads_of([use for use in observed.uses if use.created_at == newest], observed.parent_of)[0]
    return current.last_workloads


def _conditions(claim: PersistentVolumeClaim, current: list[Condition], now: datetime) -> list[Condition]:
    requested, capacity = claim.spec.resources.requests.get("storage"), claim.status.capacity.get("storage")
    steps = {condition.type for condition in claim.status.conditions if condition.status == "True"}
    step = next((step for step in _RESIZE_STEPS if step in steps), None)
    if not (requested and capacity and claim.status.phase == "Bound"):
        return without_condition(current, "Expanding")
    if parse_quantity(requested) <= parse_quantity(capacity) and steps.isdisjoint(_STEPS_UNDER_WAY):
        return without_condition(current, "Expanding")
    message = f"The claim has {capacity} and requests {requested}."
    return with_condition(current, "Expanding", True, reason=step or "Requested", message=message, now=now)
