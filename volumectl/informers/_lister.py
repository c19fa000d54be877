"""Reads from a cache."""

import builtins
from collections.abc import Iterable
from typing import Generic, TypeVar

from volumectl.api import Key
from volumectl.api.internal import Labels, label_filter
from volumectl.informers._cache import NotSynced
from volumectl.informers._entry import Entry
from volumectl.informers._store import Store
from volumectl.informers._view import IndexValue, View

T = TypeVar("T")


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
        entry = self._store().get(key)
        return None if entry is None else self._view.decode(entry)

    def list(self, *, namespace: str | None = None, labels: Labels = "") -> list[T]:
        """The matching objects, in no set order."""
        return self._decoded(self._matching(namespace, labels))

    def list_keys(self, *, namespace: str | None = None, labels: Labels = "") -> builtins.list[Key]:
        """The keys of the matching objects, whether they fit the type or not. Nothing is decoded."""
        return [entry.key for entry in self._matching(namespace, labels)]

    def by_index(self, name: str, value: IndexValue) -> builtins.list[T]:
        """The objects for which that index gave `value`. An unknown index raises `KeyError`."""
        return self._decoded(filter(None, map(self._store().get, self.keys_by_index(name, value))))

    def keys_by_index(self, name: str, value: IndexValue) -> builtins.list[Key]:
        """The keys of those objects. Nothing is decoded."""
        if name not in self._view.indexes:
            raise KeyError(f"{self._view.cache.name} has no index named {name!r}")
        self._store()
        return [*self._view.indexes[name].keys.get(value, ())]

    def undecodable(self) -> builtins.list[Key]:
        """The keys of the objects that do not fit the type. Without an index, this decodes every object."""
        store = self._store()
        if self._view.indexes:
            return [*self._view.misfits]
        return [entry.key for entry in store.entries() if self._view.decode_or_none(entry) is None]

    def _store(self) -> Store:
        cache = self._view.cache
        if not cache.synced.is_set():
            raise NotSynced(cache.problem())
        return cache.store

    def _matching(self, namespace: str | None, labels: Labels) -> Iterable[Entry]:
        entries = self._store().entries(namespace)
        if labels == "":
            return entries
        matches = label_filter(labels).matches
        return (entry for entry in entries if matches(entry.labels))

    def _decoded(self, entries: Iterable[Entry]) -> builtins.list[T]:
        return [obj for obj in map(self._view.decode_or_none, entries) if obj is not None]
