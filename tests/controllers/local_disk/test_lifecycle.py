"""Manager and agent together, on real loop devices: publish, release and wipe."""

import asyncio
import contextlib
import json
import os
import signal
import threading
from pathlib import Path

import pytest

from tests.node.rig import MiB
from tests.support.managers import manager_process, settled
from volumectl import TransportError
from volumectl.controllers.local_disk._agent import _wipe
from volumectl.testing import eventually


def waiting_for(text):
    return lambda status: status.wipe and status.wipe.phase == "Waiting" and text in status.wipe.message


async def whole_life(site, devices, device):
    first, volume = await site.publish("first")
    path = Path(volume.spec.local.path)
    await eventually(path.exists)
    assert path.samefile(device.path)
    used = await site.use(volume)
    devices.write(device, 4 * MiB, b"precious")

    await site.client.delete(first)
    await site.claim("first", lambda status: "still bound" in status.message)
    assert (await site.disk(device)).status.claim_state == "Claimed"
    await site.client.delete(used)
    await site.gone(first)
    released = await site.state(device, "Released")
    assert await site.volumes() == []

    await site.ask("second", storageClassName=site.hostname, minCapacity="8Mi")
    await site.claim("second", lambda status: "not wiped" in status.message)
    assert devices.has(device, b"precious")
    await site.wipe(released)
    second, volume = await site.published("second")
    assert second.status.disks == [released.metadata.name]
    assert devices.is_zeroed(device) and not path.is_symlink()
    return second


async def test_a_disk_is_published_released_wiped_and_an_old_request_spares_the_next_tenant(
    site, devices, scans
):
    device = devices.new()
    async with site.manager(), site.agent(device):
        second = await whole_life(site, devices, device)
        devices.write(device, 0, b"the next tenant")
        await site.client.delete(second)
        released = await site.state(device, "Released")
        old_request = released.spec.wipe
        await site.edit(released, wipe=None)
        await site.edit(released, wipe=old_request)
        await scans()
        assert devices.has(device, b"the next tenant")

        # A LocalDisk that is being deleted goes once it is wiped, and is found again.
        await site.client.delete(released)
        await site.wipe(released)
        await eventually(lambda: site.disk(device), lambda it: it.metadata.uid != released.metadata.uid)
        assert (await site.state(device, "Unclaimed")).metadata.finalizers == []


@contextlib.asynccontextmanager
async def dying_after_each_new_write(make, deaths):
    """Run managers in a row. Each loses its memory just after a kind of write that none has made before."""

    async def one_life():
        manager, dead = make(), asyncio.Event()
        write = manager.client.internal.send

        async def mortal(request):
            if request.changes is None:
                return await write(request)
            if dead.is_set():
                raise TransportError("dead", sent=False)
            answer, resource = await write(request), request.changes.resource
            step = f"{request.method} {resource.kind} {shape(json.loads(request.body))}"
            if resource.kind != "Event" and step not in deaths:
                deaths.append(step)
                dead.set()
                raise TransportError("dead")
            return answer

        manager.client.internal.send = mortal
        async with manager:
            await dead.wait()

    async def lives():
        while True:
            await one_life()

    task = asyncio.create_task(lives())
    try:
        yield
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


def shape(body, name=""):
    if isinstance(body, dict):
        return {key: shape(value, key) for key, value in body.items()}
    return body if name in ("phase", "claimState") else bool(body)


async def test_it_ends_right_when_either_side_dies_after_each_write(site, devices):
    device, manager_deaths, agent_deaths = devices.new(), [], []
    async with (
        dying_after_each_new_write(site.manager, manager_deaths),
        dying_after_each_new_write(lambda: site.agent(device), agent_deaths),
    ):
        await whole_life(site, devices, device)
    for step in "claimRef", "Bound", "Claimed", "POST PersistentVolume", "Released", "wipeApproval":
        assert any(step in each for each in manager_deaths), manager_deaths
    for step in "POST LocalDisk", "probeAnswer", "Waiting", "Wiping", "Done":
        assert any(step in each for each in agent_deaths), agent_deaths


