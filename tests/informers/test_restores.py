"""A server that goes back in time, and takes any watch without a word."""

import asyncio
import copy

import pytest

from tests.support.objects import config_map
from tests.support.widgets import ConfigMap
from volumectl import SharedInformerFactory
from volumectl.testing import FakeListWatch

pytestmark = pytest.mark.looptime


def named(name, **data):
    return config_map("ns", name, **data)


def back_up(source):
    """Returns the function that restores."""
    server = source.internal
    saved = copy.copy(server.objects), copy.copy(server._history)

    def restore():
        server.objects, server._history = saved

    return restore


def contents(informer):
    return {each.metadata.name: each.data for each in informer.lister.list()}


def relists(factory):
    return factory.internal.statistics()[0].relists


LOST = {
    "a create": lambda source: source.put(named("ghost")),
    "an update": lambda source: source.put(named("kept", value="lost")),
    "a delete": lambda source: source.delete(named("kept")),
}


@pytest.mark.parametrize("outage", [0, 600])
@pytest.mark.parametrize("later_writes", [0, 3, 50], ids=["behind", "level", "ahead"])
@pytest.mark.parametrize("last", LOST)
async def test_a_restore_is_relisted_within_60_s(last, later_writes, outage):
    source = FakeListWatch(named("kept", value="old"), named("busy"))
    restore = back_up(source)
    async with SharedInformerFactory(source) as factory:
        informer = factory.informer(ConfigMap)
        await asyncio.sleep(1)
        for number in range(2):
            source.put(named("busy", lost=str(number)))
        LOST[last](source)
        await asyncio.sleep(1)
        source.disconnect()
        await asyncio.sleep(outage)
        restore()
        # With two or more, "busy" takes the very version that the cache has, for other contents.
        for number in range(later_writes):
            source.put(named("busy" if number < 2 else "other", new=str(number)))
        source.reconnect()
        await asyncio.sleep(60)
        since = {"busy": {"new": "1"}, "other": {"new": str(later_writes - 1)}} if later_writes else {}
        assert contents(informer) == {"kept": {"value": "old"}, "busy": {}, **since}
        assert (relists(factory), factory.problems()) == (1, [])


@pytest.mark.parametrize("change", ["none", "update", "delete", "recreate"])
async def test_an_ordinary_gap_is_not_taken_for_a_restore(change):
    source = FakeListWatch(named("last"))
    async with SharedInformerFactory(source) as factory:
        informer, deletes = factory.informer(ConfigMap), []
        informer.add_event_handler(on_delete=deletes.append)
        await asyncio.sleep(1)
        source.disconnect()
        if change in ("delete", "recreate"):
            source.delete(named("last"))
        if change in ("update", "recreate"):
            source.put(named("last", value="new"))
        source.reconnect()
        await asyncio.sleep(300)
        assert relists(factory) == 0
        assert [each.final_state_unknown for each in deletes] == [False] * (change in ("delete", "recreate"))
