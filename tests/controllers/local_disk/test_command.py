"""`volumectl disks` and its actions, with a real manager, a real agent and loop devices."""

import asyncio
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.controllers.local_disk.fleet import (
    answering,
    ask_for,
    bound,
    condition,
    counts,
    force_away,
    use,
    volume_of,
)
from tests.controllers.local_disk.test_lifecycle import dying_after_each_new_write, slow  # noqa: F401
from tests.controllers.local_disk.test_misfits import spoil  # noqa: F401
from tests.node.rig import MiB
from tests.support.docs import blocks
from tests.support.managers import process, settled
from tests.support.objects import create
from volumectl import Key
from volumectl.api.views import Node
from volumectl.cli import _disks_target, _disks_wipe, main
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskClaim
from volumectl.testing import eventually

PAGE = "docs/disks.md"


@pytest.fixture
def disks(control_plane, capsys, monkeypatch):
    """Runs the command. `answer` is typed at its question, after `meanwhile` has run."""
    monkeypatch.setattr(_disks_target, "PATIENCE", 150)

    async def run(*argv, answer="", meanwhile=None):
        loop = asyncio.get_running_loop()

        class Keyboard(io.StringIO):
            def readline(self):
                if meanwhile:
                    asyncio.run_coroutine_threadsafe(meanwhile(), loop).result(120)
                return super().readline()

        def command():
            words = [each.metadata.name if isinstance(each, LocalDisk) else each for each in argv]
            try:
                main(["disks", f"--kubeconfig={control_plane.kubeconfig}", *words])
            except SystemExit as end:
                return end.code
            return 0

        monkeypatch.setattr(sys, "stdin", Keyboard(answer))
        capsys.readouterr()
        code = await asyncio.to_thread(command)
        return SimpleNamespace(code=code, **capsys.readouterr()._asdict())

    return run


def refused(done, reason):
    assert done.code == 1 and reason in done.err, done


def succeeded(done, *words):
    assert done.code == 0 and all(each in done.out for each in words), done


async def format_as_ext4(device, label="old"):
    argv = ["mkfs.ext4", "-q", "-F", "-L", label, device.path]
    await asyncio.to_thread(subprocess.run, argv, check=True, timeout=120)


async def test_the_list_tells_who_has_or_had_each_disk(site, disks, control_plane):
    had, has = await site.sample("had", model="Big\x1b[31m Disk"), await site.sample("has", 2 << 30)
    await site.sample("system", 1 << 40, blank=False, signatures=["gpt"], usage="it holds data (gpt)")
    away = await site.sample("away", state="Inactive")
    pool, here = await site.pool("pool"), f"--node={site.name}"
    async with site.manager(), answering(site):
        await site.client.delete(await use(site, had, "old"))
        await use(site, has, "new")
        await counts(site, pool, bound=1, released=1)
    rows = [line.split() for line in (await disks(here, "--sort-by=size")).out.splitlines()]
    owner = f"pool/{pool.metadata.name}"
    assert [[*row[2:4], *row[5:9]] for row in rows] == [
        ["DEVICE", "SIZE", "PHASE", "CONTENTS", "OWNER", "PVC"],
        ["/dev/away", "1.0Gi", "Missing", "-", "-", "-"],
        ["/dev/had", "1.0Gi", "Released", "-", owner, f"{site.namespace}/old"],
        ["/dev/has", "2.0Gi", "Bound", "-", owner, f"{site.namespace}/new"],
        ["/dev/system", "1.0Ti", "InUse", "gpt", "-", "-"],
    ]
    wide = (await disks(here, "-o", "wide", "--no-headers", "-n", site.namespace)).out
    assert len(wide.splitlines()) == 2 and "\x1b" not in wide and "It keeps the data of the deleted" in wide
    [item] = json.loads((await disks(here, "--unused", "-o", "json")).out)["items"]
    assert (item["status"]["phase"], item["status"]["lastUser"]["name"]) == ("Released", "old")
    assert "no disk matches" in (await disks(here, "--unused=1d")).err
    for line in blocks(PAGE, "sh")[0].splitlines():
        succeeded(await disks(*shlex.split(line)[2:]))
    for argv in ["--sort-by=colour"], ["wipe"], ["wipe", "../x"], ["adopt", "--all", "x"], ["erase", "x"]:
        assert (await disks(*argv)).code == 2
    refused(await disks("wipe", "no-such-disk"), "no such LocalDisk")

    argv = [
        sys.executable,
        "-m",
        "volumectl",
        "disks",
        "-w",
        here,
        f"--kubeconfig={control_plane.kubeconfig}",
    ]
    async with process(*argv) as watch:
        await watch.prints("/dev/system")
        await site.client.delete(away)
        await watch.prints("/dev/away .* Deleted")
        await site.client.delete(await site.client.get(Node, Key("", site.name)))
        await watch.prints("/dev/has .* Missing")


