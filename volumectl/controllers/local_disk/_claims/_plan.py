"""Which disks a claim takes, and which it has yet to let go. No I/O."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from volumectl.controllers.local_disk._names import DISKS, HOLDER
from volumectl.controllers.local_disk._offers import Surroundings, misfit, noted_disks, obstacle
from volumectl.controllers.local_disk._states import claim_uid, has_served, is_adopter, is_set_aside
from volumectl.controllers.local_disk._views import TrackedVolume
from volumectl.controllers.local_disk._volumes import origin
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskClaim

_MOST_REFUSALS = 100
_PARTITION_TABLES = {"gpt", "dos", "PMBR"}


@dataclass(frozen=True, slots=True)
class Observed:
    claim: LocalDiskClaim
    # Those of its node, by name.
    disks: Mapping[str, LocalDisk]
    around: Surroundings
    # The volumes that we published on its node, with or without a LocalDisk.
    published: Sequence[TrackedVolume] = ()
    # The name of the claim for each disk that a Bound claim lists.
    taken: Mapping[str, str] = field(default_factory=dict)
    lacks_class: bool | None = None


@dataclass(frozen=True, slots=True)
class Plan:
    """All the disks that a claim needs, or none and the reason."""

    disks: Sequence[LocalDisk] = ()
    message: str = ""
    # Set while a restored claim waits for these, which it had before.
    former: Sequence[str] = ()


def plan_for(seen: Observed) -> Plan:
    claim, spec, former = seen.claim, seen.claim.spec, _former_disks(seen)
    disks = sorted(
        (disk for disk in seen.disks.values() if disk.spec.node_name == spec.node_name),
        # What an interrupted attempt set aside comes early, so that no other disk is touched.
        key=lambda disk: (
            disk.metadata.name not in former,
            not is_set_aside(disk, claim),
            disk.status.capacity_bytes,
            disk.metadata.name,
        ),
    )
    reasons = {disk.metadata.name: _unavailable(disk, seen, former) or misfit(disk, claim) for disk in disks}
    fitting = [disk for disk in disks if not reasons[disk.metadata.name]]
    lost = [name for name in former if reasons.get(name) != ""]
    if len(former) - len(lost) < min(spec.count, len(former)):
        return Plan(
            message=f"An earlier claim of this name had {', '.join(lost)}, so this one takes no other disk."
            " Give each back with `volumectl disks adopt`, or wipe it. For a dead one, lower spec.count."
            f" To start with blank disks instead, set the annotation {DISKS} to an empty value.",
            former=former,
        )
    if not disks:
        return Plan(message=f"The node {spec.node_name} has no LocalDisk. Is its disk agent running?")
    if len(fitting) >= spec.count:
        return Plan(fitting[: spec.count])
    refusals = [f"{name}: {reason}." for name, reason in sorted(reasons.items()) if reason]
    if len(refusals) > _MOST_REFUSALS:
        refusals[_MOST_REFUSALS:] = [f"And {len(refusals) - _MOST_REFUSALS} more."]
    return Plan(message=" ".join([f"Found {len(fitting)} of {spec.count} disks.", *refusals]))


def left_behind(seen: Observed) -> list[str]:
    """Disks that may have the data of an earlier life of the claim, where nothing proves it."""

    def may_be_its(disk: LocalDisk) -> bool:
        status = disk.status
        if status.holder:
            return status.claim_state == "Released" and status.holder.name == seen.claim.metadata.name
        is_whole = status.signatures and _PARTITION_TABLES.isdisjoint(status.signatures)
        return bool(is_whole) and not misfit(disk, seen.claim) and not seen.around.named_by(disk)

    return sorted(name for name, disk in seen.disks.items() if may_be_its(disk))


def still_has(disk: LocalDisk, claim: LocalDiskClaim) -> bool:
    """Of a disk that a claim lists as it is being deleted: whether its release is yet to come."""
    if disk.status.holder is None:
        return not has_served(disk, claim)
    return claim_uid(disk.status.holder) == claim.metadata.uid and disk.status.claim_state == "Claimed"


def _former_disks(seen: Observed) -> list[str]:
    """The disks of an earlier life of the claim, before a restore or a new installation."""
    if seen.claim.metadata.annotations.get(DISKS) == "":
        return []
    return noted_disks(seen.claim) or sorted(set(_orphans(seen)))


def _orphans(seen: Observed) -> Iterable[str]:
    """Disks with no claim or pool, whose volume has had a user and was published for a claim like this."""
    claim = seen.claim
    for volume in seen.published:
        made, holder_name = origin(volume), volume.metadata.annotations.get(HOLDER)
        if made is None or volume.spec.claim_ref is None or volume.metadata.deletion_timestamp:
            continue
        # An earlier version did not note the holder.
        same_class = volume.spec.storage_class_name == claim.spec.storage_class_name
        is_alike = holder_name == claim.metadata.name if holder_name else same_class
        disk = seen.disks.get(made.disk)
        if is_alike and (
            disk is None or disk.status.claim_state != "Claimed" or is_adopter(disk.status.holder)
        ):
            yield made.disk


def _unavailable(disk: LocalDisk, seen: Observed, former: Sequence[str]) -> str:
    name, status, reference = disk.metadata.name, disk.status, disk.spec.claim_ref
    if status.claim_state == "Released":
        return "it is released, and not wiped"
    if is_adopter(status.holder) and name in former and name not in seen.taken:
        return ""
    if status.holder:
        return f"it is claimed by {status.holder.name}"
    if name in seen.taken:
        return f"it is claimed by {seen.taken[name]}"
    if reference and not is_set_aside(disk, seen.claim):
        return f"it is claimed by {reference.name}"
    if disk.metadata.deletion_timestamp:
        return "it is being deleted"
    if disk.spec.reserved:
        return "it is reserved"
    # Not claimState, which follows from the same facts a moment later: a larger disk would win meanwhile.
    return obstacle(disk, seen.around)
