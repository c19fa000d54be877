"""The node's whole disks and their identities, as sysfs has them. No device is opened here."""

import contextlib
import errno
import glob
import hashlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from volumectl.controllers.local_disk.types import DiskType

_SECTOR = 512
# How drivers say that a device has no such attribute.
_ABSENT = {errno.ENOENT, errno.ENXIO, errno.ENODEV, errno.EINVAL, errno.EOPNOTSUPP}
# Parts of a bus path that are numbered in the order of discovery.
_COUNTED = re.compile(r"(?<=/)(host|target|virtio|nvme|)\d+(?=(:\d+){2,3}(/|$)|/|$)")
# The SCSI types of write-once and CD-ROM drives.
_OPTICAL = ("4", "5")

Attachment = tuple[int, str, str]


class Nameplate(NamedTuple):
    identity: str
    model: str
    serial: str
    port: str = ""
    """For a disk that is known by its USB serial, the identity that it would have without."""


@dataclass(frozen=True, slots=True)
class Device:
    path: str
    entry: Path
    """Its directory in sysfs."""
    number: int
    attachment: Attachment
    """Differs as soon as another disk has this kernel name."""
    nameplate: Nameplate
    size: int
    type: DiskType | None
    removable: bool = False
    by_place: bool = False
    """Whether another disk in its place would have its identity. A USB serial may be the enclosure's."""
    stint: str = ""
    """A digest of the attachment and the boot, which can be stored."""
    state: str = ""
    """The driver's word for it, such as running or offline."""
    written: int | None = None
    links: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    partition_numbers: tuple[int, ...] = ()
    partition_nodes: tuple[tuple[int, str], ...] = ()
    """The place of each partition in the table, and its kernel name."""
    has_twin: bool = False
    shares_wwn: bool = False
    """Whether a disk with another serial has its WWN, as in some cheap batches."""
    stacked: bool = False
    """Whether a loop device is on top of it, as kubelet puts on a Block volume that is in use."""

    def is_still_attached(self) -> bool:
        try:
            return attachment_of(self.entry) == self.attachment
        except OSError:
            return False


class Inventory:
    def __init__(self, include: Sequence[str], root: Path = Path("/")) -> None:
        self._include, self._root = include, root
        # Asking for either can reach the device, and one that has begun to hang must not stop every scan.
        self._nameplates: dict[tuple[Path, Attachment], Nameplate] = {}
        self._beneath: dict[tuple[Path, Attachment], int] = {}

    def scan(self) -> list[Device]:
        """The included whole disks. Raises `OSError` sooner than leave out one that may be there."""
        included = _by_number(path for pattern in self._include for path in glob.glob(pattern))
        links = _by_number(map(str, self._root.glob("dev/disk/*/*")))
        nameplates, beneath = {}, {}
        # Disks that are not included count too, as twins and as users.
        for entry in sorted((self._root / "sys/block").iterdir()):
            with contextlib.suppress(FileNotFoundError):
                if not size_of(entry) or _read(entry / "hidden") == "1":
                    continue
                if _read(entry / "device/type") in _OPTICAL:
                    continue
                key = entry, attachment_of(entry)
                # A loop device that is being detached loses its file before its size.
                if entry.name.startswith("loop") and not key[1][2]:
                    continue
                if key in self._nameplates:
                    nameplates[key] = self._nameplates[key]
                elif lower := self._beneath.get(key) or _device_beneath(entry):
                    beneath[key] = lower
                else:
                    nameplates[key] = nameplate_of(entry)
        self._nameplates, self._beneath = nameplates, beneath
        serials = defaultdict(list)
        for each in nameplates.values():
            serials[each.identity].append(each.serial)
        boot = _read(self._root / "proc/sys/kernel/random/boot_id")
        devices = []
        for (entry, attachment), nameplate in nameplates.items():
            if (number := _number_of(entry)) not in included:
                continue
            path, usb = self._device_path(entry), _usb_device(entry) is not None
            parts = {_number_of(each.parent): each.parent for each in entry.glob("*/partition")}
            nodes = sorted(
                (int(_read(it / "partition") or 0), self._device_path(it)) for it in parts.values()
            )
            part_links = [link for each in parts for link in links.get(each, ())]
            others = list(serials[nameplate.identity])
            others.remove(nameplate.serial)
            differing = [each for each in others if each and nameplate.serial not in ("", each)]
            device = Device(
                path=path,
                entry=entry,
                number=number,
                attachment=attachment,
                nameplate=nameplate,
                size=size_of(entry),
                type=_type_of(entry, usb=usb),
                removable=usb or _read(entry / "removable") == "1" or _read(entry / "device/type") == "SD",
                by_place=usb or nameplate.identity.startswith(("path:", "file:")),
                stint=hashlib.sha256(ascii((boot, attachment)).encode()).hexdigest()[:16],
                state=_read(entry / "device/state"),
                written=written_to(entry),
                links=tuple(sorted({*included[number], *links.get(number, ())} - {path})),
                partitions=tuple(sorted([*(node for _, node in nodes), *part_links])),
                partition_numbers=tuple(sorted(parts)),
                partition_nodes=tuple(nodes),
                has_twin=nameplate.identity != "" and len(others) > len(differing),
                shares_wwn=bool(differing),
                stacked=not {number, *parts}.isdisjoint(beneath.values()),
            )
            if device.size and device.is_still_attached():
                devices.append(device)
        return devices

    def _device_path(self, entry: Path) -> str:
        return str(self._root / "dev" / entry.name.replace("!", "/"))


