"""Declares the PVC populator's three jobs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from volumectl import Manager, Permission, Watch, changed
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim
from volumectl.controllers.local_disk.types import LocalDisk
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.controllers.pvc_populator import _expansion, _growth, _statefulsets
from volumectl.controllers.pvc_populator._caches import Caches, paths_of
from volumectl.controllers.pvc_populator._claims import NAME, SWEEP, relevant_part
from volumectl.controllers.pvc_populator._expander import Expander


def setup(manager: Manager, *, expanders: Sequence[Expander] = (), collect_usage: bool = False) -> None:
    """Add the PVC populator to `manager`.

    A volume goes to the first of `expanders` that can expand it, and else to the built-in ones.
    `collect_usage` says that a node collector, here or elsewhere, collects usage. Without it, a claim that
    asks for automatic growth gets a Warning unless some claim has usage.
    """
    for each in expanders:
        if isinstance(each, type) or not (hasattr(each, "can_expand") and hasattr(each, "expand")):
            raise TypeError(f"an expander is an object with can_expand() and expand(), not {each!r}")
    caches = Caches(manager)
    expansion = _expansion.Reconciler(manager, caches, expanders)
    manager.controller(
        caches.claims,
        name=NAME,
        predicate=changed(relevant_part),
        period=SWEEP,
        sharded=True,
        watches=[
            Watch(caches.volumes, PersistentVolume.claim_keys, initial=False),
            Watch(caches.classes, lambda each: caches.unsettled_claims.keys(each.key)),
            Watch(caches.disks, lambda _: caches.unsettled_claims.keys(True), predicate=changed(_extent_of)),
            _on_usage(caches, _shared_filesystem_of),
        ],
        reads=[caches.whole_volumes, caches.nodes],
        min_interval=expansion.rest_of,
        permissions=[
            Permission(PersistentVolumeClaim, "patch", subresource="status"),
            Permission(PersistentVolume, "patch"),
        ],
    )(expansion.reconcile)
    growth = _growth.Reconciler(manager, caches, collect_usage)
    bearing_on_growth: list[Watch[Any]] = [
        _on_usage(caches, lambda each: each.status.usage),
        Watch(caches.classes, lambda each: caches.growing_by_class.keys(each.key)),
    ]
    controller = manager.controller(
        caches.claims,
        name=f"{NAME}.autoresize",
        predicate=changed(relevant_part),
        period=SWEEP,
        sharded=True,
        watches=bearing_on_growth,
        permissions=[Permission(PersistentVolumeClaim, "patch")],
    )(growth.reconcile)
    controller.gauges(caches.claims, _growth.GAUGES, watches=bearing_on_growth)(
        partial(_growth.describe, caches)
    )
    _statefulsets.setup(manager, caches)


def _on_usage(caches: Caches, part: Callable[[Runtime], object]) -> Watch[Runtime]:
    """A runtime with no such part, as every new one is, has nothing to say of its claim."""
    has_changed = changed(part)
    return Watch(
        caches.runtimes,
        lambda each: [each.key] if part(each) else [],
        predicate=lambda event: caches.has_seen_usage and has_changed(event),
        initial=False,
    )


def _extent_of(disk: LocalDisk) -> object:
    return disk.status.state, disk.status.capacity_bytes, disk.status.volume_name, paths_of(disk)


def _shared_filesystem_of(runtime: Runtime) -> object:
    usage = runtime.status.usage
    return (usage.capacity_bytes,) if usage and usage.shared_filesystem else None
