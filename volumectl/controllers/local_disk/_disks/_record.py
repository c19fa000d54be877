"""Keeps status.tenancy, the record of who has had a disk, and judges the wipe request by it. No I/O."""

from collections.abc import Sequence

from volumectl import Object
from volumectl.controllers.local_disk._disks._coverage import ARMED, came_last, doubt, use_of, void
from volumectl.controllers.local_disk._disks._step import Observed
from volumectl.controllers.local_disk._protocol import is_asked, updated
from volumectl.controllers.local_disk._states import is_unused
from volumectl.controllers.local_disk._views import TrackedVolume
from volumectl.controllers.local_disk._volumes import is_released, origin, was_never_bound
from volumectl.controllers.local_disk.types import (
    DiskStatus,
    Holder,
    LocalDisk,
    Tenancy,
    VolumeUse,
    VolumeUser,
)


def handed_over(seen: Observed, holder: Holder, *, unused: bool = False) -> DiskStatus:
    """The status of a disk that gets this holder."""
    # As on a LocalDisk that was made anew from a backup.
    early = seen.disk.spec.wipe == holder.uid
    return seen.status(
        claim_state="Claimed",
        holder=holder,
        message="",
        volume_name="",
        wipe=None,
        wipe_request=void("it was made before this LocalDisk was handed to the claim") if early else None,
        tenancy=_tenancy(seen, unused=unused and seen.disk.status.blank and not seen.volumes),
        reclaim=None,
        last_user=None if unused else seen.disk.status.last_user,
    )


def with_new_volume(disk: LocalDisk, volume: Object) -> Tenancy | None:
    """The record of a disk that no volume named, once this one has been made of it."""
    record, use = disk.status.tenancy, VolumeUse(name=volume.metadata.name, uid=volume.metadata.uid)
    return record and updated(record, volumes=[*record.volumes, use])


def needs_review(seen: Observed) -> bool:
    disk, status = seen.disk, seen.disk.status
    if status.holder is None:
        return False
    is_judged = is_asked(disk) == (status.wipe_request is not None)
    has_old_wipe = status.wipe is not None and status.wipe.uid != status.holder.uid
    return has_old_wipe or not is_judged or status.tenancy != _tenancy(seen, unused=is_unused(disk))


def vanished(seen: Observed) -> set[str]:
    """The UIDs of the recorded volumes that are no more."""
    return _recorded(seen.disk) - {volume.metadata.uid for volume in seen.around.volumes}


def reviewed(seen: Observed, endings: Sequence[TrackedVolume], *, asked_anew: bool) -> DiskStatus:
    """The status of a held disk, with its record and its request brought up to date.

    `seen` is from the server, as a cache that is behind the record would look like a change.
    `endings` are the last states of vanished volumes, and `asked_anew` tells of a request that was replaced.
    """
    disk, known, naming = seen.disk, _recorded(seen.disk), seen.volumes
    evidence = [*(it for it in seen.around.volumes if it in naming or it.metadata.uid in known), *endings]
    reason = doubt(disk, evidence)
    # volumeName is cleared before we withdraw a free volume, so its end needs no witness.
    was_withdrawn = not evidence and not disk.status.volume_name and _is_original(disk)
    unused = is_unused(disk) and (not reason or was_withdrawn) and all(map(was_never_bound, endings))
    tenancy = _tenancy(seen, unused=unused)
    status = seen.status(tenancy=tenancy, last_user=_last_user(seen, evidence, tenancy))
    if status.wipe and status.holder and status.wipe.uid != status.holder.uid:
        status = updated(status, wipe=None)
    if not is_asked(disk):
        return updated(status, wipe_request=None)
    request = None if asked_anew else status.wipe_request
    if request and request.phase == "Void":
        return status
    if not reason or (request is None and seen.tracked and came_last(disk, seen.tracked, evidence)):
        return updated(status, wipe_request=ARMED)
    verdict = void(reason)
    return updated(status, wipe_request=verdict, wipe_approval="", message=verdict.message)


def earlier_user(seen: Observed) -> VolumeUser | None:
    """Of a disk with no holder: whose data it has, by a volume that an earlier installation left."""
    users = (_user_of(volume) for volume in seen.volumes if origin(volume))
    return next(filter(None, users), None if seen.disk.status.blank else seen.disk.status.last_user)


def spent_wipe(disk: LocalDisk) -> str:
    """The latest spec.wipe that was carried out."""
    wipe, record = disk.status.wipe, disk.status.tenancy
    if wipe and wipe.phase == "Done":
        return wipe.uid
    return record.spent_wipe if record else ""


def _tenancy(seen: Observed, *, unused: bool) -> Tenancy:
    disk, volumes = seen.disk, seen.volumes
    return Tenancy(
        disk_uid=disk.metadata.uid,
        generation=disk.metadata.generation or 0,
        volumes=[use_of(volume) for volume in volumes],
        spent_wipe=spent_wipe(disk),
        user=next(filter(None, (_user_of(each) for each in volumes if not is_released(each))), None),
        unused=unused and all(map(was_never_bound, volumes)),
    )


def _last_user(seen: Observed, evidence: Sequence[TrackedVolume], tenancy: Tenancy) -> VolumeUser | None:
    status, now = seen.disk.status, seen.now.replace(microsecond=0)
    last, before = status.last_user, status.tenancy and status.tenancy.user
    for volume in filter(is_released, evidence):
        if (user := _user_of(volume)) and not (last and last.uid == user.uid):
            return updated(user, released_at=volume.status.last_phase_transition_time or now)
    # Its volume was freed or deleted before the release was seen.
    if before and before.uid and not (tenancy.user and tenancy.user.uid == before.uid):
        return updated(before, released_at=now)
    return last


def _user_of(volume: TrackedVolume) -> VolumeUser | None:
    reference, metadata = volume.spec.claim_ref, volume.metadata
    if reference is None:
        return None
    return VolumeUser(
        namespace=reference.namespace,
        name=reference.name,
        uid=reference.uid,
        volume_name=metadata.name,
        labels=metadata.labels,
    )


def _is_original(disk: LocalDisk) -> bool:
    return disk.status.tenancy is not None and disk.status.tenancy.disk_uid == disk.metadata.uid


def _recorded(disk: LocalDisk) -> set[str]:
    return {use.uid for use in disk.status.tenancy.volumes} if disk.status.tenancy else set()
