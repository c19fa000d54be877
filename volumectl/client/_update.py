"""Read, change and write, with no way to lose another writer's change or a field that the type lacks."""

import inspect
from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity
from msgspec.structs import replace

from volumectl._util.retry import retry
from volumectl.api import Key
from volumectl.api.internal import codec, document_of, metadata_of, plain
from volumectl.client import _requests as requests
from volumectl.client._bodies import Body, destination, guarded, key_in, steps_between, unchanged_since
from volumectl.client._errors import Conflict, Invalid, NotFound
from volumectl.client._exchanges import Replaced, decode, has_changed, read_again
from volumectl.client._request import Target
from volumectl.client._session import Session

T = TypeVar("T")

_IDENTITY = {"/apiVersion", "/kind", "/metadata"}
_IDENTITY |= {f"/metadata/{name}" for name in ("name", "namespace", "uid", "resourceVersion")}
# Writers that collide spread out, so that each of many gets its turn.
_BACKOFF = tenacity.wait_random_exponential(multiplier=0.01, max=1)


async def update(session: Session, obj: T, change: Callable[[T], object]) -> T:
    async def steps_for(stored: Body) -> list[Body]:
        steps = await steps_of(change, decode(type(obj), codec.encode(stored), Key.of(obj)), stored)
        if fixed := [each["path"] for each in steps if each["path"] in _IDENTITY]:
            raise ValueError(f"update() cannot change {fixed[0][1:].replace('/', '.')}")
        return steps

    return await rewrite(session, obj, steps_for)


async def rewrite(session: Session, obj: T, steps_for: Callable[[Body], Awaitable[list[Body]]]) -> T:
    """Send the steps for the object as it was read. If it has moved on, read it and start over."""
    target, uid, document = Target.of(obj), metadata_of(obj).uid, document_of(obj)
    known = document.content if document and not document.partial else {}
    if not (known.get("metadata", {}).get("resourceVersion") and key_in(known) == target.key):
        known = None

    async def attempt() -> T:
        nonlocal known, uid
        stored, known = known or await read_again(session, target, uid), None
        uid = stored["metadata"].get("uid", "")
        if steps := await steps_for(stored):
            return decode(type(obj), await _send(session, target, stored, steps), target.key)
        if not (document and stored is document.content):
            return decode(type(obj), codec.encode(stored), target.key)
        # An earlier write of this pass may have changed just what seems to be so already.
        if (
            (scope := session.scope)
            and scope.recall
            and scope.recall.has_written(scope.clusters[session], target)
        ):
            return await attempt()
        return obj

    def is_worth_a_try(error: BaseException) -> bool:
        return isinstance(error, Conflict) and not isinstance(error, Replaced)

    return await retry(
        attempt, is_worth_a_try, wait=_BACKOFF, stop=tenacity.stop_after_delay(session.timeout)
    )


async def steps_of(change: Callable[[T], object], draft: T, stored: Body) -> list[Body]:
    to = replace(destination(type(draft), target=draft), updates=True)
    before, result = plain(draft, to), change(draft)
    if inspect.isawaitable(result):
        result = await result
    if isinstance(result, type(draft)) and result is not draft:
        raise TypeError(
            "update() sends what the function does to its argument, not an object that it returns"
        )
    return list(steps_between(before, plain(draft, to), stored))


async def _send(session: Session, target: Target, stored: Body, steps: list[Body]) -> bytes:
    in_status = [each["path"].split("/")[1] == "status" for each in steps]
    if any(in_status) and not all(in_status):
        raise ValueError(
            "the server takes the status apart from the rest: change each in an update() of its own"
        )
    guards = unchanged_since(stored)
    try:
        if any(in_status):
            try:
                return (await session.send(requests.patch(target, guarded(steps, guards), "status"))).body
            except NotFound:
                pass  # The kind may keep its status with the rest.
        return (await session.send(requests.patch(target, guarded(steps, guards)))).body
    except Invalid:
        # The server tries the steps before it looks at the version, and they may not fit a newer one.
        live = await read_again(session, target, guards.get("uid", ""))
        if live["metadata"].get("resourceVersion") == guards.get("resourceVersion"):
            raise
        raise has_changed(target) from None
