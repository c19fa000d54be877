"""The built-in kinds' fields on the wire, and the parsers that upb makes of them.

A row of `built_in_protobuf.txt` is a name, the version from which it holds (`29.8` for 1.29.8), and then
either a kind's message or a message's fields, in the order of their JSON.

A field is `number:name:type:when`. It has no name if JSON puts its fields in its parent. `when` says when
JSON shows it: always, if it is `set`, or if it is `filled`, which a zero or an empty list is not. With
`|null`, JSON has a null otherwise. A field with the number 0 is only in JSON, and has its value in place of
a type.
"""

import functools
import importlib.resources
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


class Field(NamedTuple):
    number: int
    name: str
    # A scalar, or the fields of a message.
    holds: "str | Message"
    # "", "[]" for a list, or "{}" for a map.
    many: str = ""
    when: str = ""


Message = tuple[Field, ...]
# The names that a reader wants, each with what it wants of that field. None is everything.
Wanted = Mapping[str, "Wanted"] | None

# Of Kubernetes 1: minor and patch.
Version = tuple[int, ...]

NEWEST = (sys.maxsize,)
_SECONDS = Field(1, "seconds", "int64"), Field(2, "nanos", "int32")
# These are scalars in JSON, and messages on the wire.
_WRAPPED: dict[str, Message] = {
    "time": _SECONDS,
    "microtime": _SECONDS,
    "json": (Field(1, "raw", "bytes"),),
    "quantity": (Field(1, "text", "string"),),
    "intorstring": (Field(1, "is_text", "int64"), Field(2, "number", "int32"), Field(3, "text", "string")),
}


def has_kind(name: str) -> bool:
    """Whether any version of Kubernetes has a row for a kind, such as `apps/v1/Deployment`."""
    return name in _table()


def message_of(kind: str, version: Version) -> Message | None:
    """A later version than the table knows gets the latest."""

    @functools.cache
    def message(name: str) -> Message:
        return tuple(field(*each.split(":")) for each in _row(name, version).split())

    def field(number: str, name: str, shape: str, when: str = "") -> Field:
        holds = shape.lstrip("[]{}")
        many = shape.removesuffix(holds)
        return Field(int(number), name, message(holds) if "." in holds else holds, many, when)

    return message(name) if (name := _row(kind, version)) else None


def cut_down(message: Message, wanted: Wanted) -> Message:
    if wanted is None:
        return message
    kept = []
    for field in message:
        if field.name and field.name not in wanted:
            continue
        # What is wanted of a map are its keys, and not the fields of its values.
        if isinstance(field.holds, str) or field.many == "{}":
            kept.append(field)
        elif (holds := cut_down(field.holds, wanted[field.name] if field.name else wanted)) or field.name:
            kept.append(field._replace(holds=holds))
    return tuple(kept)


def merged(root: Message) -> Message:
    """With no lists. Each item is then parsed over the one before, but unknown fields pile up."""
    made: dict[int, Message] = {}

    def one(field: Field) -> Field:
        holds = field.holds if isinstance(field.holds, str) else message(field.holds)
        return Field(field.number, field.name, _pair(holds) if field.many == "{}" else holds)

    def message(fields: Message) -> Message:
        return made.get(id(fields)) or made.setdefault(id(fields), tuple(map(one, fields)))

    return message(root)


def parser_of(root: Message) -> Any:
    """A class of upb's, on which field 3 is `f3`. A map is a list of pairs, so that it keeps its order."""
    # In this edition text must be UTF-8, and a field that is set to zero differs from one that is absent.
    file = descriptor_pb2.FileDescriptorProto(
        name="kind", syntax="editions", edition=descriptor_pb2.EDITION_2023
    )
    names: dict[int, str] = {}
    pairs: list[Message] = []  # Kept, so that no other message gets the id of one.

    def declare(message: Message) -> str:
        if id(message) not in names:
            declared = file.message_type.add(name=names.setdefault(id(message), f"M{len(names)}"))
            for number, _, holds, many, _ in (each for each in message if each.number):
                if many == "{}":
                    pairs.append(holds := _pair(holds))
                elif isinstance(holds, str):
                    holds = _WRAPPED.get(holds, holds)
                field = declared.field.add(name=f"f{number}", number=number, label=3 if many else 1)
                if isinstance(holds, str):
                    field.type = getattr(field, f"TYPE_{holds.upper()}")
                else:
                    field.type, field.type_name = field.TYPE_MESSAGE, declare(holds)
        return names[id(message)]

    name, pool = declare(root), descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def _pair(value: str | Message) -> Message:
    return Field(1, "key", "string"), Field(2, "value", value)


def _row(name: str, version: Version) -> str:
    return next((row for since, row in reversed(_table().get(name, ())) if since <= version), "")


@functools.cache
def _table() -> dict[str, list[tuple[Version, str]]]:
    rows: dict[str, list[tuple[Version, str]]] = {}
    text = importlib.resources.files(__package__).joinpath("built_in_protobuf.txt").read_text("utf-8")
    for name, since, *row in (line.split(" ", 2) for line in text.splitlines()):
        rows.setdefault(name, []).append((tuple(map(int, since.split("."))), "".join(row)))
    return rows
