"""One run of a manager: which parts it has, in which order, and what they report."""

from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack

from prometheus_client import CollectorRegistry, generate_latest

from volumectl.api import Key
from volumectl.client.internal import WriteScope
from volumectl.runtime._connection import Caches, Connection, OpenClient
from volumectl.runtime._controller_run import ControllerRun
from volumectl.runtime._declaration import Declaration
from volumectl.runtime._deployment import WEBHOOKS_READY
from volumectl.runtime._endpoints import Endpoints
from volumectl.runtime._metrics import LoopLag, ManagerMetrics, Statistics
from volumectl.runtime._plan import Plan
from volumectl.runtime._runnables import Runnable, start_in_order
from volumectl.runtime._sharing import Sharing
from volumectl.runtime._tenure import Leadership, Tenure
from volumectl.runtime._webhooks import WebhookRun


class Lifecycle:
    def __init__(self, plan: Plan, clusters: Sequence[Connection], registry: CollectorRegistry) -> None:
        settings = plan.settings
        sessions: dict[object, str] = {each.client.internal: each.name for each in clusters}
        self.tenure = _tenure_for(plan)
        self.webhooks = WebhookRun(plan)
        checks = {"/healthz": self.health_problems, "/readyz": self.readiness_problems}
        self.endpoints = Endpoints(
            settings, self._exposition, checks | {WEBHOOKS_READY: self._webhook_problems}
        )

        def scope_of(controller: Declaration) -> WriteScope:
            own, *former = (f"{plan.name}/{name}" for name in (controller.name, *controller.formerly))
            siblings = plan.field_managers - {own, *former}
            return WriteScope(self.tenure.guard, sessions, own, formerly=tuple(former), siblings=siblings)

        self._runs = {
            each: ControllerRun(each, self.tenure, scope_of(each), plan) for each in plan.controllers
        }
        self._clusters, self._lag = clusters, LoopLag()
        # They stop in reverse: the work ends, then webhooks and caches; Events are flushed; the Lease goes.
        self._groups: list[list[Runnable]] = [
            [OpenClient(each, settings, self.tenure.guard) for each in clusters],
            [self.endpoints, self._lag],
            [self.tenure],
            [each.events for each in clusters],
            [Caches(each, settings, plan.informers_in(each.name)) for each in clusters],
            [self.webhooks],
            [*self._runs.values()],
        ]
        self._state, self._stack = "starting", AsyncExitStack()
        self._registry = registry
        registry.register(ManagerMetrics(self.statistics))

    @property
    def is_leader(self) -> bool:
        return self.tenure.leads and (self._state != "stopping" or bool(self.tenure.leases()))

    def holds(self, controller: Declaration, key: Key) -> bool:
        return controller in self._runs and self._runs[controller].holds(key)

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
        found = [line for each in self._clusters for line in each.problems()]
        found += [*self.webhooks.problems(), *self.tenure.problems(), *self.health_problems()]
        return list(dict.fromkeys(found))

    def _webhook_problems(self) -> list[str]:
        return [*self.webhooks.why_no_calls()] if self._state == "running" else self.readiness_problems()

    def health_problems(self) -> list[str]:
        found = [line for each in self._clusters for line in each.failures()]
        found += [*self.tenure.failures(), *self._lag.failures(), *self.webhooks.failures()]
        found += [line for each in self._runs.values() for line in each.failures()]
        return [*found, str(self.tenure.lost)] if self.tenure.lost else found

    def statistics(self) -> Statistics:
        return Statistics(
            controllers=[each.statistics() for each in self._runs.values()],
            caches=[cache for each in self._clusters for cache in each.statistics()],
            requests=sum(
                (each.client.internal.statistics() for each in self._clusters), self.tenure.requests()
            ),
            leases=self.tenure.leases(),
            members=self.tenure.members(),
            webhooks=self.webhooks.statistics(),
            loop_lag=self._lag.statistics(),
        )

    def _exposition(self) -> Iterator[bytes]:
        yield generate_latest(self._registry)
        for controller in self._runs.values():
            yield from (text.encode(errors="replace") for text in controller.series())


def _tenure_for(plan: Plan) -> Tenure:
    if plan.settings.share_keys and any(each.sharded for each in plan.controllers):
        return Sharing(plan)
    return Leadership(plan) if plan.settings.leader_elect else Tenure()
