"""The change of one condition, as steps that touch no other."""

from volumectl.api import Condition, to_json
from volumectl.api.internal import has_field, resource_of
from volumectl.client._bodies import Body, step

_PATH = ("status", "conditions")


def condition_steps(kind: type, stored: Body, wanted: Condition) -> list[Body]:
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
            # A server that is too old for that field drops it each time.
            if resource_of(kind).built_in and "observedGeneration" not in old:
                differing.discard("observedGeneration")
            return [step("replace", (*_PATH, number), old | new)] if differing else []
    return [step("add", (*_PATH, "-"), new)]
