"""Where a value was read from.

A type cannot show what the server sent: a default looks like a value, and a view lacks fields. So each
model that is read keeps a link to its place in the document, and a write looks there. Making the link
costs one tuple, and the document is parsed only if a write asks.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

Path = tuple[str | int, ...]
# A `Document`, or the pair of a parent's origin and one step down from it.
Origin = Any

ORIGIN = "_origin"
UNDECLARED = "_undeclared"
# The quantities of an official model that were read as numbers, by their path within it.
NUMBERS = "_numbers"
_PRIVATE = "__pydantic_private__"


class _Absent:
    def __bool__(self) -> bool:
        return False


ABSENT: Any = _Absent()


class Document:
    """An object as it was read. A `partial` one comes from a cache that keeps only some fields."""

    def __init__(self, load: Callable[[], Any], partial: bool = False) -> None:
        self._load, self.partial, self._content = load, partial, ABSENT

    @property
    def content(self) -> Any:
        """Plain values, which all its readers share: copy what you hand on."""
        if self._content is ABSENT:
            self._content = self._load()
        return self._content

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _loaded, (self.content, self.partial)


def _loaded(content: Any, partial: bool) -> Document:
    return Document(lambda: content, partial)


def locate(origin: Origin) -> tuple[Document, Path]:
    steps = []
    while not isinstance(origin, Document):
        origin, step = origin
        steps.append(step)
    return origin, tuple(reversed(steps))


def detached(origin: Origin) -> Origin:
    """The same place with only the kind and UID around it, so that a pickled part carries no other."""
    if origin is None or isinstance(origin, Document):
        return origin
    document, path = locate(origin)
    content: dict[Any, Any] = {}
    for place in (("kind",), ("metadata", "uid"), path):
        if (value := value_at(document.content, place)) is not ABSENT:
            parent = functools.reduce(lambda outer, step: outer.setdefault(step, {}), place[:-1], content)
            parent[place[-1]] = value
    origin = _loaded(content, document.partial)
    for step in path:
        origin = origin, step
    return origin


def value_at(content: Any, path: Iterable[str | int]) -> Any:
    """What is there, or `ABSENT`."""
    try:
        for step in path:
            content = content[step]
    except (LookupError, TypeError):
        return ABSENT
    return content


def notes_of(obj: object) -> Mapping[str, Any]:
    """What was noted on a model, an official model or an `Unstructured`."""
    return getattr(obj, _PRIVATE, None) or getattr(obj, "__dict__", {})


def note_on_official(model: object, name: str, value: object) -> None:
    # Pydantic copies and pickles this slot, and leaves it out of what it dumps.
    object.__setattr__(model, _PRIVATE, {**(getattr(model, _PRIVATE) or {}), name: value})


def was_read(value: object) -> bool:
    return notes_of(value).get(ORIGIN) is not None


def document_of(obj: object) -> Document | None:
    """The document that this whole object was read from, if it was."""
    origin = notes_of(obj).get(ORIGIN)
    return origin if isinstance(origin, Document) else None
