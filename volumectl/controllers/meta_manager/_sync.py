"""The sync step, which makes every write to a pod, a claim or a volume.

Admission can strip or rewrite what a write sets. The plan then asks for it again, and where admission also
stamps each write, each would bring the next. So the answer is compared with what was meant, and a change
that holds nothing but what was lately altered is not sent.
"""

import math
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Protocol

from cachetools import TTLCache

from volumectl import Client, NotKept, Object
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim, Pod
from volumectl.controllers.meta_manager._merge import Slot, listed, owned_values, record_as_stored, value_in
from volumectl.controllers.meta_manager._policies import SECTIONS
from volumectl.controllers.meta_manager._record import RECORD

# No watch tells when a webhook changes its mind.
_TRY_AGAIN_AFTER = 300.0
_RECORD = Slot("annotations", RECORD)


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """The keys to set on one object. A value of None removes its key."""

    object: Pod | PersistentVolumeClaim | PersistentVolume
    """The object as it was read."""
    labels: Mapping[str, str | None]
    annotations: Mapping[str, str | None]
    """These include the record of what the meta manager set."""


class Syncer(Protocol):
    """The meta manager's sync step."""

    async def sync(self, change: Change) -> None:
        """Make the whole change in one write, unless the object has changed. Raise to be retried."""


class FakeSyncer:
    """A sync step for tests, which writes nothing.

    While `error` is set, `sync` raises it. Otherwise it appends the change to `changes`. As the objects
    stay as they were, a change can come more than once.
    """

    def __init__(self, *, error: Exception | None = None) -> None:
        self.error = error
        self.changes: list[Change] = []

    async def sync(self, change: Change) -> None:
        if self.error is not None:
            raise self.error.with_traceback(None)
        self.changes.append(change)


class Altered(NotKept):
    """The server took a write, but stored something else."""

    def __init__(self, obj: Object, slots: Set[Slot]) -> None:
        keys = listed(slots - {_RECORD} or slots)
        super().__init__(f"Admission, such as a webhook, undid or rewrote {keys} on the {name_of(obj)}.")
        self.retry_after = _TRY_AGAIN_AFTER


class PatchSyncer:
    def __init__(self, client: Client) -> None:
        self._client = client
        # By the object's UID, the key, and the hash of a value that was not stored as sent.
        self._altered: TTLCache[tuple[str, Slot, int], bool] = TTLCache(math.inf, _TRY_AGAIN_AFTER)

    async def sync(self, change: Change) -> None:
        obj, uid = change.object, change.object.metadata.uid
        sent = {Slot(each, key): value for each in SECTIONS for key, value in getattr(change, each).items()}
        if all((uid, slot, hash(value)) in self._altered for slot, value in sent.items()):
            raise Altered(obj, sent.keys())
        # Whose key is whose was judged from this version, so no other version may be written to.
        patch = {"metadata": {"labels": change.labels, "annotations": change.annotations}}
        stored = await self._client.patch(obj, patch, if_unchanged=True)
        meant = {**owned_values(obj.metadata), **sent}
        if record := record_as_stored(stored.metadata, meant):
            # A digest is true whatever else has changed since, so only the record itself is guarded.
            path = f"/metadata/annotations/{RECORD.replace('/', '~1')}"
            guard = {"op": "test", "path": path, "value": stored.metadata.annotations[RECORD]}
            stored = await self._client.patch(stored, [guard, {"op": "add", "path": path, "value": record}])
        if lost := {slot for slot, value in meant.items() if value_in(stored.metadata, slot) != value}:
            self._altered.update({(uid, slot, hash(meant[slot])): True for slot in lost})
            raise Altered(obj, lost)


def name_of(obj: Object) -> str:
    return f"{type(obj).__name__} {obj.metadata.name}"
