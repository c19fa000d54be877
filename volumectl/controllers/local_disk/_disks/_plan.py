"""The next step in a disk's life. No I/O.

status.holder, not spec.claimRef, says whose data is on a disk. Users edit the spec, and the holder goes only
at the end of a wipe, or where it is certain that nobody has used the disk.
"""

from collections.abc import Iterator
from dataclasses import replace

from volumectl import ObjectMeta
from volumectl.api.views import PersistentVolumeClaim
from volumectl.controllers.local_disk._disks._adoption import adoption_step
from volumectl.controllers.local_disk._disks._publishing import ASKING, publish, withdraw
from volumectl.controllers.local_disk._disks._reclaim import countdown, reclaim_step
from volumectl.controllers.local_disk._disks._record import earlier_user, handed_over, spent_wipe
from volumectl.controllers.local_disk._disks._step import Depth, Notice, Observed, Plan, complaint
from volumectl.controllers.local_disk._names import FINALIZER, NODE_LABEL, node_label
from volumectl.controllers.local_disk._offers import free_state, misfit, noted_disks, obstacle, selects
from volumectl.controllers.local_disk._protocol import is_asked, is_wiped, request_phase, updated
from volumectl.controllers.local_disk._states import (
    claim_uid,
    has_served,
    is_adopter,
    is_set_aside,
    is_unused,
    pool_holder,
    pool_name,
)
from volumectl.controllers.local_disk._views import TrackedVolume
from volumectl.controllers.local_disk._volumes import (
    Terms,
    is_bound,
    is_released,
    published_for,
    was_never_bound,
)
from volumectl.controllers.local_disk.types import (
    ClaimReference,
    Holder,
    LocalDisk,
    LocalDiskClaim,
    LocalDiskPool,
)

# The holder of a disk that is released with data that no claim or pool put there.
_STRANGER = "unknown"


def plan_for(seen: Observed) -> Plan:
    disk, holder, volume = seen.disk, seen.disk.status.holder, seen.volume
    if (
        disk.metadata.deletion_timestamp
        and FINALIZER in disk.metadata.finalizers
        and seen.around.node is None
    ):
        # No agent is left to wipe it.
        if volume and not volume.spec.claim_ref:
            return withdraw(seen, volume)
        return Plan(confirm=Depth.OBJECTS, patch=_finalizer(disk, False))
    # Without the label, its agent would not see it.
    if disk.metadata.labels.get(NODE_LABEL) != (label := node_label(disk.spec.node_name)):
        return Plan(patch={"metadata": {"labels": {NODE_LABEL: label}}})
    if holder and (patch := _finalizer(disk, True)):
        return Plan(patch=patch)
    if disk.spec.adopt:
        return adoption_step(seen, disk.spec.adopt)
    if holder is None:
        return _while_free(seen)
    if disk.spec.release == disk.metadata.uid:
        return Plan(patch={"spec": {"release": None}})
    released = disk.status.claim_state == "Released"
    if released and is_wiped(disk):
        return _free(seen, Notice(disk, "Wiped", f"The data of {_title(holder)} has been zeroed."))
    plan = reclaim_step(seen, holder) or (_while_released if released else _while_claimed)(seen, holder)
    return plan.noting(*_complaints(seen, holder))


def _while_free(seen: Observed) -> Plan:
    disk, around = seen.disk, seen.around
    state, reason = free_state(disk, around), obstacle(disk, around)
    if plan := _take_for_claim(seen, unclaimed="Unclaimed" in (state, disk.status.claim_state)):
        return plan
    is_promised = disk.spec.claim_ref is not None and state == "Unclaimed"
    if disk.spec.release == disk.metadata.uid and not is_promised:
        holder = Holder(name=_STRANGER, uid=seen.fresh_uid, manual=True)
        status = updated(handed_over(seen, holder), claim_state="Released", message=_keeps_data(holder))
        return Plan(
            patch=_finalizer(disk, True), status=status, notices=[Notice(disk, "Released", status.message)]
        )
    if disk.status.blank and (left := next(filter(was_never_bound, seen.volumes), None)):
        # From an earlier installation. Its link is gone, so a claim that bound it would never start.
        return withdraw(seen, left)
    message = f"Not offered: {reason}." if reason else ""
    if user := earlier_user(seen):
        message += f" `volumectl disks adopt` gives it back to {user.namespace}/{user.name}."
    if not (reason or is_promised or seen.is_listed) and (pool := next(_pools_for(seen), None)):
        if waiting := _waiting_claim(seen):
            message = (
                f"Left out of the pool {pool.metadata.name}, as the claim {waiting} waits for such a disk."
            )
        else:
            holder = Holder(name=pool_holder(pool.metadata.name), uid=seen.fresh_uid)
            status = updated(handed_over(seen, holder, unused=True), message=ASKING)
            return Plan(patch=_finalizer(disk, True), status=status, probes=True)
    return Plan(
        patch={} if is_promised else _finalizer(disk, False),
        status=seen.status(claim_state=state, message=message, last_user=user),
        notices=_stray_wipe(disk, "no claim has released this disk"),
    )


