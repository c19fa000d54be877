"""From what is observed of a claim to the status of its runtime. Nothing here does I/O."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from volumectl import (
    Condition,
    OwnerReference,
    controller_of,
    is_controlled_by,
    parse_quantity,
    to_json,
    with_condition,
    without_condition,
)
from volumectl.api.views import PersistentVolumeClaim, Pod
from volumectl.controllers.node_collector._usage import damped, refresh_until
from volumectl.controllers.node_collector.types import Phase, RuntimeStatus, Usage, Workload

MAX_WORKLOADS = 50
_STEPS_UNDER_WAY = ("FileSystemResizePending", "Resizing")
_RESIZE_STEPS = ("ControllerResizeError", "NodeResizeError", *_STEPS_UNDER_WAY)


class Use(NamedTuple):
    """What one pod means for one claim."""

    live: bool
    created_at: datetime | None
    # The pod's controller, or else the pod itself.
    owner: OwnerReference
    # Empty unless some container mounts the claim.
    node: str
    read_only: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Observed:
    claim: PersistentVolumeClaim
    # Of every pod that names the claim, finished ones included.
    uses: Sequence[Use] = ()
    # The controller of a pod's controller, where that is followed.
    parent_of: Callable[[OwnerReference], OwnerReference | None] = lambda owner: None
    attached_nodes: Iterable[str] = ()
    # None while a plugged-in source has not answered yet.
    reported_nodes: Iterable[str] | None = ()
    # Whether a pod has used the claim since the last pass, even if it is gone by now.
    used_meanwhile: bool = False
    # With collection off the stored usage goes, as nothing would keep it true.
    collects_usage: bool = False
    # The newest sample since this manager started.
    sample: Usage | None = None
    # When this manager last saw a step of a resize.
    resized_at: datetime | None = None


def use_of(claim: PersistentVolumeClaim, pod: Pod) -> Use | None:
    # Kubelet refuses an ephemeral volume whose claim the pod does not own.
    is_read_only = {
        volume.name: bool(volume.persistent_volume_claim and volume.persistent_volume_claim.read_only)
        for volume, key in pod.claims()
        if key == claim.key and (volume.ephemeral is None or is_controlled_by(claim, pod))
    }
    if not is_read_only:
        return None
    mounts = [
        mount.read_only or is_read_only[mount.name]
        for container in (*pod.spec.containers, *pod.spec.init_containers, *pod.spec.ephemeral_containers)
        for mount in (*container.volume_mounts, *container.volume_devices)
        if mount.name in is_read_only
    ]
    owner = controller_of(pod) or OwnerReference(api_version="v1", kind="Pod", name=pod.metadata.name)
    node = pod.spec.node_name if mounts else ""
    return Use(pod.live, pod.metadata.creation_timestamp, owner, node, all(mounts))


def wanted_status(observed: Observed, current: RuntimeStatus, now: datetime) -> RuntimeStatus:
    claim, live = observed.claim, [use for use in observed.uses if use.live]
    reported = current.reported_nodes if observed.reported_nodes is None else observed.reported_nodes
    reported = sorted(set(reported) - {""})
    workloads, workload_count = _workloads(live, observed.parent_of)
    in_use = bool(live or reported)
    since = None if observed.used_meanwhile else current.unused_since
    # Empty lists are left unset, so that they stay out of the object.
    lists = {
        "mounted_nodes": sorted({use.node for use in live}.union(reported) - {""}),
        "reported_nodes": reported,
        "attached_nodes": sorted(set(observed.attached_nodes)),
        "workloads": workloads,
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


def _workloads(
    live: list[Use], parent_of: Callable[[OwnerReference], OwnerReference | None]
) -> tuple[list[Workload], int]:
    """The first workloads, and how many there are in all."""
    parents: dict[str, OwnerReference | None] = {}
    read_only: dict[tuple[str, str, str], list[bool]] = defaultdict(list)
    for use in live:
        if use.owner.uid not in parents:
            parents[use.owner.uid] = parent_of(use.owner)
        owner = parents[use.owner.uid] or use.owner
        read_only[owner.kind, owner.name, owner.api_version].append(use.read_only)
    return [
        Workload(api_version=api_version, kind=kind, name=name, read_only=all(pods), pods=len(pods))
        for (kind, name, api_version), pods in sorted(read_only.items())[:MAX_WORKLOADS]
    ], len(read_only)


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
