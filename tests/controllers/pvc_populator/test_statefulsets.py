"""The real StatefulSet controller makes the claims. The tests stand in for a CSI resizer and kubelet."""

import asyncio
import logging

import pytest

from tests.controllers.pvc_populator.scene import CSI
from tests.manifests.support import blocks_for
from tests.support.managers import metric, settled, writes
from tests.support.objects import claim, create, events_of, pod_spec, volume
from tests.support.webhooks import Deny, webhook
from volumectl import Key, Manager, Unstructured
from volumectl.api.views import PersistentVolumeClaim, Pod
from volumectl.controllers import pvc_populator
from volumectl.controllers.pvc_populator._statefulsets import _reconcile
from volumectl.runtime import _workers
from volumectl.testing import eventually, install_operator

SIZE = "volumectl.io/claim-size."
WAITING = {"conditions": [{"type": "FileSystemResizePending", "status": "True"}]}


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(_reconcile, "_LOOK_AGAIN", 0.2)
    monkeypatch.setattr(_workers, "_AFTER_REFUSAL", 0.2)


async def stateful_set(scene, name, replicas, templates=None, sizes=None, node=None, labels=None, **spec):
    """`templates` has the class of each."""
    labels = labels or {"app": name}
    claims = [
        {
            "metadata": {"name": each},
            "spec": claim("", "", storageClassName=f"{scene.namespace}-{storage_class}")["spec"],
        }
        for each, storage_class in (templates or {"data": "ours"}).items()
    ]
    annotations = {SIZE + template: size for template, size in (sizes or {}).items()}
    spec = {
        "replicas": replicas,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod_spec(node=node)},
        "volumeClaimTemplates": claims,
        **spec,
    }
    metadata = {"namespace": scene.namespace, "name": name, "annotations": annotations}
    return await create(
        scene.client, {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec}
    )


async def bind(scene, *names, size="1Gi", source=CSI):
    """Give each claim a volume once it exists, as a provisioner would."""

    async def one(name):
        found = await eventually(lambda: scene.get(name))
        reference = {"namespace": scene.namespace, "name": name, "uid": found.metadata.uid}
        spec = {"claimRef": reference, "storageClassName": found.spec.storage_class_name, **source}
        made = volume(f"{scene.namespace}-{name}", size, **spec)
        await scene.make("v1", "PersistentVolume", made["metadata"]["name"], spec=made["spec"])
        await scene.until(name, lambda it: it.status.phase == "Bound")

    await asyncio.gather(*map(one, names))


async def by_hand(scene, name, **metadata):
    made = claim(scene.namespace, name, storageClassName=f"{scene.namespace}-ours")
    made["metadata"] |= metadata
    await create(scene.client, made)


async def raised(scene):
    """Each request that is no longer the template's."""
    claims = await scene.client.list(PersistentVolumeClaim, namespace=scene.namespace)
    sizes = {each.metadata.name: each.spec.resources.requests["storage"] for each in claims}
    return {name: size for name, size in sizes.items() if size != "1Gi"}


async def said(scene, owner, reason, count=1):
    events = await eventually(lambda: events_of(scene.client, owner, reason), lambda it: len(it) >= count)
    kind = "Normal" if reason == "ClaimSizeRaised" else "Warning"
    assert [(each["type"], each["count"]) for each in events] == [(kind, 1)] * count
    return sorted(each["message"] for each in events)


async def show(scene, name, status):
    await scene.client.patch_status(await scene.get(name), status)


async def scale(scene, owner, replicas):
    await scene.client.patch(owner, {"spec": {"replicas": replicas}})


