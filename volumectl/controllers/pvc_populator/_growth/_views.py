"""The fields of built-in kinds that only the PVC populator reads."""

from datetime import datetime
from typing import Any

from msgspec import field

from volumectl import Model, ObjectMeta
from volumectl.api.views import PersistentVolumeClaim


class ManagedFields(Model):
    manager: str = ""
    time: datetime | None = None
    fields_v1: dict[str, Any] = {}


class TrackedMeta(ObjectMeta):
    managed_fields: list[ManagedFields] = []


class TrackedClaim(PersistentVolumeClaim):
    """A claim with the record of who wrote it when. Caches drop that, so it takes a live read."""

    metadata: TrackedMeta = field(default_factory=TrackedMeta)
