"""The change of one condition, as steps that touch no other."""

import re
from typing import TypeVar

from volumectl.api import Condition, to_json
from volumectl.api.internal import definition_of, has_field, metadata_of, resource_of
from volumectl.client._bodies import Body, step
from volumectl.client._errors import BadRequest, Invalid
from volumectl.client._session import Session
from volumectl.client._update import rewrite

T = TypeVar("T")

_PATH = ("status", "conditions")


async def set_condition(session: Session, obj: T, wanted: Condition) -> T:
    generation = None

    async def steps_for(stored: Body) -> list[Body]:
        nonlocal generation
        generation = stored["metadata"].get("generation")
        return _steps(type(obj), stored, wanted)

    async def unobserve(stored: Body) -> list[Body]:
        return [
            step("remove", (*_PATH, number, "observedGeneration"))
            for number, each in enumerate(stored["status"]["conditions"])
            if each.get("type") == wanted.type and "observedGeneration" in each
        ]

    try:
        done = await rewrite(session, obj, steps_for)
    except (BadRequest, Invalid) as error:
        if not re.search(r'unknown field "status\.conditions\[\d+]\.observedGeneration"', error.message):
            raise
        wanted.observed_generation = None
        return await rewrite(session, obj, steps_for)
    if metadata_of(done).generation == generation or session.is_dry:
        return done
    # With no status subresource each write makes a generation, so none could ever be the observed one.
    return await rewrite(session, done, unobserve)


def _steps(kind: type, stored: Body, wanted: Condition) -> list[Body]:
    if has_field(kind, _PATH) is False:
        raise TypeError(f"a {resource_of(kind).kind} has no status.conditions")
    # Most schemas require a message, though it may be empty.
    new = {"message": "", **to_json(wanted)}
    if not wanted.observed_generation or has_field(kind, (*_PATH, "observedGeneration")) is False:
        new.pop("observedGeneration", None)
    if not isinstance(stored.get("status"), dict):
        return [step("add", _PATH[:1], {"conditions": [new]})]
    if not (conditions := stored["status"].get("conditions")):
        return [step("add", _PATH, [new])]
    for number, old in enumerate(conditions):
        if old.get("type") == wanted.type:
            if old.get("status") == wanted.status and old.get("lastTransitionTime"):
                new["lastTransitionTime"] = old["lastTransitionTime"]
            differing = {name for name, value in new.items() if old.get(name, "") != value}
            # An older server, or another project's schema, may have no such field.
            if definition_of(kind) is None and "observedGeneration" not in old:
                differing.discard("observedGeneration")
            return [step("replace", (*_PATH, number), old | new)] if differing else []
    return [step("add", (*_PATH, "-"), new)]