async def test_claims_grow_one_at_a_time_and_stop_at_a_failure_across_restarts(scene, run_manager):
    owner = await stateful_set(scene, "db", 4, {"data": "ours", "logs": "ours"}, ordinals={"start": 8})
    await bind(scene, "data-db-9", "data-db-10", "data-db-11", "logs-db-9")
    async with run_manager(scene.manager()) as manager:
        await scene.annotate(owner, {SIZE + "data": "5Gi"})
        await scene.asks_for("data-db-9", "5Gi")
        await settled(manager)
        assert await raised(scene) == {"data-db-9": "5Gi"}, "8 is unbound, and 9 comes before 10"

    async with run_manager(scene.manager()) as manager:
        await settled(manager)
        assert writes(manager) == 0
        await scene.finish_resize("data-db-9", "5Gi")
        await scene.asks_for("data-db-10", "5Gi")
        for request in ("a1", "b2"):
            error = {"type": "NodeResizeError", "status": "True", "message": f"bad superblock ({request})"}
            await show(scene, "data-db-10", {"conditions": [*WAITING["conditions"], error]})
            await scene.client.patch(await scene.get("data-db-10"), {"metadata": {"labels": {"n": request}}})
            await settled(manager)
            assert await said(scene, owner, "ClaimSizeFailed") == [
                "Stopped at data-db-10, whose resize failed: bad superblock (a1)"
            ]
        await bind(scene, "data-db-8")
        await settled(manager)
        assert await raised(scene) == {"data-db-9": "5Gi", "data-db-10": "5Gi"}

        # Another writer's resize counts as the one that is under way, and its larger request stays.
        await scene.request("data-db-11", "9Gi")
        await scene.finish_resize("data-db-10", "5Gi")
        await settled(manager)
        assert await scene.requested("data-db-8") == "1Gi"
        await scene.finish_resize("data-db-11", "9Gi")
        await scene.asks_for("data-db-8", "5Gi")

        await scene.annotate(owner, {SIZE + "data": "2Gi"})
        await settled(manager)
        assert await raised(scene) == {f"data-db-{n}": "5Gi" for n in (8, 9, 10)} | {"data-db-11": "9Gi"}
        await said(scene, owner, "ClaimSizeRaised", 3)
    now = await scene.client.get(type(owner), Key.of(owner))
    assert (now["metadata"]["uid"], now["spec"]) == (owner["metadata"]["uid"], owner["spec"])


async def test_a_claim_that_waits_for_its_pod_holds_up_no_other(scene, run_manager, control_plane):
    [script] = blocks_for(__file__, "docs/controllers/statefulsets.md", "sh")
    annotate, events = ([*line.split()[1:], "-n", scene.namespace] for line in script.splitlines())
    owner = await stateful_set(scene, "db", 4)
    await bind(scene, *(f"data-db-{n}" for n in range(4)))
    # 0 is scaled away, 1 is never scheduled, and 2 is on a node.
    await scene.client.patch(owner, {"spec": {"replicas": 3, "ordinals": {"start": 1}}})
    pod = await eventually(lambda: scene.client.get(Pod, Key(scene.namespace, "db-2")))
    await scene.make("v1", "Node", scene.node)
    binding = Unstructured.of("v1", "Binding")(metadata={"name": "db-2"}, target={"name": scene.node})
    await scene.client.create_subresource(pod, "binding", binding)
    async with run_manager(scene.manager()) as manager:
        await control_plane.kubectl(*annotate)
        for name in ("data-db-0", "data-db-1", "data-db-2"):
            await scene.asks_for(name, "50Gi")
            await show(scene, name, WAITING)
        await eventually(
            lambda: metric(manager, "controller_runtime_reconcile_total", result="requeue_after") > 2
        )
        assert await scene.requested("data-db-3") == "1Gi", "kubelet is at work on 2"
        # Its successor is not scheduled, and no claim changes.
        await scene.client.delete(pod)
        await scene.asks_for("data-db-3", "50Gi")
        await eventually(lambda: control_plane.kubectl(*events), lambda it: "of data-db-3 to 50Gi." in it)


async def test_a_selector_of_expressions_marks_no_claim(scene, run_manager):
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["db"]}]}
    await by_hand(scene, "data-x-db-3", labels={"app": "x-db"})
    owner = await stateful_set(scene, "db", 1, {"data-x": "ours"}, {"data-x": "2Gi"}, selector=selector)
    await bind(scene, "data-x-db-0", "data-x-db-3", source={})
    async with run_manager(scene.manager()) as manager:
        await scene.has("data-x-db-0", "2Gi")
        await settled(manager)
        assert "data-x-db-3" in "".join(await said(scene, owner, "ClaimSizeUnavailable", 1))
    assert await raised(scene) == {"data-x-db-0": "2Gi"}


