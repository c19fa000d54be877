"""What the server does with a schema: it drops what is unknown, fills in defaults, and validates."""

import base64
import copy
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from volumectl.api.internal import ABSENT, FREE_FORM, Path, Schema, codec
from volumectl.testing._fake._status import Problem

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
_LENGTHS = {"object": "Properties", "array": "Items", "string": "Length"}
_FORMATS: dict[str, Callable[[str], object]] = {
    "byte": lambda text: base64.b64decode(re.sub("[\r\n]", "", text), validate=True),
    "date-time": lambda text: datetime.strptime(re.sub(r"\.\d+", "", text.upper()), "%Y-%m-%dT%H:%M:%S%z"),
}


def schema_at(schema: Schema, step: str | int) -> Schema | None:
    """That of a field or an item, or None for an unknown field."""
    if isinstance(step, int):
        return schema.get("items") or FREE_FORM
    if (declared := schema.get("properties", {}).get(step, schema.get("additionalProperties"))) is not None:
        return declared if isinstance(declared, dict) else FREE_FORM
    return FREE_FORM if FREE_FORM.items() <= schema.items() else None


def parts(value: Any) -> list[tuple[Any, Any]]:
    return list(
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )


def is_same(one: Any, other: Any) -> bool:
    """To Python alone, True equals 1."""
    return one == other and codec.encode_sorted(one) == codec.encode_sorted(other)


def walk(value: Any, schema: Schema, path: Path = ()) -> Iterator[tuple[Path, Any, Schema]]:
    """Each value that the schema knows, before its parts. So the caller may change those in place."""
    yield path, value, schema
    for step, part in parts(value):
        if inner := schema_at(schema, step):
            yield from walk(part, inner, (*path, step))


def drop_unknown(content: Any, schema: Schema) -> list[Path]:
    """Returns what it dropped."""
    dropped = []
    for path, value, inner in walk(content, schema):
        if isinstance(value, dict) and inner.get("type") == "object":
            for name in [name for name in value if schema_at(inner, name) is None]:
                dropped.append((*path, name))
                del value[name]
    return dropped


def drop_nulls(content: Any, schema: Schema) -> None:
    for _, value, inner in walk(content, schema):
        for name, part in parts(value) if isinstance(value, dict) else ():
            declared = schema_at(inner, name)
            if part is None and declared is not FREE_FORM and not (declared or {}).get("nullable"):
                del value[name]


def fill_defaults(content: Any, schema: Schema) -> None:
    for _, value, inner in walk(content, schema):
        for name, field in inner.get("properties", {}).items() if isinstance(value, dict) else ():
            if (
                "default" in field
                and value.get(name) is None
                and not (name in value and field.get("nullable"))
            ):
                value[name] = copy.deepcopy(field["default"])


def wrong_types(content: Any, schema: Schema) -> list[Problem]:
    return [
        Problem(path, wrong)
        for path, value, inner in walk(content, schema)
        if value is not None and (wrong := _wrong_type(value, inner))
    ]


def changed_parts(
    value: Any, old: Any, schema: Schema, path: Path = ()
) -> Iterator[tuple[Path, Any, Schema]]:
    """As `walk`, less what a write leaves as it was: the server does not judge that again."""
    if old is not ABSENT and is_same(value, old):
        return
    yield path, value, schema
    for step, part in parts(value):
        if (inner := schema_at(schema, step)) and (*path, step) != ("metadata",):
            before = old.get(step, ABSENT) if isinstance(old, dict) else ABSENT
            yield from changed_parts(part, before, inner, (*path, step))


def faults(value: Any, schema: Schema) -> Iterator[str]:
    """Of the value itself, and not of its parts."""
    if value is None and (schema.get("nullable") or "type" not in schema):
        return
    if wrong := _wrong_type(value, schema):
        yield wrong
        return
    if "enum" in schema and not any(is_same(value, each) for each in schema["enum"]):
        yield f"Unsupported value: supported values: {', '.join(map(str, schema['enum']))}"
    if length := _LENGTHS.get(_TYPES[type(value)]):
        if not schema.get(f"min{length}", 0) <= len(value) <= schema.get(f"max{length}", len(value)):
            yield f"Invalid value: a length of {len(value)} is not allowed"
    elif not isinstance(value, bool):
        yield from _faults_of_number(value, schema)
    # In Go, `$` does not match before a last newline.
    if isinstance(value, str) and not re.search(
        re.sub(r"(?<!\\)\$$", r"\\Z", schema.get("pattern", "")), value
    ):
        yield f"Invalid value: should match '{schema['pattern']}'"
    if isinstance(value, dict):
        yield from (f"Required value: {name}" for name in schema.get("required", ()) if name not in value)
    if has_duplicates(value, schema):
        yield "Duplicate value"
    if not _meets_alternatives(value, schema):
        yield "Invalid value: it does not meet the schema's allOf, anyOf, oneOf or not"


def _wrong_type(value: Any, schema: Schema) -> str:
    actual = "integer" if isinstance(value, float) and value.is_integer() else _TYPES.get(type(value), "null")
    wanted = "integer,string" if schema.get("x-kubernetes-int-or-string") else schema.get("type", actual)
    if actual not in wanted.split(",") and (actual, wanted) != ("integer", "number"):
        return f'Invalid value: must be of type {wanted}: "{actual}"'
    try:
        if actual == "string" and (parse := _FORMATS.get(schema.get("format", ""))):
            parse(value)
    except ValueError:
        return f"Invalid value: must be of type {schema['format']}"
    return ""


def _faults_of_number(value: float, schema: Schema) -> Iterator[str]:
    for limit, sign, word in (("minimum", 1, "greater"), ("maximum", -1, "less")):
        exclusive = schema.get(f"exclusive{limit.title()}")
        if limit in schema and (
            sign * value < sign * schema[limit] or (exclusive and value == schema[limit])
        ):
            yield f"Invalid value: should be {word} than {'' if exclusive else 'or equal to '}{schema[limit]}"
    if "multipleOf" in schema and not round(value / schema["multipleOf"], 9).is_integer():
        yield f"Invalid value: should be a multiple of {schema['multipleOf']}"


def _meets_alternatives(value: Any, schema: Schema) -> bool:
    def meets(choice: Schema) -> bool:
        return not any(any(faults(part, inner)) for _, part, inner in changed_parts(value, ABSENT, choice))

    return (
        all(map(meets, schema.get("allOf", ())))
        and ("anyOf" not in schema or any(map(meets, schema["anyOf"])))
        and ("oneOf" not in schema or sum(map(meets, schema["oneOf"])) == 1)
        and ("not" not in schema or not meets(schema["not"]))
    )


def item_names(items: Any, schema: Schema) -> list[str] | None:
    """What tells the items of a list apart, as `managedFields` writes it. None if nothing does."""
    list_type = schema.get("x-kubernetes-list-type")
    if not isinstance(items, list) or list_type not in ("set", "map"):
        return None
    if list_type == "set":
        return [f"v:{codec.encode_sorted(item).decode()}" for item in items]
    fields = schema["items"]["properties"]
    defaults = {name: fields[name].get("default") for name in schema["x-kubernetes-list-map-keys"]}
    keys = (
        {name: item.get(name, default) for name, default in defaults.items()}
        if isinstance(item, dict)
        else {}
        for item in items
    )
    return [f"k:{codec.encode_sorted(key).decode()}" for key in keys]


def has_duplicates(value: Any, schema: Schema) -> bool:
    names = item_names(value, schema) or []
    return len(set(names)) < len(names)
