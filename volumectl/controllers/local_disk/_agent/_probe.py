"""What is on a device, and who has it open. These calls block, and never write."""

import contextlib
import errno
import fcntl
import json
import mmap
import os
import shutil
import stat
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from volumectl.controllers.local_disk._agent._sysfs import Device

Health = Literal["Passed", "Failed"]

# The marks of data that has no signature. A wipe that was cut short leaves the second.
HEAD, TAIL = "data", "data at its end"

_EDGE = 1 << 20
_TOOL_TIMEOUT = 20.0
_PARTITION_TABLES = {"dos", "gpt"}
# From <linux/loop.h> and <linux/major.h>.
_LOOP_MAJOR, _LOOP_GET_STATUS64, _LOOP_INFO64_SIZE = 7, 0x4C05, 232


class Gone(OSError):
    """The disk that the scan found is no longer under that kernel name."""


@dataclass(frozen=True, slots=True)
class Contents:
    signatures: tuple[str, ...]
    lines: tuple[str, ...]
    """For people, with labels and with what its partitions hold."""
    marks: tuple[str, ...]
    """What tells this data from other data: `type:UUID` wherever there is a UUID."""
    usage: str
    """Why it is not blank. Empty if it is."""


class _Signature(NamedTuple):
    type: str
    label: str
    uuid: str

    def __str__(self) -> str:
        return " ".join(filter(None, [self.type, self.label and f'"{self.label}"', self.uuid]))

    @property
    def mark(self) -> str:
        return f"{self.type}:{self.uuid}" if self.uuid else self.type


def inspect(device: Device) -> Contents:
    """Raises `OSError` unless every step gave a clear answer about this very device."""
    # Past the page cache, which can be older than what another machine or a loop's file has.
    with opened(device, os.O_RDONLY | os.O_DIRECT) as descriptor:
        raw, own = _raw_data(descriptor), _signatures(device.path)
        lines, marks = [str(each) for each in own], {each.mark for each in own} or {raw} - {""}
        for number, path in device.partition_nodes:
            # The disk's own table decides. A partition may be too small to probe, or have no node here.
            with contextlib.suppress(OSError):
                inner = _signatures(path)
                lines += [f"partition {number}: {each}" for each in inner]
                marks |= {each.mark for each in inner if each.uuid}
    _require_attached(device)
    types = tuple(sorted({each.type for each in own}))
    usage = (
        f"it holds data ({', '.join(types)})" if types else raw and "its first or last MiB is not all zeros"
    )
    return Contents(types, tuple(lines), tuple(sorted(marks)), usage)


def user_of(device: Device, *, thorough: bool) -> str:
    """Why the device is not ours alone. Empty if it is."""
    _require_attached(device)
    if (device.entry / "ro").read_text().strip() != "0":
        return "it is read-only"
    try:
        with opened(device, os.O_RDONLY | os.O_EXCL) as descriptor:
            if _is_on_another_device(device, descriptor):
                return "it is a loop device on top of another device"
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return "it is mounted or held"
    # Neither of these claims the device, so an exclusive open does not notice them.
    if device.stacked:
        return "a loop device is on top of it, as on a Block volume that is in use"
    if thorough and (process := _process_with({device.number, *device.partition_numbers})):
        return f"the process {process} has it open"
    return ""


@contextlib.contextmanager
def opened(device: Device, flags: int) -> Iterator[int]:
    """A descriptor of the very disk that the scan found. While it is open, no other can take its place."""
    _require_attached(device)
    try:
        with open(os.open(device.path, flags), "rb", buffering=0) as file:
            found = os.fstat(file.fileno())
            if not stat.S_ISBLK(found.st_mode) or found.st_rdev != device.number:
                raise OSError(f"{device.path} is not the device that sysfs gives that name")
            _require_attached(device)
            yield file.fileno()
    except OSError:
        # Being pulled is no fault of the disk's.
        _require_attached(device)
        raise


def health_of(device: Device) -> Health | None:
    """None if there is no smartctl, or it cannot tell. A sleeping disk is left asleep."""
    if shutil.which("smartctl") is None:
        return None
    try:
        report = json.loads(_run("smartctl", "--health", "--json", "--nocheck=standby", device.path).stdout)
        return "Passed" if report["smart_status"]["passed"] else "Failed"
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _require_attached(device: Device) -> None:
    if not device.is_still_attached():
        raise Gone(f"{device.path} is no longer the same disk")


def _is_on_another_device(device: Device, descriptor: int) -> bool:
    """The scan leaves these out, but only if it can follow their backing path."""
    if os.major(device.number) != _LOOP_MAJOR:
        return False
    info = fcntl.ioctl(descriptor, _LOOP_GET_STATUS64, bytes(_LOOP_INFO64_SIZE))
    _, _, backing_device = struct.unpack_from("QQQ", info)
    return bool(backing_device)


def _raw_data(descriptor: int) -> str:
    size = os.lseek(descriptor, 0, os.SEEK_END)
    if not (length := min(size, _EDGE)):
        raise OSError("the device is empty")
    # A direct read needs an aligned buffer.
    with mmap.mmap(-1, length) as buffer:
        for mark, offset in (HEAD, 0), (TAIL, size - length):
            if os.preadv(descriptor, [buffer], offset) != length:
                raise OSError(f"a read at {offset} was cut short")
            if buffer[:] != bytes(length):
                return mark
    return ""


def _signatures(path: str) -> list[_Signature]:
    # With no option that erases, wipefs only lists. Unlike blkid, it tells a blank disk from a failure.
    result = _run("wipefs", "--no-act", "--json", path)
    if result.returncode:
        raise OSError(f"wipefs failed: {' '.join(result.stderr.split())}")
    try:
        found = json.loads(result.stdout)["signatures"] if result.stdout.strip() else []
        listed = {
            _Signature(*(_printable(each.get(name)) for name in ("type", "label", "uuid"))) for each in found
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise OSError("wipefs gave no list of signatures") from None
    if any(each.type in _PARTITION_TABLES for each in listed):
        table = _printable(
            _run("blkid", "--probe", "--match-tag=PTUUID", "--output=value", path).stdout.strip()
        )
        listed = {each._replace(uuid=table) if each.type in _PARTITION_TABLES else each for each in listed}
    return sorted(listed)


def _printable(text: str | None) -> str:
    """A label is whatever a disk's last owner wrote, and ends up on a terminal."""
    return "".join(each if each.isprintable() else "?" for each in text or "")


def _run(*argv: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_TOOL_TIMEOUT
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"{argv[0]} took more than {_TOOL_TIMEOUT:g} s") from None


def _process_with(numbers: set[int]) -> str | None:
    for process in filter(str.isdigit, os.listdir("/proc")):
        # Processes end and close their files while we look.
        with contextlib.suppress(OSError):
            for handle in Path("/proc", process, "fd").iterdir():
                with contextlib.suppress(OSError):
                    found = handle.stat()
                    if stat.S_ISBLK(found.st_mode) and found.st_rdev in numbers:
                        return process
    return None
