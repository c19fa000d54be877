"""What is wrong with a claim whatever its phase: a resize that failed, or a dead disk beneath it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from volumectl import ObjectMeta
from volumectl.api.views import Node, PersistentVolume, PersistentVolumeClaim
from volumectl.controllers.local_disk.internal import fault, names_disk, phase_of
from volumectl.controllers.local_disk.types import LocalDisk, published_disk
from volumectl.controllers.pvc_populator.internal import resize_failure


class Problem(NamedTuple):
    reason: str
    message: str


def resize_problem(claim: PersistentVolumeClaim) -> Problem | None:
    return Problem("ResizeFailed", cause) if (cause := resize_failure(claim)) else None


class DeadDisks:
    """Finds the volumes on the disks that `volumectl disks` calls Failed or Missing."""

    def __init__(self, disks: Sequence[LocalDisk], nodes: Iterable[Node] | None) -> None:
        """`nodes` is None if they cannot be read."""
        self._nodes = None if nodes is None else {each.metadata.name: each for each in nodes}
        self._dead: list[tuple[LocalDisk, Problem]] = []
        self._sound: dict[str, list[LocalDisk]] = defaultdict(list)
        for disk in disks:
            if problem := self._problem(disk):
                self._dead.append((disk, problem))
            else:
                self._sound[disk.spec.node_name].append(disk)

    def __bool__(self) -> bool:
        return bool(self._dead)

    def by_volume(self, volumes: Iterable[PersistentVolume]) -> dict[str, Problem]:
        """A disk names the volume that was published of it. `volumes` is searched for any other."""
        found = {disk.status.volume_name: problem for disk, problem in self._dead if disk.status.volume_name}
        for volume in (each for each in volumes if each.spec.local or each.spec.host_path):
            if problem := next((problem for disk, problem in self._dead if self._is_on(volume, disk)), None):
                found[volume.metadata.name] = problem
        return found

    def _problem(self, disk: LocalDisk) -> Problem | None:
        name, node = disk.metadata.name, disk.spec.node_name
        if self._nodes is not None and node not in self._nodes:
            return Problem("DiskMissing", f"LocalDisk {name}: its node {node} is gone")
        phase = phase_of(disk)
        return (
            Problem(f"Disk{phase}", f"LocalDisk {name}: {fault(disk)}")
            if phase in ("Failed", "Missing")
            else None
        )

    def _is_on(self, volume: PersistentVolume, disk: LocalDisk) -> bool:
        if published := published_disk(volume):
            return published == disk.metadata.name
        name = disk.spec.node_name
        # Without a node, /dev/sdb would stand for that of every node.
        node = (self._nodes or {}).get(name) or Node(
            metadata=ObjectMeta(labels={"kubernetes.io/hostname": name})
        )
        # A disk that was pulled keeps its last path, which its replacement may have by now.
        return names_disk(volume, disk, node) and not any(
            names_disk(volume, other, node) for other in self._sound[name]
        )