def _take_for_claim(seen: Observed, *, unclaimed: bool) -> Plan | None:
    disk, reference = seen.disk, seen.disk.spec.claim_ref
    # A Bound claim's list counts even with no claimRef, as on a LocalDisk that was made anew.
    for claim in _listing_claims(seen):
        if not (has_served(disk, claim) and claim.metadata.deletion_timestamp):
            return _give_to(seen, claim)
    if reference is None or not unclaimed:
        return None
    if any(is_set_aside(disk, each) and each.spec.node_name == disk.spec.node_name for each in seen.claims):
        return None  # That claim will commit, or give it back.
    # A UID that someone typed may be one that a wipe has named before.
    used = ("", disk.spec.wipe, disk.spec.release, disk.status.wipe.uid if disk.status.wipe else "")
    uid = seen.fresh_uid if reference.uid in used else reference.uid
    return _hand_over(seen, Holder(name=reference.name, uid=uid, manual=True), unused=False)


def _give_to(seen: Observed, claim: LocalDiskClaim) -> Plan:
    disk, status, name, uid = seen.disk, seen.disk.status, claim.metadata.name, claim.metadata.uid
    publishes = bool(claim.spec.storage_class_name)
    # With another UID, neither the last wipe request nor the last volume reaches other data.
    anew = Holder(name=name, uid=seen.fresh_uid, claim_uid=uid)
    if has_served(disk, claim):
        return _hand_over(seen, anew, unused=publishes)
    # Its LocalDisk was made anew, and with it went the proof that a disk in this place is the same one.
    # Whoever made it with this claim's claimRef has said that it is.
    if not is_set_aside(disk, claim) and (old := published_for(seen.volumes, disk.metadata.name, uid)):
        if status.state != "Active" or status.read_error:
            return Plan(status=seen.status(message="Waiting for the agent to read it."))
        if status.imprint and not was_never_bound(old):
            return _hand_over(seen, anew, unused=False, volume_name=old.metadata.name)
        if status.imprint and not status.blank:
            return withdraw(seen, old)
    return _hand_over(seen, Holder(name=name, uid=uid), unused=publishes)


def _hand_over(seen: Observed, holder: Holder, *, unused: bool, volume_name: str = "") -> Plan:
    return Plan(
        confirm=Depth.OBJECTS,
        patch=_finalizer(seen.disk, True),
        status=updated(handed_over(seen, holder, unused=unused), volume_name=volume_name),
        notices=[Notice(seen.disk, "Claimed", f"Claimed by {holder.name}.")],
    )


def _while_claimed(seen: Observed, holder: Holder) -> Plan:
    disk, claim, volume, reference = seen.disk, seen.claim, seen.volume, seen.disk.spec.claim_ref
    if (claim_uid(holder) and claim is None) or (
        holder.manual and not (reference and reference.name == holder.name)
    ):
        return _release(seen, holder)
    if claim and reference != (own := ClaimReference(name=holder.name, uid=claim.metadata.uid)):
        message = f"To release it, delete the claim {holder.name}."
        was_edited = reference is not None or not holder.claim_uid
        notices = [Notice(disk, "ClaimRefRestored", message, is_warning=True)] if was_edited else []
        return Plan(patch={"spec": {"claimRef": own}}, notices=notices)
    if successor := _successor(seen, holder):
        return Plan(
            status=seen.status(holder=successor),
            notices=[Notice(disk, "Claimed", f"Claimed by {successor.name}.")],
        )
    bound = volume is not None and is_bound(volume)
    if disk.spec.release == holder.uid and (bound or request_phase(disk) == "Void"):
        reason = "its volume is bound" if bound else "the wipe request beside it is void"
        refusal = Notice(disk, "ReleaseRefused", f"spec.release is removed, as {reason}.", is_warning=True)
        return Plan(confirm=Depth.OBJECTS, patch={"spec": {"release": None}}, notices=[refusal])
    if not bound and _is_leaving(seen, holder):
        return withdraw(seen, volume, for_now=is_unused(disk)) if volume else _release(seen, holder)
    return _while_serving(seen, holder)


