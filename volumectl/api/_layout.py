"""What each class declares, worked out once."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, get_origin

import msgspec
from msgspec import inspect

from volumectl.api._model import Model

RECORDS = (inspect.StructType, inspect.DataclassType, inspect.TypedDictType)
_AS_IN_JSON = (
    *(inspect.AnyType, inspect.NoneType, inspect.BoolType, inspect.IntType, inspect.StrType),
    *(inspect.LiteralType, inspect.EnumType, inspect.CustomType, inspect.UnionType),
    *(inspect.ListType, inspect.VarTupleType, inspect.TupleType, inspect.DictType),
)


class Field(NamedTuple):
    name: str
    wire_name: str
    default: Any
    factory: Any


@functools.lru_cache(maxsize=4096)
def fields_of(kind: type[msgspec.Struct]) -> tuple[Field, ...]:
    """Needs no annotation, so it works for a class whose types cannot be looked up."""
    names, defaults = kind.__struct_fields__, kind.__struct_defaults__
    defaults = (msgspec.NODEFAULT,) * (len(names) - len(defaults)) + defaults
    return tuple(
        Field(name, wire_name, default, getattr(default, "factory", None))
        for name, wire_name, default in zip(names, kind.__struct_encode_fields__, defaults, strict=True)
    )


def is_official(kind: type) -> bool:
    return hasattr(kind, "attribute_map") and hasattr(kind, "model_validate")


@functools.lru_cache(maxsize=4096)
def official_fields(kind: Any) -> Mapping[str, str]:
    """Where a model keeps each field, by its name in JSON. `attribute_map` says `_from` for `var_from`."""
    fields = getattr(kind, "model_fields", {})
    return {field.serialization_alias or field.alias or name: name for name, field in fields.items()}


@functools.lru_cache(maxsize=4096)
def shape_of(kind: Any) -> inspect.Type:
    return inspect.type_info(kind)


def choices_of(shape: inspect.Type) -> Iterator[inspect.Type]:
    """The members of a union, or the type itself, with no annotations around them."""
    if isinstance(shape, inspect.Metadata):
        yield from choices_of(shape.type)
    elif isinstance(shape, inspect.UnionType):
        for each in shape.types:
            yield from choices_of(each)
    else:
        yield shape


def within(shape: inspect.Type) -> Iterator[inspect.Type]:
    """The type, and what its lists and maps hold, down to the next class."""
    for choice in choices_of(shape):
        yield choice
        if isinstance(choice, inspect.CollectionType):
            yield from within(choice.item_type)
        elif isinstance(choice, inspect.DictType):
            yield from within(choice.value_type)
        elif isinstance(choice, inspect.TupleType):
            for each in choice.item_types:
                yield from within(each)


def is_model(shape: inspect.Type) -> bool:
    return isinstance(shape, inspect.StructType) and issubclass(get_origin(shape.cls) or shape.cls, Model)


@functools.lru_cache(maxsize=4096)
def reworded_fields(kind: type[Model]) -> Mapping[str, Any]:
    """The annotations of the fields that a read and a write would not give back letter for letter."""
    shapes = {field.name: field.type for field in getattr(shape_of(kind), "fields", ())}
    return {
        field.name: field.type
        for field in msgspec.structs.fields(kind)
        if not all(isinstance(each, _AS_IN_JSON) or is_model(each) for each in within(shapes[field.name]))
    }


def part_at(value: Any, path: tuple[str | int, ...]) -> Any:
    """The part of a typed value that a path of JSON names leads to, or None."""
    for step in path:
        if isinstance(value, Mapping):
            value = value.get(step)
            continue
        if isinstance(value, msgspec.Struct):
            names: Mapping[str, str] = {field.wire_name: field.name for field in fields_of(type(value))}
        else:
            names = official_fields(value.__class__)
        value = getattr(value, names[step]) if isinstance(step, str) and step in names else None
    return value
