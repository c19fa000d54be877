"""What a manager attaches to the writes of one of its tasks, and of every task that this one starts."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

import msgspec

from volumectl.api import Key
from volumectl.api.internal import Resource
from volumectl.client._request import Target


class Write(msgspec.Struct, frozen=True):
    resource: Resource
    # With no name, it may have reached any object of the kind in that namespace.
    key: Key
    # The object as the server answered, or None if only a read can tell what became of it.
    answer: bytes | None
    # Set for a delete: the UID that it was aimed at, or "" if any would do.
    deleted_uid: str | None = None
    cluster: str = ""


class Sighting(NamedTuple):
    """An object as it was last seen: in bytes, and as plain values that include its `managedFields`."""

    data: bytes
    content: dict[str, Any]


class Recall(Protocol):
    """What a pass knows with no request."""

    def has_written(self, cluster: str, target: Target) -> bool:
        """If so, what the pass read before, and what the caches have, may be out of date."""

    def require_near(self, cluster: str, owner: object) -> None:
        """Raises `ValueError` if that owner is known to be in another cluster."""

    def child(self, cluster: str, target: Target, owner: object) -> Sighting | None:
        """None if there is no such object. Raises `LookupError` if no cache can tell."""


class WriteScope(msgspec.Struct, frozen=True):
    # Raises to hold a write back, whichever client makes it.
    guard: Callable[[], None]
    # The rest concerns only the writes of these sessions. Each has its cluster's name, or "" at home.
    clusters: Mapping[object, str]
    field_manager: str
    observe: Callable[[Write], None] | None = None
    recall: Recall | None = None
    # The names that this writer had before, whose fields are now its own.
    formerly: tuple[str, ...] = ()
    # The field managers of the program's other controllers, past and present.
    siblings: frozenset[str] = frozenset()
    warned_of: set[str] = set()


write_scope: ContextVar[WriteScope | None] = ContextVar("write scope", default=None)
