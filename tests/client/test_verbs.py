"""Dry runs, the ways to delete, subresources, long lists and raw requests, on a real API server."""

import json
from contextlib import aclosing, asynccontextmanager

import pytest
from kubernetes.client import AuthenticationV1TokenRequest, V1Binding, V1Eviction, V1ServiceAccount

from tests.support.objects import config_map, create, pod
from tests.support.widgets import ConfigMap, Widget, WidgetSpec, WidgetStatus
from volumectl import (
    AlreadyExists,
    Client,
    Conflict,
    Invalid,
    Key,
    LeadershipLost,
    Manager,
    NotFound,
    Object,
    ObjectMeta,
    SharedInformerFactory,
    TooManyRequests,
    Unstructured,
    from_json,
)
from volumectl.api.internal import resource_of
from volumectl.api.views import Namespace, Pod
from volumectl.client import _list_watch, _requests
from volumectl.client.internal import WriteScope, write_scope
from volumectl.testing import eventually


@asynccontextmanager
async def in_a_pass(client, guard=lambda: None):
    """Gives the writes that a write gate would hear of."""
    heard = []
    token = write_scope.set(WriteScope(guard, {client.internal: ""}, "a/b", heard.append))
    try:
        yield heard
    finally:
        write_scope.reset(token)


def lost():
    raise LeadershipLost("lost")


async def new_pod(client, namespace, name, **metadata):
    """A ready one, on a node that never confirms its end."""
    await eventually(lambda: client.list(V1ServiceAccount, namespace=namespace))
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return await create(client, pod(namespace, name, node="nowhere", **metadata) | {"status": ready})


@pytest.mark.usefixtures("widgets")
async def test_a_dry_run_answers_and_neither_changes_anything_nor_holds_a_pass(kube_client, kube_namespace):
    client, ns, dry = kube_client, kube_namespace, {"dry_run": True}

    def widget(name, count=1, **metadata):
        return Widget(metadata=ObjectMeta(namespace=ns, name=name, **metadata), spec=WidgetSpec(count=count))

    victim = await new_pod(client, ns, "victim")
    async with in_a_pass(client):
        # Made by a create, so that an apply to it takes a second request.
        old = await client.create(widget("old", finalizers=["a.b/c"]))
        child = await client.apply(widget("child"), owner=old)
    path = f"/apis/test.volumectl.io/v1/namespaces/{ns}/widgets"

    async def stored():
        found = [await client.request("GET", each) for each in (path, f"/api/v1/namespaces/{ns}/pods")]
        return [json.loads(each)["items"] for each in found]

    before = await stored()
    async with in_a_pass(client, lost) as heard:
        counted = [
            await client.create(widget("new", 7), **dry),
            await client.apply(widget("new", 7), **dry),
            await client.apply(widget("old", 7), **dry),
            await client.apply(widget("new", 7), owner=old, **dry),
            await client.apply(widget("child", 7), owner=old, **dry),
            await client.update(old, lambda draft: setattr(draft.spec, "count", 7), **dry),
            await client.patch(old, {"spec": {"count": 7}}, **dry),
        ]
        assert [each.spec.count for each in counted] == [7] * 7
        assert (await client.apply_status(old, WidgetStatus(made=7), **dry)).status.made == 7
        assert (await client.patch_status(old, {"made": 7}, **dry)).status.made == 7
        assert (await client.set_condition(old, "Ready", True, reason="So", **dry)).status.conditions
        assert (await client.add_finalizer(child, "a.b/c", **dry)).metadata.finalizers == ["a.b/c"]
        assert (await client.remove_finalizer(old, "a.b/c", **dry)).metadata.finalizers == []
        debug = {"spec": {"ephemeralContainers": [{"name": "debug", "image": "a"}]}}
        patched = await client.patch_subresource(victim, "ephemeralcontainers", debug, **dry)
        assert patched["spec"]["ephemeralContainers"]
        assert await client.delete(child, **dry)
        assert await client.evict(victim, **dry)
        await client.create_subresource(victim, "eviction", V1Eviction(), **dry)
        assert await client.delete_all(Widget, namespace=ns, everything=True, **dry) == [child.key, old.key]
        for body in (None, {"propagationPolicy": "Background"}):
            await client.request("DELETE", f"{path}/child", body=body, **dry)
        with pytest.raises(ValueError, match="only objects have a dry run"):
            await client.request("POST", f"/api/v1/namespaces/{ns}/pods/victim/proxy/a", **dry)
        with pytest.raises(AlreadyExists):
            await client.create(widget("old"), **dry)
        with pytest.raises(Invalid):
            await client.patch(old, {"spec": {"limit": 0}}, **dry)
    assert (await stored(), heard) == (before, [])
    await client.remove_finalizer(old, "a.b/c")


