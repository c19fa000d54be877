import asyncio

import pytest

from tests.controllers.meta_manager.world import World
from volumectl import Key
from volumectl.controllers.meta_manager._caches import in_slices
from volumectl.controllers.meta_manager._plan import Plan
from volumectl.controllers.meta_manager._source import Answers, SourceFailed
from volumectl.controllers.meta_manager._status import Tally, wanted_status
from volumectl.controllers.meta_manager._views import StoredPolicy

KEY = Key("shop", "data")


def answering(answer, after=0):
    async def source(pod):
        await asyncio.sleep(after)
        return answer

    return source


@pytest.mark.looptime
@pytest.mark.parametrize(
    ("source", "summary"),
    [
        (answering({}, after=11), "did not answer in 10 s"),
        (answering(["store"]), "returned list"),
        (answering({"store": 7}), "the value of store"),
        (answering({"store": "x" * 64}), "the value of store"),
        (answering({7: "x"}), "7 is not a valid label key"),
        (answering({"kubernetes.io/x": "x"}), "reserved"),
        (lambda pod: {}, "raised TypeError"),
    ],
)
async def test_the_last_answer_outlasts_a_bad_one_but_not_its_pod(source, summary):
    answers, pod = Answers(), World().pod("db")
    assert await answers.refresh(answering({"store": "1"}), pod)
    with pytest.raises(SourceFailed, match=summary):
        await answers.refresh(source, pod)
    assert not await answers.refresh(answering(None), pod)
    assert answers.of(pod) == {"store": "1"}
    assert not await answers.refresh(answering({"store": "1"}), pod)
    pod.metadata.uid = "next"
    assert answers.of(pod) is None


async def test_a_long_job_gives_other_tasks_turns(monkeypatch):
    loop, done, done_at_turn = asyncio.get_running_loop(), [], []
    start = loop.time()
    with monkeypatch.context() as patch:
        # Each item takes a millisecond.
        patch.setattr(loop, "time", lambda: start + len(done) / 1000)
        loop.call_soon(lambda: done_at_turn.append(len(done)))
        async for item in in_slices(range(100)):
            done.append(item)
    assert done == list(range(100))
    assert done_at_turn[0] < 10


def test_only_the_backfill_of_a_generation_and_failures_make_a_policy_unready():
    policy, tally = StoredPolicy(), Tally(lambda name: None)
    policy.metadata.generation = 1
    work = Plan(["p"], changes=["a change"])

    def reason():
        policy.status = wanted_status(policy, tally.counts("p"), None)
        return policy.status.conditions[0].reason

    tally.note_plan("claims", KEY, work)
    assert reason() == "Syncing"
    tally.note_write("claims", KEY, failed=False)
    assert reason() == "Synced"
    tally.note_plan("claims", KEY, work)
    assert reason() == "Synced"
    policy.metadata.generation = 2
    assert reason() == "Syncing"
    tally.note_write("claims", KEY, failed=True)
    tally.note_plan("claims", KEY, work)
    assert reason() == "SyncFailed"
    tally.note_plan("claims", KEY, Plan())
    assert (reason(), policy.status.claims, tally.keys("claims")) == ("Synced", 0, [])
