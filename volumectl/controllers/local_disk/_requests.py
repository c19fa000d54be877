"""Gathers the evidence on a disk's wipe request, and keeps the record that it is judged by."""

from collections.abc import Iterable, Sequence

from volumectl.controllers.local_disk._cluster import Cluster
from volumectl.controllers.local_disk._coverage import ARMED, came_last, doubt, tenancy_of, void
from volumectl.controllers.local_disk._names import volume_name
from volumectl.controllers.local_disk._protocol import is_asked, updated
from volumectl.controllers.local_disk._views import TrackedDisk, TrackedVolume
from volumectl.controllers.local_disk._volumes import names_disk
from volumectl.controllers.local_disk._witness import Witness
from volumectl.controllers.local_disk.types import DiskStatus, Holder, LocalDisk, WipeRequest


class WipeRequests:
    def __init__(self, cluster: Cluster, witness: Witness) -> None:
        self._cluster, self._witness = cluster, witness

    def handed_over(self, disk: LocalDisk, holder: Holder) -> DiskStatus:
        """The status of a free disk that gets this holder."""
        # As on a LocalDisk that was made anew from a backup.
        early = disk.spec.wipe == holder.uid
        return updated(
            disk.status,
            claim_state="Claimed",
            holder=holder,
            message="",
            wipe=None,
            wipe_request=void("it was made before this LocalDisk was handed to the claim") if early else None,
            tenancy=tenancy_of(disk, self._cached(disk), spent_wipe(disk)),
        )

    async def reviewed(self, disk: LocalDisk, holder: Holder, also: Iterable[str] = ()) -> DiskStatus | None:
        """The status of a held disk, with its record and its request brought up to date.

        `also` names volumes that the cache may lack. None means that an event which decides is on its way.
        """
        status, cached, spent = disk.status, self._cached(disk), spent_wipe(disk)
        if status.wipe and status.wipe.uid != holder.uid:
            status = updated(status, wipe=None)
        names, record = set(also), status.tenancy
        is_judged = is_asked(disk) == (status.wipe_request is not None)
        if is_judged and not names and record == tenancy_of(disk, cached, spent):
            return status

        # The cache may be behind the record, which would look like a change.
        recorded = record.volumes if record else []
        names |= {volume_name(disk.metadata.name, holder.uid)}
        names |= {use.name for use in recorded} | {volume.metadata.name for volume in cached}
        live = [volume for name in sorted(names) if (volume := await self._cluster.live(TrackedVolume, name))]
        naming = self._naming(disk, live)
        status = updated(status, tenancy=tenancy_of(disk, naming, spent))
        if not is_asked(disk):
            return updated(status, wipe_request=None)

        request = None if self._witness.saw_withdrawal(disk) else status.wipe_request
        if request and request.phase == "Void":
            return status
        known = {use.uid for use in recorded}
        gone = known - {volume.metadata.uid for volume in live}
        if any(map(self._witness.awaits_ending, gone)):
            return None
        evidence = [volume for volume in live if volume in naming or volume.metadata.uid in known]
        evidence += filter(None, map(self._witness.ending, sorted(gone)))
        verdict = await self._judge(disk, evidence, is_new=request is None)
        if verdict.phase == "Void":
            status = updated(status, wipe_approval="", message=verdict.message)
        return updated(status, wipe_request=verdict)

    async def _judge(self, disk: LocalDisk, volumes: Sequence[TrackedVolume], *, is_new: bool) -> WipeRequest:
        if not (reason := doubt(disk, volumes)):
            return ARMED
        # If this read is newer than `disk`, the verdict is lost to the guard on its write.
        tracked = await self._cluster.live(TrackedDisk, disk.metadata.name) if is_new else None
        return ARMED if tracked and came_last(disk, tracked, volumes) else void(reason)

    def _cached(self, disk: LocalDisk) -> list[TrackedVolume]:
        return self._naming(disk, self._cluster.volumes_mentioning(disk))

    def _naming(self, disk: LocalDisk, volumes: Iterable[TrackedVolume]) -> list[TrackedVolume]:
        node = self._cluster.node(disk.spec.node_name)
        return [volume for volume in volumes if names_disk(volume, disk, node)]


def spent_wipe(disk: LocalDisk) -> str:
    """The latest spec.wipe that was carried out."""
    wipe, record = disk.status.wipe, disk.status.tenancy
    if wipe and wipe.phase == "Done":
        return wipe.uid
    return record.spent_wipe if record else ""
