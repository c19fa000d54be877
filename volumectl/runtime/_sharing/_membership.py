"""When this replica joins, renews and leaves, what it promises meanwhile, and when another is dead.

A member stops 10 s after its last renewal was sent. After 15 s another may end its Lease, by a write that
is tied to the version that it saw: so either that or a late renewal succeeds, and all see the same end.
"""

import asyncio
import logging
import math
from collections.abc import Set
from typing import Protocol

from msgspec.structs import replace

from volumectl._util.tasks import wait_until
from volumectl.api import Error
from volumectl.client import Client, NotFound
from volumectl.informers import DeleteEvent, Event, Informer
from volumectl.runtime._election import (
    RENEW_DEADLINE,
    RETRY_PERIOD,
    Elector,
    LeadershipLost,
    Lease,
    LeaseSpec,
)
from volumectl.runtime._sharing._allotment import Allotment
from volumectl.runtime._sharing._leases import OwnLease, remove_dead
from volumectl.runtime._sharing._marks import Marks
from volumectl.runtime._sharing._roster import Record, Roster

logger = logging.getLogger("volumectl.election")

# The least time between two writes, and how often work that should end is looked at.
_BEAT = 0.1
_REAP_EVERY = 0.5
# A join waits this long for the other controllers to sync, since one may lack its CRD everywhere.
_PATIENCE = 30.0
# A record stays small. With more keys than this still busy, it waits.
_MOST_BUSY = 1000
# A watch that has not shown our own renewal by now may be dead, and must not hide a join or a leave.
_ECHO_WITHIN = 2 * RETRY_PERIOD


class Holder(Protocol):
    def follow(self, allotment: Allotment | None) -> None:
        """Begin no more work on other keys than these."""

    def busy(self) -> Set[int]:
        """The other keys on which work has not ended."""

    def abandon(self) -> None: ...

    def problem(self) -> str:
        """Why it could not work on any key now."""


