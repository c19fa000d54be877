"""Takes each LocalDisk through its claim states, publishes it, and approves its wipe.

status.holder, not spec.claimRef, says whose data is on a disk. Users edit the spec, and only the end of a
wipe removes the holder.
"""

import uuid
from collections.abc import Iterable
from typing import Any

from cachetools import TTLCache

from volumectl import Conflict, Error, Key, NotFound, Result
from volumectl.controllers.local_disk._cluster import BY_DISK, Cluster
from volumectl.controllers.local_disk._coverage import with_new_volume
from volumectl.controllers.local_disk._names import FINALIZER, NODE_LABEL, node_label, volume_name
from volumectl.controllers.local_disk._offers import Surroundings, free_state, holds_disks, obstacle
from volumectl.controllers.local_disk._protocol import (
    Tokens,
    is_asked,
    is_wiped,
    request_phase,
    updated,
    write_status,
)
from volumectl.controllers.local_disk._requests import WipeRequests, spent_wipe
from volumectl.controllers.local_disk._volumes import HOSTNAME, names_disk, wanted_volume
from volumectl.controllers.local_disk._witness import Witness
from volumectl.controllers.local_disk.types import (
    ClaimReference,
    DiskStatus,
    Holder,
    LocalDisk,
    LocalDiskClaim,
)

# Each try takes a new probe, whose writes would wake this reconciler ahead of the queue's backoff.
_PUBLISH_RETRY = 10.0
_MOST_FAILURES = 4096


