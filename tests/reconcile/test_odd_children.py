"""Children whose record of owners, or whose key, is not what it seems."""

from functools import partial

import pytest

from tests.reconcile import conftest
from tests.reconcile.test_children import workload
from tests.support.managers import writes
from tests.support.objects import get_or_none
from tests.support.widgets import Part, Widget, WidgetSpec
from volumectl import Invalid, Key, Manager, ObjectMeta, Unstructured
from volumectl.api.views import Namespace
from volumectl.testing import eventually

CRD = Unstructured.of("apiextensions.k8s.io/v1", "CustomResourceDefinition")
TEXT = {"type": "string"}


def having(**properties):
    return {"type": "object", "properties": properties}


@pytest.fixture
async def things(family, monkeypatch):
    """Adds a custom kind to those that the family owns."""
    group = f"{family.owner.key.namespace}.example.com"
    items = {**having(name=TEXT), "required": ["name"]}
    keys = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    spec = having(
        free={"type": "object", "x-kubernetes-preserve-unknown-fields": True},
        keyed={"type": "array", "items": items, **keys},
        set={"type": "array", "items": TEXT, "x-kubernetes-list-type": "set"},
        atomic={"type": "array", "items": TEXT},
        part=having(a=TEXT),
    )
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    version["schema"] = {"openAPIV3Schema": having(spec=spec, status=having(a=TEXT))}
    names = {"kind": "Thing", "plural": "things"}
    definition = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
    crd = await family.client.create(CRD(metadata={"name": f"things.{group}"}, spec=definition))
    await eventually(lambda: family.client.list(Unstructured.of(f"{group}/v1", "Thing")), lambda _: True)
    monkeypatch.setattr(conftest, "KINDS", [*conftest.KINDS, (f"{group}/v1", "Thing")])
    yield
    await family.client.delete(crd)


async def test_nulls_empty_lists_and_a_status_are_sent_once(family, things):
    def wanted(**null):
        return [
            family.child("Thing", "nulls", spec={"free": {"a": 1, **null}}),
            family.child("Thing", "deep", spec={"free": {"list": [{"a": 1, **null}]}}),
            family.child("Thing", "status", spec={}, status={"a": "b"}),
            family.child("Thing", "lists", {"finalizers": []}, spec={"keyed": [], "set": [], "atomic": []}),
            family.child("Deployment", spec=workload(env=[])),
        ]

    family.wanted = wanted()
    async with family.running():
        lists, deployment = (await eventually(lambda: family.live))[3:]
        await family.client.add_finalizer(lists, "example.com/theirs")
        added = {"keyed": [{"name": "a"}], "set": ["a"]}
        await family.client.patch(lists, {"spec": {**added, "atomic": ["a"]}})
        env = {"path": "/spec/template/spec/containers/0/env", "value": [{"name": "A", "value": "1"}]}
        await family.client.patch(deployment, [{"op": "add", **env}])
        await family.want(*wanted(b=None))
        for child, spec in zip(family.wanted, [None, None, None, {**added, "atomic": []}], strict=False):
            await eventually(
                partial(family.get, child), lambda it, to=spec or child["spec"]: it["spec"] == to
            )
        await family.at_rest()
        assert await family.is_silent()
        await family.client.remove_finalizer(await family.get(lists), "example.com/theirs")
        await family.want(*family.wanted, family.child("Thing", "invalid", spec={"part": None}))
        await eventually(lambda: any(isinstance(each, Invalid) for each in family.errors))


async def test_a_copy_or_a_restored_child_is_not_deleted(family, caplog):
    client = family.client
    there = (await client.create(Namespace(metadata=ObjectMeta(generate_name="far-")))).key.name
    far = family.child("Secret", "far", {"namespace": there}, stringData={"a": "b"})
    # Its namespace means nothing, as when one function makes the metadata of all children.
    role = family.child("ClusterRole", there, {"namespace": there})
    family.wanted = [far, role]
    async with family.running():
        uid = (await eventually(lambda: family.live))[1]["metadata"]["uid"]
        await family.at_rest()
        assert (await family.is_silent(), family.live[1]["metadata"]["uid"]) == (True, uid)
    metadata = (await family.get(far))["metadata"]
    kept = {name: metadata[name] for name in ("namespace", "labels", "annotations")}
    copies = [
        await client.create(type(far)(metadata={**kept, "name": name})) for name in ("copy", "restored")
    ]
    record = [{**each, "time": "2020-01-01T00:00:00Z"} for each in metadata["managedFields"]]
    await client.patch(copies[1], {"metadata": {"managedFields": record}})
    async with family.running():
        await client.delete(family.owner)
        await eventually(lambda: get_or_none(client, type(far), Key.of(far)), lambda it: it is None)
    left = await client.list(type(far), namespace=there)
    assert [each["metadata"]["name"] for each in left] == ["copy", "restored"]
    assert caplog.text.count("it is a copy of a child") == 2


async def test_a_typed_child_rests_and_one_of_a_cluster_scoped_owner_needs_a_namespace(family):
    home, manager, errors = family.owner.key.namespace, Manager("typed"), []
    owners = manager.informer(Namespace, labels={"kubernetes.io/metadata.name": home})

    def child(namespace):
        spec = WidgetSpec(limit=None, parts=[Part(name="a", weight=1.0)])
        return Widget(metadata=ObjectMeta(namespace=namespace, name="child"), spec=spec)

    @manager.controller(owners, owns=[manager.informer(Widget, namespace=home)], period=0.05)
    async def keep(key):
        await manager.sync_children(owner := owners.lister.get(key), [child(home)])
        try:
            await manager.sync_children(owner, [child("")])
        except ValueError as error:
            errors.append(str(error))

    async with family.run_manager(manager):
        await eventually(lambda: len(errors) > 3, timeout=60)
        before, passes = writes(manager), len(errors)
        await eventually(lambda: len(errors) > passes + 1, timeout=60)
        assert writes(manager) == before > 0
    assert "needs a namespace" in errors[0]
