"""What the meta manager reads, and how it reads much of it without keeping the event loop."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

from volumectl import Key, Manager
from volumectl.api.views import Namespace, PersistentVolume, PersistentVolumeClaim, Pod
from volumectl.controllers.meta_manager._plan import Plan, Scope, plan_claim, plan_pod, user_of
from volumectl.controllers.meta_manager._policies import PolicySet
from volumectl.controllers.meta_manager._source import Answers
from volumectl.controllers.meta_manager._views import StoredPolicy

logger = logging.getLogger("volumectl.meta_manager")

T = TypeVar("T")

# Seconds of work after which other tasks get a turn.
_SLICE = 0.005


class Caches:
    def __init__(self, manager: Manager) -> None:
        self.policies = manager.informer(StoredPolicy)
        self.namespaces = manager.informer(Namespace)
        self.claims = manager.informer(PersistentVolumeClaim)
        self.volumes = manager.informer(PersistentVolume)
        self.pods = manager.informer(Pod)
        self.pods_by_claim = self.pods.index(Pod.claim_keys)
        self.answers = Answers()
        self._parsed, self._outdated = PolicySet([]), True

    @property
    def policy_set(self) -> PolicySet:
        """The policies, parsed once for each change."""
        if self._outdated:
            old, self._parsed, self._outdated = self._parsed, PolicySet(self.policies.lister.list()), False
            for name, problem in self._parsed.broken.items() - old.broken.items():
                logger.warning("the MetadataPolicy %s is invalid, and is left out: %s", name, problem)
        return self._parsed

    def note_policy_change(self) -> None:
        self._outdated = True

    def scope(self, namespace: str) -> Scope:
        policies = self.policy_set
        found = self.namespaces.lister.get(Key("", namespace)) if policies.selects_namespaces else None
        return Scope(policies, found.metadata.labels if found else None)

    def claims_if_selected(self, pod: Pod) -> list[Key]:
        return pod.claim_keys() if self.scope(pod.metadata.namespace).selecting(pod) else []

    def plan_pod(self, key: Key) -> tuple[Pod | None, Plan]:
        pod = self.pods.lister.get(key)
        return pod, plan_pod(self.scope(key.namespace), pod, self.answers.of(pod)) if pod else Plan()

    async def plan_claim(self, key: Key) -> tuple[PersistentVolumeClaim | None, Plan]:
        while claim := self.claims.lister.get(key):
            scope, users = self.scope(key.namespace), []
            async for pod_key in in_slices(self.pods_by_claim.keys(key) if scope.policies.valid else ()):
                pod = self.pods.lister.get(pod_key)
                if pod and (user := user_of(scope, claim, pod, self.answers.of(pod))):
                    users.append(user)
            # The loop may have run meanwhile. A changed pod brings another pass, but these would not.
            now = self.claims.lister.get(key)
            if now and now.metadata.uid == claim.metadata.uid and scope == self.scope(key.namespace):
                volume = self.volumes.lister.get(Key("", now.spec.volume_name))
                return now, plan_claim(scope, now, users, volume)
        return None, Plan()


async def in_slices(items: Iterable[T]) -> AsyncIterator[T]:
    now = asyncio.get_running_loop().time
    started = now()
    for item in items:
        yield item
        if now() - started > _SLICE:
            await asyncio.sleep(0)
            started = now()
