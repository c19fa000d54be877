"""Read your own writes: holds a key back until the caches show what its last pass wrote.

A write's answer has the version to wait for. Where there was no answer, the object is read instead.
"""

import asyncio
import functools
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import tenacity

from volumectl._util.retry import retry
from volumectl._util.tasks import Tasks
from volumectl.api import Error, Key
from volumectl.api.internal import codec
from volumectl.client import BadRequest
from volumectl.client.internal import Write
from volumectl.informers.internal import Cache
from volumectl.runtime._pacing import Version

logger = logging.getLogger("volumectl.controller")

Check = Callable[[], bool]

# As long as Kubernetes' own controllers wait for the children that they expect.
DEADLINE = 300.0
# A write can still land just after its connection broke, and a read that starts at once would miss it.
_SETTLE = 1.0
_READ_AGAIN = tenacity.wait_exponential(max=10)
# Polling costs less than testing every held key at every event.
_POLL = 0.01
_POLL_FOR_EACH_KEY = 20e-6


@dataclass(slots=True)
class _Pending:
    checks: list[Check]
    deadline: float
    wanted: bool = False

    def is_seen(self) -> bool:
        return all(check() for check in self.checks)


class WriteGate:
    def __init__(
        self, caches: Mapping[Cache, str], owned: Iterable[Cache], release: Callable[[Key], None]
    ) -> None:
        """`caches` has the name of each one's cluster."""
        self._caches: dict[tuple[str, str, str], list[Cache]] = {}
        for cache, cluster in caches.items():
            resource = cache.collection.resource
            self._caches.setdefault((cluster, resource.group, resource.plural), []).append(cache)
        self._unwarned = set(owned)
        self._release = release
        self._pending: dict[Key, _Pending] = {}
        self._any_pending, self._reads = asyncio.Event(), Tasks()
        self._now = asyncio.get_running_loop().time

    def record(self, key: Key, write: Write) -> Version | None:
        """Note a write by the pass of `key`. Returns the version that it made, if a cache will see one."""
        caches, version = self._caches.get((write.cluster, write.resource.group, write.resource.plural)), None
        if not caches:
            return None
        if write.answer is None:
            checks = [self._settle(cache, write.key) for cache in caches]
        else:
            document = codec.decode(write.answer)
            version = _version_in(write, document)
            checks = [_check(cache, write, document, version, self._now()) for cache in caches]
            self._warn_if_unwatched(caches, write.key, document)
        pending = self._pending.setdefault(key, _Pending([], 0))
        pending.checks += checks
        pending.deadline = self._now() + DEADLINE
        self._any_pending.set()
        return version

    def keys(self) -> Iterable[Key]:
        """Those that it may hold."""
        return self._pending.keys()

    def holds(self, key: Key) -> bool:
        """If so, the key is released once the caches are ready for it."""
        if (pending := self._pending.get(key)) is None:
            return False
        if pending.is_seen():
            del self._pending[key]
            return False
        pending.wanted = True
        return True

    async def run(self) -> None:
        try:
            await self._release_when_seen()
        finally:
            await self._reads.close()

    async def _release_when_seen(self) -> None:
        while await self._any_pending.wait():
            await asyncio.sleep(max(_POLL, len(self._pending) * _POLL_FOR_EACH_KEY))
            for key, pending in list(self._pending.items()):
                if not pending.is_seen():
                    if self._now() < pending.deadline:
                        continue
                    logger.warning("the caches have not shown the writes for %s in %g s", key, DEADLINE)
                del self._pending[key]
                if pending.wanted:
                    self._release(key)
            if not self._pending:
                self._any_pending.clear()

    def _warn_if_unwatched(self, caches: list[Cache], key: Key, document: dict[str, Any]) -> None:
        owned = [cache for cache in caches if cache in self._unwarned]
        if (
            owned
            and document["metadata"].get("ownerReferences")
            and not any(each.selects(key, document) for each in caches)
        ):
            self._unwarned.difference_update(owned)
            logger.warning(
                "the child %s is outside the informer of %s, so changes to it go unseen", key, owned[0].name
            )

    def _settle(self, cache: Cache, key: Key) -> Check:
        settled_at = self._now() + _SETTLE
        if not key.name:
            # Only the server knows the name that it generated, so only a list finds the object.
            ask_once = functools.cache(lambda: cache.catch_up(settled_at, key.namespace or None))
            return lambda: self._now() >= settled_at and ask_once()()
        key = key if cache.collection.resource.namespaced else Key("", key.name)
        found: list[Check] = []

        async def read() -> None:
            await asyncio.sleep(_SETTLE)
            stop = tenacity.stop_after_delay(DEADLINE)
            try:
                live = await retry(lambda: cache.look_up(key), _may_pass, wait=_READ_AGAIN, stop=stop)
            except Exception:
                # An aggregated server need not select by name. If lists fail too, the cache says why.
                found.append(cache.catch_up(settled_at, key.namespace or None))
            else:
                held, now = cache.store.get(key), self._now()
                found.append(
                    (lambda: cache.has_reached(key, live, now))
                    if live is not None
                    else (lambda: held is None or getattr(cache.store.get(key), "uid", None) != held.uid)
                )

        self._reads.spawn(read(), f"read of {key}")
        return lambda: bool(found) and found[0]()


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Error) and not isinstance(error, BadRequest)


def _version_in(write: Write, document: dict[str, Any]) -> Version:
    metadata = document.setdefault("metadata", {})
    if _is_gone(write, metadata):
        return metadata.get("uid") or document.get("details", {}).get("uid") or write.deleted_uid or "", ""
    return metadata.get("uid", ""), metadata.get("resourceVersion", "")


def _check(cache: Cache, write: Write, document: dict[str, Any], made: Version, now: float) -> Check:
    metadata, (uid, version) = document["metadata"], made
    key = Key(write.key.namespace if write.resource.namespaced else "", metadata.get("name", write.key.name))
    if _is_gone(write, metadata):
        return lambda: (entry := cache.store.get(key)) is None or uid not in ("", entry.uid)
    if cache.selects(key, document):
        return lambda: cache.has_reached(key, version, now)
    # The watch will report such a write only if it takes the object out of the cache.
    return lambda: cache.store.get(key) is None or cache.has_reached(key, version, now)


def _is_gone(write: Write, metadata: dict[str, Any]) -> bool:
    """The answer to a write that removed its object has no version that a watch will report."""
    if "deletionTimestamp" not in metadata:
        return write.deleted_uid is not None
    return metadata.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers")
