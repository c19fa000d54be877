"""How a child names its owner.

A near child has an owner reference. Kubernetes allows none from another namespace or cluster, or from a
cluster-scoped object to a namespaced one. Such a far child has an annotation in its place. One in
another cluster names its owner's cluster too, or a manager elsewhere would take its owner for gone.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from volumectl.api import Key, ObjectMeta
from volumectl.api.internal import Resource
from volumectl.client.internal import Body

OWNER, OWNER_CLUSTER = "volumectl.io/owner", "volumectl.io/owner-cluster"
# The server times a write before admission, and a creation after it.
_ADMISSION_TAKES = timedelta(minutes=1)


class Owner(NamedTuple):
    key: Key
    uid: str
    is_far: bool


def mark_of(resource: Resource, owner: ObjectMeta) -> str:
    return "/".join((resource.group, resource.kind, owner.namespace, owner.name, owner.uid))


def owners_of(child: ObjectMeta, resource: Resource) -> list[Owner]:
    """Its controlling owner, if that is of this kind."""
    found = [
        Owner(Key(child.namespace if resource.namespaced else "", each.name), each.uid, False)
        for each in child.owner_references
        if each.controller
        and (each.api_version.rpartition("/")[0], each.kind) == (resource.group, resource.kind)
    ]
    match child.annotations.get(OWNER, "").split("/"):
        case [resource.group, resource.kind, namespace, name, uid] if name and uid:
            # A Deployment's annotations are copied to its ReplicaSets, which have a controller of their own.
            if not any(each.controller for each in child.owner_references):
                found.append(Owner(Key(namespace, name), uid, True))
    return found


def is_original(child: ObjectMeta, record: list[Body], field_manager: str) -> bool:
    """Whether this program applied that very object, by its `managedFields`.

    A copy has the annotation too. So has a restored object, whose owner is still to come or has a new UID:
    backup tools drop owner references for that reason, but keep annotations, and may put the old record back.
    """
    program, made = field_manager.partition("/")[0], child.creation_timestamp
    return any(
        not (made and each.get("time")) or datetime.fromisoformat(each["time"]) >= made - _ADMISSION_TAKES
        for each in record
        if each.get("manager", "").partition("/")[0] == program
    )
