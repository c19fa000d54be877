"""Whether an apply would change an object, told with no request.

To compare values is not enough: the server adds defaults, and a field that is no longer wanted looks like
one of those. The server's record of owners tells them apart. It also says how each list is keyed, and which
values are owned whole. Where that leaves a doubt, the answer is that the apply is needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from volumectl.api import parse_quantity
from volumectl.api.internal import ABSENT, Path, codec
from volumectl.client._bodies import Body
from volumectl.client._managed_fields import Tree, has_key

# The record never has these.
_UNOWNED = {("apiVersion",), ("kind",), *(("metadata", name) for name in ("name", "namespace", "uid"))}
_MAPS_OF_QUANTITIES = ("limits", "requests", "hard", "capacity", "overhead")


class Difference(NamedTuple):
    path: Path
    # The field is still ours, so no other writer changed it: either the server did, or what is wanted has.
    is_ours: bool


@dataclass(frozen=True, slots=True)
class Comparison:
    built_in: bool
    # A value that is right but not ours needs an apply too, or no later one could remove it.
    needs_ownership: bool

    def of(self, wanted: Body, live: Body, ours: Tree, theirs: Tree) -> list[Difference]:
        if self.built_in:
            wanted = {name: value for name, value in wanted.items() if name != "status"}
        return list(self._of_fields(wanted, live, ours, theirs, ()))

    def _of_value(
        self, wanted: Any, live: Any, ours: Tree | None, theirs: Tree | None, path: Path
    ) -> Iterator[Difference]:
        # These maps are never owned whole, and a writer of just a name owns nothing in them.
        is_metadata = path[0] == "metadata" and len(path) <= 2
        if isinstance(wanted, dict) and (ours or is_metadata):
            live = live if isinstance(live, dict) else {}
            yield from self._of_fields(wanted, live, ours or {}, theirs or {}, path)
        elif isinstance(wanted, list) and ours and ours.keys() != {"."}:
            yield from self._of_items(
                wanted, live if isinstance(live, list) else [], ours, theirs or {}, path
            )
        elif ours and ours.keys() != {"."}:
            yield Difference(path, False)
        elif self._is_same(wanted, live, path):
            if ours is None and self.needs_ownership and wanted not in (None, []) and path not in _UNOWNED:
                yield Difference(path, False)
        # The record need not show that we sent these: an empty keyed list has no item to own, and a status
        # subresource keeps its field from an apply.
        elif ours is None and (wanted in (None, []) or path == ("status",)):
            has_their_items = wanted == [] and isinstance(live, list) and bool(theirs)
            if not has_their_items:
                yield Difference(path, theirs is None)
        # Go leaves most zeros out.
        elif not (self.built_in and ours is not None and live is ABSENT and not wanted):
            yield Difference(path, ours is not None)

    def _of_fields(
        self, wanted: Body, live: Body, ours: Tree, theirs: Tree, path: Path
    ) -> Iterator[Difference]:
        for name, value in wanted.items():
            owners = ours.get(f"f:{name}"), theirs.get(f"f:{name}")
            yield from self._of_value(value, live.get(name, ABSENT), *owners, (*path, name))
        for name in ours:
            if name != "." and name[2:] not in wanted:
                yield Difference((*path, name[2:]), False)

    def _of_items(
        self, wanted: list[Any], live: list[Any], ours: Tree, theirs: Tree, path: Path
    ) -> Iterator[Difference]:
        if values := {_hashable(codec.decode(name[2:])) for name in ours if name.startswith("v:")}:
            if set(map(_hashable, wanted)) != values:
                yield Difference(path, False)
            elif [each for each in live if _hashable(each) in values] != wanted:
                yield Difference(path, True)
            return
        unmatched, places = _Keyed(ours), _Places(live)
        order = []
        for number, item in enumerate(wanted):
            if (match := unmatched.take(item)) is None:
                yield Difference((*path, number), False)
            elif (place := places.of(match[0])) is None:
                yield Difference((*path, number), True)
            else:
                order.append(place)
                yield from self._of_value(
                    item, live[place], ours[match[1]], theirs.get(match[1]), (*path, number)
                )
        if unmatched.rest or order != sorted(order):
            yield Difference(path, not unmatched.rest)

    def _is_same(self, wanted: Any, live: Any, path: Path) -> bool:
        if live is ABSENT or live is None:
            # In a custom resource a null can be a value, as it is among a Helm chart's.
            if self.built_in or path[0] == "metadata":
                return wanted is ABSENT or wanted in (None, [])
            return wanted is live
        if isinstance(wanted, dict) and isinstance(live, dict):
            return all(
                self._is_same(wanted.get(name, ABSENT), live.get(name, ABSENT), (*path, name))
                for name in wanted.keys() | live
            )
        if isinstance(wanted, list) and isinstance(live, list) and len(wanted) == len(live):
            return all(self._is_same(*pair, (*path, 0)) for pair in zip(wanted, live, strict=True))
        # To Python, True equals 1.
        if wanted == live and isinstance(wanted, bool) == isinstance(live, bool):
            return True
        is_quantity = path[-1] == "sizeLimit" or (len(path) > 2 and path[-2] in _MAPS_OF_QUANTITIES)
        try:
            return self.built_in and is_quantity and path[0] == "spec" and _amount(wanted) == _amount(live)
        except ValueError:
            return False


def _hashable(value: Any) -> object:
    return codec.encode_sorted(value) if isinstance(value, dict | list) else value


def _amount(quantity: object) -> object:
    return parse_quantity(str(quantity))


def _values(item: Any, names: tuple[str, ...]) -> bytes:
    return codec.encode([item.get(name) for name in names]) if isinstance(item, dict) else b""


class _Keyed:
    """The items of a list that we own, each to be matched once to its key and its name in the record."""

    def __init__(self, tree: Tree) -> None:
        items = [(codec.decode(name[2:]), name) for name in tree if name.startswith("k:")]
        self._names = tuple(items[0][0]) if items else ()
        self.rest = {_values(key, self._names): (key, name) for key, name in items}

    def take(self, item: Any) -> tuple[Body, str] | None:
        exact = _values(item, self._names)
        if isinstance(item, dict) and all(name in item for name in self._names):
            return self.rest.pop(exact, None)
        loose = (values for values, (key, _) in self.rest.items() if has_key(item, key))
        return self.rest.pop(exact if exact in self.rest else next(loose, b""), None)


class _Places:
    """Where each key is in a live list."""

    def __init__(self, items: list[Any]) -> None:
        self._items = items
        self._by_names: dict[tuple[str, ...], dict[bytes, int]] = {}

    def of(self, key: Body) -> int | None:
        if (names := tuple(key)) not in self._by_names:
            self._by_names[names] = {_values(item, names): place for place, item in enumerate(self._items)}
        return self._by_names[names].get(_values(key, names))


def additions(theirs: Tree, wanted: Any, path: Path = ()) -> Iterator[Difference]:
    """The fields that other writers have, and that are not wanted."""
    for name, below in theirs.items():
        # A list item's key is a value, and may be a secret.
        step = (*path, name[2:]) if name.startswith("f:") else path
        if (part := _part(wanted, name)) is None:
            yield Difference(step, False)
        else:
            yield from additions(below, part, step)


def _part(value: Any, name: str) -> Any:
    """What that node of the record stands for, or None."""
    if name == ".":
        return value
    if name.startswith("f:"):
        return value.get(name[2:]) if isinstance(value, dict) else None
    key, items = codec.decode(name[2:]), value if isinstance(value, list) else ()
    return next((each for each in items if (has_key(each, key) if name[0] == "k" else each == key)), None)
