"""Pools: which disks they take, and what becomes of a disk when it, its user or its pool goes."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tests.controllers.local_disk.conftest import HOSTNAME, Site
from tests.controllers.local_disk.fleet import (
    answering,
    ask_for,
    condition,
    counts,
    force_away,
    use,
    volume_of,
)
from tests.controllers.local_disk.test_lifecycle import dying_after_each_new_write
from tests.controllers.local_disk.test_misfits import CRD
from tests.node.rig import MiB
from tests.support.managers import settled, writes
from tests.support.objects import create, events_of
from tests.support.webhooks import Deny, webhook
from volumectl import Client, Key, Manager, Unstructured
from volumectl.api.views import Node, PersistentVolume
from volumectl.controllers import local_disk
from volumectl.controllers.local_disk._disks import _reconcile
from volumectl.controllers.local_disk.types import LocalDisk
from volumectl.testing import ControlPlane, eventually, install_operator

GiB = 1 << 30
AnyDisk = Unstructured.of("volumectl.io/v1alpha1", "LocalDisk", namespaced=False)
Role = Unstructured.of("rbac.authorization.k8s.io/v1", "ClusterRole", namespaced=False)


def storage_class(name):
    head = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}}
    return head | {"provisioner": "kubernetes.io/no-provisioner"}


async def holders(site):
    names = {it.metadata.name: it.status.holder.name for it in await site.disks() if it.status.holder}
    return {
        name.removesuffix(f"-{site.short}"): by.removesuffix(f"-{site.short}") for name, by in names.items()
    }


async def test_pools_share_out_the_blank_disks_that_fit_now_and_later_and_then_write_nothing(site):
    fits = {"type": "SSD", "model": "SAMSUNG MZ7"}
    await site.sample("a", **fits)
    await site.sample("hdd", **fits | {"type": "HDD"})
    await site.sample("other-make", **fits | {"model": "Crucial"})
    await site.sample("small", GiB - 1, **fits)
    await site.sample("large", 3 * GiB, **fits)
    await site.sample("stick", **fits, removable=True)
    await site.sample("full", **fits, blank=False)
    await site.sample("sick", **fits, health="Failed")
    await site.sample("reserved", spec={"reserved": True}, **fits)
    awaited = await site.sample("awaited", 9 * GiB, **fits)
    waiting = await site.ask("pair", count=2, minCapacity="9Gi")
    selector = {"minCapacity": "1Gi", "maxCapacity": "2Gi", "types": ["SSD"], "models": ["x", "samsung*"]}
    fast, rest = await site.pool("fast", diskSelector=selector), await site.pool("rest")
    async with site.manager(), answering(site):
        await counts(site, fast, free=1)
        await counts(site, rest, free=4)
        await site.disk(awaited, lambda status: f"the claim {waiting.metadata.name} waits" in status.message)
        await site.sample("later", 2 * GiB, **fits)
        await site.client.delete(waiting)
        assert (await counts(site, fast, free=2)).status.free.bytes == 3 * GiB
        await counts(site, rest, free=5)
        assert await holders(site) == dict.fromkeys(["a", "later"], "pool/fast") | dict.fromkeys(
            ["hdd", "other-make", "small", "large", "awaited"], "pool/rest"
        )

        claim = await site.ask("db", storageClassName=site.hostname)
        for each in fast, claim:
            await condition(site, each, "StorageClassMissing", lambda it: it and site.hostname in it.message)
        made = await create(site.client, storage_class(site.hostname))
        for each in fast, rest, claim:
            await condition(site, each, "StorageClassMissing", lambda it: it is None)
        await condition(site, fast, "Ready", lambda it: it.status == "True")
        for disk in await site.disks():
            if disk.status.holder:
                await volume_of(site, disk)
    async with site.manager() as manager:
        await settled(manager, 1.5)
        assert writes(manager) == 0
    await site.client.delete(made)


async def test_editing_or_deleting_a_pool_erases_nothing_and_takes_no_disk_from_its_user(site):
    spare, kept, left = [await site.sample(name) for name in ("spare", "kept", "left")]
    pool = await site.pool("pool")
    async with site.manager() as manager, answering(site):
        await use(site, kept, "stays")
        leaver = await use(site, left, "leaves")
        volume = await volume_of(site, left, "Bound")
        await site.client.patch(volume, {"metadata": {"labels": {"team": "shop"}}})
        await site.client.delete(leaver)
        await counts(site, pool, free=1, bound=1, released=1)
        user = (await site.disk(left)).status.last_user
        assert (user.namespace, user.name, user.labels) == (site.namespace, "leaves", {"team": "shop"})
        assert abs(datetime.now(UTC) - user.released_at) < timedelta(minutes=5)
        in_use = {each.metadata.uid for each in await site.volumes() if each.spec.claim_ref}

        await site.edit(pool, reclaimPolicy="Wipe", wipeDelaySeconds=0, volumeMode="Filesystem")
        await site.disk(kept, lambda status: status.reclaim)
        await eventually(lambda: volume_of(site, spare), lambda it: it.spec.volume_mode == "Filesystem")

        # A selector that cannot be understood must not count as one that selects nothing.
        await site.edit(pool, nodeSelector={"matchExpressions": [{"key": "a", "operator": "In"}]})
        await condition(
            site, pool, "Ready", lambda it: it.reason == "Invalid" and "needs values" in it.message
        )
        await settled(manager, 0.2)
        assert len(await site.volumes()) == 3

        await site.client.delete(pool)
        await site.state(spare, "Unclaimed")
        await site.disk(kept, lambda status: status.reclaim is None)
        heir = await site.pool("heir", reclaimPolicy="Wipe", wipeDelaySeconds=0)
        await counts(site, heir, free=1, bound=1)
        await settled(manager, 0.2)
    assert in_use < {each.metadata.uid for each in await site.volumes()}
    assert [each.spec.wipe for each in await site.disks()] == ["", "", ""]
    assert (await site.disk(left)).status.reclaim is None


async def test_a_disk_comes_back_wiped_though_the_manager_dies_after_each_write(site, devices):
    device, deaths = devices.new(), []
    await site.pool("pool", reclaimPolicy="Wipe", wipeDelaySeconds=1)
    async with dying_after_each_new_write(site.manager, deaths), site.agent(device):
        user = await use(site, device, "first")
        old = await volume_of(site, device, "Bound")
        await site.disk(device, lambda status: status.reclaim)
        devices.write(device, 4 * MiB, b"precious")
        await site.client.delete(user)
        await eventually(site.volumes, lambda found: [it for it in found if it.key != old.key], timeout=120)
        new = await volume_of(site, device)
    assert devices.is_zeroed(device) and new.spec.local.path != old.spec.local.path
    assert (await site.disk(device)).status.last_user is None
    for step in "wipeAt", "release", "DELETE PersistentVolume", "Released", "wipeApproval":
        assert any(step in each for each in deaths), deaths


async def test_a_wipe_is_asked_for_only_after_a_whole_delay_in_which_nothing_spoke_against_it(site):
    names = "due", "freed", "restored-pvc", "restored-disk", "overdue", "reserved"
    disks = due, freed, restored_pvc, restored_disk, overdue, reserved = [
        await site.sample(it) for it in names
    ]
    pool = await site.pool("pool", reclaimPolicy="Wipe")

    async def move_deadline(disk, ago):
        await site.client.patch_status(
            disk, {"reclaim": {"wipeAt": f"{datetime.now(UTC) - ago:%Y-%m-%dT%H:%M:%SZ}"}}
        )

    async def leave(disk, name):
        await site.client.delete(await use(site, disk, name))
        return await site.disk(disk, lambda status: "wipes it at" in status.message)

    async with site.manager() as manager, answering(site):
        before = await asyncio.gather(*map(leave, disks, names))
        deadline = before[0].status.reclaim.wipe_at
        assert timedelta(minutes=50) < deadline - datetime.now(UTC) < timedelta(minutes=61)
        await site.edit(pool, wipeDelaySeconds=3660)
        await site.disk(due, lambda status: status.reclaim.wipe_at == deadline + timedelta(minutes=1))
        await site.edit(pool, wipeDelaySeconds=0)
        await settled(manager, 0.3)
        assert (await site.disk(due)).status.reclaim.wipe_at == deadline + timedelta(minutes=1)

    await site.edit(await volume_of(site, freed, "Released"), claimRef=None)
    await ask_for(site, "restored-pvc", before[2].status.volume_name)
    backup = await site.client.get(AnyDisk, restored_disk.key)
    await force_away(site, restored_disk)
    metadata = {name: backup["metadata"][name] for name in ("name", "labels")}
    await create(site.client, {**backup, "metadata": metadata})
    restored_disk = await site.client.get(LocalDisk, restored_disk.key)
    await site.edit(reserved, reserved=True)
    await move_deadline(overdue, timedelta(hours=1))
    for disk in due, freed, restored_pvc, restored_disk, reserved:
        await move_deadline(disk, timedelta(seconds=1))
    async with site.manager():
        await site.disk(due, lambda it: it.claim_state == "Released" and it.wipe_request.phase == "Armed")
        await site.disk(freed, lambda status: status.reclaim.wipe_at is None)
        await site.disk(overdue, lambda status: status.reclaim.wipe_at > deadline)
        for disk in restored_pvc, restored_disk, reserved:
            await site.disk(disk, lambda status: status.reclaim is None)
    assert [each.key for each in await site.disks() if each.spec.wipe] == [due.key]


async def test_a_wipe_that_waits_for_its_agent_can_still_be_called_off(site):
    names = "reserved", "restored", "retained", "by-hand"
    reserved, restored, retained, by_hand = disks = [await site.sample(name) for name in names]
    pool = await site.pool("pool", reclaimPolicy="Wipe", wipeDelaySeconds=0)

    def is_armed(status):
        return status.wipe_request and status.wipe_request.phase == "Armed" and not status.volume_name

    async def leave(disk, name):
        await site.client.delete(await use(site, disk, name))
        return await site.disk(disk, lambda status: status.claim_state == "Released" and is_armed(status))

    async def called_off(disk):
        found = await site.disk(disk, lambda status: status.reclaim is None)
        assert (found.spec.wipe, found.status.wipe_approval) == ("", "")
        return found

    async with site.manager() as manager, answering(site):
        _, before, *_ = await asyncio.gather(*map(leave, disks, names))
        await site.edit(reserved, reserved=True)
        await called_off(reserved)
        await ask_for(site, "restored", before.status.reclaim.volume_name)
        asking = {"uid": before.spec.wipe, "phase": "Waiting", "request": "token"}
        await site.client.patch_status(restored, {"wipe": asking})
        await called_off(restored)
        await site.edit(pool, reclaimPolicy="Retain")
        await called_off(retained)
        await site.wipe(await called_off(by_hand))
        await site.disk(by_hand, is_armed)
        await settled(manager, 0.2)
    assert [each.key for each in await site.disks() if each.spec.wipe] == [by_hand.key]


async def test_a_free_volume_that_leads_nowhere_or_to_a_shared_disk_is_withdrawn(site, new_site, monkeypatch):
    wwn, imprint = f"wwn:naa.5{site.short}", {"marks": [], "attachment": "1"}
    async with site.manager(), answering(site):
        placed = await site.sample("placed", imprint=imprint)
        _, old = await site.publish("db")
        pulled, in_use = await site.sample("pulled"), await site.sample("in-use")
        shared = await site.sample("shared", identity=wwn)
        await site.pool("pool")
        await use(site, in_use, "data")
        strays = [await volume_of(site, each) for each in (pulled, shared)]
    await force_away(site, pulled, in_use, placed)
    await site.sample("placed", imprint=imprint, blank=False, signatures=["ext4"])
    await (await new_site()).sample("shared", identity=wwn)
    monkeypatch.setattr(_reconcile, "_RESTORE_TAKES", 2)
    async with site.manager(), answering(site):
        for each in *strays, old:
            await site.gone(each)
        await site.disk(placed, lambda status: "Not published" in status.message)
    assert [each.status.phase for each in await site.volumes()] == ["Bound"]


async def test_a_pools_wipe_that_has_begun_is_finished_whatever_becomes_of_the_pool(site):
    disk, pool = await site.sample("d"), await site.pool("pool", reclaimPolicy="Wipe", wipeDelaySeconds=0)
    async with site.manager(), answering(site):
        await site.client.delete(await use(site, disk, "data"))
        uid = (
            await site.disk(disk, lambda it: it.claim_state == "Released" and not it.volume_name)
        ).spec.wipe
        await site.client.patch_status(disk, {"wipe": {"uid": uid, "phase": "Wiping"}})
        await site.disk(disk, lambda status: status.reclaim is None)
        await site.client.delete(pool)
        await site.client.patch_status(disk, {"wipe": {"phase": "Waiting", "request": "again"}})
        await site.disk(disk, lambda status: status.wipe_approval == "again")


@pytest.mark.parametrize("by_place", [False, True])
async def test_a_used_disk_whose_local_disk_is_lost_goes_back_only_if_it_is_surely_the_same(site, by_place):
    facts = {"imprint": {"marks": [], "attachment": "1"}} if by_place else {"health": "Failed"}
    disk = await site.sample("d")
    async with site.manager(), answering(site):
        claim, volume = await site.publish("db")
        user = await use(site, disk, "data")
    await force_away(site, disk)
    disk = await site.sample("d", **facts)
    async with site.manager(), answering(site):
        holder = (await site.disk(disk, lambda status: status.holder and status.volume_name)).status.holder
        assert (holder.uid == claim.metadata.uid) != by_place
        await force_away(site, user, volume)
        await site.disk(disk, lambda status: "is not published again" in status.message)
    assert await site.volumes() == []


async def test_a_failed_disks_free_volume_is_withdrawn_until_it_is_back_and_its_user_is_warned(site):
    of_claim = await site.sample("of-claim")
    async with site.manager(), answering(site):
        await site.publish("db")
        pool = await site.pool("pool")
        gone, sick, unreadable, in_use = [
            await site.sample(name) for name in ("gone", "sick", "bad", "in-use")
        ]
        user = await use(site, in_use, "data")
        await counts(site, pool, free=3, bound=1)
        faults = [
            (of_claim, {"state": "Inactive"}),
            (gone, {"state": "Inactive"}),
            (sick, {"health": "Failed"}),
            (unreadable, {"readError": "I/O error", "blank": False}),
            (in_use, {"health": "Failed"}),
        ]
        for disk, fault in faults:
            await site.client.patch_status(disk, fault)
        await eventually(site.volumes, lambda found: [it.status.phase for it in found] == ["Bound"])
        await counts(site, pool, failed=4)
        assert "SMART" in (await site.event(user, "DiskFailed"))["message"]
        for disk, _ in faults:
            await site.client.patch_status(
                disk, {"state": "Active", "health": "Passed", "readError": None, "blank": True}
            )
        await eventually(site.volumes, lambda found: len(found) == 5)
        await counts(site, pool, free=3, bound=1)

        await site.client.patch_status(sick, {"blank": False, "signatures": ["xfs"]})
        await site.state(sick, "InUse")

        await site.client.delete(await site.client.get(Node, Key("", site.name)))
        await eventually(site.volumes, lambda found: [it.status.phase for it in found] == ["Bound"])
        await counts(site, pool, failed=1)
        await eventually(
            lambda: events_of(site.client, user, "DiskFailed"),
            lambda found: any("Node" in it["message"] for it in found),
        )


async def test_a_withdrawal_loses_to_a_binder_that_gets_there_first(site):
    disk, pool, manager = await site.sample("d"), await site.pool("pool"), site.manager()
    delete, users = manager.client.delete, []

    async def late(volume, **options):
        if not users:
            users.append(await site.use(volume))
        return await delete(volume, **options)

    manager.client.delete = late
    async with manager, answering(site):
        volume = await volume_of(site, disk)
        await site.client.delete(pool)
        await site.disk(disk, lambda status: status.tenancy.user and status.volume_name)
        await settled(manager, 0.2)
    live = await site.client.get(PersistentVolume, volume.key)
    assert live.belongs_to(users[0]) and not live.metadata.deletion_timestamp
    assert not (await site.disk(disk)).status.tenancy.unused


async def test_refused_writes_show_hold_up_no_other_disk_and_recover(site, control_plane, monkeypatch):
    monkeypatch.setattr(_reconcile, "_PUBLISH_RETRY", 1)
    refused, _, of_claim = (
        await site.sample("refused"),
        await site.sample("fine"),
        await site.sample("big", 2 * GiB),
    )
    claim = await site.ask("db", minCapacity="2Gi")
    pool, denies = await site.pool("pool"), True

    def admit(obj):
        name = obj["metadata"]["name"]
        is_volume = obj["kind"] == "PersistentVolume" and name.startswith(refused.metadata.name)
        if denies and (is_volume or (name == of_claim.metadata.name and "claimRef" in obj["spec"])):
            raise Deny("not on a Friday")

    async with (
        webhook(control_plane, site.namespace, ["persistentvolumes", "localdisks"], admit),
        site.manager(),
        answering(site),
    ):
        await counts(site, pool, free=1, pending=1)
        for each, reason in (pool, "PublishFailed"), (claim, "BindRefused"):
            await condition(site, each, "Ready", lambda it: it and "not on a Friday" in it.message)
            assert (await site.event(each, reason))["type"] == "Warning"
        denies = False
        await counts(site, pool, free=2)
        await site.claim("db")


async def test_claims_work_and_the_manager_is_ready_until_the_crds_and_rights_for_pools_come():
    declared = Manager("volumectl")
    local_disk.setup(declared)
    async with ControlPlane(controller_manager=False) as plane, Client(kubeconfig=plane.kubeconfig) as client:
        site = Site(client, "default", {"manager": await install_operator(plane, declared)}, "node")
        await client.delete(await client.get(CRD, Key("", "localdiskpools.volumectl.io")))
        schema = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties"
        pruned = [{"op": "remove", "path": f"{schema}/{name}"} for name in ("tenancy", "lastUser", "reclaim")]
        await client.patch(await client.get(CRD, Key("", "localdisks.volumectl.io")), pruned)
        [role] = [each for each in await client.list(Role) if "local-disk" in each["metadata"]["name"]]
        new = {"localdiskpools", "localdiskpools/status", "storageclasses", "persistentvolumeclaims"}
        await client.patch(role, {"rules": [it for it in role["rules"] if new.isdisjoint(it["resources"])]})
        metadata = {"name": site.name, "labels": {HOSTNAME: site.hostname}}
        await create(client, {"apiVersion": "v1", "kind": "Node", "metadata": metadata})
        disk = await site.sample("a")
        await site.sample("b", 2 * GiB)
        async with site.manager() as manager, answering(site):
            await site.publish("db")
            await settled(manager)
            assert manager.problems() == [] and (await site.disk(disk)).status.tenancy is None

            await install_operator(plane, declared)
            pool = await site.pool("pool")
            await eventually(lambda: counts(site, pool, free=1), timeout=120)
