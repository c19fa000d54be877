"""This replica's own Lease, from each join to each leave, and the removal of dead members' Leases.

A member stops 10 s after its last renewal was sent. After 15 s another may end its Lease, by a write that
is tied to the version that it saw: so either that or a late renewal succeeds, and all see the same end.
"""

import asyncio
import contextlib
import logging
import math
from collections.abc import Set
from datetime import UTC, datetime
from secrets import token_hex
from typing import Protocol

from msgspec.structs import replace

from volumectl._util.tasks import wait_until
from volumectl.api import Error, Key, ObjectMeta
from volumectl.client import Client, Conflict, NotFound
from volumectl.informers import DeleteEvent, Event, Informer
from volumectl.runtime._election import (
    LEASE_DURATION,
    RENEW_DEADLINE,
    RETRY_PERIOD,
    Elector,
    LeadershipLost,
    Lease,
    LeaseSpec,
)
from volumectl.runtime._sharing._allotment import Allotment, number_of
from volumectl.runtime._sharing._marks import Marks
from volumectl.runtime._sharing._roster import RECORD, Record, Roster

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
# Before a Lease is deleted, as only this proves to the others that its holder has stopped.
_END = {"spec": {"holderIdentity": ""}}


class Holder(Protocol):
    def follow(self, allotment: Allotment | None) -> None:
        """Begin no more work on other keys than these."""

    def busy(self) -> Set[int]:
        """The other keys on which work has not ended."""

    def abandon(self) -> None: ...

    def problem(self) -> str:
        """Why it could not work on any key now."""


