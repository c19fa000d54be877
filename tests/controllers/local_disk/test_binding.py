"""The manager alone, on LocalDisks with no device behind them."""

import asyncio

import pytest

from tests.support.managers import settled, writes
from volumectl import Invalid, Key, ServerError, find_condition
from volumectl.api.views import Node
from volumectl.controllers.local_disk import _live, _protocol
from volumectl.controllers.local_disk._disks import _reconcile
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskClaim, published_disk
from volumectl.testing import eventually

GiB = 1 << 30


async def answer_probe(site, disk, **findings):
    asked = await site.disk(disk, lambda status: status.probe_request != status.probe_answer)
    await site.client.patch_status(asked, {"probeAnswer": asked.status.probe_request, **findings})
    return asked.status.probe_request


async def test_a_claim_takes_the_smallest_disks_that_fit_and_then_nothing_is_written(site):
    disks = {size: await site.sample(f"d{size}", size * GiB, type="SSD") for size in (4, 1, 3, 2)}
    async with site.manager() as manager:
        await site.disk(disks[2])
        await settled(manager, 0.2)
        await site.ask("db", count=2, minCapacity="1.5Gi", diskType="SSD")
        bound = await site.claim("db", lambda status: status.phase == "Bound" and not status.message)
        assert bound.status.disks == [disks[2].metadata.name, disks[3].metadata.name]
        assert find_condition(bound.status.conditions, "Ready").status == "True"
        claimed = await site.state(disks[2], "Claimed")
        assert claimed.spec.claim_ref.uid == claimed.status.holder.uid == bound.metadata.uid
    async with site.manager() as manager:
        await settled(manager)
        assert writes(manager) == 0


async def test_a_pending_claim_holds_nothing_and_says_why_each_disk_was_refused(site):
    free = await site.sample("free")
    reserved = await site.sample("reserved", spec={"reserved": True})
    await site.sample("full", blank=False, usage="it holds data (xfs)")
    await site.sample("sick", health="Failed")
    await site.sample("away", state="Inactive")
    await site.sample("small", 1 << 20)
    async with site.manager():
        await site.ask("pair", count=2, minCapacity="1Gi")
        pending = await site.claim("pair", lambda status: status.message.startswith("Found 1 of 2"))
        assert pending.status.phase == "Pending"
        for name, reason in {
            "reserved": "it is reserved",
            "full": "it holds data (xfs)",
            "sick": "it fails its SMART",
            "away": "it is inactive",
            "small": "it has 1Mi, less than 1Gi",
        }.items():
            assert f"{site.key(name).name}: {reason}" in pending.status.message
        assert (await site.state(free, "Unclaimed")).spec.claim_ref is None
        await site.edit(reserved, reserved=False)
        assert (await site.claim("pair")).status.disks == [free.metadata.name, reserved.metadata.name]


async def test_racing_claims_under_two_managers_never_share_a_disk(site):
    for number in range(5):
        await site.sample(f"d{number}")
    async with site.manager() as one, site.manager() as other:
        claims = await asyncio.gather(*(site.ask(f"c{number}", count=2) for number in range(5)))

        async def check():
            live = [await site.client.get(LocalDiskClaim, each.key) for each in claims]
            listed = [(disk, each.metadata.uid) for each in live for disk in each.status.disks]
            disks = await site.disks()
            held = [(each.metadata.name, each.status.holder.uid) for each in disks if each.status.holder]
            assert len(listed) == 4 and sorted(listed) == sorted(held)
            assert sum(each.spec.claim_ref is not None for each in disks) == 4
            return True

        await eventually(check)
        await asyncio.gather(settled(one), settled(other))
        await check()


@pytest.mark.parametrize("deleted", [False, True])
async def test_half_a_bind_is_given_back_when_it_cannot_be_finished(site, deleted):
    half = await site.ask("half", count=2)
    disk = await site.sample("d", spec={"claimRef": {"name": half.metadata.name, "uid": half.metadata.uid}})
    if deleted:
        await site.client.add_finalizer(half, "volumectl.io/local-disk")
        await site.client.delete(half)
    async with site.manager():
        await site.ask("whole")
        assert (await site.claim("whole")).status.disks == [disk.metadata.name]


