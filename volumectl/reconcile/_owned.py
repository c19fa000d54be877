"""The cache of one kind of child, read by owner."""

from collections.abc import Hashable, Iterator
from typing import Any

from volumectl.api import Key
from volumectl.api.internal import MetadataOnly, Resource, codec
from volumectl.client.internal import Body, Sighting
from volumectl.informers import Index, Informer
from volumectl.informers.internal import View
from volumectl.reconcile._ownership import owners_of


class Owned:
    def __init__(self, informer: Informer[Any], owner: Resource) -> None:
        self._cache = cache = informer.internal.cache
        self.name, self.resource = cache.name, cache.collection.resource
        cache.packer.keep_writers()

        def places(child: MetadataOnly) -> Iterator[Hashable]:
            for each in owners_of(child.metadata, owner):
                yield from (each.uid, each.key) if each.is_far else (each.uid,)

        # By metadata alone, so that a child that does not fit its type is still found.
        self._view = View(cache, MetadataOnly)
        self._view.add_index("owner", places)
        self._index: Index[MetadataOnly, Hashable] = Index(self._view, "owner")

    def selects(self, key: Key, content: Body) -> bool:
        return self._cache.selects(key, content)

    def of_owner(self, uid: str) -> list[Key]:
        return self._index.keys(uid)

    def far_children_of(self, owner: Key) -> list[MetadataOnly]:
        """Those of every owner that has had this name."""
        return self._index.get(owner)

    def get(self, key: Key) -> MetadataOnly | None:
        return self._view.decode_or_none(entry) if (entry := self._cache.store.get(key)) else None

    def record_of(self, key: Key) -> list[Body]:
        return entry.writers() if (entry := self._cache.store.get(key)) else []

    def sighting(self, key: Key) -> Sighting | None:
        """None if there is no such object. Raises `LookupError` if this cache cannot tell."""
        cache, collection = self._cache, self._cache.collection
        if cache.problem():
            raise LookupError
        if (entry := cache.store.get(key)) is None:
            if str(collection.labels) or str(collection.fields) or not cache.covers(key):
                raise LookupError
            return None
        if cache.partial or entry.problem:
            raise LookupError
        content = codec.decode(data := entry.as_json())
        content["metadata"]["managedFields"] = entry.writers()
        return Sighting(data, content)
