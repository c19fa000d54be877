"""Objects in memory, the history of their changes, and lists and watches of them."""

import asyncio
import itertools
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from volumectl import Gone, Key, RequestTimeout, TransportError, to_json
from volumectl.api.internal import Resource, codec, resource_of, wire
from volumectl.client.internal import Collection

Document = dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Change:
    resource: Resource
    old: Document | None
    new: Document | None


class FakeListWatch:
    """Stands in for the `Client` of a `SharedInformerFactory`, for tests with no server.

    It applies namespaces and selectors, and gives out UIDs and resourceVersions. It validates nothing.
    """

    def __init__(self, *objects: object) -> None:
        self.internal = Store()
        for obj in objects:
            self.put(obj)

    def put(self, obj: object) -> None:
        """Add `obj`, or replace the object of its name."""
        self.internal.store(resource_of(type(obj)), Key.of(obj), to_json(obj))

    def delete(self, obj: object) -> None:
        """Remove the object that has the kind and name of `obj`. Raises `KeyError` if there is none."""
        self.internal.store(resource_of(type(obj)), Key.of(obj), None)

    def disconnect(self) -> None:
        """Break the open watches, and fail every request until `reconnect`."""
        self.internal.disconnect()

    def reconnect(self, *, expired: bool = False) -> None:
        """Answer again. With `expired`, the changes so far are forgotten, so informers must relist."""
        self.internal.reconnect(expired)


class Store:
    """It checks nothing. A document that is stored never changes."""

    def __init__(self) -> None:
        self.objects: dict[tuple[Resource, Key], Document] = {}
        # The kinds that it has ever held.
        self.resources: set[Resource] = set()
        self.changed = asyncio.Event()
        self.outages = 0
        self._history: list[_Change] = []
        # The version that the history starts after.
        self._oldest = 1
        self._connected = True

    @property
    def version(self) -> int:
        return self._oldest + len(self._history)

    def list_watch(self, collection: Collection, reads_whole: object = None) -> "Feed":
        return Feed(self, collection)

    def store(self, resource: Resource, key: Key, new: Document | None) -> None:
        if new is None:
            old: Document | None = self.objects.pop((resource, key))
        else:
            old = self.objects.get((resource, key))
            self.resources.add(resource)
            new["metadata"].setdefault("uid", old["metadata"]["uid"] if old else str(uuid.uuid4()))
            self.objects[resource, key] = new = self._stamped(new)
        # A watch reports an object that leaves it in its old state, but at the new version.
        self._history.append(_Change(resource, old and self._stamped(old), new))
        self._notify()

    def changes_after(self, version: int) -> list[_Change]:
        if version < self._oldest:
            raise Gone("too old resource version", code=410, reason="Expired")
        return self._history[version - self._oldest :]

    def disconnect(self) -> None:
        self._connected, self.outages = False, self.outages + 1
        self._notify()

    def reconnect(self, expired: bool) -> None:
        self._connected = True
        if expired:
            self._oldest, self._history = self.version, []

    def require_connection(self, outages: int) -> None:
        """`outages` is how many there had been when the request began."""
        if not self._connected or outages != self.outages:
            raise TransportError("the fake source is disconnected", sent=False)

    def _stamped(self, document: Document) -> Document:
        return {**document, "metadata": {**document["metadata"], "resourceVersion": str(self.version + 1)}}

    def _notify(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()


class Feed:
    """The lists of one collection, and one watch at a time."""

    def __init__(self, store: Store, collection: Collection) -> None:
        self._store, self._collection = store, collection
        self.format = wire.json_format(collection.resource)
        self._position = self._outages = 0
        self._ends_at = float("inf")
        self._first: list[bytes] = []

    async def read(self, deadline: float) -> list[bytes]:
        lines, self._first = self._first, []
        while not lines:
            self._store.require_connection(self._outages)
            changes, self._position = self._store.changes_after(self._position), self._store.version
            if lines := [*itertools.chain.from_iterable(map(self._events_for, changes))]:
                break
            try:
                async with asyncio.timeout_at(min(deadline, self._ends_at)):
                    await self._store.changed.wait()
            except TimeoutError:
                if deadline < self._ends_at:
                    raise RequestTimeout("the fake source had nothing to say") from None
                break
        return lines

    @asynccontextmanager
    async def watch(
        self, resource_version: str | None, seconds: int, timeout: float
    ) -> AsyncIterator["Feed"]:
        self._outages, current = self._store.outages, self.current()
        self._position = int(resource_version or self._store.version)
        self._ends_at = asyncio.get_running_loop().time() + (seconds or float("inf"))
        if resource_version is None:
            end = {
                "resourceVersion": str(self._position),
                "annotations": {"k8s.io/initial-events-end": "true"},
            }
            self._first = [_event("ADDED", each) for each in current]
            self._first.append(_event("BOOKMARK", {"metadata": end}))
        yield self

    def current(self, only: Key | None = None) -> list[Document]:
        self._store.require_connection(self._store.outages)
        objects = self._store.objects.items()
        found = (self._seen(resource, each) for (resource, key), each in objects if only in (None, key))
        return [each for each in found if each]

    def _events_for(self, change: _Change) -> list[bytes]:
        old, new = self._seen(change.resource, change.old), self._seen(change.resource, change.new)
        if new:
            return [_event("MODIFIED" if old else "ADDED", new)]
        return [_event("DELETED", old)] if old else []

    def _seen(self, resource: Resource, document: Document | None) -> Document | None:
        wanted = self._collection
        if document is None or resource != wanted.resource:
            return None
        metadata = document["metadata"]
        if wanted.namespace not in (None, metadata.get("namespace")):
            return None
        if not (wanted.labels.matches(metadata.get("labels")) and wanted.fields.matches(document)):
            return None
        return {"metadata": metadata} if wanted.metadata_only else document

    async def look_up(self, key: Key | None) -> wire.Page:
        page = {"metadata": {"resourceVersion": str(self._store.version)}, "items": self.current(key)}
        return self.format.page(codec.encode(page))

    async def list(self, next_page: str, timeout: float) -> wire.Page:
        return await self.look_up(None)


def _event(name: str, content: Document) -> bytes:
    return codec.encode({"type": name, "object": content})
