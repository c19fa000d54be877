"""The tenure of a manager that shares keys: the leader's for most work, and a share for the rest."""

import asyncio
import contextlib
from collections.abc import Mapping

from volumectl._util.tasks import Tasks
from volumectl.api import Error, Key
from volumectl.informers.internal import Cache
from volumectl.runtime._election import LeadershipLost, Lease
from volumectl.runtime._plan import Plan
from volumectl.runtime._settings import instance_name
from volumectl.runtime._sharing._leases import label_of
from volumectl.runtime._sharing._marks import Marks
from volumectl.runtime._sharing._membership import Membership
from volumectl.runtime._sharing._share import Share
from volumectl.runtime._tenure import Keys, Leadership

# A stop must be quick in an outage too.
_STOP_TIMEOUT = 2.0


class Sharing(Leadership):
    def __init__(self, plan: Plan) -> None:
        # Replicas are kin if they split the same work in the same way. To others they are one leader.
        sharded = [each.name for each in plan.controllers if each.sharded]
        super().__init__(plan, kin=instance_name("shares-v1", sharded, plan.settings.namespaces))
        self._shares, self._marks, self._member_tasks = len(sharded), Marks(), Tasks()
        self._membership: Membership | None = None

    def guard(self, key: Key | None = None) -> None:
        super().guard()
        # As for the Events that its passes left in the queue.
        if self._membership and self._membership.has_lapsed and not self.leads:
            raise LeadershipLost("this replica has lost its share of the keys")

    def share_for(self, caches: Mapping[Cache, str], *, sees_all_writes: bool) -> Keys:
        self._marks.add(caches, sees_all_writes=sees_all_writes)
        return Share(self._stand, self._marks, caches)

    def members(self) -> int:
        return self._membership.members if self._membership else 0

    def problems(self) -> list[str]:
        return [*super().problems(), *(self._membership.problems() if self._membership else ())]

    def failures(self) -> list[str]:
        return [*super().failures(), *self._member_tasks.failures]

    async def start(self) -> None:
        await super().start()
        assert self._elector
        leases = self._factory.informer(
            Lease, namespace=self._elector.key.namespace, labels=label_of(self._lease)
        )
        self._membership = Membership(self._client, self._elector, leases, self._marks, self._shares)
        self._member_tasks.spawn(self._membership.run(), "membership")
        self._member_tasks.spawn(self._membership.reap(), "removal of dead members")

    async def _resign(self) -> None:
        await self._member_tasks.close()
        if not (self._membership and self._elector and self._hands_over):
            return await super()._resign()
        leading = asyncio.ensure_future(super()._resign())
        with contextlib.suppress(Error, TimeoutError):
            try:
                await asyncio.wait_for(self._membership.resign(), _STOP_TIMEOUT)
            finally:
                await leading
            await asyncio.wait_for(self._elector.open_to_all(unless=self._has_members), _STOP_TIMEOUT)
        return None

    async def _has_members(self) -> bool:
        assert self._elector
        leases = await self._client.list(
            Lease, namespace=self._elector.key.namespace, labels=label_of(self._lease)
        )
        return any(each.spec.holder_identity for each in leases)

    def _stand(self) -> Membership:
        assert self._membership
        self._can_work.set()
        return self._membership
