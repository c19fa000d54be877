"""What the commands that list things share: their flags, their order, and how they tell of trouble."""

import argparse
import asyncio
import logging
import re
import sys
from collections.abc import Callable, Coroutine, Iterable, Mapping, Set
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any, Generic, TypeVar

from volumectl import ApiError, Client, Error, Selector, Unauthorized, Unstructured, parse_quantity
from volumectl._util.text import one_line
from volumectl.cli._output import R
from volumectl.runtime.internal import Parser

T = TypeVar("T")

# A list with this selector is empty, and fails for the same reasons as a whole one.
NOTHING = Selector(None)
# Objects that belong together change a moment apart, and the state in between is not worth a row.
SETTLE = 0.25
LIVE_PODS = "status.phase!=Succeeded,status.phase!=Failed"
_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION_PART = r"([0-9]{1,6}(?:\.[0-9]{1,6})?)([wdhms])"
_Review = Unstructured.of("authorization.k8s.io/v1", "SelfSubjectAccessReview")


@dataclass(frozen=True, slots=True)
class Sorting(Generic[R]):
    """What a command's rows can be sorted by. The first column is the default."""

    columns: Mapping[str, Callable[[R], Any]]
    # Into an item of -o json.
    paths: Set[str]
    example: str

    @property
    def choices(self) -> str:
        return f"{', '.join(self.columns)}, or a path such as {self.example}"

    def parse(self, text: str) -> Callable[[R], Any]:
        """From a column's name, or from a path written as kubectl takes it."""
        if column := self.columns.get(text.lower().replace("use%", "usage")):
            return column
        path = text.removeprefix("{").removesuffix("}").removeprefix(".")
        if path not in self.paths:
            raise ValueError(f"cannot sort by {text[:80]!r}: choose from {self.choices}")

        def value_at(row: R) -> Any:
            value: Any = row.document()
            for name in path.split("."):
                value = (value or {}).get(name)
            return quantity(value) if path.endswith(".storage") else value

        return value_at


def in_order(rows: Iterable[R], key: Callable[[R], Any]) -> list[R]:
    """Rising, with unknown values first, as kubectl has it. Ties go by namespace and name."""
    return sorted(rows, key=lambda row: ((value := key(row)) is not None, value, row.key))


def quantity(text: str | None) -> Decimal | None:
    try:
        return parse_quantity(text or "")
    except ValueError:
        return None


def parse_duration(text: str) -> timedelta:
    if not re.fullmatch(f"0|(?:{_DURATION_PART}){{1,5}}", text):
        raise ValueError(f"{text[:40]!r} is not a duration such as 90m, 36h, 7d or 1d12h")
    return timedelta(seconds=sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_DURATION_PART, text)))


def add_list_flags(
    parser: Parser, noun: str, sorting: Sorting[R], *, namespace: str, everywhere: str, node: str, unused: str
) -> None:
    """The keywords are the help of the flags whose meaning depends on what is listed."""
    add = parser.add_argument
    add("-n", "--namespace", metavar="NAME", help=namespace)
    add("-A", "--all-namespaces", action="store_true", help=everywhere)
    add(
        "-l",
        "--selector",
        type=_flag(Selector),
        default="",
        metavar="LABELS",
        help=f"select by the {noun}s' labels",
    )
    add("--node", type=_flag(_not_empty), metavar="NAME", help=node)
    add("--unused", nargs="?", const=timedelta(), type=_flag(parse_duration), metavar="DURATION", help=unused)
    add(
        "--sort-by",
        type=_flag(sorting.parse),
        default=next(iter(sorting.columns)),
        metavar="KEY",
        help=f"{sorting.choices}; in rising order",
    )
    add("-w", "--watch", action="store_true", help=f"after the list, print each {noun} again when it changes")
    add("-o", "--output", choices=["json", "yaml", "wide"], metavar="FORMAT", help="json, yaml or wide")
    add("--no-headers", action="store_true", help="leave out the table's first line")
    add_cluster_flags(parser)


def add_cluster_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("--kubeconfig", metavar="FILE", help="default: KUBECONFIG, ~/.kube/config, or the pod's account")
    add("--context", metavar="NAME", help="the kubeconfig context to use")


def run(parser: Parser, work: Coroutine[Any, Any, T]) -> T:
    """Any error of the library ends the program with one line."""
    logging.basicConfig(handlers=[_Notes(parser.prog)])
    try:
        return asyncio.run(work)
    except Unauthorized:
        parser.fail(Error("the server does not accept these credentials: log in again"))
    except Error as error:
        parser.fail(error)


def note(program: str, message: str) -> None:
    print(f"{program}: {one_line(message)}", file=sys.stderr, flush=True)


async def may(client: Client, verb: str, resource: str, namespace: str | None = None) -> bool:
    plural, _, group = resource.partition(".")
    attributes = {"verb": verb, "group": group, "resource": plural, "namespace": namespace or ""}
    try:
        review = await client.create(_Review(spec={"resourceAttributes": attributes}))
    except ApiError:
        return True  # A proxy may refuse the question. The watch itself then tells.
    return bool(review["status"]["allowed"])


def _flag(parse: Callable[[str], T]) -> Callable[[str], T]:
    """argparse hides the message of a ValueError."""

    def checked(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("the name is empty")
    return text


class _Notes(logging.Handler):
    """Shows the library's warnings, such as that a watch broke."""

    def __init__(self, program: str) -> None:
        super().__init__(logging.WARNING)
        self._program = program

    def emit(self, record: logging.LogRecord) -> None:
        note(self._program, record.getMessage())
