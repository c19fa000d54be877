"""Replicas that share keys, on virtual time. `SHARING_SEEDS=200` lengthens the random runs."""

import asyncio
import os
from collections import Counter

import pytest

from tests.runtime.fleet import Lease, Replica, fleet, now
from tests.support.managers import metric
from tests.support.objects import config_map
from volumectl import ConfigError, Key, Manager
from volumectl.runtime._sharing._allotment import number_of, wins

pytestmark = pytest.mark.looptime


def owner_among(members, key):
    return next(each for each in members if wins(each, key, members - {each}))


@pytest.mark.parametrize("seed", range(3))
def test_shares_are_even_and_a_join_moves_few_keys(seed):
    keys = [number_of(Key(f"team-{number % 20}", f"data-{number}")) for number in range(10_000)]
    seven, newcomer = {number_of(f"lease-{seed}-{number}") for number in range(7)}, number_of(f"new-{seed}")
    before, after = ([owner_among(members, key) for key in keys] for members in (seven, seven | {newcomer}))
    assert all(0.8 < size / (10_000 / 8) < 1.2 for size in Counter(after).values())
    assert {new for old, new in zip(before, after, strict=True) if old != new} == {newcomer}


def test_every_version_scores_alike():
    """Replicas of two versions share keys during an upgrade. A change here needs a new name for kin."""
    members = {number_of(name): name for name in "abc"}
    owners = [members[owner_among(members.keys(), number_of(Key("ns", str(n))))] for n in range(16)]
    assert "".join(owners) == "bcccccbbaaaccbbc"


async def settled(made, count, within=10):
    """Every key has an owner, and that many replicas have some."""
    await made.until(
        lambda: len(owners := made.owners()) == len(made.keys) and len({*owners.values()}) == count, within
    )
    await made.until(lambda: not made.behind(), within)
    return made.owners()


async def started(made, count):
    for _ in range(count):
        made.start()
    return await settled(made, count)


def passed_since(made, since):
    return {key for each in made.replicas for at, key in each.passes if at >= since}


async def never_pause(made, owners):
    while True:
        made.require(all(each.controller.holds(key) for key, each in owners.items()), "a key paused")
        await asyncio.sleep(0.05)


@pytest.mark.parametrize("has_daemons", [False, True])
@pytest.mark.parametrize("leads", [False, True])
@pytest.mark.parametrize(("fault", "bound"), [("stop", 2), ("kill", 20), ("cut", 20), ("freeze", 20)])
async def test_the_keys_of_a_replica_that_goes_move_in_time_and_no_others_pause(
    monkeypatch, fault, bound, leads, has_daemons
):
    async with fleet(monkeypatch, has_daemons=has_daemons) as made:
        before = await started(made, 3)
        victim = next(each for each in made.up if each.manager.is_leader == leads)
        moving = victim.keys()
        watching = asyncio.create_task(
            never_pause(made, {key: before[key] for key in before.keys() - moving})
        )
        made.change(*made.keys)
        await asyncio.sleep(0.1)
        since, victim.passes = now(), []
        victim.is_cut_off = fault == "cut"
        {"stop": victim.task.cancel, "kill": victim.kill, "cut": bool, "freeze": victim.freeze}[fault]()
        others = [each for each in made.replicas if each is not victim]
        await made.until(
            lambda: moving <= {key for it in others for at, key in it.passes if at > since}, bound
        )
        await asyncio.sleep(10)
        watching.cancel()
        assert not made.behind()
        assert len(await made.member_leases()) == 2
        if fault in ("stop", "cut"):
            assert victim.daemons == set()
        assert all(each.daemons == (each.keys() if has_daemons else set()) for each in others)
        # The leader ends, as ever. Any other joins again.
        victim.is_cut_off = victim.is_killed
        if fault != "kill":
            victim.thaw()
        await asyncio.sleep(40)
        await settled(made, 3 if fault in ("cut", "freeze") and not leads else 2)


async def test_a_join_takes_only_its_own_keys_and_at_rest_each_replica_only_renews(monkeypatch):
    async with fleet(monkeypatch, keys=200) as made:
        before = await started(made, 3)
        await asyncio.sleep(5)
        since, newcomer = now(), made.start()
        after = await settled(made, 4)
        await asyncio.sleep(5)
        assert {key for key in made.keys if before[key] is not after[key]} == newcomer.keys()
        assert passed_since(made, since) == newcomer.keys()
        shown = {each: metric(each.manager, "volumectl_share_keys") for each in made.up}
        assert shown == Counter(after.values())
        assert {metric(each.manager, "volumectl_share_members") for each in made.up} == {4}
        moved = [
            sum(metric(each.manager, "volumectl_share_moved_keys_total", direction=way) for each in made.up)
            for way in ("in", "out")
        ]
        assert moved[0] - moved[1] == 200
        for each in made.up:
            each.requests.clear()
        await asyncio.sleep(60)
        for each in made.up:
            sent = {what: count for what, count in each.requests.items() if what[0] != "GET"}
            assert sent == {("PATCH", True): pytest.approx(60 if each.manager.is_leader else 30, abs=2)}


