"""Controllers on a fake source and virtual time."""

import asyncio
import itertools

import pytest

from tests.support.managers import metric
from tests.support.objects import config_map
from tests.support.widgets import ConfigMap, Widget, WidgetSpec
from volumectl import (
    ConfigError,
    Controller,
    Key,
    ObjectMeta,
    OwnerReference,
    Result,
    TerminalError,
    Watch,
    changed,
    generation_changed,
)
from volumectl.api.views import Node

pytestmark = pytest.mark.looptime

A = Key("ns", "a")


def now():
    return asyncio.get_running_loop().time()


def widget(name="a", generation=1, **fields):
    return Widget(metadata=ObjectMeta(namespace="ns", name=name, generation=generation), **fields)


def recording(manager, kind=Widget, outcomes=(), passes=None, **options):
    """Declare a controller that notes (key name, time) for each pass, and ends as `outcomes` say."""
    passes, outcomes = [] if passes is None else passes, list(outcomes)

    @manager.controller(manager.informer(kind), **options)
    async def reconcile(key):
        passes.append((key.name, now()))
        outcome = outcomes.pop(0) if outcomes else None
        if isinstance(outcome, BaseException):
            raise outcome
        return await asyncio.sleep(outcome) if isinstance(outcome, int) else outcome

    return passes


def gaps(passes):
    return [round(later[1] - earlier[1], 3) for earlier, later in itertools.pairwise(passes)]


async def names_after(passes, seconds=1):
    await asyncio.sleep(seconds)
    names = sorted(name for name, _ in passes)
    passes.clear()
    return names


async def test_errors_back_off_and_requeue_after_forgets(source, offline_manager):
    source.put(widget())
    manager = offline_manager()
    outcomes = [OSError(), asyncio.CancelledError(), "not a Result", Result(requeue_after=60), OSError()]
    passes = recording(manager, outcomes=outcomes)
    async with manager:
        await asyncio.sleep(200)
    assert gaps(passes) == [0.005, 0.01, 0.02, 60, 0.005]
    results = [
        metric(manager, "controller_runtime_reconcile_total", result=each)
        for each in ("error", "requeue_after", "success")
    ]
    assert results == [4, 1, 1]
    assert metric(manager, "workqueue_retries_total", name="reconcile") == 4


async def test_a_terminal_error_waits_for_a_change(source, offline_manager):
    source.put(widget())
    manager = offline_manager()
    passes = recording(manager, outcomes=[TerminalError("bad spec")])
    async with manager:
        assert await names_after(passes, 100) == ["a"]
        source.put(widget(generation=2))
        assert await names_after(passes) == ["a"]
    assert metric(manager, "controller_runtime_terminal_reconcile_errors_total") == 1


async def test_a_pass_that_times_out_is_retried_and_holds_up_no_other_key(source, offline_manager, caplog):
    source.put(widget("a"))
    source.put(widget("b"))
    manager = offline_manager()
    passes = recording(manager, outcomes=[9999], timeout=10)
    async with manager:
        await asyncio.sleep(20)
    assert ([name for name, _ in passes], gaps(passes)) == (["a", "b", "a"], [0, 10.005])
    assert "it took more than 10 s" in caplog.text


async def test_a_worker_outlives_a_failed_task_group_and_logs_no_repr(source, offline_manager, caplog):
    source.put(widget())
    manager, passes = offline_manager(), []

    class HttpError(Exception):
        def __repr__(self):
            return "Authorization: hunter2"

    async def fail():
        await asyncio.sleep(1)
        raise OSError

    @manager.controller(manager.informer(Widget), workers=1, timeout=10)
    async def reconcile(key):
        passes.append(key)
        match len(passes):
            case 1:
                async with asyncio.TaskGroup() as group:
                    group.create_task(fail())
            case 2:
                raise asyncio.CancelledError
            case 3:
                await asyncio.sleep(9999)
            case 4:
                raise HttpError("refused")

    async with manager:
        await asyncio.sleep(60)
    assert len(passes) == 5
    assert "HttpError: refused" in caplog.text
    assert "hunter2" not in caplog.text


