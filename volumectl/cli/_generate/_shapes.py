"""From OpenAPI schemas to records, each of which becomes a class.

A stored object need not satisfy today's schema: it may be older than a `required`, an `enum` or a limit, and
Go takes patterns and times that Python does not. So a type says only which kind of JSON value is there, every
field has a default, and the rest of the schema is the server's to check. A default is never sent, as a
`Model` knows which fields were set.
"""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import msgspec

from volumectl import Error
from volumectl.cli._generate._input import Crd, Version

# Reading and writing an object recurse at each level, and must stay within Python's stack.
_MAX_DEPTH = 64
# The step from a list or a map to what it holds. No field has this name, as `_UNNAMEABLE` shows.
EACH = '"each"'
# msgspec refuses these in the name of a field.
_UNNAMEABLE = re.compile(r'["\\\x00-\x1f]')
_SCALARS: dict[str, tuple[str, tuple[type, ...]]] = {
    "string": ("str", (str,)),
    "integer": ("int", (int,)),
    # A float alone would round a large whole number.
    "number": ("int | float", (int, float)),
    "boolean": ("bool", (bool,)),
    "int-or-string": ("int | str", (int, str)),
}
_TEXT = {"type": "string"}
_TEXT_MAP = {"type": "object", "additionalProperties": _TEXT}
_EMBEDDED_METADATA: dict[str, Any] = {
    "type": "object",
    "properties": {"name": _TEXT, "namespace": _TEXT, "labels": _TEXT_MAP, "annotations": _TEXT_MAP},
}


class _Schema(msgspec.Struct, rename="camel"):
    """One level of a schema. Those below it are checked in their turn, so that an error has a path."""

    type: Literal["object", "array", "string", "integer", "number", "boolean", ""] = ""
    description: str = ""
    format: str = ""
    default: Any = None
    enum: list[Any] = []
    nullable: bool = False
    required: list[str] = []
    properties: dict[Any, Any] = {}
    additional_properties: dict[str, Any] | bool = False
    items: dict[str, Any] = {}
    min_items: int | float = 0
    min_properties: int | float = 0
    int_or_string: bool = msgspec.field(default=False, name="x-kubernetes-int-or-string")
    embedded: bool = msgspec.field(default=False, name="x-kubernetes-embedded-resource")
    keeps_unknown: bool = msgspec.field(default=False, name="x-kubernetes-preserve-unknown-fields")

    def __post_init__(self) -> None:
        # To the server 7.0 is an integer.
        if self.json_type != "number" and isinstance(self.default, float) and self.default.is_integer():
            self.default = int(self.default)

    @property
    def json_type(self) -> str:
        return "int-or-string" if self.int_or_string else self.type

    @property
    def element(self) -> dict[str, Any] | None:
        """The schema of what a list or a map holds."""
        if self.type == "array":
            return self.items
        is_map = self.type == "object" and not self.properties
        return self.additional_properties if is_map and isinstance(self.additional_properties, dict) else None


class Place(NamedTuple):
    """Where a schema is: in which version of which CRD, and under which fields."""

    crd: str
    version: str
    steps: tuple[str, ...] = ()

    def down(self, step: str) -> "Place":
        return self._replace(steps=(*self.steps, step))

    @property
    def path(self) -> str:
        return "".join("[*]" if step == EACH else f".{step}" for step in self.steps).removeprefix(".")

    def error(self, why: str) -> Error:
        return Error(
            f"the schema of {self.crd} {self.version} {why[:300]}, at {self.path[:300] or 'its root'}"
        )


class Empty(NamedTuple):
    """A default that is made anew for each object: a `list`, a `dict`, or with `{}` the field's record."""

    factory: str


@dataclass(frozen=True, slots=True)
class Type:
    # An annotation, with `{}` for the name of `record`.
    template: str
    record: "Record | None" = None

    def within(self, template: str) -> "Type":
        return replace(self, template=template.format(self.template))

    def or_none(self) -> "Type":
        return self if self.template == "Any" or self.template.endswith("None") else self.within("{} | None")


@dataclass(frozen=True, slots=True)
class Field:
    wire_name: str
    type: Type
    default: Empty | str | int | float | None
    text: str


@dataclass(frozen=True, slots=True)
class Body:
    fields: tuple[Field, ...]
    # The names that no field can have. A model carries them along, as it does all that it lacks.
    undeclared: tuple[str, ...]


@dataclass(eq=False, slots=True)
class Record:
    """A nested object, and every place that has an equal one."""

    body: Body
    places: list[Place] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Kind:
    crd: Crd
    version: Version
    body: Body
    text: str


def shapes_of(crds: Iterable[Crd]) -> tuple[list[Kind], list[Record]]:
    """Each served version, and the records in them. A record comes after those that it holds."""
    walk = _Walk()
    kinds = [walk.kind(crd, version) for crd in crds for version in crd.served]
    return kinds, list(walk.records.values())


