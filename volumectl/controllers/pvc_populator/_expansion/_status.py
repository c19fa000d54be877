"""The steps of a resize, as Kubernetes' own resizers show them on a claim. Nothing here does I/O."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from volumectl import format_quantity
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim
from volumectl.controllers.pvc_populator._claims import (
    FAILED,
    HANDED_OVER,
    RESIZING,
    capacity,
    requested,
    resize_status,
    storage,
    true_conditions,
)

_RESIZE_CONDITIONS = (RESIZING, FAILED, HANDED_OVER, "NodeResizeError")
_IN_PROGRESS, _INFEASIBLE = "ControllerResizeInProgress", "ControllerResizeInfeasible"
_NODE_PENDING = "NodeResizePending"

# Kubernetes sends these in-tree sources to their CSI drivers, annotated or not.
_CSI_SOURCES = frozenset(
    {"csi", "awsElasticBlockStore", "azureDisk", "azureFile", "cinder", "gcePersistentDisk"}
    | {"portworxVolume", "vsphereVolume"}
)
_CSI_ANNOTATIONS = ("pv.kubernetes.io/migrated-to", "volume.kubernetes.io/storage-resizer")
_MAX_MESSAGE = 1024


@dataclass(frozen=True, slots=True)
class Step:
    """The resize part of a claim's status. A size of None is left as it is."""

    # The message of each condition that is true.
    conditions: Mapping[str, str]
    status: str | None = None
    allocated: int | None = None
    capacity: int | None = None


def started(target: int) -> Step:
    return Step({RESIZING: ""}, _IN_PROGRESS, target)


def retrying(target: int, message: str) -> Step:
    return Step({RESIZING: "", FAILED: message[:_MAX_MESSAGE]}, _IN_PROGRESS, target)


def infeasible(target: int, message: str) -> Step:
    return Step({FAILED: message[:_MAX_MESSAGE]}, _INFEASIBLE, target)


def handed_over(size: int) -> Step:
    # Kubelet takes the new capacity from allocatedResources, and is not content until that is the PV's.
    message = "Waiting for kubelet to grow the filesystem, which it does while a pod mounts the volume."
    return Step({HANDED_OVER: message}, _NODE_PENDING, size)


def finished(size: int) -> Step:
    return Step({}, capacity=size)


def is_csi(claim: PersistentVolumeClaim, volume: PersistentVolume, volume_spec: Mapping[str, Any]) -> bool:
    annotations = claim.metadata.annotations | volume.metadata.annotations
    return not _CSI_SOURCES.isdisjoint(volume_spec) or any(map(annotations.get, _CSI_ANNOTATIONS))


def target_of(claim: PersistentVolumeClaim) -> int:
    """The size to grow to now. A resize in flight may have changed the storage, so it ends first."""
    allocated = storage(claim.status.allocated_resources)
    return (
        allocated
        if resize_status(claim) == _IN_PROGRESS and allocated > capacity(claim)
        else requested(claim)
    )


def has_failed_at(claim: PersistentVolumeClaim, target: int) -> bool:
    return FAILED in true_conditions(claim) and storage(claim.status.allocated_resources) in (0, target)


def status_patch(claim: PersistentVolumeClaim, step: Step, now: datetime) -> dict[str, Any]:
    """The strategic merge patch that takes the claim to `step`, or an empty one if it is there."""
    patch: dict[str, Any] = {}
    if conditions := _condition_changes(claim, step, now):
        patch["conditions"] = conditions
    if step.capacity is not None and step.capacity > capacity(claim):
        patch["capacity"] = {"storage": format_quantity(step.capacity)}
    # An older server drops the next two fields, so their absence alone is no reason to write.
    if patch or claim.status.allocated_resources or resize_status(claim):
        if step.allocated not in (None, storage(claim.status.allocated_resources)):
            patch["allocatedResources"] = {"storage": format_quantity(step.allocated or 0)}
        if (step.status or "") != resize_status(claim):
            patch["allocatedResourceStatuses"] = {"storage": step.status}
    return patch


def _condition_changes(claim: PersistentVolumeClaim, step: Step, now: datetime) -> list[dict[str, Any]]:
    current = true_conditions(claim)
    changes: list[dict[str, Any]] = [
        {"type": name, "$patch": "delete"}
        for name in _RESIZE_CONDITIONS
        if name in current and name not in step.conditions
    ]
    for name, message in step.conditions.items():
        if current.get(name) != message:
            since = {} if name in current else {"lastTransitionTime": now.replace(microsecond=0)}
            changes.append({"type": name, "status": "True", "message": message, **since})
    return changes
