"""What is behind a `Manager`: its settings, its declarations, and its one run."""

from dataclasses import replace
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector

from volumectl.runtime._cluster import Cluster
from volumectl.runtime._declaration import Declaration
from volumectl.runtime._lifecycle import Lifecycle
from volumectl.runtime._plan import Plan
from volumectl.runtime._recorder import EventRecorder
from volumectl.runtime._settings import Settings, require_name


class Operator:
    def __init__(self, name: str, settings: Settings) -> None:
        require_name(name, "manager name")
        self.name, self.settings = name, settings
        self.cluster, self.registry = Cluster(name), CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.lifecycle: Lifecycle | None = None
        self._controllers: list[Declaration] = []
        self._recorders: list[str] = []

    def configure(self, **changes: Any) -> None:
        """Put new settings in place of the old, as flags do."""
        self._require_not_started("a manager runs only once: make a new one")
        self.settings = replace(self.settings, **changes)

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
        if not set(controller.informers) <= set(self.cluster.factory.internal.informers):
            raise ValueError(f"the informers of {controller.name} must come from this manager's informer()")
        self._controllers.append(controller)

    def recorder(self, controller: str | None) -> EventRecorder:
        self._recorders.append(controller or "")
        return EventRecorder(self.cluster.events, f"{self.name}/{controller}" if controller else self.name)

    def plan(self) -> Plan:
        informers = self.cluster.factory.internal.informers
        return Plan.of(self.name, self.settings, self._controllers, informers, self._recorders)

    async def start(self) -> None:
        self._require_not_started("a manager runs only once: make a new one")
        self.lifecycle = Lifecycle(self.plan(), self.cluster, self.registry)
        await self.lifecycle.start()

    async def stop(self) -> None:
        assert self.lifecycle
        await self.lifecycle.stop()
        if lost := self.lifecycle.tenure.lost:
            raise lost

    def _require_not_started(self, remedy: str) -> None:
        if self.lifecycle:
            raise RuntimeError(remedy)
