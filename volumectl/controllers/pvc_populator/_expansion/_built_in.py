"""The expander for `local` and `hostPath` volumes."""

from dataclasses import dataclass

from volumectl import Key
from volumectl.api.views import PersistentVolume
from volumectl.controllers.local_disk.types import LocalDisk, published_disk
from volumectl.controllers.pvc_populator._caches import Caches
from volumectl.controllers.pvc_populator._claims import HOSTNAME
from volumectl.controllers.pvc_populator._expander import Expanded, Expansion
from volumectl.controllers.pvc_populator._expansion import _plan
from volumectl.controllers.pvc_populator.types import RESIZE


@dataclass(frozen=True, slots=True)
class BuiltInExpander:
    caches: Caches

    def can_expand(self, expansion: Expansion) -> bool:
        spec, storage_class = expansion.volume.spec, expansion.storage_class
        opted_in = storage_class is not None and storage_class.metadata.annotations.get(RESIZE) == "true"
        return opted_in and (spec.local or spec.host_path) is not None

    async def expand(self, expansion: Expansion) -> Expanded:
        volume = expansion.volume
        if disks := self._disks_under(volume):
            return _plan.expand_on_disk(volume, disks, expansion.size)
        return _plan.expand_directory(volume, self.caches.usage_of(expansion.claim), expansion.size)

    def _disks_under(self, volume: PersistentVolume) -> list[LocalDisk]:
        disk = self.caches.disks.lister.get(Key("", published_disk(volume) or ""))
        # A copy of a published volume has its annotation too.
        if disk and disk.status.volume_name in ("", volume.metadata.name):
            return [disk]
        node = self._node_of(volume) if volume.spec.local else None
        return self.caches.disks_by_path.get(Key(node, _plan.path_of(volume))) if node else []

    def _node_of(self, volume: PersistentVolume) -> str | None:
        key, value = _plan.pinned_to(volume) or (None, None)
        if key != HOSTNAME or value is None:
            return value
        # The label is the node's name as a rule, but not on every cloud.
        nodes = self.caches.nodes_by_hostname.keys(value) or [Key("", value)]
        return nodes[0].name if len(nodes) == 1 else None
