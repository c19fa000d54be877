"""What `volumectl disks` shows of each disk, and how it picks and orders them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from volumectl import Key, Selector, to_json
from volumectl.cli._listing import Sorting
from volumectl.cli._output import NONE, Cell, Grid, age, byte_size, name_cell, printable
from volumectl.controllers.local_disk.internal import phase_of
from volumectl.controllers.local_disk.types import LocalDisk, VolumeUser

_PHASE_STYLES = {
    "Bound": "green",
    "Released": "yellow",
    "Wiping": "yellow",
    "Failed": "red",
    "Missing": "red",
}
# The handshakes of the manager and the agent, which change often and tell a reader nothing.
_HIDDEN = {"probeRequest", "probeAnswer", "lookAnswer", "wipeApproval", "tenancy", "imprint"}
# What a narrow terminal gives up, in this order.
_DISPENSABLE = ("TYPE", "CONTENTS", "DEVICE", "OWNER", "NODE")


@dataclass(frozen=True, slots=True)
class Row:
    disk: LocalDisk
    phase: str

    @classmethod
    def of(cls, disk: LocalDisk, *, has_node: bool) -> "Row":
        return cls(disk, phase_of(disk) if has_node else "Missing")

    @property
    def key(self) -> Key:
        return self.disk.key

    @property
    def owner(self) -> str:
        holder = self.disk.status.holder
        return (
            ""
            if holder is None
            else holder.name
            if holder.manual or "/" in holder.name
            else f"ldc/{holder.name}"
        )

    @property
    def user(self) -> VolumeUser | None:
        """Who has the disk, or else who had it last."""
        record = self.disk.status.tenancy
        return (record.user if record else None) or self.disk.status.last_user

    @property
    def released_at(self) -> datetime | None:
        return self.user.released_at if self.user else None

    def document(self) -> dict[str, Any]:
        """The item of -o json. It has no kind, as it is no object that a server would take back."""
        metadata, record = to_json(self.disk.metadata), self.disk.status.tenancy
        status = {name: value for name, value in to_json(self.disk.status).items() if name not in _HIDDEN}
        user = {"user": to_json(record.user)} if record and record.user else {}
        return {
            "metadata": {
                it: metadata[it] for it in ("name", "uid", "creationTimestamp", "labels") if it in metadata
            },
            "spec": to_json(self.disk.spec),
            "status": {"phase": self.phase} | user | status,
        }


@dataclass(frozen=True, slots=True)
class Filter:
    labels: Selector
    node: str | None
    namespace: str | None
    unused_for: timedelta | None

    def matches(self, row: Row, now: datetime) -> bool:
        return (
            self.labels.matches(row.disk.metadata.labels)
            and self.node in (None, row.disk.spec.node_name)
            and self.namespace in (None, row.user.namespace if row.user else "")
            and (self.unused_for is None or self.seconds_until_unused(row, now) == 0)
        )

    def seconds_until_unused(self, row: Row, now: datetime) -> float | None:
        """How long until the row has been released for long enough, or None if time alone will not do."""
        if self.unused_for is None or row.phase != "Released" or (self.unused_for and not row.released_at):
            return None
        # The server's clock may be ahead of this one.
        return max((self.unused_for - max(now - (row.released_at or now), timedelta())).total_seconds(), 0)


SORTING: Sorting[Row] = Sorting(
    {
        "node": lambda row: (row.disk.spec.node_name, row.disk.status.device_path),
        "name": lambda row: row.key.name,
        "size": lambda row: row.disk.status.capacity_bytes,
        "type": lambda row: row.disk.status.type,
        "phase": lambda row: row.phase,
        "owner": lambda row: row.owner,
        "pvc": lambda row: (row.user.namespace, row.user.name) if row.user else None,
        "unused": lambda row: -row.released_at.timestamp() if row.released_at else None,
    },
    {
        *(f"metadata.{name}" for name in ("name", "uid", "creationTimestamp")),
        "spec.nodeName",
        *(
            f"status.{it}"
            for it in ("phase", "capacityBytes", "devicePath", "type", "model", "serial", "health")
        ),
    },
    ".status.model",
)


class Table:
    def __init__(self, *, wide: bool, headers: bool, stream: bool) -> None:
        self._wide, self._stream, self._grid = wide, stream, Grid(headers=headers, numbers={"SIZE"})

    def print(self, rows: Sequence[Row], now: datetime) -> None:
        if lines := [self._cells(row, now) for row in rows]:
            if not self._grid.widths:
                self._lay_out(lines)
            self._grid.write(lines)

    def _cells(self, row: Row, now: datetime) -> dict[str, Cell]:
        status, user = row.disk.status, row.user
        percent = (
            f"({status.wipe.percent}%)"
            if row.phase == "Wiping" and status.wipe and status.wipe.percent
            else ""
        )
        cells = {
            "NAME": name_cell(row.key.name),
            "NODE": name_cell(row.disk.spec.node_name),
            "DEVICE": name_cell(status.device_path),
            "SIZE": Cell(byte_size(status.capacity_bytes or None)),
            "TYPE": Cell("Removable" if status.removable else status.type or NONE),
            "PHASE": Cell(row.phase + percent, _PHASE_STYLES.get(row.phase, "")),
            "CONTENTS": name_cell(",".join(status.signatures)),
            "OWNER": name_cell(row.owner),
            "PVC": name_cell(f"{user.namespace}/{user.name}" if user else ""),
            "UNUSED": Cell(age(row.released_at, now)),
        }
        if self._wide:
            cells |= {
                "HEALTH": Cell(status.health or NONE),
                "MODEL": name_cell(status.model.replace(" ", "_")),
                "SERIAL": name_cell(status.serial.replace(" ", "_")),
                "VOLUME": name_cell(status.volume_name),
                # Last, as only it has spaces.
                "MESSAGE": Cell(printable(status.message) or NONE),
            }
        return cells

    def _lay_out(self, lines: list[dict[str, Cell]]) -> None:
        grid, widths = self._grid, self._grid.measure(lines)
        if self._stream:
            # Room for what a watch is likely to bring.
            room = {"PHASE": len("Wiping(99%)"), "OWNER": 12, "PVC": 18}
            widths |= {name: max(widths[name], least) for name, least in room.items()}
        for name in _DISPENSABLE if grid.is_terminal and not self._wide else ():
            if grid.excess() > 0:
                del widths[name]
