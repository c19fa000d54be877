"""Server-side apply, and the steps that it needs to do as it says."""

import contextlib
import logging

from volumectl.api.internal import codec
from volumectl.client import _requests as requests
from volumectl.client._bodies import Body, guarded, step, unchanged_since
from volumectl.client._errors import ApiError, Conflict, Invalid, NotFound
from volumectl.client._exchanges import decode, fetch, has_changed, read_again
from volumectl.client._managed_fields import emptying_steps, handed_to_apply, taking_over
from volumectl.client._request import Target
from volumectl.client._retry import retry_on_conflict
from volumectl.client._session import Session

logger = logging.getLogger("volumectl.client")


async def apply_object(session: Session, target: Target, body: Body, force: bool) -> bytes:
    answer, manager = await send_apply(session, target, body, "", force), session.writer[0]
    if session.is_dry:
        return answer  # A next step would start from the stored object, not from this answer.
    if any((each.manager, each.operation) == (manager, "Update") for each in codec.writers_of(answer)):
        applied = decode(dict, answer, target.key)
        if record := handed_to_apply(applied, manager):
            # The apply itself has landed, and the next one tries this again.
            with contextlib.suppress(Conflict, NotFound):
                return await set_record(session, target, applied, record)
    return answer


async def set_record(
    session: Session, target: Target, content: Body, record: list[Body], *also: Body
) -> bytes:
    """Change who owns which fields of that version of an object. `also` are more steps of the JSON Patch."""
    steps = guarded([step("add", ("metadata", "managedFields"), record), *also], unchanged_since(content))
    return (await session.send(requests.patch(target, steps))).body


async def send_apply(session: Session, target: Target, body: Body, subresource: str, force: bool) -> bytes:
    answer = await _send(session, target, body, subresource, force)
    if session.is_dry or not _has_former_writer(session, target, answer, subresource):
        return answer
    # What the writer applied under its former name goes only once that is its own.
    applied = decode(dict, answer, target.key)
    record = taking_over(applied, session.writer, subresource, lambda _: {})
    moved = decode(dict, await set_record(session, target, applied, record), target.key)
    return await _send(session, target, _for_version(body, moved), subresource, force)


def _has_former_writer(session: Session, target: Target, answer: bytes, subresource: str) -> bool:
    if (scope := session.scope) is None:
        return False
    writers = codec.writers_of(answer)
    names = {each.manager for each in writers if (each.operation, each.subresource) == ("Apply", subresource)}
    for name in names - scope.siblings - scope.warned_of - {*session.writer}:
        program, _, controller = name.partition("/")
        if controller and scope.field_manager.startswith(f"{program}/"):
            scope.warned_of.add(name)
            logger.warning(
                "fields of the %s are those of a controller named %s, and no apply will remove them. "
                "If this is that controller, renamed, declare it with formerly=[%r]",
                *(target, controller, controller),
            )
    return not names.isdisjoint(scope.formerly)


async def _send(session: Session, target: Target, body: Body, subresource: str, force: bool) -> bytes:
    try:
        return (await session.send(requests.apply(target, body, subresource, force=force))).body
    except Invalid as error:
        causes = error.details.get("causes", ())
        nulls = [each["field"] for each in causes if 'type object: "null"' in each.get("message", "")]
        if not nulls:
            raise
        # An older server names the fields of a status from within it.
        nulls += [f"{subresource}.{each}" for each in nulls if subresource]
        refusal = error

    async def empty() -> Body:
        try:
            live = await read_again(session, target, body["metadata"].get("uid", ""))
        except NotFound:
            raise refusal from None  # A new object has no map to empty, so the null is the caller's own.
        if not (steps := emptying_steps(body, live, nulls, session.writer, subresource)):
            raise refusal
        if body["metadata"].get("resourceVersion") not in (None, live["metadata"]["resourceVersion"]):
            raise has_changed(target)
        request = requests.patch(target, guarded(steps, unchanged_since(live)), subresource)
        return await fetch(session, request, dict, target.key)

    body = _for_version(body, await retry_on_conflict(empty))
    if session.is_dry:
        raise ApiError(
            f"a dry run cannot show this apply: it takes two writes, as it empties {', '.join(nulls)}"
        )
    return (await session.send(requests.apply(target, body, subresource, force=force))).body


def _for_version(body: Body, content: Body) -> Body:
    """A precondition on the version moves on with the writes that are steps of this apply."""
    if "resourceVersion" not in body["metadata"]:
        return body
    return {**body, "metadata": body["metadata"] | unchanged_since(content)}