class DiskReconciler:
    def __init__(self, cluster: Cluster, witness: Witness) -> None:
        self._cluster, self._client, self._events = cluster, cluster.client, cluster.events
        self._probes, self._requests = Tokens(), WipeRequests(cluster, witness)
        self._publish_failures: TTLCache[str, str] = TTLCache(_MOST_FAILURES, _PUBLISH_RETRY)

    async def reconcile(self, key: Key) -> Result | None:
        resting = key.name in self._publish_failures
        await self._advance(key)
        resting = resting or key.name in self._publish_failures
        return Result(requeue_after=_PUBLISH_RETRY) if resting else None

    async def _advance(self, key: Key) -> None:
        disk = self._cluster.disks.lister.get(key)
        if disk is None or not disk.status.probe_request:
            self._probes.forget(key.name)
        if disk is None or not self._cluster.serves(disk.spec.node_name):
            return
        held_back = disk.metadata.deletion_timestamp and FINALIZER in disk.metadata.finalizers
        if held_back and await self._cluster.node_is_gone(disk.spec.node_name):
            # No agent is left to wipe it.
            await self._client.remove_finalizer(disk, FINALIZER)
            return
        # Without the label, its agent would not see it.
        if disk.metadata.labels.get(NODE_LABEL) != (label := node_label(disk.spec.node_name)):
            disk = await self._client.patch(disk, {"metadata": {"labels": {NODE_LABEL: label}}})
        if (holder := disk.status.holder) is None:
            await self._while_free(disk)
            return
        disk = await self._protect(disk)
        if disk.status.claim_state == "Released" and is_wiped(disk):
            await self._free(disk, holder)
        elif reviewed := await self._review(disk, holder):
            released = reviewed.status.claim_state == "Released"
            await (self._while_released if released else self._while_claimed)(reviewed, holder)

    async def _review(self, disk: LocalDisk, holder: Holder, also: Iterable[str] = ()) -> LocalDisk | None:
        """Arm or void the disk's wipe request. None if that must wait for an event."""
        if (status := await self._requests.reviewed(disk, holder, also)) is None:
            return None
        was, disk = request_phase(disk), await self._store(disk, status)
        if request_phase(disk) == "Void":
            self._events.warning(disk, "WipeVoided", _verdict(disk), once=was == "Void")
        elif request_phase(disk) == "Armed" != was:
            self._events.normal(disk, "WipeArmed", _verdict(disk))
        return disk

    async def _while_free(self, disk: LocalDisk) -> None:
        around = self._around(disk)
        state = free_state(disk, around)
        if holder := await self._new_holder(disk, unclaimed="Unclaimed" in (state, disk.status.claim_state)):
            disk = await self._protect(disk)
            await self._store(disk, self._requests.handed_over(disk, holder))
            self._events.normal(disk, "Claimed", f"Claimed by {holder.name}.")
            return
        reason = obstacle(disk, around)
        message = f"Not offered: {reason}." if reason else ""
        disk = await self._write(disk, claim_state=state, message=message)
        self._refuse_stray_wipe(disk, "no claim has released this disk")
        if disk.spec.claim_ref is None or state != "Unclaimed":
            await self._client.remove_finalizer(disk, FINALIZER)

    async def _new_holder(self, disk: LocalDisk, *, unclaimed: bool) -> Holder | None:
        # A Bound claim's list counts even with no claimRef, as on a LocalDisk that was made anew.
        for listing in self._cluster.claims.lister.by_index(BY_DISK, disk.metadata.name):
            if await self._live_claim(listing.metadata.name, listing.metadata.uid):
                return Holder(name=listing.metadata.name, uid=listing.metadata.uid)
        reference = disk.spec.claim_ref
        if reference is None or not unclaimed:
            return None
        claim = await self._live_claim(reference.name, reference.uid) if reference.uid else None
        if claim and claim.spec.node_name == disk.spec.node_name:
            return None  # It is only set aside, and that claim will commit or give it back.
        # A UID that someone typed may be one that a wipe has named before.
        used = ("", disk.spec.wipe, disk.status.wipe.uid if disk.status.wipe else "")
        uid = str(uuid.uuid4()) if reference.uid in used else reference.uid
        return Holder(name=reference.name, uid=uid, manual=True)

    async def _while_claimed(self, disk: LocalDisk, holder: Holder) -> None:
        claim, reference = self._cluster.claims.lister.get(Key("", holder.name)), disk.spec.claim_ref
        if holder.manual:
            claim, held = None, reference is not None and reference.name == holder.name
        else:
            if claim is None or claim.metadata.uid != holder.uid or not holds_disks(claim):
                claim = await self._live_claim(holder.name, holder.uid)
            held = claim is not None
        if not held:
            # The cache may still show a volume that is gone, which would leave the record behind.
            if not (
                reviewed := await self._review(disk, holder, [volume_name(disk.metadata.name, holder.uid)])
            ):
                return
            disk = reviewed
            # A crash may have come between making its volume and noting that.
            left = self._cluster.published(disk.metadata.name, holder.uid)
            await self._write(
                disk,
                claim_state="Released",
                volume_name=left.metadata.name if left else disk.status.volume_name,
                probe_request="",
                message=(message := _verdict(disk) or _keeps_data(holder)),
            )
            self._events.normal(disk, "Released", message)
            return
        if claim and reference != (own := ClaimReference(name=holder.name, uid=holder.uid)):
            disk = await self._client.patch(disk, {"spec": {"claimRef": own}}, if_unchanged=True)
            self._events.warning(disk, "ClaimRefRestored", f"To release it, delete the claim {holder.name}.")
        if request_phase(disk) == "Armed":
            message = f"It is still claimed by {holder.name}. The wipe will start once it is released."
            self._events.warning(disk, "WipeRefused", message, once=True)
        else:
            self._refuse_stray_wipe(disk, f"the disk is claimed by {holder.name}")
        if claim and claim.spec.storage_class_name:
            await self._publish(disk, claim)
        else:
            await self._write(disk, claim_state="Claimed", message=_verdict(disk))

    async def _publish(self, disk: LocalDisk, claim: LocalDiskClaim) -> None:
        name, status = disk.metadata.name, disk.status
        if volume := self._cluster.published(name, claim.metadata.uid):
            await self._write(
                disk, volume_name=volume.metadata.name, probe_request="", message=_verdict(disk)
            )
        elif claim.metadata.deletion_timestamp:
            await self._write(disk, probe_request="", message=_verdict(disk))
        elif status.volume_name:
            # Its user may have written only where no probe looks.
            message = f"Its PersistentVolume {status.volume_name} was deleted, and is not published again."
            await self._write(disk, message=f"{message} {_verdict(disk)}".rstrip())
        elif reason := _unpublishable(disk, self._around(disk)):
            # The request stands, so that the agent goes on looking as closely as it did for this finding.
            self._probes.forget(name)
            await self._write(disk, message=f"Not published: {reason}.")
            self._events.warning(claim, "PublishRefused", f"{name}: {reason}.", once=True)
        elif failure := self._publish_failures.get(name):
            await self._write(disk, message=failure)
        elif not (self._probes.accept(name, status.probe_answer) and await self._create_volume(disk, claim)):
            message = "Waiting for the agent to confirm that it is still blank."
            await self._write(disk, probe_request=self._probes.ask(name), message=message)

    async def _create_volume(self, disk: LocalDisk, claim: LocalDiskClaim) -> bool:
        """False if the disk or the claim has changed since the probe, so that it takes another."""
        name = disk.metadata.name
        try:
            around = await self._cluster.live_around(disk.spec.node_name)
            live = await self._live_claim(claim.metadata.name, claim.metadata.uid)
            unchanged = disk.metadata in (each.metadata for each in around.disks)
            if not unchanged or not live or live.metadata.deletion_timestamp:
                return False
            if reason := _unpublishable(disk, around):
                # The caches may never show it, so this rests like a failure.
                message = self._publish_failures[name] = f"Not published: {reason}."
                await self._write(disk, message=message)
                return True
            assert around.node
            wanted = wanted_volume(disk, claim, around.node.metadata.labels[HOSTNAME])
            volume = await self._client.create(wanted)
        except Error as error:
            self._publish_failures[name] = f"Not published: {error}"
            self._events.warning(claim, "PublishFailed", f"{name}: {error}")
            raise
        self._events.normal(claim, "Published", f"Published the PersistentVolume {volume.metadata.name}.")
        tenancy = with_new_volume(disk, volume)
        await self._write(
            disk, volume_name=volume.metadata.name, tenancy=tenancy, probe_request="", message=""
        )
        return True

    async def _while_released(self, disk: LocalDisk, holder: Holder) -> None:
        # A claim that lost its finalizer, or its node, may have left its volume for anyone to bind.
        if disk.status.volume_name and not await self._cluster.withdraw(disk.metadata.name, holder.uid):
            disk = await self._write(disk, volume_name="")
        if request_phase(disk) != "Armed":
            stray = self._refuse_stray_wipe(disk, f"the UID of the claim that released it is {holder.uid}")
            await self._write(disk, wipe_approval="", message=stray or _verdict(disk) or _keeps_data(holder))
            return
        wipe = disk.status.wipe
        request = wipe.request if wipe and wipe.uid == holder.uid else ""
        reason = _unwipeable(disk, self._around(disk))
        if not reason and request and request != disk.status.wipe_approval:
            around = await self._cluster.live_around(disk.spec.node_name)
            if unseen := [
                each.metadata.name for each in around.volumes if names_disk(each, disk, around.node)
            ]:
                reviewed = await self._review(disk, holder, unseen)
                if reviewed is None or request_phase(reviewed) != "Armed":
                    return
                disk = reviewed
            reason = _unwipeable(disk, around)
        if reason:
            await self._write(disk, wipe_approval="", message=f"The wipe is refused: {reason}.")
            self._events.warning(disk, "WipeRefused", f"The wipe is refused: {reason}.", once=True)
        else:
            doing = wipe.message if wipe and wipe.uid == holder.uid else "waiting for the agent"
            await self._write(disk, wipe_approval=request, message=f"Wipe: {doing}.")

    async def _free(self, disk: LocalDisk, holder: Holder) -> None:
        # The claimRef goes first. Left alone on a free disk, it would count as a new claim.
        if disk.spec.claim_ref:
            disk = await self._client.patch(disk, {"spec": {"claimRef": None}}, if_unchanged=True)
        state = free_state(disk, self._around(disk))
        await self._write(
            disk,
            claim_state=state,
            holder=None,
            volume_name="",
            wipe_approval="",
            wipe_request=None,
            tenancy=None,
            message="",
        )
        self._events.normal(disk, "Wiped", f"The data of the claim {holder.name} has been zeroed.")

    def _refuse_stray_wipe(self, disk: LocalDisk, reason: str) -> str:
        if is_asked(disk) or disk.spec.wipe in ("", spent_wipe(disk)):
            return ""
        message = f"spec.wipe {disk.spec.wipe} is ignored: {reason}."
        self._events.warning(disk, "WipeRefused", message, once=True)
        return message

    def _around(self, disk: LocalDisk) -> Surroundings:
        return self._cluster.around(disk.spec.node_name, [disk])

    async def _live_claim(self, name: str, uid: str) -> LocalDiskClaim | None:
        claim = await self._cluster.live(LocalDiskClaim, name)
        return claim if claim and claim.metadata.uid == uid and holds_disks(claim) else None

    async def _protect(self, disk: LocalDisk) -> LocalDisk:
        return disk if disk.metadata.deletion_timestamp else await self._client.add_finalizer(disk, FINALIZER)

    async def _write(self, disk: LocalDisk, **fields: Any) -> LocalDisk:
        return await self._store(disk, updated(disk.status, **fields))

    async def _store(self, disk: LocalDisk, status: DiskStatus) -> LocalDisk:
        try:
            return await write_status(self._client, disk, status)
        except (Conflict, NotFound):
            raise
        except Error as error:
            self._events.warning(disk, "UpdateStatusFail", f"Cannot write the status: {error}")
            raise


def _verdict(disk: LocalDisk) -> str:
    return disk.status.wipe_request.message if disk.status.wipe_request else ""


def _keeps_data(holder: Holder) -> str:
    return f"It keeps the data of the claim {holder.name}. To erase that, set spec.wipe to {holder.uid}."


def _unpublishable(disk: LocalDisk, around: Surroundings) -> str:
    if around.node is None or HOSTNAME not in around.node.metadata.labels:
        return f"there is no Node {disk.spec.node_name} with the label {HOSTNAME}"
    return obstacle(disk, around)


def _unwipeable(disk: LocalDisk, around: Surroundings) -> str:
    return around.named_by(disk) or around.shared(disk)
