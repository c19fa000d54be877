"""Binds claims to disks, and lets them go.

Binding first sets each disk aside, through its claimRef, and then commits all at once, by writing Bound.
Before that write a disk can be given back. After it, the disk's own controller hands it over and releases it.
"""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from volumectl import Client, DecodeError, Error, EventRecorder, Key, Result, Unstructured, from_json
from volumectl.api.views import Node, PersistentVolume
from volumectl.controllers.local_disk._caches import Caches
from volumectl.controllers.local_disk._claims._plan import Observed, Plan, left_behind, plan_for, still_has
from volumectl.controllers.local_disk._claims._status import volume_of, wanted_status
from volumectl.controllers.local_disk._conditions import CLASS_MISSING, class_missing
from volumectl.controllers.local_disk._live import read
from volumectl.controllers.local_disk._names import DISKS, FINALIZER, NODE_LABEL, node_label, volume_name
from volumectl.controllers.local_disk._offers import disks_note, noted_disks
from volumectl.controllers.local_disk._states import is_set_aside
from volumectl.controllers.local_disk._volumes import is_bound, origin
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskClaim

# Events end each wait. This only keeps the finalizer.
_NOT_YET = Result(requeue_after=3600)
_StoredDisk = Unstructured.of("volumectl.io/v1alpha1", "LocalDisk", namespaced=False)