async def test_the_claims_of_similar_names_are_never_touched(scene, run_manager):
    sizes = {"data-x": "2Gi"}
    db = await stateful_set(scene, "db", 1, {"data-x": "ours"}, sizes)
    x_db = await stateful_set(scene, "x-db", 1, ordinals={"start": 1})
    web = await stateful_set(scene, "web", 2, sizes={"data": "2Gi"})
    await stateful_set(scene, "web-1", 1)
    pod = await eventually(lambda: scene.client.get(Pod, Key(scene.namespace, "web-1-0")))
    ephemeral = [{"apiVersion": "v1", "kind": "Pod", "name": "web-1-0", "uid": pod.metadata.uid}]
    strangers = {
        **{
            name: {"labels": {"app": "web"}}
            for name in ("data-web-01", "data-web-1a", "data-web", "my-data-web-0")
        },
        "data-web-6": {"labels": {"app": "web"}, "ownerReferences": ephemeral},
        "data-web-2024": {"labels": {"backup": "yes"}},
        "data-x-db-5": {},
    }
    for name, metadata in {**strangers, "data-web-7": {}}.items():
        await by_hand(scene, name, **metadata)
    # The populator's own expander finishes each of these.
    ours = ["data-x-db-0", "data-web-0", "data-web-1", "data-web-7"]
    await bind(scene, *ours, *strangers, "data-x-db-1", "data-web-1-0", source={})
    async with run_manager(scene.manager()) as manager:
        for name in ours:
            await scene.has(name, "2Gi")
        await settled(manager)
        assert await raised(scene) == dict.fromkeys(ours, "2Gi")
        assert "may belong to x-db: data-x-db-5." in (await said(scene, db, "ClaimSizeUnavailable"))[0]
        assert "data-web-2024" in (await said(scene, web, "ClaimSizeUnavailable"))[0]

        await scene.client.delete(x_db)
        await scene.has("data-x-db-5", "2Gi")
        await scale(scene, web, 3)
        await bind(scene, "data-web-2", source={})
        await scene.has("data-web-2", "2Gi")
        await settled(manager)
        assert await scene.requested("data-x-db-1") == "1Gi", "the deleted StatefulSet left it"


async def test_what_cannot_be_done_gets_a_warning_and_holds_up_no_other_template(scene, run_manager):
    fixed = await scene.storage_class("fixed", expandable=False)
    bad = {"a": "50", "b": "50GB", "c": "-5Gi", "d": "", "e": "1e999999999", "f": "20Ei", "g": "20%"}
    sizes = bad | {"dta": "2Gi", "cold": "2Gi"}
    idle = await stateful_set(scene, "idle", 0, dict.fromkeys(bad, "ours") | {"cold": "fixed"}, sizes)
    templates = {"bad": "ours", "cold": "fixed", "roomy": "fixed", "warm": "ours"}
    owner = await stateful_set(scene, "db", 1, templates, dict.fromkeys(templates, " 2Gi\n") | {"bad": "x"})
    await bind(scene, "bad-db-0", "cold-db-0", "warm-db-0", source={})
    await bind(scene, "roomy-db-0", size="3Gi")
    async with run_manager(scene.manager()) as manager:
        await scene.has("warm-db-0", "2Gi")
        await settled(manager)
        assert await raised(scene) == {"warm-db-0": "2Gi"}
        messages = await said(scene, idle, "ClaimSizeInvalid", len(bad) + 1)
        assert f"{SIZE}b is '50GB', but must be a quantity from 1M up, such as 50Gi." in messages
        assert (
            f"{SIZE}dta names no claim template. The StatefulSet has a, b, c, d, e, f, g, cold." in messages
        )
        for each in idle, owner:
            [message] = await said(scene, each, "ClaimSizeUnavailable")
            assert f"cold cannot grow to 2Gi: the StorageClass {scene.namespace}-fixed" in message
        await scene.client.patch(fixed, {"allowVolumeExpansion": True})
        await scene.has("cold-db-0", "2Gi")


