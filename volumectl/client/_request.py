"""What passes through the middleware, there and back."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

from volumectl.api import Key
from volumectl.api.internal import Resource, codec, resource_of

REQUEST_TIMEOUT = 30.0


class Target(NamedTuple):
    """An object, and the type that the caller knows it by."""

    kind: type
    key: Key

    @classmethod
    def of(cls, obj: object) -> "Target":
        resource_of(type(obj))  # Its error is the one that says what to pass.
        return cls(type(obj), Key.of(obj))

    @property
    def resource(self) -> Resource:
        return resource_of(self.kind)

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.key}"


class Request(msgspec.Struct, frozen=True, kw_only=True):
    method: str
    path: str
    # An empty value is left out. A list repeats its name.
    query: Mapping[str, str | list[str]] = {}
    headers: Sequence[tuple[str, str]] = ()
    body: bytes | None = None
    content_type: str = codec.MEDIA_TYPE
    accept: str = codec.MEDIA_TYPE
    # The type's idea of where its kind lives, which the path was made from.
    about: Resource | None = None
    # The object that it changes, or with no name the collection.
    changes: Target | None = None
    # What its answer is: that object as it is now, a list of those that it changed, or neither.
    answers: Literal["object", "list", "other"] = "object"
    # It has effects that are on no known object. The method does not tell: `exec` is a GET.
    acts: bool = False
    dry_run: bool = False
    # For a delete: the UID that it is aimed at, or "" if any will do.
    deleted_uid: str | None = None
    # None stands for the client's.
    timeout: float | None = None
    # For lists: `timeout` bounds each silence instead of the whole answer.
    while_progressing: bool = False
    # For watches and logs: only the headers are awaited. The caller reads and closes the answer's `stream`.
    streams: bool = False
    # For a WebSocket: those that will do, the best first. The caller closes the answer's `socket`.
    protocols: Sequence[str] = ()
    max_bytes: float = math.inf
    # Set by middleware: who sends it, and a last check once it has a connection.
    credential: Any = None
    before_sending: Callable[[], None] | None = None

    @property
    def has_effects(self) -> bool:
        return (self.changes is not None or self.acts) and not self.dry_run

    @property
    def is_watch(self) -> bool:
        return self.streams and "watch" in self.query


class Stream(Protocol):
    async def read(self, deadline: float) -> bytes:
        """The next part of the body, or nothing at its end."""

    async def close(self) -> None: ...


class Socket(Protocol):
    protocol: str

    async def send(self, channel: int, data: bytes) -> None: ...

    async def receive(self) -> tuple[int, bytes] | None:
        """A channel and its data, or None once the server has closed it in good order."""

    async def close(self) -> None: ...


class Response(NamedTuple):
    status: int
    body: bytes
    stream: Stream | None = None
    warnings: Sequence[str] = ()
    retry_after: float | None = None
    content_type: str = ""
    socket: Socket | None = None


Send = Callable[[Request], Awaitable[Response]]
