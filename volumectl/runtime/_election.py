"""Leader election on a Lease, with client-go's record and timings."""

import asyncio
import contextlib
import logging
import math
import random
import socket
import uuid
from datetime import UTC, datetime

import msgspec

from volumectl.api import Error, Key, Model, Object, ObjectMeta
from volumectl.client import AlreadyExists, Client, Conflict, NotFound, retry_on_conflict
from volumectl.informers import Event, Informer

logger = logging.getLogger("volumectl.election")

LEASE_DURATION = 15
# A leader stops this long after its last renewal was sent, which is 5 s before a standby may start.
RENEW_DEADLINE = 10.0
RETRY_PERIOD = 2.0
# Short enough for a second try, on a new connection, before the deadline.
REQUEST_TIMEOUT = RENEW_DEADLINE / 2
# A stop must be quick in an outage too. Once the server has answered, the write gets longer.
_RELEASE_READ_TIMEOUT, _RELEASE_TIMEOUT = 0.5, 3.0


class LeadershipLost(Error):
    """The Lease was not renewed in time, so another manager may be leading."""


class LeaseSpec(Model):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    acquire_time: datetime | None = None
    renew_time: datetime | None = None
    lease_transitions: int = 0


class Lease(Object, api_version="coordination.k8s.io/v1"):
    spec: LeaseSpec = msgspec.field(default_factory=LeaseSpec)


class Elector:
    def __init__(self, client: Client, key: Key, leases: Informer[Lease]) -> None:
        self.key = key
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self.problem = ""
        self._client = client
        self._now = asyncio.get_running_loop().time
        self._held: Lease | None = None
        self._deadline = math.inf
        self._has_written = False
        # Clocks differ between machines, so a record ages from when we saw it change.
        self._observed, self._observed_at = LeaseSpec(), -math.inf
        self._vacated = asyncio.Event()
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
            self._vacated.clear()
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
            if self._observed.holder_identity not in ("", announced):
                announced = self._observed.holder_identity
                logger.info("standing by, as %s holds the Lease %s", announced, self.key)
            pause = RETRY_PERIOD * random.uniform(1, 1.2)
            if 0 < (remaining := self._expires_at() - self._now()) < pause:
                pause = remaining
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._vacated.wait(), pause)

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
                now = datetime.now(UTC)
                spec = LeaseSpec(
                    holder_identity="", lease_duration_seconds=1, acquire_time=now, renew_time=now
                )
                await self._client.patch(lease, {"spec": spec}, if_unchanged=True)
                logger.info("released the Lease %s", self.key)

        if hand_over and self._has_written:
            try:
                await asyncio.wait_for(retry_on_conflict(vacate), _RELEASE_TIMEOUT)
            except (Error, TimeoutError) as error:
                logger.warning("the Lease %s is left to expire: %s", self.key, str(error) or "no answer")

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
        try:
            lease = await self._client.get(Lease, self.key)
        except NotFound:
            return None
        self._observe(lease.spec)
        return lease

    async def _write(self, lease: Lease | None) -> None:
        sent_at, now = self._now(), datetime.now(UTC)
        spec = LeaseSpec(holder_identity=self.identity, lease_duration_seconds=LEASE_DURATION, renew_time=now)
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

    def _on_event(self, event: Event[Lease]) -> None:
        self._observe(event.object.spec)
        if not event.object.spec.holder_identity:
            self._vacated.set()

    def _observe(self, spec: LeaseSpec) -> None:
        if spec != self._observed:
            self._observed, self._observed_at = spec, self._now()

    def _expires_at(self) -> float:
        return self._observed_at + self._observed.lease_duration_seconds

    def _note(self, problem: str) -> None:
        if problem != self.problem:
            logger.warning("%s", problem)
        self.problem = problem
