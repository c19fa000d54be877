"""Declares the SMB controller, and what wakes it."""

from volumectl import Manager, Watch, changed, generation_changed
from volumectl.api.views import Namespace, PersistentVolumeClaim
from volumectl.controllers.smb._caches import (
    Caches,
    claims_of_deployment,
    claims_of_pod,
    claims_of_smb,
    smb_of,
)
from volumectl.controllers.smb._plan import NAME_LABEL
from volumectl.controllers.smb._reconcile import NAME, Reconciler
from volumectl.controllers.smb._views import ConfigMap, Deployment, Pod, Service
from volumectl.controllers.smb.types import SMB, SMBClass


def setup(manager: Manager, image: str | None) -> None:
    smbs, deployments = manager.informer(SMB), manager.informer(Deployment, labels=NAME_LABEL)
    # Unfiltered, so that it shares the node collector's watch.
    pods = manager.informer(Pod)
    caches = Caches(
        smbs=smbs,
        classes=manager.informer(SMBClass),
        namespaces=manager.informer(Namespace, metadata_only=True),
        claims=manager.informer(PersistentVolumeClaim),
        configs=manager.informer(ConfigMap, labels=NAME_LABEL),
        services=manager.informer(Service, labels=NAME_LABEL),
        deployments=deployments,
        smbs_by_claim=smbs.index(claims_of_smb),
        deployments_by_claim=deployments.index(claims_of_deployment),
        pods_by_claim=pods.index(claims_of_pod),
        pods_by_smb=pods.index(smb_of),
    )
    smbs_by_class = smbs.index(lambda smb: [smb.spec.class_name])
    manager.controller(
        smbs,
        name=NAME,
        predicate=changed(_all_but_messages),
        owns=[caches.configs, caches.services, deployments],
        watches=[
            Watch(smbs, caches.rivals_of, predicate=generation_changed),
            Watch(caches.classes, lambda each: smbs_by_class.keys(each.key.name)),
            Watch(
                caches.namespaces,
                lambda each: smbs.lister.list_keys(namespace=each.key.name),
                predicate=changed(lambda each: each.metadata.labels),
            ),
            Watch(caches.claims, lambda claim: caches.wanting([claim.key])),
            Watch(pods, lambda pod: [*smb_of(pod), *caches.wanting(claims_of_pod(pod))]),
            Watch(deployments, lambda each: caches.wanting(claims_of_deployment(each))),
        ],
    )(Reconciler(manager, caches, image).reconcile)


def _all_but_messages(smb: SMB) -> object:
    """A refusal can be worded anew each time, and its own report must not bring the next try."""
    conditions = [(each.type, each.status, each.reason) for each in smb.status.conditions]
    return smb.metadata.generation, smb.status.observed_generation, smb.status.shares, conditions
