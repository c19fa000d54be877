"""Making and deleting a disk's volume. No I/O."""

from volumectl.controllers.local_disk._disks._step import Depth, Observed, Plan, complaint
from volumectl.controllers.local_disk._offers import obstacle
from volumectl.controllers.local_disk._states import NOT_PUBLISHED
from volumectl.controllers.local_disk._views import LocalVolume, TrackedVolume
from volumectl.controllers.local_disk._volumes import HOSTNAME, Terms, hostname_of, wanted_volume
from volumectl.controllers.local_disk.types import Holder

ASKING = "Waiting for the agent to confirm that it is still blank."


def publish(seen: Observed, holder: Holder, terms: Terms) -> Plan:
    disk = seen.disk
    if reason := unplaceable(seen) or obstacle(disk, seen.around):
        # A probe request stands, so that the agent goes on looking as closely as it did for this finding.
        refusal = complaint(seen.claim or disk, "PublishRefused", f"{disk.metadata.name}: {reason}.")
        return Plan(status=seen.status(message=f"{NOT_PUBLISHED}{reason}."), notices=[refusal])
    return after_probe(seen, wanted_volume(disk, holder, terms, hostname_of(seen.around.node)), ASKING)


def after_probe(seen: Observed, volume: LocalVolume, asking: str) -> Plan:
    """Make the volume once the agent has looked at the disk, which also shows that its link is there."""
    if seen.failure:
        return Plan(status=seen.status(message=f"{NOT_PUBLISHED}{seen.failure}"))
    if not seen.is_probed:
        return Plan(status=seen.status(message=asking), probes=True)
    return Plan(confirm=Depth.EVERYTHING, create=volume)


def unplaceable(seen: Observed) -> str:
    if hostname_of(seen.around.node):
        return ""
    return f"there is no Node {seen.disk.spec.node_name} with the label {HOSTNAME}"


def withdraw(seen: Observed, volume: TrackedVolume, *, for_now: bool = False) -> Plan:
    """Delete a volume that is not bound. The guard on that loses to a binder that gets there first.

    `for_now` first clears volumeName, which otherwise tells that the disk must not be published again.
    """
    if volume.metadata.deletion_timestamp:
        return Plan()
    return Plan(confirm=Depth.OBJECTS, status=seen.status(volume_name="") if for_now else None, delete=volume)
