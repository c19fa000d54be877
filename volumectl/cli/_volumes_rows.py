"""What `volumectl volumes` knows of each claim, and how it picks and orders them. Nothing here does I/O."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec

from volumectl import DecodeError, Key, Object, Selector, from_json, is_controlled_by, to_json
from volumectl.api.views import PersistentVolumeClaim
from volumectl.cli._listing import Sorting, quantity
from volumectl.cli._volumes_problems import Problem, resize_problem
from volumectl.controllers.node_collector.types import RuntimeStatus, Usage


class Runtime(Object, api_version="volumectl.io/v1alpha1", kind="PersistentVolumeClaimRuntime"):
    """Takes any status, so that one which cannot be read costs only its own row."""

    status: dict[str, Any] = {}


@dataclass(frozen=True, slots=True)
class Row:
    claim: PersistentVolumeClaim
    phase: str
    # Empty if the claim has no runtime of its own.
    status: RuntimeStatus
    problems: tuple[Problem, ...] = ()

    @classmethod
    def of(
        cls, claim: PersistentVolumeClaim, runtime: Runtime | None, of_disk: Problem | None = None
    ) -> "Row":
        # A runtime of the same name may be anybody's, or that of an earlier claim.
        fields = runtime.status if runtime and is_controlled_by(runtime, claim) else {}
        try:
            status = from_json(RuntimeStatus, fields)
        except DecodeError:
            status = RuntimeStatus()
        # A claim that is not bound can name a volume that is another's.
        problems = filter(None, (of_disk if claim.status.phase == "Bound" else None, resize_problem(claim)))
        return cls(
            claim, status.phase or "Unknown", status if status.phase else RuntimeStatus(), tuple(problems)
        )

    @property
    def state(self) -> str:
        """As kubectl shows a node that is Ready,SchedulingDisabled."""
        return ",".join([self.phase, *(each.reason for each in self.problems)])

    @property
    def key(self) -> Key:
        return self.claim.key

    @property
    def size(self) -> str:
        """What the claim has, or until it is bound what it asks for."""
        return self.claim.status.capacity.get("storage") or self.claim.spec.resources.requests.get(
            "storage", ""
        )

    @property
    def used_bytes(self) -> int | None:
        usage = self.status.usage
        return usage.used_bytes if usage and not usage.shared_filesystem else None

    @property
    def bytes_percent(self) -> int | None:
        """As `df` counts it: of what a pod can use, and rounded up."""
        if (usage := self.status.usage) is None or usage.used_bytes is None:
            return None
        if usage.available_bytes is None:
            return _percent(usage.used_bytes, usage.capacity_bytes or 0)
        return _percent(usage.used_bytes, usage.used_bytes + usage.available_bytes)

    @property
    def inodes_percent(self) -> int | None:
        if (usage := self.status.usage) is None or usage.inodes_used is None or usage.inodes_free is None:
            return None
        return _percent(usage.inodes_used, usage.inodes_used + usage.inodes_free)

    def document(self) -> dict[str, Any]:
        """The item of -o json. It has no kind, as it is no object that a server would take back."""
        metadata = to_json(self.claim.metadata)
        kept = ("namespace", "name", "uid", "creationTimestamp", "labels")
        capacity = {"capacity": self.claim.status.capacity} if self.claim.status.capacity else {}
        problems = {"problems": [each._asdict() for each in self.problems]} if self.problems else {}
        return {
            "metadata": {name: metadata[name] for name in kept if name in metadata},
            "spec": to_json(self.claim.spec) | {"volumeMode": self.claim.spec.volume_mode},
            "status": {"phase": self.phase} | problems | capacity | to_json(self.status),
        }


@dataclass(frozen=True, slots=True)
class Filter:
    labels: Selector
    node: str | None
    unused_for: timedelta | None

    def matches(self, row: Row, now: datetime) -> bool:
        nodes = (*row.status.mounted_nodes, *row.status.attached_nodes)
        return (
            self.labels.matches(row.claim.metadata.labels)
            and (self.node is None or self.node in nodes)
            and (self.unused_for is None or self.seconds_until_unused(row, now) == 0)
        )

    def seconds_until_unused(self, row: Row, now: datetime) -> float | None:
        """How long until the row has been unused for long enough, or None if time alone will not do."""
        if self.unused_for is None or row.status.unused_since is None:
            return None
        # The manager's clock may be ahead of this one.
        unused = max(now - row.status.unused_since, timedelta())
        return max((self.unused_for - unused).total_seconds(), 0)


SortKey = Callable[[Row], Any]

_SORT_COLUMNS: dict[str, SortKey] = {
    "namespace": lambda row: row.claim.metadata.namespace,
    "name": lambda row: row.claim.metadata.name,
    "phase": lambda row: row.state,
    "size": lambda row: quantity(row.size),
    "used": lambda row: row.used_bytes,
    "usage": lambda row: row.bytes_percent,
    "inodes": lambda row: row.inodes_percent,
    "nodes": lambda row: row.status.mounted_nodes,
    "workloads": lambda row: [(each.kind, each.name) for each in row.status.workloads],
    "unused": lambda row: -since.timestamp() if (since := row.status.unused_since) else None,
}
_SORT_PATHS = {
    *(f"metadata.{name}" for name in ("namespace", "name", "uid", "creationTimestamp")),
    *(
        f"spec.{name}"
        for name in ("resources.requests.storage", "storageClassName", "volumeMode", "volumeName")
    ),
    *(f"status.{name}" for name in ("phase", "capacity.storage", "workloadCount", "unusedSince")),
    *(f"status.usage.{field.encode_name}" for field in msgspec.structs.fields(Usage)),
}


SORTING = Sorting(_SORT_COLUMNS, _SORT_PATHS, ".status.usage.usedBytes")


def _percent(part: int, whole: int) -> int | None:
    return min(-(-100 * part // whole), 100) if part >= 0 and whole > 0 else None
