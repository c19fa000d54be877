"""A claim's status. No I/O."""

from collections.abc import Sequence

from volumectl import find_condition, with_condition
from volumectl.controllers.local_disk._claims._plan import Observed
from volumectl.controllers.local_disk._conditions import CLASS_MISSING, with_class_condition
from volumectl.controllers.local_disk._names import DISKS
from volumectl.controllers.local_disk._protocol import updated
from volumectl.controllers.local_disk._states import claim_uid, fault
from volumectl.controllers.local_disk._views import TrackedVolume
from volumectl.controllers.local_disk._volumes import published_for
from volumectl.controllers.local_disk.types import DiskClaimStatus


def wanted_status(
    seen: Observed, names: Sequence[str], message: str = "", reason: str = ""
) -> DiskClaimStatus:
    """Of a claim that has the disks in `names`. With no `message`, it tells of those that are not ready."""
    claim, generation = seen.claim, seen.claim.metadata.generation
    message = message or " ".join(f"{name}: {trouble}" for name in names if (trouble := _trouble(seen, name)))
    status = DiskClaimStatus(
        phase="Bound" if names else "Pending",
        message=message,
        disks=list(names),
        volumes=[volume.metadata.name for name in names if (volume := volume_of(seen, name))],
        conditions=with_condition(
            claim.status.conditions,
            "Ready",
            not message,
            reason=reason or ("Pending" if not names else "DiskNotReady" if message else "Bound"),
            message=message,
            observed_generation=generation,
        ),
    )
    is_ours = DISKS in claim.metadata.annotations or find_condition(status.conditions, CLASS_MISSING)
    if status == claim.status and not is_ours:
        return status  # An upgrade alone rewrites no claim.
    conditions = with_class_condition(
        status.conditions, claim.spec.storage_class_name, seen.lacks_class, generation
    )
    return updated(status, conditions=conditions)


def volume_of(seen: Observed, name: str) -> TrackedVolume | None:
    """The claim's volume on that disk, even if the LocalDisk is gone."""
    holder, uid = disk.status.holder if (disk := seen.disks.get(name)) else None, seen.claim.metadata.uid
    return published_for(seen.published, name, holder.uid if holder and claim_uid(holder) == uid else uid)


def _trouble(seen: Observed, name: str) -> str:
    if (disk := seen.disks.get(name)) is None:
        return "its LocalDisk is gone."
    status = disk.status
    if status.claim_state == "Released":
        return f"it is released. {status.message}"
    if claim_uid(status.holder) != seen.claim.metadata.uid:
        return "it has not been handed over."
    if reason := fault(disk):
        return f"{reason}."
    if seen.claim.spec.storage_class_name and not volume_of(seen, name):
        return status.message or "It is not published yet."
    return ""
