"""On the real server, each write does what its author meant, or raises."""

import asyncio
import base64
import copy
import pickle
from typing import Annotated, Any

import pytest
from kubernetes import client as official
from msgspec import field, structs

from tests.support.widgets import ConfigMap
from volumectl import (
    ApiError,
    BadRequest,
    Client,
    Condition,
    Conflict,
    CustomResource,
    Invalid,
    Key,
    ListKeys,
    Manager,
    Model,
    Object,
    ObjectMeta,
    SharedInformerFactory,
    Unstructured,
    find_condition,
    with_condition,
)
from volumectl.testing import ControlPlane, install_operator


class Item(Model):
    name: str
    notes: dict[str, str] = {}


class Part(Model):
    note: str | None = None
    counts: dict[str, int] = {}


class Fields(Model):
    total: int = 0
    days: int | None = 30
    hosts: list[str] = []
    counts: dict[str, int] = {}
    part: Part | None = None
    items: Annotated[list[Item], ListKeys("name")] = []
    free: dict[str, Any] = {}
    conditions: list[Condition] = []


class Thing(CustomResource, api_version="test.volumectl.io/v1"):
    spec: Fields = field(default_factory=Fields)
    status: Fields = field(default_factory=Fields)


class Named(Model):
    name: str


class FewFields(Model):
    hosts: list[str] = []
    items: list[Named] = []


class Narrow(Object, api_version="test.volumectl.io/v1", kind="Thing"):
    spec: FewFields = field(default_factory=FewFields)


class Secret(Object, api_version="v1"):
    data: dict[str, bytes] = {}


Raw = Unstructured.of("test.volumectl.io/v1", "Thing")
RawSecret = Unstructured.of("v1", "Secret")


@pytest.fixture
async def meta(control_plane, kube_namespace):
    manager = Manager("things")
    manager.informer(Thing)
    await install_operator(control_plane, manager)
    return lambda name="a": ObjectMeta(namespace=kube_namespace, name=name)


@pytest.fixture
async def other(control_plane):
    async with Client(kubeconfig=control_plane.kubeconfig, field_manager="other") as client:
        yield client


def requests_of(client):
    return client.internal.statistics().total()


async def test_a_deep_copy_sends_only_what_was_set(kube_client, meta):
    thing = await kube_client.create(Thing(metadata=meta(), spec=Fields(total=3, hosts=["a"])))
    change = copy.deepcopy(Thing(metadata=meta(), spec=Fields(days=1)))
    for written in (await kube_client.patch(thing, change), await kube_client.apply(change)):
        assert written.spec == Fields(total=3, hosts=["a"], days=1)


async def test_a_part_that_is_written_back_loses_what_was_removed_and_reverts_nothing_unseen(
    kube_client, other, meta
):
    spec = Fields(total=1, hosts=["a"], counts={"a": 1, "b": 2}, part=Part(note="x"))
    spec.items = [Item(name=name, notes={"of": name}) for name in "ab"]
    thing = await kube_client.create(Thing(metadata=meta(), spec=spec))
    narrow = await kube_client.get(Narrow, thing.key)
    del thing.spec.counts["a"]
    thing.spec.part = None
    thing = await other.patch(thing, {"spec": thing.spec})
    await other.patch(thing, {"spec": {"total": 2}})
    narrow.spec.hosts.remove("a")
    del narrow.spec.items[0]
    await kube_client.patch(narrow, {"spec": copy.deepcopy(narrow.spec)})
    assert (await kube_client.get(Thing, thing.key)).spec == Fields(
        total=2, counts={"b": 2}, items=spec.items[1:]
    )


@pytest.mark.parametrize("kind", [Secret, official.V1Secret, RawSecret])
async def test_any_type_can_remove_a_key_and_be_copied_whole(kube_client, meta, kind):
    made = await kube_client.create(
        RawSecret(metadata=meta(), type="example.com/t", stringData=dict.fromkeys("abc", "x"))
    )

    def data(secret):
        return secret["data"] if kind is RawSecret else secret.data

    secret = await kube_client.get(kind, Key.of(made))
    del data(secret)["a"]
    secret = await kube_client.patch(secret, secret)
    secret = await kube_client.update(secret, lambda draft: data(draft).pop("b"))
    assert list(data(secret)) == ["c"]
    if kind is RawSecret:
        secret["metadata"] = meta("copy")
    else:
        secret.metadata.name, secret.metadata.resource_version = "copy", ""
    copied = await kube_client.get(RawSecret, Key.of(await kube_client.create(secret)))
    assert (copied["type"], copied["data"]) == ("example.com/t", {"c": "eA=="})


