"""What a LocalDisk's status amounts to: who holds it, whether it is sound, and its phase. No I/O."""

from typing import Literal

from volumectl import Key, Object
from volumectl.controllers.local_disk._names import FINALIZER
from volumectl.controllers.local_disk._protocol import request_phase
from volumectl.controllers.local_disk.types import Holder, LocalDisk, LocalDiskClaim

Phase = Literal[
    "Unknown",
    "Blank",
    "InUse",
    "Claimed",
    "Available",
    "Reserved",
    "Bound",
    "Released",
    "Wiping",
    "Failed",
    "Missing",
]

NOT_PUBLISHED = "Not published: "
# No claim's name has a slash. A prefix, unlike a field, is not lost under an earlier version's CRD.
_POOL, _ADOPTER = "pool/", "pvc/"


def pool_holder(pool: str) -> str:
    return _POOL + pool


def adopter_holder(user: Key) -> str:
    return f"{_ADOPTER}{user.namespace}/{user.name}"


def pool_name(holder: Holder | None) -> str:
    """Empty unless a pool holds the disk."""
    is_pool = holder and not holder.manual and holder.name.startswith(_POOL)
    return holder.name.removeprefix(_POOL) if holder and is_pool else ""


def is_adopter(holder: Holder | None) -> bool:
    """Whether the disk was adopted, and belongs to no claim or pool."""
    return holder is not None and not holder.manual and holder.name.startswith(_ADOPTER)


def claim_uid(holder: Holder | None) -> str:
    """Empty unless a LocalDiskClaim holds the disk."""
    if holder is None or holder.manual or "/" in holder.name:
        return ""
    return holder.claim_uid or holder.uid


def holds_disks(claim: Object) -> bool:
    """A claim that is being deleted keeps its disks for as long as it has our finalizer."""
    return not claim.metadata.deletion_timestamp or FINALIZER in claim.metadata.finalizers


def is_set_aside(disk: LocalDisk, claim: LocalDiskClaim) -> bool:
    """Whether the disk is promised to the claim, but not handed over, so that it can still be given back."""
    reference = disk.spec.claim_ref
    return reference is not None and reference.uid == claim.metadata.uid and disk.status.holder is None


def has_served(disk: LocalDisk, claim: LocalDiskClaim) -> bool:
    """Of a free disk that the claim lists: whether the claim has had it before."""
    return not is_set_aside(disk, claim) and bool(disk.spec.release or disk.status.wipe)


def is_unused(disk: LocalDisk) -> bool:
    return disk.status.tenancy is not None and disk.status.tenancy.unused


def fault(disk: LocalDisk) -> str:
    """Why the device cannot be relied on. Empty if it can."""
    is_failing = disk.status.health == "Failed"
    return out_of_reach(disk) or ("it fails its SMART health check" if is_failing else "")


def out_of_reach(disk: LocalDisk) -> str:
    """Why it can be neither adopted nor wiped. One that only fails its health check can, and soon must."""
    status = disk.status
    if status.state != "Active":
        return "it is inactive" if status.state else "no agent has reported on it"
    return f"it cannot be read: {status.read_error}" if status.read_error else status.identity_problem


def phase_of(disk: LocalDisk) -> Phase:
    status, record = disk.status, disk.status.tenancy
    if status.state is None or status.claim_state is None:
        return "Unknown"
    if fault(disk):
        return "Missing" if status.state == "Inactive" else "Failed"
    if status.holder is None:
        return "Blank" if status.claim_state == "Unclaimed" else "InUse"
    if record and record.user:
        return "Bound" if record.user.uid else "Reserved"
    if status.claim_state == "Released":
        return "Wiping" if request_phase(disk) == "Armed" else "Released"
    if own := next(
        (use for use in (record.volumes if record else ()) if use.name == status.volume_name), None
    ):
        return "Released" if own.tenant else "Available"
    return "Released" if status.last_user else "Claimed"
