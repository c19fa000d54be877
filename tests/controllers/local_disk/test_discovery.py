"""The agent on real loop devices."""

import os
import subprocess
import threading
from pathlib import Path

import pytest

from tests.node.rig import MiB
from tests.support.managers import metric, writes
from volumectl import ConfigError, Manager
from volumectl.controllers import local_disk
from volumectl.controllers.local_disk._agent import _looks, _reconcile, _sysfs
from volumectl.controllers.local_disk._names import LOOK
from volumectl.testing import eventually

UUID = "11111111-2222-3333-4444-555555555555"


def run(*argv, **options):
    subprocess.run(argv, check=True, timeout=60, capture_output=True, **options)


def reads(device):
    return int(Path("/sys/block", Path(device.path).name, "stat").read_text().split()[0])


def replace_disk(devices, device, *mkfs):
    """Put another disk in the same place, which for a loop device is its backing file. Returns the old."""
    devices.unplug(device)
    old = device.backing_file.read_bytes()
    device.backing_file.write_bytes(bytes(len(old)))
    if mkfs:
        run(*mkfs, device.backing_file)
    devices.plug(device, device.backing_file)
    return old


async def look(site, disk, token):
    await site.client.patch(disk, {"metadata": {"annotations": {LOOK: token}}})
    return (await site.disk(disk, lambda status: status.look_answer == token)).status


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Put a script in the place of a program."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def install(program, script):
        draft = tmp_path / "draft"
        draft.write_text(f"#!/bin/sh\n{script}\n")
        draft.chmod(0o755)
        return draft.replace(tmp_path / program)

    return install


async def test_only_a_provably_blank_disk_is_unclaimed_and_only_changes_are_written(site, devices, scans):
    blank, formatted, scrubbed, tail, held, read_only, left_out = (devices.new() for _ in range(7))
    for each in formatted, scrubbed:
        run("mkfs.ext4", "-q", each.path)
    run("wipefs", "--all", scrubbed.path)
    devices.write(tail, 8 * MiB - 1, b"x")
    devices.unplug(read_only)
    run("losetup", "--read-only", read_only.path, read_only.backing_file)
    with open(os.open(held.path, os.O_RDONLY | os.O_EXCL), "rb") as holder:
        async with site.manager(), site.agent(blank, formatted, scrubbed, tail, held, read_only) as agent:
            status = (await site.state(blank, "Unclaimed")).status
            assert (status.state, status.capacity_bytes, status.health) == ("Active", 8 * MiB, "Unknown")
            assert (await site.state(formatted, "InUse")).status.signatures == ["ext4"]
            for device, why in (scrubbed, "zeros"), (tail, "zeros"), (held, "held"), (read_only, "read-only"):
                assert why in (await site.state(device, "InUse")).status.message
            assert left_out.path not in [each.status.device_path for each in await site.disks()]
            before = writes(agent)
            await scans()
            assert writes(agent) == before

            holder.close()
            await site.state(held, "Unclaimed")
            blank.grow(16 * MiB)
            await site.disk(blank, lambda status: status.capacity_bytes == 16 * MiB)


async def test_globs_follow_links_and_never_lead_from_a_partition_to_its_disk(site, devices, tmp_path, scans):
    linked, parted = devices.new(), devices.new()
    run("sfdisk", "--no-reread", parted.path, input=b"label: gpt\n,\n")
    run("partx", "--update", parted.path)
    try:
        for name, target in ("a", linked.path), ("b", linked.path), ("c", f"{parted.path}p1"), ("d", "none"):
            (tmp_path / f"id-{name}").symlink_to(target)
        async with site.agent(tmp_path / "id-*"):
            disk = await site.disk(linked, lambda status: status.state)
            assert disk.status.links == [str(tmp_path / "id-a"), str(tmp_path / "id-b")]
            await scans()
            assert len(await site.disks()) == 1
        async with site.agent(parted):
            status = (await site.disk(parted, lambda status: status.state)).status
            assert ("gpt" in status.signatures, status.partitions) == (True, [f"{parted.path}p1"])
    finally:
        run("partx", "--delete", parted.path)


async def test_with_no_glob_it_touches_nothing_and_says_so(site, caplog):
    async with site.manager():
        disk = await site.disk(await site.sample("d"))
    async with site.agent() as agent:
        await eventually(lambda: "no --disk-include" in caplog.text)
    assert (writes(agent), await site.disk(disk)) == (0, disk)


@pytest.mark.parametrize("include", [["sd*"], [""], "/dev/none"])
def test_a_glob_that_is_no_absolute_path_is_refused(include):
    with pytest.raises(ConfigError, match="glob"):
        local_disk.setup_agent(Manager("volumectl"), node_name="a", include=include)


