"""Reads from the server, to confirm what the caches suggest before a step that can cost data.

Only a list of all volumes can show that none names a disk, and one list for each disk would cost the square
of the fleet. So a list serves every question that is older than it, and lists are spaced by what they cost.
"""

import asyncio
import math
from collections import defaultdict
from typing import TypeVar

from volumectl import Client, Key, NotFound
from volumectl.api.views import Node, PersistentVolume
from volumectl.controllers.local_disk._volumes import Place, places_named, places_of
from volumectl.controllers.local_disk.types import LocalDisk

T = TypeVar("T")

# Some tens of times what a volume adds to a list. The wait stays well within the life of an answer.
_REST_FOR_EACH_VOLUME, _LONGEST_REST = 0.002, 10.0


async def read(client: Client, kind: type[T], name: str, namespace: str = "") -> T | None:
    try:
        return await client.get(kind, Key(namespace, name))
    except NotFound:
        return None


class VolumeLists:
    """Times are those of the event loop."""

    def __init__(self, client: Client) -> None:
        self._client, self._listing = client, asyncio.Lock()
        self._names: dict[Place, list[str]] = {}
        self._began = self._rests_until = -math.inf

    def wait_for(self, since: float) -> float:
        """How long a question from `since` should wait for others to share its list."""
        return 0 if self._began > since else max(self._rests_until - asyncio.get_running_loop().time(), 0)

    async def naming(self, disk: LocalDisk, node: Node | None, since: float) -> set[str]:
        """The volumes that may name the disk, by a list that began after `since`."""
        async with self._listing:
            if self._began <= since:
                await self._list()
        return {name for place in places_of(disk, node) for name in self._names.get(place, ())}

    async def _list(self) -> None:
        now = asyncio.get_running_loop().time
        began, names = now(), defaultdict(list)
        volumes = await self._client.list(PersistentVolume)
        for volume in volumes:
            for place in places_named(volume):
                names[place].append(volume.metadata.name)
        self._names, self._began = names, began
        self._rests_until = now() + min(_REST_FOR_EACH_VOLUME * len(volumes), _LONGEST_REST)
