"""Leader election on a Lease, with client-go's record and timings.

Replicas that share keys work while another of them leads, so one that does not share must not get the Lease
in between. They are *kin*, and tell each other by the end of the holder's name. They write a longer term,
which only strangers wait out, and pass the Lease on under the name `nobody`, which only kin take for vacant.
"""

import asyncio
import logging
import math
import random
import socket
import uuid
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

import msgspec

from volumectl._util.tasks import wait_until
from volumectl.api import Error, Key, Model, Object, ObjectMeta
from volumectl.client import AlreadyExists, Client, Conflict, NotFound, retry_on_conflict
from volumectl.informers import Event, Informer

logger = logging.getLogger("volumectl.election")

LEASE_DURATION = 15
# A leader stops this long after its last renewal was sent, which is 5 s before a standby may start.
RENEW_DEADLINE = 10.0
RETRY_PERIOD = 2.0
# Long enough for kin to replace a dead leader, and for the other members to learn of it.
_TERM_FOR_STRANGERS = 35
# Short enough for a second try, on a new connection, before the deadline.
REQUEST_TIMEOUT = RENEW_DEADLINE / 2
# A stop must be quick in an outage too. Once the server has answered, the write gets longer.
_RELEASE_READ_TIMEOUT, _RELEASE_TIMEOUT = 0.5, 3.0


class LeadershipLost(Error):
    """A Lease was not renewed in time, or a key has moved, so another replica may be doing this work."""


class LeaseSpec(Model):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    acquire_time: datetime | None = None
    renew_time: datetime | None = None
    lease_transitions: int = 0


class Lease(Object, api_version="coordination.k8s.io/v1"):
    spec: LeaseSpec = msgspec.field(default_factory=LeaseSpec)


