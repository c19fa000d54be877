"""Tries a manager's converters on generated objects."""

import base64
import itertools
from collections.abc import Callable, Collection
from typing import Any

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from volumectl import DecodeError, Error, Manager, from_json
from volumectl.api.internal import definition_of, resource_of

Schema = dict[str, Any]

# Deeper than this, a part of more fields gets only its required ones: a pod template has thousands.
_OPTIONAL_DEPTH, _MOST_FIELDS = 4, 50
_MOST_ITEMS = 3


def check_conversions(
    manager: Manager,
    *,
    only_in_one: Collection[str] = (),
    valid: Callable[[Any], bool] | None = None,
    examples: int = 50,
) -> None:
    """Raise `AssertionError` if a converter fails on an object, or does not bring one of its fields back.

    `only_in_one` names the fields, such as `spec.timeZone`, that another version is not meant to hold.
    Objects follow the schema, but not its CEL rules: `valid` can leave out those that could not exist.
    """
    kinds = manager.internal.plan().converters.kinds
    if not kinds:
        raise AssertionError(f"the manager {manager.name} has no converter")
    manager.crds()  # It raises if a way between two versions is missing.
    for source, target in itertools.permutations(kinds, 2):
        if str(resource_of(source)) == str(resource_of(target)):
            _check(manager, source, target, only_in_one, valid or (lambda _: True), examples)


def _check(
    manager: Manager,
    source: type,
    target: type,
    spared: Collection[str],
    valid: Callable[[Any], bool],
    examples: int,
) -> None:
    converters, resource, definition = (
        manager.internal.plan().converters,
        resource_of(source),
        definition_of(source),
    )
    assert definition
    schema = definition.crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    head = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "example"}}

    def can_exist(content: Schema) -> bool:
        try:
            return valid(from_json(source, content))
        except DecodeError:
            return False

    @settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(_values(schema, 0).map(lambda body: body | head).filter(can_exist))
    def returns_whole(content: Schema) -> None:
        try:
            lost = converters.lost(content, source, target)
            from_json(target, converters.convert(content, resource_of(target).api_version))
        except Exception as error:
            raise AssertionError(str(error)) from error
        if lost := [path for path in lost if not any(f"{path}.".startswith(f"{each}.") for each in spared)]:
            raise AssertionError(
                f"{', '.join(lost)} of {source.__name__} does not come back from {target.__name__}. "
                "If that version cannot hold it, list it in only_in_one="
            )

    returns_whole()
    try:
        converters.convert(head, resource_of(target).api_version)
    except Error as error:
        raise AssertionError(
            f"{error}. A server-side apply converts objects whose fields are empty"
        ) from error


def _values(schema: Schema, depth: int) -> st.SearchStrategy[Any]:
    if "enum" in schema:
        return st.sampled_from([each for each in schema["enum"] if each is not None])
    match schema.get("type"):
        case "object":
            return _objects(schema, depth)
        case "array":
            return st.lists(_values(schema["items"], depth + 1), **_sizes(schema, "Items"))
        case "string":
            return _texts(schema)
        case "boolean":
            return st.booleans()
        case "number":
            return st.floats(
                schema.get("minimum"), schema.get("maximum"), allow_nan=False, allow_infinity=False
            )
    # An int-or-string, a quantity and a free-form field all take a number.
    least = schema.get("minimum", min(schema.get("maximum", 0), 0) - 2**31)
    return st.integers(least, schema.get("maximum", max(least, 0) + 2**31 - 1))


def _objects(schema: Schema, depth: int) -> st.SearchStrategy[Any]:
    if isinstance(each := schema.get("additionalProperties"), dict):
        return st.dictionaries(st.text(min_size=1), _values(each, depth + 1), **_sizes(schema, "Properties"))
    fields = schema.get("properties", {})
    # The server fills in each default before a converter sees the object.
    present = [name for name in fields if name in schema.get("required", ()) or "default" in fields[name]]
    is_whole = depth < _OPTIONAL_DEPTH or _count(schema) <= _MOST_FIELDS
    optional = [name for name in fields if name not in present and is_whole]
    return st.fixed_dictionaries(
        {name: _values(fields[name], depth + 1) for name in present},
        optional={name: _values(fields[name], depth + 1) for name in optional},
    )


def _count(schema: Any) -> int:
    if not isinstance(schema, dict):
        return 0
    parts = *schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")
    return 1 + sum(map(_count, parts))


def _sizes(schema: Schema, of: str) -> dict[str, Any]:
    least = schema.get(f"min{of}", 0)
    return {"min_size": least, "max_size": max(least, min(_MOST_ITEMS, schema.get(f"max{of}", _MOST_ITEMS)))}


def _texts(schema: Schema) -> st.SearchStrategy[str]:
    if "pattern" in schema:
        return st.from_regex(str(schema["pattern"]), fullmatch=True)
    match schema.get("format"):
        case "date-time":
            return st.datetimes().map(lambda time: time.isoformat(timespec="seconds") + "Z")
        case "duration":
            return st.integers(1, 59).map("{}s".format)
        case "byte":
            return st.builds(_base64, st.binary())
    return st.text(min_size=schema.get("minLength", 0), max_size=schema.get("maxLength"))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
