"""Declares the SMB controller, and what wakes it."""

from volumectl import Manager, Watch, changed, generation_changed
from volumectl.controllers.smb import _gauges
from volumectl.controllers.smb._caches import Caches, claims_of_deployment, claims_of_pod, smb_of
from volumectl.controllers.smb._plan import NAME_LABEL
from volumectl.controllers.smb._reconcile import NAME, Reconciler
from volumectl.controllers.smb.types import SMB


def setup(manager: Manager, image: str | None) -> None:
    caches = Caches(manager)
    controller = manager.controller(
        caches.smbs,
        name=NAME,
        predicate=changed(_all_but_messages),
        owns=[caches.configs, caches.services, caches.deployments],
        watches=[
            Watch(caches.smbs, caches.rivals_of, predicate=generation_changed),
            Watch(caches.classes, caches.concerned_by),
            Watch(
                caches.namespaces,
                lambda each: caches.smbs.lister.list_keys(namespace=each.key.name),
                predicate=changed(lambda each: each.metadata.labels),
            ),
            Watch(caches.claims, lambda claim: caches.wanting([claim.key]), initial=False),
            Watch(
                caches.pods,
                lambda pod: [*smb_of(pod), *caches.wanting(claims_of_pod(pod))],
                labels=NAME_LABEL,
            ),
            Watch(caches.deployments, lambda each: caches.wanting(claims_of_deployment(each))),
        ],
    )(Reconciler(manager, caches, image).reconcile)
    controller.gauges(caches.smbs, _gauges.GAUGES)(_gauges.describe)


def _all_but_messages(smb: SMB) -> object:
    """A refusal can be worded anew each time, and its own report must not bring the next try."""
    conditions = [(each.type, each.status, each.reason) for each in smb.status.conditions]
    return smb.metadata.generation, smb.status.observed_generation, smb.status.shares, conditions
