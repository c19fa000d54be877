"""What is behind a `Manager`: its settings, its declarations, and its one run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector

from volumectl.api import Key
from volumectl.client import ConfigError
from volumectl.informers import Informer
from volumectl.reconcile.internal import Place
from volumectl.runtime._connection import Access, Connection
from volumectl.runtime._declaration import Declaration
from volumectl.runtime._lifecycle import Lifecycle
from volumectl.runtime._manifests import require_converters
from volumectl.runtime._plan import Plan
from volumectl.runtime._settings import Settings, require_name
from volumectl.webhooks.internal import Converters, Hook


class Operator:
    def __init__(self, name: str, settings: Settings) -> None:
        require_name(name, "manager name")
        self.name, self.settings = name, settings
        self.cluster, self.registry = Connection(name), CollectorRegistry()
        self.connections = [self.cluster]
        ProcessCollector(registry=self.registry)
        self.lifecycle: Lifecycle | None = None
        self._controllers: list[Declaration] = []
        self._hooks: list[Hook] = []
        self._converters = Converters()

    def configure(self, **changes: Any) -> None:
        """Put new settings in place of the old, as flags do."""
        self._require_not_started("a manager runs only once: make a new one")
        self.settings = replace(self.settings, **changes)

    def connect(self, name: str, access: Access) -> Connection:
        self._require_not_started("declare clusters before the manager starts")
        require_name(name, "cluster name")
        if any(each.name == name for each in self.connections):
            raise ValueError(f"there is a cluster named {name} already")
        # The default would be the manager's own cluster.
        if access.kubeconfig in (None, "") and not access.context:
            raise ConfigError(f"the cluster {name} needs a kubeconfig or a context")
        namespaces = replace(self.settings, namespaces=access.namespaces).namespaces
        self.connections.append(Connection(self.name, name, access._replace(namespaces=namespaces)))
        return self.connections[-1]

    def place_of(self, informer: Informer[Any]) -> Place:
        for each in self.connections:
            if informer in each.factory.internal.informers:
                return Place(each.name, each.client)
        raise ValueError("a controller's informers must come from this manager's informer(), or a cluster's")

    def declare(self, controller: Declaration) -> None:
        self._require_not_started("declare controllers before the manager starts")
        require_name(controller.name, "controller name", dots=True)
        if any(other.name == controller.name for other in self._controllers):
            raise ValueError(f"there is a controller named {controller.name} already: pass name=")
        for other in self._controllers:
            if shared := {controller.name, *controller.formerly} & {other.name, *other.formerly}:
                raise ValueError(
                    f"{controller.name} and {other.name} cannot both have the fields of {min(shared)}"
                )
        if unknown := {each.cluster for each in controller.rights} - {each.name for each in self.connections}:
            raise ValueError(f"a Permission names the cluster {min(unknown)}, which is not declared")
        for informer in controller.informers:
            self.place_of(informer)
        self._controllers.append(controller)

    def add_hook(self, hook: Hook) -> None:
        self._require_not_started("declare webhooks before the manager starts")
        require_name(hook.name, f"{hook.role} name", dots=True)
        if any(other.path == hook.path for other in self._hooks):
            raise ValueError(f"there is a {hook.role} named {hook.name} already: pass name=")
        self._hooks.append(hook)

    def add_converter(self, source: type, target: type, function: Callable[[Any], object]) -> None:
        self._require_not_started("declare converters before the manager starts")
        self._converters.add(source, target, function)

    def holds(self, controller: Declaration, key: Key) -> bool:
        return self.lifecycle is not None and self.lifecycle.holds(controller, key)

    def plan(self) -> Plan:
        return Plan.of(
            self.name, self.settings, self._controllers, self.connections, self._hooks, self._converters
        )

    async def start(self) -> None:
        self._require_not_started("a manager runs only once: make a new one")
        require_converters(plan := self.plan(), self.cluster)
        self.lifecycle = Lifecycle(plan, self.connections, self.registry)
        await self.lifecycle.start()

    async def stop(self) -> None:
        assert self.lifecycle
        await self.lifecycle.stop()
        if lost := self.lifecycle.tenure.lost:
            raise lost

    def _require_not_started(self, remedy: str) -> None:
        if self.lifecycle:
            raise RuntimeError(remedy)
