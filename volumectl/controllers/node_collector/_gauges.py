"""The series of each claim, and of each volume that has none."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from volumectl import Controller, Watch, find_condition, is_controlled_by, parse_quantity
from volumectl.api.views import ObjectReference, PersistentVolume, PersistentVolumeClaim
from volumectl.controllers.local_disk.types import published_disk
from volumectl.controllers.node_collector._caches import Caches

Sample = tuple[str, dict[str, str], float | None]

_CLAIMS = {
    "volumectl_claim_phase": "1, with the phase of the claim's runtime.",
    "volumectl_claim_workload": "1 for each workload that uses the claim.",
    "volumectl_claim_used_bytes": "Bytes in use.",
    "volumectl_claim_available_bytes": "Bytes that a pod can still write.",
    "volumectl_claim_capacity_bytes": "The size of the filesystem, or of a Block volume's device.",
    "volumectl_claim_inodes_used": "Inodes in use.",
    "volumectl_claim_inodes_free": "Inodes left.",
    "volumectl_claim_unused_since_timestamp_seconds": "Since when nothing has used the claim.",
    "volumectl_claim_resizing_since_timestamp_seconds": "Since when a resize has been pending.",
}
_VOLUMES = {
    "volumectl_volume_unclaimed_bytes": "The size of a volume that no claim has.",
    "volumectl_volume_unclaimed_since_timestamp_seconds": "Since when it has been in that phase.",
}


def declare(controller: Controller, caches: Caches, namespaces: Sequence[str]) -> None:
    controller.gauges(caches.claims, _CLAIMS, watches=[Watch(caches.runtimes)])(partial(_of_claim, caches))
    controller.gauges(caches.volumes, _VOLUMES)(partial(_of_volume, namespaces))


def _of_claim(caches: Caches, claim: PersistentVolumeClaim) -> Iterator[Sample]:
    runtime = caches.runtimes.lister.get(claim.key)
    if not (runtime and is_controlled_by(runtime, claim) and runtime.status.phase):
        return
    status = runtime.status
    yield "volumectl_claim_phase", {"phase": runtime.status.phase}, 1
    for each in status.workloads:
        labels = {"owner_kind": each.kind, "owner_name": each.name, "read_only": str(each.read_only).lower()}
        yield "volumectl_claim_workload", labels, 1
    # A sum would count a shared filesystem once for each of its claims.
    if (usage := status.usage) and not usage.shared_filesystem:
        yield "volumectl_claim_used_bytes", {}, usage.used_bytes
        yield "volumectl_claim_available_bytes", {}, usage.available_bytes
        yield "volumectl_claim_capacity_bytes", {}, usage.capacity_bytes
        yield "volumectl_claim_inodes_used", {}, usage.inodes_used
        yield "volumectl_claim_inodes_free", {}, usage.inodes_free
    yield "volumectl_claim_unused_since_timestamp_seconds", {}, _seconds(status.unused_since)
    if resize := find_condition(status.conditions, "Expanding"):
        since = _seconds(resize.last_transition_time)
        yield "volumectl_claim_resizing_since_timestamp_seconds", {"reason": resize.reason}, since


def _of_volume(namespaces: Sequence[str], volume: PersistentVolume) -> Iterator[Sample]:
    spec, status = volume.spec, volume.status
    former = spec.claim_ref or ObjectReference()
    # A free disk is stock, and no orphan.
    is_unbound = status.phase == "Available" and not published_disk(volume)
    # Managers that split a cluster by namespace all see every volume.
    is_ours = not namespaces or former.namespace in namespaces
    if is_ours and (is_unbound or status.phase in ("Released", "Failed")):
        labels = {
            "phase": status.phase,
            "storageclass": spec.storage_class_name,
            "claim_namespace": former.namespace,
            "name": former.name,
        }
        since = status.last_phase_transition_time or volume.metadata.creation_timestamp
        yield (
            "volumectl_volume_unclaimed_bytes",
            labels,
            float(parse_quantity(spec.capacity.get("storage", 0))),
        )
        yield "volumectl_volume_unclaimed_since_timestamp_seconds", labels, _seconds(since)


def _seconds(time: datetime | None) -> float | None:
    return time.timestamp() if time else None