async def test_none_is_stored_where_the_default_is_something_else(kube_client, meta):
    for write in (kube_client.create, kube_client.apply):
        assert (await write(Thing(metadata=meta(write.__name__), spec=Fields(days=None)))).spec.days is None
    thing = await kube_client.create(Thing(metadata=meta(), spec=Fields()))
    with pytest.raises(ValueError, match=r"spec\.days is None.*update\(\)"):
        await kube_client.patch(thing, {"spec": Fields(days=None)})
    assert thing.spec.days == 30
    assert (
        await kube_client.update(thing, lambda draft: setattr(draft.spec, "days", None))
    ).spec.days is None


async def test_a_copy_by_msgspec_is_written_only_where_that_is_safe(kube_client, meta):
    thing = await kube_client.create(Thing(metadata=meta(), spec=structs.replace(Fields(), total=3)))
    assert (await kube_client.patch(thing, {"spec": structs.replace(thing.spec, total=4)})).spec.total == 4
    with pytest.raises(ValueError, match=r"spec\.total equals its default"):
        await kube_client.patch(thing, {"spec": structs.replace(thing.spec, total=0)})


async def test_writes_that_could_mean_two_things_are_refused(kube_client, meta):
    view = await kube_client.create(Secret(metadata=meta()))
    secret = await kube_client.get(official.V1Secret, view.key)
    calls = {
        "kind is 'Secret'": lambda: kube_client.apply(Raw(kind="Secret", metadata=meta("b"))),
        "apiVersion is 'v2'": lambda: kube_client.create(Raw(apiVersion="v2", metadata=meta("b"))),
        "could be raw or base64": lambda: kube_client.patch(
            secret, {"data": {"k": base64.b64encode(b"two")}}
        ),
        "metadata.uid is 'x'": lambda: kube_client.patch(secret, {"metadata": {"uid": "x"}}),
        "cannot change metadata.name": lambda: kube_client.update(
            secret, lambda it: setattr(it.metadata, "name", "b")
        ),
        "metadata.lables was assigned": lambda: kube_client.update(
            view, lambda it: setattr(it.metadata, "lables", {"a": "b"})
        ),
        "stringData holds text": lambda: kube_client.patch(view, {"stringData": {"k": b"raw"}}),
        "not an object that it returns": lambda: kube_client.update(secret, copy.deepcopy),
    }
    sent = requests_of(kube_client)
    for complaint, call in calls.items():
        with pytest.raises((ValueError, TypeError), match=complaint):
            await call()
    assert requests_of(kube_client) == sent


async def test_an_apply_keeps_every_character(kube_client, meta):
    characters = [*map(chr, range(0x300)), *"\u2028\u2029\ufeff\ufffe\uffff😀"]
    data = {f"k{number}": f"a {each} b" for number, each in enumerate(characters)}
    assert (await kube_client.apply(ConfigMap(metadata=meta(), data=data))).data == data


async def test_an_apply_drops_what_it_applied_after_a_create_and_as_string_data(kube_client, meta):
    await kube_client.create(ConfigMap(metadata=meta(), data={"kept": "", "dropped": "", "only-created": ""}))
    for data in (["kept", "dropped"], ["kept"]):
        config = await kube_client.apply(ConfigMap(metadata=meta(), data=dict.fromkeys(data, "")))
        secret = await kube_client.apply(RawSecret(metadata=meta(), stringData=dict.fromkeys(data, "é")))
    assert (list(config.data), secret["data"]) == (["kept", "only-created"], {"kept": "w6k="})


async def test_an_apply_without_force_leaves_another_writers_field(kube_client, other, meta):
    await other.apply(ConfigMap(metadata=meta(), data={"theirs": "1"}))
    with pytest.raises(Conflict, match=r'"other".*\.data\.theirs'):
        await kube_client.apply(ConfigMap(metadata=meta(), data={"theirs": "2"}), force=False)
    applied = await kube_client.apply(ConfigMap(metadata=meta(), data={"ours": "2"}), force=False)
    assert applied.data == {"theirs": "1", "ours": "2"}


