"""`volumectl disks wipe` and `forget`: the two ways in which a disk's data is given up."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from rich.progress import Progress

from volumectl import Client, Conflict, Error, retry_on_conflict
from volumectl.cli._disks_target import (
    CHANGED,
    NO_MANAGER,
    PATIENCE,
    POLL,
    Proposal,
    Target,
    edit,
    look,
    read,
    require_as_shown,
    require_no_outside_use,
    until,
)
from volumectl.cli._output import byte_size
from volumectl.controllers.local_disk.internal import (
    FINALIZER,
    TrackedVolume,
    fault,
    is_being_zeroed,
    is_bound,
    is_unused,
    origin,
    out_of_reach,
    published_for,
    request_phase,
)
from volumectl.controllers.local_disk.types import LocalDisk

# Kubelet takes a moment to unmount a volume. A request that waits longer would strike when nobody expects it.
_BLOCKED_FOR = 15.0
_FORGET = "If it is dead, `volumectl disks forget` removes it"


async def propose_wipe(client: Client, target: Target, *, wait: bool) -> Proposal:
    if not target.has_node:
        raise Error(f"its Node is gone, so no agent can wipe it. {_FORGET}")
    if is_being_zeroed(target.disk):
        return Proposal(target, "Its wipe has begun already.", partial(_follow, target.disk, wait))
    target = replace(target, disk=await look(client, target.disk))
    disk, status = target.disk, target.disk.status
    if reason := out_of_reach(disk):
        raise Error(f"{reason}. {_FORGET}")
    _require_no_user(target)
    if by_hand := [each.metadata.name for each in target.volumes if origin(each) is None]:
        raise Error(
            f"the PersistentVolume {by_hand[0]}, which volumectl did not publish, names it: delete that first"
        )
    await require_no_outside_use(client, disk)
    if status.claim_state == "Released" and is_unused(disk) and status.blank and not request_phase(disk):
        return Proposal(target, "Nobody has used it, so it is freed with no zeroing.", partial(_free, disk))
    effect = f"All {byte_size(status.capacity_bytes)} are overwritten with zeros. This cannot be undone."
    return Proposal(target, effect, partial(_wipe, target, wait))


async def propose_forget(client: Client, target: Target) -> Proposal:
    if target.has_node and not fault(target.disk):
        target = replace(target, disk=await look(client, target.disk))
    disk, status = target.disk, target.disk.status
    is_there = target.has_node and status.state == "Active"
    if target.has_node and not out_of_reach(disk):
        _require_no_user(target)
    was_used = not is_unused(disk) if status.holder else any(it.spec.claim_ref for it in target.volumes)
    if is_there and not fault(disk):
        if status.claim_state == "Claimed" and not disk.metadata.deletion_timestamp:
            raise Error("it is sound, and claimed. `volumectl disks wipe` frees it")
        if status.blank and was_used:
            raise Error(
                "it looks blank but may hold data, so it would be offered again as it is: wipe it instead"
            )
    effect = ["Its LocalDisk and its unbound volumes are deleted. Nothing is written to the disk."]
    if is_there:
        effect.append("While it is attached, its agent lists it again.")
    if was_used and not status.signatures:
        effect.append("If it returns and looks blank, it is offered with whatever data it has.")
    for volume in filter(is_bound, target.volumes):
        effect.append(
            f"The PVC {volume.claim_keys()[0]} stays bound to it: delete that too, or adopt the disk anew."
        )
    return Proposal(target, " ".join(effect), partial(_forget, target))


def _require_no_user(target: Target) -> None:
    for volume in filter(is_bound, target.volumes):
        raise Error(f"the PersistentVolumeClaim {volume.claim_keys()[0]} has it: delete that first")


async def _free(shown: LocalDisk, client: Client, _: Progress) -> str:
    holder = shown.status.holder
    assert holder
    await edit(client, shown, {"release": holder.uid})
    await until(client, shown, lambda it: it.status.holder != holder, NO_MANAGER)
    return "freed"


async def _wipe(target: Target, wait: bool, client: Client, progress: Progress) -> str:
    shown, holder = target.disk, target.disk.status.holder
    # The user may have taken a while to answer.
    await look(client, shown)
    own = published_for(target.volumes, shown.metadata.name, holder.uid) if holder else None
    if request_phase(await edit(client, shown, {})) == "Void":
        await edit(client, shown, {"wipe": None})
        await until(client, shown, lambda it: it.status.wipe_request is None, NO_MANAGER)
    if holder is None:
        await edit(client, shown, {"release": shown.metadata.uid})
        held = await until(client, shown, lambda it: it.status.holder, NO_MANAGER)
        if (holder := held.status.holder) is None or not holder.manual:
            raise Error("it was claimed meanwhile, so it is left as it is")
        shown.status.holder, shown.status.tenancy = holder, held.status.tenancy
    # Only now: with raw data, such a volume may be all that kept a disk with no holder from being offered.
    for left_over in (each for each in target.volumes if each is not own):
        await client.delete(left_over, if_unchanged=True)
    live = await read(client, TrackedVolume, own.key) if own else None
    # The manager's record may not show that yet.
    if own and live and live.spec.claim_ref != own.spec.claim_ref:
        raise Error(CHANGED)
    asked = await edit(client, shown, {"wipe": holder.uid, "release": holder.uid, "adopt": None})
    return await _follow(asked, wait, client, progress)


async def _follow(shown: LocalDisk, wait: bool, client: Client, progress: Progress) -> str:
    now, name, uid = asyncio.get_running_loop().time, shown.metadata.name, shown.spec.wipe
    bar, moved, blocked, tenths = progress.add_task(name, total=100), now(), None, -1
    while (
        (disk := await read(client, LocalDisk, shown.key))
        and disk.status.holder
        and disk.status.holder.uid == uid
    ):
        status, wipe = disk.status, disk.status.wipe
        if disk.spec.wipe != uid:
            raise Error("someone has withdrawn the request")
        if wipe and wipe.uid == uid and wipe.phase != "Waiting":
            if not wait:
                return "being wiped. `volumectl disks -w` shows how far"
            moved, blocked = now(), None
            progress.update(bar, completed=100 if wipe.phase == "Done" else wipe.percent)
            if progress.disable and wipe.phase == "Wiping" and tenths != (tenths := wipe.percent // 10):
                print(f"{name}: {wipe.percent}% zeroed", flush=True)
        else:
            # The manager repeats what the agent says, but a moment later.
            obstacle = f"Wipe: {wipe.message}." if wipe and wipe.uid == uid and not wipe.request else ""
            blocked = (blocked or now()) if obstacle or "refused" in status.message else None
            if (
                request_phase(disk) == "Void"
                or now() - (blocked or now()) > _BLOCKED_FOR
                or now() - moved > PATIENCE
            ):
                # The guard keeps this from stopping a wipe that has just begun.
                with suppress(Conflict):
                    await client.patch(disk, {"spec": {"wipe": None, "release": None}}, if_unchanged=True)
                    cause = obstacle or (status.message if request_phase(disk) else NO_MANAGER)
                    raise Error(f"the request is withdrawn. {cause}")
        await asyncio.sleep(POLL)
    if disk and disk.spec.wipe != uid:
        raise Error("someone has withdrawn the request")
    if disk is None and not shown.metadata.deletion_timestamp:
        raise Error("its LocalDisk was deleted, so it is not known to be wiped")
    progress.update(bar, completed=100)
    return "wiped"


async def _forget(target: Target, client: Client, _: Progress) -> str:
    shown = target.disk

    async def unchanged() -> LocalDisk | None:
        live = await read(client, LocalDisk, shown.key)
        if live is None or live.metadata.uid != shown.metadata.uid:
            return None
        if fault(live) != fault(shown):
            raise Error(CHANGED)
        if live.status.holder:
            require_as_shown(live, shown)
        return live

    async def delete() -> None:
        if (live := await unchanged()) and not live.metadata.deletion_timestamp:
            await client.delete(live, if_unchanged=True)
        if live := await unchanged():
            await client.remove_finalizer(live, FINALIZER)

    await unchanged()
    # The LocalDisk goes last. Until then, a command that was killed can be run again.
    for volume in target.volumes:
        if origin(volume) and not is_bound(volume):
            await client.delete(volume, if_unchanged=True)
    await retry_on_conflict(delete)
    return "forgotten"