def _is_leaving(seen: Observed, holder: Holder) -> bool:
    disk, status = seen.disk, seen.disk.status
    if disk.spec.release == holder.uid or (seen.claim and seen.claim.metadata.deletion_timestamp):
        return True
    if is_adopter(holder):
        return seen.volume is None
    if not (pool_name(holder) and seen.knows_pool):
        return False
    if is_unused(disk):
        # Someone else may have written to it before it could be published.
        return seen.pool is None or (seen.volume is None and bool(status.signatures))
    return seen.volume is None and (seen.pool is None or bool(status.volume_name) or not status.blank)


def _while_serving(seen: Observed, holder: Holder) -> Plan:
    disk, volume, pool, terms = seen.disk, seen.volume, seen.pool, _terms(seen)
    if volume:
        trouble = seen.fault or seen.around.shared(disk)
        if volume.spec.claim_ref is None and (reason := trouble or _outdated(seen, volume)):
            message = f"Withdrew the PersistentVolume {volume.metadata.name}: {reason}."
            plan = withdraw(seen, volume, for_now=True)
            return plan.noting(Notice(disk, "Withdrawn", message, bool(trouble))) if plan.delete else plan
        is_going = volume.metadata.deletion_timestamp and not volume.spec.claim_ref
        kept = f"It keeps the data of {_last_user(disk)}." if is_released(volume) and not seen.claim else ""
        return Plan(
            status=seen.status(
                volume_name=disk.status.volume_name if is_going else volume.metadata.name,
                probe_request="",
                message=_verdict(disk) or countdown(disk.status.reclaim) or kept,
            )
        )
    if terms is None:
        return Plan(status=seen.status(claim_state="Claimed", message=_verdict(disk)))
    if disk.status.volume_name and not pool:
        # Its user may have written only where no probe looks.
        message = f"Its PersistentVolume {disk.status.volume_name} was deleted, and is not published again."
        if any(each.metadata.name == disk.status.volume_name for each in seen.volumes):
            message = (
                f"It may not be the disk of {disk.status.volume_name}: `volumectl disks adopt` links the two."
            )
        return Plan(status=seen.status(message=f"{message} {_verdict(disk)}".rstrip()))
    return publish(seen, holder, terms)


def _outdated(seen: Observed, volume: TrackedVolume) -> str:
    """Why a volume that was never bound no longer offers what it should."""
    if not is_unused(seen.disk):
        return ""
    if seen.disk.status.signatures:
        return "someone else has put data on the disk"
    return "its pool has changed" if seen.pool and Terms.of(volume) != _terms(seen) else ""


def _release(seen: Observed, holder: Holder) -> Plan:
    disk, volume = seen.disk, seen.volume
    if pool_name(holder) and is_unused(disk) and not is_asked(disk):
        return _free_unused(seen)
    message = _verdict(disk) or _keeps_data(holder)
    # A crash may have come between making its volume and noting that.
    name = volume.metadata.name if volume else disk.status.volume_name
    return Plan(
        confirm=Depth.OBJECTS,
        status=seen.status(claim_state="Released", volume_name=name, probe_request="", message=message),
        notices=[Notice(disk, "Released", message)],
    )


def _while_released(seen: Observed, holder: Holder) -> Plan:
    disk, volume, wipe = seen.disk, seen.volume, seen.disk.status.wipe
    # A claim that lost its finalizer, or its node, may have left its volume for anyone to bind.
    if volume and not is_bound(volume) and not volume.metadata.deletion_timestamp:
        return withdraw(seen, volume)
    if disk.status.volume_name and volume is None:
        return Plan(confirm=Depth.OBJECTS, status=seen.status(volume_name=""))
    if disk.spec.release == holder.uid and is_unused(disk) and not is_asked(disk) and volume is None:
        return _free_unused(seen)
    if request_phase(disk) != "Armed":
        stray = _stray_wipe(disk, f"the UID of the claim that released it is {holder.uid}")
        message = (
            stray[0].message
            if stray
            else _verdict(disk) or countdown(disk.status.reclaim) or _keeps_data(holder)
        )
        return Plan(status=seen.status(wipe_approval="", message=message), notices=stray)
    if reason := seen.around.named_by(disk) or seen.around.shared(disk):
        message = f"The wipe is refused: {reason}."
        return Plan(
            status=seen.status(wipe_approval="", message=message),
            notices=[complaint(disk, "WipeRefused", message)],
        )
    request, doing = (
        (wipe.request, wipe.message) if wipe and wipe.uid == holder.uid else ("", "waiting for the agent")
    )
    return Plan(
        confirm=Depth.EVERYTHING if request not in ("", disk.status.wipe_approval) else Depth.CACHED,
        status=seen.status(wipe_approval=request, message=f"Wipe: {doing}."),
    )


def _free_unused(seen: Observed) -> Plan:
    notice = Notice(seen.disk, "Freed", "Nobody has used it, so it needs no wipe.")
    return replace(_free(seen, notice), confirm=Depth.OBJECTS)


