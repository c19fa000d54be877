"""Server-side apply, and the record in `managedFields` of who set each field.

Each writer owns a set of places. A place is a path of `f:NAME` for a field, `k:KEY` for an item of a keyed
list, and `v:VALUE` for one of a set. A write takes each place that it changes from the others. An apply
also removes what its writer applied last time, and nobody wants now.
"""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from volumectl import ApiError
from volumectl.api.internal import ABSENT, FREE_FORM, Schema, codec
from volumectl.testing._fake._schemas import is_same, item_names, schema_at
from volumectl.testing._fake._store import Document

Place = tuple[str, ...]

_SERVERS = ("name", "namespace", "creationTimestamp", "selfLink", "uid", "generation", "managedFields")
_NOBODYS: set[Place] = {("f:apiVersion",), ("f:kind",), ("f:metadata",)}
_NOBODYS |= {("f:metadata", f"f:{name}") for name in (*_SERVERS, "resourceVersion")}


class Writer(NamedTuple):
    """A field manager's applies and its other writes count as two writers."""

    manager: str
    operation: str
    subresource: str


class _Node(NamedTuple):
    place: Place
    value: Any
    schema: Schema
    # A field that the schema names, as against an item or a key of a map.
    is_declared: bool = False

    def children(self) -> "dict[str, _Node]":
        """There are none in what is owned whole."""
        if isinstance(self.value, dict) and self.schema.get("x-kubernetes-map-type") != "atomic":
            declared = self.schema.get("properties", ())
            return {
                f"f:{name}": _Node(
                    (*self.place, f"f:{name}"),
                    part,
                    schema_at(self.schema, name) or FREE_FORM,
                    name in declared,
                )
                for name, part in self.value.items()
            }
        return {
            name: _Node((*self.place, name), self.value[index], self.schema["items"])
            for index, name in enumerate(item_names(self.value, self.schema) or ())
        }

    def descendants(self) -> "Iterator[_Node]":
        for child in self.children().values():
            yield child
            yield from child.descendants()

    def holding(self, values: dict[str, Any]) -> Any:
        if isinstance(self.value, list):
            return list(values.values())
        return {name[2:]: value for name, value in values.items()}


@dataclass
class Record:
    """The owners of one object's fields, during one write. It cannot set the top-level field `ignored`."""

    schema: Schema
    ignored: str | None
    now: str
    _places: dict[Writer, set[Place]] = dataclasses.field(default_factory=dict)
    _times: dict[Writer, str | None] = dataclasses.field(default_factory=dict)

    def read(self, entries: list[Document]) -> None:
        for entry in filter(None, entries):
            writer = Writer(
                entry.get("manager", ""), entry.get("operation", ""), entry.get("subresource", "")
            )
            self._places[writer] = set(_places_in(entry.get("fieldsV1") or {}))
            self._times[writer] = entry.get("time")

    def entries(self, api_version: str) -> list[Document]:
        writers = [each for each, places in self._places.items() if places]
        writers.sort(key=lambda each: (each.operation, self._times.get(each) or "", each))
        entries = (
            writer._asdict()
            | {"apiVersion": api_version, "time": self._times.get(writer), "fieldsType": "FieldsV1"}
            | {"fieldsV1": _tree_of(self._places[writer])}
            for writer in writers
        )
        return [{name: value for name, value in entry.items() if value} for entry in entries]

    def update(self, old: Document, new: Document, writer: Writer) -> None:
        changed, removed = self._compare(old, new)
        for places in self._places.values():
            places -= changed | removed
        if changed:
            self._places.setdefault(writer, set()).update(changed)
            self._times[writer] = self.now

    def apply(self, old: Document, wanted: Document, writer: Writer, force: bool) -> Document:
        """Returns the new object, which shares parts with both."""
        last = self._places.get(writer, set())
        self._places[writer] = self._ownable(_set_by(self._root(wanted))) | _NOBODYS
        new = self._pruned(_merged(self._root(old), self._root(wanted)), last)
        self._places[writer] -= _NOBODYS
        changed, removed = self._compare(old, new)
        others = {each: places for each, places in self._places.items() if each != writer}
        if not force and (
            taken := [(each, place) for each in others for place in sorted(others[each] & changed)]
        ):
            raise _conflict(taken)
        for places in others.values():
            places -= changed | removed
        self._times[writer] = self._times.get(writer) if is_same(new, old) else self.now
        return new

    def _pruned(self, merged: Document, last: set[Place]) -> Document:
        if not last:
            return merged

        def places_of(content: Document) -> set[Place]:
            return with_parents(_set_by(self._root(content)))

        def with_parents(places: set[Place]) -> set[Place]:
            """Whoever has a place has the declared fields that lead to it."""
            return places | declared.intersection(each[:end] for each in places for end in range(len(each)))

        def without(places: set[Place]) -> Document:
            return _without(root, places.__contains__) or {}

        root = self._root(merged)
        declared = {each.place for each in root.descendants() if each.is_declared}
        everything, last = places_of(merged), with_parents(last)
        kept = places_of(without(last)) | with_parents(set().union(*self._places.values()))
        # What nobody ever owned, such as a default, goes only with the part that holds it.
        return without((everything - places_of(without(everything - kept))) & last)

    def _compare(self, old: Document, new: Document) -> tuple[set[Place], set[Place]]:
        """The places that were added or changed, and those that were removed."""
        before, after = ({each.place: each for each in self._root(it).descendants()} for it in (old, new))
        changed = {
            place for place, node in after.items() if place not in before or _differ(before[place], node)
        }
        return self._ownable(changed), self._ownable(before.keys() - after.keys())

    def _ownable(self, places: set[Place]) -> set[Place]:
        return {each for each in places - _NOBODYS if each[0][2:] != self.ignored}

    def _root(self, content: Document) -> _Node:
        return _Node((), content, self.schema)


