import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from functools import partial

import pytest

from tests.support.managers import metric, settled, writes
from tests.support.objects import bound_claim, claim, create, events_of, get_or_none, pod, pod_spec
from tests.support.webhooks import Deny, Down, webhook
from volumectl import Key, Manager, ObjectMeta, is_controlled_by
from volumectl.api.views import PersistentVolume
from volumectl.controllers import node_collector
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.controllers.node_collector.types import Workload
from volumectl.runtime import _workers
from volumectl.testing import eventually, install_operator


@pytest.fixture
def collector(kube_namespace):
    def make(**options):
        manager = Manager("volumectl", namespaces=[kube_namespace])
        node_collector.setup(manager, **options)
        return manager

    return make


@pytest.fixture
def status(kube_client, kube_namespace):
    async def wait_for(until, name="data"):
        found = await eventually(
            lambda: kube_client.get(Runtime, Key(kube_namespace, name)), lambda it: until(it.status)
        )
        return found.status

    return wait_for


async def test_a_claim_goes_through_every_phase(kube_client, kube_namespace, run_manager, collector, status):
    async with run_manager(collector()):
        await create(kube_client, claim(kube_namespace, "waiting", storageClassName="none"))
        await status(lambda it: it.phase == "Creating", "waiting")

        data = await bound_claim(kube_client, kube_namespace, "data")
        assert (await status(lambda it: it.phase == "Available")).unused_since
        assert is_controlled_by(await kube_client.get(Runtime, data.key), data)

        unscheduled = await create(kube_client, pod(kube_namespace, "unscheduled", "data"))
        seen = await status(lambda it: it.phase == "InUse")
        assert (seen.mounted_nodes, seen.unused_since) == ([], None)

        await create(kube_client, pod(kube_namespace, "reader", "data", node="n2", read_only=True))
        writer = await create(kube_client, pod(kube_namespace, "writer", "data", node="n1"))
        await kube_client.delete(unscheduled)
        seen = await status(lambda it: [each.name for each in it.workloads] == ["reader", "writer"])
        assert seen.mounted_nodes == ["n1", "n2"]
        assert [each.read_only for each in seen.workloads] == [True, False]

        await kube_client.patch_status(writer, {"phase": "Succeeded"})
        await status(lambda it: it.mounted_nodes == ["n2"] and it.workload_count == 1)

        volume = await kube_client.get(PersistentVolume, Key("", data.spec.volume_name))
        await kube_client.delete(volume)
        await kube_client.patch(volume, {"metadata": {"finalizers": None}})
        await status(lambda it: it.phase == "Lost")

        await kube_client.delete(data)
        await status(lambda it: it.phase == "Deleting")
        await kube_client.patch(data, {"metadata": {"finalizers": None}})
        await eventually(lambda: get_or_none(kube_client, Runtime, data.key), lambda it: it is None)


async def test_workloads_are_followed_to_deployments_and_cron_jobs(
    kube_client, kube_namespace, run_manager, collector, status
):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec("data", node="n1")}
    batch = {"template": {"spec": {**pod_spec("data", node="n1", read_only=True), "restartPolicy": "Never"}}}

    def workload(api_version, kind, name, **spec):
        metadata = {"namespace": kube_namespace, "name": name}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}

    async with run_manager(collector()):
        await bound_claim(kube_client, kube_namespace, "data")
        selector = {"matchLabels": {"app": "web"}}
        await create(
            kube_client,
            workload("apps/v1", "Deployment", "web", replicas=2, selector=selector, template=template),
        )
        cron = await create(
            kube_client,
            workload(
                "batch/v1",
                "CronJob",
                "nightly",
                schedule="@yearly",
                suspend=True,
                jobTemplate={"spec": batch},
            ),
        )
        job = await create(kube_client, workload("batch/v1", "Job", "run", **batch))
        await status(lambda it: [each.kind for each in it.workloads] == ["Deployment", "Job"])

        # An owner that arrives after the pods did is followed too.
        owner = {
            "apiVersion": "batch/v1",
            "kind": "CronJob",
            "name": "nightly",
            "uid": cron["metadata"]["uid"],
        }
        await kube_client.patch(job, {"metadata": {"ownerReferences": [{**owner, "controller": True}]}})
        wanted = [
            Workload(api_version="batch/v1", kind="CronJob", name="nightly", read_only=True, pods=1),
            Workload(api_version="apps/v1", kind="Deployment", name="web", read_only=False, pods=2),
        ]
        await status(lambda it: it.workloads == wanted)


