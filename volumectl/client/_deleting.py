"""The ways to remove objects."""

from collections.abc import Mapping
from typing import Any, Literal

from volumectl.api import Key
from volumectl.api.internal import metadata_of
from volumectl.client import _requests as requests
from volumectl.client._bodies import preconditions, whole_seconds
from volumectl.client._errors import Misnamed, NotFound, TooManyRequests, has_cause
from volumectl.client._list_watch import Collection
from volumectl.client._pods import pod_target
from volumectl.client._request import Request, Target
from volumectl.client._session import Session

Propagation = Literal["Background", "Foreground", "Orphan"]


async def delete(
    session: Session, obj: object, if_unchanged: bool, propagation: Propagation, grace_period: float | None
) -> bool:
    target, guards = Target.of(obj), preconditions(metadata_of(obj), if_unchanged)
    return await _was_there(session, requests.delete(target, propagation, guards, _grace(grace_period)))


async def evict(session: Session, pod: object, if_unchanged: bool, grace_period: float | None) -> bool:
    target, guards = pod_target(pod), preconditions(metadata_of(pod), if_unchanged)
    try:
        return await _was_there(session, requests.evict(target, guards, _grace(grace_period)))
    except TooManyRequests as error:
        if not has_cause(error, reason="DisruptionBudget"):
            raise
        # Only the causes name the budget.
        why = "; ".join(str(cause.get("message")) for cause in error.details["causes"])
        raise TooManyRequests(
            f"a disruption budget refuses the eviction of the {target}: {why}",
            code=error.code,
            reason="DisruptionBudget",
            details=error.details,
            retry_after=error.retry_after,
        ) from None


async def delete_all(
    session: Session,
    kind: type,
    collection: Collection,
    everything: bool,
    propagation: Propagation,
    grace_period: float | None,
) -> list[Key]:
    resource, selectors = collection.resource, collection.selectors
    if resource.namespaced and not collection.namespace:
        raise ValueError(f"the server deletes {resource} in one namespace at a time: pass namespace=")
    # A selector that came out empty by mistake must not mean all.
    if not any(selectors.values()) and not everything:
        raise ValueError(f"with no selector this would delete all {resource}: if so, pass everything=True")
    if any(selectors.values()) and everything:
        raise ValueError("pass a selector or everything=True, not both")
    target = Target(kind, Key(collection.namespace or "", ""))
    answer = await session.send(requests.delete_all(target, selectors, propagation, _grace(grace_period)))
    return requests.keys_in(answer.body) or []


def _grace(period: float | None) -> Mapping[str, Any]:
    return {} if period is None else {"gracePeriodSeconds": whole_seconds(period, "grace_period")}


async def _was_there(session: Session, request: Request) -> bool:
    try:
        await session.send(request)
    except Misnamed:
        raise
    except NotFound:
        return False
    return True
