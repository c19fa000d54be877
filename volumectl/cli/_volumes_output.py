"""How `volumectl volumes` prints: a table that fits a terminal, plain columns for a pipe, JSON or YAML."""

import json
import math
import re
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from volumectl import parse_quantity
from volumectl.cli._volumes_rows import Row

_GAP = 2
_BAR, _SHORT_BAR = 10, 5
_NARROWEST_LIST = 9
# One huge cell must not pad every other row to its width.
_WIDEST_COLUMN = 100
_LONGEST_NAME = 253
_LISTED = 2
_NOTHING = "-"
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


class Printer(Protocol):
    def print(self, rows: Sequence[Row], now: datetime) -> None: ...


class Documents:
    """JSON or YAML: one list, or for a watch one document for each row. Both escape all but ASCII."""

    def __init__(self, language: str, *, stream: bool) -> None:
        self._language, self._stream = language, stream

    def print(self, rows: Sequence[Row], now: datetime) -> None:
        items = [row.document() for row in rows]
        for document in items if self._stream else [{"items": items}]:
            if self._language == "json":
                print(json.dumps(document, indent=4))
            else:
                import yaml

                # Through JSON, as YAML would turn a value that appears twice into an alias.
                plain = json.loads(json.dumps(document))
                dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
                yaml.dump(plain, sys.stdout, dumper, sort_keys=False, explicit_start=self._stream)
        sys.stdout.flush()


class Cell(NamedTuple):
    text: str
    style: str = ""
    # The "+3" of a list, which stays when the text is cut.
    tail: str = ""


