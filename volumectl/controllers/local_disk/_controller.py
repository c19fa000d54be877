"""Wires the manager's two reconcilers: one for disks, and one for claims."""

from volumectl import Key, Manager, Permission, Watch, changed
from volumectl.api.views import Node, PersistentVolume
from volumectl.controllers.local_disk._claims import ClaimReconciler
from volumectl.controllers.local_disk._cluster import BY_NODE, Cluster
from volumectl.controllers.local_disk._disks import DiskReconciler
from volumectl.controllers.local_disk._names import NAME
from volumectl.controllers.local_disk._witness import Witness
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskClaim


def setup(manager: Manager, *, node_name: str | None = None) -> None:
    """Add the local-disk controller to `manager`: for all nodes, or for `node_name` only.

    It touches no device. That is the work of `setup_agent`, on each node.
    """
    cluster, witness = Cluster(manager, node_name), Witness()

    def disks_on(node: str) -> list[Key]:
        return cluster.disks.lister.keys_by_index(BY_NODE, node)

    def claims_on(node: str) -> list[Key]:
        return cluster.claims.lister.keys_by_index(BY_NODE, node)

    def labels(node: Node) -> object:
        return node.metadata.labels

    manager.controller(
        cluster.disks,
        name=NAME,
        predicate=witness.note_disk,
        watches=[
            Watch(cluster.disks, cluster.same_wwn),
            Watch(cluster.claims, lambda claim: disks_on(claim.spec.node_name)),
            Watch(cluster.volumes, cluster.disks_mentioned_by, predicate=witness.note_volume),
            Watch(cluster.nodes, lambda node: disks_on(node.metadata.name), predicate=changed(labels)),
        ],
        permissions=[
            Permission(LocalDisk, "patch"),
            Permission(LocalDisk, "patch", subresource="status"),
            Permission(PersistentVolume, "create", "delete"),
        ],
    )(DiskReconciler(cluster, witness).reconcile)
    manager.controller(
        cluster.claims,
        name=f"{NAME}.claims",
        watches=[
            # Whatever else bears on a free disk shows in its status.
            Watch(cluster.disks, lambda disk: claims_on(disk.spec.node_name)),
            Watch(cluster.claims, lambda claim: claims_on(claim.spec.node_name), predicate=changed(_hold)),
            Watch(cluster.volumes, cluster.claims_behind),
            Watch(cluster.nodes, lambda node: claims_on(node.metadata.name), predicate=changed(labels)),
        ],
        # Two claims at once could each set aside half of the disks that either needs.
        workers=1,
        permissions=[
            Permission(LocalDiskClaim, "patch"),
            Permission(LocalDiskClaim, "patch", subresource="status"),
        ],
    )(ClaimReconciler(cluster).reconcile)


def _hold(claim: LocalDiskClaim) -> object:
    return claim.status.disks, claim.metadata.finalizers