def _free(seen: Observed, notice: Notice) -> Plan:
    status = seen.status(
        claim_state=free_state(seen.disk, seen.around),
        holder=None,
        volume_name="",
        probe_request="",
        wipe_approval="",
        wipe_request=None,
        tenancy=None,
        last_user=None,
        reclaim=None,
        message="",
    )
    # The claimRef goes first. Left alone on a free disk, it would count as a new claim.
    patch = {"spec": {"claimRef": None}} if seen.disk.spec.claim_ref else {}
    return Plan(patch=patch, status=status, notices=[notice])


def _successor(seen: Observed, holder: Holder) -> Holder | None:
    """The claim or pool that takes over a disk in use which has neither. Its volume stays as it is."""
    volume = seen.volume
    if volume is None or not (
        is_adopter(holder) or (pool_name(holder) and seen.knows_pool and not seen.pool)
    ):
        return None
    for claim in _listing_claims(seen):
        if is_adopter(holder) and not claim.metadata.deletion_timestamp:
            return updated(holder, name=claim.metadata.name, claim_uid=claim.metadata.uid)
    is_awaited = any(seen.disk.metadata.name in noted_disks(each) for each in seen.claims)
    for pool in _pools_for(seen) if volume.status.phase == "Bound" and not is_awaited else ():
        if pool.spec.storage_class_name == volume.spec.storage_class_name:
            return updated(holder, name=pool_holder(pool.metadata.name))
    return None


def _complaints(seen: Observed, holder: Holder) -> Iterator[Notice]:
    disk, volume = seen.disk, seen.volume
    if request_phase(disk) == "Void":
        yield complaint(disk, "WipeVoided", _verdict(disk))
    if seen.fault and volume and is_bound(volume) and (to := volume.spec.claim_ref):
        user = PersistentVolumeClaim(metadata=ObjectMeta(namespace=to.namespace, name=to.name, uid=to.uid))
        message = f"Its disk {disk.metadata.name}, on {disk.spec.node_name}, has failed: {seen.fault}."
        yield complaint(user, "DiskFailed", message)
    if disk.status.claim_state == "Released":
        return
    if request_phase(disk) != "Armed":
        yield from _stray_wipe(disk, f"the disk is claimed by {holder.name}")
    elif disk.spec.release != holder.uid:
        message = f"It is still claimed by {holder.name}. The wipe will start once it is released."
        yield complaint(disk, "WipeRefused", message)


def _listing_claims(seen: Observed) -> list[LocalDiskClaim]:
    return [each for each in seen.claims if seen.disk.metadata.name in each.status.disks]


def _waiting_claim(seen: Observed) -> str:
    """A claim that may yet take the disk. It asked for this node by name, so it goes before any pool."""
    pending = (it for it in seen.claims if it.status.phase != "Bound" and not it.metadata.deletion_timestamp)
    return min((each.metadata.name for each in pending if not misfit(seen.disk, each)), default="")


def _pools_for(seen: Observed) -> Iterator[LocalDiskPool]:
    return (each for each in seen.pools if selects(each, seen.disk, seen.around.node))


def _terms(seen: Observed) -> Terms | None:
    spec = owner.spec if (owner := seen.claim or seen.pool) else None
    return (
        Terms(spec.storage_class_name, spec.volume_mode, spec.fs_type)
        if spec and spec.storage_class_name
        else None
    )


def _finalizer(disk: LocalDisk, wanted: bool) -> dict[str, object]:
    held = disk.metadata.finalizers
    if (FINALIZER in held) == wanted or (wanted and disk.metadata.deletion_timestamp):
        return {}
    return {
        "metadata": {"finalizers": [*held, FINALIZER] if wanted else [it for it in held if it != FINALIZER]}
    }


def _stray_wipe(disk: LocalDisk, reason: str) -> list[Notice]:
    if is_asked(disk) or disk.spec.wipe in ("", spent_wipe(disk)):
        return []
    return [complaint(disk, "WipeRefused", f"spec.wipe {disk.spec.wipe} is ignored: {reason}.")]


def _verdict(disk: LocalDisk) -> str:
    return disk.status.wipe_request.message if disk.status.wipe_request else ""


def _keeps_data(holder: Holder) -> str:
    return f"It keeps the data of {_title(holder)}. To erase that, set spec.wipe to {holder.uid}."


def _title(holder: Holder) -> str:
    if holder.manual and holder.name == _STRANGER:
        return "an unknown user"
    return holder.name if "/" in holder.name else f"the claim {holder.name}"


def _last_user(disk: LocalDisk) -> str:
    user = disk.status.last_user
    return f"the deleted PersistentVolumeClaim {user.namespace}/{user.name}" if user else "a deleted claim"
