"""What people and plugins write, in YAML or JSON, read as Go reads it into a struct."""

import codecs
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

# Far beyond a thousand clusters with inline certificates, and still quick to refuse.
MAX_BYTES = 16 * 1024 * 1024


def parse(data: bytes) -> tuple[Any, bool]:
    """The content, and whether it is JSON. A `ValueError` has the rest of a sentence about the document."""
    if documents := _as_json(data):
        return documents[0], True
    from volumectl.client import _yaml

    return _yaml.load(data), False


def parse_all(data: bytes) -> list[Any]:
    """Every document in a file of manifests, with the errors of `parse`."""
    from volumectl.client import _yaml

    return _as_json(data) or _yaml.load_all(data)


def _as_json(data: bytes) -> list[Any]:
    """The one document, or none if it is not JSON. Not all JSON is YAML: an escaped emoji is not."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"is larger than {MAX_BYTES // 2**20} MiB")
    try:
        return [msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8))]
    except (ValueError, RecursionError):
        return []


def copied(value: Any, depth: int = 32) -> Any:
    """What `parse` would give for a document that a program holds as values."""
    if not depth:
        raise ValueError("is nested too deeply")
    if isinstance(value, Mapping):
        return {name: copied(item, depth - 1) for name, item in value.items()}
    return [copied(item, depth - 1) for item in value] if isinstance(value, list | tuple) else value


def convert(value: Any, kind: type[T], depth: int) -> T:
    """Read `value` as a struct. In the top `depth` levels a null is absent, and every key is text."""
    return msgspec.convert(_without_nulls({} if value is None else value, depth), kind)


def _without_nulls(value: Any, depth: int) -> Any:
    if depth and isinstance(value, dict):
        return {
            str(name): _without_nulls(item, depth - 1) for name, item in value.items() if item is not None
        }
    if depth and isinstance(value, list):
        return ["" if item is None else _without_nulls(item, depth - 1) for item in value]
    return value
