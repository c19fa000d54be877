"""Lists and watches of one collection, still undecoded."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol, Self

from volumectl.api import Key, Selector
from volumectl.api.internal import (
    Fields,
    FieldSelector,
    Labels,
    NeedsJson,
    Resource,
    label_filter,
    resource_of,
    wire,
)
from volumectl.client._errors import ApiError, TransportError, error_from
from volumectl.client._formats import Formats
from volumectl.client._request import Request, Response, Send, Stream
from volumectl.client._requests import collection_path

PAGE_SIZE = 500
# Waking up for an event costs more than decoding it. So after a burst, which is this many events within
# this time, the next get as long to pile up, unless a full read shows that they have already.
_BURST_EVENTS, _BURST_SECONDS, _FULL_READ = 3, 0.02, 128 * 1024
# A server may send empty pages while it filters, but no honest one sends this many in a row.
_MOST_EMPTY_PAGES = 2000
# Five million objects, which is more than etcd holds.
_MOST_PAGES = 10_000


@dataclass(frozen=True, slots=True)
class Collection:
    """The objects of a kind that match some selectors."""

    resource: Resource
    namespace: str | None
    labels: Selector
    fields: FieldSelector
    metadata_only: bool = False

    @classmethod
    def of(
        cls, kind: type, namespace: str | None, labels: Labels, fields: Fields, metadata_only: bool = False
    ) -> Self:
        """From a user's arguments, which it checks."""
        resource = resource_of(kind)
        if namespace and not resource.namespaced:
            raise ValueError(f"{resource} are cluster-scoped, so they take no namespace")
        if namespace == "" and resource.namespaced:
            # It may come from an empty field, and must not widen a read to the whole cluster.
            raise ValueError('namespace="" names no namespace: pass None for all of them')
        collection_path(resource, namespace)  # Refuses a malformed namespace now.
        return cls(resource, namespace or None, label_filter(labels), FieldSelector.of(fields), metadata_only)

    @property
    def selectors(self) -> dict[str, str]:
        return {"labelSelector": str(self.labels), "fieldSelector": str(self.fields)}


class Watch(Protocol):
    @property
    def format(self) -> wire.Format: ...

    async def read(self, deadline: float) -> list[bytes]:
        """The next whole events, or none at the end. Raises `RequestTimeout` if nothing comes in time.

        An empty one stands for data that completes no event, as that is progress too.
        """


class ListWatch(Protocol):
    async def list(self, next_page: str, timeout: float) -> wire.Page:
        """One page of a consistent list."""

    async def look_up(self, key: Key) -> wire.Page:
        """The same, of just the object with that key, if the collection has it."""

    def watch(self, resource_version: str | None, seconds: int, timeout: float) -> "OpenWatch":
        """The changes after `resource_version`, for `seconds`. With None, an endless streaming list."""


def events_in(watch: Watch, frames: list[bytes]) -> Iterator[wire.WatchEvent]:
    """Raises the error that a watch ends with. After `NeedsJson`, watch again: that will bring JSON."""
    for event in watch.format.events(frames):
        if isinstance(event, bytes):
            raise error_from(event)
        yield event


OpenWatch = AbstractAsyncContextManager[Watch]


async def pages(source: ListWatch, timeout: float) -> AsyncIterator[wire.Page]:
    """Every page of one list. Raises `ApiError` once it is clear that there is no last one."""
    token, empty = "", 0
    # A server that goes in a circle under fresh tokens must soon begin two pages with the same object.
    seen: set[str | Key] = set()
    for _ in range(_MOST_PAGES):
        yield (page := await source.list(token, timeout))
        if not (token := page.metadata.next_page):
            return
        first = _first_key(page)
        if token in seen or first in seen:
            raise ApiError("the server's list never ends: its pages repeat a continue token, or an object")
        if (empty := 0 if page.items else empty + 1) > _MOST_EMPTY_PAGES:
            raise ApiError("the server's list never ends: its pages stay empty")
        seen |= {token, first} if first else {token}
    raise ApiError(f"the server's list never ends: it has over {_MOST_PAGES} pages")


def _first_key(page: wire.Page) -> Key | None:
    if not page.items:
        return None
    try:
        header = page.items[0].header()
    except (ValueError, KeyError):
        return None  # Whoever reads the items decides what to make of that.
    return Key(header.namespace, header.name) if header.name else None


