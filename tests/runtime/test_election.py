"""The elector alone, on a Lease in memory and virtual time."""

import asyncio
import contextlib
import copy
from datetime import UTC, datetime

import pytest

from volumectl import (
    AlreadyExists,
    Conflict,
    Key,
    LeadershipLost,
    NotFound,
    ObjectMeta,
    SharedInformerFactory,
    TransportError,
)
from volumectl.runtime._election import Elector, Lease, LeaseSpec
from volumectl.testing import FakeListWatch

pytestmark = pytest.mark.looptime

KEY = Key("ns", "lease")


def now():
    return asyncio.get_running_loop().time()


class Server:
    def __init__(self):
        self.lease, self.source = None, FakeListWatch()

    def store(self, spec):
        self.lease = Lease(metadata=ObjectMeta(namespace=KEY.namespace, name=KEY.name), spec=spec)
        self.source.put(self.lease)
        return self.lease


class Replica:
    """An elector at work, and its client. Each answer is `latency` late."""

    def __init__(self, server, leases):
        self.server, self.latency, self.is_cut_off = server, 0.01, False
        self.elector, self.elected_at, self.lost_at, self.loss = Elector(self, KEY, leases), None, None, ""
        self.task = asyncio.create_task(self._lead())

    async def _lead(self):
        await self.elector.acquire()
        self.elected_at = now()
        try:
            await self.elector.hold()
        except LeadershipLost as error:
            self.lost_at, self.loss = now(), str(error)

    async def stop(self, hand_over):
        self.task.cancel()
        await self.elector.resign(hand_over=hand_over)

    async def get(self, kind, key):
        if lease := self._reach():
            return await asyncio.sleep(self.latency, lease)
        raise NotFound("no Lease", code=404)

    async def create(self, lease):
        if self._reach():
            raise AlreadyExists("taken", code=409)
        return await asyncio.sleep(self.latency, self.server.store(lease.spec))

    async def patch(self, lease, patch, *, if_unchanged=False):
        if not (stored := self._reach()):
            raise NotFound("no Lease", code=404)
        if if_unchanged and lease is not stored:
            raise Conflict("changed", code=409)
        spec = copy.copy(patch["spec"])
        spec.lease_transitions = spec.lease_transitions or stored.spec.lease_transitions
        return await asyncio.sleep(self.latency, self.server.store(spec))

    def _reach(self):
        if self.is_cut_off:
            raise TransportError("cut off", sent=False)
        return self.server.lease


@contextlib.asynccontextmanager
async def replicas(server, count):
    """The first of them leads, if the Lease is free. Never may two lead."""

    async def watch_over():
        while sum(each.elector.is_leader for each in made) <= 1:
            await asyncio.sleep(0.1)

    async with SharedInformerFactory(server.source) as factory:
        made = [Replica(server, factory.informer(Lease)) for _ in range(count)]
        watching = asyncio.create_task(watch_over())
        await asyncio.sleep(1)
        yield made
        assert not watching.done(), "two led at once"
        for task in (watching, *(each.task for each in made)):
            task.cancel()


async def test_one_leads_for_as_long_as_it_renews():
    async with replicas(Server(), 3) as everyone:
        await asyncio.sleep(60)
        assert [each.elector.is_leader for each in everyone] == [True, False, False]
        everyone[0].elector.guard()


async def test_a_leader_that_is_cut_off_stops_5_s_before_a_standby_starts():
    async with replicas(server := Server(), 2) as (leader, standby):
        leader.is_cut_off = True
        await asyncio.sleep(30)
        assert leader.lost_at == pytest.approx(leader.elected_at + 10, abs=0.05)
        assert "10 s with no renewal: cannot renew the Lease ns/lease: cut off" in leader.loss
        assert 4.99 <= standby.elected_at - leader.lost_at < 5.1
        assert server.lease.spec.lease_transitions == 1
        with pytest.raises(LeadershipLost):
            leader.elector.guard()


async def test_a_short_outage_costs_no_term():
    async with replicas(Server(), 2) as (leader, _):
        leader.is_cut_off = True
        await asyncio.sleep(6)
        assert "cannot renew" in leader.elector.problem
        leader.is_cut_off = False
        await asyncio.sleep(30)
        assert (leader.elector.is_leader, leader.elector.problem) == (True, "")


async def test_a_term_counts_from_when_its_renewal_was_sent():
    async with replicas(Server(), 2) as (leader, _):
        leader.latency = 4
        await asyncio.sleep(2)  # The renewal of second 2 is on its way back.
        leader.is_cut_off = True
        await asyncio.sleep(30)
        assert leader.lost_at == pytest.approx(leader.elected_at + 2 + 10, abs=0.05)


async def test_the_guard_reads_the_clock_while_the_elector_is_frozen():
    async with replicas(Server(), 1) as [leader]:
        leader.task.cancel()
        await asyncio.sleep(8)
        leader.elector.guard()
        await asyncio.sleep(2)
        with pytest.raises(LeadershipLost):
            leader.elector.guard()


@pytest.mark.parametrize(("hand_over", "wait"), [(True, 0), (False, 14)])
async def test_a_standby_follows_at_once_only_if_the_lease_is_handed_over(hand_over, wait):
    async with replicas(Server(), 2) as (leader, standby):
        stopped_at = now()
        await leader.stop(hand_over)
        with pytest.raises(LeadershipLost):
            leader.elector.guard()
        await asyncio.sleep(30)
        assert standby.elected_at - stopped_at == pytest.approx(wait, abs=0.1)


async def test_a_lease_that_names_another_ends_the_term_and_is_left_alone():
    async with replicas(server := Server(), 1) as [leader]:
        taken = server.store(LeaseSpec(holder_identity="another", lease_duration_seconds=15))
        await asyncio.sleep(2)
        assert leader.loss == "the Lease ns/lease now names another"
        await leader.stop(hand_over=True)
        assert server.lease is taken


async def test_a_deleted_lease_is_made_again_by_its_holder():
    async with replicas(server := Server(), 3) as everyone:
        server.lease = None
        await asyncio.sleep(30)
        assert server.lease.spec.holder_identity == everyone[0].elector.identity
        assert everyone[0].elector.is_leader


@pytest.mark.parametrize("year", [1990, 2990])
async def test_a_record_expires_by_its_own_duration_whatever_its_clock_said(year):
    server, started = Server(), now()
    renewed = datetime(year, 1, 1, tzinfo=UTC)
    server.store(LeaseSpec(holder_identity="another", lease_duration_seconds=40, renew_time=renewed))
    async with replicas(server, 1) as [standby]:
        await asyncio.sleep(60)
        assert standby.elected_at - started == pytest.approx(40, abs=0.1)
