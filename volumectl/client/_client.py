"""The verbs."""

import builtins
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, Literal, Self, TypeVar

import tenacity

from volumectl._util.retry import retry
from volumectl.api import DecodeError, Key, Model, Object, Unstructured, with_condition
from volumectl.api.internal import Fields, Labels, codec, metadata_of
from volumectl.client import _requests as requests
from volumectl.client import _status, _update
from volumectl.client._apply import apply_object
from volumectl.client._bodies import Body, guarded, key_in, object_body, patch_body, preconditions
from volumectl.client._child import Child, is_controlled
from volumectl.client._condition import condition_steps
from volumectl.client._discovery import Discovery
from volumectl.client._errors import Gone, NotFound
from volumectl.client._exchanges import decode, fetch
from volumectl.client._list_watch import Collection, pages
from volumectl.client._request import REQUEST_TIMEOUT, Target
from volumectl.client._session import Session
from volumectl.workqueue import BucketLimiter

T = TypeVar("T")
R = TypeVar("R")
Patch = Mapping[str, Any] | Model | Sequence[Mapping[str, Any]]

_LIST_TRIES = tenacity.stop_after_attempt(3)


class Client:
    """Reads and writes on the API server, inside `async with`. Reads here never come from a cache.

    The cluster is that of `kubeconfig`, else of KUBECONFIG, else of ~/.kube/config, else the one that
    this pod runs in. Requests are not rate-limited unless `qps` is given.

    `kubeconfig` is a path, or the content as bytes or a mapping. Content may run plugins and name files
    only with `trust_kubeconfig`.

    No write replaces a whole object, since a partial view would erase the fields that it lacks. A write
    to an object that was read carries its UID, and raises `Conflict` instead of reaching a successor of
    the same name. With `if_unchanged` it raises `Conflict` after any change since that read.
    """

    def __init__(
        self,
        *,
        kubeconfig: str | os.PathLike[str] | bytes | Mapping[str, Any] | None = None,
        context: str | None = None,
        field_manager: str = "volumectl",
        timeout: float = REQUEST_TIMEOUT,
        qps: float | None = None,
        burst: int = 30,
        trust_kubeconfig: bool = False,
    ) -> None:
        limiter = BucketLimiter(rate=qps, burst=burst) if qps is not None else None
        self.internal = Session(field_manager, timeout, limiter)
        self._open = partial(self.internal.open, kubeconfig, context, trust_kubeconfig=trust_kubeconfig)
        self._discovery, self._stack = Discovery(), AsyncExitStack()

    async def __aenter__(self) -> Self:
        await self._stack.enter_async_context(self._open())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    @property
    def namespace(self) -> str:
        """The namespace of the kubeconfig's context or of this pod. No request falls back on it."""
        return self.internal.config.namespace

    async def discover(self, api_version: str, kind: str) -> type[Unstructured]:
        """A type for a kind that is known only at run time. Raises `NotFound` if the server lacks it."""
        return await self._discovery.find(self.internal, api_version, kind)

    async def get(self, kind: type[T], key: Key) -> T:
        """One object. Raises `NotFound` if there is none."""
        return await fetch(self.internal, requests.get(Target(kind, key)), kind, key)

    async def list(
        self, kind: type[T], *, namespace: str | None = None, labels: Labels = "", fields: Fields = ""
    ) -> list[T]:
        """All matching objects. Raises `DecodeError` sooner than leave out one that does not fit."""
        collection = Collection.of(kind, namespace, labels, fields)
        return await retry(
            lambda: self._list(kind, collection), lambda error: isinstance(error, Gone), stop=_LIST_TRIES
        )

    async def get_subresource(
        self, kind: type, key: Key, subresource: str, *, into: type[R], timeout: float | None = None
    ) -> R:
        """A JSON subresource such as `scale`, read into a `Model`, an official model or `dict`."""
        return await fetch(
            self.internal, requests.get_subresource(Target(kind, key), subresource, timeout), into, key
        )

    async def create(self, obj: T, *, owner: object | None = None) -> T:
        """Make a new object, controlled by `owner` if one is given. Raises `AlreadyExists`."""
        body = object_body(obj, owner, applies=False)
        target = Target(type(obj), key_in(body))
        return await fetch(self.internal, requests.create(target, body), type(obj), target.key)

    async def apply(self, obj: T, *, owner: object | None = None, force: bool = True) -> T:
        """Server-side apply: make the fields set in `obj` so, and drop those that we applied last time only.

        It creates a missing object, unless `obj` has a UID. A resourceVersion in `obj` is a precondition.
        With `owner`, it raises `NotOwned` if the object exists and `owner` is not its controller, and sends
        nothing if the controller's cache of that kind shows that nothing would change.
        Without `force`, it raises `Conflict` sooner than change a field that another writer has set.
        An object that was read is refused: to apply it would claim every field of every other writer.
        """
        body = object_body(obj, owner, applies=True)
        target = Target(type(obj), key_in(body))
        if owner is None:
            return decode(type(obj), await apply_object(self.internal, target, body, force), target.key)
        is_owners = partial(is_controlled, owner_uid=metadata_of(owner).uid)
        child = Child(self.internal, type(obj), body, owner, is_owners, force)
        return decode(type(obj), await child.apply(), target.key)

    async def update(self, obj: T, change: Callable[[T], object]) -> T:
        """Call `change`, which may be async, on a copy of `obj` as it was read, and send what it changed.

        If the object has moved on, this reads it and starts over, so `change` can run more than once.
        It can remove keys and list items, and fields that the type lacks stay. No change sends nothing.
        """
        return await _update.update(self.internal, obj, change)

    async def apply_status(self, obj: T, status: object, *, if_unchanged: bool = False) -> T:
        """Apply `status` to the status of `obj`, as `apply` does. Sends nothing if `obj` was read with it.

        Conditions that are passed on unchanged from `obj` stay their writers'.
        """
        if isinstance(status, Object | Sequence):
            raise TypeError(f"apply_status takes an object and its new status, not a {type(status).__name__}")
        return await _status.apply_status(self.internal, obj, status, if_unchanged)

    async def set_condition(
        self, obj: T, type: str, status: bool | str | None, *, reason: str, message: str = ""
    ) -> T:
        """Set one condition in the status of `obj`, and touch no other. A `status` of None is Unknown.

        It records the generation of `obj` as observed, and moves the transition time only when the status
        changes. If the condition is so already, it sends nothing.
        """
        generation = metadata_of(obj).generation
        [wanted] = with_condition(
            (), type, status, reason=reason, message=message, observed_generation=generation
        )

        async def steps_for(stored: Body) -> builtins.list[Body]:
            return condition_steps(obj.__class__, stored, wanted)

        return await _update.rewrite(self.internal, obj, steps_for)

    async def patch(self, obj: T, patch: Patch, *, strategic: bool = False, if_unchanged: bool = False) -> T:
        """Change part of `obj`. A mapping is a merge patch, in JSON names, and a list is a JSON Patch.

        In a merge patch `None` removes a field, and a list replaces the whole list. With `strategic`,
        which only built-in kinds take, lists such as conditions are merged by their keys instead.
        """
        return await self._patch(obj, "", patch, type(obj), strategic, if_unchanged)

    async def patch_status(
        self,
        obj: T,
        status: Mapping[str, Any] | Model,
        *,
        strategic: bool = False,
        if_unchanged: bool = False,
    ) -> T:
        """Merge `status` into the status of `obj`, as `patch` does."""
        return await _status.patch_status(self.internal, obj, status, strategic, if_unchanged)

    async def patch_subresource(self, obj: object, subresource: str, patch: Patch) -> dict[str, Any]:
        """Patch a subresource such as `scale`, and return it."""
        if subresource == "status":
            raise ValueError("use patch_status, which keeps the write from reaching a successor")
        return await self._patch(obj, subresource, patch, dict, strategic=False, if_unchanged=False)

    async def delete(
        self,
        obj: object,
        *,
        if_unchanged: bool = False,
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
    ) -> bool:
        """Ask for `obj` to be deleted. Returns False if nothing has its name any more."""
        request = requests.delete(Target.of(obj), propagation, preconditions(metadata_of(obj), if_unchanged))
        try:
            await self.internal.send(request)
        except NotFound:
            return False
        return True

    async def add_finalizer(self, obj: T, finalizer: str) -> T:
        """Add a finalizer, unless `obj` has it. Raises `Conflict` if the object changed since it was read."""
        held = metadata_of(obj).finalizers
        return obj if finalizer in held else await self._set_finalizers(obj, [*held, finalizer])

    async def remove_finalizer(self, obj: T, finalizer: str) -> T:
        """Remove a finalizer, if `obj` has it. Raises `Conflict` if the object changed since it was read."""
        held = metadata_of(obj).finalizers
        if finalizer not in held:
            return obj
        try:
            return await self._set_finalizers(obj, [other for other in held if other != finalizer])
        except NotFound:
            return obj

    async def _list(self, kind: type[T], collection: Collection) -> builtins.list[T]:
        found, decoder = [], codec.decoder_for(kind)
        async for page in pages(self.internal.list_watch(collection), self.internal.timeout):
            for item in map(codec.decode_item, page.items or ()):
                try:
                    found.append(decoder(codec.whole(item, collection.resource, managed_fields=True)))
                except DecodeError as error:
                    header = codec.header_of(item)
                    raise DecodeError(f"{Key(header.namespace, header.name)} {error}") from None
        return found

    async def _set_finalizers(self, obj: T, finalizers: builtins.list[str]) -> T:
        # The patch replaces the whole list, so it must not be based on a stale one.
        return await self.patch(obj, {"metadata": {"finalizers": finalizers}}, if_unchanged=True)

    async def _patch(
        self, obj: object, subresource: str, patch: Patch, into: type[R], strategic: bool, if_unchanged: bool
    ) -> R:
        target, body = Target.of(obj), patch_body(obj, patch)
        body = guarded(body, preconditions(metadata_of(obj), if_unchanged))
        return await fetch(
            self.internal, requests.patch(target, body, subresource, strategic=strategic), into, target.key
        )
