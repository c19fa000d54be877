"""The manager's caches, and look-ups whose cost does not grow with the cluster."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from volumectl import Event, Index, Informer, Key, Manager, generation_changed
from volumectl.api.views import Node, PersistentVolume, StorageClass
from volumectl.controllers.local_disk._names import node_label
from volumectl.controllers.local_disk._offers import Surroundings
from volumectl.controllers.local_disk._states import holds_disks
from volumectl.controllers.local_disk._views import ClaimListing, DiskListing, TrackedVolume
from volumectl.controllers.local_disk._volumes import (
    Origin,
    Place,
    aliases,
    hostname_of,
    mentions,
    origin,
    pinned_to,
    place_of_name,
    places_named,
    places_of,
)
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskClaim, LocalDiskPool

T = TypeVar("T")


class OptionalCache(Generic[T]):
    """An optional informer, for controllers that go on without it, and so cannot declare it."""

    def __init__(self, informer: Informer[T]) -> None:
        self.informer, self.lister = informer, informer.lister
        self._listeners: list[tuple[Callable[[], object], bool]] = []
        self._was_missed = True

    def is_current(self) -> bool:
        """If it is not, the listeners are called once it is."""
        self._was_missed |= not self.informer.is_current
        return self.informer.is_current

    def on_change(self, listener: Callable[[], object], *, spec_only: bool = False) -> None:
        self._listeners.append((listener, spec_only))

    async def run(self) -> None:
        tell = self._tell
        registration = self.informer.add_event_handler(on_add=tell, on_update=tell, on_delete=tell)
        try:
            while True:
                # The end of an outage brings no event.
                if self.is_current() and self._was_missed:
                    self._was_missed = False
                    tell(None)
                await asyncio.sleep(1)
        finally:
            registration.remove()

    def _tell(self, event: Event[T] | None) -> None:
        for listener, spec_only in self._listeners:
            if event is None or not spec_only or generation_changed(event):
                listener()


@dataclass(frozen=True, slots=True)
class Caches:
    only_node: str | None
    nodes: Informer[Node]
    volumes: Informer[TrackedVolume]
    disks: Informer[LocalDisk]
    disk_listings: Informer[DiskListing]
    claims: Informer[LocalDiskClaim]
    claim_listings: Informer[ClaimListing]
    pools: OptionalCache[LocalDiskPool]
    classes: OptionalCache[StorageClass]
    nodes_by_hostname: Index[Node, str]
    volumes_by_place: Index[TrackedVolume, Place]
    published_by_node_label: Index[TrackedVolume, str]
    disks_by_node: Index[LocalDisk, str]
    # By node and alias, and with no node for those of all nodes.
    disks_by_alias: Index[LocalDisk, tuple[str, str]]
    disks_by_wwn: Index[DiskListing, str]
    claims_by_node_label: Index[LocalDiskClaim, str]
    claims_by_disk: Index[ClaimListing, str]
    # The disks whose node has no known hostname, which any volume of their path may name.
    adrift: set[Key]

    @classmethod
    def of(cls, manager: Manager, only_node: str | None) -> Self:
        nodes, volumes = manager.informer(Node, metadata_only=True), manager.informer(TrackedVolume)
        disks, disk_listings = manager.informer(LocalDisk), manager.informer(DiskListing)
        claims, claim_listings = manager.informer(LocalDiskClaim), manager.informer(ClaimListing)
        return cls(
            only_node,
            nodes,
            volumes,
            disks,
            disk_listings,
            claims,
            claim_listings,
            pools=OptionalCache(manager.informer(LocalDiskPool, optional_for="the work on disk pools")),
            classes=OptionalCache(manager.informer(StorageClass, optional_for="the check of disks' classes")),
            nodes_by_hostname=nodes.index(lambda node: [hostname_of(node)]),
            volumes_by_place=volumes.index(places_named),
            published_by_node_label=volumes.index(
                lambda it: [made.node_label] if (made := origin(it)) else []
            ),
            disks_by_node=disks.index(lambda disk: [disk.spec.node_name]),
            disks_by_alias=disks.index(
                lambda disk: [(node, alias) for alias in aliases(disk) for node in ("", disk.spec.node_name)]
            ),
            disks_by_wwn=disk_listings.index(_wwn_of),
            claims_by_node_label=claims.index(lambda claim: [node_label(claim.spec.node_name)]),
            claims_by_disk=claim_listings.index(lambda it: it.status.disks if holds_disks(it) else ()),
            adrift=set(),
        )

    def serves(self, node_name: str) -> bool:
        return self.only_node in (None, node_name)

    def around(self, node_name: str, disks: Iterable[LocalDisk]) -> Surroundings:
        """What the caches have on these disks of one node."""
        node = self.nodes.lister.get(Key("", node_name))
        volumes: set[Key] = set()
        same_wwn: list[DiskListing] = []
        for disk in disks:
            (self.adrift.discard if hostname_of(node) else self.adrift.add)(disk.key)
            volumes.update(
                key for place in places_of(disk, node) for key in self.volumes_by_place.keys(place)
            )
            same_wwn += [each for wwn in _wwn_of(disk) for each in self.disks_by_wwn.get(wwn)]
        return Surroundings(node, [*filter(None, map(self.volumes.lister.get, volumes))], same_wwn)

    def lacks_class(self, name: str | None) -> bool | None:
        """Whether that StorageClass is missing. None if that is not known."""
        if not name:
            return False
        return self.classes.lister.get(Key("", name)) is None if self.classes.is_current() else None

    def disks_on(self, node_name: str) -> list[Key]:
        return self.disks_by_node.keys(node_name) if self.serves(node_name) else []

    def claims_on(self, node_name: str) -> list[Key]:
        return self.claims_by_node_label.keys(node_label(node_name)) if self.serves(node_name) else []

    def disks_named_by(self, volume: PersistentVolume) -> list[Key]:
        """At least those. Nothing is decoded."""
        if not (found := mentions(volume)):
            return []
        hostnames = pinned_to(volume)
        nodes = (
            [key.name for each in hostnames for key in self.nodes_by_hostname.keys(each)]
            if hostnames
            else [""]
        )
        keys = [key for node in nodes for each in found for key in self.disks_by_alias.keys((node, each))]
        keys += [Key("", each) for each in found if not each.startswith("/")]
        if self.adrift:
            keys += [
                key for each in found for key in self.disks_by_alias.keys(("", each)) if key in self.adrift
            ]
        return keys

    def claims_beside(self, volume: PersistentVolume) -> list[Key]:
        """The claims of the node on which we published the volume."""
        made = origin(volume)
        return self.claims_by_node_label.keys(made.node_label) if made and self._serves(made) else []

    def published_of(self, disk: str) -> list[TrackedVolume]:
        named = self.volumes_by_place.get(place_of_name(disk))
        return [each for each in named if (made := origin(each)) and made.disk == disk and self._serves(made)]

    def disks_with_wwn_of(self, disk: DiskListing) -> list[Key]:
        return [key for wwn in _wwn_of(disk) for key in self.disks_by_wwn.keys(wwn)]

    def _serves(self, made: Origin) -> bool:
        return self.only_node is None or made.node_label == node_label(self.only_node)


def _wwn_of(disk: LocalDisk | DiskListing) -> list[str]:
    return [disk.status.identity] if disk.status.identity.startswith("wwn:") else []
