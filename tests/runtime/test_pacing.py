"""Passes that would spin, stall or end a worker, on a fake source and virtual time."""

import asyncio
import itertools
import json
import math
from datetime import timedelta

import pytest

from tests.support.managers import metric
from tests.support.objects import config_map
from tests.support.widgets import ConfigMap
from volumectl import Key, NotFound, Result, TerminalError, Watch
from volumectl.api.internal import resource_of
from volumectl.client.internal import Write, write_scope
from volumectl.runtime import _pacing
from volumectl.workqueue import ExponentialLimiter

pytestmark = pytest.mark.looptime

A, MAPS = Key("ns", "a"), resource_of(ConfigMap)
SLOWED = "volumectl_controller_slowed_key"


def now():
    return asyncio.get_running_loop().time()


async def write(source, key=A, answer_after=0.01, **data):
    """What the client does with a write: the server stores it, and the running pass is told the answer."""
    source.put(config_map(*key, **data))
    answer = json.dumps(source.internal.objects[MAPS, key]).encode()
    if answer_after:
        await asyncio.sleep(answer_after)
    write_scope.get().observe(Write(MAPS, key, answer))


@pytest.fixture
def declare(source, offline_manager):
    """Makes a manager whose controller calls `step(object)`, and a list of the times of its passes."""

    def make(step, **options):
        source.put(config_map(*A))
        manager, passes = offline_manager(), []
        maps = manager.informer(ConfigMap)

        @manager.controller(maps, workers=1, **options)
        async def reconcile(key):
            passes.append(now())
            assert len(passes) < 1000, "it spins"
            return await step(maps.lister.get(key))

        return manager, passes

    return make


@pytest.mark.parametrize("delay", [timedelta(seconds=1), "1", math.nan])
async def test_a_delay_that_is_no_number_is_a_clear_error_and_the_worker_goes_on(declare, delay, caplog):
    async def step(it):
        return Result(requeue_after=delay) if len(passes) == 1 else None

    manager, passes = declare(step)
    async with manager:
        await asyncio.sleep(10)
        assert (len(passes), manager.problems()) == (2, [])
    assert "requeue_after is a number of seconds" in caplog.text


async def test_a_limiter_that_fails_ends_no_worker(declare, caplog):
    class Broken(ExponentialLimiter):
        def when(self, key):
            return timedelta(seconds=1)

    async def step(it):
        if len(passes) == 1:
            raise OSError

    manager, passes = declare(step, limiter=Broken())
    async with manager:
        await asyncio.sleep(60)
        assert len(passes) == 2
    assert "cannot plan the next pass" in caplog.text


@pytest.mark.parametrize("delay", [0, -1, 1e-9])
async def test_asking_for_a_pass_at_once_is_paced(declare, delay):
    async def step(it):
        return Result(requeue_after=delay)

    manager, passes = declare(step)
    async with manager:
        await asyncio.sleep(20)
    assert passes[1] - passes[0] < 0.01
    assert 20 < len(passes) < 30


@pytest.mark.parametrize("writes", [1, 3])
@pytest.mark.parametrize("answer_after", [0, 0.01], ids=["answer first", "event first"])
async def test_a_key_that_only_wakes_itself_is_slowed_and_named(
    declare, source, answer_after, writes, caplog
):
    async def step(it):
        for _ in range(writes if stamping else 0):
            await write(source, answer_after=answer_after)

    stamping = True
    manager, passes = declare(step)
    async with manager:
        await asyncio.sleep(30)
        late = [each for each in passes if each > passes[0] + 4]
        assert len(late) > 10
        assert min(later - earlier for earlier, later in itertools.pairwise(late)) > 1
        assert metric(manager, SLOWED, controller="reconcile", key="ns/a") == 1
        assert caplog.text.count("slowing ns/a") == 1

        for _ in range(5):
            await asyncio.sleep(0.37)
            changed_at = now()
            source.put(config_map(*A))
            await asyncio.sleep(0.1)
            assert passes[-1] >= changed_at, "another writer's change had to wait"

        stamping = False
        await asyncio.sleep(5)
        assert metric(manager, SLOWED) == 0


async def test_a_state_machine_of_20_steps_is_never_slowed(declare, source, caplog):
    async def step(it):
        if (done := int(it.data.get("done", 0))) < 20:
            await write(source, done=str(done + 1))

    manager, passes = declare(step)
    async with manager:
        for runs in (1, 2, 3):
            await asyncio.sleep(1)
            assert len(passes) == 21 * runs
            source.put(config_map(*A))
    assert "slowing" not in caplog.text


