"""The series of each disk and each pool."""

from collections.abc import Iterator
from functools import partial

from volumectl import Controller, Key, Watch, changed, find_condition
from volumectl.controllers.local_disk._caches import Caches
from volumectl.controllers.local_disk._states import phase_of, pool_name
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskPool

Sample = tuple[str, dict[str, str], float | None]

_DISKS = {
    "volumectl_disk_info": "1, with what the disk is and what it serves.",
    "volumectl_disk_phase": "1, with the phase that `volumectl disks` shows.",
    "volumectl_disk_health": "1, with what smartctl says.",
    "volumectl_disk_capacity_bytes": "The size of the device.",
    "volumectl_disk_released_since_timestamp_seconds": "Since when it has kept the data of a deleted claim.",
}
_POOLS = {
    "volumectl_pool_ready": "1 while the pool's condition Ready is True, else 0.",
    "volumectl_pool_disks": "The pool's disks in each state.",
    "volumectl_pool_bytes": "Their size.",
}


def declare_for_disks(controller: Controller, caches: Caches) -> None:
    comes_or_goes = changed(lambda _: None)
    nodes = Watch(caches.nodes, lambda node: caches.disks_on(node.metadata.name), predicate=comes_or_goes)
    controller.gauges(caches.disks, _DISKS, watches=[nodes])(partial(_of_disk, caches))


def declare_for_pools(controller: Controller, caches: Caches) -> None:
    controller.gauges(caches.pools.informer, _POOLS)(_of_pool)


def _of_disk(caches: Caches, disk: LocalDisk) -> Iterator[Sample]:
    status, node = disk.status, {"node": disk.spec.node_name}
    if not caches.serves(disk.spec.node_name):
        return
    # No agent is left to report the disks of a node that is gone.
    phase = phase_of(disk) if caches.nodes.lister.get(Key("", disk.spec.node_name)) else "Missing"
    info = {
        "device": status.device_path,
        "type": status.type or "",
        "model": status.model,
        "serial": status.serial,
        "localdiskpool": pool_name(status.holder),
        "persistentvolume": status.volume_name,
    }
    yield "volumectl_disk_info", node | info, 1
    yield "volumectl_disk_phase", node | {"phase": phase}, 1
    yield "volumectl_disk_health", node | {"health": status.health or "Unknown"}, 1
    yield "volumectl_disk_capacity_bytes", node, status.capacity_bytes
    if phase == "Released" and (user := status.last_user) and user.released_at:
        former = {"persistentvolume": user.volume_name, "claim_namespace": user.namespace, "name": user.name}
        yield "volumectl_disk_released_since_timestamp_seconds", node | former, user.released_at.timestamp()


def _of_pool(pool: LocalDiskPool) -> Iterator[Sample]:
    ready = find_condition(pool.status.conditions, "Ready")
    yield "volumectl_pool_ready", {}, ready is not None and ready.status == "True"
    for state in ("free", "bound", "released", "failed", "pending"):
        if count := getattr(pool.status, state):
            yield "volumectl_pool_disks", {"state": state}, count.disks
            yield "volumectl_pool_bytes", {"state": state}, count.bytes
