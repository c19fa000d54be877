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


class TrackedVolume(PersistentVolume):
    metadata: TrackedMeta = field(default_factory=TrackedMeta)
    status: TrackedVolumeStatus = field(default_factory=TrackedVolumeStatus)


class TrackedDisk(Object, api_version="volumectl.io/v1alpha1", kind="LocalDisk", namespaced=False):
    metadata: TrackedMeta = field(default_factory=TrackedMeta)


class ListedDisks(Model):
    disks: list[str] = []


class ClaimListing(Object, api_version="volumectl.io/v1alpha1", kind="LocalDiskClaim", namespaced=False):
    """Fits every claim, so that one that its type cannot read keeps its disks and holds up no other."""

    status: ListedDisks = field(default_factory=ListedDisks)
