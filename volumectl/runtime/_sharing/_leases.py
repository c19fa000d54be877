"""The writes to members' Leases: a replica's own, and a dead one's."""

import asyncio
import contextlib
import math
from datetime import UTC, datetime
from secrets import token_hex

from volumectl.api import Key, ObjectMeta
from volumectl.client import Client, Conflict, NotFound
from volumectl.runtime._election import LEASE_DURATION, LeadershipLost, Lease, LeaseSpec
from volumectl.runtime._sharing._allotment import number_of
from volumectl.runtime._sharing._roster import RECORD, Record

# Before a Lease is deleted, as only this proves to the others that its holder has stopped.
_END = {"spec": {"holderIdentity": ""}}


def label_of(lease: str) -> dict[str, str]:
    """That of the members' Leases, given the name of the leader's."""
    return {"volumectl.io/member-of": lease if len(lease) <= 63 else f"{number_of(lease):x}"}


async def remove_dead(client: Client, lease: Lease) -> bool:
    """False if it was renewed after all, or another member was quicker."""
    with contextlib.suppress(Conflict, NotFound):
        if lease.spec.holder_identity:
            lease = await client.patch(lease, _END, if_unchanged=True)
        return await client.delete(lease)
    return False


class OwnLease:
    """That of one join. The next has a new name, so a Lease that has ended never comes back."""

    def __init__(self, client: Client, leaders: Key, identity: str) -> None:
        self._client, self._identity, self._labels = client, identity, label_of(leaders.name)
        self.key = Key(leaders.namespace, f"{leaders.name[:240].rstrip('.-')}-{token_hex(5)}")
        self.record = Record()
        self._held: Lease | None = None
        self._now, self._unechoed_since = asyncio.get_running_loop().time, math.inf

    @property
    def is_held(self) -> bool:
        return self._held is not None

    @property
    def unechoed_for(self) -> float:
        """The age of the oldest write since a watch last showed this Lease."""
        return self._now() - self._unechoed_since

    def expect_no_echo(self) -> None:
        self._unechoed_since = math.inf

    async def write(self, record: Record) -> None:
        """The first creates it. Raises `NotFound` or `LeadershipLost` if it has ended."""
        key, notes = self.key, {RECORD: record.text()}
        spec = LeaseSpec(lease_duration_seconds=LEASE_DURATION, renew_time=datetime.now(UTC))
        self._unechoed_since = min(self._unechoed_since, self._now())
        try:
            if self._held is None:
                spec.holder_identity = self._identity
                metadata = ObjectMeta(
                    namespace=key.namespace, name=key.name, labels=self._labels, annotations=notes
                )
                self._held = await self._client.create(Lease(metadata=metadata, spec=spec))
            else:
                patch = {"metadata": {"annotations": notes}, "spec": spec}
                self._held = await self._client.patch(self._held, patch, if_unchanged=True)
        except Conflict:
            # An earlier write has landed after all, or another member has ended this Lease.
            self._held = await self._client.get(Lease, key)
            if self._held.spec.holder_identity != self._identity:
                raise LeadershipLost(f"its Lease {key.name} was ended") from None
            await self.write(record)
        self.record = record

    async def end(self, last: Record) -> None:
        self._held = None
        # By name, as the answer to its creation may have been lost.
        lease = Lease(metadata=ObjectMeta(namespace=self.key.namespace, name=self.key.name))
        patch = {"metadata": {"annotations": {RECORD: last.text()}}, **_END}
        with contextlib.suppress(NotFound):
            await self._client.delete(await self._client.patch(lease, patch))