async def test_a_second_hand_disk_is_shown_and_wiped_only_with_consent_to_what_is_on_it(
    site, devices, disks, monkeypatch
):
    device = devices.new()
    await format_as_ext4(device, "backup")
    async with site.manager(), site.agent(device):
        disk = await site.state(device, "InUse")
        refused(await disks("wipe", disk), "pass --yes")
        refused(await disks("wipe", disk, answer="y\n"), "nothing was changed")
        anew = await disks("wipe", disk, answer="wipe\n", meanwhile=lambda: format_as_ext4(device, "newer"))
        refused(anew, "has changed since it was shown")
        assert 'ext4 "backup"' in anew.out
        by_hand = await site.hand_made_volume("by-hand", device.path)
        refused(await disks("wipe", disk, "--yes"), "did not publish")
        await force_away(site, by_hand)

        with monkeypatch.context() as patched, open(device.path, "rb"):
            patched.setattr(_disks_wipe, "_BLOCKED_FOR", 0)
            refused(await disks("wipe", disk, "--yes"), "has it open")
        assert (await site.disk(disk)).spec.wipe == "" and devices.has(device, b"newer")

        succeeded(await disks("wipe", disk, answer="wipe\n"), 'ext4 "newer"', "wiped.")
        assert devices.is_zeroed(device)
        await site.state(disk, "Unclaimed")


async def test_the_disks_of_one_claim_are_reused_and_let_go_one_by_one(site, devices, disks):
    first, second, third = every = [devices.new() for _ in range(3)]
    async with site.manager(), site.agent(*every):
        claim = await site.ask("db", count=3, storageClassName=site.hostname, volumeMode="Block")
        leaver, _ = await use(site, first, "leaves"), await use(site, second, "stays")
        disk, old = await site.disk(first), await volume_of(site, first, "Bound")
        for device in first, second:
            devices.write(device, 4 * MiB, b"precious")
        refused(await disks("wipe", disk, "--yes"), "/leaves has it")
        refused(await disks("forget", disk, "--yes"), "/leaves has it")
        await site.client.delete(leaver)
        await volume_of(site, first, "Released")

        async def reuse():
            await site.edit(old, claimRef=None)
            await site.client.delete(await use(site, first, "next"))
            await volume_of(site, first, "Released")

        refused(await disks("wipe", disk, answer="wipe\n", meanwhile=reuse), "since it was shown")
        assert devices.has(first, b"precious")
        succeeded(await disks("wipe", disk, "--yes"), f"{site.namespace}/next", "wiped.")
        new = await volume_of(site, first)
        assert devices.is_zeroed(first) and new.spec.local.path != old.spec.local.path
        await site.claim("db", lambda status: new.metadata.name in status.volumes and not status.message)

        await site.client.delete(claim)
        kept, unused = await site.disk(second), await site.state(third, "Released")
        await site.claim("db", lambda status: status.disks == [kept.metadata.name])
        succeeded(await disks("wipe", unused, "--yes"), "no zeroing", "freed.")
        assert (await site.state(unused, "Unclaimed")).status.wipe is None
        await site.ask("next")
        assert (await site.claim("next")).status.disks == [unused.metadata.name]
        await site.state(unused, "Claimed")
        for action in "wipe", "adopt":
            refused(await disks(action, unused, "--yes"), "a use that Kubernetes does not see")
    assert devices.has(second, b"precious")


