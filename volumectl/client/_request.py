"""What passes through the middleware, there and back."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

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
    query: Mapping[str, str] = {}
    body: bytes | None = None
    content_type: str = codec.MEDIA_TYPE
    accept: str = codec.MEDIA_TYPE
    # What it changes, if anything. The method does not tell: a dry run is a POST, and `exec` a GET.
    changes: Target | None = None
    # For a delete: the UID that it is aimed at, or "" if any will do.
    deleted_uid: str | None = None
    # None stands for the client's.
    timeout: float | None = None
    # For lists: `timeout` bounds each silence instead of the whole answer.
    while_progressing: bool = False
    # For watches: the answer comes back with its headers, and the caller reads and closes its `stream`.
    streams: bool = False
    max_bytes: float = math.inf
    # Set by middleware: who sends it, and a last check once it has a connection.
    credential: Any = None
    before_sending: Callable[[], None] | None = None


class Stream(Protocol):
    async def read(self, deadline: float) -> bytes:
        """The next part of the body, or nothing at its end."""

    async def close(self) -> None: ...


class Response(NamedTuple):
    status: int
    body: bytes
    stream: Stream | None = None
    warnings: Sequence[str] = ()
    retry_after: float | None = None


Send = Callable[[Request], Awaitable[Response]]