async def test_a_watch_that_fails_on_the_old_object_still_maps_the_new(source, offline_manager):
    source.put(config_map(*A))
    manager = offline_manager()
    passes = recording(
        manager, watches=[Watch(manager.informer(ConfigMap), lambda each: [Key("ns", each.data["target"])])]
    )
    async with manager:
        await asyncio.sleep(1)
        source.put(config_map(*A, target="mended"))
        assert await names_after(passes) == ["mended"]


async def test_handler_backlog_and_loop_lag_are_measured(source, offline_manager):
    for name in "abc":
        source.put(widget(name))
    manager = offline_manager()
    manager.informer(Widget).add_event_handler(on_add=lambda event: asyncio.sleep(100))
    async with manager:
        await asyncio.sleep(10.1)
        assert metric(manager, "volumectl_informer_handler_backlog") == 2
        assert metric(manager, "volumectl_event_loop_lag_seconds_bucket", le="0.005") == 40


async def test_a_pass_that_ignores_its_timeout_fails_the_health_check(source, offline_manager):
    source.put(widget())
    manager, release = offline_manager(), asyncio.Event()

    @manager.controller(manager.informer(Widget), timeout=10)
    async def stubborn(key):
        try:
            await release.wait()
        except asyncio.CancelledError:
            await release.wait()

    async with manager:
        await asyncio.sleep(30)
        assert manager.internal.lifecycle.health_problems() == []
        await asyncio.sleep(15)
        assert manager.internal.lifecycle.health_problems() == ["stubborn is stuck on ns/a"]
        release.set()


async def test_owner_and_mapped_watches_wake_both_the_old_and_the_new(source, offline_manager):
    def child(owner, kind="Widget", controller=True):
        owners = [
            OwnerReference(api_version="test.volumectl.io/v2", kind=kind, name=owner, controller=controller)
        ]
        return ConfigMap(metadata=ObjectMeta(namespace="ns", name="child", owner_references=owners))

    def node(serves):
        return Node(metadata=ObjectMeta(name="n", labels={"serves": serves}))

    manager = offline_manager()
    mapped = Watch(manager.informer(Node), lambda each: [Key("ns", each.metadata.labels["serves"])])
    passes = recording(manager, owns=[manager.informer(ConfigMap)], watches=[mapped])
    async with manager:
        for change, woken in [
            (child("a"), ["a"]),
            (child("b"), ["a", "b"]),
            (child("c", kind="Other"), ["b"]),
            (child("d", controller=None), []),
            (node("x"), ["x"]),
            (node("y"), ["x", "y"]),
        ]:
            source.put(change)
            assert await names_after(passes) == woken
        source.delete(node("y"))
        assert await names_after(passes) == ["y"]


async def test_generation_changed_assumes_no_generation_and_a_period_ignores_it(source, offline_manager):
    source.put(widget("counted"))
    source.put(config_map("ns", "uncounted"))
    manager = offline_manager()
    passes = recording(manager, predicate=generation_changed, period=100)
    recording(manager, ConfigMap, passes=passes, name="maps", predicate=generation_changed, period=100)
    async with manager:
        await names_after(passes)
        source.put(widget("counted"))
        source.put(config_map("ns", "uncounted"))
        assert await names_after(passes) == ["uncounted"]
        source.put(widget("counted", generation=2))
        assert await names_after(passes) == ["counted"]
        assert await names_after(passes, 100) == ["counted", "uncounted"]


async def test_changed_compares_one_part_and_lets_through_what_it_fails_on(source, offline_manager):
    source.put(widget())
    manager = offline_manager()
    passes = recording(manager, predicate=changed(lambda each: 1 / each.spec.count))
    async with manager:
        await names_after(passes)
        for spec, woken in [
            (WidgetSpec(paused=True), []),
            (WidgetSpec(count=2), ["a"]),
            (WidgetSpec(count=0), ["a"]),
        ]:
            source.put(widget(spec=spec))
            assert await names_after(passes) == woken


