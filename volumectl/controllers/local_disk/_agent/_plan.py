"""Which device is which LocalDisk, and which may be linked. No I/O.

A LocalDisk's name is a digest of its disk's identity, and is stored in claims and volumes. Where that is too
coarse (a WWN that a batch shares, a USB port), the serial in a LocalDisk's status says which disk keeps the
name. Where it names only a place, the imprint says whether the data is still the holder's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from volumectl.controllers.local_disk._agent._looks import Look
from volumectl.controllers.local_disk._agent._probe import TAIL
from volumectl.controllers.local_disk._agent._sysfs import Device
from volumectl.controllers.local_disk._names import LOOK, disk_name, link_path
from volumectl.controllers.local_disk._protocol import is_wiped, request_phase
from volumectl.controllers.local_disk.types import Imprint, LocalDisk

# In an imprint from the start of a wipe, after which any of its other marks may be gone.
WIPING = "wiping"

_NAMELESS = "it has no WWN, serial, bus path or backing file to be known by"
_TWIN = "another disk of this node has the same identity"
_MIXED_UP = "it was held while it could not be told from another disk with its WWN"


@dataclass(frozen=True, slots=True)
class Found:
    device: Device
    identity: str
    identity_problem: str = ""


def orders(disk: LocalDisk) -> object:
    """All that the agent acts on. Its own findings are not among them."""
    status = disk.status
    return occasions(disk), status.holder, status.claim_state, request_phase(disk)


def occasions(disk: LocalDisk) -> frozenset[tuple[str, str]]:
    """Each of these calls for a fresh look at the disk when it first appears."""
    status = disk.status
    holder = status.holder.uid if status.holder else ""
    every = {
        "object": disk.metadata.uid,
        "holder": holder,
        "release": holder if status.claim_state == "Released" else "",
        "look": disk.metadata.annotations.get(LOOK, ""),
        "probe": status.probe_request,
        "wipe": disk.spec.wipe,
        "approval": status.wipe_approval,
    }
    return frozenset(each for each in every.items() if each[1])


def identify(node_name: str, devices: Sequence[Device], disks: Mapping[str, LocalDisk]) -> dict[str, Found]:
    """Each device under the name of its LocalDisk, which need not exist yet.

    A device with no identity, and all twins but one, go by their kernel names.
    """
    found: dict[str, Found] = {}
    names = {device.path: _name_of(device, node_name, disks) for device in devices}

    def has_moved(device: Device) -> bool:
        disk = disks.get(names[device.path])
        return disk is None or disk.status.device_path != device.path

    for device in sorted(devices, key=lambda each: (has_moved(each), each.path)):
        (identity, _, serial, port), name = device.nameplate, names[device.path]
        stand_in = disk_name(node_name, identity, device.path)
        if stand_in in names.values() or _serial_of(disks.get(stand_in)) not in ("", serial):
            stand_in = disk_name(node_name, name, device.path)
        status = disks[name].status if name in disks else None
        held = status is not None and status.holder is not None
        if not identity:
            found[stand_in] = Found(device, identity, _NAMELESS)
        # A known twin does not inherit a claim just because it is the only one left.
        elif name in found or (held and stand_in in disks and has_moved(device)):
            found[stand_in] = Found(device, identity, _TWIN)
        elif status and port and name != disk_name(node_name, identity):
            found[name] = Found(device, status.identity or port)
        elif device.has_twin:
            found[name] = Found(device, identity, _TWIN)
        # As twins they went by kernel names, so the recorded serial may be the other's.
        elif status and held and device.shares_wwn and status.identity_problem:
            found[name] = Found(device, identity, _MIXED_UP)
        else:
            found[name] = Found(device, identity)
    return found


def _name_of(device: Device, node_name: str, disks: Mapping[str, LocalDisk]) -> str:
    identity, _, serial, port = device.nameplate
    plain = disk_name(node_name, identity)
    if port:
        return _usb_name(device, plain, disk_name(node_name, port), disks)
    owner = _serial_of(disks.get(plain))
    if not identity.startswith("wwn:") or not serial or owner == serial:
        return plain
    if (own := disk_name(node_name, identity, "serial", serial)) in disks:
        return own
    if not owner and not device.shares_wwn:
        return plain
    # It may have been listed as a twin, under each kernel name that it has had.
    listed = [
        (each.status.holder is None, each.status.state != "Active", name)
        for name, each in disks.items()
        if (each.status.identity, each.status.serial) == (identity, serial)
    ]
    return min(listed)[-1] if listed else own


def _usb_name(device: Device, by_serial: str, by_port: str, disks: Mapping[str, LocalDisk]) -> str:
    """A USB disk that was listed by its port keeps that name, in any port."""
    _, model, serial, _ = device.nameplate
    listed = [
        name
        for name, each in disks.items()
        if each.status.identity.startswith("path:")
        and (each.status.model, each.status.serial) == (model, serial)
    ]
    if by_port in listed:
        return by_port
    if by_serial in disks:
        return by_serial
    if len(listed) == 1 and not device.has_twin:
        return listed[0]
    return by_port if by_port in disks and not _serial_of(disks[by_port]) else by_serial


def _serial_of(disk: LocalDisk | None) -> str:
    return disk.status.serial if disk else ""


def vouched(disk: LocalDisk, found: Found, look: Look | None) -> Found:
    """`found`, with a problem if another disk may have taken the place of one that is held."""
    imprint, device = disk.status.imprint, found.device
    if found.identity_problem or not (device.by_place and disk.status.holder and imprint):
        return found
    # For as long as it stays attached, whatever is written on it is its tenant's.
    if imprint.attachment == (look.stint if look else device.stint):
        return found
    if look is None or look.contents is None:
        return replace(found, identity_problem="it is known only by its place, and has not been read there")
    if _is_same_data(imprint, set(look.contents.marks)):
        return found
    had, has = (", ".join(each) or "nothing" for each in (imprint.marks, look.contents.marks))
    return replace(
        found, identity_problem=f"another disk seems to be in its place: it had {had}, and has {has}"
    )


def _is_same_data(imprint: Imprint, marks: set[str]) -> bool:
    recorded = set(imprint.marks)
    if WIPING in recorded and marks <= recorded | {TAIL}:
        return True
    return marks == recorded or any(":" in each for each in marks & recorded)


def wanted_links(disks: Mapping[str, LocalDisk], found: Mapping[str, Found]) -> dict[str, Device]:
    """A link for each disk that has a holder and a sure identity, until its wipe is approved."""
    return {
        link_path(disk, disk.status.holder.uid).name: found[name].device
        for name, disk in disks.items()
        if disk.status.holder and name in found and not found[name].identity_problem
        if not disk.status.wipe_approval and not is_wiped(disk)
    }
