"""Status conditions."""

from collections.abc import Iterable
from datetime import UTC, datetime

from volumectl.api._model import Model

# The limit that Kubernetes sets on its own conditions.
_MAX_MESSAGE = 32768


class Condition(Model):
    """One aspect of an object's state."""

    __empty_is_absent__ = True

    type: str
    """The aspect, in CamelCase."""
    status: str
    """True, False or Unknown."""
    reason: str = ""
    """Why it has that status, in CamelCase."""
    message: str = ""
    """The same, for people."""
    last_transition_time: datetime | None = None
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation of the object that this was worked out from."""


def find_condition(conditions: Iterable[Condition], type: str) -> Condition | None:
    """The condition of that type, if there is one."""
    return next((condition for condition in conditions if condition.type == type), None)


def with_condition(
    conditions: Iterable[Condition],
    type: str,
    status: bool | str | None,
    *,
    reason: str,
    message: str = "",
    observed_generation: int | None = None,
    now: datetime | None = None,
) -> list[Condition]:
    """A copy of `conditions` with this one set, and the others kept. A `status` of None is Unknown.

    The transition time moves only when the status does, so setting what is there gives an equal list.
    """
    conditions = list(conditions)
    text = "Unknown" if status is None else str(status)
    if text not in ("True", "False", "Unknown"):
        raise ValueError(f'a status is True, False, None, "True", "False" or "Unknown", not {status!r}')
    old = find_condition(conditions, type)
    since = old.last_transition_time if old and old.status == text else None
    new = Condition(
        type=type,
        status=text,
        reason=reason,
        message=message[:_MAX_MESSAGE],
        last_transition_time=since or (now or datetime.now(UTC)).replace(microsecond=0),
        observed_generation=observed_generation,
    )
    return [new if each is old else each for each in conditions] if old else [*conditions, new]


def without_condition(conditions: Iterable[Condition], type: str) -> list[Condition]:
    """A copy of `conditions` with none of that type."""
    return [condition for condition in conditions if condition.type != type]
