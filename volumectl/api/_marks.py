"""What the official models do not say of their fields, from a table of what a real server says.

A field can be a `quantity` or an `int32`; a map or a model `atomic` or `granular`; and a list a `set`, or
keyed by each `key:NAME` or `key:NAME:DEFAULT`. The field `.` stands for the model itself.
"""

import functools
import importlib.resources
from collections.abc import Mapping


@functools.lru_cache(maxsize=1024)
def marks_of(model: type) -> Mapping[str, list[str]]:
    """By JSON name. A subclass of an official model has the marks of that."""
    name = next((base.__name__ for base in model.__mro__ if base.__module__.startswith("kubernetes.")), "")
    entries = (entry.partition("=") for entry in _table().get(name, "").split())
    return {field: marks.split(",") for field, _, marks in entries}


@functools.cache
def _table() -> dict[str, str]:
    text = importlib.resources.files(__package__).joinpath("built_in_marks.txt").read_text("utf-8")
    return {name: row for name, _, row in (line.partition(" ") for line in text.splitlines())}
