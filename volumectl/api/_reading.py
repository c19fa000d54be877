"""From plain values to the type that a reader chose."""

import copy
import functools
import typing
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from volumectl.api._errors import DecodeError
from volumectl.api._layout import (
    RECORDS,
    choices_of,
    is_model,
    is_official,
    official_fields,
    shape_of,
    within,
)
from volumectl.api._marks import marks_of
from volumectl.api._model import Model
from volumectl.api._origin import (
    NUMBERS,
    ORIGIN,
    UNDECLARED,
    Document,
    Origin,
    Path,
    note_on_official,
    notes_of,
    value_at,
)
from volumectl.api._scalars import note_raw, parse_duration

T = TypeVar("T")

_SEQUENCES = (list, tuple)


def read_as(kind: type[T], content: Any, document: Document) -> T:
    """`content` as a `kind` that remembers `document`. It takes `content` for its own."""
    if kind is dict and isinstance(content, dict):
        obj: Any = content
    elif is_official(kind):
        obj = read_official(kind, content)
        note_on_official(obj, ORIGIN, document)
    elif isinstance(kind, type) and issubclass(kind, dict) and hasattr(kind, "of"):
        obj = kind(content)
        vars(obj)[ORIGIN] = document
    elif hasattr(kind, "model_validate"):
        obj = read_official(kind, content)
    else:
        obj = convert(content, kind)
        link(obj, document)
    return cast("T", obj)


