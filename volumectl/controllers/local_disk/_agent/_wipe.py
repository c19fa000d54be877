"""Zeroing a whole device."""

import contextlib
import fcntl
import logging
import os
import struct
import threading
import time
from collections.abc import Callable

from volumectl.controllers.local_disk._agent import _threads
from volumectl.controllers.local_disk._agent._probe import opened, user_of
from volumectl.controllers.local_disk._agent._sysfs import Device, nameplate_of
from volumectl.controllers.local_disk.types import LocalDisk, WipeStatus

logger = logging.getLogger("volumectl.local_disk")

# From <linux/fs.h>. Unlike a discard, BLKZEROOUT promises zeros, and writes them if it has to.
_BLKRRPART, _BLKZEROOUT = 0x125F, 0x127F
# A stop waits for one step, which is under a second on a slow disk.
_STEP = 32 << 20
_STALLED_AFTER = 120.0
_RETRY_AFTER = 15.0


class Wipe:
    """One attempt, in a thread of its own. It always starts at the first byte."""

    def __init__(self, disk: LocalDisk, device: Device, on_end: Callable[[], object]) -> None:
        self._approved = _approval(disk)
        self._uid, self._request = disk.spec.wipe, disk.status.wipe_approval
        self._device, self._on_end = device, on_end
        self._stopped = threading.Event()
        self._percent, self._moved = 0, time.monotonic()
        logger.warning("zeroing %s, as spec.wipe asks", device.path)
        self._result = _threads.start(self._run, f"wipe of {device.path}")
        self._result.add_done_callback(self._ended)

    def stop(self) -> None:
        self._stopped.set()

    def status(self, disk: LocalDisk) -> WipeStatus | None:
        """How it goes. None once this attempt no longer counts, and another may be made."""
        if _approval(disk)[:2] != self._approved[:2]:
            return None
        quiet = time.monotonic() - self._moved
        if not self._result.done():
            if _approval(disk) != self._approved or quiet > _STALLED_AFTER:
                return None
            percent = self._percent
            # In tenths, as the manager repeats it with a write of its own.
            message = f"{percent // 10 * 10}% zeroed"
            return WipeStatus(
                uid=self._uid, phase="Wiping", message=message, request=self._request, percent=percent
            )
        if (error := self._result.exception()) is None:
            return WipeStatus(uid=self._uid, phase="Done")
        message = f"it failed, and will start over: {error}"
        return WipeStatus(uid=self._uid, phase="Waiting", message=message) if quiet < _RETRY_AFTER else None

    def _ended(self, _: object) -> None:
        self._moved = time.monotonic()
        if not self._stopped.is_set():
            self._on_end()

    def _run(self) -> None:
        device = self._device
        if user := user_of(device, thorough=True):
            raise OSError(user)
        with opened(device, os.O_WRONLY | os.O_EXCL) as descriptor:
            if nameplate_of(device.entry) != device.nameplate:
                raise OSError(f"{device.path} has another identity now")
            offset = 0
            # The size is read at each step, as the disk may grow meanwhile.
            while offset < (size := max(device.size, os.lseek(descriptor, 0, os.SEEK_END))):
                if self._stopped.is_set():
                    raise OSError("it was stopped")
                length = min(_STEP, size - offset)
                zero(descriptor, offset, length)
                offset += length
                self._percent, self._moved = 100 * offset // size, time.monotonic()
            os.fsync(descriptor)
            # Have the kernel forget the tenant's partitions. Some devices cannot have any.
            with contextlib.suppress(OSError):
                fcntl.ioctl(descriptor, _BLKRRPART)


def zero(descriptor: int, offset: int, length: int) -> None:
    fcntl.ioctl(descriptor, _BLKZEROOUT, struct.pack("QQ", offset, length))


def _approval(disk: LocalDisk) -> tuple[str, str, str]:
    return disk.metadata.uid, disk.spec.wipe, disk.status.wipe_approval