class Elector:
    def __init__(self, client: Client, key: Key, leases: Informer[Lease], kin: str = "") -> None:
        self.key, self._kin = key, kin and f"_{kin}"
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}{self._kin}"
        self._nobody = self._kin and f"nobody{self._kin}"
        # No stranger can lead before this time, nor in the 5 s after it.
        self.shared_until = -math.inf
        self._last_read: tuple[LeaseSpec, float] | None = None
        self.problem = ""
        self._client = client
        self._now = asyncio.get_running_loop().time
        self._held: Lease | None = None
        self._deadline = math.inf
        self._has_written = False
        # Clocks differ between machines, so a record ages from when we saw it change.
        self._observed, self._observed_at = LeaseSpec(), -math.inf
        self._worth_a_read = asyncio.Event()
        leases.add_event_handler(on_add=self._on_event, on_update=self._on_event)

    @property
    def is_leader(self) -> bool:
        return self._held is not None and self._now() < self._deadline

    def guard(self) -> None:
        """Refuse a write once our term is over. It reads the clock, so it holds after a freeze too."""
        if self._now() >= self._deadline:
            raise LeadershipLost(f"this manager no longer holds the Lease {self.key}")

    async def acquire(self) -> None:
        announced = ""
        while True:
            self._worth_a_read.clear()
            try:
                if await self._try_to_acquire():
                    self.problem = ""
                    logger.info("leading, as %s holds the Lease %s", self.identity, self.key)
                    return
                self.problem = ""
            except (Conflict, AlreadyExists):
                pass
            except Error as error:
                self._note(f"cannot take the Lease {self.key}: {error}")
            if self._observed.holder_identity not in ("", self._nobody, announced):
                announced = self._observed.holder_identity
                logger.info("standing by, as %s holds the Lease %s", announced, self.key)
            pause = RETRY_PERIOD * random.uniform(1, 1.2)
            if 0 < (remaining := self._expires_at() - self._now()) < pause:
                pause = remaining
            await wait_until(self._worth_a_read, self._now() + pause)

    async def hold(self) -> None:
        """Renew until cancelled. Raises `LeadershipLost`."""
        next_try = self._now() + RETRY_PERIOD
        try:
            while True:
                async with asyncio.timeout_at(self._deadline):
                    await asyncio.sleep(next_try - self._now())
                    self.guard()
                    next_try = self._now() + RETRY_PERIOD
                    await self._renew()
        except TimeoutError:
            cause = f": {self.problem}" if self.problem else ""
            raise LeadershipLost(
                f"the Lease {self.key} went {RENEW_DEADLINE:g} s with no renewal{cause}"
            ) from None
        except LeadershipLost:
            self._deadline = -math.inf
            raise

    async def resign(self, *, hand_over: bool) -> None:
        """Write no more. Hand the Lease over, if it is still ours, only when all work has ended."""
        self._deadline = -math.inf

        async def vacate() -> None:
            async with asyncio.timeout(_RELEASE_READ_TIMEOUT):
                lease = await self._client.get(Lease, self.key)
            if lease.spec.holder_identity == self.identity:
                await self._release(lease, self._nobody)

        if hand_over and self._has_written:
            try:
                await asyncio.wait_for(retry_on_conflict(vacate), _RELEASE_TIMEOUT)
            except (Error, TimeoutError) as error:
                logger.warning("the Lease %s is left to expire: %s", self.key, str(error) or "no answer")

    async def is_led_by_kin(self) -> bool:
        holder = (await self._client.get(Lease, self.key)).spec.holder_identity
        return self._is_kin(holder) and holder != self._nobody

    async def open_to_all(self, unless: Callable[[], Awaitable[bool]]) -> None:
        """Spare strangers the wait for a Lease that kin have left vacant."""
        async with asyncio.timeout(_RELEASE_READ_TIMEOUT):
            lease = await self._client.get(Lease, self.key)
        if lease.spec.holder_identity == self._nobody and not await unless():
            await self._release(lease, "")

    async def _release(self, lease: Lease, holder: str) -> None:
        now, term = datetime.now(UTC), _TERM_FOR_STRANGERS if holder else 1
        spec = LeaseSpec(
            holder_identity=holder, lease_duration_seconds=term, acquire_time=now, renew_time=now
        )
        await self._client.patch(lease, {"spec": spec}, if_unchanged=True)
        logger.info("released the Lease %s", self.key)

    async def _try_to_acquire(self) -> bool:
        lease = await self._read()
        # A deleted Lease is no proof that its last holder has stopped, so that term runs out first.
        if self._observed.holder_identity not in ("", self.identity) and self._now() < self._expires_at():
            return False
        await self._write(lease)
        return True

    async def _renew(self) -> None:
        try:
            try:
                await self._write(self._held)
            except (Conflict, NotFound):
                lease = await self._read()
                if lease and lease.spec.holder_identity != self.identity:
                    holder = lease.spec.holder_identity or "nobody"
                    raise LeadershipLost(f"the Lease {self.key} now names {holder}") from None
                self.guard()
                await self._write(lease)
            self.problem = ""
        except LeadershipLost:
            raise
        except Error as error:
            self._note(f"cannot renew the Lease {self.key}: {error}")

    async def _read(self) -> Lease | None:
        sent_at = self._now()
        try:
            lease = await self._client.get(Lease, self.key)
        except NotFound:
            return None
        if not self._is_kin(lease.spec.holder_identity):
            self.shared_until = -math.inf
        elif self._last_read and self._last_read[0] != lease.spec:
            # A watch can be late, but this change was surely made after the last read was sent.
            self._vouch_from(self._last_read[1])
        self._last_read = lease.spec, sent_at
        self._observe(lease.spec)
        return lease

    async def _write(self, lease: Lease | None) -> None:
        sent_at, now = self._now(), datetime.now(UTC)
        term = _TERM_FOR_STRANGERS if self._kin else LEASE_DURATION
        spec = LeaseSpec(holder_identity=self.identity, lease_duration_seconds=term, renew_time=now)
        if lease is None or lease.spec.holder_identity != self.identity:
            spec.acquire_time = now
            spec.lease_transitions = lease.spec.lease_transitions + 1 if lease else 0
        self._has_written = True
        if lease is None:
            metadata = ObjectMeta(namespace=self.key.namespace, name=self.key.name)
            self._held = await self._client.create(Lease(metadata=metadata, spec=spec))
        else:
            self._held = await self._client.patch(lease, {"spec": spec}, if_unchanged=True)
        self._deadline = sent_at + RENEW_DEADLINE
        self._vouch_from(sent_at)

    def _vouch_from(self, renewed_after: float) -> None:
        margin = LEASE_DURATION - RENEW_DEADLINE
        self.shared_until = max(self.shared_until, renewed_after + _TERM_FOR_STRANGERS - margin)

    def _is_kin(self, holder: str) -> bool:
        return bool(self._kin) and holder.endswith(self._kin)

    def _on_event(self, event: Event[Lease]) -> None:
        self._observe(event.object.spec)
        holder = event.object.spec.holder_identity
        if holder in ("", self._nobody) or (self._is_kin(holder) and self.shared_until < self._now()):
            self._worth_a_read.set()

    def _observe(self, spec: LeaseSpec) -> None:
        if spec != self._observed:
            self._observed, self._observed_at = spec, self._now()

    def _expires_at(self) -> float:
        holder, term = self._observed.holder_identity, self._observed.lease_duration_seconds
        if self._is_kin(holder):
            term = 0 if holder == self._nobody else LEASE_DURATION
        return self._observed_at + term

    def _note(self, problem: str) -> None:
        if problem != self.problem:
            logger.warning("%s", problem)
        self.problem = problem
