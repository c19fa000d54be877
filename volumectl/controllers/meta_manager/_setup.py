"""Declares the meta manager's controllers, and what wakes each."""

from collections.abc import Callable
from functools import partial
from typing import Any

from volumectl import Controller, Event, Key, Manager, Permission, Watch, changed
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim, Pod
from volumectl.controllers.meta_manager._caches import Caches
from volumectl.controllers.meta_manager._plan import plan_volume, unstamped
from volumectl.controllers.meta_manager._reconcile import NAME, Job, Reconciler
from volumectl.controllers.meta_manager._source import LabelSource
from volumectl.controllers.meta_manager._sync import PatchSyncer, Syncer
from volumectl.controllers.meta_manager.types import MetadataPolicy
from volumectl.workqueue import ExponentialLimiter

# They only wait for the source, so it takes this many hung calls before another pod's has to queue.
_SOURCE_WORKERS = 64
_STATUS_REST = 1.0
# A pass reads every pod of its claim. One that thousands share rests, or their churn would take a core.
_CROWD, _REST_FOR_EACH_POD = 100, 0.001


def setup(
    manager: Manager,
    *,
    label_source: LabelSource | None = None,
    poll_interval: float = 60.0,
    syncer: Syncer | None = None,
) -> None:
    """Add the meta manager to `manager`.

    `label_source` is asked for more labels to stamp on each pod that a policy selects: when the pod
    changes, and every `poll_interval` seconds. While it fails or returns None, its last answer stands,
    across a restart too. `syncer` replaces the step that writes, as `FakeSyncer` does in a test.
    """
    if not poll_interval > 0:
        raise ValueError("poll_interval is a number of seconds above 0")
    caches = Caches(manager)
    pods, claims, volumes = caches.pods, caches.claims, caches.volumes
    controllers: dict[Job, Controller] = {}
    reconciler = Reconciler(manager, caches, syncer or PatchSyncer(manager.client), controllers)
    declare = partial(manager.controller, reads=[caches.policies, caches.namespaces, pods, claims, volumes])

    def on_change_of(what: Callable[[Any], object]) -> Callable[[Event[Any]], bool]:
        """With no policy an event is not even decoded. The first policy's survey makes up for it."""
        has_changed = changed(what)
        return lambda event: bool(caches.policy_set.valid) and has_changed(event)

    def rest_of(claim: Key) -> float:
        return users * _REST_FOR_EACH_POD if (users := caches.pods_by_claim.count(claim)) > _CROWD else 0

    controllers["claims"] = declare(
        claims,
        name=NAME,
        predicate=on_change_of(_what_claims_give),
        watches=[
            Watch(pods, caches.claims_if_selected, predicate=on_change_of(_what_pods_give)),
            Watch(volumes, PersistentVolume.claim_keys, predicate=on_change_of(_what_volumes_give)),
        ],
        min_interval=rest_of,
        permissions=[
            # Policies are read through a looser view, so only this makes the CRD one of the manager's.
            Permission(MetadataPolicy, "get"),
            Permission(PersistentVolumeClaim, "patch"),
            Permission(PersistentVolume, "patch"),
        ],
    )(reconciler.reconcile_claim)
    controllers["claims"].add_task(reconciler.survey.run)
    declare(volumes, name=f"{NAME}.volume", predicate=lambda event: bool(plan_volume(event.object)))(
        reconciler.reconcile_volume
    )
    controllers["pods"] = declare(
        pods,
        name=f"{NAME}.pod",
        predicate=on_change_of(_what_pods_give),
        permissions=[Permission(Pod, "patch")],
    )(reconciler.reconcile_pod)
    if label_source:
        controllers["source"] = declare(
            pods,
            name=f"{NAME}.source",
            predicate=on_change_of(_what_the_source_sees),
            workers=_SOURCE_WORKERS,
            limiter=ExponentialLimiter(base=min(1.0, poll_interval), maximum=poll_interval),
        )(partial(reconciler.ask_source, label_source, poll_interval))
    # Managers that split a cluster by namespace each see a part, and would fight over the counts.
    if not manager.namespaces:
        controllers["policies"] = declare(
            caches.policies,
            name=f"{NAME}.policy",
            min_interval=_STATUS_REST,
            permissions=[Permission(MetadataPolicy, "patch", subresource="status")],
        )(reconciler.reconcile_policy)


def _what_claims_give(claim: PersistentVolumeClaim) -> object:
    metadata = claim.metadata
    return metadata.labels, metadata.annotations, metadata.owner_references, claim.spec.volume_name


def _what_volumes_give(volume: PersistentVolume) -> object:
    return volume.metadata.labels, volume.metadata.annotations, volume.spec.claim_ref


def _what_pods_give(pod: Pod) -> object:
    return pod.metadata.labels, pod.metadata.annotations, pod.live


def _what_the_source_sees(pod: Pod) -> object:
    return _what_pods_give(unstamped(pod)), pod.spec.node_name, pod.status.phase
