"""The table of `volumectl volumes`, which fits itself to a terminal."""

import math
from collections.abc import Sequence
from datetime import datetime

from volumectl import parse_quantity
from volumectl.cli._output import NONE, Cell, Grid, age, byte_size, name_cell
from volumectl.cli._volumes_rows import Row

_BAR, _SHORT_BAR = 10, 5
_NARROWEST_LIST = 9
_LISTED = 2
_NUMBERS = frozenset({"SIZE", "USED", "USE%", "AVAILABLE", "INODES"})
_PHASE_STYLES = {"InUse": "green", "Creating": "yellow", "Deleting": "yellow", "Lost": "red"}
# The names by which kubectl knows them too.
_SHORT_KINDS = {
    ("apps/v1", "Deployment"): "deploy",
    ("apps/v1", "StatefulSet"): "sts",
    ("apps/v1", "DaemonSet"): "ds",
    ("apps/v1", "ReplicaSet"): "rs",
    ("batch/v1", "CronJob"): "cj",
}


class Table:
    def __init__(self, *, namespaces: bool, wide: bool, headers: bool, stream: bool) -> None:
        self._namespaces, self._wide, self._headers, self._stream = namespaces, wide, headers, stream
        self._grid = Grid(headers=headers, numbers=_NUMBERS, cut=() if wide else ("NODES", "WORKLOADS"))

    def print(self, rows: Sequence[Row], now: datetime) -> None:
        if not rows:
            return
        lines, grid = [self._cells(row, now) for row in rows], self._grid
        if is_first := not grid.widths:
            self._lay_out(lines)
        for row, line in zip(rows, lines, strict=True):
            line["USAGE"] = self._bar(row)
        grid.write(lines)
        if (
            grid.is_terminal
            and is_first
            and self._headers
            and any(line["USE%"].text.endswith("*") for line in lines)
        ):
            grid.console.print("* of a larger filesystem, which the volume shares", style="dim")

    def _cells(self, row: Row, now: datetime) -> dict[str, Cell]:
        claim, status, usage = row.claim, row.status, row.status.usage
        kinds = {} if self._wide else _SHORT_KINDS
        was = "" if status.workloads else "last:"
        workloads = [
            f"{was}{kinds.get((each.api_version, each.kind), each.kind.lower())}/{each.name}"
            for each in status.workloads or status.last_workloads
        ]
        shared = "*" if usage and usage.shared_filesystem else ""
        cells = {"NAMESPACE": name_cell(claim.metadata.namespace)} if self._namespaces else {}
        cells |= {
            "NAME": name_cell(claim.metadata.name),
            "PHASE": Cell(row.state, "red" if row.problems else _PHASE_STYLES.get(row.phase, "")),
            "SIZE": _size(row.size),
            "USED": Cell(byte_size(row.used_bytes)),
            "USAGE": Cell(NONE),
            "USE%": Cell(_percent(row.bytes_percent, shared), _alarm(row.bytes_percent)),
            "NODES": self._list(status.mounted_nodes),
            "WORKLOADS": self._list(workloads, status.workload_count),
            "UNUSED": Cell(age(status.unused_since, now)),
        }
        if self._wide:
            cells |= {
                "AVAILABLE": Cell(byte_size(usage.available_bytes if usage else None, shared)),
                "INODES": Cell(_percent(row.inodes_percent, shared), _alarm(row.inodes_percent)),
                "SAMPLED": Cell(age(usage.observed_at if usage else None, now)),
                "ATTACHED": self._list(status.attached_nodes),
                "CLASS": name_cell(claim.spec.storage_class_name or ""),
                "VOLUME": name_cell(claim.spec.volume_name),
            }
        return cells

    def _list(self, names: list[str], total: int = 0) -> Cell:
        shown = names if self._wide else names[:_LISTED]
        more = max(total, len(names)) - len(shown)
        return Cell(
            ",".join(name_cell(each).text for each in shown) or NONE, tail=f",+{more}" if more else ""
        )

    def _lay_out(self, lines: list[dict[str, Cell]]) -> None:
        widths = self._grid.measure(lines)
        has_usage = self._stream or any(line["USE%"].text != NONE for line in lines)
        if has_usage:
            widths["USAGE"] = _BAR
        if self._stream:
            # Room for what a watch is likely to bring.
            room = {"PHASE": len("Available"), "SIZE": 5, "USED": 5, "NODES": 12, "WORKLOADS": 18}
            widths |= {name: max(widths[name], least) for name, least in room.items()}
        if self._grid.is_terminal and not self._wide:
            self._fit(has_usage)

    def _fit(self, has_usage: bool) -> None:
        """Give up the least telling things first. A claim's name is never cut, since people act on it."""
        widths, excess = self._grid.widths, self._grid.excess

        def slack() -> int:
            return sum(max(widths[name] - _NARROWEST_LIST, 0) for name in ("NODES", "WORKLOADS"))

        if excess() > 0 and not has_usage:
            del widths["USED"], widths["USAGE"], widths["USE%"]
        elif excess() > 0:
            widths["USAGE"] = _SHORT_BAR
            if excess() > slack():
                del widths["USAGE"]
        for _ in range(min(excess(), slack())):
            widths[max(("NODES", "WORKLOADS"), key=widths.__getitem__)] -= 1

    def _bar(self, row: Row) -> Cell:
        if (percent := row.bytes_percent) is None:
            return Cell(NONE)
        width = self._grid.widths.get("USAGE", 0)
        filled = math.floor(width * percent / 100 + 0.5)
        full, empty = "█░" if self._grid.is_unicode else "#."
        is_shared = row.status.usage and row.status.usage.shared_filesystem
        return Cell(
            full * filled + empty * (width - filled), _alarm(percent) or ("dim" if is_shared else "green")
        )


def _size(quantity: str) -> Cell:
    """As the claim has it, unless that is a long count of bytes."""
    try:
        return (
            name_cell(quantity)
            if len(quantity) <= len("1024Gi")
            else Cell(byte_size(int(parse_quantity(quantity))))
        )
    except ValueError:
        return name_cell(quantity)


def _percent(percent: int | None, mark: str) -> str:
    return NONE if percent is None else f"{percent}%{mark}"


def _alarm(percent: int | None) -> str:
    return "" if percent is None or percent < 80 else "yellow" if percent < 90 else "red"
