"""Reads from a cache."""

import builtins
from collections.abc import Collection, Hashable, Iterable
from typing import Generic, TypeVar

from volumectl.api import Key
from volumectl.api.internal import Labels, label_filter
from volumectl.informers._cache import NotSynced
from volumectl.informers._entry import Entry
from volumectl.informers._store import Store
from volumectl.informers._view import IndexValue, View

T = TypeVar("T")
V = TypeVar("V", bound=Hashable)


class Lister(Generic[T]):
    """Reads from an informer's cache, with no request. Get one from `Informer.lister`.

    Each read decodes a new object, so nothing that you do to it reaches the cache. An object that does
    not fit the type never looks deleted: `get` raises `DecodeError`, and `undecodable` names what the
    lists left out. Before the first sync, every read raises `NotSynced`. Any thread may read.
    """

    def __init__(self, view: View[T]) -> None:
        self._view = view

    def get(self, key: Key) -> T | None:
        """The object, or None if there is none."""
        if isinstance(key, str):
            raise TypeError(f"get() takes Key(namespace, name), not the text {key!r}")
        entry = _store(self._view).get(key)
        return None if entry is None else self._view.decode(entry)

    def list(self, *, namespace: str | None = None, labels: Labels = "") -> list[T]:
        """The matching objects, in no set order."""
        return _decoded(self._view, self._matching(namespace, labels))

    def list_keys(self, *, namespace: str | None = None, labels: Labels = "") -> builtins.list[Key]:
        """The keys of the matching objects, whether they fit the type or not. Nothing is decoded."""
        return [entry.key for entry in self._matching(namespace, labels)]

    def by_index(self, name: str, value: IndexValue) -> builtins.list[T]:
        """The objects for which that index gave `value`. An unknown index raises `KeyError`."""
        return Index[T, IndexValue](self._view, name).get(value)

    def keys_by_index(self, name: str, value: IndexValue) -> builtins.list[Key]:
        """The keys of those objects. Nothing is decoded."""
        return Index[T, IndexValue](self._view, name).keys(value)

    def undecodable(self) -> builtins.list[Key]:
        """The keys of the objects that do not fit the type. Without an index, this decodes every object."""
        store = _store(self._view)
        if any(index.is_whole for index in self._view.indexes.values()):
            return [*self._view.misfits]
        return [entry.key for entry in store.entries() if self._view.decode_or_none(entry) is None]

    def _matching(self, namespace: str | None, labels: Labels) -> Iterable[Entry]:
        entries = _store(self._view).entries(namespace)
        if labels == "":
            return entries
        matches = label_filter(labels).matches
        return (entry for entry in entries if matches(entry.labels))


class Index(Generic[T, V]):
    """Finds cached objects by a value, with no search. Get one from `Informer.index`."""

    def __init__(self, view: View[T], name: Hashable) -> None:
        if name not in view.indexes:
            raise KeyError(f"{view.cache.name} has no index named {name!r}")
        self._view, self._table = view, view.indexes[name]

    def get(self, value: V) -> list[T]:
        """The objects for which the index's function gave `value`."""
        return _decoded(self._view, filter(None, map(self._view.cache.store.get, self.keys(value))))

    def keys(self, value: V) -> list[Key]:
        """Their keys. Nothing is decoded."""
        return [*self._keys(value)]

    def count(self, value: V) -> int:
        """How many there are."""
        return len(self._keys(value))

    def _keys(self, value: V) -> Collection[Key]:
        _store(self._view)
        return self._table.keys.get(value, ())


def _store(view: View[T]) -> Store:
    if not view.cache.synced.is_set():
        raise NotSynced(view.cache.problem())
    return view.cache.store


def _decoded(view: View[T], entries: Iterable[Entry]) -> list[T]:
    return [obj for obj in map(view.decode_or_none, entries) if obj is not None]
