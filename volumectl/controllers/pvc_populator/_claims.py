"""Facts about a claim that several of the populator's jobs use."""

import math
from collections.abc import Mapping

from volumectl import Key, parse_quantity
from volumectl.api.views import PersistentVolumeClaim

NAME = "pvc-populator"
# As in Kubernetes' own populator.
SWEEP = 120.0
HOSTNAME = "kubernetes.io/hostname"
POLICY_PREFIX = "volumectl.io/autoresize-"
RESIZING, FAILED, HANDED_OVER = "Resizing", "ControllerResizeError", "FileSystemResizePending"

_OLD_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"


def storage(resources: Mapping[str, str]) -> int:
    """The bytes in a resource list, or 0. Kubernetes rounds a fraction of a byte up too."""
    return math.ceil(parse_quantity(resources.get("storage", 0)))


def requested(claim: PersistentVolumeClaim) -> int:
    return storage(claim.spec.resources.requests)


def capacity(claim: PersistentVolumeClaim) -> int:
    return storage(claim.status.capacity)


def is_bound(claim: PersistentVolumeClaim) -> bool:
    return claim.status.phase == "Bound" and "storage" in claim.status.capacity


def class_key(claim: PersistentVolumeClaim) -> Key:
    return Key("", claim.metadata.annotations.get(_OLD_CLASS_ANNOTATION, claim.spec.storage_class_name or ""))


def asks_for_growth(claim: PersistentVolumeClaim) -> bool:
    return any(name.startswith(POLICY_PREFIX) for name in claim.metadata.annotations)


def true_conditions(claim: PersistentVolumeClaim) -> dict[str, str]:
    return {each.type: each.message for each in claim.status.conditions if each.status == "True"}


def resize_status(claim: PersistentVolumeClaim) -> str:
    return claim.status.allocated_resource_statuses.get("storage", "")


def is_unsettled(claim: PersistentVolumeClaim) -> bool:
    """Whether a bound claim asks for more than it has, or shows a resize that has not ended."""
    return is_bound(claim) and bool(
        requested(claim) > capacity(claim)
        or resize_status(claim)
        or true_conditions(claim).keys() & {RESIZING, FAILED, HANDED_OVER}
    )


def is_with_kubelet(claim: PersistentVolumeClaim) -> bool:
    status = resize_status(claim)
    if status == "NodeResizeInfeasible":
        # Kubelet has given up. The volume cannot shrink, so only a larger request is worth another round.
        return requested(claim) <= storage(claim.status.allocated_resources)
    return status.startswith("Node") if status else HANDED_OVER in true_conditions(claim)


def resize_failure(claim: PersistentVolumeClaim) -> str:
    """What a resizer or kubelet says of a resize that is failing, or nothing."""
    conditions, status = true_conditions(claim), resize_status(claim)
    for name in FAILED, "NodeResizeError":
        if name in conditions:
            return conditions[name] or name
    # Before Kubernetes 1.31, the statuses end in Failed.
    return status if status.endswith(("Infeasible", "Failed")) else ""


def relevant_part(claim: PersistentVolumeClaim) -> object:
    """What a pass depends on. Messages are left out, or an error whose text varies would defeat backoff."""
    status = claim.status
    return (
        claim.metadata.annotations,
        claim.spec,
        status.phase,
        status.capacity,
        status.allocated_resources,
        status.allocated_resource_statuses,
        {(condition.type, condition.status) for condition in status.conditions},
    )
