"""A wipe request covers only the data that was there when it was made."""

import asyncio
import contextlib
import time

import pytest

from tests.support.managers import settled
from tests.support.objects import claim, create, events_of
from volumectl import Key, Unstructured
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim
from volumectl.controllers.local_disk._live import VolumeLists
from volumectl.controllers.local_disk.types import LocalDisk
from volumectl.testing import eventually

AnyDisk = Unstructured.of("volumectl.io/v1alpha1", "LocalDisk", namespaced=False)
AnyVolume = Unstructured.of("v1", "PersistentVolume", namespaced=False)


class Story:
    """One published disk, and what people do with it."""

    def __init__(self, site, devices, scans):
        self.site, self.client, self.devices, self.scans = site, site.client, devices, scans
        self.device = devices.new()

    @contextlib.asynccontextmanager
    async def running(self):
        async with self.site.manager() as manager, self.site.agent(self.device):
            yield manager

    async def publish(self):
        self.claim, self.volume = await self.site.publish("db")
        self.disk = await self.site.disk(self.device, lambda status: status.volume_name)
        await self.recorded(lambda use: use.free_since)

    async def publish_and_use(self):
        await self.publish()
        await self.bind("first")
        await self.recorded(lambda use: use.tenant)

    async def recorded(self, check):
        await self.site.disk(self.disk, lambda status: any(map(check, status.tenancy.volumes)))

    async def bind(self, tenant):
        spec = {"storageClassName": self.site.hostname, "volumeName": self.volume.metadata.name}
        spec["volumeMode"] = self.volume.spec.volume_mode
        key = Key.of(await create(self.client, claim(self.site.namespace, tenant, "1Mi", **spec)))
        self.tenant = await eventually(
            lambda: self.client.get(PersistentVolumeClaim, key), lambda it: it.status.phase == "Bound"
        )
        self.data = f"the data of {tenant}".encode()
        self.devices.write(self.device, 4 << 20, self.data)

    async def leave(self):
        await self.client.delete(self.tenant)
        await self.volume_is("Released")

    async def free(self):
        await self.site.edit(self.volume, claimRef=None)
        await self.volume_is("Available")

    async def reuse(self):
        await self.free()
        await self.bind("second")
        await self.leave()

    async def volume_is(self, phase):
        await eventually(
            lambda: self.client.get(PersistentVolume, self.volume.key), lambda it: it.status.phase == phase
        )

    async def delete_volume(self):
        await self.client.delete(self.volume)
        await self.site.gone(self.volume)

    async def ask(self):
        await self.site.wipe(self.disk)

    async def request_is(self, phase):
        disk = await self.site.disk(
            self.disk, lambda it: (it.wipe_request and it.wipe_request.phase) == phase
        )
        return disk.status.wipe_request

    async def as_the_first_version_stored_it(self):
        await self.client.patch_status(self.disk, {"tenancy": None, "wipeRequest": None})

    async def ends_intact(self, reason):
        await self.client.delete(self.claim)
        await self.site.state(self.disk, "Released")
        assert reason in (await self.request_is("Void")).message
        warning = await self.site.event(self.disk, "WipeVoided")
        assert warning["type"] == "Warning"
        await self.site.disk(self.disk, lambda it: "remove spec.wipe" in it.message and it.wipe is None)
        await self.scans()
        assert self.devices.has(self.device, self.data)

    async def ends_erased(self):
        await self.client.delete(self.claim)
        status = (await self.site.state(self.disk, "Unclaimed")).status
        assert (status.wipe.phase, status.wipe_request, status.tenancy) == ("Done", None, None)
        assert self.devices.is_zeroed(self.device)


@pytest.fixture
def story(site, devices, scans):
    return Story(site, devices, scans)


async def later():
    """Let the server's clock, which counts whole seconds, move plainly on."""
    then = int(time.time()) + 2.05
    await eventually(lambda: time.time() > then)


