import asyncio

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from volumectl.workqueue import RateLimitingQueue, ShutDown
from volumectl.workqueue.internal import ControllerQueue

pytestmark = pytest.mark.looptime


def now():
    return asyncio.get_running_loop().time()


async def take(queue):
    key = await queue.get()
    queue.done(key)
    return key


async def test_adds_while_in_flight_give_exactly_one_more_pass():
    queue = RateLimitingQueue()
    for key in "aba":
        queue.add(key)
    assert await queue.get() == "a"
    queue.add("a")
    queue.add("a")
    assert len(queue) == 1
    queue.done("a")
    assert [await take(queue) for _ in range(len(queue))] == ["b", "a"]


async def test_done_for_a_key_not_in_flight_raises():
    queue = RateLimitingQueue()
    queue.add("a")
    with pytest.raises(ValueError, match="not in flight"):
        queue.done("a")


async def test_shutdown_hands_out_what_is_queued_and_ignores_adds():
    queue = RateLimitingQueue()
    queue.add("queued")
    queue.add_after("timed", 1)
    queue.shut_down()
    queue.add("late")
    queue.add_rate_limited("late")
    await asyncio.sleep(2)
    assert await queue.get() == "queued"
    with pytest.raises(ShutDown):
        await queue.get()


async def test_shutdown_wakes_every_getter():
    queue = RateLimitingQueue()
    getters = asyncio.gather(queue.get(), queue.get(), return_exceptions=True)
    await asyncio.sleep(1)
    queue.shut_down()
    assert [type(each) for each in await getters] == [ShutDown, ShutDown]


async def test_draining_waits_for_the_keys_in_flight():
    queue = RateLimitingQueue()
    queue.add("a")
    started = now()
    asyncio.get_running_loop().call_later(7, queue.done, await queue.get())
    await queue.shut_down_with_drain()
    assert now() - started == pytest.approx(7)


async def test_shut_down_ends_every_drain():
    queue = RateLimitingQueue()
    queue.add("a")
    await queue.get()
    started = now()
    asyncio.get_running_loop().call_later(7, queue.shut_down)
    await asyncio.wait_for(asyncio.gather(queue.shut_down_with_drain(), queue.shut_down_with_drain()), 60)
    assert now() - started == pytest.approx(7)


@pytest.mark.parametrize("woken_first", [True, False])
async def test_cancelling_a_get_loses_no_key(woken_first):
    queue = RateLimitingQueue()
    first, second = asyncio.create_task(queue.get()), asyncio.create_task(queue.get())
    await asyncio.sleep(1)
    steps = [lambda: queue.add("a"), first.cancel]
    for step in steps if woken_first else reversed(steps):
        step()
    assert await asyncio.wait_for(second, 1) == "a"


async def test_a_key_has_one_timer_and_the_earliest_wins():
    queue, started = RateLimitingQueue(), now()
    for delay in (10, 3, 5):
        queue.add_after("a", delay)
    queue.forget("a")
    queue.add_after("b", 8)
    queue.add_after("b", -1)
    assert (await take(queue), now() - started) == ("b", 0)
    assert (await take(queue), now() - started) == ("a", pytest.approx(3))
    await asyncio.sleep(60)
    assert len(queue) == 0


async def test_the_default_limiter_is_exponential_under_a_shared_bucket():
    queue, started = RateLimitingQueue(), now()
    for key in range(110):
        queue.add_rate_limited(key)
    await asyncio.sleep(0.006)
    assert (len(queue), queue.num_requeues(0)) == (100, 1)
    for _ in range(110):
        await take(queue)
    assert now() - started == pytest.approx(1, abs=0.01)
    queue.forget(0)
    assert queue.num_requeues(0) == 0


async def test_live_keys_overtake_a_backlog_that_never_starves():
    queue = ControllerQueue()
    for key in ("old1", "old2", "old3"):
        queue.add_to_backlog(key)
    for key in ("old3", *range(7)):
        queue.add(key)
    assert [await take(queue) for _ in range(len(queue))] == ["old3", 0, 1, 2, "old1", 3, 4, 5, 6, "old2"]


class QueueAgainstModel(RuleBasedStateMachine):
    """The model is client-go's: a list, a dirty set and a processing set."""

    keys = st.integers(0, 4)

    def __init__(self):
        super().__init__()
        self.queue = ControllerQueue()
        self.ready, self.dirty, self.processing = [], set(), set()
        self.ordered, self.shut = True, False

    @rule(key=keys, backlog=st.sampled_from([False] * 5 + [True]))
    def add(self, key, backlog):
        (self.queue.add_to_backlog if backlog else self.queue.add)(key)
        self.ordered &= not backlog
        if not self.shut and key not in self.dirty:
            self.dirty.add(key)
            if key not in self.processing:
                self.ready.append(key)

    @precondition(lambda self: self.ready or self.shut)
    @rule()
    def get(self):
        with pytest.raises(StopIteration if self.ready else ShutDown) as ended:
            self.queue.get().send(None)
        if self.ready:
            key = ended.value.value
            assert key == self.ready[0] or not self.ordered
            assert key not in self.processing
            self.ready.remove(key)
            self.dirty.remove(key)
            self.processing.add(key)

    @precondition(lambda self: self.processing)
    @rule(data=st.data())
    def done(self, data):
        key = data.draw(st.sampled_from(sorted(self.processing)))
        self.queue.done(key)
        self.processing.remove(key)
        if key in self.dirty:
            self.ready.append(key)

    @precondition(lambda self: len(self.dirty) > 3)
    @rule()
    def shut_down(self):
        self.queue.shut_down()
        self.shut = True

    @invariant()
    def length_counts_ready_keys(self):
        assert len(self.queue) == len(self.ready)


TestQueueAgainstModel = QueueAgainstModel.TestCase
