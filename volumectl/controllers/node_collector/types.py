"""The node collector's resource."""

from datetime import datetime
from typing import Literal

from msgspec import field

from volumectl import Column, Condition, CustomResource, Model

__all__ = ["AUTORESIZED_AT", "PersistentVolumeClaimRuntime", "Phase", "RuntimeStatus", "Usage", "Workload"]

AUTORESIZED_AT = "volumectl.io/autoresized-at"
"""On a claim: when it last grew automatically. It is written together with the request."""

Phase = Literal["Creating", "Available", "InUse", "Lost", "Deleting"]


class Workload(Model):
    """The controller of some pods that use the claim, or a pod that has no controller."""

    api_version: str
    """The workload's API version."""
    kind: str
    """Its kind. A ReplicaSet is followed to its controller, and so is a Job."""
    name: str
    """Its name, in the claim's namespace."""
    read_only: bool
    """True if none of its pods can write to the claim."""
    pods: int
    """How many of its live pods use the claim."""


class Usage(Model):
    """One kubelet's sample of the volume's filesystem. A figure that is unknown is absent, never 0."""

    used_bytes: int | None = None
    """Bytes in use."""
    available_bytes: int | None = None
    """Bytes that a pod can still write. Blocks reserved for root count as neither used nor available."""
    capacity_bytes: int | None = None
    """The size of the filesystem, or of the device for a Block volume."""
    inodes_used: int | None = None
    """Inodes in use."""
    inodes_free: int | None = None
    """Inodes left."""
    observed_at: datetime
    """When kubelet took the sample, by its node's clock. It stays as it is while the figures do."""
    shared_filesystem: bool = False
    """True if the figures are those of a larger filesystem, of which the volume is only a directory."""


class RuntimeStatus(Model):
    """How the claim is used."""

    phase: Phase | None = None
    """Creating until the claim is bound, then InUse or Available. Lost without its volume, and Deleting
    from when its deletion is asked for."""
    mounted_nodes: list[str] = []
    """The nodes on which a live pod mounts the claim, and the reportedNodes. Sorted."""
    reported_nodes: list[str] = []
    """The nodes that a plugged-in source, such as the storage system, last reported."""
    attached_nodes: list[str] = []
    """The nodes to which a VolumeAttachment has attached the volume. Sorted."""
    workloads: list[Workload] = []
    """The workloads that use the claim: the first 50, by kind and name."""
    workload_count: int = 0
    """How many workloads use the claim in all."""
    unused_since: datetime | None = None
    """Set while nothing uses the claim: no use has been seen since this time. Pods that came and went
    while no manager ran are not seen."""
    last_workloads: list[Workload] = []
    """Set while no pod uses the claim: the workloads as they were when one last did."""
    usage: Usage | None = None
    """How full the volume was when it was last mounted and sampled. Needs --collect-usage."""
    conditions: list[Condition] = []
    """Expanding, while a resize is pending."""


class PersistentVolumeClaimRuntime(
    CustomResource,
    api_version="volumectl.io/v1alpha1",
    short_names=["pvcr"],
    categories=["volumectl"],
    columns=[
        Column("Phase", ".status.phase"),
        Column("Nodes", ".status.mountedNodes"),
        Column("Workloads", ".status.workloadCount", type="integer"),
        Column("Kind", ".status.workloads[0].kind"),
        Column("Workload", ".status.workloads[0].name"),
        Column("Unused", ".status.unusedSince", type="date"),
        Column("LastWorkload", ".status.lastWorkloads[0].name", wide=True),
        Column("Attached", ".status.attachedNodes", wide=True),
    ],
):
    """Who uses the PersistentVolumeClaim of the same name, and where. The node collector keeps it."""

    status: RuntimeStatus = field(default_factory=RuntimeStatus)
    """How the claim is used."""
