"""Declares the two lanes that read kubelets."""

from collections.abc import Callable

from volumectl import AddEvent, Event, Key, Manager, Permission, UpdateEvent, Watch
from volumectl.api.views import Node, PersistentVolumeClaim, Pod
from volumectl.controllers.node_collector._caches import Caches
from volumectl.controllers.node_collector._usage import _reconcile
from volumectl.workqueue import ExponentialLimiter

# Not `node-collector.usage`: `get nodes/proxy` can run commands in pods, and so gets a role of its own.
NAME = "node-usage"
WORKERS_IN_EACH_LANE = 16
_LONGEST_BACKOFF = 120.0


def setup(
    manager: Manager, caches: Caches, readings: _reconcile.Readings, wake: Callable[[Key], None]
) -> None:
    """`wake` is called for a claim that has a sample worth writing."""
    nodes = manager.informer(Node, metadata_only=True)
    reader = _reconcile.Reconciler(
        client=manager.client,
        caches=caches,
        nodes=nodes,
        pods_by_node=caches.pods.index(_reconcile.mounting_node),
        readings=readings,
        wake_claim=wake,
        wake_lane=lambda node, slow: (slow_lane if slow else quick_lane).enqueue(node),
    )
    quick_lane = manager.controller(
        nodes,
        name=NAME,
        predicate=lambda event: not isinstance(event, UpdateEvent),
        watches=[
            Watch(caches.pods, reader.stir, predicate=_is_start),
            Watch(caches.claims, reader.note_resize, predicate=_is_resize),
        ],
        reads=[caches.volumes],
        workers=WORKERS_IN_EACH_LANE,
        min_interval=_reconcile.SHORTEST_INTERVAL,
        permissions=[Permission(Node, "get", subresource="proxy")],
    )(reader.read_quickly)
    slow_lane = manager.controller(
        nodes,
        name=f"{NAME}.slow",
        predicate=lambda event: False,
        reads=[caches.pods, caches.claims, caches.volumes],
        workers=WORKERS_IN_EACH_LANE,
        limiter=ExponentialLimiter(base=_reconcile.SHORTEST_INTERVAL, maximum=_LONGEST_BACKOFF),
    )(reader.read_patiently)
    slow_lane.add_task(reader.end_reads_at_the_stop)


def _is_start(event: Event[Pod]) -> bool:
    if isinstance(event, UpdateEvent):
        old, new = event.old, event.object
        return bool((old.spec.node_name, old.status.phase) != (new.spec.node_name, new.status.phase))
    # The nodes' own first events cover the pods that were there before.
    return isinstance(event, AddEvent) and not event.initial


def _is_resize(event: Event[PersistentVolumeClaim]) -> bool:
    if not isinstance(event, UpdateEvent):
        return False
    # The first capacity comes with the binding.
    return bool(event.old.status.capacity) and _resize_state(event.old) != _resize_state(event.object)


def _resize_state(claim: PersistentVolumeClaim) -> object:
    steps = {condition.type for condition in claim.status.conditions if "Resiz" in condition.type}
    return claim.status.capacity, claim.status.allocated_resource_statuses, steps
