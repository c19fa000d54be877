"""What the PVC populator reads, and its look-ups."""

from volumectl import Index, Key, Manager, Unstructured, is_controlled_by
from volumectl.api.views import Node, PersistentVolume, PersistentVolumeClaim, StorageClass
from volumectl.controllers.local_disk.types import LocalDisk
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.controllers.node_collector.types import Usage
from volumectl.controllers.pvc_populator._claims import HOSTNAME, asks_for_growth, class_key, is_unsettled


class Caches:
    def __init__(self, manager: Manager) -> None:
        self.claims = manager.informer(PersistentVolumeClaim)
        # Under their class, and all of them under True.
        self.unsettled_claims: Index[PersistentVolumeClaim, Key | bool] = self.claims.index(
            lambda claim: [class_key(claim), True] if is_unsettled(claim) else []
        )
        self.growing_by_class = self.claims.index(lambda it: [class_key(it)] if asks_for_growth(it) else [])
        self.volumes = manager.informer(PersistentVolume)
        self.whole_volumes = manager.informer(Unstructured.of("v1", "PersistentVolume"))
        self.classes = manager.informer(StorageClass)
        # The collector's own class and no view: an operator with only the populator must still print its CRD.
        self.runtimes = manager.informer(Runtime)
        self.has_seen_usage = False
        self.runtimes_by_sampled = self.runtimes.index(self._if_sampled)
        self.disks = manager.informer(LocalDisk)
        self.disks_by_path = self.disks.index(paths_of)
        self.nodes = manager.informer(Node, metadata_only=True)
        self.nodes_by_hostname = self.nodes.index(lambda node: [node.metadata.labels.get(HOSTNAME)])

    def usage_of(self, claim: PersistentVolumeClaim) -> Usage | None:
        runtime = self.runtimes.lister.get(claim.key)
        # A runtime can be left from an earlier claim of this name.
        return runtime.status.usage if runtime and is_controlled_by(runtime, claim) else None

    def _if_sampled(self, runtime: Runtime) -> list[bool]:
        self.has_seen_usage |= runtime.status.usage is not None
        return [True] if runtime.status.usage else []


def paths_of(disk: LocalDisk) -> list[Key]:
    return [Key(disk.spec.node_name, path) for path in (*disk.status.paths, *disk.status.partitions)]