def label_of(lease: str) -> dict[str, str]:
    """That of the members' Leases, given the name of the leader's."""
    return {"volumectl.io/member-of": lease if len(lease) <= 63 else f"{number_of(lease):x}"}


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
        self._name, self._deadline, self._unechoed_since = "", -math.inf, math.inf
        self._held: Lease | None = None
        self._record = Record()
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
                await self._join()
                await self._serve()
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
        self._deadline, self._held = -math.inf, None
        if self._name:
            # By name, as the answer to its creation may have been lost.
            lease = Lease(metadata=ObjectMeta(namespace=self._elector.key.namespace, name=self._name))
            record = Record(leaving=True, busy=frozenset(sorted(self._busy())[:1]), marks=self._marks.own())
            patch = {"metadata": {"annotations": {RECORD: record.text()}}, **_END}
            try:
                with contextlib.suppress(NotFound):
                    await self._client.delete(await self._client.patch(lease, patch))
                self._name = ""
            except Error as error:
                logger.warning("the Lease %s is left to expire: %s", lease.key, error)

    async def reap(self) -> None:
        while True:
            await asyncio.sleep(_REAP_EVERY)
            if self._roster.forget_deleted(self._now()):
                self._changed.set()
            for lease in self._roster.dead(self._now()):
                try:
                    if await self._remove(lease):
                        logger.info("removed the Lease %s, whose replica has gone", lease.key)
                except Error as error:
                    self._note("reaping", f"cannot remove the Lease {lease.key}: {error}")
                    await asyncio.sleep(RETRY_PERIOD)
                    break
            else:
                self._problems.pop("reaping", None)

    async def _remove(self, lease: Lease) -> bool:
        with contextlib.suppress(Conflict, NotFound):
            if lease.spec.holder_identity:
                lease = await self._client.patch(lease, _END, if_unchanged=True)
            return await self._client.delete(lease)
        return False

    async def _join(self) -> None:
        self._name = f"{self._elector.key.name[:240].rstrip('.-')}-{token_hex(5)}"
        self._record, self._seniors, self._unechoed_since = Record(), None, math.inf
        sent_at = self._now()
        await self._write(self._record)
        # Whoever opens the election to all looks for members first, and from now on would find this one.
        if not await self._elector.is_led_by_kin():
            raise LeadershipLost("the leader is changing")
        self._deadline = min(sent_at + RENEW_DEADLINE, self._elector.shared_until)
        self._has_joined = True
        self._marks.note({})

    async def _serve(self) -> None:
        renew_at = self._now() + RETRY_PERIOD
        try:
            while True:
                async with asyncio.timeout_at(self._deadline):
                    self._require_member()
                    self._changed.clear()
                    record = self._update()
                    if record != self._record or self._now() > renew_at - _BEAT:
                        renew_at = self._now() + RETRY_PERIOD
                        await self._renew(record)
                        await asyncio.sleep(_BEAT)
                    elif self._busy() or not self._leases.is_settled:
                        await asyncio.sleep(_BEAT)
                    else:
                        await wait_until(self._changed, renew_at)
        except TimeoutError:
            raise self._lapse() from None

    def _update(self) -> Record:
        """Act on what the Leases show, and return what can then be promised."""
        # The events of a list come in no order, so only all of them together show a state that there was.
        if self._leases.is_settled and self._name in self._roster.names() and not self._is_leaving:
            if self._relists != self._leases.cache.relists:
                self._relists = self._leases.cache.relists
                self._marks.note({})  # A member may have come and gone unseen.
            self._seniors = self._seniors or frozenset(self._roster.names())
            self._allot(self._roster.allotment(self._name, self._seniors))
        if self._now() - self._unechoed_since > _ECHO_WITHIN:
            self._unechoed_since = math.inf
            self._leases.cache.catch_up(self._now())
        busy, knows = frozenset(self._busy()), self._allotment.rivals if self._allotment else frozenset()
        wanted = replace(self._record, knows=knows, leaving=self._is_leaving, busy=busy)
        # That a member has gone needs no saying.
        is_said = replace(wanted, knows=knows | self._record.knows) == self._record
        return self._record if is_said or len(busy) > _MOST_BUSY else replace(wanted, marks=self._marks.own())

    def _allot(self, allotment: Allotment | None) -> None:
        if allotment != self._allotment:
            if allotment and (not self._allotment or allotment.rivals != self._allotment.rivals):
                logger.info("sharing the keys with %d other replicas", len(allotment.rivals))
            self._allotment = allotment
            for holder in self._holders:
                holder.follow(allotment)

    async def _renew(self, record: Record) -> None:
        sent_at = self._now()
        try:
            await self._write(record)
        except (NotFound, LeadershipLost):
            raise LeadershipLost(f"its Lease {self._name} was ended or deleted") from None
        except Error as error:
            self._note("keeping", f"cannot renew the Lease {self._name}: {error}")
            await asyncio.sleep(sent_at + RETRY_PERIOD / 2 - self._now())
        else:
            self._require_member()
            # One that cannot see the others would keep them waiting for good.
            if not self._leases.cache.problem():
                self._deadline = min(sent_at + RENEW_DEADLINE, self._elector.shared_until)

    async def _write(self, record: Record) -> None:
        key, notes = Key(self._elector.key.namespace, self._name), {RECORD: record.text()}
        spec = LeaseSpec(lease_duration_seconds=LEASE_DURATION, renew_time=datetime.now(UTC))
        self._unechoed_since = min(self._unechoed_since, self._now())
        try:
            if self._held is None:
                spec.holder_identity, labels = self._elector.identity, label_of(self._elector.key.name)
                metadata = ObjectMeta(
                    namespace=key.namespace, name=key.name, labels=labels, annotations=notes
                )
                self._held = await self._client.create(Lease(metadata=metadata, spec=spec))
            else:
                patch = {"metadata": {"annotations": notes}, "spec": spec}
                self._held = await self._client.patch(self._held, patch, if_unchanged=True)
        except Conflict:
            # An earlier write has landed after all, or another member has ended this Lease.
            self._held = await self._client.get(Lease, key)
            if self._held.spec.holder_identity != self._elector.identity:
                raise LeadershipLost(f"its Lease {self._name} was ended") from None
            await self._write(record)
        self._record = record
        self._problems.pop("keeping", None)

    def _busy(self) -> set[int]:
        return {key for holder in self._holders for key in holder.busy()}

    def _require_member(self) -> None:
        if not self.is_member:
            raise self._lapse()

    def _lapse(self) -> LeadershipLost:
        if self._elector.shared_until <= self._now():
            return LeadershipLost(f"no replica that shares is known to hold the Lease {self._elector.key}")
        return LeadershipLost(
            self._leases.cache.problem()
            or f"its Lease {self._name} went {RENEW_DEADLINE:g} s with no renewal"
        )

    def _on_event(self, event: Event[Lease]) -> None:
        if own := event.key.name == self._name:
            self._unechoed_since = math.inf
        lease, deleted = event.object, isinstance(event, DeleteEvent)
        if deleted and lease.spec.holder_identity == self._elector.identity and not (own and self._held):
            lease.spec = LeaseSpec()  # An earlier one of ours, whose end the watch missed.
        if self._roster.saw(lease, self._now(), deleted=deleted, own=own):
            self._changed.set()

    def _note(self, doing: str, problem: str) -> None:
        if problem != self._problems.get(doing):
            logger.warning("%s", problem)
        self._problems[doing] = problem
