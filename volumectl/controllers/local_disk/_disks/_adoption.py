"""Gives a disk back, with its data, to the PersistentVolumeClaim that spec.adopt names. No I/O.

The steps: delete the disk's volumes that lead to nobody, give the disk a holder so that the agent links it,
and make a volume that is reserved for that claim. A volume that already is, as after a new installation, is
kept, and the holder gets the UID in its path. No step writes to the disk, or lets kubelet format it.
"""

from collections.abc import Sequence

from volumectl import Key
from volumectl.api.views import ObjectReference
from volumectl.controllers.local_disk._disks._publishing import after_probe, unplaceable, withdraw
from volumectl.controllers.local_disk._disks._record import handed_over
from volumectl.controllers.local_disk._disks._step import Depth, Notice, Observed, Plan
from volumectl.controllers.local_disk._names import ADOPTED_AS
from volumectl.controllers.local_disk._protocol import is_wiped
from volumectl.controllers.local_disk._states import adopter_holder, out_of_reach
from volumectl.controllers.local_disk._views import LocalVolume, TrackedVolume
from volumectl.controllers.local_disk._volumes import (
    Terms,
    hostname_of,
    is_bound,
    is_released,
    origin,
    wanted_volume,
)
from volumectl.controllers.local_disk.types import Adoption, Holder, LocalDisk

_FILESYSTEMS = {"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs"}


def adoption_step(seen: Observed, wish: Adoption) -> Plan:
    disk, holder, volumes = seen.disk, seen.disk.status.holder, seen.volumes
    user, done = Key(wish.namespace, wish.name), {"spec": {"adopt": None}}
    if reason := adoption_problem(disk, wish, volumes) or unplaceable(seen) or seen.around.shared(disk):
        refusal = Notice(disk, "AdoptionRefused", f"Not adopted by {user}: {reason}.", is_warning=True)
        return Plan(confirm=Depth.EVERYTHING, patch=done, notices=[refusal])
    kept = _kept(wish, volumes)
    made = kept and origin(kept)
    wanted = Holder(
        name=adopter_holder(user), uid=made.holder_uid if made else holder.uid if holder else seen.fresh_uid
    )
    if disk.spec.wipe or disk.spec.release or disk.spec.claim_ref:
        return Plan(confirm=Depth.EVERYTHING, patch={"spec": dict.fromkeys(["wipe", "release", "claimRef"])})
    if holder != wanted or disk.status.claim_state != "Claimed":
        return Plan(confirm=Depth.EVERYTHING, status=handed_over(seen, wanted))
    if stale := [each for each in volumes if each is not kept]:
        return withdraw(seen, stale[0])
    if kept:
        notice = Notice(disk, "Adopted", f"The PersistentVolumeClaim {user} has it, as {kept.metadata.name}.")
        return Plan(
            confirm=Depth.OBJECTS,
            patch=done,
            status=seen.status(volume_name=kept.metadata.name),
            notices=[notice],
        )
    return after_probe(
        seen, _volume_for(seen, wanted, wish), "Waiting for the agent to confirm what is on it."
    )


def adoption_problem(disk: LocalDisk, wish: Adoption, volumes: Sequence[TrackedVolume]) -> str:
    """Why the disk cannot be adopted so, given the volumes that name it. Empty if it can."""
    status, kept = disk.status, _kept(wish, volumes)
    if wish.disk_uid != disk.metadata.uid:
        return "the request was made for another LocalDisk, such as the one that this was restored from"
    if disk.metadata.deletion_timestamp:
        return (
            "its LocalDisk is being deleted: `volumectl disks forget` ends that, and it is then listed anew"
        )
    if status.wipe_approval or is_wiped(disk):
        return "its wipe has begun"
    if reason := out_of_reach(disk):
        return reason
    for volume in volumes:
        name, reference = volume.metadata.name, volume.spec.claim_ref
        if origin(volume) is None:
            return f"the PersistentVolume {name}, which volumectl did not publish, names it"
        if volume is not kept and is_bound(volume) and reference:
            return f"the PersistentVolumeClaim {reference.key} has it"
    if wish.volume_mode == "Filesystem" and not _filesystem(disk) and not (kept and status.blank):
        return "it has no filesystem that kubelet would mount rather than format, so it needs the mode Block"
    return ""


def _kept(wish: Adoption, volumes: Sequence[TrackedVolume]) -> TrackedVolume | None:
    for volume in volumes:
        reference = volume.spec.claim_ref
        if (
            reference
            and reference.key == Key(wish.namespace, wish.name)
            and (reference.uid in ("", wish.uid) or (not wish.uid and volume.status.phase == "Bound"))
            and wish.volume_name in (None, volume.metadata.name)
            and volume.spec.volume_mode == wish.volume_mode
            and not (is_released(volume) or volume.metadata.deletion_timestamp)
        ):
            return volume
    return None


def _volume_for(seen: Observed, holder: Holder, wish: Adoption) -> LocalVolume:
    fs_type = _filesystem(seen.disk) if wish.volume_mode == "Filesystem" else None
    terms = Terms(wish.storage_class_name, wish.volume_mode, fs_type)
    volume = wanted_volume(seen.disk, holder, terms, hostname_of(seen.around.node))
    volume.spec.claim_ref = ObjectReference(namespace=wish.namespace, name=wish.name, uid=wish.uid)
    if wish.volume_name:
        volume.metadata.name = volume.metadata.annotations[ADOPTED_AS] = wish.volume_name
    return volume


def _filesystem(disk: LocalDisk) -> str | None:
    found = set(disk.status.signatures)
    return found.pop() if len(found) == 1 and found <= _FILESYSTEMS else None