async def test_a_request_is_void_once_the_volume_is_reused_and_can_be_made_again(story, site, control_plane):
    async with story.running():
        await story.publish_and_use()
        await story.leave()
        await story.ask()
        await story.request_is("Armed")
        assert " Armed " in await control_plane.kubectl("get", "localdisk", story.disk.metadata.name)
        await story.reuse()
        await story.request_is("Void")
    async with story.running() as manager:
        # Neither applying it again nor another edit renews it.
        await story.ask()
        await site.edit(story.disk, reserved=True)
        await site.edit(story.disk, reserved=None)
        await story.ends_intact("the PersistentVolume")
        await settled(manager, 0.2)

        await site.edit(story.disk, wipe=None)
        await story.ask()
        await story.ends_erased()


@pytest.mark.parametrize("request_seen", [True, False])
@pytest.mark.parametrize(
    ("then", "reason"),
    [(None, "/second"), (Story.free, "freed for reuse"), (Story.delete_volume, "deleted unseen")],
)
async def test_a_reuse_that_nobody_saw_voids_it(story, request_seen, then, reason):
    async with story.running():
        await story.publish_and_use()
        await story.leave()
        if request_seen:
            await story.ask()
            await story.request_is("Armed")
    await story.ask()
    await story.reuse()
    if then:
        await then(story)
    await story.client.delete(story.claim)
    async with story.running():
        await story.ends_intact(reason)


@pytest.mark.parametrize("edits", [[True], [True, None]])
async def test_a_later_edit_does_not_make_an_unseen_request_look_new(story, site, edits):
    async with story.running():
        await story.publish_and_use()
    await story.leave()
    await story.ask()
    await story.reuse()
    await later()
    for reserved in edits:
        await site.edit(story.disk, reserved=reserved)
    async with story.running():
        await story.ends_intact("/second")


async def test_a_request_does_not_cover_a_first_tenant_that_came_after_it(story):
    async with story.running():
        await story.publish()
        await story.ask()
        await story.request_is("Armed")
        await story.bind("first")
        await story.leave()
        await story.ends_intact("/first")


async def test_a_tenant_that_came_and_went_between_two_free_spells_voids_it(story):
    async with story.running():
        await story.publish_and_use()
        await story.leave()
        await story.free()
        await story.recorded(lambda use: use.free_since)
        await story.ask()
        await story.request_is("Armed")
    await later()
    await story.bind("second")
    await story.leave()
    await story.free()
    async with story.running():
        await story.ends_intact("freed for reuse")


@pytest.mark.parametrize("request_seen", [True, False])
async def test_a_request_made_while_the_tenant_is_bound_takes_effect_at_the_release(story, request_seen):
    async with story.running():
        await story.publish_and_use()
        if request_seen:
            await story.ask()
            await story.request_is("Armed")
    await story.ask()
    await story.leave()
    await story.client.delete(story.claim)
    async with story.running():
        await story.ends_erased()


async def test_a_request_survives_a_deletion_of_the_volume_that_the_manager_saw(story):
    async with story.running():
        await story.publish_and_use()
        await story.leave()
        await story.ask()
        await story.delete_volume()
        await story.ends_erased()


async def test_an_unseen_request_that_is_plainly_later_than_an_unseen_binding_stands(story):
    async with story.running():
        await story.publish_and_use()
    await story.leave()
    await story.reuse()
    await later()
    await story.ask()
    await story.client.delete(story.claim)
    async with story.running():
        await story.ends_erased()


async def test_a_volume_that_was_made_anew_and_bound_voids_it(story):
    async with story.running():
        await story.publish_and_use()
        await story.leave()
        await story.ask()
        copy = await story.client.get(AnyVolume, story.volume.key)
        await story.delete_volume()
        await story.site.disk(story.disk, lambda it: it.wipe_request and not it.tenancy.volumes)
        assert await story.request_is("Armed")
    del copy["spec"]["claimRef"]
    head = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": story.volume.metadata.name}}
    await create(story.client, {**head, "spec": copy["spec"]})
    story.volume = await story.client.get(PersistentVolume, story.volume.key)
    await story.volume_is("Available")
    await story.bind("second")
    await story.leave()
    async with story.running():
        await story.ends_intact("/second")


