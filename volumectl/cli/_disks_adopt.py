"""`volumectl disks adopt`: gives a disk back, with its data, to a new or restored claim."""

import argparse
import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rich.progress import Progress

from volumectl import Client, Error, Key, format_quantity, parse_quantity, to_json
from volumectl.api.views import PersistentVolumeClaim
from volumectl.cli._disks_target import (
    NO_MANAGER,
    PATIENCE,
    POLL,
    Proposal,
    Target,
    edit,
    list_disks,
    look,
    read,
    require_no_outside_use,
    until,
)
from volumectl.cli._output import byte_size
from volumectl.controllers.local_disk.internal import TrackedVolume, adoption_problem, is_bound, origin
from volumectl.controllers.local_disk.types import Adoption, LocalDisk


async def orphans(client: Client, volumes: Sequence[TrackedVolume]) -> list[str]:
    """The disks whose volume is bound and leads nowhere, as after a new installation."""
    links = {(made.disk, made.holder_uid) for each in filter(is_bound, volumes) if (made := origin(each))}
    disks = await list_disks(client, "volumectl disks adopt")
    kept = {(each.metadata.name, each.status.holder.uid) for each in disks if each.status.holder}
    return sorted({disk for disk, _ in links - kept})


async def propose_adoption(client: Client, target: Target, flags: argparse.Namespace) -> Proposal:
    if not target.has_node:
        raise Error("its Node is gone")
    target = replace(target, disk=await look(client, target.disk))
    disk, earlier = target.disk, next(filter(origin, target.volumes), None)
    await require_no_outside_use(client, disk)
    key = _user(client, target, earlier, flags)
    claim = await read(client, PersistentVolumeClaim, key)
    terms = claim.spec if claim else earlier.spec if earlier else None
    class_name = flags.storage_class or (terms.storage_class_name if terms else None)
    if not class_name:
        raise Error(f"nothing tells the class of the PVC {key}: pass --storage-class")
    is_block = flags.block or (terms is not None and terms.volume_mode == "Block")
    # A PVC that is yet to be restored will name the volume that it had.
    last = disk.status.last_user
    had = last.volume_name if last and Key(last.namespace, last.name) == key else ""
    wish = Adoption(
        disk_uid=disk.metadata.uid,
        namespace=key.namespace,
        name=key.name,
        storage_class_name=class_name,
        uid=claim.metadata.uid if claim else "",
        volume_name=(claim.spec.volume_name if claim else had) or None,
        volume_mode="Block" if is_block else "Filesystem",
    )
    if claim:
        await _require_fit(client, target, claim, wish)
    if problem := adoption_problem(disk, wish, target.volumes):
        raise Error(problem.replace("the mode Block", "--block"))
    effect = f"The PVC {key} gets it, with all that is on it{'' if claim else ', once that PVC is made'}."
    return Proposal(target, effect, partial(_adopt, disk, wish))


def _user(client: Client, target: Target, earlier: TrackedVolume | None, flags: argparse.Namespace) -> Key:
    if flags.pvc:
        return Key(flags.namespace or client.namespace, flags.pvc)
    last = (earlier.spec.claim_ref if earlier else None) or target.disk.status.last_user
    if last is None:
        raise Error("nothing tells whose it was: name a claim with --pvc")
    return Key(flags.namespace or last.namespace, last.name)


async def _require_fit(client: Client, target: Target, claim: PersistentVolumeClaim, wish: Adoption) -> None:
    """Refuse what the binder would refuse in silence."""
    spec, size, title = claim.spec, target.disk.status.capacity_bytes, f"the PVC {claim.key}"
    if claim.metadata.deletion_timestamp:
        raise Error(f"{title} is being deleted")
    is_elsewhere = spec.volume_name not in ("", *(each.metadata.name for each in target.volumes))
    other = await read(client, TrackedVolume, Key("", spec.volume_name)) if is_elsewhere else None
    if other:
        raise Error(
            f"{title} has the volume {spec.volume_name}. Delete that PVC, adopt, and then make it again"
        )
    if (spec.volume_mode, spec.storage_class_name or wish.storage_class_name) != (
        wish.volume_mode,
        wish.storage_class_name,
    ):
        raise Error(f"{title} has the mode {spec.volume_mode} and the class {spec.storage_class_name}")
    if spec.access_modes != ["ReadWriteOnce"]:
        raise Error(f"{title} must have the access mode ReadWriteOnce, and no other")
    if parse_quantity(asked := spec.resources.requests["storage"]) > size:
        raise Error(f"{title} asks for {asked}, and the disk has {byte_size(size)}")


async def _adopt(shown: LocalDisk, wish: Adoption, client: Client, _: Progress) -> str:
    key = Key(wish.namespace, wish.name)
    # A merge patch would keep the fields of an earlier request.
    whole = dict.fromkeys(["uid", "volumeName", "volumeMode"]) | to_json(wish)
    disk = await edit(client, shown, {"adopt": whole})
    try:
        disk = await until(client, disk, lambda it: it.spec.adopt is None, NO_MANAGER)
    except Error:
        message = (await client.get(LocalDisk, disk.key)).status.message
        raise Error(
            f"not done yet, and the request stands. {message} Are the manager and the agent running?"
        ) from None
    user = disk.status.tenancy.user if disk.status.tenancy else None
    if user is None or Key(user.namespace, user.name) != key or disk.status.claim_state != "Claimed":
        raise Error(f"the manager refused. `kubectl describe localdisk {disk.metadata.name}` says why")
    if not wish.uid:
        size = format_quantity(disk.status.capacity_bytes)
        terms = f"the class {wish.storage_class_name}, the mode {wish.volume_mode} and at most {size}"
        return f"reserved for {key}. Make that PVC with {terms}"
    for _try in range(int(PATIENCE / POLL)):
        claim = await client.get(PersistentVolumeClaim, key)
        if claim.spec.volume_name not in ("", user.volume_name):
            raise Error(
                f"the PVC {key} took {claim.spec.volume_name} meanwhile. Delete that PVC, and adopt again"
            )
        if claim.status.phase == "Bound":
            return f"adopted by {key}"
        await asyncio.sleep(POLL)
    raise Error(f"its volume {user.volume_name} is reserved for {key}, which has not bound it yet")
