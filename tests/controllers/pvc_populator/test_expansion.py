import asyncio
import subprocess
from collections import Counter

import pytest
from prometheus_client import generate_latest

from tests.controllers.pvc_populator.scene import CSI, NFS, GiB, Scene, WholeClaim, conditions, step
from tests.support.managers import metric, settled, writes
from tests.support.objects import claim, create
from tests.support.webhooks import Deny, Down, webhook
from volumectl import Client, Error, Key, Manager
from volumectl.controllers import pvc_populator
from volumectl.controllers.pvc_populator import Expanded, Infeasible, _setup
from volumectl.controllers.pvc_populator._expansion import _reconcile as _resizer
from volumectl.runtime import _workers
from volumectl.testing import ControlPlane, eventually, install_operator

INFEASIBLE = "ControllerResizeInfeasible"


class Anything:
    """Takes every volume. `answer` makes the result from the size."""

    def __init__(self, answer=None):
        self.answer, self.sizes = answer, []

    def can_expand(self, expansion):
        return True

    async def expand(self, expansion):
        self.sizes.append(expansion.size)
        return await self.answer(expansion.size) if self.answer else Expanded(size=expansion.size)


def patches(manager):
    return metric(manager, "rest_client_requests_total", method="PATCH")


async def test_a_host_path_is_finished_and_other_writers_conditions_are_kept_whole(scene, run_manager):
    theirs = {
        "type": "Unused",
        "status": "True",
        "reason": "NoPods",
        "message": "Nothing mounts it",
        "lastProbeTime": "2020-01-01T00:00:00Z",
        "lastTransitionTime": "2020-01-02T00:00:00Z",
    }
    data = await scene.claim("data")
    await scene.client.patch_status(data, {"conditions": [theirs]})
    async with run_manager(scene.manager()) as manager:
        await scene.request("data", "1536Mi")
        done = await scene.has("data", "1536Mi")
        assert (step(done), await scene.volume_size("data")) == (None, "1536Mi")
        assert (await scene.client.get(WholeClaim, data.key))["status"]["conditions"] == [theirs]
        assert "no quota is enforced" in (await scene.event("data", "VolumeResizeSuccessful"))["message"]
        assert (patches(manager), metric(manager, "volumectl_expansions_total")) == (3, 1)

    text = generate_latest(manager.metrics)
    checked = await asyncio.to_thread(
        subprocess.run, ["promtool", "check", "metrics"], input=text, capture_output=True, timeout=60
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")
    assert b"volumectl_autoresize_limits_reached_total 0.0" in text


async def test_with_no_expander_there_is_one_event_for_each_size_and_no_other_write(scene, run_manager):
    theirs = await scene.storage_class("theirs", resize="false")
    await scene.claim("data", storage_class="theirs")
    await scene.request("data", "2Gi")
    async with run_manager(scene.manager()):
        assert (await scene.event("data", "ExternalExpanding"))["type"] == "Normal"
    async with run_manager(scene.manager()) as manager:
        await scene.request("data", str(2 * GiB))
        await settled(manager)
        assert writes(manager) == 0
        await scene.request("data", "3Gi")
        events = await eventually(lambda: scene.events("data"), lambda found: len(found) == 2)
        assert ([each["count"] for each in events], patches(manager)) == ([1, 1], 0)

        await scene.annotate(theirs, {"volumectl.io/resize": "true"})
        await scene.has("data", "3Gi")


async def test_claims_that_need_nothing_or_have_no_volume_of_their_own_are_skipped(scene, run_manager):
    await scene.claim("equal")
    await scene.request("equal", str(GiB))
    for name, volume in {"thief": f"{scene.namespace}-equal", "orphan": "gone"}.items():
        fields = claim(
            scene.namespace, name, "5Gi", volumeName=volume, storageClassName=f"{scene.namespace}-ours"
        )
        await create(scene.client, fields)
    manager = scene.manager(expanders=[expander := Anything()])
    async with run_manager(manager):
        for name in ("thief", "orphan"):
            # The binder puts the phase right again, but not before the populator has seen it.
            await scene.client.patch_status(
                await scene.get(name), {"phase": "Bound", "capacity": {"storage": "1Gi"}}
            )
        await settled(manager)
        assert (expander.sizes, writes(manager)) == ([], 0)


async def test_csi_and_migrated_volumes_are_not_touched_whatever_an_expander_says(scene, run_manager):
    await scene.claim("csi", **CSI)
    await scene.claim("in-tree", hostPath=None, awsElasticBlockStore={"volumeID": "vol-1"})
    await scene.annotate(
        await scene.claim("marked"), {"volume.kubernetes.io/storage-resizer": "disk.example.com"}
    )
    async with run_manager(scene.manager(expanders=[expander := Anything()])) as manager:
        for name in ("csi", "in-tree", "marked"):
            await scene.request(name, "2Gi")
            await scene.event(name, "ExternalExpanding")
        await settled(manager)
        assert (expander.sizes, patches(manager)) == ([], 0)


async def test_too_small_a_disk_is_infeasible_until_it_grows_or_the_request_is_lowered(scene, run_manager):
    async with run_manager(scene.manager()) as manager:
        disk = await scene.disk("sdb", 2 * GiB)
        await scene.claim("data", **scene.local("/dev/sdb"))
        await scene.request("data", "5Gi")
        failed = await scene.reaches("data", INFEASIBLE)
        assert "to 5Gi" in conditions(failed)["ControllerResizeError"]
        assert "has only 2Gi" in conditions(failed)["ControllerResizeError"]
        assert (await scene.event("data", "VolumeResizeFailed"))["type"] == "Warning"
        await scene.annotate(failed, {"example.com/poke": "1"})
        await settled(manager)
        assert (patches(manager), metric(manager, "volumectl_expansion_failures_total")) == (2, 1)
        assert await scene.volume_size("data") == "1Gi"

        await scene.request("data", "2Gi")
        waiting = await scene.reaches("data", "NodeResizePending")
        assert list(conditions(waiting)) == ["FileSystemResizePending"]
        assert (waiting.status.capacity, waiting.status.allocated_resources) == (
            {"storage": "1Gi"},
            {"storage": "2Gi"},
        )
        await scene.event("data", "FileSystemResizeRequired")

        await scene.request("data", "4Gi")
        await settled(manager)
        assert (await scene.get("data")).status == waiting.status, "the resize in flight ends first"
        await scene.finish_resize("data", "2Gi")
        await scene.reaches("data", INFEASIBLE)
        await scene.client.patch_status(disk, {"capacityBytes": 6 * GiB})
        await scene.reaches("data", "NodeResizePending")
        assert await scene.volume_size("data") == "4Gi"


async def test_a_local_volume_grows_only_if_it_is_shown_to_be_a_disk_or_a_directory(scene, run_manager):
    async with run_manager(scene.manager()):
        labels = {"labels": {"kubernetes.io/hostname": f"{scene.namespace}-alias"}}
        await scene.make("v1", "Node", scene.node, labels)
        await scene.disk("sdb", 9 * GiB, links=["/dev/disk/by-id/b"], partitions=["/dev/sdb1"])
        await scene.disk("sdc", 9 * GiB, node="elsewhere")
        await scene.disk("sdd", 9 * GiB, state="Inactive")
        await scene.disk("sde", 9 * GiB, volumeName=f"{scene.namespace}-published")
        sources = {
            "linked": scene.local("/dev/disk/by-id/b"),
            "aliased": scene.local("/dev/sdb", hostname=f"{scene.namespace}-alias"),
            "published": scene.local("/var/lib/links/e"),
            "copy": scene.local("/var/lib/links/f"),
            "block": {**scene.local("/dev/sdb"), "volumeMode": "Block"},
            "partition": scene.local("/dev/sdb1"),
            "other-node": scene.local("/dev/sdc"),
            "inactive": scene.local("/dev/sdd"),
            "unknown": scene.local("/mnt/a"),
            "sampled": scene.local("/mnt/b"),
        }
        await asyncio.gather(*(scene.claim(name, **source) for name, source in sources.items()))
        for name in ("published", "copy"):
            await scene.annotate(
                await scene.volume(name), {"volumectl.io/local-disk": f"{scene.namespace}-sde"}
            )
        for name in sources:
            await scene.request(name, "2Gi")

        for name in ("linked", "aliased", "published"):
            await scene.reaches(name, "NodeResizePending")
        assert not conditions(await scene.has("block", "2Gi"))
        for name, why in {
            "copy": "not known to be a directory",
            "partition": "is a partition",
            "other-node": "no LocalDisk of its node",
            "inactive": "not Active",
            "unknown": "not known to be a directory",
            "sampled": "not known to be a directory",
        }.items():
            failed = await scene.reaches(name, INFEASIBLE)
            assert why in conditions(failed)["ControllerResizeError"]
            assert failed.status.capacity["storage"] == await scene.volume_size(name) == "1Gi"

        await scene.annotate(await scene.volume("unknown"), {"volumectl.io/directory": "true"})
        await scene.has("unknown", "2Gi")
        at = await scene.sample("sampled", 5, sharedFilesystem=True, capacityBytes=1536 * 2**20)
        await scene.until("sampled", lambda it: "has only 1536Mi" in conditions(it)["ControllerResizeError"])
        await scene.sample("sampled", 5, at, capacityBytes=50 * GiB)
        await scene.has("sampled", "2Gi")


def die_after(manager, allowed):
    """Let through only so many of each claim's writes. Returns the claims that tried one more."""
    sent, stopped = Counter(), set()

    def limited(write):
        async def send(obj, *args, **options):
            name = obj.spec.claim_ref.name if hasattr(obj.spec, "claim_ref") else obj.metadata.name
            if sent[name] >= allowed[name]:
                stopped.add(name)
                raise Error("killed")
            answer = await write(obj, *args, **options)
            sent[name] += 1
            return answer

        return send

    manager.client.patch = limited(manager.client.patch)
    manager.client.patch_status = limited(manager.client.patch_status)
    return stopped


async def test_a_crash_between_any_two_writes_is_repaired(scene, run_manager):
    # After a failure the writes are: Resizing, the failure, Resizing again, the volume, the hand-over.
    allowed = {
        f"{kind}-{n}": n for kind, count in {"dir": 3, "disk": 3, "late": 5}.items() for n in range(count)
    }
    stopped = die_after(first := scene.manager(), allowed)
    async with run_manager(first):
        await scene.disk("sdb", 9 * GiB)
        late = await scene.disk("sdc", GiB)
        sources = {"dir": {}, "disk": scene.local("/dev/sdb"), "late": scene.local("/dev/sdc")}
        await asyncio.gather(*(scene.claim(name, **sources[name[:-2]]) for name in allowed))
        for name in allowed:
            await scene.request(name, "2Gi")
        for name in ("late-2", "late-3", "late-4"):
            await scene.reaches(name, INFEASIBLE)
        await scene.client.patch_status(late, {"capacityBytes": 9 * GiB})
        await eventually(lambda: stopped, lambda names: names == allowed.keys())
    raised = {name for name in allowed if await scene.volume_size(name) == "2Gi"}
    assert raised == {"dir-2", "disk-2", "late-4"}

    async with run_manager(scene.manager()):
        for name in allowed:
            if name.startswith("dir"):
                done = await scene.has(name, "2Gi")
                assert (conditions(done), step(done)) == ({}, None)
            else:
                done = await scene.reaches(name, "NodeResizePending")
                assert list(conditions(done)) == ["FileSystemResizePending"]
            assert await scene.volume_size(name) == "2Gi"


async def test_each_write_that_admission_refuses_or_alters_shows_and_is_made_later(
    scene, run_manager, control_plane, monkeypatch
):
    def admit(obj):
        is_volume = obj["kind"] == "PersistentVolume"
        name = obj["spec"]["claimRef"]["name"] if is_volume else obj["metadata"]["name"]
        is_last = not is_volume and obj["status"]["capacity"]["storage"] == "2Gi"
        if name == "start" or (name == "volume" and is_volume) or (name == "end" and is_last):
            raise Deny("not today")
        if name == "down" and is_volume:
            raise Down
        if name == "volume-undone" and is_volume:
            obj["spec"]["capacity"]["storage"] = "1Gi"
        if name == "end-undone" and is_last:
            obj["status"]["capacity"]["storage"] = "1Gi"

    monkeypatch.setattr(_resizer, "_REST_AFTER_REFUSAL", 0.5)
    monkeypatch.setattr(_workers, "_AFTER_REFUSAL", 0.5)
    causes = {
        **dict.fromkeys(["start", "volume", "end"], "not today"),
        "down": "failed calling webhook",
        "volume-undone": "did not keep the PersistentVolume's",
        "end-undone": "did not keep the claim's new capacity",
    }
    await asyncio.gather(*(scene.claim(name) for name in [*causes, "free"]))
    kinds = ["persistentvolumes", "persistentvolumeclaims/status"]
    async with run_manager(scene.manager()):
        async with webhook(control_plane, scene.namespace, kinds, admit) as requests:
            for name in [*causes, "free"]:
                await scene.request(name, "2Gi")
            await scene.has("free", "2Gi")
            for name, cause in causes.items():
                assert cause in (await scene.event(name, "VolumeResizeFailed"))["message"]
                assert (await scene.get(name)).status.capacity["storage"] == "1Gi"
                assert await scene.events(name, "VolumeResizeSuccessful") == []
            for name in ("volume", "end", "down", "volume-undone"):
                failed = await scene.until(name, lambda it: "ControllerResizeError" in conditions(it))
                assert causes[name] in conditions(failed)["ControllerResizeError"]

            def tries():
                return sum(each["name"] == f"{scene.namespace}-volume" for each in requests)

            shown, before = await scene.get("volume"), tries()
            await eventually(lambda: tries() >= before + 2)
            assert await scene.get("volume") == shown, "a try that fails alike writes no status"
        for name in causes:
            assert conditions(await scene.has(name, "2Gi")) == {}


async def test_a_volume_that_was_raised_meanwhile_is_not_lowered(scene, run_manager):
    async def raced(size):
        await scene.client.patch(await scene.volume("data"), {"spec": {"capacity": {"storage": "7Gi"}}})
        return Expanded(size=size)

    await scene.claim("data", **NFS)
    async with run_manager(scene.manager(expanders=[expander := Anything(raced)])):
        await scene.request("data", "2Gi")
        await scene.has("data", "7Gi")
        assert (await scene.volume_size("data"), expander.sizes[0]) == ("7Gi", 2 * GiB)


async def test_a_resize_of_unknown_outcome_ends_at_its_own_size_and_is_retried_with_backoff(
    scene, run_manager
):
    async def unreachable(size):
        raise OSError(f"request {len(expander.sizes)} failed")

    await scene.claim("data", **NFS)
    async with run_manager(scene.manager(expanders=[expander := Anything(unreachable)])) as manager:
        await scene.request("data", "5Gi")
        failing = await scene.until("data", lambda it: "ControllerResizeError" in conditions(it))
        assert step(failing) == "ControllerResizeInProgress"
        await scene.request("data", "3Gi")
        await settled(manager)
        expander.answer = None
        done = await scene.has("data", "5Gi")
        assert (conditions(done), set(expander.sizes)) == ({}, {5 * GiB})
        assert metric(manager, "volumectl_expansion_failures_total") == len(expander.sizes) - 1


async def test_an_expander_that_hangs_or_falls_short_claims_no_growth(scene, run_manager, monkeypatch):
    async def answer(size):
        if size == 2 * GiB:
            await asyncio.Event().wait()
        if size == 5 * GiB:
            raise Infeasible("é" * 100_000)
        return {3 * GiB: Expanded(size=GiB), 4 * GiB: None}.get(size, Expanded(size=size + GiB))

    monkeypatch.setattr(_resizer, "_EXPAND_TIMEOUT", 0.2)
    expected = {2: "took more than 0.2 s", 3: "reached only 1Gi", 4: "must return Expanded", 5: "éé"}
    async with run_manager(scene.manager(expanders=[Anything(answer)])):
        for size in [*expected, 6]:
            await scene.claim(f"to-{size}", **NFS)
            await scene.request(f"to-{size}", f"{size}Gi")
        for size, why in expected.items():
            failed = await scene.until(f"to-{size}", lambda it: "ControllerResizeError" in conditions(it))
            assert why in conditions(failed)["ControllerResizeError"]
            assert await scene.volume_size(f"to-{size}") == "1Gi"
        await scene.has("to-6", "7Gi")


async def test_marks_go_when_someone_else_finishes_a_failed_resize(scene, run_manager):
    await scene.claim("data", **scene.local("/mnt/a"))
    async with run_manager(scene.manager()):
        await scene.request("data", "2Gi")
        await scene.client.patch_status(
            await scene.reaches("data", INFEASIBLE), {"capacity": {"storage": "2Gi"}}
        )
        assert conditions(await scene.reaches("data", None)) == {}


async def test_a_server_that_drops_allocated_resources_causes_no_write_loop():
    async with ControlPlane(version="1.29") as plane, Client(kubeconfig=plane.kubeconfig) as client:
        scene = Scene(client, "default")
        kubeconfig = await install_operator(plane, scene.manager())
        await scene.storage_class("ours")
        disk = await scene.disk("sdb", GiB)
        await asyncio.gather(scene.claim("disk", **scene.local("/dev/sdb")), scene.claim("dir"))
        manager = Manager("volumectl", kubeconfig=kubeconfig, namespaces=["default"])
        pvc_populator.setup(manager)

        async def rests_at(*expected):
            seen = await scene.until("disk", lambda it: tuple(conditions(it)) == expected)
            await scene.annotate(seen, {"example.com/poke": seen.metadata.resource_version})
            await settled(manager)
            assert seen.status.allocated_resources == {}
            return patches(manager)

        async with manager:
            await scene.request("disk", "2Gi")
            assert await rests_at("ControllerResizeError") == 2
            await client.patch_status(disk, {"capacityBytes": 3 * GiB})
            assert await rests_at("FileSystemResizePending") == 5
            await scene.request("disk", "3Gi")
            assert await rests_at("FileSystemResizePending") == 5
            await scene.finish_resize("disk", "2Gi")
            assert await rests_at("FileSystemResizePending") == 8
            assert await scene.volume_size("disk") == "3Gi"

            await scene.request("dir", "2Gi")
            assert conditions(await scene.has("dir", "2Gi")) == {}


async def test_the_sweep_finds_a_change_that_no_event_tells_of(scene, run_manager, monkeypatch):
    async def full(size):
        raise Infeasible("the pool is full")

    monkeypatch.setattr(_setup, "SWEEP", 0.5)
    await scene.claim("data", **NFS)
    async with run_manager(scene.manager(expanders=[expander := Anything(full)])) as manager:
        await scene.request("data", "2Gi")
        await eventually(lambda: len(expander.sizes) > 4)
        assert patches(manager) == 2
        expander.answer = None
        await scene.has("data", "2Gi")


@pytest.mark.parametrize("expander", [Anything, object(), print])
def test_what_is_no_expander_is_refused_at_once(expander):
    with pytest.raises(TypeError, match="an expander is an object"):
        pvc_populator.setup(Manager("volumectl"), expanders=[expander])


def test_the_role_can_write_only_claims_volumes_and_events():
    pvc_populator.setup(manager := Manager("volumectl"))
    [role] = [each for each in manager.rbac(service_account=Key("a", "b")) if "rules" in each]
    writable = {
        rule["resources"][0] for rule in role["rules"] if set(rule["verbs"]) - {"get", "list", "watch"}
    }
    assert writable == {
        "events",
        "persistentvolumeclaims",
        "persistentvolumeclaims/status",
        "persistentvolumes",
    }
