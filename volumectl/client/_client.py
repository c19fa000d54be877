"""The verbs."""

import builtins
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from datetime import datetime
from functools import partial
from subprocess import CompletedProcess
from typing import TYPE_CHECKING, Any, Self, TypeVar

import tenacity
from msgspec.structs import replace

from volumectl._util.retry import retry
from volumectl.api import DecodeError, Key, Model, Object, Unstructured, with_condition
from volumectl.api.internal import Fields, Labels, codec, metadata_of, wire
from volumectl.client import _deleting, _exec, _logs, _port_forward, _status, _update
from volumectl.client import _requests as requests
from volumectl.client._apply import apply_object
from volumectl.client._bodies import (
    guarded,
    key_in,
    object_body,
    patch_body,
    preconditions,
    subresource_body,
)
from volumectl.client._borrowed import Borrowed
from volumectl.client._child import Child, is_controlled
from volumectl.client._condition import set_condition
from volumectl.client._config import Kubeconfig
from volumectl.client._deleting import Propagation
from volumectl.client._discovery import Discovery
from volumectl.client._errors import Gone, NotFound
from volumectl.client._exchanges import decode, fetch
from volumectl.client._list_watch import Collection, pages
from volumectl.client._pods import pod_target
from volumectl.client._request import REQUEST_TIMEOUT, Target
from volumectl.client._session import Session
from volumectl.workqueue import BucketLimiter

