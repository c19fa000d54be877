"""One run of a manager: which parts it has, in which order, and what they report."""

from contextlib import AsyncExitStack

from prometheus_client import CollectorRegistry

from volumectl.client.internal import WriteScope
from volumectl.runtime._cluster import Caches, Cluster, Connection
from volumectl.runtime._controller_run import ControllerRun
from volumectl.runtime._declaration import Declaration
from volumectl.runtime._endpoints import Endpoints
from volumectl.runtime._metrics import LoopLag, ManagerMetrics, Statistics
from volumectl.runtime._plan import Plan
from volumectl.runtime._runnables import Runnable, start_in_order
from volumectl.runtime._tenure import Leadership, Tenure


class Lifecycle:
    def __init__(self, plan: Plan, cluster: Cluster, registry: CollectorRegistry) -> None:
        settings, session = plan.settings, cluster.client.internal
        self.tenure = (
            Leadership(settings, plan.name, plan.lease_name, at_once=not plan.controllers)
            if settings.leader_elect
            else Tenure()
        )
        self.endpoints = Endpoints(settings, registry, self.health_problems, self.readiness_problems)
        shared = [informer.internal.cache for informer in plan.unclaimed]

        def scope_of(controller: Declaration) -> WriteScope:
            own, *former = (f"{plan.name}/{name}" for name in (controller.name, *controller.formerly))
            siblings = plan.field_managers - {own, *former}
            return WriteScope(self.tenure.guard, session, own, formerly=tuple(former), siblings=siblings)

        self._controllers = [
            ControllerRun(each, self.tenure, scope_of(each), shared, settings.workers)
            for each in plan.controllers
        ]
        self._cluster, self._lag = cluster, LoopLag()
        # They stop in reverse: the work ends, then the caches; Events are flushed; the Lease is released.
        self._groups: list[list[Runnable]] = [
            [Connection(cluster, settings, self.tenure.guard)],
            [self.endpoints, self._lag],
            [self.tenure],
            [cluster.events],
            [Caches(cluster, plan.informers, settings.namespaces)],
            [*self._controllers],
        ]
        self._state, self._stack = "starting", AsyncExitStack()
        registry.register(ManagerMetrics(self.statistics))

    @property
    def is_leader(self) -> bool:
        return self.tenure.leads and (self._state != "stopping" or bool(self.tenure.leases()))

    async def start(self) -> None:
        self._stack = await start_in_order(self._groups)
        self._state = "running"

    async def stop(self) -> None:
        self._state = "stopping"
        await self._stack.aclose()

    def readiness_problems(self) -> list[str]:
        if self._state != "running":
            return [f"the manager is {self._state}"]
        if self.tenure.lost:
            return ["the manager is no longer the leader"]
        found = [*self._cluster.factory.problems(), *self.tenure.problems(), *self.health_problems()]
        return list(dict.fromkeys(found))

    def health_problems(self) -> list[str]:
        found = [*self._cluster.factory.internal.failures(), *self._cluster.events.failures()]
        found += [*self.tenure.failures(), *self._lag.failures()]
        found += [line for each in self._controllers for line in each.failures()]
        return [*found, str(self.tenure.lost)] if self.tenure.lost else found

    def statistics(self) -> Statistics:
        return Statistics(
            controllers=[each.statistics() for each in self._controllers],
            caches=self._cluster.factory.internal.statistics(),
            requests=self._cluster.client.internal.statistics() + self.tenure.requests(),
            leases=self.tenure.leases(),
            loop_lag=self._lag.statistics(),
        )
