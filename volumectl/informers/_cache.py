"""One store and the watches that feed it, shared by informers of any type."""

import asyncio
import itertools
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any

from volumectl.api import Error, Key
from volumectl.client.internal import Collection, ListWatch
from volumectl.informers._entry import Entry, Packer, Transform
from volumectl.informers._problem_log import Log
from volumectl.informers._reflector import Reflector
from volumectl.informers._store import Observer, Store

# Its second argument says whether some reader needs every field.
Connect = Callable[[Collection, Callable[[], bool]], ListWatch]


class NotSynced(Error):
    """A cache was read before its first list arrived, when every object would have looked deleted."""


class Cache:
    def __init__(self, collection: Collection, transform: Transform | None, taken: Container[str]) -> None:
        self.collection = collection
        # The name is a label of metrics, so it must tell apart caches that differ only in their options.
        name = _name(collection)
        names = itertools.chain([name], (f"{name} #{number}" for number in itertools.count(2)))
        self.name = next(each for each in names if each not in taken)
        self.partial = collection.metadata_only or transform is not None
        self.packer = Packer(transform)
        self._is_read_whole = transform is not None
        self.store = Store(self._tell)
        # All indexes change before any handler is told.
        self._indexers: list[Observer] = []
        self.listeners: list[Observer] = []
        self.synced = asyncio.Event()
        self.on_synced: list[Callable[[], None]] = []
        self.reflectors: dict[str | None, Reflector] = {}

    def add_view(self, indexer: Observer, *, reads_whole: bool) -> None:
        self._indexers.append(indexer)
        self._is_read_whole |= reads_whole

    def connect(
        self,
        list_watch: Connect,
        default_namespaces: Sequence[str],
        log: Log,
    ) -> list[Reflector]:
        """Make the reflectors, one for each namespace. The caller runs them."""
        namespaces: Sequence[str | None] = [self.collection.namespace]
        if self.collection.resource.namespaced and self.collection.namespace is None:
            namespaces = default_namespaces or namespaces
        for namespace in namespaces:
            part = replace(self.collection, namespace=namespace)
            self.reflectors[namespace] = Reflector(
                list_watch(part, lambda: self._is_read_whole),
                self.store,
                self.packer,
                part,
                _name(part),
                self._on_listed,
                log,
            )
        return list(self.reflectors.values())

    @property
    def relists(self) -> int:
        return sum(each.relists for each in self.reflectors.values())

    def problem(self) -> str:
        """Why the cache cannot be trusted now, or nothing."""
        synced = self.synced.is_set()
        for reflector in self.reflectors.values():
            if reflector.stale or (reflector.problem and not synced):
                return f"{self.name} {'is stale' if synced else 'has not synced'}: {reflector.problem}"
        return "" if synced else f"{self.name} has not synced yet"

    def catch_up(self, since: float, namespace: str | None = None) -> Callable[[], bool]:
        """Ask for every change made before `since`. Returns a test of whether they have arrived."""
        reflectors = [
            each for name, each in self.reflectors.items() if None in (name, namespace) or name == namespace
        ]
        for reflector in reflectors:
            reflector.catch_up(since)
        return lambda: all(reflector.listed_at >= since for reflector in reflectors)

    def has_reached(self, key: Key, resource_version: str, written_at: float) -> bool:
        reflector = self._reflector_of(key)
        # After a restore from backup, that version may never come again.
        if reflector is None or reflector.listed_at > written_at:
            return True
        if resource_version.isdecimal() and reflector.resource_version.isdecimal():
            return int(reflector.resource_version) >= int(resource_version)
        # An aggregated server's versions may have no order, and then only an exact match tells.
        return (entry := self.store.get(key)) is not None and entry.resource_version == resource_version

    async def look_up(self, key: Key) -> str | None:
        """The version of the object that this cache should have now, by a live read, or None for none."""
        reflector = self._reflector_of(key)
        return (await reflector.look_up(key))[0] if reflector else None

    def covers(self, key: Key) -> bool:
        """Whether it watches that namespace."""
        return self._reflector_of(key) is not None

    def selects(self, key: Key, document: dict[str, Any]) -> bool:
        return (
            self.covers(key)
            and self.collection.labels.matches(document["metadata"].get("labels"))
            and self.collection.fields.matches(document)
        )

    def _reflector_of(self, key: Key) -> Reflector | None:
        return self.reflectors.get(None) or self.reflectors.get(key.namespace)

    def _on_listed(self) -> None:
        if all(reflector.has_listed for reflector in self.reflectors.values()):
            self.synced.set()
            while self.on_synced:
                self.on_synced.pop(0)()

    def _tell(self, old: Entry | None, new: Entry | None, final_state_unknown: bool) -> None:
        for observer in self._indexers:
            observer(old, new, final_state_unknown)
        for observer in self.listeners:
            observer(old, new, final_state_unknown)


def _name(collection: Collection) -> str:
    selectors = ",".join(filter(None, [str(collection.labels), str(collection.fields)]))
    return (
        str(collection.resource)
        + (f" in {collection.namespace}" if collection.namespace else "")
        + (f" ({selectors})" if selectors else "")
    )