def convert(content: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(_adapted(content, shape_of(kind)), kind, str_keys=True, dec_hook=read_custom)
    except msgspec.ValidationError as error:
        raise DecodeError(f"does not fit {getattr(kind, '__name__', kind)}: {error}") from None


def read_custom(kind: Any, content: Any) -> Any:
    if not is_official(kind):
        raise NotImplementedError(f"{kind.__name__} is neither a Model nor an official model")
    return read_official(kind, content)


def link(value: Any, origin: Origin) -> None:
    """Tell each model within `value` where it was read from."""
    if isinstance(value, Model):
        # A default that stands in for an absent part has its note already.
        if value.__dict__.setdefault(ORIGIN, origin) is origin:
            for name, wire_name in _linked_fields(type(value)):
                if part := getattr(value, name):
                    link(part, (origin, wire_name))
    elif isinstance(value, _SEQUENCES):
        for index, item in enumerate(value):
            link(item, (origin, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            link(item, (origin, key if type(key) is str else str(msgspec.to_builtins(key))))
    elif isinstance(value, bytes):
        note_raw(value)


@functools.cache
def _linked_fields(kind: type[Model]) -> tuple[tuple[str, str], ...]:
    return tuple(
        (field.name, field.encode_name)
        for field in getattr(shape_of(kind), "fields", ())
        # An instance of a generic class does not show what its parameters stand for.
        if getattr(kind, "__parameters__", ())
        or any(is_model(each) or isinstance(each, inspect.BytesType) for each in within(field.type))
    )


def _adapted(content: Any, shape: inspect.Type) -> Any:
    """Go's habits, in msgspec's terms: null for what is empty, and `1m30s` for a duration."""
    for choice in choices_of(shape):
        if isinstance(content, dict) and isinstance(choice, RECORDS) and _has_tag(content, choice):
            shapes = {field.encode_name: field.type for field in choice.fields}
            return _adapted_items(content, shapes.get)
        if isinstance(content, dict) and isinstance(choice, inspect.DictType):
            return _adapted_items(content, dict.fromkeys(content, choice.value_type).get)
        if isinstance(content, list) and isinstance(choice, inspect.CollectionType):
            return [_adapted(item, choice.item_type) for item in content]
        if isinstance(content, list) and isinstance(choice, inspect.TupleType):
            return [*map(_adapted, content, choice.item_types), *content[len(choice.item_types) :]]
        if isinstance(content, str) and isinstance(choice, inspect.TimeDeltaType):
            return content if (span := parse_duration(content)) is None else span
    return msgspec.Raw(msgspec.json.encode(content)) if isinstance(shape, inspect.RawType) else content


def _adapted_items(content: dict[str, Any], shape_for: Any) -> dict[str, Any]:
    adapted = {}
    for name, item in content.items():
        shape = shape_for(name) or inspect.AnyType()
        if item is not None or any(
            isinstance(each, inspect.AnyType | inspect.NoneType) for each in choices_of(shape)
        ):
            adapted[name] = _adapted(item, shape)
    return adapted


def _has_tag(content: dict[str, Any], shape: Any) -> bool:
    tag = getattr(shape, "tag", None)
    return tag is None or content.get(shape.tag_field, tag) == tag


def read_official(model: Any, content: Any) -> Any:
    try:
        return model.model_validate(content)
    except ValueError as error:
        problems = cast("Any", error).errors()
    if numbers := {each["loc"]: each["input"] for each in problems if _is_number_for_text(each, content)}:
        return _with_quantities(model, content, numbers)
    try:
        if all(problem["type"] == "extra_forbidden" for problem in problems):
            built = model.model_validate(content, extra="ignore")
        else:
            built = _tolerant(model, content)
    except ValueError as error:
        # Pydantic's own message quotes the input, which may be a Secret's.
        first: Any = error.errors()[0] if hasattr(error, "errors") else {"loc": (), "msg": "wrong shape"}
        raise _misfit(model, first["msg"], first["loc"]) from None
    for problem in problems:
        if problem["type"] == "extra_forbidden":
            # A newer server has fields that the official models lack, and a write must not lose them.
            part, (name,) = _holder(built, problem["loc"])
            _add_note(part, UNDECLARED, name, problem["input"])
    return built


def _misfit(model: type, why: str, place: Path) -> DecodeError:
    return DecodeError(f"does not fit {model.__name__}: {why} at `{'.'.join(map(str, place))}`")


def _is_number_for_text(problem: Any, content: Any) -> bool:
    # The place of a union's problem ends in the name of a member, and so leads nowhere.
    return problem["type"] == "string_type" and type(value_at(content, problem["loc"])) in (int, float)


def _with_quantities(model: Any, content: Any, numbers: dict[Path, float]) -> Any:
    """A custom resource keeps `cpu: 1` a number, where an official model holds only text."""
    content = copy.deepcopy(content)
    for place, number in numbers.items():
        value_at(content, place[:-1])[place[-1]] = str(number)
    built = read_official(model, content)
    for place, number in numbers.items():
        part, rest = _holder(built, place)
        if not is_official(type(part)) or "quantity" not in marks_of(part.__class__).get(str(rest[0]), ()):
            raise _misfit(model, "Input should be a valid string", place)
        _add_note(part, NUMBERS, rest, number)
    return built


def _holder(built: Any, place: Path) -> tuple[Any, Path]:
    """The innermost model on the way to a place, and the way on from there."""
    part, found = built, (built, place)
    for depth, step in enumerate(place[:-1], 1):
        if isinstance(part, list | dict):
            part = part[cast("Any", step)]
        else:
            part = getattr(part, official_fields(part.__class__).get(str(step), str(step)))
        if not isinstance(part, list | dict):
            found = part, place[depth:]
    return found


def _add_note(part: Any, note: str, key: object, value: object) -> None:
    note_on_official(part, note, {**notes_of(part).get(note, {}), key: value})


def _tolerant(model: Any, content: Any) -> Any:
    """Build an official model, with None for the required fields that real servers leave out."""
    try:
        return model.model_validate(content, extra="ignore")
    except ValueError as error:
        problems = cast("Any", error).errors()
        if not all(each["type"] == "missing" or (each["loc"] and each["input"] is None) for each in problems):
            raise
    built = model.model_construct(**dict.fromkeys(model.model_fields))
    for wire_name, name in official_fields(model).items():
        if (value := content.get(wire_name)) is not None:
            setattr(built, name, _tolerant_value(model.model_fields[name].annotation, value))
    return built


def _tolerant_value(annotation: Any, value: Any) -> Any:
    if hasattr(annotation, "model_fields"):
        return _tolerant(annotation, value)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is list:
        return [_tolerant_value(arguments[0], item) for item in value]
    if origin is dict and arguments[1] is not Any:
        return {name: _tolerant_value(arguments[1], item) for name, item in value.items() if item is not None}
    if len(arguments) == 2 and arguments[1] is type(None):
        return _tolerant_value(arguments[0], value)
    return value
