"""A controller's finalizers: on each object before its first pass, and off once their work is done."""

from collections.abc import Awaitable, Callable
from typing import Any

from volumectl.api import Key, NotKept, is_label_key
from volumectl.api.internal import metadata_of
from volumectl.client import Client, NotFound, retry_on_conflict
from volumectl.informers import Event, UpdateEvent

CleanUp = Callable[[Any], Awaitable[Any]]


class Finalizers:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._functions: dict[str, CleanUp] = {}

    def __bool__(self) -> bool:
        return bool(self._functions)

    def declare(self, name: str, function: CleanUp) -> None:
        if "/" not in name or not is_label_key(name):
            raise ValueError(
                f"a finalizer's name has a domain, as example.com/dns has, and {name!r} is not one"
            )
        if self._functions.setdefault(name, function) is not function:
            raise ValueError(f"this controller has a finalizer named {name} already")

    def concern(self, event: Event[Any]) -> bool:
        """Whether that event needs a pass, whatever the controller's predicate says."""
        if not self._functions:
            return False
        held = self._functions.keys() & event.metadata.finalizers
        if isinstance(event, UpdateEvent) and held != self._functions.keys() & event.old_metadata.finalizers:
            return True
        return bool(held and event.metadata.deletion_timestamp)

    async def add_to(self, obj: object) -> bool:
        """Whether any was missing. That write then brings the next pass."""
        held = metadata_of(obj).finalizers
        if missing := [name for name in self._functions if name not in held]:
            patch = {"metadata": {"finalizers": [*held, *missing]}}
            stored = metadata_of(await self._client.patch(obj, patch, if_unchanged=True)).finalizers
            if lost := set(missing).difference(stored):
                raise NotKept(f"the server did not keep the finalizer {min(lost)}: does a webhook remove it?")
        return bool(missing)

    async def finish(self, obj: object) -> Any:
        """Run each that `obj` still has, in order. Returns the result of one that is not done yet."""
        for name, function in self._functions.items():
            if name in metadata_of(obj).finalizers and (live := await self._read_if_held(obj, name)):
                if (result := await function(live)) is not None:
                    return result
                await self._remove(obj, name)
        return None

    async def _remove(self, obj: object, name: str) -> None:
        async def attempt() -> None:
            if live := await self._read_if_held(obj, name):
                await self._client.remove_finalizer(live, name)

        await retry_on_conflict(attempt)

    async def _read_if_held(self, obj: object, name: str) -> object | None:
        try:
            live = await self._client.get(type(obj), Key.of(obj))
        except NotFound as error:
            # If only its CRD is away for a moment, no event will bring another pass.
            if error.details.get("name") != metadata_of(obj).name:
                raise
            return None
        now = metadata_of(live)
        return (
            live
            if now.uid == metadata_of(obj).uid and now.deletion_timestamp and name in now.finalizers
            else None
        )
