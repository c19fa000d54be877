"""Which events wake a key, how soon, and which are never decoded."""

import asyncio

import pytest

from tests.support.objects import config_map
from tests.support.widgets import ConfigMap
from volumectl import Key, Manager, Object, Permission, Watch
from volumectl.api.views import Namespace

pytestmark = pytest.mark.looptime


@pytest.mark.parametrize(
    ("options", "at_start", "later"),
    [({}, "ab", "abc"), ({"initial": False}, "", "abc"), ({"labels": "mine"}, "a", "ac")],
)
async def test_a_watch_can_drop_the_start_or_other_labels(fake_cluster, options, at_start, later):
    manager, passes = Manager("waking"), []

    @manager.controller(manager.informer(Namespace), watches=[Watch(manager.informer(ConfigMap), **options)])
    async def note(key):
        if key.namespace:
            passes.append(key.name)

    fake_cluster.put(config_map("default", "a", {"mine": ""}))
    fake_cluster.put(config_map("default", "b"))
    async with fake_cluster.run(manager):
        await asyncio.sleep(1)
        assert "".join(sorted(passes)) == at_start
        passes.clear()
        # One loses the label, one never has it, and one comes with it.
        for name, labels in {"a": {}, "b": {}, "c": {"mine": ""}}.items():
            fake_cluster.put(config_map("default", name, labels, changed="yes"))
        await asyncio.sleep(1)
        assert "".join(sorted(passes)) == later


async def test_an_index_with_labels_decodes_no_other_object(fake_cluster):
    decoded = []

    class Counted(Object, api_version="v1", kind="ConfigMap"):
        data: dict[str, int] = {}

        def __post_init__(self):
            decoded.append(self.metadata.name)

    manager = Manager("indexing")
    informer = manager.informer(Counted)
    index = informer.index(lambda each: [True], labels="mine")
    for name, labels in {"a": {"mine": ""}, "b": {}}.items():
        fake_cluster.put(config_map("default", name, labels))
    fake_cluster.put(config_map("default", "misfit", n="text"))
    async with fake_cluster.run(manager):
        assert (index.keys(True), decoded) == ([Key("default", "a")], ["a"])
        assert informer.lister.undecodable() == [Key("default", "misfit")]
        fake_cluster.put(config_map("default", "a"))
        await asyncio.sleep(1)
        assert index.keys(True) == []


async def test_the_echo_of_a_write_is_as_urgent_as_the_pass_that_made_it(fake_cluster):
    manager, passes = Manager("echoes", workers=1), []
    maps = manager.informer(ConfigMap)

    @manager.controller(maps, permissions=[Permission(ConfigMap, "patch")])
    async def stamp(key):
        passes.append(key.name)
        await asyncio.sleep(0.1)
        if not (found := maps.lister.get(key)).data:
            await manager.client.patch(found, {"data": {"seen": "yes"}})

    names = [f"old-{number}" for number in range(10)]
    for name in names:
        fake_cluster.put(config_map("default", name))
    async with fake_cluster.run(manager):
        await asyncio.sleep(0.25)
        fake_cluster.put(config_map("default", "live"))
        await asyncio.sleep(5)
    assert [name for name in passes if name != "live"] == names * 2
    assert passes[:7].count("live") == 2
