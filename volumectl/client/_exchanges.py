"""A request and its decoded answer: the steps that verbs are made of."""

from typing import Any, TypeVar

from volumectl.api import DecodeError, Key
from volumectl.api.internal import codec
from volumectl.client import _requests as requests
from volumectl.client._errors import Conflict
from volumectl.client._request import Request, Target
from volumectl.client._session import Session

T = TypeVar("T")


def decode(kind: type[T], data: bytes, key: Key) -> T:
    try:
        return codec.decoder_for(kind)(data)
    except DecodeError as error:
        raise DecodeError(f"{key} {error}") from None


async def fetch(session: Session, request: Request, kind: type[T], key: Key) -> T:
    codec.decoder_for(kind)  # A type that cannot stand is refused before anything is written.
    return decode(kind, (await session.send(request)).body, key)


async def read_again(session: Session, target: Target, uid: str) -> dict[str, Any]:
    """The object as it is now. Raises `Conflict` if it is not the one with that UID, where that is known."""
    live = await fetch(session, requests.get(target), dict, target.key)
    if uid not in ("", live["metadata"].get("uid")):
        raise Replaced(f"the {target} was replaced", code=409, reason="Conflict")
    return live


def has_changed(target: Target) -> Conflict:
    return Conflict(f"the {target} has changed", code=409, reason="Conflict")


class Replaced(Conflict):
    """No other try can succeed."""
