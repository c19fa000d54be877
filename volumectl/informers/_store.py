"""The entries of one cache. Reflectors write here; listers read."""

import asyncio
from typing import Protocol

from volumectl.api import Key
from volumectl.informers._entry import Entry

# How many changes of a list are applied before other tasks get a turn.
_SLICE = 100


class Observer(Protocol):
    def __call__(self, old: Entry | None, new: Entry | None, final_state_unknown: bool, /) -> None:
        """Told of each change once the store has it: an add has no `old`, and a delete no `new`."""


class Store:
    def __init__(self, observer: Observer) -> None:
        self._namespaces: dict[str, dict[str, Entry]] = {}
        self._observer = observer
        self.count = 0
        self.bytes = 0
        self.replacing = 0

    def get(self, key: tuple[str, str]) -> Entry | None:
        names = self._namespaces.get(key[0])
        return names.get(key[1]) if names else None

    def entries(self, namespace: str | None = None) -> list[Entry]:
        """A copy, taken in steps that no other thread can interrupt."""
        if namespace is not None:
            return list(self._namespaces.get(namespace, {}).values())
        found: list[Entry] = []
        for names in list(self._namespaces.values()):
            found += names.values()
        return found

    def put(self, entry: Entry) -> None:
        old = self.get(entry.key)
        if old is entry:
            return
        if old is not None and old.uid != entry.uid:
            self.remove(old, final_state_unknown=True)
            old = None
        self._namespaces.setdefault(entry.key.namespace, {})[entry.key.name] = entry
        self.count += old is None
        self.bytes += len(entry.packed) - (len(old.packed) if old else 0)
        self._observer(old, entry, False)

    def remove(self, last: Entry, *, final_state_unknown: bool = False) -> None:
        """Drop the object of that key. `last` is its last known state."""
        namespace, name = last.key
        if (held := self.get(last.key)) is None:
            return
        del self._namespaces[namespace][name]
        if not self._namespaces[namespace]:
            del self._namespaces[namespace]
        self.count -= 1
        self.bytes -= len(held.packed)
        self._observer(last, None, final_state_unknown)

    async def replace(self, listed: dict[Key, Entry], namespace: str | None) -> bool:
        """Make one namespace, or the whole store, equal to a complete list. Whether any object went."""
        vanished = [entry for entry in self.entries(namespace) if entry.key not in listed]
        self.replacing += 1
        for done, entry in enumerate(vanished, 1):
            self.remove(entry, final_state_unknown=True)
            if done % _SLICE == 0:
                await asyncio.sleep(0)
        for done, entry in enumerate(listed.values(), 1):
            self.put(entry)
            if done % _SLICE == 0:
                await asyncio.sleep(0)
        self.replacing -= 1
        return bool(vanished)
