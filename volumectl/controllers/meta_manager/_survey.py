"""Looks at everything once for each change of a policy. In between, events keep the counts."""

import asyncio
from collections.abc import Awaitable, Callable

from volumectl import Event, Key, changed, generation_changed
from volumectl.api.views import Namespace
from volumectl.controllers.meta_manager._caches import Caches, in_slices
from volumectl.controllers.meta_manager._policies import PolicySet
from volumectl.controllers.meta_manager._status import Kind, Tally
from volumectl.controllers.meta_manager._views import StoredPolicy

_labels_changed: Callable[[Event[Namespace]], bool] = changed(lambda namespace: namespace.metadata.labels)


class Survey:
    def __init__(
        self,
        caches: Caches,
        tally: Tally,
        visit: Callable[[Kind, Key], Awaitable[None]],
        on_counted: Callable[[str], None],
    ) -> None:
        self._caches, self._tally, self._visit, self._on_counted = caches, tally, visit, on_counted
        self.counted: PolicySet | None = None
        """The policies of the last whole survey."""
        # Namespaces, and None for all of them. Changes that come during a survey share the next one.
        self._due: set[str | None] = {None}
        self._wake = asyncio.Event()
        caches.policies.add_event_handler(
            on_add=self._on_policy, on_update=self._on_policy, on_delete=self._on_policy
        )
        caches.namespaces.add_event_handler(on_add=self._on_namespace, on_update=self._on_namespace)

    async def run(self) -> None:
        while True:
            while self._due:
                if None in self._due:
                    self._due = {None}
                namespace = self._due.pop()
                try:
                    await self._go_through(namespace)
                except BaseException:
                    self._due.add(namespace)
                    raise
            self._wake.clear()
            await self._wake.wait()

    async def _go_through(self, namespace: str | None) -> None:
        policies = self._caches.policy_set
        await self._visit_all("pods", namespace)
        await self._visit_all("claims", namespace)
        if namespace is None:
            self.counted = policies
            for name in (*policies.valid, *policies.broken):
                self._on_counted(name)

    async def _visit_all(self, kind: Kind, namespace: str | None) -> None:
        # What was counted before is visited too: while there was no policy, its deletion went unheeded.
        keys = set(self._tally.keys(kind) if namespace is None else ())
        if self._caches.policy_set.valid:
            informer = self._caches.pods if kind == "pods" else self._caches.claims
            keys.update(informer.lister.list_keys(namespace=namespace))
        async for key in in_slices(keys):
            await self._visit(kind, key)

    def _on_policy(self, event: Event[StoredPolicy]) -> None:
        if generation_changed(event):
            self._caches.note_policy_change()
            self._ask_for(None)

    def _on_namespace(self, event: Event[Namespace]) -> None:
        # With a whole survey due, the policies may not even have synced.
        if None not in self._due and self._caches.policy_set.selects_namespaces and _labels_changed(event):
            self._ask_for(event.key.name)

    def _ask_for(self, namespace: str | None) -> None:
        self._due.add(namespace)
        self._wake.set()
