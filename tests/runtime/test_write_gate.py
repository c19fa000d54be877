"""The write gate alone, on a fake source and virtual time. A disconnected source is a watch that lags."""

import asyncio
import json

import pytest

from tests.support.objects import config_map
from tests.support.widgets import ConfigMap, Widget
from volumectl import BadRequest, Key, SharedInformerFactory, TransportError
from volumectl.api.internal import resource_of
from volumectl.client.internal import Write
from volumectl.runtime._write_gate import DEADLINE, WriteGate
from volumectl.testing import FakeListWatch

pytestmark = pytest.mark.looptime

MAPS = resource_of(ConfigMap)
PARENT, OLD, NEW = Key("ns", "parent"), Key("ns", "old"), Key("ns", "new")
WATCHED = {"watched": "yes"}


class Rig:
    """Its watch delivers only while `flowing` is set. Lists and reads are current, or raise `refusals`."""

    def __init__(self):
        self.source, self.internal = FakeListWatch(config_map(*OLD, WATCHED)), self
        self.flowing, self.released, self.reads, self.refusals = asyncio.Event(), [], [], []

    def list_watch(self, collection, reads_whole):
        source = self.source.internal.list_watch(collection)
        read, look_up = source.read, source.look_up

        async def late_read(deadline):
            is_list = bool(source._first)
            lines = await read(deadline)
            if lines and not is_list:
                await self.flowing.wait()
            return lines

        async def counted_look_up(key):
            self.reads.append(key)
            if self.refusals:
                raise self.refusals.pop(0)
            return await look_up(key)

        source.read, source.look_up = late_read, counted_look_up
        return source

    async def __aenter__(self):
        self.factory = await SharedInformerFactory(self).__aenter__()
        self.informer = self.factory.informer(ConfigMap, labels="watched")
        await asyncio.sleep(1)
        self.gate = WriteGate({self.informer.internal.cache: ""}, [], self.released.append)
        self._running = asyncio.create_task(self.gate.run())
        return self

    async def __aexit__(self, *_):
        self._running.cancel()
        await asyncio.wait([self._running])
        await self.factory.__aexit__()

    @property
    def relists(self):
        return self.factory.internal.statistics()[0].relists

    def put(self, key, labels=WATCHED):
        self.source.put(config_map(*key, labels))
        return Write(MAPS, key, json.dumps(self.source.internal.objects[MAPS, key]).encode())

    def delete(self, key):
        uid = self.source.internal.objects[MAPS, key]["metadata"]["uid"]
        self.source.delete(config_map(*key))
        return Write(MAPS, key, json.dumps({"kind": "Status", "details": {"uid": uid}}).encode(), "")

    def holds_after(self, write):
        self.gate.record(PARENT, write)
        return self.gate.holds(PARENT)

    async def is_released(self, within):
        await asyncio.sleep(within)
        return self.released == [PARENT]


WRITES = {
    "create": lambda rig: rig.put(NEW),
    "update": lambda rig: rig.put(OLD),
    "delete": lambda rig: rig.delete(OLD),
    "leave the selector": lambda rig: rig.put(OLD, {}),
}


@pytest.mark.parametrize("answered", [True, False], ids=["answered", "in doubt"])
@pytest.mark.parametrize("what", WRITES)
async def test_a_key_is_held_until_the_cache_shows_its_write(what, answered):
    async with Rig() as rig:
        write = WRITES[what](rig)
        assert rig.holds_after(write if answered else Write(MAPS, write.key, None))
        assert not rig.gate.holds(Key("ns", "another"))
        assert not await rig.is_released(10)
        rig.flowing.set()
        assert await rig.is_released(0.1)
        assert not rig.gate.holds(PARENT)
        assert (rig.reads, rig.relists) == ([] if answered else [write.key], 0)


async def test_a_write_that_no_cache_will_show_holds_nothing():
    async with Rig() as rig:
        assert not rig.holds_after(rig.put(NEW, {}))
        assert not rig.holds_after(Write(resource_of(Widget), NEW, None))


async def test_a_key_that_nothing_woke_gets_no_pass():
    async with Rig() as rig:
        rig.gate.record(PARENT, rig.put(NEW))
        rig.flowing.set()
        assert not await rig.is_released(10)
        assert not rig.gate.holds(PARENT)


async def test_an_object_that_came_and_went_holds_nothing():
    async with Rig() as rig:
        assert rig.holds_after(rig.put(NEW))
        rig.delete(NEW)
        rig.flowing.set()
        assert await rig.is_released(0.1)


@pytest.mark.parametrize("key", [OLD, NEW])
async def test_a_write_in_doubt_that_never_landed_costs_a_second_and_one_read(key):
    async with Rig() as rig:
        assert rig.holds_after(Write(MAPS, key, None))
        assert not await rig.is_released(0.9)
        assert await rig.is_released(0.2)
        assert (rig.reads, rig.relists) == ([key], 0)


async def test_a_write_in_doubt_may_land_late_and_its_read_may_fail():
    async with Rig() as rig:
        rig.refusals += [TransportError("reset")] * 2
        assert rig.holds_after(Write(MAPS, NEW, None))
        await asyncio.sleep(0.5)
        rig.put(NEW)
        assert not await rig.is_released(10)
        rig.flowing.set()
        assert await rig.is_released(0.1)
        assert (rig.reads, rig.relists) == ([NEW] * 3, 0)


@pytest.mark.parametrize("name", ["", NEW.name], ids=["generated name", "no selecting by name"])
async def test_a_write_in_doubt_that_cannot_be_read_costs_one_list(name):
    async with Rig() as rig:
        rig.refusals.append(BadRequest("no such field", code=400))
        rig.put(NEW)
        assert rig.holds_after(Write(MAPS, Key("ns", name), None))
        assert await rig.is_released(2)
        assert rig.informer.lister.get(NEW)
        assert rig.relists == 1


async def test_a_cache_that_never_shows_the_write_holds_the_key_for_five_minutes(caplog, monkeypatch):
    monkeypatch.setattr("volumectl.runtime._write_gate._POLL", 0.5)  # Each tick costs real time.
    async with Rig() as rig:
        assert rig.holds_after(rig.put(NEW))
        assert not await rig.is_released(DEADLINE - 1)
        assert await rig.is_released(2)
    assert "have not shown the writes for ns/parent in 300 s" in caplog.text
