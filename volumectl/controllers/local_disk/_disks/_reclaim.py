"""When a pool whose policy is Wipe asks for a wipe. No I/O.

No edit of a pool, and no restore from a backup, may erase a disk. So the policy counts only if it was seen
while the volume was still in service, which status.reclaim records, and has held ever since. The record
names the LocalDisk and the volume by their UIDs, which no restored copy has. Without it, the data is kept.
"""

from datetime import timedelta

from volumectl import Object
from volumectl.controllers.local_disk._disks._step import Depth, Notice, Observed, Plan
from volumectl.controllers.local_disk._protocol import is_being_zeroed, request_phase, updated
from volumectl.controllers.local_disk._states import is_unused, pool_name
from volumectl.controllers.local_disk._volumes import is_released
from volumectl.controllers.local_disk.types import Holder, Reclaim

# A delay that ended this long ago ended while no manager ran to rescue the disk, or before a snapshot
# of etcd was restored, or by a wrong clock. It starts over.
_OVERDUE = timedelta(minutes=5)


def reclaim_step(seen: Observed, holder: Holder) -> Plan | None:
    disk = seen.disk
    is_leaving = disk.spec.release == holder.uid or disk.status.claim_state == "Released"
    if not seen.knows_pool:
        return None
    record, was = _wanted_record(seen), disk.status.reclaim
    if is_leaving and request_phase(disk) == "Armed":
        return _while_asked(seen, is_wanted=record is not None)
    if record != was:
        plan = Plan(confirm=Depth.OBJECTS, status=seen.status(reclaim=record))
        if record and record.wipe_at:
            return plan.noting(Notice(disk, "WipeScheduled", countdown(record)))
        if was and was.wipe_at:
            return plan.noting(Notice(disk, "WipeCancelled", "Its pool's wipe is called off."))
        return plan
    if record is None or record.wipe_at is None or seen.now < record.wipe_at:
        return None
    if request_phase(disk) == "Void":
        return Plan(confirm=Depth.OBJECTS, patch={"spec": {"wipe": None}})
    notice = Notice(disk, "Reclaiming", f"The delay is over, and the pool {pool_name(holder)} has it wiped.")
    return Plan(
        confirm=Depth.OBJECTS, patch={"spec": {"wipe": holder.uid, "release": holder.uid}}, notices=[notice]
    )


def _while_asked(seen: Observed, *, is_wanted: bool) -> Plan | None:
    """The agent may be down, or the disk open, for long after the delay. The data can be saved till then."""
    record = seen.disk.status.reclaim
    if record is None or record.wipe_at is None or seen.now < record.wipe_at:
        return None  # It is not the pool's request.
    if is_being_zeroed(seen.disk):
        # From here on it must be finished, even if this attempt fails.
        return Plan(status=seen.status(reclaim=None))
    return None if is_wanted else Plan(confirm=Depth.OBJECTS, patch={"spec": {"wipe": None, "release": None}})


def in_service(seen: Observed, volume: Object) -> Reclaim | None:
    """The record for a volume that is bound, or has never been."""
    if seen.pool is None or seen.pool.spec.reclaim_policy != "Wipe":
        return None
    return Reclaim(
        disk_uid=seen.disk.metadata.uid,
        volume_name=volume.metadata.name,
        volume_uid=volume.metadata.uid,
        delay_seconds=seen.pool.spec.wipe_delay_seconds,
    )


def countdown(record: Reclaim | None) -> str:
    if record is None or record.wipe_at is None:
        return ""
    time = f"{record.wipe_at:%Y-%m-%dT%H:%M:%SZ}"
    return f"Its pool wipes it at {time}. Until then, `volumectl disks adopt` rescues it."


def _wanted_record(seen: Observed) -> Reclaim | None:
    pool, volume, record = seen.pool, seen.volume, seen.disk.status.reclaim
    if pool is None or pool.spec.reclaim_policy != "Wipe" or any(each != volume for each in seen.volumes):
        return None
    if volume and _is_in_service(seen):
        return in_service(seen, volume)
    if record is None or record.disk_uid != seen.disk.metadata.uid:
        return None
    if volume and volume.metadata.uid != record.volume_uid:
        return None
    if volume and not is_released(volume):
        return updated(record, tenant="", wipe_at=None)
    tenant = volume.spec.claim_ref.uid if volume and volume.spec.claim_ref else record.tenant
    # A claim that names the volume again was restored, and wants its data.
    if not tenant or (seen.user and seen.user.spec.volume_name == record.volume_name):
        return None
    delay = max(record.delay_seconds, pool.spec.wipe_delay_seconds)
    if seen.fault:
        wipe_at = None
    elif record.wipe_at and record.tenant == tenant and seen.now - record.wipe_at < _OVERDUE:
        wipe_at = record.wipe_at + timedelta(seconds=delay - record.delay_seconds)
    else:
        wipe_at = seen.now.replace(microsecond=0) + timedelta(seconds=delay + 1)
    return updated(record, tenant=tenant, delay_seconds=delay, wipe_at=wipe_at)


def _is_in_service(seen: Observed) -> bool:
    volume, record = seen.volume, seen.disk.status.tenancy
    if is_unused(seen.disk):
        return True
    if not (volume and volume.status.phase == "Bound" and record and record.user):
        return False
    # The volume's phase follows the deletion of its claim only after a while.
    is_there = seen.user and volume.belongs_to(seen.user) and not seen.user.metadata.deletion_timestamp
    return seen.depth == Depth.CACHED or bool(is_there)
