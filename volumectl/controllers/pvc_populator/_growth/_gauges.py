"""The series of each claim that grows automatically."""

from collections.abc import Iterator
from datetime import UTC, datetime

from volumectl.api.views import PersistentVolumeClaim
from volumectl.controllers.pvc_populator._caches import Caches
from volumectl.controllers.pvc_populator._claims import (
    asks_for_growth,
    capacity,
    class_key,
    is_unsettled,
    resize_failure,
)
from volumectl.controllers.pvc_populator._growth._plan import Observed, plan_for
from volumectl.controllers.pvc_populator._growth._policy import Malformed, parse_policy

_LIMIT, _HEADROOM = "volumectl_claim_autoresize_limit_bytes", "volumectl_claim_autoresize_headroom_bytes"
GAUGES = {
    _LIMIT: "The largest request that automatic growth may make.",
    _HEADROOM: "What automatic growth can still add. 0 while something keeps the claim from growing.",
}


def describe(caches: Caches, claim: PersistentVolumeClaim) -> Iterator[tuple[str, dict[str, str], int]]:
    if not asks_for_growth(claim):
        return
    try:
        limit = parse_policy(claim.metadata.annotations).limit
    except Malformed:
        return
    storage_class = caches.classes.lister.get(class_key(claim))
    observed = Observed(claim=claim, storage_class=storage_class, usage=caches.usage_of(claim))
    # A resize that hangs reports no failure, and a growth that is due but undone is being refused.
    # A cooldown counts too: its end changes no object, so this would not be worked out again then.
    is_held_up = is_unsettled(claim) or resize_failure(claim) or plan_for(observed, datetime.now(UTC))
    yield _LIMIT, {}, limit
    yield _HEADROOM, {}, 0 if is_held_up else max(limit - capacity(claim), 0)