async def test_a_claim_ref_set_by_hand_claims_and_its_removal_releases(site):
    disk, full = await site.sample("d"), await site.sample("full", blank=False)
    async with site.manager():
        await site.state(disk, "Unclaimed")
        await site.state(full, "InUse")
        await site.edit(full, claimRef={"name": "ceph"})
        # A wipe request that is in place already must not fit the new holder.
        await site.edit(disk, claimRef={"name": "ceph", "uid": "abc"}, wipe="abc")
        assert (await site.state(disk, "Claimed")).status.holder.uid not in ("", "abc")
        await site.edit(disk, claimRef=None)
        await site.disk(disk, lambda it: it.claim_state == "Released" and "is ignored" in it.message)
        assert (await site.disk(full)).status.claim_state == "InUse"


async def test_editing_claim_ref_never_frees_a_disk(site):
    disk = await site.sample("d")
    async with site.manager() as manager:
        first = await site.ask("first")
        await site.state(disk, "Claimed")
        second = await site.ask("second")
        for reference in None, {"name": second.metadata.name, "uid": second.metadata.uid}:
            await site.edit(disk, claimRef=reference)
            await eventually(
                lambda: site.client.get(LocalDisk, disk.key),
                lambda it: it.spec.claim_ref and it.spec.claim_ref.uid == first.metadata.uid,
            )
        await site.event(disk, "ClaimRefRestored")
        await site.client.delete(first)
        await site.state(disk, "Released")
        await site.edit(disk, claimRef=None)
        await site.client.delete(disk)
        await settled(manager)
        assert (await site.disk(disk)).status.claim_state == "Released"
        assert "released, and not wiped" in (await site.claim("second", bool)).status.message


async def test_a_failed_status_write_gives_a_warning_and_a_retry(site, monkeypatch):
    disk = await site.sample("d", spec={"claimRef": {"name": "ceph"}})
    failures = [ServerError("etcd is down", code=500)]

    async def write_status(*args):
        if failures:
            raise failures.pop()
        return await _protocol.write_status(*args)

    monkeypatch.setattr(_reconcile, "write_status", write_status)
    async with site.manager():
        event = await site.event(disk, "UpdateStatusFail")
        assert event["type"] == "Warning" and "etcd is down" in event["message"]
        await site.state(disk, "Claimed")


async def test_the_schema_refuses_what_cannot_work(site):
    disk = await site.sample("d")
    for spec in [
        {"count": 0},
        {"minCapacity": "1 GB"},
        {"minCapacity": -1},
        {"diskType": "tape"},
        {"storageClassName": "Not A Name"},
        {"volumeMode": "Block", "fsType": "xfs"},
    ]:
        with pytest.raises(Invalid, match=list(spec)[-1]):
            await site.ask("bad", **spec)
    async with site.manager():
        edited = await site.ask("db", minCapacity="2Gi")
        await site.claim("db", lambda status: status.phase == "Pending")
        await site.edit(edited, minCapacity=GiB)
        await site.claim("db")
        with pytest.raises(Invalid, match="Bound claim cannot be changed"):
            await site.edit(edited, count=2)
        with pytest.raises(Invalid, match="nodeName cannot be changed"):
            await site.edit(disk, nodeName="elsewhere")


async def test_only_an_answer_to_this_managers_question_publishes(site):
    disk = await site.sample("d")
    async with site.manager():
        await site.ask("db", storageClassName=site.hostname, fsType="xfs")
        await site.disk(disk, lambda status: status.probe_request)
    stale = await answer_probe(site, disk)
    async with site.manager():
        await site.disk(disk, lambda status: status.probe_request != stale)
        assert await site.volumes() == []
        await answer_probe(site, disk)
        _, volume = await site.published("db")
    assert published_disk(volume) == disk.metadata.name
    assert (volume.spec.capacity, volume.spec.persistent_volume_reclaim_policy) == (
        {"storage": "1Gi"},
        "Retain",
    )
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [site.hostname]}
    assert volume.spec.node_affinity == {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}


async def test_a_volume_that_cannot_be_made_is_reported_and_not_tried_in_a_loop(site, monkeypatch):
    monkeypatch.setattr(_reconcile, "_PUBLISH_RETRY", 3600)
    disk = await site.sample("d", 0)
    async with site.manager() as manager:
        claim = await site.ask("db", storageClassName=site.hostname)
        answered = await answer_probe(site, disk)
        await site.event(claim, "PublishFailed")
        await site.claim("db", lambda status: "must be greater than zero" in status.message)
        await settled(manager, 0.2)
        assert (await site.disk(disk)).status.probe_request == answered