async def test_attachments_count_only_for_the_claim_that_has_the_volume(
    kube_client, kube_namespace, run_manager, collector, status
):
    data = await bound_claim(kube_client, kube_namespace, "data")
    await create(kube_client, claim(kube_namespace, "rival", volumeName=data.spec.volume_name))

    def attachment(node, attached):
        source = {"persistentVolumeName": data.spec.volume_name}
        return {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "VolumeAttachment",
            "metadata": {"name": f"{kube_namespace}-{node}"},
            "spec": {"attacher": "example.com", "nodeName": node, "source": source},
            "status": {"attached": attached},
        }

    async with run_manager(collector()) as manager:
        await create(kube_client, attachment("n0", False))
        attached = await create(kube_client, attachment("n1", True))
        await status(lambda it: it.attached_nodes == ["n1"])
        await kube_client.patch(
            await kube_client.get(Runtime, Key(kube_namespace, "rival")), {"metadata": {"labels": {"a": "b"}}}
        )
        await settled(manager)
        assert (await status(lambda it: it.phase, "rival")).attached_nodes == []
        await kube_client.delete(attached)
        await status(lambda it: it.attached_nodes == [])


async def test_a_restart_with_nothing_to_do_writes_nothing(
    kube_client, kube_namespace, run_manager, collector, status
):
    await bound_claim(kube_client, kube_namespace, "data")
    await bound_claim(kube_client, kube_namespace, "used")
    await create(kube_client, pod(kube_namespace, "app", "used", node="n1"))
    async with run_manager(collector()) as manager:
        before = await status(lambda it: it.unused_since)
        await status(lambda it: it.phase == "InUse", "used")
        await settled(manager)
    await eventually(lambda: (datetime.now(UTC) - before.unused_since).seconds >= 1)
    async with run_manager(collector()) as manager:
        await settled(manager)
        assert metric(manager, "controller_runtime_reconcile_total", result="success") >= 2
        assert writes(manager) == 0
    assert await status(lambda it: it.phase) == before


async def test_a_pod_that_comes_and_goes_moves_unused_since(
    kube_client, kube_namespace, run_manager, collector, status
):
    data = await bound_claim(kube_client, kube_namespace, "data")
    async with run_manager(collector()):
        await status(lambda it: it.unused_since)
        long_ago = datetime(2020, 1, 1, tzinfo=UTC)
        await kube_client.patch_status(await kube_client.get(Runtime, data.key), {"unusedSince": long_ago})
        await kube_client.delete(await create(kube_client, pod(kube_namespace, "brief", "data")))
        await status(lambda it: it.unused_since and it.unused_since > long_ago)


async def test_a_recreated_claim_gets_a_new_runtime(
    kube_client, kube_namespace, run_manager, collector, status
):
    key = Key(kube_namespace, "data")
    first = await create(kube_client, claim(*key))
    async with run_manager(collector()):
        await status(lambda it: it.phase)
    await kube_client.delete(first)
    await eventually(lambda: get_or_none(kube_client, type(first), key), lambda it: it is None)
    second = await create(kube_client, claim(*key))
    async with run_manager(collector()):
        await eventually(
            lambda: kube_client.get(Runtime, key), lambda it: is_controlled_by(it, second) and it.status.phase
        )


async def test_a_foreign_runtime_is_reported_and_left_alone(
    control_plane, kube_client, kube_namespace, run_manager, collector, status
):
    await install_operator(control_plane, collector())
    foreign = await kube_client.create(Runtime(metadata=ObjectMeta(namespace=kube_namespace, name="data")))
    data = await create(kube_client, claim(kube_namespace, "data"))
    async with run_manager(collector()):
        await eventually(lambda: events_of(kube_client, data, "RuntimeNotOwned"))
        assert await kube_client.get(Runtime, foreign.key) == foreign
        await kube_client.delete(foreign)
        await status(lambda it: it.phase == "Creating")


