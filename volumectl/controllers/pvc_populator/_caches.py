"""What the PVC populator reads, and its look-ups."""

from dataclasses import dataclass
from typing import Self

from volumectl import Index, Informer, Key, Manager, Unstructured, is_controlled_by
from volumectl.api.views import Node, PersistentVolume, PersistentVolumeClaim, StorageClass
from volumectl.controllers.local_disk.types import LocalDisk
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.controllers.node_collector.types import Usage
from volumectl.controllers.pvc_populator._claims import asks_for_growth, class_key, is_unsettled

HOSTNAME = "kubernetes.io/hostname"


@dataclass(frozen=True, slots=True, kw_only=True)
class Caches:
    claims: Informer[PersistentVolumeClaim]
    # Under their class, and all of them under True.
    unsettled_claims: Index[PersistentVolumeClaim, Key | bool]
    growing_by_class: Index[PersistentVolumeClaim, Key]
    volumes: Informer[PersistentVolume]
    whole_volumes: Informer[Unstructured]
    classes: Informer[StorageClass]
    # The collector's own class and no view: an operator with only the populator must still print this CRD.
    runtimes: Informer[Runtime]
    runtimes_by_sampled: Index[Runtime, bool]
    disks: Informer[LocalDisk]
    disks_by_path: Index[LocalDisk, Key]
    nodes: Informer[Node]
    nodes_by_hostname: Index[Node, str]

    @classmethod
    def of(cls, manager: Manager) -> Self:
        claims, runtimes = manager.informer(PersistentVolumeClaim), manager.informer(Runtime)
        disks, nodes = manager.informer(LocalDisk), manager.informer(Node, metadata_only=True)
        return cls(
            claims=claims,
            unsettled_claims=claims.index(lambda it: [class_key(it), True] if is_unsettled(it) else []),
            growing_by_class=claims.index(lambda it: [class_key(it)] if asks_for_growth(it) else []),
            volumes=manager.informer(PersistentVolume),
            whole_volumes=manager.informer(Unstructured.of("v1", "PersistentVolume")),
            classes=manager.informer(StorageClass),
            runtimes=runtimes,
            runtimes_by_sampled=runtimes.index(lambda it: [True] if it.status.usage else []),
            disks=disks,
            disks_by_path=disks.index(paths_of),
            nodes=nodes,
            nodes_by_hostname=nodes.index(lambda node: [node.metadata.labels.get(HOSTNAME)]),
        )

    def usage_of(self, claim: PersistentVolumeClaim) -> Usage | None:
        runtime = self.runtimes.lister.get(claim.key)
        # A runtime can be left from an earlier claim of this name.
        return runtime.status.usage if runtime and is_controlled_by(runtime, claim) else None


def paths_of(disk: LocalDisk) -> list[Key]:
    return [Key(disk.spec.node_name, path) for path in (*disk.status.paths, *disk.status.partitions)]