@dataclass(frozen=True, slots=True)
class Reconciler:
    client: Client
    events: EventRecorder
    caches: Caches

    async def reconcile(self, key: Key) -> None:
        claim = self.caches.claims.lister.get(key)
        if claim is None or claim.metadata.deletion_timestamp or not self.caches.serves(claim.spec.node_name):
            return
        seen = self._observe(claim, self.caches.disks_by_node.get(claim.spec.node_name))
        if seen.lacks_class:
            self.events.warning(claim, CLASS_MISSING, class_missing(claim.spec.storage_class_name), once=True)
        if claim.status.phase == "Bound":
            await self._give_back(seen, keep=claim.status.disks)
            await self._report(seen, claim.status.disks)
            return
        plan = plan_for(seen)
        if plan.disks or any(is_set_aside(disk, claim) for disk in seen.disks.values()):
            # The caches may not show what an earlier pass, or another manager, set aside or committed.
            seen = self._observe(claim, await self._live_disks(claim, also=seen.disks))
            live = await read(self.client, LocalDiskClaim, key.name)
            if live is None or live.metadata != claim.metadata:
                return  # Its change brings another pass.
            plan = plan_for(seen)
        try:
            seen = await self._prepare(seen, plan)
        except Error as error:
            if error.is_refusal:
                self.events.warning(claim, "BindRefused", str(error), once=True)
                await self._report(seen, [], f"Cannot take its disks: {error}", "BindRefused")
            raise
        names = sorted(disk.metadata.name for disk in plan.disks)
        await self._report(seen, names, plan.message, "Restored" if plan.former else "")
        if plan.former:
            self.events.warning(claim, "Restored", plan.message, once=True)
        elif names:
            self.events.normal(claim, "Bound", f"Took {', '.join(names)}.")
            if others := left_behind(seen):
                advice = "If that is this claim's data, `volumectl disks adopt` gives it back."
                self.events.warning(
                    claim, "DataLeftBehind", f"No claim has the data on {', '.join(others)}. {advice}"
                )

    async def let_go(self, claim: LocalDiskClaim) -> Result | None:
        """Keep a deleted claim until each of its disks is released. Each leaves its list as that happens."""
        if not self.caches.serves(claim.spec.node_name):
            return _NOT_YET
        cached = [key.name for key in self.caches.disks_on(claim.spec.node_name)]
        seen = self._observe(claim, await self._live_disks(claim, also=[*cached, *claim.status.disks]))
        await self._give_back(seen, keep=claim.status.disks)
        waits = {name: wait for name in claim.status.disks if (wait := await self._wait_for(seen, name))}
        if not waits:
            return None
        await self._report(seen, [*waits], " ".join(waits.values()), "Deleting")
        return _NOT_YET

    def _observe(self, claim: LocalDiskClaim, disks: Sequence[LocalDisk]) -> Observed:
        caches, node_name = self.caches, claim.spec.node_name
        by_name = {disk.metadata.name: disk for disk in disks}
        return Observed(
            claim,
            by_name,
            caches.around(node_name, disks),
            published=caches.published_by_node_label.get(node_label(node_name)),
            taken={name: key.name for name in by_name for key in caches.claims_by_disk.keys(name)},
            lacks_class=caches.lacks_class(claim.spec.storage_class_name),
        )

    async def _live_disks(self, claim: LocalDiskClaim, *, also: Iterable[str]) -> list[LocalDisk]:
        """Those of its node. One that does not fit its type, as from a later version, holds up no other."""
        stored = await self.client.list(_StoredDisk, labels={NODE_LABEL: node_label(claim.spec.node_name)})
        for unlabelled in set(also).difference(Key.of(each).name for each in stored):
            stored += filter(None, [await read(self.client, _StoredDisk, unlabelled)])
        disks = []
        for each in stored:
            with contextlib.suppress(DecodeError):
                disks.append(from_json(LocalDisk, each))
        return disks

    async def _prepare(self, seen: Observed, plan: Plan) -> Observed:
        """Every write that comes before the claim's status."""
        claim, names = seen.claim, sorted(disk.metadata.name for disk in plan.disks)
        await self._give_back(seen, keep=names)
        reference = {"name": claim.metadata.name, "uid": claim.metadata.uid}
        for disk in plan.disks:
            if disk.status.holder is None and not is_set_aside(disk, claim):
                finalizers = list(dict.fromkeys([*disk.metadata.finalizers, FINALIZER]))
                patch = {"metadata": {"finalizers": finalizers}, "spec": {"claimRef": reference}}
                await self.client.patch(disk, patch, if_unchanged=True)
        # A restored claim's note stays that of its earlier life until the commit, which may yet fail.
        is_restored = bool(
            plan.former or noted_disks(claim) or any(disk.status.holder for disk in plan.disks)
        )
        note = disks_note(claim, names or plan.former, own=not is_restored)
        if (names or plan.former) and claim.metadata.annotations.get(DISKS) != note:
            claim = await self.client.patch(
                claim, {"metadata": {"annotations": {DISKS: note}}}, if_unchanged=True
            )
        return replace(seen, claim=claim)

    async def _give_back(self, seen: Observed, *, keep: Sequence[str]) -> None:
        for name, disk in seen.disks.items():
            if is_set_aside(disk, seen.claim) and name not in keep:
                await self.client.patch(disk, {"spec": {"claimRef": None}}, if_unchanged=True)

    async def _wait_for(self, seen: Observed, name: str) -> str:
        """What keeps the deleted claim from letting go of that disk. Empty if nothing does."""
        claim, disk = seen.claim, seen.disks.get(name)
        if disk and not still_has(disk, claim):
            return ""
        cached = volume_of(seen, name)
        own_name = cached.metadata.name if cached else volume_name(name, claim.metadata.uid)
        volume = await read(self.client, PersistentVolume, own_name)
        if volume is None or origin(volume) is None:
            return f"Waiting for the disk {name}." if disk else ""
        if is_bound(volume):
            has_node = seen.around.node or await read(self.client, Node, claim.spec.node_name)
            return f"The PersistentVolume {own_name} is still bound." if has_node else ""
        if disk is None and not volume.metadata.deletion_timestamp:
            # No LocalDisk is left to do it. The guard loses to a binder that got there first.
            await self.client.delete(volume, if_unchanged=True)
        return f"Waiting for the PersistentVolume {own_name} to go."

    async def _report(
        self, seen: Observed, names: Sequence[str], message: str = "", reason: str = ""
    ) -> None:
        try:
            await self.client.apply_status(
                seen.claim, wanted_status(seen, names, message, reason), if_unchanged=True
            )
        except Error as error:
            if error.is_refusal:
                self.events.warning(
                    seen.claim, "UpdateStatusFail", f"Cannot write the status: {error}", once=True
                )
            raise
