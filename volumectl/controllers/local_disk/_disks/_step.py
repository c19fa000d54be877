"""What a pass has seen of one disk, and the step that it is to take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import IntEnum
from typing import Any, NamedTuple, Self

from volumectl import Object
from volumectl.api.views import PersistentVolumeClaim
from volumectl.controllers.local_disk._offers import Surroundings, selects
from volumectl.controllers.local_disk._protocol import updated
from volumectl.controllers.local_disk._states import claim_uid, fault, pool_name
from volumectl.controllers.local_disk._views import LocalVolume, TrackedDisk, TrackedVolume
from volumectl.controllers.local_disk._volumes import published_for
from volumectl.controllers.local_disk.types import DiskStatus, LocalDisk, LocalDiskClaim, LocalDiskPool


class Depth(IntEnum):
    """How much of an observation is from the server."""

    CACHED = 0
    # The disk, and its known volumes, claim, pool and user.
    OBJECTS = 1
    # Also its node, and a list of all volumes.
    EVERYTHING = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Observed:
    disk: LocalDisk
    around: Surroundings
    # Those of its node that hold disks.
    claims: Sequence[LocalDiskClaim]
    # Whether any claim lists it, even one that cannot be read.
    is_listed: bool
    # The valid pools, oldest first.
    pools: Sequence[LocalDiskPool]
    # False if nothing can be said of the pool that holds it, not even that it is gone.
    knows_pool: bool
    now: datetime
    # A UID for a new holder.
    fresh_uid: str
    # Whether the agent has just answered this process's probe.
    is_probed: bool
    # Why its volume could not be made a moment ago.
    failure: str
    depth: Depth = Depth.CACHED
    # These two are known only from the server.
    tracked: TrackedDisk | None = None
    user: PersistentVolumeClaim | None = None

    @property
    def volumes(self) -> list[TrackedVolume]:
        return self.around.naming(self.disk)

    @property
    def volume(self) -> TrackedVolume | None:
        """The one that was published for its holder."""
        holder = self.disk.status.holder
        return published_for(self.around.volumes, self.disk.metadata.name, holder.uid) if holder else None

    @property
    def claim(self) -> LocalDiskClaim | None:
        uid = claim_uid(self.disk.status.holder)
        return next((each for each in self.claims if each.metadata.uid == uid), None)

    @property
    def pool(self) -> LocalDiskPool | None:
        """The pool that holds the disk, for as long as it still selects it."""
        name = pool_name(self.disk.status.holder)
        named = (each for each in self.pools if each.metadata.name == name)
        return next((each for each in named if selects(each, self.disk, self.around.node)), None)

    @property
    def fault(self) -> str:
        """Why the disk counts as failed. One that no agent has reported on yet does not."""
        if self.around.node is None:
            return f"its Node {self.disk.spec.node_name} is gone"
        return fault(self.disk) if self.disk.status.state else ""

    def status(self, **changes: Any) -> DiskStatus:
        return updated(self.disk.status, **changes)


class Notice(NamedTuple):
    """An Event."""

    subject: Object
    reason: str
    message: str
    is_warning: bool = False
    once: bool = False


def complaint(subject: Object, reason: str, message: str) -> Notice:
    """A Warning of something that lasts."""
    return Notice(subject, reason, message, is_warning=True, once=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """Its parts are carried out in this order."""

    confirm: Depth = Depth.CACHED
    # A merge patch of the LocalDisk.
    patch: Mapping[str, Any] = field(default_factory=dict)
    status: DiskStatus | None = None
    # Whether that status is to carry a question for the agent.
    probes: bool = False
    delete: TrackedVolume | None = None
    create: LocalVolume | None = None
    notices: Sequence[Notice] = ()

    def noting(self, *notices: Notice) -> Self:
        return replace(self, notices=[*self.notices, *notices])
