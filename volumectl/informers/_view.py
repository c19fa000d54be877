"""A cache read as one type, with that type's indexes."""

import logging
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from volumectl.api import DecodeError, Key, ObjectMeta, Selector
from volumectl.api.internal import Document, Labels, MetadataOnly, codec, label_filter
from volumectl.informers._cache import Cache
from volumectl.informers._entry import Entry

logger = logging.getLogger("volumectl.informers")

T = TypeVar("T")
R = TypeVar("R")
IndexValue = str | Key
IndexFunction = Callable[[T], Iterable[Hashable]]

_decode_metadata = codec.decoder_for(MetadataOnly)


class IndexTable(Generic[T]):
    def __init__(self, name: Hashable, function: IndexFunction[T], labels: Selector) -> None:
        self.name, self.function, self.labels = name, function, labels
        self.is_whole = not str(labels)
        # Dicts for sets: they are smaller, and keep their order.
        self.keys: dict[Hashable, dict[Key, None]] = {}
        self._values: dict[Key, tuple[Hashable, ...]] = {}

    def update(self, key: Key, obj: T | None) -> None:
        old, new = self._values.get(key, ()), () if obj is None else self._values_of(key, obj)
        if old == new:
            return
        # In this order, so that another thread never misses a key under a value that it keeps.
        for value in new:
            self.keys.setdefault(value, {})[key] = None
        for value in set(old).difference(new):
            del self.keys[value][key]
            if not self.keys[value]:
                del self.keys[value]
        if new:
            self._values[key] = new
        else:
            del self._values[key]

    def _values_of(self, key: Key, obj: T) -> tuple[Hashable, ...]:
        try:
            values = self.function(obj)
            if isinstance(values, IndexValue):
                raise TypeError("an index function returns a list of values, not one value")
            return tuple({value: None for value in values if value is not None})
        except Exception:
            logger.exception(
                "the index %s failed on %s, and leaves it out", getattr(self.name, "__name__", self.name), key
            )
            return ()


class View(Generic[T]):
    def __init__(self, cache: Cache, kind: type[T]) -> None:
        self.cache, self.kind = cache, kind
        self.indexes: dict[Hashable, IndexTable[T]] = {}
        # The objects known not to fit, so that each is logged once for each version.
        self.misfits: dict[Key, str] = {}
        self._decode = codec.decoder_for(kind)
        cache.add_view(self._on_change, reads_whole=not codec.is_view(kind))

    def decode(self, entry: Entry) -> T:
        try:
            if entry.problem:
                raise DecodeError(entry.problem)
            return self._read(self._decode, self.kind, entry)
        except Exception as error:
            # A view's own code can raise anything, and must not stop the cache that others share.
            why = (
                error
                if isinstance(error, DecodeError)
                else f"made {self.kind.__name__} raise {type(error).__name__}"
            )
            message = f"the {self.cache.collection.resource.kind} {entry.key} {why}"
        if self.cache.store.get(entry.key) is entry and self.misfits.get(entry.key) != entry.resource_version:
            self.misfits[entry.key] = entry.resource_version
            logger.warning("%s", message)
        raise DecodeError(message)

    def decode_or_none(self, entry: Entry) -> T | None:
        try:
            return self.decode(entry)
        except DecodeError:
            return None

    def metadata(self, entry: Entry) -> ObjectMeta:
        return self._read(_decode_metadata, MetadataOnly, entry).metadata

    def add_index(self, name: Hashable, function: IndexFunction[T], labels: Labels = "") -> None:
        if name in self.indexes:
            if self.indexes[name].function == function:
                return
            raise ValueError(f"{self.cache.name} has another index named {name!r} already")
        index = self.indexes[name] = IndexTable(name, function, label_filter(labels))
        for entry in self.cache.store.entries():
            self._update([index], entry.key, entry)

    def _read(self, decode: Callable[[bytes, Document], R], kind: type, entry: Entry) -> R:
        # The object's link to its document holds no more than the bytes that the cache has anyway.
        return decode(entry.as_json(kind), Document(entry.content, self.cache.partial))

    def _on_change(self, old: Entry | None, new: Entry | None, final_state_unknown: bool) -> None:
        if old is not None and self.misfits:
            self.misfits.pop(old.key, None)
        if self.indexes and (changed := new or old):
            self._update(self.indexes.values(), changed.key, new)

    def _update(self, indexes: Iterable[IndexTable[T]], key: Key, entry: Entry | None) -> None:
        obj, is_decoded = None, False
        for index in indexes:
            if entry and (index.is_whole or index.labels.matches(entry.labels)):
                if not is_decoded:
                    obj, is_decoded = self.decode_or_none(entry), True
                index.update(key, obj)
            else:
                index.update(key, None)
