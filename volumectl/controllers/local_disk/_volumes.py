"""PersistentVolumes: those that we publish, and any that name a disk. No I/O."""

import posixpath
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from volumectl import ObjectMeta, format_quantity
from volumectl.api.views import Node, PersistentVolume
from volumectl.controllers.local_disk._names import (
    ADOPTED_AS,
    HOLDER,
    disk_of_link,
    holder_of_link,
    link_path,
    volume_name,
)
from volumectl.controllers.local_disk._views import LocalSource, LocalVolume, LocalVolumeSpec
from volumectl.controllers.local_disk.types import DISK_ANNOTATION, Holder, LocalDisk, published_disk

V = TypeVar("V", bound=PersistentVolume)

HOSTNAME = "kubernetes.io/hostname"
# The binder sets it, and it outlasts the claimRef.
WAS_BOUND = "pv.kubernetes.io/bound-by-controller"
# In a Place: of a volume that may be on any node, and of a path wherever its volume is.
_UNPINNED, _WHEREVER = "", "*"


class Terms(NamedTuple):
    """How a disk is published."""

    storage_class_name: str
    volume_mode: str
    fs_type: str | None

    @classmethod
    def of(cls, volume: LocalVolume) -> "Terms":
        spec = volume.spec
        return cls(spec.storage_class_name, spec.volume_mode, spec.local.fs_type if spec.local else None)


class Place(NamedTuple):
    """What volumes are indexed by. Every node has a /dev/sdb, so a path alone would find them all."""

    hostname: str
    alias: str


def wanted_volume(disk: LocalDisk, holder: Holder, terms: Terms, hostname: str) -> LocalVolume:
    name = disk.metadata.name
    # By label: the scheduler ignores matchFields in a volume's affinity.
    here = {"key": HOSTNAME, "operator": "In", "values": [hostname]}
    # It has no owner, or deleting that in the foreground would condemn a volume that is in use.
    return LocalVolume(
        metadata=ObjectMeta(
            name=volume_name(name, holder.uid), annotations={DISK_ANNOTATION: name, HOLDER: holder.name}
        ),
        spec=LocalVolumeSpec(
            access_modes=["ReadWriteOnce"],
            capacity={"storage": format_quantity(disk.status.capacity_bytes)},
            local=LocalSource(path=str(link_path(disk, holder.uid)), fs_type=terms.fs_type),
            node_affinity={"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
            persistent_volume_reclaim_policy="Retain",
            storage_class_name=terms.storage_class_name,
            volume_mode=terms.volume_mode,
        ),
    )


class Origin(NamedTuple):
    """What a volume was published of, and for whom."""

    node_label: str
    disk: str
    holder_uid: str


def origin(volume: PersistentVolume) -> Origin | None:
    """None unless we published the volume. A copy under another name is its maker's."""
    path, metadata = volume.spec.local.path if volume.spec.local else "", volume.metadata
    if (disk := disk_of_link(path)) is None:
        return None
    uid = holder_of_link(path)
    is_ours = metadata.name in (volume_name(disk, uid), metadata.annotations.get(ADOPTED_AS))
    return Origin(posixpath.basename(posixpath.dirname(path)), disk, uid) if is_ours else None


def published_for(volumes: Iterable[V], disk: str, holder_uid: str) -> V | None:
    """The volume that we made of that disk for that holder."""
    return next((each for each in volumes if (it := origin(each)) and it[1:] == (disk, holder_uid)), None)


def is_released(volume: PersistentVolume) -> bool:
    """Whether its claim was deleted, and it has not been freed or reserved for another since."""
    taken = volume.spec.claim_ref is not None and volume.spec.claim_ref.uid != ""
    return taken and volume.status.phase in ("Released", "Failed")


def is_bound(volume: PersistentVolume) -> bool:
    """Binding starts with the claim's UID in the spec, and the phase follows."""
    taken = volume.spec.claim_ref is not None and volume.spec.claim_ref.uid != ""
    return volume.status.phase == "Bound" or (taken and volume.status.phase not in ("Released", "Failed"))


def was_never_bound(volume: PersistentVolume) -> bool:
    """Whether it is ours, and has no trace of a claim."""
    was_bound = volume.spec.claim_ref is not None or WAS_BOUND in volume.metadata.annotations
    return origin(volume) is not None and not was_bound


def mentions(volume: PersistentVolume) -> set[str]:
    """The device path and the LocalDisk names that the volume refers to."""
    source = volume.spec.local or volume.spec.host_path
    if source is None:
        return set()
    path = posixpath.normpath("/" + source.path.lstrip("/"))
    return {each for each in (path, disk_of_link(path), published_disk(volume)) if each}


def aliases(disk: LocalDisk) -> set[str]:
    """All that a volume could mention to mean this disk, or a part of it."""
    return {disk.metadata.name, *disk.status.paths, *disk.status.partitions}


def names_disk(volume: PersistentVolume, disk: LocalDisk, node: Node | None) -> bool:
    shared = mentions(volume) & aliases(disk)
    if not shared or disk.metadata.name in shared:
        return bool(shared)
    # Every node has a /dev/sdb. The volume counts unless its affinity plainly rules this node out.
    terms = _affinity_terms(volume)
    if node is None or not terms:
        return True
    return not all(_rules_out(term, node.metadata.labels) for term in terms)


def places_named(volume: PersistentVolume) -> list[Place]:
    """One of these is among the `places_of` each disk that the volume names."""
    found = mentions(volume)
    paths = [each for each in found if each.startswith("/")]
    hostnames = [_WHEREVER, *(pinned_to(volume) or [_UNPINNED])] if paths else []
    by_name = [place_of_name(each) for each in found.difference(paths)]
    return by_name + [Place(hostname, path) for hostname in hostnames for path in paths]


def place_of_name(disk: str) -> Place:
    return Place(_UNPINNED, disk)


def places_of(disk: LocalDisk, node: Node | None) -> list[Place]:
    hostnames = _UNPINNED, hostname_of(node) or _WHEREVER
    return [Place(hostname, alias) for alias in aliases(disk) for hostname in hostnames]


def hostname_of(node: Node | None) -> str:
    return node.metadata.labels.get(HOSTNAME, "") if node else ""


def pinned_to(volume: PersistentVolume) -> list[str]:
    """The only hostnames that its affinity allows. Empty if it may allow others."""
    allowed = [
        [
            value
            for each in term.get("matchExpressions") or ()
            if (each["key"], each["operator"]) == (HOSTNAME, "In")
            for value in each["values"]
        ]
        for term in _affinity_terms(volume)
    ]
    return [value for values in allowed for value in values] if all(allowed) else []


def _affinity_terms(volume: PersistentVolume) -> list[dict[str, Any]]:
    return ((volume.spec.node_affinity or {}).get("required") or {}).get("nodeSelectorTerms") or []


def _rules_out(term: dict[str, Any], labels: dict[str, str]) -> bool:
    return any(
        each["operator"] == "In" and each["key"] in labels and labels[each["key"]] not in each["values"]
        for each in term.get("matchExpressions") or ()
    )
