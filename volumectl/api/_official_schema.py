"""The CRD schema of an official model, from its annotations and its marks.

The schema takes what the built-in kind takes, so that a part of a Deployment can be pasted into a custom
resource. Two things depend on the whole CRD, and `fitted` settles them last: how many descriptions there is
room for, and which quantities a rule needs to see.
"""

import json
import re
import types
import typing
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

from volumectl.api._layout import is_official, official_fields
from volumectl.api._marks import marks_of
from volumectl.api._quantity import QUANTITY_LIMITS

Schema = dict[str, Any]

FREE_FORM: Schema = {"x-kubernetes-preserve-unknown-fields": True}
SCALARS: dict[object, Schema] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer", "format": "int64"},
    float: {"type": "number"},
    bytes: {"type": "string", "format": "byte"},
    datetime: {"type": "string", "format": "date-time"},
}
# No type of a CRD takes both `500m` and `0.5`. So a quantity has none, and limits that no map, list or
# boolean can meet.
_QUANTITY: Schema = {
    **FREE_FORM,
    **QUANTITY_LIMITS,
    "minProperties": 1,
    "maxProperties": 0,
    "minItems": 1,
    "maxItems": 0,
}
_SENTENCE_END = re.compile(r"(?<=\.)(?<!e\.g\.)(?<!i\.e\.)\s")


class _Borrowed(str):
    """A description from an official model. Unlike the user's own, it may be dropped."""


def int_or_string() -> Schema:
    return {"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": True}


def official_schema(model: Any, within: tuple[type, ...] = ()) -> Schema:
    if model in within:
        return {"type": "object", **FREE_FORM}
    marks, properties, required = marks_of(model), {}, []
    for wire_name, name in official_fields(model).items():
        field = model.model_fields[name]
        schema = properties[wire_name] = _schema(field.annotation, marks.get(wire_name, ()), (*within, model))
        _say_how_it_merges(schema, marks.get(wire_name, ()))
        if field.description:
            schema["description"] = _Borrowed(_SENTENCE_END.split(field.description, maxsplit=1)[0])
        if field.is_required():
            required.append(wire_name)
    # A model with no fields stands for JSON of any shape.
    whole: Schema = {"type": "object", **({"properties": properties} if properties else FREE_FORM)}
    _say_how_it_merges(whole, marks.get(".", ()))
    return whole | ({"required": required} if required else {})


def _schema(annotation: Any, marks: Sequence[str], within: tuple[type, ...]) -> Schema:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return _schema(arguments[0], marks, within)
    if origin in (typing.Union, types.UnionType):
        return _either([_schema(each, marks, within) for each in arguments if each is not type(None)])
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0], marks, within)}
    if origin is dict and arguments[1] is Any:
        return {"type": "object", **FREE_FORM}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1], marks, within)}
    if is_official(annotation):
        return official_schema(annotation, within)
    if "quantity" in marks:
        return {**_QUANTITY, "not": {"enum": [True, False]}}
    return SCALARS.get(annotation, FREE_FORM) | ({"format": "int32"} if "int32" in marks else {})


def _either(choices: list[Schema]) -> Schema:
    kinds = {choice.get("type") for choice in choices}
    if len(choices) == 1:
        return choices[0]
    if kinds == {"integer", "string"}:
        return int_or_string()
    if kinds == {"integer", "number"}:
        return dict(SCALARS[float])
    return dict(SCALARS[bytes] if SCALARS[bytes] in choices else FREE_FORM)


def _say_how_it_merges(schema: Schema, marks: Sequence[str]) -> None:
    for mark in {"atomic", "granular"}.intersection(marks):
        if schema.get("type") == "object":
            schema["x-kubernetes-map-type"] = mark
    if "set" in marks:
        schema["x-kubernetes-list-type"] = "set"
    keys = {name: default for _, name, *default in (m.split(":", 2) for m in marks if m.startswith("key:"))}
    if not keys:
        return
    # A CRD's list keys must always be there. Where a part of one is optional, the list is replaced whole.
    item = schema["items"]
    optional = [
        name for name, default in keys.items() if not default and name not in item.get("required", ())
    ]
    if optional and len(keys) > 1:
        return
    if optional:
        item["required"] = [*item.get("required", ()), *optional]
    schema |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}
    for name, default in keys.items():
        if default:
            item["properties"][name]["default"] = json.loads(default[0])


def fitted(schema: Schema, levels: int, name: str = "", ruled: frozenset[str] = frozenset()) -> Schema:
    """A copy with only the first `levels` of borrowed descriptions, in which rules see what they name."""
    schema = dict(schema)
    for rule in schema.get("x-kubernetes-validations", ()):
        ruled = ruled.union(re.findall(r"\w+", rule["rule"]), [name])
    if isinstance(schema.get("description"), _Borrowed):
        description = str.__str__(schema.pop("description"))
        schema |= {"description": description} if levels > 0 else {}
        levels -= 1
    if name in ruled and _QUANTITY.items() <= schema.items():
        # CEL is blind to a field with no type.
        kept = {key: value for key, value in schema.items() if key not in (*_QUANTITY, "not")}
        return int_or_string() | QUANTITY_LIMITS | kept
    for key in {"items", "additionalProperties"}.intersection(schema):
        schema[key] = fitted(schema[key], levels, name, ruled)
    if "properties" in schema:
        schema["properties"] = {
            field: fitted(part, levels, field, ruled) for field, part in schema["properties"].items()
        }
    return schema
