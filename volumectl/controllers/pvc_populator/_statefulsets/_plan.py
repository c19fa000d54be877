"""Which claim of a StatefulSet is raised next. Nothing here does I/O.

No progress is stored, as the claims show it: one is raised only while no other that is still too small has
a resize that is failing or under way. So a restart, or a request that someone else raised, changes nothing.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from volumectl import Key, format_quantity, parse_quantity
from volumectl.api.views import PersistentVolumeClaim
from volumectl.controllers.pvc_populator._claims import (
    capacity,
    class_key,
    is_bound,
    is_unsettled,
    is_with_kubelet,
    requested,
    resize_failure,
    storage,
)
from volumectl.controllers.pvc_populator._statefulsets._membership import whose
from volumectl.controllers.pvc_populator._statefulsets._views import ClaimTemplate, StatefulSet
from volumectl.controllers.pvc_populator.types import CLAIM_SIZE_PREFIX

_MAX_LENGTH = 64
# Less is a forgotten unit, and the server stores a quantity in 63 bits.
_SIZES = range(10**6, 2**63 - 1)


class Family(NamedTuple):
    """The claims that are named after one template, by ordinal, and who else gives such names."""

    claims: dict[int, PersistentVolumeClaim]
    rivals: Sequence[StatefulSet]


class Target(NamedTuple):
    claim: PersistentVolumeClaim
    ordinal: int
    size: int


@dataclass(slots=True)
class Plan:
    # Each is a reason and a message.
    warnings: list[tuple[str, str]] = field(default_factory=list)
    failure: str = ""
    # It is raised unless one of `pods` is on a node, where kubelet is growing that pod's filesystem.
    next: Target | None = None
    pods: list[Key] = field(default_factory=list)


def wishes_of(owner: StatefulSet) -> dict[str, str]:
    """The text of each annotation, by template."""
    return {
        name.removeprefix(CLAIM_SIZE_PREFIX): text
        for name, text in sorted(owner.metadata.annotations.items())
        if name.startswith(CLAIM_SIZE_PREFIX) and not owner.metadata.deletion_timestamp
    }


def plan_for(owner: StatefulSet, family_of: Callable[[str], Family], expands: Callable[[Key], bool]) -> Plan:
    """`family_of` takes the name of a template, and `expands` the key of a StorageClass."""
    plan, small = Plan(), list[Target]()
    for template, size in _sizes(owner, plan):
        family = family_of(template.metadata.name)
        targets = [*_too_small(owner, family, size, plan)]
        classes = {class_key(each.claim) for each in targets if requested(each.claim) < size}
        if not family.claims and storage(template.spec.resources.requests) < size:
            classes |= {Key("", name) for name in [template.spec.storage_class_name] if name}
        for fixed in sorted(each for each in classes if not expands(each)):
            cause = (
                f"the StorageClass {fixed.name} is missing or lacks allowVolumeExpansion"
                if fixed.name
                else "they have no StorageClass"
            )
            message = f"Claims of {template.metadata.name} cannot grow to {format_quantity(size)}: {cause}."
            plan.warnings.append(("ClaimSizeUnavailable", message))
        small += targets
    resizing = [each for each in small if is_unsettled(each.claim)]
    for claim, _, _ in resizing:
        if cause := resize_failure(claim):
            plan.failure = f"Stopped at {claim.metadata.name}, whose resize failed: {cause}"
            return plan
    if all(is_with_kubelet(each.claim) for each in resizing):
        due = (each for each in small if requested(each.claim) < each.size and expands(class_key(each.claim)))
        plan.next = next(due, None)
        plan.pods = [
            Key(owner.metadata.namespace, owner.pod_name(each.ordinal))
            for each in resizing
            if owner.wants_replica(each.ordinal)
        ]
    return plan


def _sizes(owner: StatefulSet, plan: Plan) -> Iterator[tuple[ClaimTemplate, int]]:
    templates = {each.metadata.name: each for each in owner.spec.volume_claim_templates}
    for name, text in wishes_of(owner).items():
        if name not in templates:
            problem = f"names no claim template. The StatefulSet has {', '.join(templates) or 'none'}"
        elif (size := _size(text.strip())) is None:
            problem = f"is {text[:_MAX_LENGTH]!r}, but must be a quantity from 1M up, such as 50Gi"
        else:
            yield templates[name], size
            continue
        plan.warnings.append(("ClaimSizeInvalid", f"{CLAIM_SIZE_PREFIX}{name} {problem}."))


def _size(text: str) -> int | None:
    with suppress(ValueError):
        if len(text) <= _MAX_LENGTH and (size := math.ceil(parse_quantity(text))) in _SIZES:
            return size
    return None


def _too_small(owner: StatefulSet, family: Family, size: int, plan: Plan) -> Iterator[Target]:
    unclear = []
    for ordinal, claim in sorted(family.claims.items()):
        # The server lets only a bound claim's request change.
        if is_bound(claim) and capacity(claim) < size and not claim.metadata.deletion_timestamp:
            match whose(claim, ordinal, owner, family.rivals):
                case "ours":
                    yield Target(claim, ordinal, size)
                case "unclear":
                    unclear.append(claim.metadata.name)
    if unclear:
        others = " or ".join(sorted(each.metadata.name for each in family.rivals)) or "another StatefulSet"
        message = f"Left alone, as by name and labels they may belong to {others}: {', '.join(unclear)}."
        plan.warnings.append(("ClaimSizeUnavailable", message))
