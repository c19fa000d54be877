"""What tests of pools, adoption and `volumectl disks` do to a site."""

import asyncio
import contextlib

from tests.support.objects import claim, create
from volumectl import Conflict, Key, NotFound, find_condition
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim
from volumectl.controllers.local_disk.types import LocalDiskPool
from volumectl.testing import eventually


@contextlib.asynccontextmanager
async def answering(site):
    """Answers each probe of the site's samples, as their agent would."""

    async def answer():
        while True:
            for disk in await site.disks():
                if disk.status.probe_request not in ("", disk.status.probe_answer):
                    with contextlib.suppress(Conflict, NotFound):
                        await site.client.patch_status(disk, {"probeAnswer": disk.status.probe_request})
            await asyncio.sleep(0.1)

    task = asyncio.create_task(answer())
    try:
        yield
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


async def counts(site, pool, **expected):
    """The pool, once it has these numbers of disks, and none in any other state."""

    def numbers(it):
        states = ("free", "bound", "released", "failed", "pending")
        return {name: count.disks for name in states if (count := getattr(it.status, name)) and count.disks}

    return await eventually(
        lambda: site.client.get(LocalDiskPool, pool.key),
        lambda it: it.status.free and numbers(it) == expected,
    )


async def condition(site, obj, kind, until):
    async def read():
        return find_condition((await site.client.get(type(obj), obj.key)).status.conditions, kind)

    return await eventually(read, until)


async def volume_of(site, disk, phase="Available"):
    """The disk's volume, once it is in that phase and the manager has noted that."""

    async def read():
        status = (await site.disk(disk, lambda status: status.volume_name)).status
        volume = await site.client.get(PersistentVolume, Key("", status.volume_name))
        [use] = status.tenancy.volumes
        assert volume.status.phase == phase and use.uid == volume.metadata.uid
        assert use.free_since if phase == "Available" else bool(status.tenancy.user) == (phase == "Bound")
        return volume

    async def or_none():
        with contextlib.suppress(NotFound, ValueError):
            return await read()

    return await eventually(or_none, timeout=120)


async def ask_for(site, name, volume_name=None, mode="Block"):
    spec = {"storageClassName": site.hostname, "volumeMode": mode, "volumeName": volume_name or ""}
    made = await create(site.client, claim(site.namespace, name, "1Mi", **spec))
    return await site.client.get(PersistentVolumeClaim, Key.of(made))


async def bound(site, user):
    return await eventually(
        lambda: site.client.get(PersistentVolumeClaim, user.key), lambda it: it.status.phase == "Bound"
    )


async def use(site, disk, name):
    """A PersistentVolumeClaim that has the disk."""
    volume = await volume_of(site, disk)
    user = await bound(site, await ask_for(site, name, volume.metadata.name, volume.spec.volume_mode))
    await volume_of(site, disk, "Bound")
    return user


async def force_away(site, *objects):
    """As an uninstall does, or the loss of a cluster."""
    for each in objects:
        with contextlib.suppress(NotFound):
            await site.client.delete(each)
            await site.client.patch(each, {"metadata": {"finalizers": None}})
        await site.gone(each)