async def test_a_volume_that_could_not_be_made_is_tried_again_after_a_new_probe(site, monkeypatch):
    monkeypatch.setattr(_reconcile, "_PUBLISH_RETRY", 0.5)
    disk = await site.sample("d")
    async with site.manager():
        claim = await site.ask("db", storageClassName=site.hostname)
        await answer_probe(site, disk, capacityBytes=0)
        await site.event(claim, "PublishFailed")
        await answer_probe(site, disk, capacityBytes=GiB)
        await site.published("db")


async def test_a_deleted_volume_is_not_published_again(site):
    disk = await site.sample("d")
    async with site.manager():
        await site.ask("db", storageClassName=site.hostname)
        await answer_probe(site, disk)
        _, volume = await site.published("db")
        await site.client.delete(volume)
        await site.claim("db", lambda status: "is not published again" in status.message)
        assert await site.volumes() == []


async def test_a_claim_that_lost_its_finalizer_leaves_no_volume_for_others_to_bind(site):
    disk = await site.sample("d")
    async with site.manager():
        await site.ask("db", storageClassName=site.hostname)
        await answer_probe(site, disk)
        claim, volume = await site.published("db")
    await site.client.patch_status(disk, {"volumeName": None})
    await site.client.patch(claim, {"metadata": {"finalizers": None}})
    await site.client.delete(claim)
    async with site.manager():
        await site.state(disk, "Released")
        await site.gone(volume)


async def test_claims_and_disks_of_a_deleted_node_can_be_deleted_and_a_bound_volume_stays(site):
    disk = await site.sample("d")
    async with site.manager():
        await site.ask("db", storageClassName=site.hostname, volumeMode="Block")
        await answer_probe(site, disk)
        claim, volume = await site.published("db")
        await site.use(volume)
        await site.client.delete(claim)
        await site.client.delete(disk)
        await site.claim("db", lambda status: "still bound" in status.message)
        await site.client.delete(await site.client.get(Node, Key("", site.name)))
        await site.gone(claim)
        await site.gone(disk)
        assert [each.metadata.deletion_timestamp for each in await site.volumes()] == [None]


async def test_a_blank_disk_that_a_hand_made_volume_names_is_in_use(site):
    disk = await site.sample("d", links=["/dev/disk/by-id/ata-x"])
    await site.hand_made_volume("elsewhere", "/dev/d", hostname="another-node")
    here = await site.hand_made_volume("here", "/dev/disk//by-id/ata-x")
    async with site.manager():
        await site.ask("db")
        await site.state(disk, "InUse")
        await site.claim("db", lambda status: f"{site.key('here').name} names it" in status.message)
        await site.client.delete(here)
        await site.claim("db")


async def test_a_serial_may_repeat_on_two_nodes_but_a_wwn_may_not(site, new_site):
    other, wwn = await new_site(), f"wwn:naa.5{site.short}"
    unique = await site.sample("a", 2 * GiB, identity="serial:x")
    shared = await site.sample("b", identity=wwn)
    untouched = await other.sample("a", identity="serial:x")
    twin = await other.sample("b", identity=wwn)
    async with site.manager():
        await site.ask("db")
        assert (await site.claim("db")).status.disks == [unique.metadata.name]
        await site.disk(shared, lambda status: f"{other.name} has a disk with the same WWN" in status.message)
        await site.client.delete(twin)
        await site.disk(shared, lambda status: not status.message)
    assert await site.client.get(LocalDisk, untouched.key) == untouched


async def test_a_failed_read_before_publishing_is_not_tried_in_a_loop(site, monkeypatch):
    async def naming(*args):
        raise ServerError("etcd is down", code=500)

    monkeypatch.setattr(_reconcile, "_PUBLISH_RETRY", 3600)
    disk = await site.sample("d")
    async with site.manager() as manager:
        await site.ask("db", storageClassName=site.hostname)
        await site.disk(disk, lambda status: status.probe_request)
        monkeypatch.setattr(_live.VolumeLists, "naming", naming)
        answered = await answer_probe(site, disk)
        await site.disk(disk, lambda it: "etcd is down" in it.message or it.probe_request != answered)
        await settled(manager, 0.2)
        assert (await site.disk(disk)).status.probe_request == answered
