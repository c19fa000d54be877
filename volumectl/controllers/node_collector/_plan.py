"""Who uses a claim, from the pods that name it. Nothing here does I/O."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from volumectl import OwnerReference, controller_of, is_controlled_by
from volumectl.api.views import PersistentVolumeClaim, Pod
from volumectl.controllers.node_collector.types import Usage, Workload

MAX_WORKLOADS = 50


class Use(NamedTuple):
    """What one pod means for one claim."""

    live: bool
    created_at: datetime | None
    # The pod's controller, or else the pod itself.
    owner: OwnerReference
    # Empty unless some container mounts the claim.
    node: str
    read_only: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Observed:
    claim: PersistentVolumeClaim
    # Of every pod that names the claim, finished ones included.
    uses: Sequence[Use] = ()
    # The controller of a pod's controller, where that is followed.
    parent_of: Callable[[OwnerReference], OwnerReference | None] = lambda owner: None
    attached_nodes: Iterable[str] = ()
    # None while a plugged-in source has not answered yet.
    reported_nodes: Iterable[str] | None = ()
    # Whether a pod has used the claim since the last pass, even if it is gone by now.
    used_meanwhile: bool = False
    # With collection off the stored usage goes, as nothing would keep it true.
    collects_usage: bool = False
    # The newest sample since this manager started.
    sample: Usage | None = None
    # When this manager last saw a step of a resize.
    resized_at: datetime | None = None


def use_of(claim: PersistentVolumeClaim, pod: Pod) -> Use | None:
    # Kubelet refuses an ephemeral volume whose claim the pod does not own.
    is_read_only = {
        volume.name: bool(volume.persistent_volume_claim and volume.persistent_volume_claim.read_only)
        for volume, key in pod.claims()
        if key == claim.key and (volume.ephemeral is None or is_controlled_by(claim, pod))
    }
    if not is_read_only:
        return None
    mounts = [
        mount.read_only or is_read_only[mount.name]
        for container in (*pod.spec.containers, *pod.spec.init_containers, *pod.spec.ephemeral_containers)
        for mount in (*container.volume_mounts, *container.volume_devices)
        if mount.name in is_read_only
    ]
    owner = controller_of(pod) or OwnerReference(api_version="v1", kind="Pod", name=pod.metadata.name)
    node = pod.spec.node_name if mounts else ""
    return Use(pod.live, pod.metadata.creation_timestamp, owner, node, all(mounts))


def workloads_of(
    live: list[Use], parent_of: Callable[[OwnerReference], OwnerReference | None]
) -> tuple[list[Workload], int]:
    """The first workloads, and how many there are in all."""
    parents: dict[str, OwnerReference | None] = {}
    read_only: dict[tuple[str, str, str], list[bool]] = defaultdict(list)
    for use in live:
        if use.owner.uid not in parents:
            parents[use.owner.uid] = parent_of(use.owner)
        owner = parents[use.owner.uid] or use.owner
        read_only[owner.kind, owner.name, owner.api_version].append(use.read_only)
    return [
        Workload(api_version=api_version, kind=kind, name=name, read_only=all(pods), pods=len(pods))
        for (kind, name, api_version), pods in sorted(read_only.items())[:MAX_WORKLOADS]
    ], len(read_only)
