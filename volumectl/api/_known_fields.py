"""Which fields a kind has, as far as that is known with no server.

It tells a mistyped name from a field that only an older server lacks. Built-in kinds are in a table that
is generated from the official models, as importing those takes a second and 30 MB.
"""

import difflib
import functools
import importlib.resources
import logging
from collections.abc import Mapping
from typing import Any

from msgspec import inspect

from volumectl.api._crd import definition_of
from volumectl.api._layout import RECORDS, is_official, shape_of, within
from volumectl.api._object import resource_of
from volumectl.api._origin import Path

logger = logging.getLogger("volumectl.api")

# The name of a row of the table, with a `*` in front for each map around it; one of msgspec's types; or
# None for what is free-form or unknown.
_Schema = str | inspect.Type | None


def has_field(kind: type, path: Path) -> bool | None:
    """None if the schema does not say."""
    schema = _schema_of(kind)
    for step in path:
        if isinstance(step, str):
            if (fields := _fields(schema)) is None:
                return None
            if step not in fields and "*" not in fields:
                return False
            schema = fields.get(step, fields.get("*"))
    return True


def check_view(kind: Any) -> None:
    """Refuse a name that differs from a field's only in case, and warn of one that is not there at all."""
    if hasattr(kind, "__struct_fields__") and hasattr(kind, "_resource") and kind is not definition_of(kind):
        _check(shape_of(kind), _schema_of(kind), set())


def _check(shape: inspect.Type, schema: _Schema, seen: set[tuple[type, frozenset[str]]]) -> None:
    if (fields := _fields(schema)) is None:
        return
    for record in within(shape):
        if isinstance(record, inspect.DictType) and (fields := _fields(fields.get("*"))) is None:
            return
        if not isinstance(record, RECORDS) or "*" in fields or (record.cls, frozenset(fields)) in seen:
            continue
        seen.add((record.cls, frozenset(fields)))
        for field in record.fields:
            if field.encode_name in fields:
                _check(field.type, fields[field.encode_name], seen)
            elif not record.cls.__module__.startswith("volumectl."):
                _complain(f"{record.cls.__name__}.{field.name}", field.encode_name, fields)


def _complain(declared: str, name: str, fields: Mapping[str, _Schema]) -> None:
    for real in fields:
        if real.lower() == name.lower().replace("_", ""):
            raise TypeError(
                f'{declared} is {name!r} in JSON, but the field is {real!r}: add field(name="{real}")'
            )
    hint = "".join(f" (is it {each!r}?)" for each in difflib.get_close_matches(name, fields, 1))
    logger.warning("%s stands for %r, which is no known field of its kind%s", declared, name, hint)


@functools.lru_cache(maxsize=1024)
def _schema_of(kind: type) -> _Schema:
    if not is_official(kind) and (definition := definition_of(kind)):
        return shape_of(definition)
    resource = resource_of(kind)
    return _table().get(f"{resource.api_version}/{resource.kind}")


def _fields(schema: _Schema) -> Mapping[str, _Schema] | None:
    if isinstance(schema, str):
        return {"*": schema[1:] or None} if schema.startswith("*") else _row(schema)
    for shape in within(schema) if schema else ():
        if isinstance(shape, inspect.DictType):
            return {"*": shape.value_type}
        if isinstance(shape, RECORDS):
            fields: dict[str, _Schema] = {field.encode_name: field.type for field in shape.fields}
            is_kind = hasattr(shape.cls, "_resource")
            return (
                fields | {"apiVersion": None, "kind": None, "metadata": "V1ObjectMeta"} if is_kind else fields
            )
    return None


def _row(name: str) -> dict[str, _Schema]:
    pairs = (entry.partition("=") for entry in _table()[name].split())
    return {field: holds or None for field, _, holds in pairs}


@functools.cache
def _table() -> dict[str, str]:
    text = importlib.resources.files(__package__).joinpath("built_in_fields.txt").read_text("utf-8")
    return {name: row for name, _, row in (line.partition(" ") for line in text.splitlines())}
