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
from typing import Literal

from volumectl.controllers.local_disk._agent._sysfs import Device

_EDGE = 1 << 20
_TOOL_TIMEOUT = 8.0
# From <linux/loop.h> and <linux/major.h>.
_LOOP_MAJOR, _LOOP_GET_STATUS64, _LOOP_INFO64_SIZE = 7, 0x4C05, 232


@dataclass(frozen=True, slots=True)
class Contents:
    signatures: tuple[str, ...]
    usage: str
    """Why it is not blank. Empty if it is."""


def inspect(device: Device, *, exclusive: bool, thorough: bool) -> Contents:
    """Raises `OSError` unless every step gave a clear answer about this very device.

    `exclusive` also tries an exclusive open, which can make a mount at that instant fail. `thorough` also
    looks through all processes for one that has the device open.
    """
    # Past the page cache, which can be older than what another machine or a loop's file has.
    with opened(device, os.O_RDONLY | os.O_DIRECT) as descriptor:
        zeros = _edges_are_zeros(descriptor)
        signatures = _signatures(device.path)
    if signatures:
        usage = f"it holds data ({', '.join(signatures)})"
    elif not zeros:
        usage = "its first or last MiB is not all zeros"
    else:
        usage = user_of(device, thorough=thorough) if exclusive else ""
    _require_attached(device)
    return Contents(signatures, usage)


def user_of(device: Device, *, thorough: bool) -> str:
    """Why the device is not ours alone. Empty if it is."""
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
    descriptor = os.open(device.path, flags)
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISBLK(found.st_mode) or found.st_rdev != device.number:
            raise OSError(f"{device.path} is not the device that sysfs gives that name")
        _require_attached(device)
        yield descriptor
    finally:
        os.close(descriptor)


def health_of(device: Device) -> Literal["Passed", "Failed"] | None:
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
        raise OSError(f"{device.path} is no longer the same disk")


def _is_on_another_device(device: Device, descriptor: int) -> bool:
    """The scan leaves these out, but only if it can follow their backing path."""
    if os.major(device.number) != _LOOP_MAJOR:
        return False
    info = fcntl.ioctl(descriptor, _LOOP_GET_STATUS64, bytes(_LOOP_INFO64_SIZE))
    _, _, backing_device = struct.unpack_from("QQQ", info)
    return bool(backing_device)


def _edges_are_zeros(descriptor: int) -> bool:
    size = os.lseek(descriptor, 0, os.SEEK_END)
    if not (length := min(size, _EDGE)):
        raise OSError("the device is empty")
    # A direct read needs an aligned buffer.
    with mmap.mmap(-1, length) as buffer:
        for offset in (0, size - length):
            if os.preadv(descriptor, [buffer], offset) != length:
                raise OSError(f"a read at {offset} was cut short")
            if buffer[:] != bytes(length):
                return False
    return True


def _signatures(path: str) -> tuple[str, ...]:
    # With no option that erases, wipefs only lists. Unlike blkid, it tells a blank disk from a failure.
    result = _run("wipefs", "--no-act", "--json", path)
    if result.returncode:
        raise OSError(f"wipefs failed: {' '.join(result.stderr.split())}")
    try:
        found = json.loads(result.stdout)["signatures"] if result.stdout.strip() else []
        return tuple(sorted({str(each["type"]) for each in found}))
    except (ValueError, LookupError, TypeError):
        raise OSError("wipefs gave no list of signatures") from None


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
