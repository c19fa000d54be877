"""Whose a claim is. Nothing here does I/O.

A StatefulSet names its claims TEMPLATE-SET-ORDINAL, and need leave no other mark of itself. The ordinal is
always the last part, but the rest, the stem, can be read in several ways: `data-x-db` is the template
`data-x` of `db`, and `data` of `x-db`. So a claim's owners decide, and then the labels that it got from its
StatefulSet's selector. A claim cannot shrink, so one that may be another's is left alone.
"""

import re
from collections.abc import Sequence
from typing import Literal

from volumectl import Key
from volumectl.api.views import PersistentVolumeClaim
from volumectl.controllers.pvc_populator._statefulsets._views import StatefulSet

# Kubernetes writes no leading zero.
_NAME = re.compile(r"(.+)-(0|[1-9][0-9]*)")


def split(claim: Key) -> tuple[Key, int] | None:
    """The stem and the ordinal, if a StatefulSet could have given that name."""
    match = _NAME.fullmatch(claim.name)
    return (Key(claim.namespace, match[1]), int(match[2])) if match else None


def stem_of(owner: StatefulSet, template: str) -> Key:
    return Key(owner.metadata.namespace, f"{template}-{owner.metadata.name}")


def stems_of(owner: StatefulSet) -> list[Key]:
    return [stem_of(owner, each.metadata.name) for each in owner.spec.volume_claim_templates]


def whose(
    claim: PersistentVolumeClaim, ordinal: int, ours: StatefulSet, rivals: Sequence[StatefulSet]
) -> Literal["ours", "another's", "unclear"]:
    """For a claim with a stem of `ours`. `rivals` are the other StatefulSets that have this stem."""
    # A pod owns the claims of its ephemeral volumes, and those of a replica that is being scaled away.
    names = {"StatefulSet": ours.metadata.name, "Pod": ours.pod_name(ordinal)}
    if owners := [each for each in claim.metadata.owner_references if each.kind in names]:
        return "ours" if all(each.name == names[each.kind] for each in owners) else "another's"
    is_marked = _has_labels_of(claim, ours)
    if not rivals:
        # What is left is most likely from a StatefulSet that was deleted.
        return "ours" if is_marked or ours.wants_replica(ordinal) or not claim.metadata.labels else "unclear"
    if is_marked == any(_has_labels_of(claim, each) for each in rivals):
        return "unclear"
    return "ours" if is_marked else "another's"


def _has_labels_of(claim: PersistentVolumeClaim, owner: StatefulSet) -> bool:
    labels = owner.spec.selector.match_labels  # A selector of expressions alone marks no claim.
    return bool(labels) and labels.items() <= claim.metadata.labels.items()