def _differ(old: _Node, new: _Node) -> bool:
    if old.children() or new.children():
        # Their parts tell, unless the type has changed.
        return None not in (old.value, new.value) and type(old.value) is not type(new.value)
    return not is_same(old.value, new.value)


def _set_by(root: _Node) -> set[Place]:
    """A declared field that has parts is owned only through those. An empty keyed list sets nothing."""
    return {
        each.place
        for each in root.descendants()
        if not each.is_declared or not (each.children() or item_names(each.value, each.schema) == [])
    }


def _merged(old: _Node, wanted: _Node) -> Any:
    held, new = old.children(), wanted.children()
    if not held or not (wanted.value is None or type(wanted.value) is type(old.value)):
        return wanted.value
    order = _interleaved(list(held), list(new)) if isinstance(old.value, list) else held | new
    return old.holding(
        {
            name: _merged(held[name], new[name]) if name in held and name in new else (held | new)[name].value
            for name in order
        }
    )


def _interleaved(held: list[str], wanted: list[str]) -> Iterator[str]:
    """The wanted items in their order. Each other item stays ahead of the wanted one that followed it."""
    rest, shared = iter(held), [name for name in wanted if name in held]
    reached = ABSENT
    for name in wanted:
        upcoming = shared[0] if shared else None
        while reached != upcoming and (reached := next(rest, upcoming)) != upcoming:
            if reached not in wanted:
                yield reached
        yield name
        if name == upcoming:
            del shared[0]
    yield from (name for name in rest if name not in wanted)


def _without(node: _Node, goes: Callable[[Place], bool]) -> Any:
    """A map or a list that loses its last part becomes null, as on the server."""
    if not (children := node.children()):
        return node.value
    return (
        node.holding({name: _without(each, goes) for name, each in children.items() if not goes(each.place)})
        or None
    )


def _places_in(tree: Document, place: Place = ()) -> Iterator[Place]:
    for name, below in tree.items():
        if name == ".":
            yield place
        elif below:
            yield from _places_in(below, (*place, name))
        else:
            yield (*place, name)


def _tree_of(places: set[Place]) -> Document:
    tree: Document = {}
    for place in sorted(places):
        node = tree
        for depth, name in enumerate(place):
            if not node and place[:depth] in places:
                node["."] = {}
            node = node.setdefault(name, {})
    return tree


def _conflict(taken: list[tuple[Writer, Place]]) -> ApiError:
    def spelled(name: str) -> str:
        if name.startswith("k:"):
            key = codec.decode(name[2:])
            return f"[{','.join(f'{field}={codec.encode(value).decode()}' for field, value in key.items())}]"
        return f".{name[2:]}" if name.startswith("f:") else f"[={name[2:]}]"

    causes = [
        {
            "reason": "FieldManagerConflict",
            "message": f'conflict with "{writer.manager}"',
            "field": "".join(map(spelled, place)),
        }
        for writer, place in taken
    ]
    listed = ", ".join(f"{each['message']}: {each['field']}" for each in causes)
    return ApiError(f"Apply failed: {listed}", code=409, reason="Conflict", details={"causes": causes})
