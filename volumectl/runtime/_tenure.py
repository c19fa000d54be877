"""When this replica may work."""

import asyncio
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from typing import Protocol

from volumectl._util.tasks import Tasks
from volumectl.api import Key
from volumectl.client import Client
from volumectl.client.internal import RequestCounts
from volumectl.informers import SharedInformerFactory
from volumectl.informers.internal import Cache
from volumectl.runtime._election import REQUEST_TIMEOUT, Elector, LeadershipLost, Lease
from volumectl.runtime._plan import Plan


class Work(Protocol):
    """A controller, as a tenure sees it in which keys come and go."""

    def active_keys(self) -> Iterable[Key]: ...

    def let_go(self, key: Key) -> bool:
        """End that key's daemons. Whether all work on it has ended, and the caches show what it wrote."""

    def abandon(self) -> None:
        """Cancel every pass."""

    async def moved(self, is_new: Callable[[Key], bool] | None) -> None:
        """It holds other keys now. Unless it only holds fewer, `is_new` tells which need a pass."""


class Keys:
    """Those that one controller may work on here."""

    def holds(self, key: Key) -> bool:
        raise NotImplementedError

    def guard(self, key: Key | None = None) -> None:
        """Raises to hold a write back, which is made for that key."""

    async def keep(self, work: Work) -> None:
        """For a share: take keys and give them up, until cancelled."""

    def leave(self) -> None:
        """No more work will begin."""

    async def drain(self) -> None:
        """Give the caches a moment to show the last writes, if another replica will go by them."""


class Tenure(Keys):
    """Always and for every key, as with no election. Controllers know only this class and its base."""

    def __init__(self) -> None:
        # Set once no more work may be done, and `lost` then says why, unless the manager is stopping.
        self.ended = asyncio.Event()
        self.lost: LeadershipLost | None = None

    @property
    def leads(self) -> bool:
        return not self.ended.is_set()

    def holds(self, key: Key) -> bool:
        return self.leads

    def share_for(self, caches: Mapping[Cache, str], *, sees_all_writes: bool) -> Keys:
        """Those of a sharded controller, with the name of each of its caches' clusters."""
        return self

    async def begin(self) -> float:
        """Wait until work may start. Returns the time up to which another replica may have written."""
        return -math.inf

    def let_expire(self) -> None:
        """Some work would not end, so do not hand over."""

    def problems(self) -> list[str]:
        return []

    def failures(self) -> list[str]:
        """What only a restart mends."""
        return []

    def leases(self) -> dict[str, bool]:
        """Whether it holds each Lease that it stands for."""
        return {}

    def members(self) -> int | None:
        """How many replicas it shares keys with, itself included."""
        return None

    def requests(self) -> RequestCounts:
        return RequestCounts()

    async def start(self) -> None:
        pass

    async def stop(self) -> None:
        self.ended.set()


class Leadership(Tenure):
    """While it holds the Lease."""

    def __init__(self, plan: Plan, kin: str = "") -> None:
        super().__init__()
        settings = plan.settings
        self._namespace, self._lease, self._kin = settings.leader_election_namespace, plan.lease_name, kin
        # A client of its own: its requests need short deadlines, and must pass the guard on writes.
        self._client = Client(
            kubeconfig=settings.kubeconfig,
            context=settings.context,
            field_manager=plan.name,
            protobuf=settings.protobuf,
            timeout=REQUEST_TIMEOUT,
        )
        self._factory = SharedInformerFactory(self._client)
        self._elector: Elector | None = None
        self._stack, self._tasks = AsyncExitStack(), Tasks()
        # A manager that cannot work yet must not keep the Lease from one that can.
        self._can_work, self._elected = asyncio.Event(), asyncio.Event()
        if not plan.controllers:
            self._can_work.set()
        self._elected_at, self._hands_over = -math.inf, True

    @property
    def leads(self) -> bool:
        return self._elector is not None and self._elector.is_leader

    def guard(self, key: Key | None = None) -> None:
        if self._elector:
            self._elector.guard()

    async def begin(self) -> float:
        self._can_work.set()
        await self._elected.wait()
        return self._elected_at

    def let_expire(self) -> None:
        self._hands_over = False

    def problems(self) -> list[str]:
        return [self._elector.problem] if self._elector and self._elector.problem else []

    def failures(self) -> list[str]:
        return [*self._tasks.failures, *self._factory.internal.failures()]

    def leases(self) -> dict[str, bool]:
        return {self._lease: self.leads}

    def requests(self) -> RequestCounts:
        return self._client.internal.statistics()

    async def start(self) -> None:
        client = await self._stack.enter_async_context(self._client)
        factory = await self._stack.enter_async_context(self._factory)
        key = Key(self._namespace or client.namespace, self._lease)
        leases = factory.informer(Lease, namespace=key.namespace, fields={"metadata.name": key.name})
        self._elector = Elector(client, key, leases, self._kin)
        self._tasks.spawn(self._lead(self._elector), "leader election")

    async def stop(self) -> None:
        async with self._stack:
            await super().stop()
            await self._resign()

    async def _resign(self) -> None:
        await self._tasks.close()
        if self._elector:
            await self._elector.resign(hand_over=self._hands_over and not self.lost)

    async def _lead(self, elector: Elector) -> None:
        await self._can_work.wait()
        try:
            await elector.acquire()
            self._elected_at = asyncio.get_running_loop().time()
            self._elected.set()
            await elector.hold()
        except LeadershipLost as error:
            self.lost = error
        except Exception as error:
            self.lost = LeadershipLost(f"the election failed: {type(error).__name__}: {error}")
        self.ended.set()
