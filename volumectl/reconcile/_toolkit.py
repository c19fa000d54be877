"""What happens around a reconcile function in each pass, and in which order."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any

from volumectl.api import Error, Key
from volumectl.api.internal import metadata_of
from volumectl.client.internal import Sighting, Target
from volumectl.informers import Event, Informer
from volumectl.reconcile._children import Children, Place
from volumectl.reconcile._daemons import Daemons, Spawn
from volumectl.reconcile._finalizers import Finalizers

Reconcile = Callable[[Key], Awaitable[Any]]


class Toolkit:
    def __init__(
        self,
        informer: Informer[Any],
        owns: Sequence[Informer[Any]],
        place_of: Callable[[Informer[Any]], Place],
    ) -> None:
        self._lister, home = informer.lister, place_of(informer)
        self._home, self._store = home.name, informer.internal.cache.store
        self._children = {
            place.name: Children(place, [each for each in owns if place_of(each) == place], home, informer)
            for place in dict.fromkeys([home, *map(place_of, owns)])
        }
        self.finalizers, self.daemons = Finalizers(home.client), Daemons()

    def children_in(self, cluster: str) -> Children:
        if cluster not in self._children:
            raise TypeError("this controller owns nothing in that cluster: add one of its informers to owns=")
        return self._children[cluster]

    def cached_child(self, cluster: str, target: Target, owner: object) -> Sighting | None:
        return self._children[cluster].cached(target, owner)

    def require_near(self, cluster: str, owner: object) -> None:
        if cluster == self._home:
            return
        # There the garbage collector would take the owner for gone, and delete each child that is made.
        if (held := self._store.get(Key.of(owner))) and held.uid == metadata_of(owner).uid:
            raise ValueError(f"the owner {Key.of(owner)} is in another cluster: use sync_children")

    def needs_pass(self, event: Event[Any]) -> bool:
        """For each event of the controller's own kind."""
        return self.daemons.notice(event) | self.finalizers.concern(event)

    async def run_pass(self, key: Key, reconcile: Reconcile, spawn: Spawn) -> Any:
        try:
            for children in self._children.values():
                await children.sweep(key)
        except Error:
            # What an earlier owner of this name left must not hold up the present one.
            await self._run(key, reconcile, spawn)
            raise
        return await self._run(key, reconcile, spawn)

    async def _run(self, key: Key, reconcile: Reconcile, spawn: Spawn) -> Any:
        if not (self.finalizers or self.daemons):
            return await reconcile(key)
        obj = self._lister.get(key)
        metadata = None if obj is None else metadata_of(obj)
        uid = metadata.uid if metadata and not metadata.deletion_timestamp else None
        if await self.daemons.stop(key, unless_of=uid):
            # If the object began to go meanwhile, that event found no daemon of its own to cancel.
            return await self._run(key, reconcile, spawn)
        if uid is None:
            # The reconcile function would make again what a finalizer has just removed.
            return await (self.finalizers.finish(obj) if metadata and self.finalizers else reconcile(key))
        if await self.finalizers.add_to(obj):
            return None
        if self.daemons:
            self.daemons.start(key, uid, spawn)
        return await reconcile(key)


current_toolkit: ContextVar[Toolkit | None] = ContextVar("toolkit", default=None)