@pytest.mark.parametrize(
    ("full", "empty"),
    [
        (Fields(counts={"a": 1}), Fields(counts={})),
        (Fields(part=Part(note="x"), total=1), Fields(part=Part(), total=1)),
        (Fields(part=Part(counts={"a": 1})), Fields(part=Part(counts={}))),
        (Fields(items=[Item(name="a", notes={"a": ""})]), Fields(items=[Item(name="a", notes={})])),
        (Fields(hosts=["a"]), Fields()),
    ],
)
async def test_an_apply_can_empty_a_map_or_a_model(kube_client, meta, full, empty):
    for fields in (full, empty):
        thing = await kube_client.apply_status(
            await kube_client.apply(Thing(metadata=meta(), spec=fields)), fields
        )
        assert (thing.spec, thing.status) == (fields, fields)


async def test_a_dry_run_of_an_apply_that_takes_two_writes_makes_neither(kube_client, meta):
    full = await kube_client.apply(Thing(metadata=meta(), spec=Fields(counts={"a": 1})))
    with pytest.raises(ApiError, match=r"two writes, as it empties spec\.counts"):
        await kube_client.apply(Thing(metadata=meta(), spec=Fields(counts={})), dry_run=True)
    assert await kube_client.get(Thing, full.key) == full


@pytest.mark.parametrize("in_place", [False, True])
async def test_conditions_that_are_passed_on_stay_their_writers(kube_client, other, meta, in_place):
    async def report(client, thing, name, value):
        conditions = with_condition(thing.status.conditions, name, value, reason="R")
        if in_place:
            thing.status.conditions = conditions
        return await client.apply_status(thing, thing.status if in_place else Fields(conditions=conditions))

    thing = await report(kube_client, await kube_client.create(Thing(metadata=meta())), "Earlier", True)
    stale = await report(other, thing, "Theirs", False)
    changed = await report(other, await other.get(Thing, thing.key), "Theirs", True)
    await other.patch_status(changed, {"total": 7})
    thing = await report(kube_client, stale, "Ours", True)
    assert {each.type: each.status for each in thing.status.conditions} == dict.fromkeys(
        ["Earlier", "Theirs", "Ours"], "True"
    )
    assert thing.status.total == 7
    thing = await other.apply_status(thing, Fields(conditions=[]))
    assert (find_condition(thing.status.conditions, "Theirs"), len(thing.status.conditions)) == (None, 2)


async def test_update_sends_only_the_change_and_starts_over_on_a_conflict(kube_client, other, meta):
    items = [Item(name=name, notes={"of": name}) for name in "abc"]
    thing = await kube_client.create(Thing(metadata=meta(), spec=Fields(items=items[:2], hosts=["a"])))
    stale = await kube_client.get(Narrow, thing.key)
    sent = requests_of(kube_client)
    assert await kube_client.update(stale, lambda draft: draft.spec.hosts.sort()) is stale
    assert requests_of(kube_client) == sent
    await other.patch(thing, {"spec": {"items": items, "hosts": None}})

    async def change(draft):
        draft.spec.items = [each for each in reversed(draft.spec.items) if each.name != "a"]
        draft.spec.hosts.clear()

    await kube_client.update(stale, change)
    thing = await kube_client.update(thing, lambda draft: draft.spec.free.update({"a/~": None}))
    assert thing.spec == Fields(items=[items[2], items[1]], free={"a/~": None})


async def test_update_loses_no_count_among_many_writers_and_reaches_no_successor(kube_client, meta):
    thing = await kube_client.create(Thing(metadata=meta()))

    def count(draft):
        draft.status.total += 1

    await asyncio.gather(*(kube_client.update(thing, count) for _ in range(12)))
    assert (await kube_client.get(Thing, thing.key)).status.total == 12
    with pytest.raises(ValueError, match="status apart from the rest"):
        await kube_client.update(thing, lambda draft: (count(draft), draft.spec.hosts.append("a")))
    await kube_client.delete(thing)
    successor = await kube_client.create(Thing(metadata=meta()))
    with pytest.raises(Conflict, match="replaced"):
        await kube_client.update(thing, count)
    assert await kube_client.get(Thing, thing.key) == successor


