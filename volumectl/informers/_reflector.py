"""Keeps a store equal to one collection on the server, whatever happens to the connection."""

import asyncio
import contextlib
import math
import random
from collections.abc import Callable

from volumectl.api import Error, Key
from volumectl.api.internal import NeedsJson, wire
from volumectl.client import ApiError, BadRequest, Gone, NotFound, RequestTimeout, TransportError
from volumectl.client.internal import Collection, ListWatch, Misnamed, Watch, events_in, has_cause
from volumectl.informers._entry import Entry, Packer
from volumectl.informers._listing import Listing
from volumectl.informers._problem_log import Log
from volumectl.informers._restore import RestoreCheck
from volumectl.informers._store import Store

# HTTP/1.1 has no ping, so the server ending each watch is the heartbeat. A watch that outlives its
# time by _GRACE in silence is dead, which is then known within 35 s.
_WATCH_SECONDS = (20, 30)
_GRACE = 5.0
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.8, 30.0
# A watch that ends empty sooner than this has failed, whatever its status said.
_SHORTEST_WATCH = 1.0
# A watch that lasts this long resets the backoff, however it ends.
_HEALTHY_AFTER = 10.0
# A cache counts as stale after failing for this long, so that one reconnect does not flip readiness.
_STALE_AFTER = 5.0
# Lists that were asked for take at most a fifth of the time, however many writes end in doubt.
_RELIST_PAUSE_FACTOR, _SHORTEST_RELIST_PAUSE = 4, 1.0
# Leaves time to see a restored server and list it within a minute.
_LONGEST_PAUSE = 45.0
# Watches that open, and then fail with no event, may be hiding changes. This long in such, and it lists.
_LONGEST_BARREN = 45.0
# For a kind that cannot be watched, such as metrics.
_POLL_EVERY = 15.0
# A resumed watch replays what it missed at once. A delete that it has not told of by now never happened.
_REPLAY_SECONDS = 5.0