async def test_a_task_that_a_pass_started_does_not_hold_its_key_back(declare, source):
    async def beat():
        while True:
            await asyncio.sleep(0.5)
            await write(source, Key("ns", "heart"))

    async def step(it):
        if not tasks:
            tasks.append(asyncio.create_task(beat()))

    tasks = []
    manager, passes = declare(step, predicate=lambda event: event.key == A)
    async with manager:
        await asyncio.sleep(1)
        source.disconnect()  # From here on, the cache shows none of the task's writes.
        await asyncio.sleep(2)
        manager.internal.plan().controllers[0].queue.add(A)
        await asyncio.sleep(0.1)
        assert not tasks[0].done()
        tasks[0].cancel()
        assert len(passes) == 2


@pytest.mark.parametrize("ending", [None, TerminalError("bad spec")])
async def test_a_warning_returns_after_its_event_expires_while_its_cause_stands(declare, ending, monkeypatch):
    async def get(kind, key):
        if key not in stored:
            raise NotFound("no such Event", code=404)

    async def create(event):
        stored.append(Key.of(event))

    async def step(it):
        if is_wrong:
            events.warning(it, "Wrong", "it is wrong", once=True)
        if ending:
            raise ending

    # Its ticks would cost more real time than all else here.
    monkeypatch.setattr("volumectl.runtime._metrics.LoopLag._measure", lambda _: asyncio.sleep(0))
    stored, is_wrong = [], True
    manager, passes = declare(step)
    events = manager.event_recorder()
    monkeypatch.setattr(manager.client, "get", get)
    monkeypatch.setattr(manager.client, "create", create)
    async with manager:
        await asyncio.sleep(700)
        assert (len(passes), len(stored)) == (2, 1)
        stored.clear()
        await asyncio.sleep(600)
        assert len(stored) == 1
        stored.clear()
        is_wrong = False
        await asyncio.sleep(1200)
        assert (len(passes), stored) == (4, [])


@pytest.mark.parametrize("error", [RuntimeError, asyncio.CancelledError])
@pytest.mark.parametrize(
    "task",
    [
        "informers._reflector.Reflector.run",
        "informers._registration.Delivery.run",
        "runtime._controller_run.ControllerRun._begin_work",
        "runtime._metrics.LoopLag._measure",
        "runtime._recorder.EventWriter._run",
        "runtime._tenure.Leadership._lead",
        "runtime._workers.Workers.work",
        "runtime._write_gate.WriteGate.run",
    ],
)
async def test_no_task_of_the_library_ends_unseen(offline_manager, task, error, monkeypatch, caplog):
    async def ends(*_):
        raise error

    monkeypatch.setattr(f"volumectl.{task}", ends)
    manager = offline_manager(leader_elect="Leadership" in task)

    @manager.controller(manager.informer(ConfigMap))
    async def reconcile(key):
        pass

    async with manager:
        await asyncio.sleep(1)
        for problems in (manager.problems(), manager.internal.lifecycle.health_problems()):
            assert any(each.endswith(f"ended with {error.__name__}") for each in problems), problems
    assert "ERROR" in caplog.text


@pytest.mark.parametrize("interval", [5, lambda key: 5 if key == A else 0])
async def test_a_key_rests_between_its_passes_and_misses_no_change(declare, source, interval):
    seen = []

    async def step(obj):
        seen.append((obj.key.name, obj.data))

    manager, passes = declare(step, min_interval=interval)
    async with manager:
        for number in range(70):
            await asyncio.sleep(0.1)
            source.put(config_map(*A, n=str(number)))
        source.put(config_map("ns", "b"))
        await asyncio.sleep(60)
    assert [each - passes[0] for each in passes] == pytest.approx([0, 5, 7, 10], abs=0.11)
    assert seen[2:] == [("b", {}), ("a", {"n": "69"})]


@pytest.mark.parametrize(("keys", "children"), [(80, 1), (1, 30)])
async def test_any_number_of_stamped_objects_is_slowed(source, offline_manager, monkeypatch, keys, children):
    monkeypatch.setattr(_pacing, "_KEYS", 60)
    monkeypatch.setattr(_pacing, "_EVENTS", 8)
    for number in range(keys):
        source.put(config_map("ns", str(number)))
    manager = offline_manager()
    parents, kids = (manager.informer(ConfigMap, namespace=each) for each in ("ns", "kids"))

    @manager.controller(parents, watches=[Watch(kids, lambda it: [Key("ns", it.key.name.partition("-")[0])])])
    async def reconcile(key):
        for number in range(children):
            await write(source, Key("kids", f"{key.name}-{number}"), answer_after=0.002)

    async with manager:
        await asyncio.sleep(3)
        assert len(manager.internal.lifecycle.statistics().controllers[0].slowed) == keys