async def test_an_object_from_a_cache_that_drops_fields_loses_none(kube_client, kube_namespace, meta):
    thing = await kube_client.create(Thing(metadata=meta(), spec=Fields(hosts=["a"])))
    async with SharedInformerFactory(kube_client) as factory:
        things = factory.informer(Thing, namespace=kube_namespace, metadata_only=True)
        await factory.wait_for_cache_sync()
        cached = things.lister.get(thing.key)
    assert (await kube_client.update(cached, lambda draft: draft.spec.hosts.append("b"))).spec.hosts == [
        "a",
        "b",
    ]
    with pytest.raises(ValueError, match="lacks some of its fields"):
        await kube_client.create(cached)


async def test_a_mistyped_name_fails_the_write(kube_client, meta):
    thing, config = (
        await kube_client.create(Thing(metadata=meta())),
        await kube_client.create(ConfigMap(metadata=meta())),
    )
    calls = [
        lambda: kube_client.patch(thing, {"spec": {"totl": 1}}),
        lambda: kube_client.patch_status(thing, {"items": [{"name": "a", "totl": 1}]}),
        lambda: kube_client.patch(config, {"metadata": {"totl": {}}}),
        lambda: kube_client.create(Raw(metadata=meta("b"), spec={"totl": 1})),
    ]
    for call in calls:
        with pytest.raises((BadRequest, Invalid), match=r"unknown field .*totl"):
            await call()


async def test_a_field_that_only_an_older_crd_lacks_is_dropped_with_a_warning(kube_client, meta, caplog):
    class NewerFields(Fields):
        newer: int = 0

    class Newer(CustomResource, api_version="test.volumectl.io/v1", kind="Thing"):
        spec: NewerFields

    assert (
        await kube_client.create(Newer(metadata=meta(), spec=NewerFields(newer=1, total=2)))
    ).spec.total == 2
    assert "spec.newer" in caplog.text


async def test_so_is_one_that_only_an_older_server_lacks(caplog):
    spec = official.V1ServiceSpec(ports=[official.V1ServicePort(port=80)], traffic_distribution="PreferClose")
    service = official.V1Service(metadata=official.V1ObjectMeta(namespace="default", name="a"), spec=spec)
    async with (
        ControlPlane(version="1.29", controller_manager=False) as plane,
        Client(kubeconfig=plane.kubeconfig) as client,
    ):
        assert (await client.create(service)).spec.traffic_distribution is None
    assert "spec.trafficDistribution" in caplog.text


@pytest.mark.parametrize("verb", ["update", "patch"])
async def test_a_new_model_in_place_of_a_part_replaces_only_what_it_declares(kube_client, meta, verb):
    thing = await kube_client.create(Thing(metadata=meta(), spec=Fields(total=3, items=[Item(name="a")])))
    narrow = await kube_client.get(Narrow, thing.key)
    if verb == "update":
        await kube_client.update(narrow, lambda draft: setattr(draft, "spec", FewFields(hosts=["b"])))
    else:
        narrow.spec = FewFields(hosts=["b"])
        await kube_client.patch(narrow, {"spec": narrow.spec})
    assert (await kube_client.get(Thing, thing.key)).spec == Fields(total=3, hosts=["b"])


async def test_a_part_from_an_earlier_read_removes_nothing_that_was_added_since(kube_client, other, meta):
    thing = await kube_client.create(Thing(metadata=meta(), spec=Fields(hosts=["a"])))
    spec = (await kube_client.get(Narrow, thing.key)).spec
    await other.patch(thing, {"spec": {"total": 2}})
    spec.hosts.append("b")
    await kube_client.patch(await kube_client.get(Narrow, thing.key), {"spec": spec})
    assert (await kube_client.get(Thing, thing.key)).spec == Fields(total=2, hosts=["a", "b"])


async def test_a_part_that_is_written_back_keeps_its_nulls_and_its_place_through_a_pickle(kube_client, meta):
    thing = await kube_client.create(Thing(metadata=meta(), spec=Fields(free={"null": None, "gone": 1})))
    thing = pickle.loads(pickle.dumps(thing))
    del thing.spec.free["gone"]
    assert (await kube_client.patch(thing, {"spec": thing.spec})).spec.free == {"null": None}