if TYPE_CHECKING:
    from kubernetes.client import ApiClient, Configuration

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

    Views of built-in kinds are listed and watched in protobuf, which gives the same values for less.
    `protobuf=False` asks for JSON alone.

    No write replaces a whole object, since a partial view would erase the fields that it lacks. A write
    to an object that was read carries its UID, and raises `Conflict` instead of reaching a successor of
    the same name. With `if_unchanged` it raises `Conflict` after any change since that read.
    With `dry_run` the server checks a write and answers it, and stores nothing.
    """

    def __init__(
        self,
        *,
        kubeconfig: Kubeconfig | None = None,
        context: str | None = None,
        field_manager: str = "volumectl",
        timeout: float = REQUEST_TIMEOUT,
        qps: float | None = None,
        burst: int = 30,
        trust_kubeconfig: bool = False,
        protobuf: bool = True,
    ) -> None:
        limiter = BucketLimiter(rate=qps, burst=burst) if qps is not None else None
        self.internal = Session(field_manager, timeout, limiter)
        self._open = partial(
            self.internal.open, kubeconfig, context, trust_kubeconfig=trust_kubeconfig, protobuf=protobuf
        )
        self._discovery, self._stack = Discovery(), AsyncExitStack()

    @classmethod
    def from_configuration(
        cls,
        configuration: "Configuration",
        *,
        field_manager: str = "volumectl",
        timeout: float = REQUEST_TIMEOUT,
        qps: float | None = None,
        burst: int = 30,
    ) -> Self:
        """A client on the server and the credentials of a `kubernetes.client.Configuration`."""
        return cls(
            kubeconfig=Borrowed(configuration),
            field_manager=field_manager,
            timeout=timeout,
            qps=qps,
            burst=burst,
        )

    async def __aenter__(self) -> Self:
        await self._stack.enter_async_context(self._open())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    @property
    def namespace(self) -> str:
        """The namespace of the kubeconfig's context or of this pod. No request falls back on it."""
        return self.internal.config.namespace

    def api_client(self) -> "ApiClient":
        """A `kubernetes.client.ApiClient` that sends through this client. Use it in a thread."""
        from volumectl.client._official import api_client

        return api_client(self.internal)

    async def discover(self, api_version: str, kind: str) -> type[Unstructured]:
        """A type for a kind that is known only at run time. Raises `NotFound` if the server lacks it."""
        return await self._discovery.find(self.internal.send, api_version, kind)

    async def get(self, kind: type[T], key: Key) -> T:
        """One object. Raises `NotFound` if there is none."""
        return await fetch(self.internal, requests.get(Target(kind, key)), kind, key)

    async def list(
        self, kind: type[T], *, namespace: str | None = None, labels: Labels = "", fields: Fields = ""
    ) -> list[T]:
        """All matching objects. Raises `DecodeError` sooner than leave out one that does not fit."""

        async def attempt() -> builtins.list[T]:
            return [
                each async for each in self.iterate(kind, namespace=namespace, labels=labels, fields=fields)
            ]

        return await retry(attempt, lambda error: isinstance(error, Gone), stop=_LIST_TRIES)

    async def iterate(
        self, kind: type[T], *, namespace: str | None = None, labels: Labels = "", fields: Fields = ""
    ) -> AsyncGenerator[T, None]:
        """What `list` returns, a page at a time. Raises `Gone` if the loop takes many minutes."""
        collection = Collection.of(kind, namespace, labels, fields)
        codec.decoder_for(kind)  # A type that cannot stand is refused, even if the list is empty.
        source = self.internal.list_watch(collection, lambda: not codec.is_view(kind))
        async for page in pages(source, self.internal.timeout):
            for item in page.items:
                try:
                    found = wire.read(item, kind)
                except DecodeError as error:
                    header = item.header()
                    raise DecodeError(f"{Key(header.namespace, header.name)} {error}") from None
                yield found

    async def get_subresource(
        self, kind: type, key: Key, subresource: str, *, into: type[R], timeout: float | None = None
    ) -> R:
        """A JSON subresource such as `scale`, read into a `Model`, an official model or `dict`."""
        return await fetch(
            self.internal, requests.get_subresource(Target(kind, key), subresource, timeout), into, key
        )

    async def create(self, obj: T, *, owner: object | None = None, dry_run: bool = False) -> T:
        """Make a new object, controlled by `owner` if one is given. Raises `AlreadyExists`."""
        self.internal.require_near(owner)
        body = object_body(obj, owner, applies=False)
        target = Target(type(obj), key_in(body))
        return await fetch(
            self.internal.dry_if(dry_run), requests.create(target, body), type(obj), target.key
        )

    async def create_subresource(self, obj: object, subresource: str, body: R, *, dry_run: bool = False) -> R:
        """Post `body` to a subresource of `obj`, such as `token`. The answer has the type of `body`."""
        target = Target.of(obj)
        request = requests.create_subresource(
            target, subresource, subresource_body(body), metadata_of(obj).uid
        )
        answer = (await self.internal.dry_if(dry_run).send(request)).body
        # Some, such as `binding`, answer only that it went well.
        is_status = not isinstance(body, dict) and decode(dict, answer, target.key).get("kind") == "Status"
        return body if is_status else decode(type(body), answer, target.key)

    async def apply(
        self, obj: T, *, owner: object | None = None, force: bool = True, dry_run: bool = False
    ) -> T:
        """Server-side apply: make the fields set in `obj` so, and drop those that we applied last time only.

        It creates a missing object, unless `obj` has a UID. A resourceVersion in `obj` is a precondition.
        With `owner`, it raises `NotOwned` if the object exists and `owner` is not its controller, and sends
        nothing if the controller's cache of that kind shows that nothing would change.
        Without `force`, it raises `Conflict` sooner than change a field that another writer has set.
        An object that was read is refused: to apply it would claim every field of every other writer.
        """
        self.internal.require_near(owner)
        body = object_body(obj, owner, applies=True)
        session, target = self.internal.dry_if(dry_run), Target(type(obj), key_in(body))
        if owner is None:
            return decode(type(obj), await apply_object(session, target, body, force), target.key)
        is_owners = partial(is_controlled, owner_uid=metadata_of(owner).uid)
        child = Child(session, type(obj), body, owner, is_owners, force)
        return decode(type(obj), await child.apply(), target.key)

    async def update(self, obj: T, change: Callable[[T], object], *, dry_run: bool = False) -> T:
        """Call `change`, which may be async, on a copy of `obj` as it was read, and send what it changed.

        If the object has moved on, this reads it and starts over, so `change` can run more than once.
        It can remove keys and list items, and fields that the type lacks stay. No change sends nothing.
        """
        return await _update.update(self.internal.dry_if(dry_run), obj, change)

    async def apply_status(
        self, obj: T, status: object, *, if_unchanged: bool = False, dry_run: bool = False
    ) -> T:
        """Apply `status` to the status of `obj`, as `apply` does. Sends nothing if `obj` was read with it.

        Conditions that are passed on unchanged from `obj` stay their writers'.
        """
        if isinstance(status, Object | Sequence):
            raise TypeError(f"apply_status takes an object and its new status, not a {type(status).__name__}")
        return await _status.apply_status(self.internal.dry_if(dry_run), obj, status, if_unchanged)

    async def set_condition(
        self,
        obj: T,
        type: str,
        status: bool | str | None,
        *,
        reason: str,
        message: str = "",
        dry_run: bool = False,
    ) -> T:
        """Set one condition in the status of `obj`, and touch no other. A `status` of None is Unknown.

        It records the generation of `obj` as observed, and moves the transition time only when the status
        changes. If the condition is so already, it sends nothing.
        """
        generation = metadata_of(obj).generation
        [wanted] = with_condition(
            (), type, status, reason=reason, message=message, observed_generation=generation
        )
        return await set_condition(self.internal.dry_if(dry_run), obj, wanted)

    async def patch(
        self,
        obj: T,
        patch: Patch,
        *,
        strategic: bool = False,
        if_unchanged: bool = False,
        dry_run: bool = False,
    ) -> T:
        """Change part of `obj`. A mapping is a merge patch, in JSON names, and a list is a JSON Patch.

        In a merge patch `None` removes a field, and a list replaces the whole list. With `strategic`,
        which only built-in kinds take, lists such as conditions are merged by their keys instead.
        """
        return await self._patch(obj, "", patch, type(obj), strategic, if_unchanged, dry_run)

    async def patch_status(
        self,
        obj: T,
        status: Mapping[str, Any] | Model,
        *,
        strategic: bool = False,
        if_unchanged: bool = False,
        dry_run: bool = False,
    ) -> T:
        """Merge `status` into the status of `obj`, as `patch` does."""
        return await _status.patch_status(self.internal.dry_if(dry_run), obj, status, strategic, if_unchanged)

    async def patch_subresource(
        self, obj: object, subresource: str, patch: Patch, *, dry_run: bool = False
    ) -> dict[str, Any]:
        """Patch a subresource such as `scale`, and return it."""
        if subresource == "status":
            raise ValueError("use patch_status, which keeps the write from reaching a successor")
        return await self._patch(
            obj, subresource, patch, dict, strategic=False, if_unchanged=False, dry_run=dry_run
        )

    async def delete(
        self,
        obj: object,
        *,
        if_unchanged: bool = False,
        propagation: Propagation = "Background",
        grace_period: float | None = None,
        dry_run: bool = False,
    ) -> bool:
        """Ask for `obj` to be deleted. Returns False if nothing has its name any more."""
        return await _deleting.delete(
            self.internal.dry_if(dry_run), obj, if_unchanged, propagation, grace_period
        )

    async def delete_all(
        self,
        kind: type,
        *,
        namespace: str | None = None,
        labels: Labels = "",
        fields: Fields = "",
        everything: bool = False,
        propagation: Propagation = "Background",
        grace_period: float | None = None,
        dry_run: bool = False,
    ) -> builtins.list[Key]:
        """Ask for all matching objects to be deleted, and return their keys."""
        session, collection = self.internal.dry_if(dry_run), Collection.of(kind, namespace, labels, fields)
        return await _deleting.delete_all(session, kind, collection, everything, propagation, grace_period)

    async def evict(
        self,
        pod: object,
        *,
        if_unchanged: bool = False,
        grace_period: float | None = None,
        dry_run: bool = False,
    ) -> bool:
        """As `delete`, but raises `TooManyRequests` if a disruption budget forbids it."""
        return await _deleting.evict(self.internal.dry_if(dry_run), pod, if_unchanged, grace_period)

    async def add_finalizer(self, obj: T, finalizer: str, *, dry_run: bool = False) -> T:
        """Add a finalizer, unless `obj` has it. Raises `Conflict` if the object changed since it was read."""
        held = metadata_of(obj).finalizers
        return obj if finalizer in held else await self._set_finalizers(obj, [*held, finalizer], dry_run)

    async def remove_finalizer(self, obj: T, finalizer: str, *, dry_run: bool = False) -> T:
        """Remove a finalizer, if `obj` has it. Raises `Conflict` if the object changed since it was read."""
        held = metadata_of(obj).finalizers
        if finalizer not in held:
            return obj
        try:
            return await self._set_finalizers(obj, [other for other in held if other != finalizer], dry_run)
        except NotFound:
            return obj

    def logs(
        self,
        pod: object,
        *,
        container: str | None = None,
        follow: bool = False,
        tail: int | None = None,
        since: float | datetime | None = None,
        previous: bool = False,
        timestamps: bool = False,
        timeout: float | None = None,
    ) -> AsyncGenerator[str, None]:
        """The lines of a container's log, without their ends. `since` is a time, or that many seconds ago.

        `timeout` bounds each silence. It defaults to the client's, but a followed log may be quiet for good.
        """
        flags = {"follow": follow, "previous": previous, "timestamps": timestamps}
        request = requests.logs(pod_target(pod), container, flags, tail, since, timeout)
        return _logs.lines(
            self.internal, pod, request, timeout or (None if follow else self.internal.timeout)
        )

    async def exec(
        self,
        pod: object,
        command: Sequence[str],
        *,
        container: str | None = None,
        input: bytes | str = b"",
        timeout: float | None = None,
        max_output: int = _exec.MAX_OUTPUT,
    ) -> CompletedProcess[bytes]:
        """Run a program in a container, with no shell, and return its exit code and both outputs.

        A timeout or a cancellation hangs up, but Kubernetes does not end the program.
        Before Kubernetes 1.30, the program gets `input` but does not see it end.
        """
        data, timeout = (
            input.encode() if isinstance(input, str) else bytes(memoryview(input)),
            timeout or self.internal.timeout,
        )
        return await _exec.execute(self.internal, pod, command, container, data, timeout, max_output)

    def port_forward(self, pod: object, port: int) -> AbstractAsyncContextManager[int]:
        """Inside `async with`, a port on 127.0.0.1 that leads to `port` of the pod."""
        return _port_forward.forward(self.internal, pod, port)

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str | builtins.list[str]] | None = None,
        body: object = None,
        content_type: str | None = None,
        timeout: float | None = None,
        dry_run: bool = False,
    ) -> bytes:
        """Any other request, and the body of its answer. A `body` that is not bytes is sent as JSON."""
        request = replace(requests.raw(method, path, query or {}, body, content_type), timeout=timeout)
        return (await self.internal.dry_if(dry_run).send(request)).body

    async def _set_finalizers(self, obj: T, finalizers: builtins.list[str], dry_run: bool) -> T:
        # The patch replaces the whole list, so it must not be based on a stale one.
        return await self.patch(
            obj, {"metadata": {"finalizers": finalizers}}, if_unchanged=True, dry_run=dry_run
        )

    async def _patch(
        self,
        obj: object,
        subresource: str,
        patch: Patch,
        into: type[R],
        strategic: bool,
        if_unchanged: bool,
        dry_run: bool,
    ) -> R:
        target, body = Target.of(obj), patch_body(obj, patch)
        body = guarded(body, preconditions(metadata_of(obj), if_unchanged))
        request = requests.patch(target, body, subresource, strategic=strategic)
        return await fetch(self.internal.dry_if(dry_run), request, into, target.key)
