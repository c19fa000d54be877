"""Informers on a fake source and virtual time."""

import asyncio
import random

import pytest
from kubernetes.client import V1ConfigMap

from tests.support.objects import config_map
from tests.support.widgets import ConfigMap
from volumectl import (
    AddEvent,
    DecodeError,
    DeleteEvent,
    Key,
    NotSynced,
    Object,
    SharedInformerFactory,
    Unstructured,
)
from volumectl.testing import FakeListWatch

pytestmark = pytest.mark.looptime

A = Key("ns", "a")
# Longer than the longest backoff.
RECOVERY = 61


class Strict(Object, api_version="v1", kind="ConfigMap"):
    data: dict[str, str]


def record(informer, **options):
    events = []
    informer.add_event_handler(
        on_add=events.append, on_update=events.append, on_delete=events.append, **options
    )
    return events


def summary(events):
    return [(type(each).__name__.removesuffix("Event").lower(), each.key.name) for each in events]


@pytest.fixture
def source():
    return FakeListWatch(config_map(*A, {"role": "primary"}, n="1"))


@pytest.fixture
def factory(source):
    return SharedInformerFactory(source)


async def test_informers_of_different_types_share_one_watch(factory):
    async with factory:
        assert factory.internal.statistics() == []
        view, model = (
            factory.informer(ConfigMap, labels="role, role!=x"),
            factory.informer(V1ConfigMap, labels="role!=x,role"),
        )
        await factory.wait_for_cache_sync()
        assert len(factory.internal.statistics()) == 1
        assert view.lister.get(A).data == model.lister.get(A).data == {"n": "1"}


async def test_nothing_done_to_a_read_object_reaches_the_cache(factory):
    informer = factory.informer(ConfigMap)
    async with factory:
        await factory.wait_for_cache_sync()
        read = informer.lister.get(A)
        read.data.clear()
        read.metadata.labels.clear()
        assert [each.data for each in informer.lister.list(labels="role")] == [{"n": "1"}]


def test_labels_none_is_refused_sooner_than_give_an_empty_cache(factory):
    with pytest.raises(TypeError, match="ambiguous"):
        factory.informer(ConfigMap, labels=None)


async def test_every_top_level_field_is_kept_but_not_managed_fields(source, factory):
    odd = config_map(*A)
    odd |= {"binaryData": {"k": "AA=="}, "novel": [1]}
    odd["metadata"]["managedFields"] = [{"manager": "x"}]
    source.put(odd)
    informer = factory.informer(Unstructured.of("v1", "ConfigMap"))
    async with factory:
        await factory.wait_for_cache_sync()
        read = informer.lister.get(A)
    assert read.keys() == odd.keys()
    assert "managedFields" not in read["metadata"]


async def test_a_read_before_the_first_sync_raises_with_the_reason(source, factory):
    source.disconnect()
    informer = factory.informer(ConfigMap)
    async with factory:
        with pytest.raises(NotSynced, match="configmaps has not synced: the fake source is disconnected"):
            await factory.wait_for_cache_sync(timeout=5)
        with pytest.raises(NotSynced):
            informer.lister.get(A)


async def test_store_and_indexes_change_before_handlers_hear(source, factory):
    informer, seen = factory.informer(ConfigMap), []
    informer.add_index("n", lambda each: each.data.values())
    informer.add_event_handler(
        on_update=lambda event: seen.append(
            (event.old.data, event.object.data, informer.lister.keys_by_index("n", "2"))
        )
    )
    async with factory:
        await factory.wait_for_cache_sync()
        source.put(config_map(*A, n="2"))
        await asyncio.sleep(1)
    assert seen == [({"n": "1"}, {"n": "2"}, [A])]


async def test_a_slow_or_raising_handler_holds_up_nothing_else(source, factory, caplog):
    informer, slow = factory.informer(ConfigMap), []

    async def dawdle(event):
        await asyncio.sleep(10)
        slow.append(event)

    async def await_cancelled(event):
        future = asyncio.Future()
        future.cancel()
        await future

    registration = informer.add_event_handler(on_add=dawdle)
    informer.add_event_handler(on_add=lambda event: 1 / 0)
    informer.add_event_handler(on_add=await_cancelled)
    quick = record(informer)
    async with factory:
        await factory.wait_for_cache_sync()
        for name in "bc":
            source.put(config_map("ns", name))
        await asyncio.sleep(1)
        assert (len(quick), len(informer.lister.list_keys()), slow) == (3, 3, [])
        assert (registration.has_synced, registration._delivery.backlog) == (False, 2)
        await registration.wait_for_sync()
        assert summary(slow) == [("add", "a")]
        await asyncio.sleep(15)
        registration.remove()
        await asyncio.sleep(60)
    assert summary(slow) == [("add", "a"), ("add", "b")]
    assert caplog.text.count("a handler of configmaps failed") == 6


