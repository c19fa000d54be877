"""Writes each pool's status."""

from dataclasses import dataclass

from volumectl import Client, Error, EventRecorder, Key
from volumectl.controllers.local_disk._caches import Caches
from volumectl.controllers.local_disk._pools._census import Census
from volumectl.controllers.local_disk._pools._status import wanted_status


@dataclass(frozen=True, slots=True)
class Reconciler:
    client: Client
    events: EventRecorder
    caches: Caches
    census: Census

    async def reconcile(self, key: Key) -> None:
        pool = self.caches.pools.lister.get(key) if self.caches.pools.is_current() else None
        if pool is None:
            return
        nodes = {each.name for each in self.caches.nodes.lister.list_keys()}
        lacks_class = self.caches.lacks_class(pool.spec.storage_class_name)
        status = wanted_status(pool, self.census.of(key.name), nodes, lacks_class)
        try:
            await self.client.apply_status(pool, status, if_unchanged=True)
        except Error as error:
            if error.is_refusal:
                self.events.warning(pool, "UpdateStatusFail", f"Cannot write the status: {error}", once=True)
            raise
