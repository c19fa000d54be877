"""What both reconcilers of the manager read: from the caches to decide, and from the server to confirm."""

from collections.abc import Iterable
from typing import TypeVar

from volumectl import DecodeError, Key, Manager, NotFound, ObjectMeta, Unstructured, from_json
from volumectl.api.views import Node, PersistentVolume
from volumectl.controllers.local_disk._names import NAME, volume_name
from volumectl.controllers.local_disk._offers import Surroundings, holds_disks
from volumectl.controllers.local_disk._views import TrackedVolume
from volumectl.controllers.local_disk._volumes import aliases, is_bound, is_published_for, mentions
from volumectl.controllers.local_disk.types import DiskSpec, DiskStatus, LocalDisk, LocalDiskClaim

T = TypeVar("T")

BY_NODE, BY_ALIAS, BY_IDENTITY, BY_DISK = (f"{NAME}/{by}" for by in ("node", "alias", "identity", "disk"))

_StoredDisk = Unstructured.of("volumectl.io/v1alpha1", "LocalDisk", namespaced=False)


class Cluster:
    def __init__(self, manager: Manager, node_name: str | None) -> None:
        self.client, self.events = manager.client, manager.event_recorder(NAME)
        self._node_name = node_name
        self.nodes = manager.informer(Node, metadata_only=True)
        self.volumes = manager.informer(TrackedVolume)
        self.volumes.add_index(BY_ALIAS, mentions)
        self.disks = manager.informer(LocalDisk)
        self.disks.add_index(BY_NODE, lambda disk: [disk.spec.node_name])
        self.disks.add_index(BY_ALIAS, aliases)
        self.disks.add_index(BY_IDENTITY, _wwn_of)
        self.claims = manager.informer(LocalDiskClaim)
        self.claims.add_index(BY_NODE, lambda claim: [claim.spec.node_name])
        self.claims.add_index(BY_DISK, lambda claim: claim.status.disks if holds_disks(claim) else ())

    def serves(self, node_name: str) -> bool:
        return self._node_name in (None, node_name)

    def around(self, node_name: str, disks: Iterable[LocalDisk]) -> Surroundings:
        """What the caches have on these disks of one node."""
        related: dict[Key, LocalDisk] = {}
        volumes: dict[Key, PersistentVolume] = {}
        for disk in disks:
            for wwn in _wwn_of(disk):
                related |= {each.key: each for each in self.disks.lister.by_index(BY_IDENTITY, wwn)}
            related[disk.key] = disk
            volumes |= {each.key: each for each in self.volumes_mentioning(disk)}
        return Surroundings(self.node(node_name), [*volumes.values()], [*related.values()])

    def volumes_mentioning(self, disk: LocalDisk) -> list[TrackedVolume]:
        found = (each for alias in aliases(disk) for each in self.volumes.lister.by_index(BY_ALIAS, alias))
        return [*{each.key: each for each in found}.values()]

    async def live_around(self, node_name: str) -> Surroundings:
        node = await self.live(Node, node_name)
        return Surroundings(node, await self.client.list(PersistentVolume), await self.live_disks())

    async def live_disks(self) -> list[LocalDisk]:
        """Every disk. One that does not fit its type, as from a later version's agent, holds up no other."""
        try:
            return await self.client.list(LocalDisk)
        except DecodeError:
            return [_disk_or_stand_in(each) for each in await self.client.list(_StoredDisk)]

    def node(self, name: str) -> Node | None:
        return self.nodes.lister.get(Key("", name))

    async def node_is_gone(self, name: str) -> bool:
        return self.node(name) is None and await self.live(Node, name) is None

    async def live(self, kind: type[T], name: str) -> T | None:
        try:
            return await self.client.get(kind, Key("", name))
        except NotFound:
            return None

    def published(self, disk: str, claim_uid: str) -> PersistentVolume | None:
        volume = self.volumes.lister.get(Key("", volume_name(disk, claim_uid)))
        return volume if volume and is_published_for(volume, disk, claim_uid) else None

    async def withdraw(self, disk: str, claim_uid: str) -> PersistentVolume | None:
        """Delete the disk's volume unless it is bound. Returns the volume if it was still there."""
        volume = await self.live(PersistentVolume, volume_name(disk, claim_uid))
        if volume is None or not is_published_for(volume, disk, claim_uid):
            return None
        if not is_bound(volume) and not volume.metadata.deletion_timestamp:
            # The guard loses to a binder that got there first.
            await self.client.delete(volume, if_unchanged=True)
        return volume

    def disks_mentioned_by(self, volume: PersistentVolume) -> list[Key]:
        return [key for each in mentions(volume) for key in self.disks.lister.keys_by_index(BY_ALIAS, each)]

    def claims_behind(self, volume: PersistentVolume) -> list[Key]:
        return [key for each in mentions(volume) for key in self.claims.lister.keys_by_index(BY_DISK, each)]

    def same_wwn(self, disk: LocalDisk) -> list[Key]:
        return [key for wwn in _wwn_of(disk) for key in self.disks.lister.keys_by_index(BY_IDENTITY, wwn)]


def _disk_or_stand_in(stored: Unstructured) -> LocalDisk:
    try:
        return from_json(LocalDisk, stored)
    except DecodeError:
        # It is never offered, and still counts against a disk of another node that has its WWN.
        return LocalDisk(
            metadata=ObjectMeta(name=Key.of(stored).name),
            spec=DiskSpec(node_name=str(stored.get("spec", {}).get("nodeName", ""))),
            status=DiskStatus(
                state="Active",
                identity=str(stored.get("status", {}).get("identity", "")),
                identity_problem="its LocalDisk cannot be read",
            ),
        )


def _wwn_of(disk: LocalDisk) -> list[str]:
    return [disk.status.identity] if disk.status.identity.startswith("wwn:") else []
