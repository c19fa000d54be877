"""Getting a whole list: as a stream where the server can do that, and in pages where it cannot."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import aclosing

import tenacity

from volumectl._util.retry import retry
from volumectl._util.tasks import one_ahead
from volumectl.api import Key
from volumectl.api.internal import wire
from volumectl.client import ApiError, Gone, RequestTimeout, TooManyRequests, TransportError
from volumectl.client.internal import REQUEST_TIMEOUT, ListWatch, events_in, pages
from volumectl.informers._entry import Entry

logger = logging.getLogger("volumectl.informers")

Listed = tuple[dict[Key, Entry], str]

# A server that can stream has the objects in memory, and never pauses this long before the end bookmark.
_QUIET = 3.0
# The server itself gives up on a list after 60 s.
_PATIENT_TIMEOUT = 65.0
_SLICE = 25
_PAGED_TRIES = tenacity.stop_after_attempt(3)
_END = "k8s.io/initial-events-end"


class _CannotStream(Exception):
    pass


class _Broken(_CannotStream):
    """The connection broke, which does not show that the server cannot stream."""


class Listing:
    def __init__(self, source: ListWatch, to_entry: Callable[[wire.Item], Entry], name: str) -> None:
        self._source = source
        self._to_entry = to_entry
        self._name = name
        self._streams = True
        self._timeout = REQUEST_TIMEOUT

    async def fetch(self) -> Listed:
        """Every object, and the resourceVersion to watch from."""
        if not self._streams:
            return await self._paged()
        try:
            return await self._streamed()
        except TooManyRequests:
            raise
        except (ApiError, _CannotStream, ValueError, KeyError) as error:
            if isinstance(error, ApiError) and error.code in (401, 403, 404):
                raise
            logger.debug("%s: listing in pages, as a streaming list failed: %s", self._name, error)
            worth_another_try = isinstance(error, _Broken)
        listed = await self._paged()
        # Pages worked where the stream did not, so the fault lay with streaming and not with the server.
        self._streams = worth_another_try
        return listed

    async def _streamed(self) -> Listed:
        now = asyncio.get_running_loop().time
        entries: dict[Key, Entry] = {}
        async with self._source.watch(None, 0, REQUEST_TIMEOUT) as watch:
            while True:
                try:
                    frames = await watch.read(now() + _QUIET)
                except RequestTimeout:
                    raise _CannotStream("it went quiet with no end bookmark") from None
                except TransportError as error:
                    raise _Broken(error) from None
                if not frames:
                    raise _CannotStream("it ended with no end bookmark")
                for event in events_in(watch, frames):
                    if event.type != "ADDED":
                        return entries, _version_at_end(event)
                    entry = self._to_entry(event.item)
                    entries[entry.key] = entry
                    if len(entries) % _SLICE == 0:
                        await asyncio.sleep(0)

    async def _paged(self) -> Listed:
        """Starts again if its continue token expires."""
        return await retry(self._pages, lambda error: isinstance(error, Gone), stop=_PAGED_TRIES)

    async def _pages(self) -> Listed:
        entries: dict[Key, Entry] = {}
        try:
            async with aclosing(one_ahead(pages(self._source, self._timeout))) as coming:
                async for page in coming:
                    for done, item in enumerate(page.items):
                        if done % _SLICE == 0:
                            await asyncio.sleep(0)
                        entry = self._to_entry(item)
                        entries[entry.key] = entry
        except RequestTimeout:
            # The first silence is taken for a dead connection. It may be a slow server, though.
            self._timeout = _PATIENT_TIMEOUT
            raise
        except (ValueError, KeyError) as error:
            raise ApiError(f"the server's list has an item that is no object: {error}") from None
        self._timeout = REQUEST_TIMEOUT
        return entries, page.metadata.resource_version


def _version_at_end(event: wire.WatchEvent) -> str:
    if event.type == "BOOKMARK" and ((bookmark := event.bookmark()).annotations or {}).get(_END) == "true":
        return bookmark.resource_version
    raise _CannotStream(f"a {event.type} event came before the end bookmark")