class Membership:
    def __init__(
        self, client: Client, elector: Elector, leases: Informer[Lease], marks: Marks, holders: int
    ) -> None:
        """`holders` is how many to expect."""
        self._client, self._elector, self._leases, self._marks = client, elector, leases.internal, marks
        self._now = asyncio.get_running_loop().time
        self._roster, self._holders = Roster(marks.note), list[Holder]()
        self._changed, self._wanted, self._all_here = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._expected, self._has_joined = holders, False
        self._is_leaving, self._relists = False, 0
        # By what it was doing.
        self._problems: dict[str, str] = {}
        # The rest starts anew with each join.
        self._own: OwnLease | None = None
        self._deadline = -math.inf
        self._seniors: Set[str] | None = None
        self._allotment: Allotment | None = None
        leases.add_event_handler(on_add=self._on_event, on_update=self._on_event, on_delete=self._on_event)

    @property
    def is_member(self) -> bool:
        """It reads the clock, so it holds after a freeze too."""
        return self._now() < self._deadline

    @property
    def has_lapsed(self) -> bool:
        return self._has_joined and not self.is_member

    @property
    def members(self) -> int:
        return len(self._allotment.rivals) + 1 if self._allotment and self.is_member else 0

    def problems(self) -> list[str]:
        return [*filter(None, [self._leases.cache.problem()]), *self._problems.values()]

    def admit(self, holder: Holder) -> None:
        self._holders.append(holder)
        holder.follow(self._allotment)
        self._wanted.set()
        if len(self._holders) == self._expected:
            self._all_here.set()

    def leave(self) -> None:
        """Give up every key, each as soon as its work has ended."""
        self._is_leaving = True
        self._allot(None)
        self._changed.set()

    async def run(self) -> None:
        await self._wanted.wait()
        await wait_until(self._all_here, self._now() + _PATIENCE)
        while not self._is_leaving:
            if self._elector.shared_until < self._now() + RENEW_DEADLINE:
                # It is a standby, as any other.
                self._has_joined = False
                self._problems.pop("keeping", None)
                await asyncio.sleep(_BEAT)
                continue
            # The others would make room for a replica that cannot work.
            if self._leases.cache.problem() or any(each.problem() for each in self._holders):
                await asyncio.sleep(_BEAT)
                continue
            try:
                await self._serve(await self._join())
            except Error as error:
                self._note("keeping", f"this replica has no share of the keys: {error}")
            self._deadline = -math.inf
            self._allot(None)
            for holder in self._holders:
                holder.abandon()
            while self._busy() and not self._is_leaving:
                await asyncio.sleep(_BEAT)
            if not self._is_leaving:
                await self.resign()
                await asyncio.sleep(RETRY_PERIOD)

    async def resign(self) -> None:
        """Once no work is running. The others list their caches again if some write is still unseen."""
        self._deadline = -math.inf
        if own := self._own:
            last = Record(leaving=True, busy=frozenset(sorted(self._busy())[:1]), marks=self._marks.own())
            try:
                await own.end(last)
                self._own = None
            except Error as error:
                logger.warning("the Lease %s is left to expire: %s", own.key, error)

    async def reap(self) -> None:
        while True:
            await asyncio.sleep(_REAP_EVERY)
            if self._roster.forget_deleted(self._now()):
                self._changed.set()
            for lease in self._roster.dead(self._now()):
                try:
                    if await remove_dead(self._client, lease):
                        logger.info("removed the Lease %s, whose replica has gone", lease.key)
                except Error as error:
                    self._note("reaping", f"cannot remove the Lease {lease.key}: {error}")
                    await asyncio.sleep(RETRY_PERIOD)
                    break
            else:
                self._problems.pop("reaping", None)

    async def _join(self) -> OwnLease:
        self._own = own = OwnLease(self._client, self._elector.key, self._elector.identity)
        self._seniors, sent_at = None, self._now()
        await own.write(Record())
        self._problems.pop("keeping", None)
        # Whoever opens the election to all looks for members first, and from now on would find this one.
        if not await self._elector.is_led_by_kin():
            raise LeadershipLost("the leader is changing")
        self._deadline = min(sent_at + RENEW_DEADLINE, self._elector.shared_until)
        self._has_joined = True
        self._marks.note({})
        return own

    async def _serve(self, own: OwnLease) -> None:
        renew_at = self._now() + RETRY_PERIOD
        try:
            while True:
                async with asyncio.timeout_at(self._deadline):
                    self._require_member(own)
                    self._changed.clear()
                    record = self._update(own)
                    if record != own.record or self._now() > renew_at - _BEAT:
                        renew_at = self._now() + RETRY_PERIOD
                        await self._renew(own, record)
                        await asyncio.sleep(_BEAT)
                    elif self._busy() or not self._leases.is_settled:
                        await asyncio.sleep(_BEAT)
                    else:
                        await wait_until(self._changed, renew_at)
        except TimeoutError:
            raise self._lapse(own) from None

    def _update(self, own: OwnLease) -> Record:
        """Act on what the Leases show, and return what can then be promised."""
        # The events of a list come in no order, so only all of them together show a state that there was.
        if self._leases.is_settled and own.key.name in self._roster.names() and not self._is_leaving:
            if self._relists != self._leases.cache.relists:
                self._relists = self._leases.cache.relists
                self._marks.note({})  # A member may have come and gone unseen.
            self._seniors = self._seniors or frozenset(self._roster.names())
            self._allot(self._roster.allotment(own.key.name, self._seniors))
        if own.unechoed_for > _ECHO_WITHIN:
            own.expect_no_echo()
            self._leases.cache.catch_up(self._now())
        busy, knows = frozenset(self._busy()), self._allotment.rivals if self._allotment else frozenset()
        wanted = replace(own.record, knows=knows, leaving=self._is_leaving, busy=busy)
        # That a member has gone needs no saying.
        is_said = replace(wanted, knows=knows | own.record.knows) == own.record
        return own.record if is_said or len(busy) > _MOST_BUSY else replace(wanted, marks=self._marks.own())

    def _allot(self, allotment: Allotment | None) -> None:
        if allotment != self._allotment:
            if allotment and (not self._allotment or allotment.rivals != self._allotment.rivals):
                logger.info("sharing the keys with %d other replicas", len(allotment.rivals))
            self._allotment = allotment
            for holder in self._holders:
                holder.follow(allotment)

    async def _renew(self, own: OwnLease, record: Record) -> None:
        sent_at = self._now()
        try:
            await own.write(record)
        except (NotFound, LeadershipLost):
            raise LeadershipLost(f"its Lease {own.key.name} was ended or deleted") from None
        except Error as error:
            self._note("keeping", f"cannot renew the Lease {own.key.name}: {error}")
            await asyncio.sleep(sent_at + RETRY_PERIOD / 2 - self._now())
        else:
            self._problems.pop("keeping", None)
            self._require_member(own)
            # One that cannot see the others would keep them waiting for good.
            if not self._leases.cache.problem():
                self._deadline = min(sent_at + RENEW_DEADLINE, self._elector.shared_until)

    def _busy(self) -> set[int]:
        return {key for holder in self._holders for key in holder.busy()}

    def _require_member(self, own: OwnLease) -> None:
        if not self.is_member:
            raise self._lapse(own)

    def _lapse(self, own: OwnLease) -> LeadershipLost:
        if self._elector.shared_until <= self._now():
            return LeadershipLost(f"no replica that shares is known to hold the Lease {self._elector.key}")
        return LeadershipLost(
            self._leases.cache.problem()
            or f"its Lease {own.key.name} went {RENEW_DEADLINE:g} s with no renewal"
        )

    def _on_event(self, event: Event[Lease]) -> None:
        own = self._own if self._own and self._own.key == event.key else None
        if own:
            own.expect_no_echo()
        lease, deleted = event.object, isinstance(event, DeleteEvent)
        if deleted and lease.spec.holder_identity == self._elector.identity and not (own and own.is_held):
            lease.spec = LeaseSpec()  # An earlier one of ours, whose end the watch missed.
        if self._roster.saw(lease, self._now(), deleted=deleted, own=own is not None):
            self._changed.set()

    def _note(self, doing: str, problem: str) -> None:
        if problem != self._problems.get(doing):
            logger.warning("%s", problem)
        self._problems[doing] = problem