class _Walk:
    def __init__(self) -> None:
        self.records: dict[Body, Record] = {}

    def kind(self, crd: Crd, version: Version) -> Kind:
        place = Place(crd.name, version.name)
        schema = _schema(version.schema and version.schema.root, place)
        if schema.keeps_unknown or not schema.type:
            schema.properties = {"spec": {}, "status": {}, **schema.properties}
        ours = ("apiVersion", "kind", "metadata")
        schema.properties = {name: each for name, each in schema.properties.items() if name not in ours}
        warning = f"Deprecated. {version.deprecation_warning or ''}" if version.deprecated else ""
        return Kind(crd, version, self._body(schema, place), _paragraphs(schema.description, warning))

    def _body(self, schema: _Schema, place: Place) -> Body:
        properties = {}
        for name, each in schema.properties.items():
            if type(name) not in (str, int):
                raise place.error(f"has a field whose name YAML reads as {name}: put it in quotes")
            properties[str(name)] = each
        names, required = sorted(properties), set(schema.required)
        fields = [
            self._field(properties[name], name in required, place.down(name))
            for name in names
            if not _UNNAMEABLE.search(name)
        ]
        return Body(tuple(fields), tuple(filter(_UNNAMEABLE.search, names)))

    def _field(self, content: Any, required: bool, place: Place) -> Field:
        schema = _schema(content, place)
        annotation = self._type(schema, place)
        default: Empty | str | int | float | None
        if _has_plain_default(schema):
            default = schema.default
        elif required or _reads_well_empty(schema, place):
            default = _empty(schema, annotation)
        else:
            default, annotation = None, annotation.or_none()
        return Field(place.steps[-1], annotation, default, _text(schema, required, place))

    def _type(self, schema: _Schema, place: Place) -> Type:
        if schema.json_type in _SCALARS:
            found = Type(_SCALARS[schema.json_type][0])
        elif schema.element is not None:
            element = self._type(_schema(schema.element, place.down(EACH)), place.down(EACH))
            found = element.within("list[{}]" if schema.type == "array" else "dict[str, {}]")
        elif schema.type == "object" and schema.properties:
            if schema.embedded:
                schema.properties = _with_implied_fields(schema.properties)
            body = self._body(schema, place)
            record = self.records.setdefault(body, Record(body))
            record.places.append(place)
            found = Type("{}", record)
        else:
            found = Type("dict[str, Any]" if schema.type else "Any")
        return found.or_none() if schema.nullable else found


def _schema(content: Any, place: Place) -> _Schema:
    if len(place.steps) > _MAX_DEPTH:
        raise place.error(f"is nested more than {_MAX_DEPTH} levels deep")
    if isinstance(content, dict):
        content = {name: value for name, value in content.items() if value is not None}
    try:
        return msgspec.convert({} if content is None else content, _Schema)
    except msgspec.ValidationError as error:
        raise place.error(f"is malformed ({error})") from None


def _with_implied_fields(properties: dict[Any, Any]) -> dict[Any, Any]:
    """The server keeps these in an embedded resource, though its schema need not list them."""
    match properties:
        case {"metadata": {"properties": dict(listed)} as metadata}:
            metadata = {**metadata, "properties": listed | _EMBEDDED_METADATA["properties"]}
        case _:
            metadata = _EMBEDDED_METADATA
    return {"apiVersion": _TEXT, "kind": _TEXT, **properties, "metadata": metadata}


def _has_plain_default(schema: _Schema) -> bool:
    value = schema.default
    if schema.json_type not in _SCALARS or type(value) not in _SCALARS[schema.json_type][1]:
        return False
    return isinstance(value, str) or (abs(value) < 2**63 and math.isfinite(value))


def _reads_well_empty(schema: _Schema, place: Place) -> bool:
    """Whether an optional field can do without None, which would be the only way to remove it."""
    if schema.element is not None:
        return not (schema.min_items or schema.min_properties)
    return place.steps in (("spec",), ("status",)) and schema.type == "object"


def _empty(schema: _Schema, annotation: Type) -> Empty | str | int | float | None:
    if schema.json_type in _SCALARS:
        zero: str | int = _SCALARS[schema.json_type][1][0]()
        return zero
    factory = re.match(r"list|dict|\{\}", annotation.template)
    return Empty(factory[0]) if factory else None


def _text(schema: _Schema, required: bool, place: Place) -> str:
    """The description, and what else the schema says that the type does not."""
    element = _schema(schema.element, place.down(EACH)) if schema.element else schema
    facts = ["Required."] if required else []
    try:
        if element.enum:
            facts.append(f"{'One' if element is schema else 'Any'} of {_json(element.enum)[1:-1]}.")
        if schema.default is not None and not _has_plain_default(schema):
            facts.append(f"The server's default is {_json(schema.default)}.")
    except (ValueError, TypeError, RecursionError):
        raise place.error("has an enum or a default that JSON cannot hold") from None
    if element.type == "string" and element.format:
        facts.append(f"Format: {element.format}.")
    return _paragraphs(schema.description or element.description, " ".join(facts))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, allow_nan=False)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text.strip() for text in texts if text.strip())