async def test_each_write_that_admission_refuses_or_alters_shows_and_is_made_later(
    control_plane, kube_client, kube_namespace, run_manager, collector, status, monkeypatch
):
    def admit(runtime):
        name = runtime["metadata"]["name"]
        if name in ("create", "delete") or (name == "status" and runtime.get("status")):
            raise Deny("not today")
        if name == "down":
            raise Down
        if name == "stripped" and runtime.get("status"):
            del runtime["status"]["phase"]

    monkeypatch.setattr(_workers, "_AFTER_REFUSAL", 0.3)
    await install_operator(control_plane, collector())
    causes = dict.fromkeys(["create", "status", "delete"], "not today")
    causes |= {"down": "failed calling webhook", "stripped": "did not keep the runtime's phase"}
    claims = {name: await create(kube_client, claim(kube_namespace, name)) for name in [*causes, "free"]}
    # An earlier claim left this one. The garbage collector knows no such API, and so leaves it to us.
    earlier = {"apiVersion": "gone.example.com/v1", "kind": "PersistentVolumeClaim", "name": "delete"}
    owners = [{**earlier, "uid": "gone", "controller": True}]
    left = {"namespace": kube_namespace, "name": "delete", "ownerReferences": owners}
    await create(
        kube_client, {"apiVersion": "volumectl.io/v1alpha1", "kind": Runtime.__name__, "metadata": left}
    )

    kinds = ["persistentvolumeclaimruntimes", "persistentvolumeclaimruntimes/status"]
    async with AsyncExitStack() as stack:
        async with webhook(control_plane, kube_namespace, kinds, admit, operations=["*"]):
            manager = await stack.enter_async_context(run_manager(collector()))
            await status(lambda it: it.phase, "free")
            for name, cause in causes.items():
                events = await eventually(partial(events_of, kube_client, claims[name], "ChildRefused"))
                assert [(each["type"], cause in each["message"]) for each in events] == [("Warning", True)]
            await eventually(lambda: metric(manager, "volumectl_claims") == 1)
        for name in causes:
            await status(lambda it: it.phase, name)


async def test_a_pending_resize_shows_as_expanding(
    kube_client, kube_namespace, run_manager, collector, status
):
    growable = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": kube_namespace},
    }
    await create(kube_client, {**growable, "provisioner": "example.com/none", "allowVolumeExpansion": True})
    data = await bound_claim(kube_client, kube_namespace, "data", storage_class=kube_namespace)
    async with run_manager(collector()):
        await kube_client.patch(data, {"spec": {"resources": {"requests": {"storage": "2Gi"}}}})
        [condition] = (await status(lambda it: it.conditions)).conditions
        assert (condition.type, condition.status) == ("Expanding", "True")
        await kube_client.patch_status(data, {"capacity": {"storage": "2048Mi"}})
        await status(lambda it: not it.conditions)


async def test_a_failing_mount_source_keeps_its_last_answer(
    kube_client, kube_namespace, run_manager, collector, status
):
    data = await bound_claim(kube_client, kube_namespace, "data")
    answer, calls = {data.spec.volume_name: ["gateway"]}, asyncio.Queue()

    async def sessions():
        calls.put_nowait(answer)
        if answer is None:
            raise ConnectionError("the storage system is down")
        return answer

    async def fails_three_times():
        for _ in range(3):
            while await calls.get() is not None:
                pass

    async with run_manager(collector(mount_source=sessions, poll_interval=0.05)):
        await status(lambda it: (it.phase, it.mounted_nodes) == ("InUse", ["gateway"]))
        answer = None
        await fails_three_times()
    async with run_manager(collector(mount_source=sessions, poll_interval=0.05)) as manager:
        await settled(manager)
        await fails_three_times()
        assert writes(manager) == 0
        assert (await status(lambda it: it.phase)).mounted_nodes == ["gateway"]
        answer = {}
        await status(lambda it: (it.phase, it.mounted_nodes) == ("Available", []))
