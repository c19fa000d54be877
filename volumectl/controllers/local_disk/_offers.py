"""Which disks may be offered, and to which claim or pool. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from volumectl import Selector, format_quantity, parse_quantity
from volumectl.api.views import Node
from volumectl.controllers.local_disk._names import DISKS
from volumectl.controllers.local_disk._states import fault
from volumectl.controllers.local_disk._views import DiskListing, TrackedVolume
from volumectl.controllers.local_disk._volumes import names_disk
from volumectl.controllers.local_disk.types import (
    ClaimState,
    DiskSelector,
    LocalDisk,
    LocalDiskClaim,
    LocalDiskPool,
)


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What bears on some disks of one node. The lists may hold objects that do not."""

    node: Node | None
    volumes: Sequence[TrackedVolume]
    same_wwn: Sequence[DiskListing]

    def naming(self, disk: LocalDisk) -> list[TrackedVolume]:
        found = (each for each in self.volumes if names_disk(each, disk, self.node))
        return sorted(found, key=lambda each: each.metadata.name)

    def named_by(self, disk: LocalDisk) -> str:
        found = self.naming(disk)
        return f"the PersistentVolume {found[0].metadata.name} names it" if found else ""

    def shared(self, disk: LocalDisk) -> str:
        """Serials repeat across nodes, but a WWN that does is one disk, unless the serials differ."""
        nodes = sorted(
            other.spec.node_name
            for other in self.same_wwn
            if other.status.identity == disk.status.identity
            and len({other.status.serial, disk.status.serial} - {""}) < 2
            and other.spec.node_name != disk.spec.node_name
            and (other.status.state == "Active" or other.status.holder is not None)
        )
        return f"the node {nodes[0]} has a disk with the same WWN" if nodes else ""


def free_state(disk: LocalDisk, around: Surroundings) -> ClaimState | None:
    """The state of a disk that has no holder."""
    if disk.status.state is None:
        return None
    return "Unclaimed" if disk.status.blank and not around.named_by(disk) else "InUse"


def obstacle(disk: LocalDisk, around: Surroundings) -> str:
    """Why nobody may be given this disk to write on, whatever its claim. Empty if they may."""
    contents = "" if disk.status.blank else disk.status.usage or "it is not known to be blank"
    return fault(disk) or contents or around.named_by(disk) or around.shared(disk)


def misfit(disk: LocalDisk, claim: LocalDiskClaim) -> str:
    spec, status = claim.spec, disk.status
    if spec.disk_type and status.type != spec.disk_type:
        return f"it is {status.type or 'of no known type'}, not {spec.disk_type}"
    if spec.min_capacity is not None and status.capacity_bytes < parse_quantity(spec.min_capacity):
        return f"it has {format_quantity(status.capacity_bytes)}, less than {spec.min_capacity}"
    return ""


def disks_note(claim: LocalDiskClaim, disks: Sequence[str], *, own: bool) -> str:
    """The claim's annotation: the disks that it takes itself, or else those of an earlier life."""
    return f"{claim.metadata.name}/{claim.metadata.uid if own else ''}:{','.join(disks)}"


def noted_disks(claim: LocalDiskClaim) -> list[str]:
    """The disks that the claim had before it was restored. A copy under another name has had none."""
    who, _, disks = claim.metadata.annotations.get(DISKS, "").partition(":")
    name, _, uid = who.partition("/")
    return disks.split(",") if disks and name == claim.metadata.name and uid != claim.metadata.uid else []


def pool_problem(pool: LocalDiskPool) -> str:
    """Why the pool cannot be understood. It then takes no disk, and gives none up."""
    try:
        Selector(pool.spec.node_selector or "")
    except ValueError as error:
        return f"spec.nodeSelector is not valid: {error}"
    wanted = pool.spec.disk_selector or DiskSelector()
    try:
        sizes = [parse_quantity(it) for it in (wanted.min_capacity, wanted.max_capacity) if it is not None]
    except ValueError as error:
        return f"spec.diskSelector is not valid: {error}"
    return "" if sizes == sorted(sizes) else "spec.diskSelector has a minCapacity above its maxCapacity"


def selects(pool: LocalDiskPool, disk: LocalDisk, node: Node | None) -> bool:
    wanted, status = pool.spec.disk_selector or DiskSelector(), disk.status
    return (
        node is not None
        and not (pool.metadata.deletion_timestamp or disk.metadata.deletion_timestamp or disk.spec.reserved)
        and Selector(pool.spec.node_selector or "").matches(node.metadata.labels)
        and (wanted.allow_removable or not status.removable)
        and (not wanted.types or status.type in wanted.types)
        and (wanted.min_capacity is None or status.capacity_bytes >= parse_quantity(wanted.min_capacity))
        and (wanted.max_capacity is None or status.capacity_bytes <= parse_quantity(wanted.max_capacity))
        and any(fnmatchcase(status.model.lower(), each.lower()) for each in wanted.models or ["*"])
    )
