"""What the manager and the agent agree on.

Each writes its own status fields only, always guarded by the resourceVersion. The manager sees volumes
and the agent sees devices, so each asks the other before a step that can destroy data:

    publish   the manager sets probeRequest; the agent looks at the disk, and repeats it in probeAnswer
    wipe      the agent sets wipe.request; the manager lists the volumes, and repeats it in wipeApproval

Only the process that made a token accepts it, once, and soon after. So an answer is never older than its
question, no clocks are compared, and whoever crashes asks again.
"""

import asyncio
import copy
import secrets
from typing import Any, Literal, TypeVar

import msgspec

from volumectl import Client, Model, to_json
from volumectl.controllers.local_disk.types import DiskStatus, LocalDisk

M = TypeVar("M", bound=Model)

# Time for a round trip through a busy server and a slow disk.
_FRESH_FOR = 30.0


class Tokens:
    """The open question about each disk."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[str, float]] = {}

    def ask(self, disk: str) -> str:
        """The token to write. It stays the same until it is answered, however long that takes."""
        if disk not in self._open:
            self._open[disk] = secrets.token_hex(8), asyncio.get_running_loop().time()
        return self._open[disk][0]

    def accept(self, disk: str, answer: str) -> bool:
        """Whether `answer` is to the open question and in time. A late one closes the question too."""
        if disk not in self._open or self._open[disk][0] != answer:
            return False
        return asyncio.get_running_loop().time() - self._open.pop(disk)[1] <= _FRESH_FOR

    def is_late(self, disk: str, answer: str) -> bool:
        """Whether `answer` is to the open question, and too late for `accept`."""
        token, asked = self._open.get(disk, (None, 0.0))
        return token == answer and asyncio.get_running_loop().time() - asked > _FRESH_FOR

    def forget(self, disk: str) -> None:
        self._open.pop(disk, None)


def is_wiped(disk: LocalDisk) -> bool:
    """Whether the holder's data has been zeroed."""
    holder, wipe = disk.status.holder, disk.status.wipe
    return bool(holder and wipe and (wipe.uid, wipe.phase) == (holder.uid, "Done"))


def is_being_zeroed(disk: LocalDisk) -> bool:
    wipe = disk.status.wipe
    return wipe is not None and (wipe.uid, wipe.phase) == (disk.spec.wipe, "Wiping")


def is_asked(disk: LocalDisk) -> bool:
    """Whether spec.wipe names this very holder."""
    holder = disk.status.holder
    return holder is not None and holder.uid != "" and disk.spec.wipe == holder.uid


def request_phase(disk: LocalDisk) -> Literal["Armed", "Void"] | None:
    """None if there is no request, or the manager has not judged it."""
    request = disk.status.wipe_request
    return request.phase if request and is_asked(disk) else None


def wants_wipe(disk: LocalDisk) -> bool:
    """Whether a wipe of the holder's data is asked for, not void, and still to do."""
    stands = is_asked(disk) and request_phase(disk) != "Void"
    return stands and disk.status.claim_state == "Released" and not is_wiped(disk)


def updated(model: M, /, **fields: Any) -> M:
    twin = copy.copy(model)
    for name, value in fields.items():
        setattr(twin, name, value)
    return twin


async def write_status(client: Client, disk: LocalDisk, wanted: DiskStatus) -> LocalDisk:
    """Write the fields that differ, if `disk` is still as it was read."""
    if wanted == disk.status:
        return disk
    return await client.patch_status(disk, _difference(disk.status, wanted), if_unchanged=True)


def _difference(old: msgspec.Struct, new: msgspec.Struct) -> dict[str, Any]:
    patch: dict[str, Any] = {}
    for field in msgspec.structs.fields(new):
        before, after = getattr(old, field.name), getattr(new, field.name)
        if before == after:
            continue
        if isinstance(before, msgspec.Struct) and isinstance(after, msgspec.Struct):
            patch[field.encode_name] = _difference(before, after)
        elif isinstance(before, dict) and isinstance(after, dict):
            patch[field.encode_name] = dict.fromkeys(before) | after
        else:
            patch[field.encode_name] = None if after in ("", []) else to_json(after)
    return patch