async def test_a_relist_reports_only_what_changed_in_the_gap(source, factory):
    for name in ("gone", "recreated", "changed"):
        source.put(config_map("ns", name, n="old"))
    informer = factory.informer(ConfigMap)
    async with factory:
        await factory.wait_for_cache_sync()
        events = record(informer)
        source.disconnect()
        source.delete(config_map("ns", "gone"))
        source.delete(config_map("ns", "recreated"))
        source.put(config_map("ns", "recreated", n="new"))
        source.put(config_map("ns", "changed", n="new"))
        await asyncio.sleep(10)
        assert factory.problems() == ["configmaps is stale: the fake source is disconnected"]
        source.reconnect(expired=True)
        await asyncio.sleep(2 * RECOVERY)
        assert factory.problems() == []
    assert [each.initial for each in events if isinstance(each, AddEvent)] == [True] * 4 + [False]
    assert summary(events[4:]) == [
        ("delete", "gone"),
        ("update", "changed"),
        ("delete", "recreated"),
        ("add", "recreated"),
    ]
    deletes = [each for each in events if isinstance(each, DeleteEvent)]
    assert [(each.final_state_unknown, each.object.data) for each in deletes] == [(True, {"n": "old"})] * 2


async def test_resync_replays_the_cache_to_those_who_ask_with_no_request(source, factory):
    informer = factory.informer(ConfigMap)
    asked, other = record(informer, resync=10), record(informer)
    async with factory:
        await factory.wait_for_cache_sync()
        source.disconnect()
        await asyncio.sleep(35)
    assert [each.resync and each.old == each.object for each in asked[1:]] == [True] * 3
    assert len(other) == 1


async def test_indexes_are_backfilled_and_take_any_number_of_values(source, factory, caplog):
    source.put(config_map("other", "b", x="1", y="2"))
    informer = factory.informer(ConfigMap)
    async with factory:
        await factory.wait_for_cache_sync()
        informer.add_index("values", lambda each: [*each.data.values(), None])
        informer.add_index("y", lambda each: [each.data["y"]])
        lister = informer.lister
        assert [len(lister.by_index("values", value)) for value in "123"] == [2, 1, 0]
        assert lister.keys_by_index("y", "2") == lister.list_keys(namespace="other") == [Key("other", "b")]
        assert "the index y failed on ns/a" in caplog.text
        with pytest.raises(KeyError, match="no index named 'z'"):
            lister.by_index("z", "1")
        with pytest.raises(ValueError, match="another index"):
            informer.add_index("y", lambda each: [])


@pytest.mark.parametrize("indexed", [True, False])
async def test_an_object_that_does_not_fit_never_looks_deleted(source, factory, caplog, indexed):
    informer = factory.informer(Strict)
    if indexed:
        informer.add_index("all", lambda each: ["all"])
    events = record(informer)
    async with factory:
        await factory.wait_for_cache_sync()
        source.put(config_map(*A, n=1))
        await asyncio.sleep(1)
        with pytest.raises(DecodeError, match=r"the ConfigMap ns/a does not fit Strict: .*\$\.data"):
            informer.lister.get(A)
        assert (informer.lister.list(), informer.lister.undecodable()) == ([], [A])
        assert not indexed or informer.lister.by_index("all", "all") == []
        assert (summary(events), events[1].metadata.name) == ([("add", "a"), ("update", "a")], "a")
        assert caplog.text.count("does not fit") == 1
        source.put(config_map(*A, n="mended"))
        await asyncio.sleep(1)
        assert (len(informer.lister.list()), informer.lister.undecodable()) == (1, [])