def attachment_of(entry: Path) -> Attachment:
    # Kernels before 5.15 have no diskseq, but a new disk gets a new directory, or a new backing file.
    return entry.stat().st_ino, _read(entry / "diskseq"), _backing_file(entry)


def size_of(entry: Path) -> int:
    return int(_read(entry / "size") or 0) * _SECTOR


def written_to(entry: Path) -> int | None:
    """How many sectors this node has written or discarded. None if the kernel does not count them."""
    counts = [int(each) for each in _read(entry / "stat").split()]
    # Some drivers count nothing at all, not even the reads that found the partitions.
    if not any(counts) or _read(entry / "queue/iostats") == "0":
        return None
    return sum(counts[6:7] + counts[13:14])


def nameplate_of(entry: Path) -> Nameplate:
    model = _text(entry / "device/model")
    serial = _text(entry / "serial") or _text(entry / "device/serial") or _text(entry / "device/vpd_pg80", 4)
    identity = _identity(entry, model, serial)
    if identity.startswith("path:") and (serial := _usb_serial(entry)):
        return Nameplate(_identity(entry, model, serial), model, serial, port=identity)
    return Nameplate(identity, model, serial)


def _usb_device(entry: Path) -> Path | None:
    if "/usb" not in (bus := os.path.realpath(entry / "device")):
        return None
    return next((each for each in Path(bus).parents if (each / "idVendor").exists()), None)


def _usb_serial(entry: Path) -> str:
    if (usb := _usb_device(entry)) is None or not (serial := _text(usb / "serial")).strip("0"):
        return ""
    # The slots of a card reader share its serial.
    slot = os.path.realpath(entry / "device").rpartition(":")[2]
    return serial if slot == "0" else f"{serial}-{slot}"


def _device_beneath(entry: Path) -> int | None:
    """The number of the block device that a loop device is on, if it is on one."""
    if backing := _backing_file(entry):
        # Kubelet's paths are not mounted in our pod, but show through the node's first process.
        for path in (backing, f"/proc/1/root{backing}"):
            if (number := _block_number(path)) is not None:
                return number
    return None


def _identity(entry: Path, model: str, serial: str) -> str:
    if backing := _backing_file(entry):
        offset = _read(entry / "loop/offset")
        shown = os.fsencode(backing).decode(errors="backslashreplace")
        return "" if backing.endswith(" (deleted)") else f"file:{offset}:{shown}"
    wwid = _text(entry / "wwid") or _text(entry / "device/wwid")
    # Other kinds of wwid are put together from the serial, and cheap bridges report all zeros.
    if re.fullmatch(r"(naa|eui|uuid)\.[-0-9a-fA-F]+", wwid) and wwid.partition(".")[2][1:].strip("0-"):
        return f"wwn:{wwid}"
    namespace = _read(entry / "nsid")
    if serial:
        return ":".join(filter(None, ["serial", model, serial, namespace]))
    bus = os.path.realpath(entry / "device").partition("/devices/")[2]
    # An iSCSI session gets its number by chance.
    if not (entry / "device").exists() or bus.startswith("virtual/") or "/session" in bus:
        return ""
    return ":".join(filter(None, ["path", model, _COUNTED.sub(_without_count, bus), namespace]))


def _without_count(match: re.Match[str]) -> str:
    # A bare number counts only as the first part of a SCSI address.
    return match[1] if match[1] or match[2] else match[0]


def _type_of(entry: Path, *, usb: bool) -> DiskType | None:
    if entry.name.startswith("nvme"):
        return "NVMe"
    if _read(entry / "queue/rotational") == "0":
        return "SSD"
    # The kernel takes a disk to rotate unless its vital product data say no, and asks few on USB for those.
    return None if usb and not _bytes(entry / "device/vpd_pg83") else "HDD"


def _backing_file(entry: Path) -> str:
    return _read(entry / "loop/backing_file")


def _number_of(entry: Path) -> int:
    major, _, minor = _read(entry / "dev").partition(":")
    return os.makedev(int(major or 0), int(minor or 0))


def _by_number(paths: Iterable[str]) -> dict[int, list[str]]:
    found = defaultdict(list)
    for path in paths:
        # The names in by-label come from what is on a disk, and need not be text.
        if (number := _block_number(path)) is not None and path.isprintable():
            found[number].append(os.path.normpath(path))
    return dict(found)


def _block_number(path: str) -> int | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_rdev if stat.S_ISBLK(found.st_mode) else None


def _read(path: Path) -> str:
    return os.fsdecode(_bytes(path)).removesuffix("\n")


def _text(path: Path, header: int = 0) -> str:
    """What firmware reports, which can be padded or hold any byte."""
    return " ".join(re.sub(rb"[^!-~]", b" ", _bytes(path)[header:]).decode().split())


def _bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        if error.errno in _ABSENT:
            return b""
        raise
