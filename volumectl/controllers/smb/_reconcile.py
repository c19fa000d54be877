"""Keeps a Samba server for each SMB."""

import logging
from dataclasses import replace
from functools import partial

from volumectl import Error, Invalid, Key, Manager, find_condition, on_refusal
from volumectl.controllers.smb._caches import Caches, claims_of_deployment
from volumectl.controllers.smb._plan import Plan, Problem, lost_to_older, plan_for
from volumectl.controllers.smb._status import AWAITING_ADDRESS, READY, STARTING, problem_of, wanted_status
from volumectl.controllers.smb._views import Server
from volumectl.controllers.smb._workload import children
from volumectl.controllers.smb.types import SMB

logger = logging.getLogger("volumectl.smb")

NAME = "smb"


class Reconciler:
    def __init__(self, manager: Manager, caches: Caches, image: str | None) -> None:
        self._manager, self._client, self._events = manager, manager.client, manager.event_recorder(NAME)
        self._caches, self._image = caches, image

    async def reconcile(self, key: Key) -> None:
        smb = self._caches.smbs.lister.get(key)
        # The garbage collector removes the children, and the claims were never ours.
        if smb is None or smb.metadata.deletion_timestamp:
            return
        # With no labels to go by, a selector that excludes some namespaces would admit this one.
        if (namespace := self._caches.namespaces.lister.get(Key("", key.namespace))) is None:
            return  # Its cache is behind, and its event brings another pass.
        plan = plan_for(self._caches.observe(smb, namespace, self._image))
        refusals: list[Problem] = []
        problems = [*plan.problems] if isinstance(plan, Plan) else [plan]
        server = None
        if isinstance(plan, Plan):
            with on_refusal(lambda error: refusals.append(problem_of(error))):
                server = await self._run(plan)
        if server is None:
            server = self._caches.server_of(smb)
            with on_refusal(
                lambda error: refusals.append(problem_of(error, "The server cannot be stopped: "))
            ):
                server = await self._stop_if_it_lost_a_claim(smb, server, problems)
        status = wanted_status(smb, [*refusals, *problems], server)
        with on_refusal(partial(self._report_refusal, smb)):
            await self._client.apply_status(smb, status)
        ready = find_condition(status.conditions, READY)
        if ready and ready.status == "False" and ready.reason not in (STARTING, AWAITING_ADDRESS):
            self._events.warning(smb, ready.reason, ready.message, once=True)

    def _report_refusal(self, smb: SMB, error: Error) -> None:
        logger.warning("the status was refused: %s", error)
        self._events.warning(smb, "StatusRefused", f"The status is out of date: {error}", once=True)

    async def _run(self, plan: Plan) -> Server:
        sync = partial(self._manager.sync_children, plan.smb, undo_edits=True)
        before = self._caches.server_of(plan.smb)
        config, service, deployment = children(plan, before)
        # No new server starts beside a foreign object, but a running one must still follow the spec.
        first = [config, service, deployment] if before.deployment else [config, service]
        try:
            live = await sync(first)
        except Invalid as error:
            if not (before.config and before.config.immutable and error.details.get("kind") == "ConfigMap"):
                raise
            await self._client.delete(before.config, if_unchanged=True)
            logger.info("deleted the ConfigMap, which was made immutable, to make it again")
            live = await sync(first)
        after = Server.of(live if before.deployment else await sync([*first, deployment]), before.pods)
        if before.config and after.config and (fields := after.config.changes_since(before.config)):
            logger.info("changed the shares: %s", ", ".join(fields))
        return after

    async def _stop_if_it_lost_a_claim(self, smb: SMB, server: Server, problems: list[Problem]) -> Server:
        """A server that cannot be changed must not keep an older SMB from its claim."""
        if (deployment := server.deployment) is None:
            return server
        for claim in claims_of_deployment(deployment):
            if lost := lost_to_older(smb, claim.name, self._caches.use_of(claim)):
                if lost not in problems:
                    problems.append(lost)
                stopped = await self._client.patch(deployment, {"spec": {"replicas": 0}}, if_unchanged=True)
                logger.info("stopped the server. %s", lost.message)
                return replace(server, deployment=stopped)
        return server
