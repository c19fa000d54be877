"""Whether a wipe request still covers the data on a disk. No I/O.

spec.wipe names a LocalDiskClaim, but that claim's volume can serve one PersistentVolumeClaim after another,
and a request covers only those that came before it. So the manager keeps what it last saw of the disk's
volumes in status.tenancy. That write is guarded, so a request that it did not see is later than the record,
and covers the disk for as long as the volumes show no binding beyond the record. This needs no clock.

Where the record is missing or behind, the server's timestamps may yet prove that a new request came last.
Whatever neither proves is void.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from volumectl.controllers.local_disk._views import TrackedDisk, TrackedMeta, TrackedVolume
from volumectl.controllers.local_disk._volumes import WAS_BOUND
from volumectl.controllers.local_disk.types import LocalDisk, VolumeUse, WipeRequest

# Timestamps are in whole seconds, and may come from different API servers.
_CLOCK_SLACK = timedelta(seconds=2)
# Of a disk that was made, and then given its first claimRef.
_GENERATION_WHEN_FIRST_CLAIMED = 2

ARMED = WipeRequest(phase="Armed", message="A wipe is armed. It is void if a volume binds anew.")


def void(reason: str) -> WipeRequest:
    again = "To erase what is on the disk now, remove spec.wipe, wait until this clears, and set it again."
    return WipeRequest(phase="Void", message=f"The wipe request is void: {reason}. {again}")


def doubt(disk: LocalDisk, volumes: Sequence[TrackedVolume]) -> str:
    """Why the disk may have data of a tenant that its record does not know. Empty if it cannot.

    `volumes` are those that name the disk, and the final states of recorded ones that were seen to go.
    """
    record = disk.status.tenancy
    if record is None:
        return "it was made before this version kept track of the disk, and may be older than the data"
    if record.disk_uid != disk.metadata.uid:
        return "the LocalDisk was restored from a copy, and the disk may have been used since"
    recorded = {use.uid: use for use in record.volumes}
    for volume in volumes:
        if reason := _new_binding(volume, recorded.get(volume.metadata.uid)):
            return reason
    if lost := _lost(recorded, volumes):
        return f"the PersistentVolume {lost} was deleted unseen, and may have been bound again before that"
    return ""


def came_last(disk: LocalDisk, tracked: TrackedDisk, volumes: Sequence[TrackedVolume]) -> bool:
    """Whether the server's timestamps prove that no volume of the disk was bound after the request."""
    record, status = disk.status.tenancy, disk.status
    if record and record.disk_uid != disk.metadata.uid:
        return False
    if record and _lost({use.uid: use for use in record.volumes}, volumes):
        return False
    if status.volume_name and status.volume_name not in (each.metadata.name for each in volumes):
        return False
    # Another edit of the spec may have moved the time of the request's entry forward.
    if disk.metadata.generation != 1 + (record.generation if record else _GENERATION_WHEN_FIRST_CLAIMED):
        return False
    earlier = [_bound_by(volume) for volume in volumes]
    if record is None and status.claim_state == "Released":
        # Its volume is gone, and could be bound up to the release.
        earlier.append(_last_write(tracked.metadata, "f:status", "f:claimState"))
    asked, made = _asked_at(tracked.metadata), disk.metadata.creation_timestamp
    # A restore can bring the times of the original along.
    if asked is None or made is None or asked < made:
        return False
    return all(time is not None and asked - time >= _CLOCK_SLACK for time in earlier)


def use_of(volume: TrackedVolume) -> VolumeUse:
    metadata, status, reference = volume.metadata, volume.status, volume.spec.claim_ref
    tenant, free_since = reference.uid if reference else "", ""
    if not tenant and status.phase not in ("", "Pending"):
        # Before 1.31 the time can be turned off. Any change must then count as a possible binding.
        time = status.last_phase_transition_time
        free_since = time.isoformat() if time else metadata.resource_version
    return VolumeUse(name=metadata.name, uid=metadata.uid, tenant=tenant, free_since=free_since)


def _new_binding(volume: TrackedVolume, recorded: VolumeUse | None) -> str:
    use, reference = use_of(volume), volume.spec.claim_ref
    if use == recorded:
        return ""
    if reference and use.tenant:
        return (
            f"the PersistentVolume {use.name} was bound to the PersistentVolumeClaim {reference.key},"
            " and the request is not known to be later than that"
        )
    is_new = recorded is None or not (recorded.tenant or recorded.free_since)
    if is_new and WAS_BOUND not in volume.metadata.annotations:
        return ""
    # A volume that is free again keeps no trace of how many have had it.
    return f"the PersistentVolume {use.name} was freed for reuse, and may have been bound since the request"


def _lost(recorded: Mapping[str, VolumeUse], volumes: Sequence[TrackedVolume]) -> str:
    known = {volume.metadata.uid for volume in volumes}
    return next((use.name for uid, use in recorded.items() if uid not in known), "")


def _bound_by(volume: TrackedVolume) -> datetime | None:
    """A time after which the volume has not been bound anew."""
    if use_of(volume).tenant:
        return _last_write(volume.metadata, "f:spec", "f:claimRef")
    return volume.status.last_phase_transition_time if volume.status.phase == "Available" else None


def _last_write(metadata: TrackedMeta, part: str, field: str) -> datetime | None:
    times = [entry.time for entry in metadata.managed_fields if field in entry.fields_v1.get(part, ())]
    return max(filter(None, times)) if times and all(times) else None


def _asked_at(metadata: TrackedMeta) -> datetime | None:
    """An entry has the time of its writer's latest change, so only one with nothing else dates spec.wipe."""
    owners = [entry for entry in metadata.managed_fields if "f:wipe" in entry.fields_v1.get("f:spec", ())]
    alone = len(owners) == 1 and owners[0].fields_v1 == {"f:spec": {"f:wipe": {}}}
    return owners[0].time if alone else None