async def test_adopt_rescues_a_disk_from_its_pools_wipe_though_the_manager_dies_after_each_write(
    site, devices, disks
):
    device, deaths = devices.new(), []
    pool = await site.pool("pool", reclaimPolicy="Wipe")
    async with site.agent(device):
        async with site.manager():
            user = await use(site, device, "data")
            disk, old = await site.disk(device), await volume_of(site, device, "Bound")
            devices.write(device, 0, b"raw data")
            refused(await disks("adopt", disk, "--pvc=thief", "-n", site.namespace, "-y"), "/data has it")
            await site.client.delete(user)
            await site.disk(disk, lambda status: "wipes it at" in status.message)
            await ask_for(site, "formats", "no-such-volume", "Filesystem")
            refused(
                await disks("adopt", disk, "--pvc=formats", "-n", site.namespace, "-y"), "rather than format"
            )
        restored = await ask_for(site, "data", "its-name-in-the-backup")
        async with dying_after_each_new_write(site.manager, deaths):
            succeeded(await disks("adopt", disk, answer="adopt\n"), f"adopted by {site.namespace}/data")
            await counts(site, pool, bound=1)
            await site.disk(disk, lambda it: it.reclaim and it.reclaim.wipe_at is None)
        [volume] = await site.volumes()
        assert volume.belongs_to(restored) and volume.key != old.key
        assert Path(volume.spec.local.path).samefile(device.path) and devices.has(device, b"raw data")
    assert any("POST PersistentVolume" in each for each in deaths)


@pytest.mark.parametrize("volumes_survive", [True, False])
async def test_a_restored_claim_waits_for_its_own_disk(site, devices, disks, volumes_survive):
    device, spare = devices.new(), devices.new(16 * MiB)
    async with site.manager(), site.agent(device, spare):
        for each in device, spare:
            await site.state(each, "Unclaimed")
        await site.ask("db", storageClassName=site.hostname)
        user = await use(site, device, "data")
        await format_as_ext4(device)
        volume, claim = await volume_of(site, device, "Bound"), await site.claim("db")
    await force_away(site, claim, *await site.disks(), *(() if volumes_survive else (user, volume)))
    # From Git, where the volumes tell of its past, or else from a backup, which has its annotations.
    metadata = {
        "name": claim.metadata.name,
        "annotations": {} if volumes_survive else claim.metadata.annotations,
    }
    spec = {"nodeName": site.name, "storageClassName": site.hostname}
    head = {"apiVersion": "volumectl.io/v1alpha1", "kind": "LocalDiskClaim"}
    await create(site.client, {**head, "metadata": metadata, "spec": spec})
    claim = await site.client.get(LocalDiskClaim, claim.key)
    async with site.manager() as manager:
        async with site.agent(spare):
            await site.state(spare, "Unclaimed")
            await condition(site, claim, "Ready", lambda it: it and it.reason == "Restored")
            await settled(manager, 0.2)
        async with site.agent(device, spare):
            disk = await site.state(device, "InUse")
            if volumes_survive:
                await site.disk(disk, lambda status: status.last_user and "disks adopt" in status.message)
                succeeded(await disks("adopt", disk, "-y"), "adopted by")
            else:
                refused(await disks("adopt", disk, "-y"), "--pvc")
                terms = ["--pvc=data", "-n", site.namespace, f"--storage-class={site.hostname}"]
                succeeded(await disks("adopt", disk, *terms, "-y"), "reserved for")
                user = await bound(site, await ask_for(site, "data", mode="Filesystem"))
            again = await site.claim("db", lambda status: status.phase == "Bound" and not status.message)
            [now] = await site.volumes()
            assert (again.status.disks, again.status.volumes) == ([disk.metadata.name], [now.metadata.name])
            assert now.belongs_to(user) and (now.metadata.uid == volume.metadata.uid) == volumes_survive
            await eventually(lambda: Path(now.spec.local.path).exists())
            assert Path(now.spec.local.path).samefile(device.path)
            assert (await site.disk(spare)).status.holder is None


async def test_a_dead_disk_is_forgotten_and_a_sound_one_with_hidden_data_is_not(site, devices, disks):
    device = devices.new()
    await site.pool("pool")
    async with site.manager(), site.agent(device):
        await site.client.delete(await use(site, device, "data"))
        disk = await site.disk(device, lambda status: status.last_user)
        await site.edit(disk, release=disk.status.holder.uid)
        await site.state(disk, "Released")
        refused(await disks("forget", disk, "-y"), "may hold data")
        devices.unplug(device)
        await site.disk(disk, lambda status: status.state == "Inactive")
        refused(await disks("wipe", disk, "-y"), "disks forget")
        succeeded(await disks("forget", disk, answer="forget\n"), "If it returns", "forgotten.")
        assert disk.key not in [each.key for each in await site.disks()] and await site.volumes() == []


