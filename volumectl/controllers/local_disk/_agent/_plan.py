"""From devices to LocalDisks: which is which, and what its status says. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from volumectl.controllers.local_disk._agent._probe import Contents
from volumectl.controllers.local_disk._agent._sysfs import Device
from volumectl.controllers.local_disk._names import disk_name, link_path
from volumectl.controllers.local_disk._protocol import is_wiped, updated
from volumectl.controllers.local_disk.types import DiskStatus, LocalDisk

_NAMELESS = "it has no WWN, serial, bus path or backing file to be known by"
_TWIN = "another disk of this node has the same identity"


@dataclass(frozen=True, slots=True)
class Found:
    device: Device
    identity_problem: str = ""


def identify(node_name: str, devices: Sequence[Device], disks: Mapping[str, LocalDisk]) -> dict[str, Found]:
    """Each device under the name of its LocalDisk, which need not exist yet.

    A name follows from the identity. A device with none, and all twins but one, go by their kernel names.
    """
    found: dict[str, Found] = {}

    def recorded_path(device: Device) -> str:
        disk = disks.get(disk_name(node_name, device.nameplate.identity))
        return disk.status.device_path if disk else ""

    for device in sorted(devices, key=lambda each: (each.path != recorded_path(each), each.path)):
        identity = device.nameplate.identity
        name, stand_in = disk_name(node_name, identity), disk_name(node_name, identity, device.path)
        held = name in disks and disks[name].status.holder is not None
        # A known twin does not inherit a claim just because it is the only one left.
        known_twin = held and stand_in in disks and device.path != recorded_path(device)
        if not identity:
            found[stand_in] = Found(device, _NAMELESS)
        elif name in found or known_twin:
            found[stand_in] = Found(device, _TWIN)
        else:
            found[name] = Found(device, _TWIN if device.has_twin else "")
    return found


def wanted_links(disks: Mapping[str, LocalDisk], found: Mapping[str, Found]) -> dict[str, Device]:
    """A link for each disk that has a holder and a sure identity, until its wipe is approved."""
    return {
        link_path(disk, disk.status.holder.uid).name: found[name].device
        for name, disk in disks.items()
        if disk.status.holder and name in found and not found[name].identity_problem
        if not disk.status.wipe_approval and not is_wiped(disk)
    }


def with_findings(status: DiskStatus, found: Found, contents: Contents) -> DiskStatus:
    device = found.device
    return updated(
        status,
        state="Active",
        device_path=device.path,
        links=list(device.links),
        partitions=list(device.partitions),
        capacity_bytes=device.size,
        type=device.type,
        model=device.nameplate.model,
        serial=device.nameplate.serial,
        identity=device.nameplate.identity,
        identity_problem=found.identity_problem,
        signatures=list(contents.signatures),
        blank=not contents.usage,
        usage=contents.usage,
    )
