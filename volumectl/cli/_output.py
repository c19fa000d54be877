"""How the commands print a list: columns for a terminal or a pipe, JSON or YAML."""

import json
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol, TypeVar

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from volumectl import Key

GAP = 2
NONE = "-"
# One huge cell must not pad every other row to its width.
_WIDEST_COLUMN = 100
_LONGEST_NAME = 253


class Item(Protocol):
    @property
    def key(self) -> Key: ...

    def document(self) -> dict[str, Any]: ...


R = TypeVar("R", bound=Item)
R_contra = TypeVar("R_contra", bound=Item, contravariant=True)


class Printer(Protocol[R_contra]):
    def print(self, rows: Sequence[R_contra], now: datetime) -> None: ...


class Documents:
    """JSON or YAML: one list, or for a watch one document for each row. Both escape all but ASCII."""

    def __init__(self, language: str, *, stream: bool) -> None:
        self._language, self._stream = language, stream

    def print(self, rows: Sequence[Item], now: datetime) -> None:
        items = [row.document() for row in rows]
        for document in items if self._stream else [{"items": items}]:
            print_document(document, self._language, stream=self._stream)


def print_document(document: dict[str, Any], language: str, *, stream: bool = False) -> None:
    if language == "json":
        print(json.dumps(document, indent=4))
    else:
        import yaml

        # Through JSON, as YAML would turn a value that appears twice into an alias.
        plain = json.loads(json.dumps(document))
        dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
        yaml.dump(plain, sys.stdout, dumper, sort_keys=False, explicit_start=stream)
    sys.stdout.flush()


class Cell(NamedTuple):
    text: str
    style: str = ""
    # The "+3" of a list, which stays when the text is cut.
    tail: str = ""


class Grid:
    """Later rows, which a watch adds, go under the same columns. A terminal cuts those in `cut` short."""

    def __init__(self, *, headers: bool, numbers: Collection[str], cut: Collection[str] = ()) -> None:
        self._headers, self._numbers, self._cut = headers, numbers, cut
        self.is_terminal = sys.stdout.isatty()
        # FORCE_COLOR must not reach a pipe.
        self.console = Console(
            force_terminal=None if self.is_terminal else False, highlight=False, soft_wrap=True
        )
        self.is_unicode = self.is_terminal and self.console.encoding.startswith("utf")
        self.widths: dict[str, int] = {}

    def measure(self, lines: Sequence[Mapping[str, Cell]]) -> dict[str, int]:
        """Make the columns fit these lines. The caller may then change their widths, or drop some."""
        for name in lines[0]:
            longest = max(len(line[name].text + line[name].tail) for line in lines)
            self.widths[name] = max(len(name), min(longest, _WIDEST_COLUMN))
        return self.widths

    def excess(self) -> int:
        """By how much the columns are wider than the terminal."""
        return sum(self.widths.values()) + GAP * (len(self.widths) - 1) - self.console.width

    def write(self, lines: list[dict[str, Cell]]) -> None:
        if self._headers:
            self._headers, lines = False, [{name: Cell(name, "bold") for name in self.widths}, *lines]
        # Segments, as rich's Table takes 15 times as long, and cuts a later row's cell that is too wide.
        segments = []
        for line in lines:
            *cells, last = (
                Segment(self._padded(name, line[name]), Style.parse(line[name].style)) for name in self.widths
            )
            segments += [part for cell in cells for part in (cell, Segment(" " * GAP))]
            segments += [Segment(last.text.rstrip(), last.style), Segment.line()]
        # Written by us, because rich would end the program with its own status when a pipe closes.
        with self.console.capture() as drawn:
            self.console.print(Segments(segments))
        print(drawn.get(), end="", flush=True)

    def _padded(self, column: str, cell: Cell) -> str:
        width, text = self.widths[column], cell.text + cell.tail
        if self.is_terminal and column in self._cut and len(text) > width:
            text = (
                cell.text[: max(width - len(cell.tail) - 1, 1)]
                + ("…" if self.is_unicode else "~")
                + cell.tail
            )
        return text.rjust(width) if column in self._numbers else text.ljust(width)


def name_cell(text: str) -> Cell:
    """An owner reference can say anything, and must not steer a terminal or split a cell."""
    escaped = re.sub(r"[^!-~]", lambda match: _escape(ord(match[0])), text[:_LONGEST_NAME])
    return Cell(escaped or NONE)


def printable(text: str) -> str:
    """A sentence from the cluster, such as a filesystem's label, that cannot steer a terminal."""
    return re.sub(r"[^ -~]", lambda match: _escape(ord(match[0])), text)


def _escape(code: int) -> str:
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def byte_size(count: int | None, mark: str = "") -> str:
    if count is None:
        return NONE
    amount, unit = float(count), ""
    for larger in ("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"):
        if amount >= 999.5:
            amount, unit = amount / 1024, larger
    return f"{amount:.{1 if unit and amount < 9.95 else 0}f}{unit}{mark}"


def age(since: datetime | None, now: datetime) -> str:
    """Rounded down, so that nothing looks unused for longer than it is."""
    if since is None:
        return NONE
    seconds = max(int((now - since).total_seconds()), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"
