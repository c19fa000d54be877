"""Small views of the built-in kinds that concern storage. They accept whatever the server sends.

For other fields, declare a view of your own or use an official model: all share one watch.
"""

from datetime import datetime
from typing import Any

from msgspec import field

from volumectl.api._model import Model
from volumectl.api._object import Key, Object

__all__ = [
    "ClaimCondition",
    "ClaimResources",
    "ClaimSource",
    "ClaimSpec",
    "ClaimStatus",
    "Container",
    "Namespace",
    "Node",
    "ObjectReference",
    "PathSource",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PersistentVolumeSpec",
    "PersistentVolumeStatus",
    "Pod",
    "PodSpec",
    "PodStatus",
    "PodVolume",
    "StorageClass",
    "VolumeMount",
]


class ObjectReference(Model):
    """Names an object, and with `uid` one life of it."""

    namespace: str = ""
    name: str = ""
    uid: str = ""

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


class Namespace(Object, api_version="v1"):
    """A namespace's metadata."""


class Node(Object, api_version="v1"):
    """A node's metadata."""


class ClaimSource(Model):
    claim_name: str = ""
    read_only: bool = False


class PodVolume(Model):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Model | None = None


class VolumeMount(Model):
    name: str = ""
    read_only: bool = False


class Container(Model):
    volume_mounts: list[VolumeMount] = []
    volume_devices: list[VolumeMount] = []


class PodSpec(Model):
    node_name: str = ""
    volumes: list[PodVolume] = []
    containers: list[Container] = []
    init_containers: list[Container] = []
    ephemeral_containers: list[Container] = []


class PodStatus(Model):
    phase: str = ""


class Pod(Object, api_version="v1"):
    """Where a pod runs, and which volumes it mounts."""

    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def live(self) -> bool:
        """Whether it still counts as a user of its claims. A terminating pod does."""
        return self.status.phase not in ("Succeeded", "Failed")

    def claims(self) -> list[tuple[PodVolume, Key]]:
        """Each volume that is a claim, with that claim's key.

        The claim of an ephemeral volume is this pod's only if the pod is also its controller.
        """
        found = []
        for volume in self.spec.volumes:
            if volume.persistent_volume_claim is not None:
                found.append(
                    (volume, Key(self.metadata.namespace, volume.persistent_volume_claim.claim_name))
                )
            elif volume.ephemeral is not None:
                found.append((volume, Key(self.metadata.namespace, f"{self.metadata.name}-{volume.name}")))
        return found

    def claim_keys(self) -> list[Key]:
        """The keys of those claims, as an index or a `Watch` takes them."""
        return [key for _, key in self.claims()]


class ClaimResources(Model):
    requests: dict[str, str] = {}


class ClaimSpec(Model):
    access_modes: list[str] = []
    resources: ClaimResources = field(default_factory=ClaimResources)
    storage_class_name: str | None = None
    volume_mode: str = "Filesystem"
    volume_name: str = ""


class ClaimCondition(Model):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_probe_time: datetime | None = None
    last_transition_time: datetime | None = None


class ClaimStatus(Model):
    phase: str = ""
    capacity: dict[str, str] = {}
    allocated_resources: dict[str, str] = {}
    allocated_resource_statuses: dict[str, str] = {}
    conditions: list[ClaimCondition] = []


class PersistentVolumeClaim(Object, api_version="v1"):
    """What a claim asks for, and what it has."""

    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: ClaimStatus = field(default_factory=ClaimStatus)


class PathSource(Model):
    path: str = ""


class PersistentVolumeSpec(Model):
    access_modes: list[str] = []
    capacity: dict[str, str] = {}
    claim_ref: ObjectReference | None = None
    csi: dict[str, Any] | None = None
    host_path: PathSource | None = None
    local: PathSource | None = None
    node_affinity: dict[str, Any] | None = None
    persistent_volume_reclaim_policy: str = ""
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"


class PersistentVolumeStatus(Model):
    phase: str = ""
    last_phase_transition_time: datetime | None = None


class PersistentVolume(Object, api_version="v1"):
    """A volume's size, source and claim."""

    spec: PersistentVolumeSpec = field(default_factory=PersistentVolumeSpec)
    status: PersistentVolumeStatus = field(default_factory=PersistentVolumeStatus)

    def claim_keys(self) -> list[Key]:
        """The key of the claim that it names, if any, as an index or a `Watch` takes it."""
        return [self.spec.claim_ref.key] if self.spec.claim_ref else []

    def belongs_to(self, claim: Object) -> bool:
        """Whether it is bound to this very claim, and not to an earlier one of its name."""
        return self.spec.claim_ref is not None and self.spec.claim_ref.uid == claim.metadata.uid


class StorageClass(Object, api_version="storage.k8s.io/v1"):
    """Who provisions a class's volumes, and whether they may grow."""

    provisioner: str = ""
    allow_volume_expansion: bool = False