async def test_a_long_node_name_a_lost_label_and_a_deleted_object_are_all_mended(new_site, devices):
    site, device = await new_site(".".join(["x" * 60] * 3) + ".y"), devices.new()
    async with site.manager(), site.agent(device):
        first = await site.state(device, "Unclaimed")
        await site.client.delete(first)
        second = await eventually(lambda: site.disk(device), lambda it: it.metadata.uid != first.metadata.uid)
        assert second.key == first.key
        await site.client.patch(second, {"metadata": {"labels": None}})
        _, volume = await site.publish("db")
        assert Path(volume.spec.local.path).samefile(device.path)

        # Even one that was forced away comes back as its claim's.
        await site.client.delete(second)
        await site.client.patch(second, {"metadata": {"finalizers": None}})
        await site.disk(device, lambda it: it.claim_state == "Claimed" and it.volume_name)
        await eventually(Path(volume.spec.local.path).exists)


async def test_a_failed_scan_or_probe_changes_nothing(site, devices, monkeypatch, stand_in, scans, caplog):
    def fail(_):
        raise OSError("sysfs is away")

    device, later = devices.new(), devices.spare()
    async with site.manager(), site.agent(device, later):
        await site.state(device, "Unclaimed")
        await scans()  # A look that is still due would meet the broken wipefs below.
        before = await site.disk(device)
        with monkeypatch.context() as patch:
            patch.setattr(_sysfs, "size_of", fail)
            await scans()
        broken = stand_in("wipefs", "echo denied >&2; exit 1")
        devices.plug(later, later.backing_file)
        assert "wipefs failed: denied" in (await site.state(later, "InUse")).status.usage
        await scans()
        assert await site.disk(device) == before
        assert caplog.text.count("sysfs is away") == 1
        broken.unlink()
        await site.state(later, "Unclaimed")


async def test_a_hung_read_holds_up_no_other_disk_and_piles_up_no_threads(site, devices, monkeypatch, scans):
    hung, sound = devices.new(), devices.new()
    release, calls, inspect = threading.Event(), [], _looks.inspect

    def hang(device, **options):
        if device.path == hung.path:
            calls.append(device)
            release.wait(60)
        return inspect(device, **options)

    monkeypatch.setattr(_looks, "inspect", hang)
    monkeypatch.setattr(_looks, "_IO_TIMEOUT", 1)
    async with site.manager(), site.agent(hung, sound):
        await site.state(sound, "Unclaimed")
        assert "no answer within" in (await site.state(hung, "InUse")).status.usage
        await scans()
        assert len(calls) == 1
        release.set()
        await site.state(hung, "Unclaimed")


async def test_a_disk_that_fails_smart_stays_refused(site, devices, stand_in, monkeypatch, scans):
    monkeypatch.setattr(_looks, "_HEALTH_PERIOD", 0)
    stand_in("smartctl", """echo '{"smart_status": {"passed": false}}'; exit 8""")
    device = devices.new()
    async with site.manager(), site.agent(device):
        await site.ask("db")
        await site.claim("db", lambda status: "SMART" in status.message)
        stand_in("smartctl", "echo garbage")
        await scans()
        assert (await site.disk(device)).status.health == "Failed"


async def test_twins_and_a_disk_with_no_identity_are_listed_but_never_offered(site, devices, tmp_path):
    one, twin, nameless = devices.new(), devices.spare(), devices.spare()
    devices.plug(twin, one.backing_file)
    (tmp_path / "unlinked").write_bytes(bytes(MiB))
    devices.plug(nameless, tmp_path / "unlinked")
    (tmp_path / "unlinked").unlink()
    async with site.manager(), site.agent(one, twin, nameless):
        await site.ask("db")
        await site.claim("db", lambda it: it.message.count("same identity") == 2 and "no WWN" in it.message)
        devices.unplug(twin)
        await site.claim("db")


async def test_a_disk_at_rest_is_not_read_until_it_is_written_asked_for_or_to_be_published(
    site, devices, scans
):
    blank, used = devices.new(), devices.new()
    # As udev would. Counters that are all zero look like those of a driver that keeps none.
    Path(blank.path).read_bytes()
    run("mkfs.ext4", "-q", "-L", "old\x1b[2J", "-U", UUID, used.path)
    async with site.manager(), site.agent(blank, used):
        disk = await site.state(blank, "Unclaimed")
        assert (await site.state(used, "InUse")).status.contents == [f'ext4 "old?[2J" {UUID}']
        before = reads(blank), reads(used)
        await scans()
        assert (reads(blank), reads(used)) == before

        devices.write(blank, 0, b"x")
        await site.state(blank, "InUse")
        devices.write(blank, 0, b"\0")
        await site.state(blank, "Unclaimed")

        # The kernel counts none of these writes, as with a disk that another machine is cabled to.
        await scans()
        with blank.backing_file.open("r+b", buffering=0) as behind:
            behind.write(b"x")
            assert not (await look(site, disk, "1")).blank
            os.pwrite(behind.fileno(), b"\0", 0)
            assert (await look(site, disk, "2")).blank
            os.pwrite(behind.fileno(), b"x", 0)
        await site.ask("db", storageClassName=site.hostname)
        await site.claim("db", lambda status: "it had nothing, and has data" in status.message)
        assert await site.volumes() == []