async def test_what_an_earlier_installation_left_is_published_again_or_can_be_wiped(site, devices, disks):
    used, spare = devices.new(), devices.new()
    pool = await site.pool("pool", reclaimPolicy="Wipe", wipeDelaySeconds=0)
    async with site.manager(), site.agent(used, spare):
        user, dead = await use(site, used, "data"), await volume_of(site, spare)
    await force_away(site, *await site.disks())
    devices.write(used, 4 * MiB, b"precious")
    await site.client.delete(user)
    async with site.manager() as manager, site.agent(used, spare):
        assert (await volume_of(site, spare)).key != dead.key
        disk = await site.state(used, "InUse")
        await eventually(site.volumes, lambda found: "Released" in [it.status.phase for it in found])
        await settled(manager, 0.2)
        refused(await disks("forget", disk, "-y"), "may hold data")
        assert devices.has(used, b"precious")
        succeeded(await disks("wipe", disk, "-y"), f"{site.namespace}/data", "wiped.")
        await counts(site, pool, free=2)
    assert devices.is_zeroed(used) and len(await site.volumes()) == 2


async def test_a_stranger_in_a_forgotten_disks_place_is_linked_to_no_old_volume(site, devices, disks):
    device = devices.new()
    async with site.manager() as manager, site.agent(device):
        await site.ask("db", storageClassName=site.hostname)
        link = Path((await volume_of(site, device)).spec.local.path)
        await use(site, device, "data")
        await format_as_ext4(device, "ours")
        disk = await site.disk(device, lambda status: status.signatures)
        devices.unplug(device)
        await site.disk(disk, lambda status: status.state == "Inactive")
        await format_as_ext4(SimpleNamespace(path=device.backing_file), "stranger")
        devices.plug(device, device.backing_file)
        await site.disk(disk, lambda status: "another disk" in status.identity_problem)
        succeeded(await disks("-y", "forget", disk), "forgotten.")
        await site.claim("db", lambda status: "disks adopt" in status.message)
        await settled(manager, 0.2)
        assert not link.is_symlink()
        succeeded(await disks("adopt", disk, "-y"), '"stranger"', "adopted by")
        await eventually(link.exists)


async def test_a_disk_whose_local_disk_was_deleted_by_mistake_is_forgotten_and_adopted(site, devices, disks):
    device = devices.new()
    await site.pool("pool")
    async with site.manager(), site.agent(device):
        user = await use(site, device, "data")
        devices.write(device, 0, b"precious")
        await site.client.delete(disk := await site.disk(device))
        await site.client.delete(user)
        await site.disk(disk, lambda status: status.last_user)
        refused(await disks("adopt", disk, "-y"), "disks forget")
        succeeded(await disks("forget", disk, "-y"), "If it returns", "forgotten.")
        await site.state(device, "InUse")
        terms = ["--pvc=data", "-n", site.namespace, f"--storage-class={site.hostname}", "--block"]
        succeeded(await disks("adopt", disk, *terms, "-y"), "reserved for")
    assert devices.has(device, b"precious")


async def test_a_wipe_that_has_begun_is_followed_again(site, devices, disks, slow):  # noqa: F811
    device = devices.new()
    devices.write(device, 0, b"second-hand")

    async def go_on():
        slow.go.set()

    async with site.manager(), site.agent(device):
        disk = await site.state(device, "InUse")
        succeeded(await disks("--no-wait", "wipe", disk, "-y"), "being wiped")
        for action in "adopt", "forget":
            refused(await disks(action, disk, "-y"), "its wipe has begun")
        succeeded(await disks("wipe", disk, answer="wipe\n", meanwhile=go_on), "begun already", "wiped.")
    assert slow.offsets == [*range(8)]


async def test_adopting_all_goes_past_a_disk_that_cannot_be_read(site, disks, spoil):  # noqa: F811
    await spoil(await site.sample("odd"))
    done = await disks("adopt", "--all", "-y")
    assert done.code == 0 and "left out odd-" in done.err, done
