"""An operator whose wishes a test sets, on the real server."""

import contextlib
from dataclasses import dataclass, field
from typing import Any

import pytest

from tests.support.managers import metric, settled
from tests.support.widgets import Widget
from volumectl import Error, Key, Manager, ObjectMeta, Unstructured
from volumectl.testing import eventually

KINDS = [("v1", "ConfigMap"), ("v1", "Secret"), ("v1", "Service"), ("apps/v1", "Deployment")]
KINDS += [("apps/v1", "StatefulSet"), ("rbac.authorization.k8s.io/v1", "ClusterRole")]


@dataclass
class Family:
    client: Any
    run_manager: Any
    owner: Widget
    wanted: list = field(default_factory=list)
    live: list = field(default_factory=list)
    errors: list = field(default_factory=list)
    passes: int = 0
    manager: Any = None
    controller: Any = None

    def child(self, kind, name="child", metadata=None, **content):
        api_version = next(version for version, each in KINDS if each == kind)
        labels = {"family": self.owner.metadata.namespace}
        metadata = {"name": name, "labels": labels, **(metadata or {})}
        return Unstructured.of(api_version, kind)(metadata=metadata, **content)

    async def get(self, child):
        key = Key.of(child)
        home = "" if type(child).__name__ == "ClusterRole" else self.owner.metadata.namespace
        return await self.client.get(type(child), Key(key.namespace or home, key.name))

    @contextlib.asynccontextmanager
    async def running(self, work=None, *, name="family", formerly=(), **options):
        self.manager = manager = Manager("toolkit")
        namespace = self.owner.metadata.namespace
        owners = manager.informer(Widget, namespace=namespace)
        owns = [manager.informer(Unstructured.of(*each), labels={"family": namespace}) for each in KINDS]

        @manager.controller(owners, name=name, owns=owns, formerly=formerly)
        async def reconcile(key):
            try:
                if (owner := owners.lister.get(key)) and work:
                    await work(manager, owner)
                elif owner:
                    self.live = await manager.sync_children(owner, self.wanted, **options)
            except (Error, ValueError, TypeError) as error:
                self.errors.append(error)
                if not getattr(error, "is_refusal", True):
                    raise
            finally:
                self.passes += 1

        self.controller = reconcile
        async with self.run_manager(manager):
            await self.at_rest()
            yield manager

    async def at_rest(self):
        await self._pass()
        await settled(self.manager, quiet=0.2)

    async def want(self, *children):
        self.wanted = list(children)
        await self.at_rest()

    async def is_silent(self):
        """Whether a pass sends no request. Watches are renewed at any time, so it gets a few tries."""
        for _ in range(3):
            before = metric(self.manager, "rest_client_requests_total")
            await self._pass()
            if metric(self.manager, "rest_client_requests_total") == before:
                return True
        return False

    async def _pass(self):
        await eventually(lambda: not metric(self.manager, "controller_runtime_active_workers"))
        before = self.passes
        self.controller.enqueue(self.owner.key)
        await eventually(lambda: self.passes > before, timeout=60)


@pytest.fixture
async def family(widgets, kube_client, kube_namespace, run_manager):
    owner = await kube_client.create(Widget(metadata=ObjectMeta(namespace=kube_namespace, name="owner")))
    return Family(kube_client, run_manager, owner)
