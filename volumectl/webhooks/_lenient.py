"""Reads an object that the server holds, though it lacks required fields or breaks a constraint.

A stored object can be older than a constraint. And an apply through a new version has the server convert the
object with the applier's earlier fields taken out. To fail would refuse that apply, every list of the kind,
or the write that mends or deletes the object. So a missing field is empty, as it would be in Go.
"""

import contextlib
import enum
import types
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from volumectl.api import DecodeError
from volumectl.api.internal import ABSENT, codec, convert

_EMPTY: tuple[object, ...] = ("", 0, False, {}, [], "0s", "1970-01-01T00:00:00Z")


def read_leniently(kind: type, data: bytes) -> object:
    """Still raises `DecodeError` for a value of the wrong type."""
    try:
        return codec.decoder_for(kind)(data)
    except DecodeError:
        return _part(kind, codec.decode(data))


def _part(annotation: Any, content: Any) -> Any:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _part(parts[0], content)
    if origin in (Union, types.UnionType):
        for part in parts[:-1]:
            with contextlib.suppress(DecodeError):
                return _part(part, content)
        return _part(parts[-1], content)
    if isinstance(origin or annotation, msgspec.StructMeta) and (content is ABSENT or type(content) is dict):
        return _model(annotation, {} if content is ABSENT else content)
    if origin is list and type(content) is list:
        return [_part(parts[0], each) for each in content]
    if origin is dict and type(content) is dict:
        return {name: _part(parts[1], each) for name, each in content.items()}
    if content is ABSENT:
        return _empty(annotation)
    choices = _choices(annotation)
    is_former_choice = content not in choices and type(content) in map(type, choices)
    return content if is_former_choice else convert(content, annotation)


def _choices(annotation: Any) -> list[Any]:
    if isinstance(annotation, enum.EnumType):
        return [each.value for each in list[enum.Enum](annotation)]
    return list(get_args(annotation)) if get_origin(annotation) is Literal else []


def _model(annotation: Any, content: dict[str, Any]) -> Any:
    kind = get_origin(annotation) or annotation
    config = kind.__struct_config__
    if content.get(config.tag_field, config.tag) != config.tag:
        raise DecodeError(f"does not fit {kind.__name__}: its {config.tag_field} differs")
    fields = [
        each for each in msgspec.structs.fields(annotation) if each.required or each.encode_name in content
    ]
    values = {each.name: _part(each.type, content.get(each.encode_name, ABSENT)) for each in fields}
    try:
        return kind(**values)
    except (ValueError, TypeError) as error:
        raise DecodeError(f"does not fit {kind.__name__}: {error}") from None


def _empty(annotation: Any) -> Any:
    for content in (*_choices(annotation), *_EMPTY):
        with contextlib.suppress(DecodeError):
            return convert(content, annotation)
    raise DecodeError(f"lacks a field of the type {annotation}, which has no empty value")
