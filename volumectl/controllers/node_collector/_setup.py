"""Declares the node collector."""

from functools import partial

from volumectl import Controller, Manager, Permission, Watch, changed, controller_of
from volumectl.api.views import PersistentVolume
from volumectl.controllers.node_collector import _gauges, _usage
from volumectl.controllers.node_collector._caches import Caches
from volumectl.controllers.node_collector._mount_source import MountPoller, MountSource
from volumectl.controllers.node_collector._reconcile import NAME, Reconciler
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime

# A pass lists all of a claim's pods and nodes, so the more it has, the more changes share one pass.
_REST_FOR_EACH_POD = 0.0005


def setup(
    manager: Manager,
    *,
    mount_source: MountSource | None = None,
    poll_interval: float = 5.0,
    collect_usage: bool = False,
) -> None:
    """Add the node collector to `manager`.

    `mount_source` is asked every `poll_interval` seconds for more nodes that use each volume. While it
    fails, its last answer stands, across a restart too.

    `collect_usage` adds the controller `node-usage`, which asks the kubelets how full each volume is. Its
    role has `get nodes/proxy`. Without it, `status.usage` is removed.
    """
    if poll_interval <= 0:
        raise ValueError("poll_interval is a number of seconds above 0")
    caches = Caches(manager)
    poller = MountPoller(mount_source, poll_interval) if mount_source else None
    readings = _usage.Readings() if collect_usage else None
    reconciler = Reconciler(manager, caches, poller, readings, lambda key: controller.holds(key))
    controller: Controller = manager.controller(
        caches.claims,
        name=NAME,
        watches=[
            # By name, as a runtime that is not ours keeps its claim waiting until it is gone.
            Watch(caches.runtimes, predicate=reconciler.is_news),
            Watch(
                caches.pods,
                reconciler.note_change,
                predicate=changed(lambda pod: (pod.metadata.uid, pod.spec, pod.live, controller_of(pod))),
                initial=False,
            ),
            Watch(
                caches.volumes,
                PersistentVolume.claim_keys,
                predicate=changed(lambda it: it.spec.claim_ref),
                initial=False,
            ),
            Watch(
                caches.attachments,
                lambda each: caches.claims_on(each.spec.source.persistent_volume_name),
                initial=False,
            ),
            *(
                Watch(owners, caches.claims_under, predicate=changed(controller_of), initial=False)
                for owners in caches.followed.values()
            ),
        ],
        min_interval=lambda key: caches.pods_by_claim.count(key) * _REST_FOR_EACH_POD,
        permissions=[
            Permission(Runtime, "create", "patch", "delete"),
            Permission(Runtime, "patch", subresource="status"),
        ],
        # What is polled, and what the kubelets say, is known only to the leader.
        sharded=poller is None and readings is None,
    )(reconciler.reconcile)
    _gauges.declare(controller, caches, manager.namespaces)
    if poller:
        controller.add_task(partial(poller.run, controller, caches.claims_on))
    if readings is not None:
        _usage.setup(manager, caches, readings, wake=controller.enqueue)
