"""Server-side apply, and the steps that it needs to do as it says."""

import contextlib

from volumectl.api import Key, NotOwned, is_controlled_by
from volumectl.api.internal import MetadataOnly, resource_of
from volumectl.client import _requests as requests
from volumectl.client._bodies import Body, guarded, preconditions, step
from volumectl.client._errors import Conflict, Invalid, NotFound
from volumectl.client._exchanges import decode, fetch, read_again
from volumectl.client._managed_fields import emptying_steps, handed_to_apply
from volumectl.client._request import Target
from volumectl.client._retry import retry_on_conflict
from volumectl.client._session import Session


async def apply_object(
    session: Session, target: Target, body: Body, owner: object | None, force: bool
) -> bytes:
    async def apply_if_owned() -> bytes:
        try:
            live = await fetch(session, requests.get(target), MetadataOnly, target.key)
        except NotFound:
            # No object has this version, so the apply creates, or conflicts with a newcomer.
            guards = {"resourceVersion": "1"}
        else:
            if not is_controlled_by(live, owner):
                whose = f"{resource_of(type(owner)).kind} {Key.of(owner)}"
                raise NotOwned(f"the {target} exists, and does not belong to the {whose}")
            guards = preconditions(live.metadata, if_unchanged=True)
        return await send_apply(session, target, {**body, "metadata": guards | body["metadata"]}, "", force)

    answer = await (
        send_apply(session, target, body, "", force) if owner is None else retry_on_conflict(apply_if_owned)
    )
    applied = decode(dict, answer, target.key)
    if record := handed_to_apply(applied, session.field_manager):
        steps = guarded([step("add", ("metadata", "managedFields"), record)], _version_of(applied))
        # The apply itself has landed, and the next one tries this again.
        with contextlib.suppress(Conflict, NotFound):
            return (await session.send(requests.patch(target, steps))).body
    return answer


async def send_apply(session: Session, target: Target, body: Body, subresource: str, force: bool) -> bytes:
    try:
        return (await session.send(requests.apply(target, body, subresource, force=force))).body
    except Invalid as error:
        causes = error.details.get("causes", ())
        nulls = [each["field"] for each in causes if 'type object: "null"' in each.get("message", "")]
        if not nulls:
            raise
        refusal = error

    async def empty() -> Body:
        live = await read_again(session, target, body["metadata"].get("uid", ""))
        if not (steps := emptying_steps(body, live, nulls, session.field_manager, subresource)):
            raise refusal
        if body["metadata"].get("resourceVersion") not in (None, live["metadata"]["resourceVersion"]):
            raise Conflict(f"the {target} has changed", code=409, reason="Conflict")
        return await fetch(
            session, requests.patch(target, guarded(steps, _version_of(live)), subresource), dict, target.key
        )

    emptied = await retry_on_conflict(empty)
    if "resourceVersion" in body["metadata"]:
        body = {**body, "metadata": body["metadata"] | _version_of(emptied)}
    return (await session.send(requests.apply(target, body, subresource, force=force))).body


def _version_of(content: Body) -> dict[str, str]:
    return {"resourceVersion": content["metadata"]["resourceVersion"]}
