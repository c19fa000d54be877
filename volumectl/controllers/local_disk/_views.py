"""Views with the fields that only local disks need."""

from datetime import datetime
from typing import Any

from msgspec import field

from volumectl import Model, Object, ObjectMeta
from volumectl.api.views import PathSource, PersistentVolume, PersistentVolumeSpec, PersistentVolumeStatus


class LocalSource(PathSource):
    fs_type: str | None = None


class LocalVolumeSpec(PersistentVolumeSpec):
    local: LocalSource | None = None


class LocalVolume(PersistentVolume):
    spec: LocalVolumeSpec = field(default_factory=LocalVolumeSpec)


class FieldOwner(Model):
    time: datetime | None = None
    fields_v1: dict[str, Any] = {}


class TrackedMeta(ObjectMeta):
    # Caches drop these, so they take a live read.
    managed_fields: list[FieldOwner] = []


class TrackedVolumeStatus(PersistentVolumeStatus):
    last_phase_transition_time: datetime | None = None


class TrackedVolume(LocalVolume):
    metadata: TrackedMeta = field(default_factory=TrackedMeta)
    status: TrackedVolumeStatus = field(default_factory=TrackedVolumeStatus)


class TrackedDisk(Object, api_version="volumectl.io/v1alpha1", kind="LocalDisk", namespaced=False):
    metadata: TrackedMeta = field(default_factory=TrackedMeta)


class Nameplate(Model):
    state: str = ""
    identity: str = ""
    serial: str = ""
    holder: Model | None = None


class Placement(Model):
    node_name: str = ""


class DiskListing(Object, api_version="volumectl.io/v1alpha1", kind="LocalDisk", namespaced=False):
    """Fits every disk, so that one that its type cannot read still counts against another with its WWN."""

    spec: Placement = field(default_factory=Placement)
    status: Nameplate = field(default_factory=Nameplate)


class ListedDisks(Model):
    disks: list[str] = []


class ClaimListing(Object, api_version="volumectl.io/v1alpha1", kind="LocalDiskClaim", namespaced=False):
    """Fits every claim, so that one that its type cannot read keeps its disks and holds up no other."""

    status: ListedDisks = field(default_factory=ListedDisks)
