"""What a manager attaches to the writes of one of its tasks, and of every task that this one starts."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from volumectl.api import Key
from volumectl.api.internal import Resource


@dataclass(frozen=True, slots=True)
class Write:
    resource: Resource
    key: Key
    # The server's answer, or None if the write may or may not have happened.
    answer: bytes | None
    # Set for a delete: the UID that it was aimed at, or "" if any would do.
    deleted_uid: str | None = None


@dataclass(frozen=True, slots=True)
class WriteScope:
    # Raises to hold a write back, whichever client makes it.
    guard: Callable[[], None]
    # The rest concerns only the writes of this session.
    session: object
    field_manager: str
    observe: Callable[[Write], None] | None = None


write_scope: ContextVar[WriteScope | None] = ContextVar("write scope", default=None)