async def test_a_busy_disk_is_read_less_and_less_often(devices):
    device, looks = devices.new(), _looks.Looks(scan_period=3600)
    counts = []
    for _ in range(4):
        devices.write(device, 4 * MiB, b"x")
        [found] = _sysfs.Inventory([device.path]).scan()
        await looks.take("disk", found, frozenset({"new"}), exclusive=False, thorough=False)
        counts.append(looks._records["disk"].read_at)
    assert counts[0] < counts[1] == counts[2] == counts[3]


async def test_a_disk_that_can_no_longer_be_read_is_not_offered_and_says_why(site, devices, stand_in):
    stand_in("smartctl", """echo '{"smart_status": {"passed": true}}'""")
    device = devices.new()
    async with site.manager(), site.agent(device):
        disk = await site.state(device, "Unclaimed")
        stand_in("smartctl", "exit 2")
        broken = stand_in("wipefs", "echo Input/output error >&2; exit 1")
        status = await look(site, disk, "1")
        assert (status.blank, status.health, "Input/output" in status.read_error) == (False, "Unknown", True)
        await site.ask("db")
        await site.claim("db", lambda status: "it cannot be read" in status.message)
        broken.unlink()
        await site.claim("db")


async def test_another_disk_in_the_place_of_a_held_one_is_neither_linked_nor_wiped(site, devices, scans):
    device = devices.new()
    async with site.manager():
        async with site.agent(device):
            claim, volume = await site.publish("db")
            disk, path = await site.disk(device), Path(volume.spec.local.path)
        # Its tenant may put on it what it likes, also while the agent is down.
        run("mkfs.ext4", "-q", "-U", UUID, device.path)
        async with site.agent(device):
            await site.disk(disk, lambda status: status.imprint.marks == [f"ext4:{UUID}"])
            assert path.samefile(device.path)

        ours = replace_disk(devices, device, "mkfs.ext4", "-q")
        theirs = device.backing_file.read_bytes()
        async with site.agent(device):
            await site.claim("db", lambda status: f"in its place: it had ext4:{UUID}" in status.message)
            assert not path.is_symlink()
            await site.client.delete(claim)
            await site.wipe(await site.state(disk, "Released"))
            await site.disk(disk, lambda status: status.wipe and "in its place" in status.wipe.message)
            await scans()
            assert device.backing_file.read_bytes() == theirs

            replace_disk(devices, device)
            await site.disk(disk, lambda status: status.wipe.message.endswith("has nothing"))
            devices.unplug(device)
            device.backing_file.write_bytes(ours)
            devices.plug(device, device.backing_file)
            await site.state(disk, "Unclaimed")
    assert devices.is_zeroed(device)


async def test_a_wipe_looks_afresh_and_spares_data_that_this_node_did_not_write(site, devices):
    device = devices.new()
    async with site.agent(device):
        async with site.manager():
            disk = await site.released(device)
        await site.wipe(disk)
        await site.disk(disk, lambda status: status.wipe and status.wipe.request)
        # The second is newer than every write, whenever the last scan was.
        for token in "12":
            await look(site, disk, token)
        with device.backing_file.open("r+b") as behind:
            behind.write(b"a stranger's")
        async with site.manager():
            await site.disk(disk, lambda status: "in its place" in status.wipe.message)
    assert devices.has(device, b"a stranger's")


async def test_fields_that_an_older_crd_drops_are_not_sent_at_every_scan(site, devices, scans, monkeypatch):
    monkeypatch.setattr(_reconcile, "_RESEND_PRUNED_AFTER", 3600)
    device = devices.new()
    run("mkfs.ext4", "-q", device.path)
    agent = site.agent(device)
    patch_status = agent.client.patch_status

    # The CRD is shared with other tests, so the fields are dropped on their way to it.
    def pruning(disk, patch, **options):
        return patch_status(disk, {**patch, "imprint": None, "contents": None}, **options)

    monkeypatch.setattr(agent.client, "patch_status", pruning)
    async with agent:
        assert (await site.disk(device, lambda status: status.signatures)).status.contents == []
        await scans()
        await scans()
        assert metric(agent, "rest_client_requests_total", method="PATCH", code="200") == 1
