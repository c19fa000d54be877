"""Binds claims to disks, and lets them go.

Binding first sets each disk aside, through its claimRef, and then commits all at once, by writing Bound.
Before that write a disk can be given back. After it, only a wipe frees the disk.
"""

from collections.abc import Iterable, Sequence

from volumectl import Key, with_condition
from volumectl.controllers.local_disk._cluster import BY_NODE, Cluster
from volumectl.controllers.local_disk._names import FINALIZER, volume_name
from volumectl.controllers.local_disk._offers import Choice, choose, holds_disks, is_set_aside
from volumectl.controllers.local_disk._protocol import is_asked, request_phase
from volumectl.controllers.local_disk._views import ClaimListing
from volumectl.controllers.local_disk._volumes import is_bound
from volumectl.controllers.local_disk.types import DiskClaimStatus, LocalDisk, LocalDiskClaim


class ClaimReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._client = cluster, cluster.client

    async def reconcile(self, key: Key) -> None:
        claim = self._cluster.claims.lister.get(key)
        if claim is None or not self._cluster.serves(claim.spec.node_name) or not holds_disks(claim):
            return
        if claim.metadata.deletion_timestamp:
            await self._let_go(claim)
            return
        claim = await self._client.add_finalizer(claim, FINALIZER)
        disks = self._cluster.disks.lister.by_index(BY_NODE, claim.spec.node_name)
        if claim.status.phase == "Bound":
            await self._give_back(claim, disks, keep=claim.status.disks)
            await self._report(claim, claim.status.disks)
        else:
            await self._bind(claim, disks)

    async def _bind(self, claim: LocalDiskClaim, disks: Sequence[LocalDisk]) -> None:
        node_name = claim.spec.node_name
        claims = self._cluster.claims.lister.by_index(BY_NODE, node_name)
        choice = choose(claim, self._cluster.around(node_name, disks), _taken(claims))
        if choice.disks or any(is_set_aside(disk, claim) for disk in disks):
            # The caches may not show what an earlier pass, or another manager, set aside or committed.
            around = await self._cluster.live_around(node_name)
            listings = await self._client.list(ClaimListing)
            if claim.metadata not in (each.metadata for each in listings):
                return  # Its change brings another pass.
            choice = choose(claim, around, _taken(listings))
            await self._set_aside(claim, choice, around.disks)
        names = sorted(disk.metadata.name for disk in choice.disks)
        await self._report(claim, names, choice.message)
        if names:
            self._cluster.events.normal(claim, "Bound", f"Took {', '.join(names)}.")

    async def _set_aside(self, claim: LocalDiskClaim, choice: Choice, disks: Sequence[LocalDisk]) -> None:
        await self._give_back(claim, disks, keep=[disk.metadata.name for disk in choice.disks])
        reference = {"name": claim.metadata.name, "uid": claim.metadata.uid}
        for disk in choice.disks:
            if not is_set_aside(disk, claim):
                finalizers = list(dict.fromkeys([*disk.metadata.finalizers, FINALIZER]))
                patch = {"metadata": {"finalizers": finalizers}, "spec": {"claimRef": reference}}
                await self._client.patch(disk, patch, if_unchanged=True)

    async def _give_back(
        self, claim: LocalDiskClaim, disks: Iterable[LocalDisk], *, keep: Sequence[str]
    ) -> None:
        for disk in disks:
            if is_set_aside(disk, claim) and disk.metadata.name not in keep:
                await self._client.patch(disk, {"spec": {"claimRef": None}}, if_unchanged=True)

    async def _let_go(self, claim: LocalDiskClaim) -> None:
        cluster, uid, names = self._cluster, claim.metadata.uid, claim.status.disks
        disks = await cluster.live_disks()
        await self._give_back(claim, disks, keep=names)
        # Disks are read before volumes: with no probe requested, no volume can be on its way.
        own = [disk for disk in disks if disk.metadata.name in names]
        # A new wipe request is judged by its disk's volume, so that must not go first.
        unjudged = [disk.metadata.name for disk in own if is_asked(disk) and not request_phase(disk)]
        waits = [
            f"Waiting for the disk {disk.metadata.name}."
            for disk in own
            if disk.status.holder is None or disk.status.probe_request or disk.metadata.name in unjudged
        ]
        for name in names:
            if name in unjudged or (volume := await cluster.withdraw(name, uid)) is None:
                continue
            if not is_bound(volume):
                waits.append(f"Waiting for the PersistentVolume {volume.metadata.name} to go.")
            elif not await cluster.node_is_gone(claim.spec.node_name):
                waits.append(f"The PersistentVolume {volume.metadata.name} is still bound.")
        if waits:
            await self._report(claim, names, " ".join(waits))
        else:
            await self._client.remove_finalizer(claim, FINALIZER)

    async def _report(self, claim: LocalDiskClaim, names: list[str], message: str = "") -> None:
        uid = claim.metadata.uid
        message = message or " ".join(filter(None, (self._trouble(claim, name) for name in names)))
        if claim.metadata.deletion_timestamp:
            reason = "Deleting"
        else:
            reason = "Pending" if not names else "DiskNotReady" if message else "Bound"
        status = DiskClaimStatus(
            phase="Bound" if names else "Pending",
            message=message,
            disks=names,
            volumes=[volume_name(name, uid) for name in names if self._cluster.published(name, uid)],
            conditions=with_condition(
                claim.status.conditions,
                "Ready",
                not message,
                reason=reason,
                message=message,
                observed_generation=claim.metadata.generation,
            ),
        )
        await self._client.apply_status(claim, status, if_unchanged=True)

    def _trouble(self, claim: LocalDiskClaim, name: str) -> str:
        disk = self._cluster.disks.lister.get(Key("", name))
        if disk is None:
            return f"{name}: its LocalDisk is gone."
        status = disk.status
        if status.holder is None or status.holder.uid != claim.metadata.uid:
            return f"{name}: it has not been handed over."
        if status.state != "Active" or status.identity_problem:
            return f"{name}: {status.identity_problem or 'it is inactive'}."
        if claim.spec.storage_class_name and not self._cluster.published(name, claim.metadata.uid):
            return f"{name}: {status.message or 'It is not published yet.'}"
        return ""


def _taken(claims: Iterable[LocalDiskClaim | ClaimListing]) -> dict[str, str]:
    return {disk: each.metadata.name for each in claims if holds_disks(each) for disk in each.status.disks}