async def test_a_stop_costs_the_others_no_list(monkeypatch):
    async with fleet(monkeypatch) as made:
        await started(made, 3)
        await asyncio.sleep(5)
        first, *others = made.up
        lists = [metric(each.manager, "volumectl_informer_relists_total") for each in others]
        others[0].lag = 0.2
        made.change(*made.keys)
        await asyncio.sleep(0.5)
        await first.stop()
        await settled(made, 2)
        assert [metric(each.manager, "volumectl_informer_relists_total") for each in others] == lists


@pytest.mark.parametrize("change", ["join", "stop"])
async def test_a_long_pass_keeps_only_its_own_key_from_moving(monkeypatch, change):
    async with fleet(monkeypatch, workers=60) as made:
        await started(made, 2)
        made.slow = dict.fromkeys(made.keys[:20], 20)
        made.change(*made.slow)
        await asyncio.sleep(1)
        if change == "join":
            made.start()
        else:
            made.up[0].task.cancel()
        await asyncio.sleep(6 if change == "join" else 2)
        assert set() < set(made.keys) - made.owners().keys() < made.slow.keys()
        assert sum(metric(each.manager, "volumectl_share_keys") for each in made.replicas) == len(
            made.owners()
        )
        await asyncio.sleep(20)
        assert (len(made.owners()), made.behind()) == (60, [])


async def test_a_delete_that_its_owner_never_saw_gets_a_pass(monkeypatch):
    async with fleet(monkeypatch) as made:
        key, owner = next(iter((await started(made, 2)).items()))
        owner.kill()
        made.keys.remove(key)
        made.cluster.delete(config_map(*key))
        since = now()
        await made.until(lambda: key in passed_since(made, since), 20)


async def test_a_replica_whose_watches_are_dead_holds_up_no_join(monkeypatch):
    async with fleet(monkeypatch) as made:
        await started(made, 2)
        made.up[0].is_deaf = True
        made.start()
        await settled(made, 3, within=20)


@pytest.mark.parametrize("change", ["cut", "join"])
async def test_a_daemon_whose_clean_up_fails_still_ends(monkeypatch, change):
    async def daemon(self, key):
        with self.fleet.working(self, key):
            try:
                await asyncio.Event().wait()
            finally:
                raise OSError("cannot close")

    monkeypatch.setattr(Replica, "_daemon", daemon)
    async with fleet(monkeypatch, has_daemons=True) as made:
        await started(made, 2)
        if change == "cut":
            await cut_off_a_follower(made, 20)
        else:
            made.start()
        await settled(made, len(made.up), within=90)


async def cut_off_a_follower(made, seconds):
    victim = next(each for each in made.up if not each.manager.is_leader)
    victim.is_cut_off = True
    await asyncio.sleep(seconds)
    victim.is_cut_off = False


@pytest.mark.parametrize("seconds", [20, 150])
async def test_a_replica_that_comes_back_stalls_no_key(monkeypatch, seconds):
    async with fleet(monkeypatch, keys=30) as made:
        await started(made, 3)
        await cut_off_a_follower(made, seconds)
        stalled = [await asyncio.sleep(0.5, len(made.owners()) < 30) for _ in range(140)]
        assert sum(stalled) <= 4
        await settled(made, 3)


@pytest.mark.parametrize("since", ["the start", "its join"])
async def test_a_replica_that_cannot_see_the_members_has_no_share_and_says_so(monkeypatch, since):
    async with fleet(monkeypatch, keys=30) as made:
        await started(made, 2)
        blind = made.start()
        if since == "its join":
            await settled(made, 3)
        blind.fails_for = "member-of"
        await asyncio.sleep(90)
        await settled(made, 2, within=0)
        assert any("member-of" in line for line in blind.manager.problems())


async def test_a_daemons_last_write_lands_before_its_key_moves(monkeypatch):
    async def daemon(self, key):
        while True:
            await self.manager.client.patch(config_map(*key), {"data": {"beat": str(now())}})

    monkeypatch.setattr(Replica, "_daemon", daemon)
    async with fleet(monkeypatch, keys=12, has_daemons=True) as made:
        for _ in range(2):
            made.start().writes_take = 0.8
        await settled(made, 2)
        await asyncio.sleep(5.65)
        await made.up[0].stop()
        await settled(made, 1)
        await asyncio.sleep(2)


async def test_members_whose_leases_are_deleted_start_over(monkeypatch):
    async with fleet(monkeypatch, has_daemons=True) as made:
        await started(made, 3)
        for each in await made.member_leases():
            await made.cluster.client.delete(each)
        await asyncio.sleep(3)
        made.change(*made.keys)
        await settled(made, 3, within=30)
        assert len(await made.member_leases()) == 3


