"""One set of tests for the fake cluster and the real server, and then what only the fake does."""

import asyncio
import contextlib
from datetime import datetime
from types import SimpleNamespace
from typing import Annotated

import pytest
from kubernetes.client import CoreV1Api, V1Deployment, V1Secret
from msgspec import Meta

from tests.support.gizmos import Gizmo, GizmoSpec, GizmoStatus, Motor
from tests.support.managers import settled, writes
from tests.support.objects import config_map, events_of, get_or_none, pod, unstructured
from tests.support.widgets import ConfigMap, Widget, WidgetSpec
from volumectl import (
    AlreadyExists,
    BadRequest,
    Client,
    Conflict,
    CustomResource,
    Invalid,
    Key,
    LeadershipLost,
    Manager,
    Model,
    NotFound,
    ObjectMeta,
    Permission,
    SharedInformerFactory,
    TransportError,
    Unstructured,
    find_condition,
    to_json,
)
from volumectl.api.views import Namespace
from volumectl.testing import FakeCluster, eventually, install_operator

offline = pytest.mark.looptime


@pytest.fixture(params=[pytest.param("fake", marks=offline), "real"])
def plane(request):
    return request.getfixturevalue("control_plane") if request.param == "real" else None


@pytest.fixture
async def cluster(plane, request, fake_cluster):
    """The same few names for either server."""
    if plane:
        manager = Manager("gizmos")
        manager.informer(Gizmo)
        await install_operator(plane, manager)
    fake_cluster.install(Gizmo)
    async with Client(kubeconfig=(plane or fake_cluster).kubeconfig, field_manager="test") as client:
        namespace = await client.create(Namespace(metadata=ObjectMeta(generate_name="test-")))
        run = request.getfixturevalue("run_manager") if plane else fake_cluster.run
        yield SimpleNamespace(client=client, namespace=namespace.metadata.name, run=run)
        if plane:
            await client.delete(namespace)


def gizmo(namespace, name="a", **spec):
    return Gizmo(metadata=ObjectMeta(namespace=namespace, name=name), spec=GizmoSpec(**spec))


def deployment(name, **container):
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "main", "image": "a", **container}]},
    }
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template}
    return unstructured(
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
    )


async def test_a_whole_operator(cluster):
    client, namespace, log = cluster.client, cluster.namespace, []
    manager = Manager(
        "gizmos", namespaces=[namespace], leader_elect=True, leader_election_namespace=namespace
    )
    gizmos, recorder = manager.informer(Gizmo), manager.event_recorder()

    @manager.controller(
        gizmos, owns=[manager.informer(V1Deployment), manager.informer(ConfigMap, labels="step")]
    )
    async def build(key):
        if it := gizmos.lister.get(key):
            env = [{"name": name, "value": value} for name, value in it.spec.settings.items()]
            child = deployment(
                "a", env=env, ports=[{"containerPort": 80}], resources={"limits": {"cpu": 0.5}}
            )
            await manager.sync_children(
                it, [child, *(config_map(namespace, each, {"step": ""}) for each in it.spec.steps)]
            )
            await manager.client.set_condition(it, "Ready", True, reason="Built")
            recorder.normal(it, "Built", "done", once=True)

    @build.finalizer("example.com/log")
    async def finish(it):
        log.append("finalized")

    @build.daemon
    async def tick(key):
        try:
            await asyncio.Event().wait()
        finally:
            log.append("daemon ended")

    async def state():
        ready = find_condition((await client.get(Gizmo, key)).status.conditions, "Ready")
        [main] = (await client.get(V1Deployment, key)).spec.template.spec.containers
        maps = await client.list(ConfigMap, namespace=namespace, labels="step")
        return (
            ready and ready.observed_generation,
            [each.name for each in main.env],
            [each.key.name for each in maps],
        )

    async with cluster.run(manager):
        made = await client.create(gizmo(namespace, steps=["x", "y"], settings={"A": "1", "B": "2"}))
        key = made.key
        await eventually(state, lambda found: found == (1, ["A", "B"], ["x", "y"]))
        injected = {"containers": [{"name": "main", "env": [{"name": "C", "value": "3"}]}]}
        await client.apply(
            type(deployment("a"))(metadata=key._asdict(), spec={"template": {"spec": injected}})
        )
        await client.delete(config_map(namespace, "y"))
        await client.patch(made, {"spec": {"steps": ["y", "z"], "settings": {"B": None}}})
        await eventually(state, lambda found: found == (2, ["A", "C"], ["y", "z"]))
        [event] = await eventually(lambda: events_of(client, made, "Built"))
        assert (event["count"], manager.is_leader) == (1, True)
        [main] = (await client.get(V1Deployment, key)).spec.template.spec.containers
        assert (main.resources.limits, main.ports[0].protocol) == ({"cpu": "500m"}, "TCP")
        await client.delete(made)
        await eventually(lambda: get_or_none(client, Gizmo, key), lambda found: found is None)
    assert log[:2] == ["daemon ended", "finalized"]


