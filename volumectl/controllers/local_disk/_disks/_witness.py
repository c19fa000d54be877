"""What only the watches show: how a volume ended, and a request that was removed and at once set again.

It is lost with the process. That can make a wipe request void, and never arms one.
"""

from collections.abc import Set

from cachetools import LRUCache

from volumectl import DeleteEvent, Event
from volumectl.controllers.local_disk._protocol import is_asked
from volumectl.controllers.local_disk._views import TrackedVolume
from volumectl.controllers.local_disk._volumes import mentions
from volumectl.controllers.local_disk.types import LocalDisk

_MOST_ENDINGS = 1024


class Witness:
    """Its `note` methods are predicates that pass every event, so it knows of one before a pass does."""

    def __init__(self) -> None:
        self._watched: set[str] = set()
        self._endings: LRUCache[str, TrackedVolume] = LRUCache(_MOST_ENDINGS)
        self._unasked: dict[str, int] = {}

    def note_volume(self, event: Event[TrackedVolume]) -> bool:
        uid = event.metadata.uid
        self._watched.discard(uid)
        if not mentions(event.object):
            return True
        if not isinstance(event, DeleteEvent):
            self._watched.add(uid)
        elif not event.final_state_unknown:
            self._endings[uid] = event.object
        return True

    def note_disk(self, event: Event[LocalDisk]) -> bool:
        if isinstance(event, DeleteEvent):
            self._unasked.pop(event.metadata.uid, None)
        elif not is_asked(event.object):
            self._unasked[event.metadata.uid] = event.metadata.generation or 0
        return True

    def endings(self, volume_uids: Set[str]) -> list[TrackedVolume] | None:
        """Those volumes that were seen to go, as they were then. None if the watch has yet to tell of one."""
        if not self._watched.isdisjoint(volume_uids):
            return None
        return [self._endings[uid] for uid in sorted(volume_uids) if uid in self._endings]

    def saw_withdrawal(self, disk: LocalDisk) -> bool:
        """Whether the disk has been without a request since its record was written."""
        record, unasked = disk.status.tenancy, self._unasked.get(disk.metadata.uid, 0)
        return record is not None and record.generation < unasked < (disk.metadata.generation or 0)
