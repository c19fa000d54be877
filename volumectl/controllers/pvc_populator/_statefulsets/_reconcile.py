"""Raises at most one claim of a StatefulSet in each pass."""

import re
from contextlib import suppress

from volumectl import (
    Error,
    Index,
    Informer,
    Key,
    Manager,
    NotFound,
    NotKept,
    Result,
    format_quantity,
    on_refusal,
)
from volumectl.api.views import PersistentVolumeClaim, Pod
from volumectl.controllers.pvc_populator._caches import Caches
from volumectl.controllers.pvc_populator._claims import NAME, requested
from volumectl.controllers.pvc_populator._statefulsets._membership import split, stem_of
from volumectl.controllers.pvc_populator._statefulsets._plan import Family, Target, plan_for, wishes_of
from volumectl.controllers.pvc_populator._statefulsets._views import StatefulSet

# Pods are not watched.
_LOOK_AGAIN = 15.0


class Reconciler:
    def __init__(
        self, manager: Manager, caches: Caches, sets: Informer[StatefulSet], by_stem: Index[StatefulSet, Key]
    ) -> None:
        self._client, self._events = manager.client, manager.event_recorder(NAME)
        self._caches, self._sets, self._by_stem = caches, sets, by_stem
        self._failures: dict[Key, str] = {}

    async def reconcile(self, key: Key) -> Result | None:
        owner, earlier = self._sets.lister.get(key), self._failures.pop(key, "")
        if owner is None or not wishes_of(owner):
            return None
        plan = plan_for(owner, lambda template: self._family(owner, template), self._expands)
        for reason, message in plan.warnings:
            self._events.warning(owner, reason, message, once=True)

        def stopped(failure: str) -> None:
            # A quota's totals and a driver's request IDs move while the cause stays.
            self._failures[key] = earlier if _gist(earlier) == _gist(failure) else failure
            self._events.warning(owner, "ClaimSizeFailed", self._failures[key], once=True)

        if plan.failure:
            stopped(plan.failure)
        elif target := plan.next:
            if await self._any_is_on_a_node(plan.pods) or not await self._still_asks(owner):
                return Result(requeue_after=_LOOK_AGAIN)
            with on_refusal(lambda error: stopped(_refusal(target, error))):
                await self._raise(owner, target)
        return None

    def _family(self, owner: StatefulSet, template: str) -> Family:
        stem, lister = stem_of(owner, template), self._caches.claims.lister
        claims: dict[int, PersistentVolumeClaim] = {}
        for key in lister.list_keys(namespace=stem.namespace):
            parts = split(key) if key.name.startswith(stem.name) else None
            if parts and parts[0] == stem and (claim := lister.get(key)):
                claims[parts[1]] = claim
        return Family(claims, [each for each in self._by_stem.get(stem) if each.key != owner.key])

    def _expands(self, storage_class: Key) -> bool:
        found = self._caches.classes.lister.get(storage_class)
        return found is not None and found.allow_volume_expansion

    async def _any_is_on_a_node(self, pods: list[Key]) -> bool:
        for key in pods:
            with suppress(NotFound):
                if (pod := await self._client.get(Pod, key)).live and pod.spec.node_name:
                    return True
        return False

    async def _still_asks(self, owner: StatefulSet) -> bool:
        """A raise cannot be undone, and the cache may lag behind the correction of a typo."""
        try:
            live = await self._client.get(StatefulSet, owner.key)
        except NotFound:
            return False
        return (live.metadata.uid, wishes_of(live)) == (owner.metadata.uid, wishes_of(owner))

    async def _raise(self, owner: StatefulSet, target: Target) -> None:
        name, size = target.claim.metadata.name, format_quantity(target.size)
        patch = {"spec": {"resources": {"requests": {"storage": size}}}}
        # It must not land on a request that someone has raised further meanwhile.
        if requested(await self._client.patch(target.claim, patch, if_unchanged=True)) < target.size:
            raise NotKept("the server did not keep it.")
        self._events.normal(owner, "ClaimSizeRaised", f"Raised the request of {name} to {size}.", once=True)


def _refusal(target: Target, error: Error) -> str:
    size = format_quantity(target.size)
    return f"Stopped at {target.claim.metadata.name}, whose request for {size} was refused: {error}"


def _gist(failure: str) -> tuple[str, str]:
    what, _, cause = failure.partition(": ")
    return what, re.sub(r"[-\w]*[0-9][-\w]*", "", cause)
