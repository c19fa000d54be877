"""Declares the job, and what wakes it."""

from volumectl import Key, Manager, Permission, Watch, changed
from volumectl.api.views import PersistentVolumeClaim, Pod
from volumectl.controllers.pvc_populator._caches import Caches
from volumectl.controllers.pvc_populator._claims import NAME, class_key, resize_status, true_conditions
from volumectl.controllers.pvc_populator._statefulsets._membership import split, stems_of
from volumectl.controllers.pvc_populator._statefulsets._plan import wishes_of
from volumectl.controllers.pvc_populator._statefulsets._reconcile import Reconciler
from volumectl.controllers.pvc_populator._statefulsets._views import StatefulSet


def setup(manager: Manager, caches: Caches) -> None:
    # The roles of earlier versions have no right to StatefulSets.
    sets = manager.informer(StatefulSet, optional_for="the growth of StatefulSets' claims")
    by_stem, annotated = sets.index(stems_of), sets.index(lambda it: [True] if wishes_of(it) else [])
    is_edited = changed(_part_of_set)

    def sets_of(claim: PersistentVolumeClaim) -> list[Key]:
        return by_stem.keys(parts[0]) if (parts := split(claim.key)) else []

    def rivals_of(owner: StatefulSet) -> list[Key]:
        return [key for stem in stems_of(owner) for key in by_stem.keys(stem)]

    manager.controller(
        sets,
        name=f"{NAME}.statefulsets",
        predicate=is_edited,
        watches=[
            Watch(sets, rivals_of, predicate=is_edited),
            Watch(caches.claims, sets_of, predicate=changed(_part_of_claim), initial=False),
            Watch(caches.classes, lambda _: annotated.keys(True)),
        ],
        permissions=[Permission(PersistentVolumeClaim, "patch"), Permission(Pod, "get")],
    )(Reconciler(manager, caches, sets, by_stem).reconcile)


def _part_of_set(owner: StatefulSet) -> object:
    return wishes_of(owner), owner.spec


def _part_of_claim(claim: PersistentVolumeClaim) -> object:
    metadata, status = claim.metadata, claim.status
    return (
        (metadata.labels, metadata.owner_references, metadata.deletion_timestamp, class_key(claim)),
        (claim.spec, status.phase, status.capacity, resize_status(claim), true_conditions(claim).keys()),
    )
