"""Makes sure that a key's new owner has the former owner's writes in its caches.

A member gives a key up only once its own caches show what it wrote, and says how far its watches had come.
The others watch the same, so they need only come as far. Where there is no such mark, a list does instead.
"""

import asyncio
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from volumectl.informers.internal import Cache, Reflector
from volumectl.runtime._sharing._allotment import number_of

_POLL = 0.01
# A watch that is behind a mark and has not moved for this long may never get there.
_STALLED_AFTER = 0.5


class _Mark(NamedTuple):
    version: int = 0
    noted_at: float = -math.inf
    # Only a list that began after this time will do.
    unknown_at: float = -math.inf


class Marks:
    def __init__(self) -> None:
        self._now = asyncio.get_running_loop().time
        self._caches: dict[Cache, str] = {}
        self._unsure: set[Cache] = set()
        self._theirs: dict[str, _Mark] = {}

    def add(self, caches: Mapping[Cache, str], *, sees_all_writes: bool) -> None:
        """`caches` has the name of each one's cluster."""
        self._caches |= caches
        self._unsure.update(() if sees_all_writes else caches)

    def own(self) -> dict[str, int]:
        marks, unsure = dict[str, int](), set[str]()
        for name, cache, reflector in self._watches(self._caches):
            if cache in self._unsure or not reflector.last_change.isdecimal():
                unsure.add(name)
            else:
                marks[name] = max(marks.get(name, 0), int(reflector.last_change))
        return {name: version for name, version in marks.items() if name not in unsure}

    def note(self, marks: Mapping[str, int]) -> None:
        for name, _, _ in self._watches(self._caches):
            mark = self._theirs.get(name, _Mark())
            if name not in marks:
                self._theirs[name] = mark._replace(unknown_at=self._now())
            else:
                self._theirs[name] = mark._replace(
                    version=max(marks[name], mark.version), noted_at=self._now()
                )

    async def reach(self, caches: Mapping[Cache, str]) -> None:
        """Wait until these have all that has been noted."""
        behind = {each: self._theirs.get(name, _Mark()) for name, _, each in self._watches(caches)}
        moved: dict[Reflector, tuple[str, float]] = {}
        while behind := {each: mark for each, mark in behind.items() if not _has_reached(each, mark)}:
            for each, mark in behind.items():
                if each not in moved or moved[each][0] != each.resource_version:
                    moved[each] = each.resource_version, self._now()
                is_stalled = self._now() - moved[each][1] > _STALLED_AFTER
                each.catch_up(max(mark.unknown_at, mark.noted_at) if is_stalled else mark.unknown_at)
            await asyncio.sleep(_POLL)

    def _watches(self, caches: Mapping[Cache, str]) -> Iterator[tuple[str, Cache, Reflector]]:
        for cache, cluster in caches.items():
            for reflector in cache.reflectors.values():
                yield f"{number_of(f'{cluster}/{reflector.name}') >> 16:x}", cache, reflector


def _has_reached(reflector: Reflector, mark: _Mark) -> bool:
    at = reflector.resource_version
    return reflector.listed_at >= mark.unknown_at and (
        reflector.listed_at >= mark.noted_at or (at.isdecimal() and int(at) >= mark.version)
    )