async def test_a_write_that_is_refused_or_undone_stops_it(scene, run_manager, control_plane):
    owner = await stateful_set(scene, "db", 2, sizes={"data": "2Gi"})
    await bind(scene, "data-db-0", "data-db-1")
    mode = "deny"

    def admit(obj):
        if mode == "deny":
            raise Deny(f"{len(requests)} over the budget")
        if mode == "undo":
            obj["spec"]["resources"]["requests"]["storage"] = "1Gi"

    async with (
        webhook(control_plane, scene.namespace, ["persistentvolumeclaims"], admit) as requests,
        run_manager(scene.manager()),
    ):
        await eventually(lambda: len(requests) > 2)
        [message] = await said(scene, owner, "ClaimSizeFailed")
        assert message.startswith("Stopped at data-db-0, whose request for 2Gi was refused")
        mode = "undo"
        assert "did not keep" in "".join(await said(scene, owner, "ClaimSizeFailed", 2))
        mode = "allow"
        await scene.asks_for("data-db-0", "2Gi")
        assert {each["name"] for each in requests} == {"data-db-0"}


async def test_a_change_since_the_caches_were_read_is_never_overwritten(scene, run_manager, monkeypatch):
    owner = await stateful_set(scene, "db", 2, sizes={"data": "500Gi"})
    await bind(scene, "data-db-0", "data-db-1", source={})
    races = [lambda: scene.request("data-db-0", "9Gi"), lambda: scene.annotate(owner, {SIZE + "data": "5Gi"})]
    check = _reconcile.Reconciler._any_is_on_a_node

    async def after_another_writer(self, pods):
        if races:
            await races.pop()()
        return await check(self, pods)

    monkeypatch.setattr(_reconcile.Reconciler, "_any_is_on_a_node", after_another_writer)
    async with run_manager(scene.manager()):
        await scene.has("data-db-1", "5Gi")
        assert await raised(scene) == {"data-db-0": "9Gi", "data-db-1": "5Gi"}


async def test_without_the_new_rights_it_is_ready_does_the_rest_and_says_why_once(
    scene, control_plane, caplog
):
    class Earlier:
        """The manifests of a version that knew nothing of StatefulSets."""

        def __init__(self, manager):
            self.name, self.crds, self.manager = manager.name, manager.crds, manager

        def rbac(self, **options):
            manifests = self.manager.rbac(**options)
            for role in (each for each in manifests if "rules" in each):
                role["rules"] = [
                    it for it in role["rules"] if it["resources"][0] not in ("statefulsets", "pods")
                ]
            return manifests

    caplog.set_level(logging.INFO, "volumectl")
    await stateful_set(scene, "db", 1, sizes={"data": "2Gi"})
    await bind(scene, "data-db-0", source={})
    await scene.claim("plain")
    kubeconfig = await install_operator(control_plane, Earlier(scene.manager()))
    manager = Manager("volumectl", kubeconfig=kubeconfig, namespaces=[scene.namespace])
    pvc_populator.setup(manager)
    async with manager:
        await manager.wait_for_cache_sync(timeout=60)
        await scene.request("plain", "3Gi")
        await scene.has("plain", "3Gi")
        await eventually(
            lambda: metric(manager, "volumectl_informer_errors_total", informer="statefulsets.apps") > 1
        )
        await eventually(manager.problems, lambda found: found == [])
        [line] = [each for each in caplog.messages if "statefulsets" in each and "forbidden" in each]
        assert line.startswith("the growth of StatefulSets' claims is off until")
        assert await scene.requested("data-db-0") == "1Gi"

        grant = ["create", "rolebinding", "new", "--clusterrole=new-rights", "--group=system:serviceaccounts"]
        role = {"apiGroups": ["apps"], "resources": ["statefulsets"], "verbs": ["get", "list", "watch"]}
        await scene.make("rbac.authorization.k8s.io/v1", "ClusterRole", "new-rights", rules=[role])
        await control_plane.kubectl(*grant, "-n", scene.namespace)
        await eventually(
            lambda: scene.get("data-db-0"), lambda it: it.status.capacity["storage"] == "2Gi", timeout=90
        )
