"""From a protobuf message to the JSON that the server would have sent for it.

upb parses in C, but each field is then fetched from Python, which is where the time goes. So a type gets
only the fields that it declares, by code that is written out for them, as `dataclasses` writes an `__init__`.
"""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import inspect

from volumectl.api._codec import encode, is_view
from volumectl.api._layout import RECORDS, shape_of, within
from volumectl.api._protobuf_table import Field, Message, Wanted, parser_of

_YEAR_10000, _400_YEARS = 253_402_300_800, 146_097 * 86_400


def wanted_by(kind: Any) -> Wanted:
    return _wanted(shape_of(kind), ()) if is_view(kind) else None


def _wanted(shape: inspect.Type, outer: tuple[type, ...]) -> Wanted:
    """Only a plain record, or a list of them, is sure to ignore the fields that it does not declare."""
    match [each for each in within(shape) if not isinstance(each, inspect.NoneType | inspect.CollectionType)]:
        case [record] if isinstance(record, RECORDS) and record.cls not in outer and not _is_strict(record):
            return {each.encode_name: _wanted(each.type, (*outer, record.cls)) for each in record.fields}
    return None


def _is_strict(record: inspect.Type) -> bool:
    return any(getattr(record, each, None) for each in ("forbid_unknown_fields", "tag_field", "array_like"))


def converter_of(message: Message, first: dict[str, str]) -> Callable[[bytes], bytes]:
    """`first` are fields to begin each object with."""
    scope: dict[str, Any] = {"time": _time, "microtime": _microtime, "Raw": msgspec.Raw}
    names: dict[int, str] = {}

    def function_of(message: Message) -> str:
        if id(message) not in names:
            name = names[id(message)] = f"read{len(names)}"
            body = [line for field in message for line in statements(field)]
            has = ["has = m.HasField"] * any("has(" in line for line in body)
            exec("\n ".join([f"def {name}(m, d):", *has, *body, "return d"]), scope)
        return names[id(message)]

    def value(holds: str | Message, of: str) -> str:
        return (
            _SCALARS.get(holds, "{0}").format(of)
            if isinstance(holds, str)
            else f"{function_of(holds)}({of}, {{}})"
        )

    def statements(field: Field) -> Iterator[str]:
        number, name, holds, many, when = field
        source = f"m.f{number}"
        if not number:
            yield f"d[{name!r}] = {holds!r}"
        elif not name:
            assert not isinstance(holds, str)
            yield f"{function_of(holds)}({source}, d)"
        elif many == "[]":
            yield f"if v := {source}: d[{name!r}] = [{value(holds, 'e')} for e in v[:]]"
        elif many == "{}":
            yield f"if v := {source}: d[{name!r}] = {{e.f1: {value(holds, 'e.f2')} for e in v[:]}}"
        elif when.startswith("filled"):
            yield f"if v := {value(holds, source)}: d[{name!r}] = v"
        else:
            yield f"if has('f{number}'): " * bool(when) + f"d[{name!r}] = {value(holds, source)}"
        if when.endswith("|null"):
            yield f"else: d[{name!r}] = None"

    read, parse = scope[function_of(message)], parser_of(message).FromString
    return lambda data: encode(read(parse(data), first.copy()))


# msgspec turns bytes into base64, as Go does.
_SCALARS = {
    "time": "time({0})",
    "microtime": "microtime({0})",
    "json": "Raw({0}.f1 or b'null')",
    "quantity": "{0}.f1",
    "intorstring": "(s.f3 if (s := {0}).f1 else s.f2)",
}


def _time(message: Any) -> datetime | str | None:
    """msgspec spells a datetime as Go does, and sooner than Python would."""
    seconds = message.f1
    return datetime.fromtimestamp(seconds, UTC) if 0 < seconds < _YEAR_10000 else _spelled(message, "")


def _microtime(message: Any) -> str | None:
    return _spelled(message, f".{message.f2 // 1000:06}")


def _spelled(message: Any, fraction: str) -> str | None:
    """Go's zero time is a message with no fields."""
    if not message.HasField("f1"):
        return None
    # Go takes any year, and the calendar repeats.
    cycles, rest = divmod(message.f1, _400_YEARS)
    moment = datetime.fromtimestamp(rest, UTC)
    year = moment.year + 400 * cycles
    return f"{'-' * (year < 0)}{abs(year):04}-{moment:%m-%dT%H:%M:%S}{fraction}Z"
