"""A disk that a command is to act on: reading it afresh, showing it, and writing to it with a guard."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from rich.progress import Progress

from volumectl import (
    Client,
    DecodeError,
    Error,
    Key,
    NotFound,
    Selector,
    Unstructured,
    from_json,
    retry_on_conflict,
)
from volumectl.api.views import Node
from volumectl.cli._disks_rows import Row
from volumectl.cli._listing import note
from volumectl.cli._output import age, byte_size, printable
from volumectl.controllers.local_disk.internal import (
    LOOK,
    TrackedVolume,
    claim_uid,
    is_being_zeroed,
    names_disk,
)
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskClaim

T = TypeVar("T")

NO_CRD = "this cluster has no LocalDisk CRD: install volumectl in it first"
NO_MANAGER = "the manager does not answer. Does it run local-disk, and is it of this version?"
CHANGED = "it has changed since it was shown, so it is left as it is: look again"
PATIENCE, POLL = 60.0, 0.25
_StoredDisk = Unstructured.of("volumectl.io/v1alpha1", "LocalDisk", namespaced=False)


@dataclass(frozen=True, slots=True)
class Target:
    disk: LocalDisk
    has_node: bool
    # Those that name it.
    volumes: Sequence[TrackedVolume]

    @classmethod
    async def read(cls, client: Client, name: str, volumes: Sequence[TrackedVolume]) -> "Target":
        if (disk := await read(client, LocalDisk, Key("", name))) is None:
            raise Error("there is no such LocalDisk. `volumectl disks` lists them")
        node = await read(client, Node, Key("", disk.spec.node_name))
        return cls(disk, node is not None, [each for each in volumes if names_disk(each, disk, node)])

    def describe(self) -> list[str]:
        disk, status, row = self.disk, self.disk.status, Row.of(self.disk, has_node=self.has_node)
        serial = f"serial {status.serial}" if status.serial else ""
        device = [status.device_path, byte_size(status.capacity_bytes), status.type, status.model, serial]
        user, since = row.user, age(row.released_at, datetime.now(UTC))
        facts = [
            ("Node", disk.spec.node_name + ("" if self.has_node else ", which is gone")),
            ("Device", ", ".join(filter(None, device))),
            ("Phase", row.phase),
            ("Owner", row.owner),
            (
                "PVC",
                user
                and f"{user.namespace}/{user.name}" + (f", deleted {since} ago" if user.released_at else ""),
            ),
            *(("Volume", f"{each.metadata.name}, {each.status.phase}") for each in self.volumes),
            *(
                ("Contents", each)
                for each in status.contents or [status.usage or "nothing that can be recognised"]
            ),
        ]
        return [disk.metadata.name, *(f"  {name + ':':<10}{printable(text)}" for name, text in facts if text)]


@dataclass(frozen=True, slots=True)
class Proposal:
    """What a command would do to one disk."""

    target: Target
    effect: str
    # Does it, and returns what to tell the user.
    carry_out: Callable[[Client, Progress], Awaitable[str]]


async def read(client: Client, kind: type[T], key: Key) -> T | None:
    try:
        return await client.get(kind, key)
    except NotFound:
        return None


async def list_disks(client: Client, program: str, labels: Selector | str = "") -> list[LocalDisk]:
    disks = []
    for each in await client.list(_StoredDisk, labels=labels):
        try:
            disks.append(from_json(LocalDisk, each))
        except DecodeError as error:
            note(program, f"left out {Key.of(each).name}, which this version cannot read: {error}")
    return disks


async def until(
    client: Client, disk: LocalDisk, check: Callable[[LocalDisk], object], late: str
) -> LocalDisk:
    """The disk once `check` is true of it. `late` is the error if that takes too long."""
    deadline = asyncio.get_running_loop().time() + PATIENCE
    while not check(disk := await client.get(LocalDisk, disk.key)):
        if asyncio.get_running_loop().time() > deadline:
            raise Error(late)
        await asyncio.sleep(POLL)
    return disk


async def look(client: Client, disk: LocalDisk) -> LocalDisk:
    """Have the agent read the device now. At rest it reads nothing."""
    token = secrets.token_hex(8)
    await client.patch(disk, {"metadata": {"annotations": {LOOK: token}}})
    late = (
        f"the disk agent of {disk.spec.node_name} does not answer. Is it running, and is it of this version?"
    )

    def is_answered(live: LocalDisk) -> bool:
        if is_being_zeroed(live):
            raise Error("its wipe has begun")  # The agent answers no look meanwhile.
        # Another command may have asked since, and an answer to that is as fresh.
        return live.status.look_answer == live.metadata.annotations.get(LOOK)

    return await until(client, disk, is_answered, late)


async def require_no_outside_use(client: Client, disk: LocalDisk) -> None:
    if (holder := disk.status.holder) is None or disk.status.claim_state != "Claimed":
        return
    claim = await read(client, LocalDiskClaim, Key("", holder.name)) if claim_uid(holder) else None
    if holder.manual or (claim and not claim.spec.storage_class_name):
        way = "delete that claim" if claim else "remove its spec.claimRef"
        raise Error(f"{holder.name} holds it for a use that Kubernetes does not see: {way} first")


def require_as_shown(live: LocalDisk, shown: LocalDisk) -> None:
    """The user's consent is to these contents, of this holder and these tenants."""

    def facts(disk: LocalDisk) -> object:
        status = disk.status
        return (
            disk.metadata.uid,
            status.identity,
            status.contents,
            status.blank,
            status.holder and status.holder.uid,
        )

    def tenants(disk: LocalDisk) -> set[str]:
        return (
            {use.tenant for use in disk.status.tenancy.volumes if use.tenant}
            if disk.status.tenancy
            else set()
        )

    if facts(live) != facts(shown) or not tenants(live) <= tenants(shown):
        raise Error(CHANGED)


async def edit(client: Client, shown: LocalDisk, spec: Mapping[str, Any]) -> LocalDisk:
    """Patch the spec, unless the disk is no longer what the user was shown."""

    async def attempt() -> LocalDisk:
        live = await client.get(LocalDisk, shown.key)
        require_as_shown(live, shown)
        return await client.patch(live, {"spec": spec}, if_unchanged=True)

    stored = await retry_on_conflict(attempt)
    if lost := [name for name, value in spec.items() if value and not getattr(stored.spec, name)]:
        await client.patch(stored, {"spec": dict.fromkeys(spec)})
        raise Error(f"the server dropped spec.{lost[0]}: apply this version's CRDs")
    return stored
