"""What users' threads and handlers can do to an informer."""

import asyncio
import sys
import threading

import pytest
from kubernetes.client import V1ConfigMap

from tests.support.objects import config_map
from tests.support.widgets import ConfigMap
from volumectl import Key, SharedInformerFactory
from volumectl.testing import FakeListWatch

STEADY = {f"steady-{number}" for number in range(20)}


@pytest.fixture
def eager_threads():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.mark.parametrize("kind", [ConfigMap, V1ConfigMap])
async def test_any_thread_may_read_while_the_cache_changes(kind, eager_threads):
    def named(namespace, name):
        return config_map(namespace, name, {"all": "yes"}, text=name * 500)

    def read():
        while True:
            for found in (lister.list(), lister.list(labels="all"), lister.by_index("all", "yes")):
                assert {each.metadata.name for each in found} >= STEADY
                assert all(each.data["text"] == each.metadata.name * 500 for each in found)
            assert {key.name for key in lister.list_keys(namespace="ns")} >= STEADY
            assert lister.get(Key("ns", "steady-0"))
            assert lister.undecodable() == []
            if done.is_set():
                return

    source, done = FakeListWatch(*(named("ns", name) for name in STEADY)), threading.Event()
    async with SharedInformerFactory(source) as factory:
        informer = factory.informer(kind)
        informer.add_index("all", lambda each: ["yes"])
        await factory.wait_for_cache_sync()
        lister = informer.lister
        readers = asyncio.gather(*(asyncio.to_thread(read) for _ in range(3)))
        try:
            for number in range(60):
                passing = [named("ns", f"passing-{number}"), named(f"ns-{number}", "passing")]
                for change in (source.put, source.delete):
                    for each in passing:
                        change(each)
                    source.put(named("ns", "steady-0"))
                    await asyncio.sleep(0.001)
        finally:
            done.set()
            await readers


@pytest.mark.looptime
async def test_a_handler_that_hangs_is_named_past_10_000_events_and_loses_none():
    source, may_go_on, heard = FakeListWatch(config_map("ns", "a")), asyncio.Event(), []

    async def hangs(event):
        await may_go_on.wait()
        heard.append(int(event.metadata.resource_version))

    async def update(times):
        for _ in range(times):
            source.put(config_map("ns", "a"))
        await asyncio.sleep(1)

    async with SharedInformerFactory(source) as factory:
        factory.informer(ConfigMap).add_event_handler(on_update=hangs)
        await asyncio.sleep(1)
        await update(10_001)  # The first is with the handler.
        assert factory.problems() == []
        await update(1)
        [problem] = factory.problems()
        assert problem.endswith("hangs of configmaps is 10001 events behind")
        may_go_on.set()
        await asyncio.sleep(1)
        assert factory.problems() == []
    assert heard == list(range(heard[0], heard[0] + 10_002))


@pytest.mark.looptime
async def test_one_resync_is_not_taken_for_a_backlog(monkeypatch):
    monkeypatch.setattr("volumectl.informers._registration._LONGEST_BACKLOG", 5)
    source, may_go_on, heard = (
        FakeListWatch(*(config_map("ns", f"n{n}") for n in range(20))),
        asyncio.Event(),
        [],
    )

    async def hangs(event):
        heard.append(event.key)
        await may_go_on.wait()

    async with SharedInformerFactory(source) as factory:
        factory.informer(ConfigMap).add_event_handler(on_update=hangs, resync=10)
        await asyncio.sleep(15)
        assert (len(heard), factory.problems()) == (1, [])
        may_go_on.set()
        await asyncio.sleep(1)
        assert len(heard) == 20