async def test_a_crash_in_mid_bind_takes_no_extra_disk(site):
    for name in "abcd":
        await site.sample(name)
    async with dying_after_each_new_write(site.manager, []):
        await site.ask("pair", count=2)
        bound = await site.claim("pair", lambda status: status.phase == "Bound" and not status.message)
    assert [each.metadata.name for each in await site.disks() if each.spec.claim_ref] == bound.status.disks


async def test_a_disk_that_was_written_or_opened_since_the_last_scan_is_not_published(site, devices):
    device = devices.new()
    async with site.manager():
        async with site.agent(device):
            await site.state(device, "Unclaimed")
        devices.write(device, 0, b"x")
        await site.ask("db", storageClassName=site.hostname)
        await site.claim("db", lambda status: "Waiting for the agent" in status.message)
        async with site.agent(device):
            await site.claim("db", lambda status: "not all zeros" in status.message)
            with open(device.path, "rb"):
                devices.write(device, 0, b"\0")
                await site.claim("db", lambda status: f"process {os.getpid()} has it open" in status.message)
                assert await site.volumes() == []
            await site.published("db")


async def test_the_link_follows_its_disk_through_a_rename_and_goes_while_it_has_a_twin(site, devices, scans):
    device, renamed, twin = devices.new(), devices.spare(), devices.spare()
    async with site.manager(), site.agent(device, renamed):
        disk = await site.disk(device)
        _, volume = await site.publish("db")
        path = Path(volume.spec.local.path)
        devices.unplug(device)
        inactive = await site.disk(disk, lambda status: status.state == "Inactive")
        assert (inactive.status.claim_state, path.is_symlink()) == ("Claimed", False)
        await site.claim("db", lambda status: "inactive" in status.message)

        devices.plug(device, renamed.backing_file)
        devices.plug(renamed, device.backing_file)
        await site.disk(disk, lambda status: (status.state, status.device_path) == ("Active", renamed.path))
        assert path.samefile(renamed.path)

        devices.plug(twin, device.backing_file)
        await site.disk(disk, lambda status: status.identity_problem)
        assert not path.is_symlink()


async def test_a_killed_agent_leaves_a_link_that_leads_nowhere(site, devices):
    device, other = devices.new(), devices.spare()
    flags = ["--controllers=disk-agent", f"--node-name={site.name}"]
    flags += [f"--disk-include={each.path}" for each in (device, other)]
    async with site.manager():
        async with manager_process(site.agent_kubeconfig, *flags) as agent:
            _, volume = await site.publish("db")
            path = Path(volume.spec.local.path)
            assert path.samefile(device.path)
            agent.signal(signal.SIGKILL)
            await agent.wait()
        devices.unplug(device)
        devices.plug(device, other.backing_file)
        devices.plug(other, device.backing_file)
        assert path.is_symlink() and not path.exists()
        async with site.agent(device, other):
            await eventually(path.exists)
            assert path.samefile(other.path)


async def test_a_wipe_waits_for_every_user_of_the_disk(site, devices, scans):
    device, upper = devices.new(), devices.spare()
    async with site.manager(), site.agent(device, upper), contextlib.AsyncExitStack() as users:
        disk = await site.released(device)
        await site.edit(disk, wipe="someone-elses")
        assert disk.status.holder.uid in (await site.event(disk, "WipeRefused"))["message"]

        volume = await site.hand_made_volume("rescue", device.path)
        await site.wipe(disk)
        await site.disk(disk, lambda status: "names it" in status.message)
        await scans()
        assert devices.has(device, b"precious")

        exclusive = users.enter_context(os.fdopen(os.open(device.path, os.O_RDONLY | os.O_EXCL)))
        await site.client.delete(volume)
        await site.gone(volume)
        await site.disk(disk, waiting_for("mounted or held"))

        raw = users.enter_context(os.fdopen(os.open(device.path, os.O_RDONLY)))
        exclusive.close()
        await site.disk(disk, waiting_for("has it open"))

        devices.plug(upper, device.path)
        await site.disk(disk, waiting_for("a loop device is on top"))
        raw.close()
        await scans()
        assert devices.has(device, b"precious") and len(await site.disks()) == 1

        devices.unplug(upper)
        await site.state(disk, "Unclaimed")
        assert devices.is_zeroed(device)


