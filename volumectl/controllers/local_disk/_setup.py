"""Declares the manager's three controllers: of disks, of claims and of pools."""

from volumectl import Controller, Key, Manager, Permission, Watch, changed
from volumectl.api.views import Node, PersistentVolume, PersistentVolumeClaim
from volumectl.controllers.local_disk import _claims, _disks, _gauges, _pools
from volumectl.controllers.local_disk._caches import Caches
from volumectl.controllers.local_disk._names import FINALIZER, NAME
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskClaim, LocalDiskPool

# A pool's counts change with each of its disks.
_POOL_INTERVAL = 1.0


def setup(manager: Manager, *, node_name: str | None = None) -> None:
    """Add the local-disk controller to `manager`: for all nodes, or for `node_name` only.

    It touches no device. That is the work of `setup_agent`, on each node.
    """
    caches = Caches.of(manager, node_name)
    _declare_disks(manager, caches)
    _declare_claims(manager, caches)
    _declare_pools(manager, caches)


def _declare_disks(manager: Manager, caches: Caches) -> None:
    witness = _disks.Witness()
    reconciler = _disks.Reconciler(
        manager.client, manager.event_recorder(NAME), caches, witness, lambda key: controller.resync([key])
    )
    controller: Controller = manager.controller(
        caches.disks,
        name=NAME,
        predicate=witness.note_disk,
        watches=[
            Watch(caches.disk_listings, caches.disks_with_wwn_of),
            Watch(caches.claims, lambda claim: caches.disks_on(claim.spec.node_name)),
            Watch(caches.volumes, caches.disks_named_by, predicate=witness.note_volume),
            Watch(caches.nodes, lambda node: caches.disks_on(node.metadata.name), predicate=changed(_labels)),
        ],
        reads=[caches.claim_listings],
        permissions=[
            Permission(LocalDisk, "patch"),
            Permission(LocalDisk, "patch", subresource="status"),
            Permission(PersistentVolume, "create", "delete"),
            Permission(PersistentVolumeClaim, "get"),
        ],
    )(reconciler.reconcile)
    _gauges.declare_for_disks(controller, caches)
    controller.add_task(caches.pools.run)
    caches.pools.on_change(controller.resync, spec_only=True)


def _declare_claims(manager: Manager, caches: Caches) -> None:
    reconciler = _claims.Reconciler(manager.client, manager.event_recorder(NAME), caches)
    controller = manager.controller(
        caches.claims,
        name=f"{NAME}.claims",
        predicate=lambda event: caches.serves(event.object.spec.node_name),
        watches=[
            # Whatever else bears on a free disk shows in its status.
            Watch(caches.disks, lambda disk: caches.claims_on(disk.spec.node_name)),
            Watch(caches.claims, lambda it: caches.claims_on(it.spec.node_name), predicate=changed(_hold)),
            Watch(caches.volumes, caches.claims_beside),
            Watch(
                caches.nodes, lambda node: caches.claims_on(node.metadata.name), predicate=changed(_labels)
            ),
        ],
        # Two claims at once could each set aside half of the disks that either needs.
        workers=1,
    )(reconciler.reconcile)
    controller.finalizer(FINALIZER)(reconciler.let_go)
    controller.add_task(caches.classes.run)
    caches.classes.on_change(
        lambda: controller.resync(caches.claims_on(caches.only_node) if caches.only_node else None)
    )


def _declare_pools(manager: Manager, caches: Caches) -> None:
    census = _pools.Census()

    def pools(_: object = None) -> list[Key]:
        return caches.pools.lister.list_keys() if caches.pools.is_current() else []

    controller = manager.controller(
        caches.pools.informer,
        name=f"{NAME}.pools",
        watches=[
            Watch(caches.disks, pools, predicate=census.note),
            Watch(caches.nodes, pools, predicate=changed(_labels)),
        ],
        workers=1,
        min_interval=_POOL_INTERVAL,
        reads=[caches.classes.informer],
        permissions=[Permission(LocalDiskPool, "patch", subresource="status")],
    )(_pools.Reconciler(manager.client, manager.event_recorder(NAME), caches, census).reconcile)
    _gauges.declare_for_pools(controller, caches)
    for cache in caches.pools, caches.classes:
        cache.on_change(lambda: controller.resync(pools()))


def _labels(node: Node) -> object:
    return node.metadata.labels


def _hold(claim: LocalDiskClaim) -> object:
    return claim.status.disks, claim.metadata.finalizers