async def test_delete_all_takes_only_what_was_asked_for(kube_client, kube_namespace):
    client, ns = kube_client, kube_namespace
    for name in "abc":
        await client.create(config_map(ns, name, {"done": "yes"} if name != "c" else {"kept": "yes"}))
    for empty in ("", " ", {}):
        with pytest.raises(ValueError, match="everything=True"):
            await client.delete_all(ConfigMap, namespace=ns, labels=empty, fields="")
    with pytest.raises(ValueError, match="not both"):
        await client.delete_all(ConfigMap, namespace=ns, labels="done", everything=True)
    for namespace in (None, ""):
        with pytest.raises(ValueError, match="namespace"):
            await client.delete_all(ConfigMap, namespace=namespace, labels="done")
    async with in_a_pass(client) as heard:
        assert await client.delete_all(ConfigMap, namespace=ns, labels="done") == [Key(ns, "a"), Key(ns, "b")]
        assert await client.delete_all(ConfigMap, namespace=ns, labels="done") == []
    assert [each.key.name for each in heard] == ["a", "b"]
    assert await client.get(ConfigMap, Key(ns, "c"))


async def test_evictions_budgets_and_grace_periods(kube_client, kube_namespace):
    client, ns = kube_client, kube_namespace
    kept, free = await new_pod(client, ns, "kept", labels={"a": "b"}), await new_pod(client, ns, "free")
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"a": "b"}}}
    metadata = {"namespace": ns, "name": "quorum"}
    await create(
        client, {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}
    )
    posts = client.internal.statistics()
    with pytest.raises(TooManyRequests, match=r"a disruption budget refuses .*kept: .*quorum") as refusal:
        await client.evict(kept)
    assert refusal.value.reason == "DisruptionBudget"
    assert (client.internal.statistics() - posts).total() == 1

    async def grace(of):
        return (await client.get(type(of), Key.of(of)))["metadata"]["deletionGracePeriodSeconds"]

    assert await client.evict(free, grace_period=500)
    assert await client.delete(kept, grace_period=399.5)
    assert (await grace(free), await grace(kept)) == (500, 400)
    with pytest.raises(ValueError, match="grace_period"):
        await client.delete(free, grace_period=-1)
    assert await client.evict(free, grace_period=0)
    assert not await client.evict(free)
    successor = await new_pod(client, ns, "free")
    by_hand = client.create_subresource(free, "eviction", V1Eviction())
    for verb in (by_hand, client.evict(free), client.exec(free, ["true"]), anext(client.logs(free))):
        with pytest.raises(Conflict):
            await verb
    assert await client.get(type(free), Key.of(free)) == successor
    with pytest.raises(TypeError, match="takes a Pod"):
        await client.evict(config_map(ns, "a"))
    await client.delete(kept, grace_period=0)
    assert resource_of(V1Eviction).api_version == "policy/v1"


async def test_subresources_are_created(kube_client, kube_namespace):
    client, ns = kube_client, kube_namespace
    [account] = await eventually(lambda: client.list(V1ServiceAccount, namespace=ns))
    request = from_json(AuthenticationV1TokenRequest, {"spec": {"audiences": ["vault"]}})
    assert (await client.create_subresource(account, "token", request)).status.token.count(".") == 2
    assert (await client.create_subresource(account, "token", {"spec": {}}))["status"]["token"]
    waiting = await create(client, pod(ns, "waiting"))
    binding = from_json(V1Binding, {"target": {"name": "there"}})
    assert await client.create_subresource(waiting, "binding", binding) is binding
    assert (await client.get(Pod, Key.of(waiting))).spec.node_name == "there"
    await client.delete(waiting)
    await create(client, pod(ns, "waiting"))
    with pytest.raises(Conflict):
        await client.create_subresource(waiting, "binding", binding)


async def test_iteration_reads_a_page_only_when_it_is_needed(kube_client, kube_namespace, monkeypatch):
    monkeypatch.setattr(_list_watch, "PAGE_SIZE", 2)
    await kube_client.list(ConfigMap, namespace=kube_namespace)  # The first list also reads the version.
    for name in "abcde":
        await kube_client.create(config_map(kube_namespace, name, {"mine": ""}))
    before, seen = kube_client.internal.statistics().total(), []
    async with aclosing(kube_client.iterate(ConfigMap, namespace=kube_namespace, labels="mine")) as found:
        async for each in found:
            seen.append((each.key.name, kube_client.internal.statistics().total() - before))
    assert seen == [("a", 1), ("b", 1), ("c", 2), ("d", 2), ("e", 3)]