@pytest.mark.parametrize("reused", [True, False])
async def test_a_request_from_before_the_upgrade_stands_only_if_it_came_last(story, reused):
    async with story.running():
        await story.publish_and_use()
    await story.as_the_first_version_stored_it()
    await story.leave()
    await later()
    await story.ask()
    if reused:
        await story.reuse()
    async with story.running():
        await (story.ends_intact("before this version") if reused else story.ends_erased())


async def test_the_approval_of_a_manager_that_does_not_judge_requests_starts_nothing(story, site):
    async with story.running():
        await story.publish_and_use()
        await story.leave()
        await story.ask()
        await story.reuse()
        await story.client.delete(story.claim)
        await site.disk(story.disk, lambda it: it.claim_state == "Released" and not it.volume_name)
    await story.as_the_first_version_stored_it()
    async with site.agent(story.device):
        asking = await site.disk(story.disk, lambda status: status.wipe and status.wipe.request)
        await story.client.patch_status(asking, {"wipeApproval": asking.status.wipe.request})
        await story.scans()
        assert story.devices.has(story.device, story.data)
        async with site.manager():
            await story.ends_intact("before this version")


@pytest.mark.parametrize(("with_status", "reason"), [(True, "restored"), (False, "before this LocalDisk")])
async def test_a_request_that_comes_back_from_a_backup_is_void(story, site, with_status, reason):
    async with story.running():
        await story.publish_and_use()
        await story.leave()
        await story.ask()
        await story.request_is("Armed")
    backup = await story.client.get(AnyDisk, story.disk.key)
    await story.client.patch(story.disk, {"metadata": {"finalizers": None}})
    await story.client.delete(story.disk)
    metadata = {name: backup["metadata"][name] for name in ("name", "labels")}
    head = {name: backup[name] for name in ("apiVersion", "kind", "spec")}
    await create(
        story.client, head | {"metadata": metadata} | ({"status": backup["status"]} if with_status else {})
    )
    story.disk = await story.client.get(LocalDisk, story.disk.key)
    async with story.running():
        await story.request_is("Void")
        await story.ends_intact(reason)


async def test_a_binding_that_races_the_approval_voids_it(story, site, monkeypatch):
    reached, go, naming = asyncio.Event(), asyncio.Event(), VolumeLists.naming

    async def held(*args):
        reached.set()
        await go.wait()
        return await naming(*args)

    async with story.running():
        story.disk = await site.released(story.device)
        monkeypatch.setattr(VolumeLists, "naming", held)
        try:
            await story.ask()
            await eventually(reached.is_set)
            made = await site.hand_made_volume("rescue", story.device.path)
            story.volume = await story.client.get(PersistentVolume, Key.of(made))
            await story.volume_is("Available")
            await story.bind("rescuer")
        finally:
            go.set()
        assert "/rescuer" in (await story.request_is("Void")).message
        await story.leave()
        await story.delete_volume()
        await story.scans()
        assert story.devices.has(story.device, story.data)


async def test_the_next_claim_clears_done_and_the_spent_request_is_no_cause_for_warning(story, site):
    async with story.running():
        story.disk = await site.released(story.device)
        await story.ask()
        done = (await site.state(story.disk, "Unclaimed")).status.wipe
    # With no agent to do it.
    async with site.manager() as manager:
        await site.ask("second")
        status = (await site.state(story.disk, "Claimed")).status
        assert (done.phase, status.wipe, status.wipe_request) == ("Done", None, None)

        await story.client.patch_status(story.disk, {"wipe": done, "tenancy": None})
        await site.disk(story.disk, lambda status: status.wipe is None)
        await settled(manager, 0.2)
    assert await events_of(story.client, story.disk, "WipeRefused") == []