class Table:
    """Later rows, which a watch adds, go under the same columns. No cell holds a space."""

    def __init__(self, *, namespaces: bool, wide: bool, headers: bool, stream: bool) -> None:
        self._namespaces, self._wide, self._headers, self._stream = namespaces, wide, headers, stream
        self._is_terminal = sys.stdout.isatty()
        # FORCE_COLOR must not reach a pipe.
        self._console = Console(
            force_terminal=None if self._is_terminal else False, highlight=False, soft_wrap=True
        )
        self._unicode = self._is_terminal and self._console.encoding.startswith("utf")
        self._widths: dict[str, int] = {}

    def print(self, rows: Sequence[Row], now: datetime) -> None:
        if not rows:
            return
        lines = [self._cells(row, now) for row in rows]
        headings = []
        if not self._widths:
            self._lay_out(lines)
            headings = [{name: Cell(name, "bold") for name in self._widths}] if self._headers else []
        for row, line in zip(rows, lines, strict=True):
            line["USAGE"] = self._bar(row)
        self._write([*headings, *lines])
        if self._is_terminal and headings and any(line["USE%"].text.endswith("*") for line in lines):
            self._console.print("* of a larger filesystem, which the volume shares", style="dim")

    def _cells(self, row: Row, now: datetime) -> dict[str, Cell]:
        claim, status, usage = row.claim, row.status, row.status.usage
        kinds = {} if self._wide else _SHORT_KINDS
        workloads = [
            f"{kinds.get((each.api_version, each.kind), each.kind.lower())}/{each.name}"
            for each in status.workloads
        ]
        shared = "*" if usage and usage.shared_filesystem else ""
        cells = {"NAMESPACE": _name(claim.metadata.namespace)} if self._namespaces else {}
        cells |= {
            "NAME": _name(claim.metadata.name),
            "PHASE": Cell(row.phase, _PHASE_STYLES.get(row.phase, "")),
            "SIZE": _size(row.size),
            "USED": Cell(_bytes(row.used_bytes)),
            "USAGE": Cell(_NOTHING),
            "USE%": Cell(_percent(row.bytes_percent, shared), _alarm(row.bytes_percent)),
            "NODES": self._list(status.mounted_nodes),
            "WORKLOADS": self._list(workloads, status.workload_count),
            "UNUSED": Cell(_age(status.unused_since, now)),
        }
        if self._wide:
            cells |= {
                "AVAILABLE": Cell(_bytes(usage.available_bytes if usage else None, shared)),
                "INODES": Cell(_percent(row.inodes_percent, shared), _alarm(row.inodes_percent)),
                "SAMPLED": Cell(_age(usage.observed_at if usage else None, now)),
                "ATTACHED": self._list(status.attached_nodes),
                "CLASS": _name(claim.spec.storage_class_name or ""),
                "VOLUME": _name(claim.spec.volume_name),
            }
        return cells

    def _list(self, names: list[str], total: int = 0) -> Cell:
        shown = names if self._wide else names[:_LISTED]
        more = max(total, len(names)) - len(shown)
        return Cell(
            ",".join(_name(each).text for each in shown) or _NOTHING, tail=f",+{more}" if more else ""
        )

    def _lay_out(self, lines: list[dict[str, Cell]]) -> None:
        widths = self._widths
        for name in lines[0]:
            longest = max(len(line[name].text + line[name].tail) for line in lines)
            widths[name] = max(len(name), min(longest, _WIDEST_COLUMN))
        has_usage = self._stream or any(line["USE%"].text != _NOTHING for line in lines)
        if has_usage:
            widths["USAGE"] = _BAR
        if self._stream:
            # Room for what a watch is likely to bring.
            room = {"PHASE": len("Available"), "SIZE": 5, "USED": 5, "NODES": 12, "WORKLOADS": 18}
            widths |= {name: max(widths[name], least) for name, least in room.items()}
        if self._is_terminal and not self._wide:
            self._fit(self._console.width, has_usage)

    def _fit(self, room: int, has_usage: bool) -> None:
        """Give up the least telling things first. A claim's name is never cut, since people act on it."""
        widths = self._widths

        def excess() -> int:
            return sum(widths.values()) + _GAP * (len(widths) - 1) - room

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
            return Cell(_NOTHING)
        width = self._widths.get("USAGE", 0)
        filled = math.floor(width * percent / 100 + 0.5)
        full, empty = "█░" if self._unicode else "#."
        is_shared = row.status.usage and row.status.usage.shared_filesystem
        return Cell(
            full * filled + empty * (width - filled), _alarm(percent) or ("dim" if is_shared else "green")
        )

    def _write(self, lines: list[dict[str, Cell]]) -> None:
        # Segments, as rich's Table takes 15 times as long, and cuts a later row's cell that is too wide.
        segments = []
        for line in lines:
            *cells, last = (
                Segment(self._padded(name, line[name]), Style.parse(line[name].style))
                for name in self._widths
            )
            segments += [part for cell in cells for part in (cell, Segment(" " * _GAP))]
            segments += [Segment(last.text.rstrip(), last.style), Segment.line()]
        # Written by us, because rich would end the program with its own status when a pipe closes.
        with self._console.capture() as drawn:
            self._console.print(Segments(segments))
        print(drawn.get(), end="", flush=True)

    def _padded(self, column: str, cell: Cell) -> str:
        width, text = self._widths[column], cell.text + cell.tail
        if self._is_terminal and not self._wide and column in ("NODES", "WORKLOADS") and len(text) > width:
            text = (
                cell.text[: max(width - len(cell.tail) - 1, 1)] + ("…" if self._unicode else "~") + cell.tail
            )
        return text.rjust(width) if column in _NUMBERS else text.ljust(width)


def _name(text: str) -> Cell:
    """An owner reference can say anything, and must not steer a terminal or split a cell."""
    escaped = re.sub(r"[^!-~]", lambda match: _escape(ord(match[0])), text[:_LONGEST_NAME])
    return Cell(escaped or _NOTHING)


def _escape(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def _size(quantity: str) -> Cell:
    """As the claim has it, unless that is a long count of bytes."""
    try:
        return (
            _name(quantity) if len(quantity) <= len("1024Gi") else Cell(_bytes(int(parse_quantity(quantity))))
        )
    except ValueError:
        return _name(quantity)


def _bytes(count: int | None, mark: str = "") -> str:
    if count is None:
        return _NOTHING
    amount, unit = float(count), ""
    for larger in ("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"):
        if amount >= 999.5:
            amount, unit = amount / 1024, larger
    return f"{amount:.{1 if unit and amount < 9.95 else 0}f}{unit}{mark}"


def _percent(percent: int | None, mark: str) -> str:
    return _NOTHING if percent is None else f"{percent}%{mark}"


def _alarm(percent: int | None) -> str:
    return "" if percent is None or percent < 80 else "yellow" if percent < 90 else "red"


def _age(since: datetime | None, now: datetime) -> str:
    """Rounded down, so that nothing looks unused for longer than it is."""
    if since is None:
        return _NOTHING
    seconds = max(int((now - since).total_seconds()), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"