async def test_a_raw_request_is_a_request_like_any_other(kube_client, kube_namespace):
    client, path = kube_client, f"/api/v1/namespaces/{kube_namespace}/configmaps"
    assert json.loads(await client.request("GET", "/version"))["major"] == "1"
    async with in_a_pass(client) as heard:
        await client.request("POST", path, body=config_map(kube_namespace, "a", b="a"))
        merge = "application/merge-patch+json"
        await client.request("patch", f"{path}/a", body=b'{"data": {"b": "c"}}', content_type=merge)
    assert [(each.resource.plural, each.key.name) for each in heard] == [
        ("configmaps", ""),
        ("configmaps", "a"),
    ]
    [found] = json.loads(await client.request("GET", path, query={"fieldSelector": "metadata.name=a"}))[
        "items"
    ]
    assert (found["data"], found["metadata"]["managedFields"][0]["manager"]) == ({"b": "c"}, "a/b")
    with pytest.raises(NotFound):
        await client.request("GET", f"{path}/b")
    for method, where in [("GET", "version"), ("GET", "/version?a"), ("GET /", "/"), ("PATCH", path)]:
        with pytest.raises(ValueError, match=r"path|method|content_type"):
            await client.request(method, where)


@pytest.mark.parametrize(
    ("path", "changes"),
    [
        ("/api/v1/namespaces/a", ("v1", "namespaces", "", "a")),
        ("/api/v1/namespaces/a/finalize", ("v1", "namespaces", "", "a")),
        ("/api/v1/namespaces/a/pods/", ("v1", "pods", "a", "")),
        ("/apis/apps/v1/namespaces/a/deployments/b/scale", ("apps/v1", "deployments", "a", "b")),
        ("/api/v1/nodes/a/proxy/b", None),
        ("/debug/flags/v", None),
    ],
)
def test_a_path_says_what_a_raw_write_changes(path, changes):
    request = _requests.raw("PUT", path, {}, None, None)
    target = request.changes
    assert request.has_effects
    assert (target and (target.resource.api_version, target.resource.plural, *target.key)) == changes


async def test_no_verb_acts_once_the_lease_is_lost(kube_client, kube_namespace):
    client, victim = kube_client, await new_pod(kube_client, kube_namespace, "a")
    verbs = [
        client.evict(victim),
        client.exec(victim, ["true"]),
        client.port_forward(victim, 80).__aenter__(),
        client.create_subresource(victim, "eviction", V1Eviction()),
        client.delete_all(Pod, namespace=kube_namespace, everything=True),
        client.request("POST", "/anything"),
    ]
    async with in_a_pass(client, lost):
        for verb in verbs:
            with pytest.raises(LeadershipLost):
                await verb
        assert await client.request("GET", "/version")


@pytest.mark.parametrize("verb", ["evict", "delete_all"])
async def test_the_next_pass_never_sees_what_the_last_one_removed(
    control_plane, kube_client, kube_namespace, verb
):
    manager = Manager("sweeper", kubeconfig=control_plane.kubeconfig)
    pods, seen = manager.informer(Pod, namespace=kube_namespace), []
    homes = manager.informer(Namespace, fields={"metadata.name": kube_namespace})
    for name in "ab":
        await new_pod(kube_client, kube_namespace, name)

    @manager.controller(homes, reads=[pods])
    async def sweep(key):
        seen.append(len(found := pods.lister.list()))
        if found:
            sweep.enqueue(key)
            if verb == "evict":
                await manager.client.evict(found[0])
            else:
                await manager.client.delete_all(Pod, namespace=kube_namespace, everything=True)

    async with manager:
        await eventually(lambda: 0 in seen, timeout=60)
    assert seen[: seen.index(0)] == ([2, 1] if verb == "evict" else [2])


@pytest.mark.usefixtures("widgets")
async def test_a_type_with_the_wrong_plural_or_scope_is_told_so(control_plane, kube_namespace):
    class Misspelled(Object, api_version="test.volumectl.io/v1", kind="Widget", plural="widgetz"):
        pass

    obj = Misspelled(metadata=ObjectMeta(namespace=kube_namespace, name="a"))
    async with Client(kubeconfig=control_plane.kubeconfig) as client:
        verbs = [
            client.get(Misspelled, obj.key),
            client.list(Misspelled),
            client.create(obj),
            client.delete(obj),
        ]
        for verb in verbs:
            with pytest.raises(NotFound, match="is not 'widgetz': give its type plural='widgets'"):
                await verb
        with pytest.raises(NotFound, match="namespaced=False"):
            await client.list(Unstructured.of("v1", "Node", namespaced=True), namespace="a")
        with pytest.raises(NotFound, match="namespaced=True"):
            await client.create(Unstructured.of("v1", "Secret", namespaced=False)(metadata={"name": "a"}))
        with pytest.raises(NotFound, match="CRD installed"):
            await client.list(Unstructured.of("test.volumectl.io/v1", "Absent"))
        async with SharedInformerFactory(client) as factory:
            factory.informer(Misspelled)
            await eventually(lambda: "plural='widgets'" in "".join(factory.problems()), timeout=60)