async def test_a_live_change_overtakes_the_first_pass_and_a_stop_begins_no_more(source, offline_manager):
    for number in range(100):
        source.put(widget(f"old{number}"))
    manager = offline_manager()
    passes = recording(manager, outcomes=[10] * 101, workers=2)
    async with manager:
        await asyncio.sleep(5)
        source.put(widget("live"))
        await asyncio.sleep(10)
    assert [name for name, _ in passes] == ["old0", "old1", "live", "old2"]
    assert metric(manager, "controller_runtime_reconcile_total", result="success") == 4


async def test_a_resync_or_an_event_that_wakes_many_keys_lets_live_changes_go_first(source, offline_manager):
    source.put(widget("cached"))
    manager = offline_manager()
    fan_out = Watch(manager.informer(Node), lambda node: [Key("ns", f"many{n}") for n in range(500)])
    passes = recording(manager, watches=[fan_out], outcomes=[None, 10], workers=1)
    async with manager:
        await names_after(passes)
        source.put(Node(metadata=ObjectMeta(name="n")))
        await asyncio.sleep(1)
        Controller(manager.internal.plan().controllers[0], manager.internal.holds).resync()
        source.put(widget("live"))
        await asyncio.sleep(20)
    assert [name for name, _ in (*passes[:3], passes[-1])] == ["many0", "live", "many1", "cached"]


async def test_a_stop_cancels_what_has_not_finished_in_25_s_and_leaves_no_task(source, offline_manager):
    source.put(widget())
    manager, before = offline_manager(), asyncio.all_tasks()
    recording(manager, outcomes=[9999])
    async with manager:
        await asyncio.sleep(1)
        stopping = now()
    assert now() - stopping == pytest.approx(25)
    assert asyncio.all_tasks() == before


async def test_a_task_is_restarted_with_backoff_and_can_enqueue(offline_manager):
    manager, passes, starts = offline_manager(), [], []

    @manager.controller(manager.informer(Widget))
    async def reconcile(key):
        passes.append(key)

    async def poll():
        starts.append(("", now()))
        if len(starts) < 4:
            raise OSError
        reconcile.enqueue(A)

    reconcile.add_task(poll)
    async with manager:
        await asyncio.sleep(100)
    assert (gaps(starts), passes) == ([1, 2, 4], [A])


async def test_only_the_chosen_controllers_and_their_informers_run(source, offline_manager):
    source.put(widget())
    source.put(config_map(*A))
    manager = offline_manager(controllers="*,-maps")
    widgets, maps = recording(manager, name="widgets"), recording(manager, ConfigMap, name="maps.part")
    manager.informer(Node)
    async with manager:
        assert (await names_after(widgets), maps) == (["a"], [])
        assert {cache.name for cache in manager._factory.internal.statistics()} == {
            "widgets.test.volumectl.io",
            "nodes",
        }
    manager = offline_manager(controllers="mpas")
    recording(manager, name="maps")
    with pytest.raises(ConfigError, match="unknown controller 'mpas': choose from maps"):
        await manager.run()


async def test_several_namespaces_feed_one_lister(source, offline_manager):
    for namespace in "xyz":
        source.put(config_map(namespace, "a"))
    manager = offline_manager(namespaces=["x", "y"])
    maps = manager.informer(ConfigMap)
    async with manager:
        await manager.wait_for_cache_sync()
        source.disconnect()
        source.delete(config_map("x", "a"))
        source.reconnect(expired=True)
        await asyncio.sleep(30)
        assert maps.lister.list_keys() == [Key("y", "a")]


def test_mistakes_in_a_declaration_are_named(offline_manager):
    manager, other = offline_manager(), offline_manager()
    with pytest.raises(TypeError, match="async def"):
        manager.controller(manager.informer(Widget))(lambda key: None)
    with pytest.raises(TypeError, match="take informers"):
        manager.controller(Widget)
    with pytest.raises(TypeError, match="list of Watch"):
        recording(manager, watches=[manager.informer(Node)])
    with pytest.raises(TypeError, match="one argument"):
        manager.controller(manager.informer(Widget))(asyncio.wait_for)
    with pytest.raises(ValueError, match="this manager's informer"):
        recording(manager, reads=[other.informer(Node)])
    recording(manager)
    with pytest.raises(ValueError, match="named reconcile already"):
        recording(manager)
    with pytest.raises(ValueError, match="cluster-scoped"):
        manager.informer(Node, namespace="a")
