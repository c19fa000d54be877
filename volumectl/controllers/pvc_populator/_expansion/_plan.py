"""What a `local` or `hostPath` volume can grow to. Nothing here does I/O."""

import posixpath
from collections.abc import Sequence

from volumectl import format_quantity
from volumectl.api.views import PersistentVolume
from volumectl.controllers.local_disk.types import LocalDisk
from volumectl.controllers.node_collector.types import Usage
from volumectl.controllers.pvc_populator._claims import HOSTNAME
from volumectl.controllers.pvc_populator._expander import Expanded, Infeasible
from volumectl.controllers.pvc_populator.types import DIRECTORY

_NO_QUOTA = "It is a directory, so no quota is enforced and no space was added."


def path_of(volume: PersistentVolume) -> str:
    return posixpath.normpath(volume.spec.local.path) if volume.spec.local else ""


def pinned_to(volume: PersistentVolume) -> tuple[str, str] | None:
    """The key and value by which the volume's affinity names one node, if it does."""
    pins = set()
    for term in (volume.spec.node_affinity or {}).get("required", {}).get("nodeSelectorTerms") or ():
        named = [
            (each["key"], each["values"][0])
            for part, key in (("matchFields", "metadata.name"), ("matchExpressions", HOSTNAME))
            for each in term.get(part) or ()
            if (each.get("key"), each.get("operator"), len(each.get("values") or ())) == (key, "In", 1)
        ]
        pins.add(named[0] if named else None)
    return pins.pop() if len(pins) == 1 else None


def expand_on_disk(volume: PersistentVolume, disks: Sequence[LocalDisk], size: int) -> Expanded:
    """`disks` are those that the volume may be on. One that is gone keeps the path that it last had."""
    active = [disk for disk in disks if disk.status.state == "Active"]
    if len(active) != 1:
        names = ", ".join(sorted(disk.metadata.name for disk in active or disks))
        raise Infeasible(
            f"its path leads to several LocalDisks: {names}."
            if active
            else f"the LocalDisk {names} is not Active."
        )
    name, status = active[0].metadata.name, active[0].status
    if path_of(volume) in status.partitions:
        raise Infeasible(f"it is a partition of the LocalDisk {name}, and the size of that is not known.")
    if status.capacity_bytes < size:
        has = format_quantity(status.capacity_bytes)
        raise Infeasible(f"the LocalDisk {name} has only {has}. Grow the disk, or lower the request.")
    # A pod sees a raw device's new size at once.
    return Expanded(size=size, node_resize=volume.spec.volume_mode != "Block")


def expand_directory(volume: PersistentVolume, usage: Usage | None, size: int) -> Expanded:
    """For a volume on no known disk. A `local` path can be a device, or a link to one, wherever it is."""
    path = path_of(volume)
    is_device = volume.spec.volume_mode == "Block" or (
        path.startswith("/dev/") and not path.startswith("/dev/shm/")
    )
    if is_device:
        raise Infeasible(
            "it is a device, and no LocalDisk of its node tells its size. Run the disk agent there."
        )
    if volume.spec.host_path or volume.metadata.annotations.get(DIRECTORY) == "true":
        return Expanded(size=size, note=_NO_QUOTA)
    if not (usage and usage.shared_filesystem):
        raise Infeasible(
            f"its path is not known to be a directory or a LocalDisk. If it is a directory, annotate the "
            f"PersistentVolume with {DIRECTORY}=true."
        )
    # A larger filesystem is also what a link to a large device shows, so vouch for no more than that.
    if usage.capacity_bytes and usage.capacity_bytes < size:
        raise Infeasible(f"the filesystem that holds it has only {format_quantity(usage.capacity_bytes)}.")
    return Expanded(size=size, note=_NO_QUOTA)
