"""The series of each object, as a scrape gets them."""

import asyncio
import contextlib
import tracemalloc

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.manifests.support import fetch
from tests.support.objects import config_map
from tests.support.widgets import ConfigMap
from volumectl import Key, Manager, Watch
from volumectl.cli._manager import build_manager
from volumectl.testing import eventually

ANY_PORT = "127.0.0.1:0"
MEANINGS = {"map_size": "Its size.\nOr a \\.", "map_note": "1, with its note."}


def size_and_note(found):
    yield "map_size", {}, int(found.data["size"]) if "size" in found.data else None
    # Twice, which must not make the scrape invalid.
    yield from [("map_note", {"note": found.data.get("note", "")}, 1)] * 2


def declare(manager, describe=size_and_note, meanings=MEANINGS, watches=lambda maps: []):
    maps = manager.informer(ConfigMap)

    @manager.controller(maps, predicate=lambda _: False)
    async def idle(key):
        pass

    idle.gauges(maps, meanings, watches=watches(maps))(describe)
    return idle


async def scraped(manager, name):
    text = await fetch(f"{manager.metrics_url}/metrics")
    families = [each for each in text_string_to_metric_families(text) if each.name == name]
    assert len(families) <= 1
    return [(each.labels, each.value) for family in families for each in family.samples]


async def shows(manager, name, expected):
    await eventually(lambda: scraped(manager, name), lambda found: found == expected)


async def test_series_follow_their_object_and_one_bad_object_spoils_no_other(source, offline_manager, caplog):
    manager, calls, own = (
        offline_manager(metrics_bind_address=ANY_PORT),
        [],
        {"namespace": "ns", "configmap": "a"},
    )

    def describe(found):
        calls.append(found.key.name)
        if "label" in found.data:
            yield "map_size", {found.data["label"]: "x"}, 1
        yield from size_and_note(found)

    def wakes(found):
        return [Key("ns", found.data["wakes"])] if "wakes" in found.data else []

    declare(manager, describe, watches=lambda maps: [Watch(maps, wakes)])
    note = 'a "b" \\n\n}\0é'
    source.put(config_map("ns", "a", size="1", note=note))
    bad = {"b": {"size": "many"}, "c": {"label": "namespace"}, "d": {"label": "a.b"}, "e": {"size": []}}
    for name, data in bad.items():
        source.put(config_map("ns", name, **data))
    async with manager:
        await shows(manager, "map_size", [(own, 1)])
        assert await scraped(manager, "map_note") == [(own | {"note": note.replace("\0", "?")}, 1)]
        source.put(config_map("ns", "a", size="2"))
        await shows(manager, "map_size", [(own, 2)])
        calls.clear()
        await scraped(manager, "map_size")
        assert calls == [], "nothing has changed"
        assert {each for each in caplog.messages if "gauges" in each} == {
            f"cannot give the gauges of ns/{name}" for name in "bcd"
        }

        source.put(config_map("ns", "b", wakes="a"))
        await eventually(lambda: scraped(manager, "map_size"), lambda _: "a" in calls)
        source.delete(config_map("ns", "a"))
        await shows(manager, "map_size", [])


async def test_a_scrape_of_many_objects_comes_in_slices_and_is_never_held_whole(source, offline_manager):
    """10,000 claims have about this many series. `make bench` has the times."""
    count, meanings = 3000, {f"map_figure_with_a_long_name_{n}": "A figure." for n in range(20)}
    manager, turn, described = offline_manager(metrics_bind_address=ANY_PORT), 0, []

    def describe(found):
        described.append(turn)
        return [(name, {}, 10**9 + len(described)) for name in meanings]

    async def count_turns():
        nonlocal turn
        while True:
            await asyncio.sleep(0)
            turn += 1

    async def scrape():
        size = lines = 0
        async with aiohttp.request("GET", f"{manager.metrics_url}/metrics") as answer:
            async for chunk in answer.content.iter_any():
                size, lines = size + len(chunk), lines + chunk.count(b"}")
        return size if lines >= count * len(meanings) else 0

    declare(manager, describe, meanings)
    for number in range(count):
        source.put(config_map("a-namespace", f"a-name-of-a-usual-length-{number}"))
    async with manager:
        await manager.wait_for_cache_sync(timeout=60)
        counting = asyncio.create_task(count_turns())
        size = await eventually(scrape, timeout=120)
        counting.cancel()
        assert max(map(described.count, set(described))) <= 100
        await scrape()
        tracemalloc.start()
        try:
            assert await scrape()
            assert tracemalloc.get_traced_memory()[1] < size / 2
        finally:
            tracemalloc.stop()

        # A reader that leaves early, or wants no body, harms nothing.
        for method in ("GET", "HEAD"):
            async with aiohttp.request(method, f"{manager.metrics_url}/metrics") as answer:
                assert answer.status == 200
        assert await scrape()


async def test_only_the_leader_serves_them(control_plane, kube_client, kube_namespace):
    def replica(**options):
        manager = Manager(
            "gauges",
            kubeconfig=control_plane.kubeconfig,
            namespaces=[kube_namespace],
            leader_election_namespace=kube_namespace,
            metrics_bind_address=ANY_PORT,
            **options,
        )
        declare(manager)
        return manager

    await kube_client.create(config_map(kube_namespace, "a", size="1"))
    one = [({"namespace": kube_namespace, "configmap": "a"}, 1)]
    standby = replica(leader_elect=True)
    async with contextlib.AsyncExitStack() as leading, replica(object_metrics=False) as off:
        leader = await leading.enter_async_context(replica(leader_elect=True))
        await shows(leader, "map_size", one)
        async with standby:
            await standby.wait_for_cache_sync(timeout=60)
            assert await scraped(standby, "map_size") == []
            await leading.aclose()
            await shows(standby, "map_size", one)
        assert await scraped(off, "map_size") == []
        assert await scraped(off, "workqueue_depth")


def test_the_flag_turns_them_off():
    flags = [[], ["--object-metrics=false"]]
    assert [build_manager(*each).internal.settings.object_metrics for each in flags] == [True, False]


def test_a_wrong_declaration_says_what_is_wrong():
    manager = Manager("test")
    controller, maps = declare(manager), manager.informer(ConfigMap)

    async def later(found):
        yield

    with pytest.raises(TypeError, match="plain `def`"):
        controller.gauges(maps, {"a": ""})(later)
    with pytest.raises(ValueError, match="'a-b' is not a name"):
        controller.gauges(maps, {"a-b": ""})(size_and_note)
    with pytest.raises(ValueError, match="add others to reads="):
        controller.gauges(manager.informer(ConfigMap, labels="other"), {"a": ""})(size_and_note)
    controller.gauges(maps, MEANINGS)(size_and_note)
    with pytest.raises(ValueError, match="map_note is declared twice"):
        manager.rbac()