class HttpListWatch:
    """`reads_whole` says whether some reader needs every field, which JSON gives for less."""

    def __init__(
        self, send: Send, formats: Formats, collection: Collection, reads_whole: Callable[[], bool]
    ) -> None:
        self._send, self._formats, self._collection = send, formats, collection
        self._resource, self._reads_whole = collection.resource, reads_whole
        self._path = collection_path(collection.resource, collection.namespace)
        self._selectors = collection.selectors

    async def list(self, next_page: str, timeout: float) -> wire.Page:
        # With no resourceVersion the read is consistent, so a relist never goes back in time.
        query = {**self._selectors, "limit": str(PAGE_SIZE), "continue": next_page}
        return await self._page(self._path, query, timeout)

    async def look_up(self, key: Key) -> wire.Page:
        # A namespace in the path and a name in the selector spare the server a scan.
        path = collection_path(self._collection.resource, key.namespace)
        fields = FieldSelector((("metadata.name", True, key.name), *self._collection.fields.terms))
        return await self._page(path, {**self._selectors, "fieldSelector": str(fields)}, None)

    async def _page(self, path: str, query: dict[str, str], timeout: float | None) -> wire.Page:
        request = Request(
            method="GET",
            path=path,
            query=query,
            about=self._resource,
            accept=self._accepted(as_list=True),
            timeout=timeout,
            while_progressing=True,
        )
        answer = await self._send(request)
        try:
            return (await self._format_of(request, answer)).page(answer.body)
        except NeedsJson as why:
            self._formats.give_up(self._resource, why)
        except ValueError as error:
            raise ApiError(f"the answer to {path} is not a list of those objects: {error}") from None
        return await self._page(path, query, timeout)

    @asynccontextmanager
    async def watch(self, resource_version: str | None, seconds: int, timeout: float) -> AsyncIterator[Watch]:
        query = {**self._selectors, "watch": "true", "allowWatchBookmarks": "true"}
        if resource_version is None:
            query |= {"sendInitialEvents": "true", "resourceVersionMatch": "NotOlderThan"}
        else:
            query |= {"resourceVersion": resource_version, "timeoutSeconds": str(seconds)}
        request = Request(
            method="GET",
            path=self._path,
            query=query,
            about=self._resource,
            accept=self._accepted(as_list=False),
            timeout=timeout,
            streams=True,
        )
        answer = await self._send(request)
        assert answer.stream
        try:
            yield _HttpWatch(answer.stream, await self._format_of(request, answer))
        except NeedsJson as why:
            self._formats.give_up(self._resource, why)
            raise
        finally:
            await answer.stream.close()

    def _accepted(self, *, as_list: bool) -> str:
        protobuf = not self._reads_whole() and self._formats.prefers_protobuf(self._resource)
        return wire.accepted(self._collection.metadata_only, as_list=as_list, protobuf=protobuf)

    async def _format_of(self, request: Request, answer: Response) -> wire.Format:
        if request.accept.startswith(wire.PROTOBUF) and answer.content_type.startswith(wire.PROTOBUF):
            return await self._formats.protobuf_of(self._send, self._resource, self._collection.metadata_only)
        return wire.json_format(self._resource)


class _HttpWatch:
    def __init__(self, response: Stream, format: wire.Format) -> None:
        self._response, self.format, self._frames = response, format, format.frames()
        self._now = asyncio.get_running_loop().time
        self._counting_since, self._counted = -math.inf, 0
        self._in_burst = False

    async def read(self, deadline: float) -> list[bytes]:
        if self._in_burst:
            await asyncio.sleep(_BURST_SECONDS)
        data = await self._response.read(deadline)
        if not data:
            if self._frames.is_midway:
                raise TransportError("the watch ended in the middle of an event")
            return []
        frames = self._frames.after(data)
        self._in_burst = self._count_recent(len(frames)) >= _BURST_EVENTS and len(data) < _FULL_READ
        return frames or [b""]

    def _count_recent(self, events: int) -> int:
        if self._in_burst or self._now() - self._counting_since > _BURST_SECONDS:
            self._counting_since, self._counted = self._now(), 0
        self._counted += events
        return self._counted