async def test_the_verbs_on_a_custom_resource(cluster):
    client, namespace = cluster.client, cluster.namespace
    with pytest.raises(NotFound, match="absent"):
        await client.create(gizmo("absent"))
    assert (await client.create(gizmo(namespace), dry_run=True)).metadata.generation == 1
    first = await client.create(gizmo(namespace, motor=Motor(power=1)))
    with pytest.raises(AlreadyExists):
        await client.create(gizmo(namespace))
    assert to_json(first.spec) == {"count": 1, "motor": {"power": 1}}

    noted = await client.apply_status(first, GizmoStatus(notes={"a": "b"}))
    with pytest.raises(Conflict):
        await client.patch(first, {"spec": {"count": 2}}, if_unchanged=True)
    emptied = await client.apply_status(noted, GizmoStatus(notes={}))
    changed = await client.update(first, lambda draft: draft.spec.steps.append("x"))
    assert [each.metadata.generation for each in (noted, emptied, changed)] == [1, 1, 2]
    assert (noted.status.notes, changed.status.notes) == ({"a": "b"}, {})
    same = await client.patch(changed, {"spec": {"steps": ["x"]}, "status": {"made": 9}})
    assert same.metadata.resource_version == changed.metadata.resource_version

    held = await client.add_finalizer(same, "example.com/hold")
    await client.delete(held)
    going = await client.get(Gizmo, first.key)
    assert (going.metadata.generation, bool(going.metadata.deletion_timestamp)) == (3, True)
    with pytest.raises(Invalid, match="no new finalizers"):
        await client.add_finalizer(going, "example.com/late")
    await client.remove_finalizer(going, "example.com/hold")
    assert not await client.delete(going)

    await client.create(gizmo(namespace))
    for write in (
        client.patch(first, {"spec": {"count": 5}}),
        client.patch_status(first, {"made": 1}),
        client.delete(first),
    ):
        with pytest.raises(Conflict):
            await write
    assert await client.discover("test.volumectl.io/v1", "Gizmo") is Unstructured.of(
        "test.volumectl.io/v1", "Gizmo"
    )
    with pytest.raises(NotFound, match="plural='gizmos'"):
        await client.list(Unstructured.of("test.volumectl.io/v1", "Gizmo", plural="gizmoes"))


async def test_selectors_watches_and_delete_all(cluster):
    client, namespace, seen = cluster.client, cluster.namespace, []
    async with SharedInformerFactory(client) as factory:
        informer = factory.informer(ConfigMap, namespace=namespace, labels="on", metadata_only=True)
        informer.add_event_handler(
            on_add=lambda event: seen.append(("add", event.key.name, event.object.data)),
            on_delete=lambda event: seen.append(("delete", event.key.name)),
        )
        await factory.wait_for_cache_sync()
        made = [await client.create(config_map(namespace, name, {"on": ""}, a="b")) for name in "cab"]
        await client.patch(made[0], {"metadata": {"labels": None}})
        found = await client.list(ConfigMap, namespace=namespace, labels="on", fields="metadata.name!=a")
        assert [each.key.name for each in found] == ["b"]
        with pytest.raises(BadRequest, match=r"data\.a"):
            await client.list(ConfigMap, fields="data.a=b")
        for dry_run in (True, False):
            keys = await client.delete_all(ConfigMap, namespace=namespace, labels="on", dry_run=dry_run)
            assert keys == [Key(namespace, "a"), Key(namespace, "b")]
        await eventually(lambda: seen, lambda _: len(seen) == 6)
    assert seen == [*(("add", name, {}) for name in "cab"), *(("delete", name) for name in "cab")]


