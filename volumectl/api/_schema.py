"""Structural OpenAPI schemas from type annotations."""

import ast
import enum
import functools
import inspect
import itertools
import textwrap
import types
import typing
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, Literal

import msgspec

from volumectl.api._conditions import Condition
from volumectl.api._layout import is_official
from volumectl.api._official_schema import FREE_FORM, SCALARS, Schema, int_or_string, official_schema
from volumectl.api._scalars import DURATION
from volumectl.api._writing import to_json

_SCALARS = SCALARS | {timedelta: {"type": "string", "pattern": DURATION}, Any: FREE_FORM}
_LENGTHS = {"string": "Length", "array": "Items", "object": "Properties"}


@dataclass(frozen=True, slots=True)
class Rule:
    """A CEL expression that the server holds a value to, and what it tells a user who breaks it.

    Put it in `Annotated[...]` for a field, or in the class keyword `rules=[...]` for a whole model.
    """

    expression: str
    message: str


@dataclass(frozen=True, slots=True, init=False)
class ListKeys:
    """In `Annotated[list[...], ListKeys("name")]`: the JSON fields that tell the items apart.

    The server refuses duplicates, and merges the list item by item on apply. With no field, the list
    is a set of scalars.
    """

    fields: tuple[str, ...]

    def __init__(self, *fields: str) -> None:
        object.__setattr__(self, "fields", fields)


def schema_of(annotation: Any, within: tuple[type, ...] = ()) -> Schema:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        schema = schema_of(arguments[0], within)
        declared: Schema = {}
        for note in arguments[1:]:
            _annotate(schema, note, declared)
        return schema
    if origin in (typing.Union, types.UnionType):
        return _union([each for each in arguments if each not in (type(None), msgspec.UnsetType)], within)
    if origin is Literal:
        return _enum([each for each in arguments if each is not None])
    if origin is list:
        schema = {"type": "array", "items": _item_schema(arguments[0], within)}
        if arguments[0] is Condition:
            _annotate(schema, ListKeys("type"), {})
        return schema
    if origin is dict and arguments[1] is Any:
        return {"type": "object", **FREE_FORM}
    if origin is dict:
        return {"type": "object", "additionalProperties": _item_schema(arguments[1], within)}
    if annotation in _SCALARS:
        return dict(_SCALARS[annotation])
    if isinstance(annotation, enum.EnumType):
        return _enum([member.value for member in annotation])  # type: ignore[var-annotated]
    if isinstance(annotation, msgspec.StructMeta):
        return model_schema(annotation, within)
    if is_official(annotation):
        return official_schema(annotation)
    raise TypeError(f"a CRD schema cannot express {annotation!r}")


def model_schema(model: Any, within: tuple[type, ...] = (), *, skip: str = "") -> Schema:
    if model in within:
        raise TypeError(f"a CRD schema cannot express {model.__name__}, which contains itself")
    config = model.__struct_config__
    if config.array_like:
        raise TypeError(f"a CRD schema cannot express {model.__name__}, which is array_like")
    properties = {config.tag_field: _enum([config.tag])} if config.tag_field else {}
    required, descriptions = [], _field_docstrings(model)
    for field in msgspec.structs.fields(model):
        if field.name == skip:
            continue
        try:
            schema = properties[field.encode_name] = schema_of(field.type, (*within, model))
        except TypeError as error:
            raise TypeError(f"{model.__name__}.{field.name}: {error}") from None
        if field.name in descriptions:
            schema["description"] = descriptions[field.name]
        if field.default is not None and _takes_none(field.type):
            # Absent means the default here, so None needs a value of its own.
            _allow_null(schema)
        if field.required:
            required.append(field.encode_name)
        elif field.default not in (msgspec.NODEFAULT, msgspec.UNSET, None, ""):
            schema["default"] = to_json(field.default)
    whole: Schema = {"type": "object", "properties": properties}
    if model.__doc__:
        whole = {"description": _reflow(model.__doc__), **whole}
    if required:
        whole["required"] = required
    for base in reversed(model.__mro__):
        for rule in vars(base).get("_rules", ()):
            _annotate(whole, rule, {})
    return whole


def _item_schema(annotation: Any, within: tuple[type, ...]) -> Schema:
    schema = schema_of(annotation, within)
    if _takes_none(annotation):
        _allow_null(schema)
    return schema


def _takes_none(annotation: Any) -> bool:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (Annotated, typing.Union, types.UnionType, Literal):
        return any(map(_takes_none, arguments[:1] if origin is Annotated else arguments))
    return annotation in (None, type(None), Any)


def _allow_null(schema: Schema) -> None:
    schema["nullable"] = True
    if "enum" in schema:
        schema["enum"] = [*schema["enum"], None]


def _enum(values: list[Any]) -> Schema:
    return {**_union(list({type(each) for each in values}), ()), "enum": values}


def _union(choices: list[Any], within: tuple[type, ...]) -> Schema:
    if len(choices) == 1:
        return schema_of(choices[0], within)
    if set(choices) == {int, str}:
        return int_or_string()
    raise TypeError("a CRD schema allows no union but `int | str` and `X | None`")


def _annotate(schema: Schema, note: object, declared: Schema) -> None:
    """`declared` gathers what the notes of one annotation have said."""

    def declare(settings: Schema) -> None:
        for name, value in settings.items():
            if declared.setdefault(name, value) != value:
                raise TypeError(f"{name} is declared twice, as {declared[name]!r} and as {value!r}")
        schema.update(settings)

    if isinstance(note, Rule):
        rule = {"rule": note.expression, "message": note.message}
        schema.setdefault("x-kubernetes-validations", []).append(rule)
    elif isinstance(note, ListKeys):
        declare({"x-kubernetes-list-type": "map" if note.fields else "set"})
        declare({"x-kubernetes-list-map-keys": list(note.fields)} if note.fields else {})
    elif isinstance(note, msgspec.Meta):
        length = _LENGTHS.get(schema.get("type", ""), "Length")
        limits = {
            "description": note.description,
            "pattern": note.pattern,
            "minimum": note.ge if note.gt is None else note.gt,
            "maximum": note.le if note.lt is None else note.lt,
            "exclusiveMinimum": note.gt is not None or None,
            "exclusiveMaximum": note.lt is not None or None,
            "multipleOf": note.multiple_of,
            f"min{length}": note.min_length,
            f"max{length}": note.max_length,
        }
        declare({name: value for name, value in limits.items() if value is not None})
        extra = dict(note.extra_json_schema or {})
        if rules := extra.pop("x-kubernetes-validations", None):
            schema.setdefault("x-kubernetes-validations", []).extend(rules)
        declare(extra)


@functools.lru_cache(maxsize=512)  # Finding one class parses its whole module.
def _field_docstrings(model: type) -> dict[str, str]:
    """The strings that follow fields in the class body, which Python itself throws away."""
    found = {}
    for base in reversed(model.__mro__):
        try:
            definition = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0]
        except (OSError, TypeError, SyntaxError):
            continue
        for pair in itertools.pairwise(getattr(definition, "body", ())):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = _reflow(text)
    return found


def _reflow(docstring: str) -> str:
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in inspect.cleandoc(docstring).split("\n\n"))