async def test_a_transform_runs_before_storage_and_keeps_nothing_that_it_failed_on(source, factory):
    source.put(config_map("ns", "odd", secret="hunter2"))
    informer = factory.informer(
        ConfigMap, transform=lambda each: {**each, "data": {"n": each["data"]["n"] * 2}}
    )
    async with factory:
        await factory.wait_for_cache_sync()
        assert informer.lister.get(A).data == {"n": "11"}
        with pytest.raises(DecodeError, match="transform"):
            informer.lister.get(Key("ns", "odd"))
        cache = informer.internal.cache
        assert not any(b"hunter2" in each.as_json() for each in cache.store.entries())


async def test_a_transform_cannot_remove_what_guards_a_write(source, factory):
    held = config_map(*A)
    held["metadata"]["finalizers"] = ["example.com/theirs"]
    source.put(held)
    informer = factory.informer(ConfigMap, transform=lambda each: {})
    async with factory:
        await factory.wait_for_cache_sync()
        metadata = informer.lister.get(A).metadata
    assert (metadata.name, metadata.finalizers, bool(metadata.uid)) == ("a", ["example.com/theirs"], True)


async def test_a_view_that_raises_costs_other_readers_no_event(source, factory):
    class Fussy(ConfigMap):
        def __post_init__(self):
            raise KeyError("hunter2")

    fussy = factory.informer(Fussy)
    fussy.add_index("none", lambda each: [])
    events = record(factory.informer(ConfigMap))
    async with factory:
        await factory.wait_for_cache_sync()
        source.put(config_map("ns", "b"))
        await asyncio.sleep(1)
        with pytest.raises(DecodeError, match=r"made Fussy raise KeyError$"):
            fussy.lister.get(A)
    assert summary(events) == [("add", "a"), ("add", "b")]


async def test_waiting_for_a_removed_handler_raises(source, factory):
    source.disconnect()
    async with factory:
        waiting = asyncio.create_task(factory.informer(ConfigMap).add_event_handler().wait_for_sync())
    with pytest.raises(NotSynced, match="removed"):
        await waiting


async def test_leaving_the_factory_ends_every_task(factory):
    before = asyncio.all_tasks()
    async with factory:
        record(factory.informer(ConfigMap), resync=1)
        await asyncio.sleep(5)
    assert asyncio.all_tasks() == before


def replay(events):
    """The state that a handler's events add up to. Each event must be possible after those before it."""
    state = {}
    for event in events:
        if isinstance(event, AddEvent):
            assert event.key not in state
        else:
            assert state[event.key].metadata.uid == event.object.metadata.uid
        if isinstance(event, DeleteEvent):
            del state[event.key]
            continue
        if not isinstance(event, AddEvent):
            assert event.old == state[event.key]
            assert int(event.object.metadata.resource_version) > int(event.old.metadata.resource_version)
        state[event.key] = event.object
    return state


@pytest.mark.parametrize("seed", range(40))
async def test_any_mix_of_writes_gaps_and_late_handlers_adds_up_to_the_model(seed):
    rng, source, model = random.Random(seed), FakeListWatch(), {}
    async with SharedInformerFactory(source) as factory:
        informer = factory.informer(ConfigMap, labels="watched=yes")
        informer.add_index("n", lambda each: [each.data["n"]])
        recorded = [record(informer)]
        for _ in range(150):
            key, roll = Key(rng.choice("xy"), rng.choice("abc")), rng.random()
            if roll < 0.45:
                model[key] = config_map(
                    *key, {"watched": rng.choice(["yes", "yes", "no"])}, n=rng.choice("123")
                )
                source.put(model[key])
            elif roll < 0.65 and key in model:
                source.delete(model.pop(key))
            elif roll < 0.70:
                source.disconnect()
            elif roll < 0.80:
                source.reconnect(expired=rng.random() < 0.5)
            elif roll < 0.83:
                recorded.append(record(informer))
            else:
                await asyncio.sleep(rng.choice([0, 0, 1, 40]))
        source.reconnect()
        await asyncio.sleep(2 * RECOVERY)
        wanted = {
            key: each["data"] for key, each in model.items() if each["metadata"]["labels"]["watched"] == "yes"
        }
        cached = {each.key: each for each in informer.lister.list()}
        assert {key: each.data for key, each in cached.items()} == wanted
        assert all(replay(events) == cached for events in recorded)
        for n in "123":
            assert set(informer.lister.keys_by_index("n", n)) == {
                key for key in wanted if wanted[key]["n"] == n
            }