@pytest.mark.parametrize("ending", ["stop", "kill"])
@pytest.mark.parametrize("old", [{"shares": False}, {"sharded": False}])
async def test_a_rolling_upgrade_and_the_way_back_never_have_two_writers(monkeypatch, old, ending):
    async def roll(**kind):
        for leaving in made.up:
            made.start(**kind)
            await asyncio.sleep(5)
            made.change(*made.keys)
            await asyncio.sleep(0.1)
            await leaving.stop() if ending == "stop" else leaving.kill()

    async with fleet(monkeypatch) as made:
        for _ in range(3):
            made.start(**old)
        await settled(made, 1)
        await roll()
        await settled(made, 3, within=10 if ending == "stop" else 60)
        await roll(**old)
        await settled(made, 1, within=10 if ending == "stop" else 60)
        assert (await made.member_leases() == []) == (ending == "stop")


async def test_a_leader_that_stops_passes_the_lease_over_the_head_of_a_quicker_stranger(monkeypatch):
    async with fleet(monkeypatch) as made:
        await started(made, 3)
        leader, stranger = made.leader, made.start(shares=False)
        await asyncio.sleep(3)
        for each in made.up:
            each.lag = 0 if each is stranger else 0.5
        await leader.stop()
        await asyncio.sleep(60)
        assert stranger.passes == []
        await settled(made, 2)


async def test_replicas_that_all_stop_at_once_leave_the_lease_to_anyone(monkeypatch):
    async with fleet(monkeypatch) as made:
        await started(made, 4)
        await asyncio.gather(*(each.stop() for each in made.up))
        [lease] = await made.cluster.client.list(Lease)
        assert lease["spec"].get("holderIdentity", "") == ""


async def misbehave(made, most):
    rng = made.rng
    if len(made.up) < 2 or (len(made.up) < most and rng.random() < 0.3):
        made.start(shares=rng.random() < 0.85)
        return
    victim, seconds = rng.choice(made.up), rng.choice([1, 4, 9, 11, 16, 30])
    fault = rng.choice(["stop", "stop", "kill", "freeze", "is_cut_off", "is_deaf", "loses_answers", "lag"])
    if fault == "stop":
        victim.task.cancel()
    elif fault == "kill":
        victim.kill()
    elif fault == "freeze":
        victim.freeze()
        await asyncio.sleep(seconds)
        if not victim.is_killed:
            victim.thaw()
    else:
        setattr(victim, fault, rng.choice([0.2, 3]))
        await asyncio.sleep(seconds)
        setattr(victim, fault, victim.is_killed)


async def through_faults(made, rounds, most):
    async with asyncio.TaskGroup() as faults:
        for _ in range(rounds):
            made.change(*made.rng.sample(made.keys, 10))
            await asyncio.sleep(made.rng.choice([0.005, 0.1, 0.1, 1, 3]))
            faults.create_task(misbehave(made, most))
    for each in made.up:
        if not each.manager.internal.settings.share_keys:
            each.task.cancel()
    made.start()
    await asyncio.sleep(5)
    await made.until(lambda: len(made.owners()) == len(made.keys) and not made.behind(), 120)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SHARING_SEEDS", 4))))
async def test_no_run_of_faults_puts_a_key_in_two_passes(monkeypatch, seed):
    async with fleet(monkeypatch, keys=40, seed=seed, has_daemons=seed % 3 == 2) as made:
        await started(made, 3)
        await through_faults(made, 50, most=8)


async def test_nor_among_a_hundred_replicas(monkeypatch):
    async with fleet(monkeypatch, keys=100, workers=1) as made:
        for _ in range(100):
            made.start()
        await made.until(
            lambda: (
                {
                    each.manager.internal.lifecycle.tenure.members()
                    for each in made.up
                    if each.manager.internal.lifecycle
                }
                == {100}
            ),
            20,
        )
        made.change(*made.keys)
        made.start()
        stopped, killed, frozen, cut = made.rng.sample(made.up[:100], 4)
        await asyncio.sleep(0.1)
        stopped.task.cancel(), killed.kill(), frozen.freeze()
        cut.is_cut_off = True
        await asyncio.sleep(15.5)
        frozen.thaw()
        await made.until(lambda: not made.behind(), 10)


def test_sharing_needs_an_election_and_the_right_to_delete_leases(capsys):
    manager = Manager("alone")
    with pytest.raises(SystemExit, match="1"):
        manager.main(["--share-keys"])
    assert capsys.readouterr().err == "alone: --share-keys needs --leader-elect\n"
    with pytest.raises(ConfigError, match="needs --leader-elect"):
        Manager("alone", share_keys=True).rbac()
    roles = [each for each in Manager("both", share_keys=True, leader_elect=True).rbac() if "rules" in each]
    assert {verb for each in roles for verb in each["rules"][0]["verbs"]} >= {"create", "patch", "delete"}