async def test_what_the_server_does_to_built_in_kinds(cluster):
    client, namespace = cluster.client, cluster.namespace
    fields = {
        "metadata": {"namespace": namespace, "name": "a"},
        "stringData": {"key": "value"},
        "immutable": True,
    }
    Secret, Maps = Unstructured.of("v1", "Secret"), Unstructured.of("v1", "ConfigMap")
    other = {"namespace": namespace, "name": "other"}
    await client.create(Secret(fields))
    secret = await client.get(V1Secret, Key(namespace, "a"))
    assert (secret.data, secret.string_data, secret.type) == ({"key": "dmFsdWU="}, None, "Opaque")
    for refused in (
        client.patch(secret, {"data": {"key": ""}}),
        client.create(config_map(namespace, "Upper")),
        client.create(Secret(metadata=other, type="kubernetes.io/tls", stringData={"tls.crt": "only"})),
        client.create(Maps(metadata=other, binaryData={"no/slash": ""})),
        client.create(Maps(metadata=other, data={"both": ""}, binaryData={"both": ""})),
        client.delete(secret, propagation="orphan"),
        client.create(config_map(namespace, "a", **{"no/slash": ""})),
    ):
        with pytest.raises(Invalid):
            await refused

    spelled = {
        "a.b/0": "1000m",
        "a.b/1": "1024",
        "a.b/2": "1024Mi",
        "a.b/3": "1.5Gi",
        "a.b/4": 2000,
        "a.b/5": "0.0",
    }
    running = pod(namespace, "a", node="n")
    running["spec"] |= {"terminationGracePeriodSeconds": 600}
    running["spec"]["containers"][0]["resources"] = {"limits": spelled}
    with contextlib.suppress(AlreadyExists):
        await client.create(
            Unstructured.of("v1", "ServiceAccount")(metadata={"namespace": namespace, "name": "default"})
        )
    made = await client.create(unstructured(running | {"status": {"phase": "Running"}}))
    limits = made["spec"]["containers"][0]["resources"]["limits"]
    assert (list(limits.values()), made["status"]["phase"]) == (
        ["1", "1024", "1Gi", "1536Mi", "2k", "0"],
        "Pending",
    )
    await client.delete(made)
    assert (await client.get(type(made), Key.of(made)))["metadata"]["deletionGracePeriodSeconds"] == 600
    await client.delete(made, grace_period=0)
    assert await get_or_none(client, type(made), Key.of(made)) is None


async def test_raw_requests_and_the_official_client(cluster):
    client, path = cluster.client, f"/api/v1/namespaces/{cluster.namespace}/configmaps"
    made = await client.create(config_map(cluster.namespace, "a"))
    with pytest.raises(BadRequest):
        await client.request(
            "POST", path, body={"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b"}}
        )
    await client.request("DELETE", f"{path}/a", query={"dryRun": "All"}, body={"gracePeriodSeconds": 0})
    with pytest.raises(ValueError, match="JSON object"):
        await client.request("DELETE", f"{path}/a", body=b"yaml: yes", dry_run=True)
    with pytest.raises(ValueError, match="only objects have a dry run"):
        await client.create_subresource(made, "proxy/flush", {}, dry_run=True)
    core = CoreV1Api(client.api_client())
    found = await asyncio.to_thread(core.read_namespaced_config_map, "a", cluster.namespace)
    assert found.metadata.uid == made["metadata"]["uid"]


async def test_garbage_goes_with_its_last_owner(cluster):
    client, namespace = cluster.client, cluster.namespace

    async def make(name, *owners):
        references = [
            {"apiVersion": "v1", "kind": "ConfigMap", **{n: it["metadata"][n] for n in ("name", "uid")}}
            for it in owners
        ]
        wanted = config_map(namespace, name, {"ours": ""})
        wanted["metadata"]["ownerReferences"] = references
        return await client.create(wanted)

    async def owners():
        found = await client.list(ConfigMap, namespace=namespace, labels="ours")
        return {each.key.name: [it.name for it in each.metadata.owner_references] for each in found}

    one, other = await make("one"), await make("other")
    await make("grandchild", await make("child", one))
    await make("shared", one, other)
    await client.delete(one)
    await make("late", one)
    await eventually(owners, lambda found: found == {"other": [], "shared": ["other"]}, timeout=120)
    await client.delete(other, propagation="Orphan")
    await eventually(owners, lambda found: found == {"shared": []}, timeout=120)