async def test_another_disk_under_the_old_name_is_not_wiped(site, devices, scans):
    device, stranger = devices.new(), devices.new()
    devices.write(stranger, 0, b"a stranger's")
    devices.unplug(stranger)
    async with site.manager(), site.agent(device):
        disk = await site.released(device)
        devices.unplug(device)
        devices.plug(device, stranger.backing_file)
        await site.wipe(disk)
        await site.disk(disk, waiting_for("inactive"))
        await scans()
    assert devices.has(stranger, b"a stranger's") and devices.has(device, b"precious")


async def test_an_approval_from_before_the_agents_start_counts_for_nothing(site, devices, scans):
    device = devices.new()
    async with site.agent(device):
        async with site.manager():
            disk = await site.released(device)
        await site.wipe(disk)
        await site.disk(disk, waiting_for("approval"))
    async with site.manager():
        await site.disk(disk, lambda status: status.wipe_approval)
    await site.hand_made_volume("rescue", device.path)
    async with site.agent(device):
        await site.disk(disk, lambda status: status.wipe.request != status.wipe_approval)
        async with site.manager() as manager:
            await site.disk(disk, lambda status: "names it" in status.message)
            await settled(manager, 0.2)
            await scans()
    assert devices.has(device, b"precious")


class SlowDisk:
    """Holds a wipe in its second step, until `go` is set."""

    def __init__(self, monkeypatch):
        self.offsets, self.go, self.error, self._zero = [], threading.Event(), None, _wipe.zero
        monkeypatch.setattr(_wipe, "_STEP", MiB)
        monkeypatch.setattr(_wipe, "zero", self.zero)

    def zero(self, descriptor, offset, length):
        self.offsets.append(offset // MiB)
        if offset == MiB:
            self.go.wait(60)
            if error := self.error:
                self.error = None
                raise error
        self._zero(descriptor, offset, length)

    async def ends(self):
        self.go.set()
        await eventually(lambda: not any(each.name.startswith("wipe") for each in threading.enumerate()))


@pytest.fixture
def slow(monkeypatch):
    disk = SlowDisk(monkeypatch)
    yield disk
    disk.go.set()


async def test_a_long_wipe_stalls_no_scan_stops_with_the_agent_and_starts_over(site, devices, slow):
    device, other = devices.new(), devices.spare()
    async with site.manager():
        async with site.agent(device, other):
            disk = await site.released(device)
            await site.wipe(disk)
            await site.disk(disk, lambda status: status.message == "Wipe: 10% zeroed.")
            assert (await site.disk(disk)).status.wipe.percent == 12
            devices.plug(other, other.backing_file)
            await site.state(other, "Unclaimed")
        await slow.ends()
        assert slow.offsets == [0, 1]
        assert (await site.disk(disk)).status.claim_state == "Released"
        async with site.agent(device):
            await site.state(disk, "Unclaimed")
    assert slow.offsets == [0, 1, *range(8)] and devices.is_zeroed(device)


async def test_withdrawing_the_request_stops_a_wipe(site, devices, slow):
    device = devices.new()
    async with site.manager(), site.agent(device):
        disk = await site.released(device)
        await site.wipe(disk)
        await eventually(lambda: slow.offsets == [0, 1])
        await site.edit(disk, wipe=None)
        await site.disk(disk, lambda status: status.wipe is None)
        await slow.ends()
        assert devices.has(device, b"precious")
        assert (await site.disk(disk)).status.claim_state == "Released"


async def test_a_wipe_that_fails_says_so_and_starts_over(site, devices, slow, monkeypatch):
    device = devices.new()
    monkeypatch.setattr(_wipe, "_RETRY_AFTER", 3600)
    slow.error = OSError("Input/output error")
    slow.go.set()
    async with site.manager(), site.agent(device):
        disk = await site.released(device)
        await site.wipe(disk)
        assert (await site.disk(disk, waiting_for("Input/output error"))).status.claim_state == "Released"
        monkeypatch.setattr(_wipe, "_RETRY_AFTER", 0)
        await site.state(disk, "Unclaimed")
    assert slow.offsets == [0, 1, *range(8)]
