"""Writes to the status subresource.

A custom resource's status ignores the UID in a write, so only the resourceVersion keeps the write from
a successor. If that has merely moved on, a read shows that the object is the same, and the write goes again.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from volumectl.api import Object
from volumectl.api.internal import ABSENT, codec, document_of, metadata_of, part_at, plain, value_at, was_read
from volumectl.client import _requests as requests
from volumectl.client._apply import send_apply
from volumectl.client._bodies import Body, destination, guarded, patch_body, preconditions, unchanged_since
from volumectl.client._errors import Conflict
from volumectl.client._exchanges import decode, read_again
from volumectl.client._managed_fields import own_status
from volumectl.client._request import Target
from volumectl.client._retry import retry_on_conflict
from volumectl.client._session import Session

T = TypeVar("T")
# Takes the preconditions, and the live object if it was read again.
_Write = Callable[[Mapping[str, str], Body | None], Awaitable[bytes]]


async def patch_status(session: Session, obj: T, status: object, strategic: bool, if_unchanged: bool) -> T:
    target, body = Target.of(obj), {"status": patch_body(obj, status, ("status",))}

    async def write(guards: Mapping[str, str], live: Body | None) -> bytes:
        return (
            await session.send(requests.patch(target, guarded(body, guards), "status", strategic=strategic))
        ).body

    return await _write(session, obj, write, if_unchanged, read_first=False)


async def apply_status(session: Session, obj: T, status: object, if_unchanged: bool) -> T:
    target, resource = Target.of(obj), Target.of(obj).resource
    sent = plain(status, destination(type(obj), target=obj), ("status",))
    document = document_of(obj)
    held = value_at(document.content, ("status",)) if document else ABSENT
    if document and _is_stored(obj, status, sent, held):
        return obj
    read_items = _read_items(obj, status, sent, held) if held and isinstance(sent, dict) else {}
    names = {"name": target.key.name} | ({"namespace": target.key.namespace} if resource.namespaced else {})

    async def write(guards: Mapping[str, str], live: Body | None) -> bytes:
        own = own_status(sent, held, live, session.writer, read_items) if live and read_items != {} else sent
        body = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": names, "status": own}
        return await send_apply(session, target, guarded(body, guards), "status", force=True)

    # Only a live read shows whose the parts are that were carried over, as caches drop that record.
    return await _write(session, obj, write, if_unchanged, read_first=read_items != {})


async def _write(session: Session, obj: T, write: _Write, if_unchanged: bool, *, read_first: bool) -> T:
    target, known = Target.of(obj), metadata_of(obj)
    guards = preconditions(known, if_unchanged or bool(known.resource_version))

    async def read_and_write() -> bytes:
        live = await read_again(session, target, known.uid)
        return await write(guards if if_unchanged else unchanged_since(live), live)

    if not read_first and (known.resource_version or not known.uid):
        try:
            return decode(type(obj), await write(guards, None), target.key)
        except Conflict:
            if if_unchanged:
                raise
    return decode(
        type(obj), await (read_and_write() if if_unchanged else retry_on_conflict(read_and_write)), target.key
    )


def _is_stored(obj: object, status: object, sent: Any, held: Any) -> bool:
    """Whether the server had `status` when `obj` was read."""
    if not held:
        return not sent and (held is not ABSENT or isinstance(obj, Object))
    if not _holds(held, sent, zeros_vanish=Target.of(obj).resource.built_in):
        return False
    # The status in `obj` may have been changed in place since.
    document = document_of(obj)
    assert document
    return bool(status == part_at(codec.decoder_for(type(obj))(codec.encode(document.content)), ("status",)))


def _holds(held: Any, sent: Any, *, zeros_vanish: bool) -> bool:
    """Whether each explicit 0 and False is there, which a comparison of models does not show."""
    if isinstance(sent, dict) and isinstance(held, dict):
        return all(
            _holds(held.get(name, ABSENT), each, zeros_vanish=zeros_vanish) for name, each in sent.items()
        )
    if isinstance(sent, list) and isinstance(held, list):
        return all(_holds(*pair, zeros_vanish=zeros_vanish) for pair in zip(held, sent, strict=False))
    return held is not ABSENT or sent in (None, "", [], {}) or (zeros_vanish and not sent)


def _read_items(obj: object, status: object, sent: Body, held: Body) -> dict[str, list[Any]] | None:
    """The items of each list that `status` carries over unchanged, or None if it was itself read."""
    own = part_at(obj, ("status",))
    if status is own or (was_read(status) and type(status) is type(own)):
        return None
    found = {}
    for name, items in sent.items():
        if isinstance(items, list) and isinstance(held.get(name), list):
            originals = {id(each) for each in part_at(own, (name,)) or () if not isinstance(each, str | int)}
            pairs = zip(part_at(status, (name,)) or (), items, strict=False)
            found[name] = [
                item
                for typed, item in pairs
                if (was_read(typed) or id(typed) in originals) and item in held[name]
            ]
    return {name: items for name, items in found.items() if items}