async def test_a_missing_right_fails_the_test(cluster):
    manager = Manager("needy", namespaces=[cluster.namespace])
    permissions, tried = [Permission(ConfigMap, "create", "patch", resource_names=["other"])], []

    @manager.controller(manager.informer(Gizmo), permissions=permissions)
    async def reconcile(key):
        tried.append(key)
        await manager.client.apply(config_map(*key))

    await cluster.client.create(gizmo(cluster.namespace))
    with pytest.raises(AssertionError, match='cannot patch resource "configmaps": add a Permission'):
        async with cluster.run(manager):
            await eventually(lambda: len(tried) > 1)


def copier(**options):
    manager = Manager("copier", **options)
    gizmos = manager.informer(Gizmo)

    @manager.controller(gizmos, owns=[manager.informer(V1Deployment)], period=60)
    async def copy(key):
        if it := gizmos.lister.get(key):
            await manager.sync_children(
                it, [deployment(key.name, args=it.spec.steps, resources={"limits": {"cpu": 1}})]
            )
            await manager.client.set_condition(it, "Ready", True, reason="Copied")

    return manager


@offline
async def test_a_settled_manager_writes_nothing_in_a_resync_or_after_a_restart():
    async with FakeCluster(gizmo("ns", steps=["x"])) as fake:
        for expected in (2, 0):
            async with fake.run(copier()) as manager:
                await settled(manager)
                await asyncio.sleep(70)
                assert (writes(manager), manager.problems()) == (expected, [])


@offline
async def test_a_standby_takes_over_after_an_outage(fake_cluster):
    first, second = copier(leader_elect=True), copier(leader_elect=True)
    async with contextlib.AsyncExitStack() as later:
        with pytest.raises(LeadershipLost):
            async with fake_cluster.run(first):
                await eventually(lambda: first.is_leader)
                await later.enter_async_context(fake_cluster.run(second))
                await asyncio.sleep(20)
                assert not second.is_leader
                fake_cluster.disconnect()
                with pytest.raises(TransportError):
                    await fake_cluster.client.list(Gizmo)
                fake_cluster.put(gizmo("ns"))
                await asyncio.sleep(20)
        fake_cluster.reconnect(expired=True)
        await eventually(lambda: fake_cluster.client.get(V1Deployment, Key("ns", "a")), timeout=120)
        assert second.is_leader


@offline
async def test_a_second_fake_is_another_cluster(fake_cluster):
    manager, edge_fake = Manager("spreader"), FakeCluster()
    gizmos, edge = manager.informer(Gizmo), manager.cluster("edge", kubeconfig=edge_fake.kubeconfig)

    @manager.controller(gizmos, owns=[edge.informer(ConfigMap)])
    async def spread(key):
        if it := gizmos.lister.get(key):
            for write in edge.client.create, edge.client.apply:
                with pytest.raises(ValueError, match="another cluster: use sync_children"):
                    await write(config_map(*key), owner=it)
            await edge.sync_children(it, [config_map(*key)])

    async with edge_fake, fake_cluster.run(manager):
        made = await fake_cluster.client.create(gizmo("default"))
        await eventually(lambda: edge_fake.client.get(ConfigMap, made.key))
        assert await fake_cluster.client.list(ConfigMap) == []
        await fake_cluster.client.delete(made)
        await eventually(lambda: edge_fake.client.list(ConfigMap), lambda found: found == [])


@offline
async def test_put_keeps_a_status_and_counts_generations(fake_cluster):
    for spec, generation in [({}, 1), ({"count": 1}, 1), ({"count": 2}, 2)]:
        seed = gizmo("ns", **spec)
        seed.status.made = 3
        fake_cluster.put(seed)
        read = await fake_cluster.client.get(Gizmo, seed.key)
        assert (read.metadata.generation, read.status.made) == (generation, 3)
    with pytest.raises(TypeError, match=r"install\(\) its CRD"):
        fake_cluster.put(Unstructured.of("example.com/v1", "Stranger")(metadata={"name": "a"}))
    with pytest.raises(ValueError, match="and a namespace"):
        fake_cluster.put(gizmo(""))


