"""When a disk is read.

A disk that is read at every scan can never sleep. So the last reading stands until there is a reason to
doubt it: the kernel has counted a write, the device has changed, or someone asks. A step that can destroy
data always asks. A disk that is busy, or fails, is read less and less often while the result stays the same.
"""

import asyncio
import contextlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from volumectl.controllers.local_disk._agent._probe import Contents, Gone, Health, health_of, inspect, user_of
from volumectl.controllers.local_disk._agent._sysfs import Device, written_to
from volumectl.controllers.local_disk._agent._threads import Threads

T = TypeVar("T")

# Time for a sleeping disk to spin up.
_IO_TIMEOUT = 30.0
_MOST_SCANS_BETWEEN_READS = 12
_HEALTH_PERIOD = 60.0
# Some drives start their standby timer anew at each SMART command.
_RESTING_HEALTH_PERIODS = 60


@dataclass(frozen=True, slots=True)
class Look:
    stint: str
    """The device's, or another from the time that its data changed with no write from this node."""
    contents: Contents | None = None
    """From the last read that succeeded since it was attached."""
    error: str = ""
    user: str = ""
    """Why it is not ours alone."""
    health: Health | None = None

    @property
    def usage(self) -> str:
        """Why it is not blank. Empty if it is."""
        if self.error or self.contents is None:
            return f"it cannot be read: {self.error}"
        return self.contents.usage or self.user


@dataclass(slots=True)
class _Record:
    device: Device
    """As the scan before the last read found it."""
    look: Look
    occasions: frozenset[object] = frozenset()
    written: int | None = None
    """The count from before the last read that succeeded."""
    rest: int = 0
    read_at: float = float("-inf")
    health_at: float = float("-inf")


class Looks:
    def __init__(self, scan_period: float) -> None:
        self._scan_period, self._threads = scan_period, Threads()
        self._records: dict[str, _Record] = {}

    def last(self, name: str, device: Device) -> Look | None:
        record = self._records.get(name)
        return record.look if record and record.device.stint == device.stint else None

    def expire(self, name: str) -> None:
        if name in self._records:
            self._records[name].occasions = frozenset()

    def keep_only(self, names: Collection[str]) -> None:
        self._records = {name: each for name, each in self._records.items() if name in names}

    async def take(
        self, name: str, device: Device, occasions: frozenset[object], *, exclusive: bool, thorough: bool
    ) -> Look:
        """What is on the device, read anew only if there is a reason. Raises `Gone`.

        `exclusive` also tries an exclusive open, which reads nothing, but can make a mount at that instant
        fail. `thorough` also looks through all processes for one that has the device open.
        """
        if self.last(name, device) is None:
            self._records[name] = _Record(device, Look(device.stint))
        record, now = self._records[name], asyncio.get_running_loop().time()
        asked = not occasions <= record.occasions or _shape(device) != _shape(record.device)
        stale = bool(record.look.error) or device.written is None or device.written != record.device.written
        read = asked or (stale and now >= record.read_at + record.rest * self._scan_period)
        before, look = record.look, replace(record.look, user="")
        try:
            if read:
                look = await self._read(record, device)
            if exclusive and not look.error and (thorough or not look.usage):
                look = replace(look, user=await self._run(device, partial(user_of, thorough=thorough)))
        except Gone:
            raise
        except OSError as error:
            look = replace(look, error=str(error))
        if read:
            same = not asked and (look.contents, look.error) == (before.contents, before.error)
            record.rest = min(2 * record.rest or 1, _MOST_SCANS_BETWEEN_READS) if same else 0
            record.device, record.occasions, record.read_at = device, occasions, now
        resting = not read and device.type not in ("SSD", "NVMe")
        period = _HEALTH_PERIOD * (_RESTING_HEALTH_PERIODS if resting else 1)
        if now >= record.health_at + period or (look.error and not before.error):
            record.health_at, look = now, replace(look, health=None)
            with contextlib.suppress(OSError):
                look = replace(look, health=await self._run(device, health_of))
        record.look = look
        return look

    async def _read(self, record: _Record, device: Device) -> Look:
        contents, written = await self._run(device, lambda it: (inspect(it), written_to(it.entry)))
        last, stint = record.look.contents, record.look.stint
        if last and last.marks != contents.marks and written is not None and written == record.written:
            stint = f"{device.stint}-{record.read_at}"
        record.written = device.written
        return Look(stint, contents, health=record.look.health)

    async def _run(self, device: Device, call: Callable[[Device], T]) -> T:
        return await self._threads.run(f"{device.path} {device.stint}", partial(call, device), _IO_TIMEOUT)


def _shape(device: Device) -> object:
    return device.size, device.state, device.partition_numbers
