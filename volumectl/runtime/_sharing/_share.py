"""One controller's share of the keys.

It lets go of a key at once, and takes one only when its own caches have caught up. So it holds what is in
every allotment since the last that it caught up with, and a cache that is stale holds up no other controller.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import partial

from volumectl.api import Key
from volumectl.informers.internal import Cache
from volumectl.runtime._election import LeadershipLost
from volumectl.runtime._sharing._allotment import Allotment, number_of
from volumectl.runtime._sharing._marks import Marks
from volumectl.runtime._sharing._membership import Membership
from volumectl.runtime._tenure import Keys, Work

# A write in doubt gets 1 s to land, and is then read.
_DRAIN_TIMEOUT, _POLL = 1.5, 0.01


class Share(Keys):
    def __init__(
        self, membership: Callable[[], Membership], marks: Marks, caches: Mapping[Cache, str]
    ) -> None:
        """`membership` is called once the caches have synced, and enters the election too."""
        self._get_membership, self._marks, self._caches = membership, marks, caches
        self._membership: Membership | None = None
        self._work: Work | None = None
        self._allotments: list[Allotment | None] = [None]
        self._busy: set[Key] = set()
        self._changed = asyncio.Event()

    def holds(self, key: Key) -> bool:
        return self._is_member() and _all_have(self._allotments, key)

    def guard(self, key: Key | None = None) -> None:
        if not self._is_member():
            raise LeadershipLost("this replica has lost its share of the keys")
        if key and not (key in self._busy or _all_have(self._allotments[-1:], key)):
            raise LeadershipLost(f"{key} is in another replica's share now")

    async def keep(self, work: Work) -> None:
        self._work, self._membership = work, self._get_membership()
        self._membership.admit(self)
        while await self._changed.wait():
            self._changed.clear()
            *earlier, latest = self._allotments
            grows = latest and not all(each and latest.is_within(each) for each in earlier)
            if grows:
                await self._marks.reach(self._caches)
            del self._allotments[: len(earlier)]
            await work.moved(partial(_is_missing_from, earlier) if grows else None)

    def leave(self) -> None:
        if self._membership:
            self._membership.leave()

    async def drain(self) -> None:
        deadline = asyncio.get_running_loop().time() + _DRAIN_TIMEOUT
        while self._is_member() and self.busy() and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(_POLL)

    def problem(self) -> str:
        return next(filter(None, (each.problem() for each in self._caches)), "")

    def follow(self, allotment: Allotment | None) -> None:
        assert self._work
        self._allotments.append(allotment)
        self._busy = {key for key in self._work.active_keys() if not _all_have([allotment], key)}
        self._let_go()
        self._changed.set()

    def busy(self) -> Set[int]:
        self._let_go()
        return set(map(number_of, self._busy))

    def abandon(self) -> None:
        assert self._work
        self._work.abandon()

    def _let_go(self) -> None:
        assert self._work
        self._busy = {key for key in self._busy if not self._work.let_go(key)}

    def _is_member(self) -> bool:
        return self._membership is not None and self._membership.is_member


def _all_have(allotments: Iterable[Allotment | None], key: Key) -> bool:
    number = number_of(key)
    return all(each and each.has(number) for each in allotments)


def _is_missing_from(allotments: Sequence[Allotment | None], key: Key) -> bool:
    return not _all_have(allotments, key)