@offline
async def test_what_it_cannot_do_it_refuses(fake_cluster):
    client, made = fake_cluster.client, config_map("default", "a")
    fake_cluster.install(Gizmo)
    fake_cluster.put(made)
    fake_cluster.put(Unstructured.of("autoscaling/v2", "HorizontalPodAutoscaler")(metadata=made["metadata"]))
    path = "/api/v1/namespaces/default/configmaps/a"
    calls = {
        "strategic": client.patch(made, {"data": {}}, strategic=True),
        "subresource scale": client.get_subresource(V1Deployment, Key.of(made), "scale", into=dict),
        "subresource eviction": client.evict(unstructured(pod("default", "a"))),
        "foreground": client.delete(made, propagation="Foreground"),
        "a namespace": client.delete(Namespace(metadata=ObjectMeta(name="default"))),
        "its install": client.create(unstructured(Gizmo.crd())),
        "tokenreviews": client.create(Unstructured.of("authentication.k8s.io/v1", "TokenReview")(spec={})),
        "from v2 to v1": client.list(Unstructured.of("autoscaling/v1", "HorizontalPodAutoscaler")),
        "option orphanDependents": client.request("DELETE", path, query={"orphanDependents": "true"}),
        "PUT": client.request("PUT", path, body=made),
        "by source": client.list(Unstructured.of("v1", "Event"), fields="source=a"),
        "that size": client.create(gizmo("default", steps=["x" * 2**21])),
        "GET /version": client.request("GET", "/version"),
    }
    for complaint, call in calls.items():
        with pytest.raises(NotImplementedError, match=complaint):
            await call
    assert await client.get(ConfigMap, Key.of(made))


@offline
async def test_a_rule_is_never_passed_over_unasked(fake_cluster):
    client, widget = (
        fake_cluster.client,
        Widget(metadata=ObjectMeta(namespace="default", name="a"), spec=WidgetSpec()),
    )
    fake_cluster.put(widget)
    await client.patch_status(widget, {"made": 1})
    with pytest.raises(NotImplementedError, match=r"self.count <= self.limit.*ignore_rules"):
        await client.patch(widget, {"spec": {"count": 2}})
    fake_cluster.install(Widget, ignore_rules=True)
    manager = Manager("widgets")
    manager.informer(Widget)
    async with fake_cluster.run(manager):
        assert (await client.patch(widget, {"spec": {"count": 2}})).spec.count == 2


async def test_a_pattern_ends_at_the_end_and_a_time_needs_its_hour(cluster, plane, fake_cluster):
    class Spec(Model):
        word: Annotated[str, Meta(pattern="^[a-z]+$")] | None = None
        at: datetime | None = None

    class Dated(CustomResource, api_version="dated.volumectl.io/v1"):
        spec: Spec

    if plane:
        await cluster.client.apply(unstructured(Dated.crd()))
    fake_cluster.install(Dated)

    def create(**spec):
        metadata = {"namespace": cluster.namespace, "generateName": "a-"}
        return cluster.client.create(
            Unstructured.of("dated.volumectl.io/v1", "Dated")(metadata=metadata, spec=spec)
        )

    await eventually(lambda: create(word="abc", at="2030-01-31T12:00:00.5+01:00"), timeout=90)
    for spec in {"word": "abc\n"}, {"at": "2030-01-31"}:
        with pytest.raises(Invalid):
            await create(**spec)


@offline
async def test_a_refusal_that_a_pass_met_is_not_lost(fake_cluster):
    fake_cluster.put(gizmo("ns"))
    manager = Manager("scaler")

    @manager.controller(manager.informer(Gizmo))
    async def reconcile(key):
        await manager.client.get_subresource(Gizmo, key, "scale", into=dict)

    with pytest.raises(NotImplementedError, match="subresource scale"):
        async with fake_cluster.run(manager):
            await asyncio.sleep(1)


@offline
async def test_a_manager_does_not_run_without_its_webhooks(fake_cluster):
    manager = Manager("strict")

    @manager.validator(Gizmo)
    async def check(gizmo, request): ...

    with pytest.raises(NotImplementedError, match="webhooks of strict"):
        async with fake_cluster.run(manager):
            pass