class Reflector:
    """A loop over two states: with no resourceVersion it lists, and with one it watches."""

    def __init__(
        self,
        source: ListWatch,
        store: Store,
        packer: Packer,
        collection: Collection,
        name: str,
        on_listed: Callable[[], None],
        log: Log,
    ) -> None:
        self._source, self._store, self._packer, self._collection = source, store, packer, collection
        self.name, self._on_listed, self._log = name, on_listed, log
        self._listing = Listing(source, self._listed, name)
        self._now = asyncio.get_running_loop().time
        self._must_list = True
        namespace = collection.namespace or ("default" if collection.resource.namespaced else "")
        self._any_key = Key(namespace, "-")
        self._restore = RestoreCheck(self._any_key)
        self._backoff = _FIRST_BACKOFF
        self._interruption: asyncio.Timeout | None = None
        self._wanted_since = -math.inf
        self._next_wanted_list = -math.inf
        self._list_ended = -math.inf
        self._failing_since = math.inf
        self._events, self._barren_for = 0, 0.0
        self.resource_version = ""
        # The version that any other watch of this collection reaches, once it has all that this one has.
        self.last_change = ""
        # When the newest whole list was asked for: the store has every change from before then.
        self.listed_at = -math.inf
        self._last_contact = self._now()
        self.problem = ""
        self.relists = 0
        self.errors = 0

    @property
    def has_listed(self) -> bool:
        return self.listed_at > -math.inf

    @property
    def stale(self) -> bool:
        return self._now() - self._failing_since >= _STALE_AFTER

    @property
    def silence(self) -> float:
        """The time since the server was last heard from."""
        return self._now() - self._last_contact

    async def look_up(self, key: Key) -> tuple[str | None, str]:
        """By a live read: the version of that object, if the collection has it, and that of the server."""
        page = await self._source.look_up(key)
        headers = (item.header() for item in page.items)
        versions = (each.resource_version for each in headers if (each.namespace, each.name) == key)
        return next(versions, None), page.metadata.resource_version

    def catch_up(self, since: float) -> None:
        """Make sure of a list that starts after `since`: a quiet watch cannot prove that it is current."""
        self._wanted_since = max(self._wanted_since, since)
        self._schedule_interruption()

    async def run(self) -> None:
        while True:
            try:
                if self._must_list:
                    await self._list()
                await self._watch_until_interrupted()
            except NeedsJson:
                continue  # The next request asks for that, and no event was lost.
            except Exception as error:
                await self._recover(error)

    async def _list(self) -> None:
        started = self._now()
        if not self.has_listed:
            await self._store.replace({}, self._collection.namespace)  # What an earlier try left.
        entries, version = await self._listing.fetch()
        some_went = await self._store.replace(entries, self._collection.namespace)
        self.relists += self.has_listed
        newest = max(entries.values(), key=lambda each: _in_order(each.resource_version), default=None)
        kept = max(self.last_change, newest.resource_version if newest else "0", key=_in_order)
        self.last_change = version if some_went or self._restore.restored else kept
        self._restore, self._barren_for = RestoreCheck(newest.key if newest else self._any_key), 0
        self.resource_version, self.listed_at, self._must_list = version, started, False
        self._last_contact = self._list_ended = now = self._now()
        # The cache is fresh now, but only a working watch clears the problem.
        self._failing_since = now if self.problem else math.inf
        # No pause after the first list, as a new leader's may have to follow it at once.
        pause = max(_SHORTEST_RELIST_PAUSE, (now - started) * _RELIST_PAUSE_FACTOR) if self.relists else 0
        self._next_wanted_list = now + pause
        self._on_listed()

    async def _watch_until_interrupted(self) -> None:
        try:
            async with asyncio.timeout(None) as self._interruption:
                self._schedule_interruption()
                await self._follow()
        except TimeoutError:
            pass
        finally:
            self._interruption = None
        self._must_list = True

    async def _follow(self) -> None:
        """Returns when it is time for a list."""
        try:
            while self.resource_version:
                if await self._has_gone_back():
                    return
                await self._watch()
        except ApiError as error:
            if error.code != 405:
                raise
        # This kind cannot be watched.
        self._recovered()
        await asyncio.sleep(_POLL_EVERY)

    async def _has_gone_back(self) -> bool:
        self._restore.replay_ended()
        if key := self._restore.key_to_read:
            with contextlib.suppress(BadRequest):  # An aggregated server need not select by name.
                live, servers = await self.look_up(key)
                self._restore.saw_read(
                    self._store.get(key), live, servers=servers, ours=self.resource_version
                )
        return self._restore.restored

    def _list_if_restored(self) -> None:
        self._restore.replay_ended()
        if self._restore.restored:
            self.catch_up(self._now())

    def _schedule_interruption(self) -> None:
        if self._interruption and not self._interruption.expired() and self._wanted_since > self.listed_at:
            self._interruption.reschedule(self._next_wanted_list)

    async def _watch(self) -> None:
        started, seconds = self._now(), random.randint(*_WATCH_SECONDS)
        version_at_start, heard = self.resource_version, self._events
        # Until an event or a bookmark comes, which it does in every watch from a version that exists.
        self._restore.doubt()
        try:
            async with self._source.watch(self.resource_version, seconds, seconds + _GRACE) as watch:
                # The server counts from now, however long the request waited for a connection.
                self._last_contact = opened = self._now()
                # A failing server can still answer 200, so only data or time shows that it has recovered.
                later = asyncio.get_running_loop().call_later
                recovery = later(_SHORTEST_WATCH, self._recovered)
                replay = later(_REPLAY_SECONDS, self._list_if_restored)
                try:
                    await self._apply_events(watch, opened + seconds)
                    self._barren_for = 0
                except Error:
                    self._barren_for = self._barren_for + self._now() - opened if self._events == heard else 0
                    raise
                finally:
                    recovery.cancel()
                    replay.cancel()
        except RequestTimeout:
            raise
        except TransportError:
            # Some load balancers break every connection after a few seconds. Waiting longer mends nothing.
            if not self.problem and self._now() - started >= _SHORTEST_WATCH:
                self._backoff = _FIRST_BACKOFF
            raise
        finally:
            if not self.problem and self._now() - started >= _HEALTHY_AFTER:
                self._backoff = _FIRST_BACKOFF
        self._last_contact = self._now()
        if self.resource_version == version_at_start and self._now() - started < _SHORTEST_WATCH:
            raise ApiError("the server closed the watch at once")

    async def _apply_events(self, watch: Watch, ends_at: float) -> None:
        try:
            while frames := await watch.read(max(ends_at, self._now()) + _GRACE):
                for event in events_in(watch, frames):
                    self._apply(event)
                self._last_contact = self._now()
                if self.problem:
                    self._recovered()
        except (ValueError, KeyError) as error:
            # Watching again would only bring the same event. A list gets past it.
            self._must_list = True
            raise ApiError(f"the server sent an unreadable watch event: {error}") from None

    def _apply(self, event: wire.WatchEvent) -> None:
        self._events += 1
        if event.type == "BOOKMARK":
            version = event.bookmark().resource_version
            if self._restore.accepts_bookmark(version, self.resource_version):
                self.resource_version = version
            return
        entry = self._to_entry(event.item)
        if event.type == "DELETED":
            self._store.remove(entry)
        else:
            self._store.put(entry)
        self.resource_version = self.last_change = entry.resource_version
        self._restore.saw_change(entry, deleted=event.type == "DELETED")

    def _listed(self, item: wire.Item) -> Entry:
        entry = self._to_entry(item)
        if not self.has_listed:
            # Nobody can read the store yet, so it may be indexed while the server is still sending.
            self._store.put(entry)
        return entry

    def _to_entry(self, item: wire.Item) -> Entry:
        header = item.header()
        held = self._store.get((header.namespace, header.name))
        # Reusing what is unchanged keeps a relist from doubling the memory, and from telling handlers.
        if held and not self._restore.restored and held.is_version(header):
            return held
        entry = self._packer.pack(item, header)
        return held if held and held == entry else entry

    async def _recover(self, error: Exception) -> None:
        self.errors += 1
        self._restore.doubt()
        if _has_expired(error) and not self._must_list and self._now() - self._list_ended >= _HEALTHY_AFTER:
            # This is how a server says that it is back after an outage. Only a version that expires
            # right after its list is a fault to back off from.
            self._backoff = _FIRST_BACKOFF
        delay = min(self._backoff * random.uniform(1, 2), _LONGEST_PAUSE)
        if _needs_list(error) or self._barren_for >= _LONGEST_BARREN:
            self._must_list = True
        if isinstance(error, RequestTimeout) and not self.problem:
            # The silence was wait enough, and a new connection may well work.
            delay = 0
        elif isinstance(error, ApiError):
            delay = max(delay, min(error.retry_after or 0, _LONGEST_BACKOFF))
        self._backoff = min(self._backoff * 2, _LONGEST_BACKOFF)
        self._failing_since = min(self._failing_since, self._now())
        self.problem = _explain(error)
        self._log.failed(self.name, self.problem, error)
        await asyncio.sleep(delay)

    def _recovered(self) -> None:
        self._log.recovered(self.name)
        self.problem, self._failing_since = "", math.inf


def _in_order(version: str) -> tuple[int, str]:
    return len(version), version


def _needs_list(error: Exception) -> bool:
    # After a 404 the CRD may come back, with none of the objects that it had.
    return _has_expired(error) or isinstance(error, NotFound) or not isinstance(error, Error)


def _has_expired(error: Exception) -> bool:
    """Whether the server cannot watch from our resourceVersion."""
    if not isinstance(error, ApiError):
        return False
    too_large = "Too large resource version" in error.message or has_cause(
        error, reason="ResourceVersionTooLarge"
    )
    return too_large or isinstance(error, Gone)


def _explain(error: Exception) -> str:
    if isinstance(error, NotFound) and not isinstance(error, Misnamed):
        return "the server does not know this kind (is its CRD installed?)"
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
