"""Carries labels and annotations from pods to their claims and volumes.

Pods, claims and volumes each have their own passes. What a pass finds goes into a tally, from which
each policy's status is written.
"""

import re
from collections.abc import Mapping
from typing import Literal

from volumectl import ApiError, Conflict, Controller, Error, Key, Manager, NotFound, Object, Result
from volumectl.api.views import PersistentVolumeClaim, Pod
from volumectl.controllers.meta_manager._caches import Caches
from volumectl.controllers.meta_manager._plan import Plan, plan_volume, unstamped
from volumectl.controllers.meta_manager._source import LabelSource, SourceFailed
from volumectl.controllers.meta_manager._status import Kind, Tally, status_of, wanted_status
from volumectl.controllers.meta_manager._survey import Survey
from volumectl.controllers.meta_manager._sync import Altered, Syncer, name_of

NAME = "meta-manager"
Job = Kind | Literal["source", "policies"]


class Reconciler:
    def __init__(
        self, manager: Manager, caches: Caches, syncer: Syncer, controllers: Mapping[Job, Controller]
    ) -> None:
        """`controllers` is read only once the manager runs, and lacks the jobs that it does not do."""
        self._client, self._events = manager.client, manager.event_recorder(NAME)
        self._namespaces = manager.namespaces
        self._caches, self._syncer, self._controllers = caches, syncer, controllers
        self._tally = Tally(self._wake_policy)
        self.survey = Survey(caches, self._tally, self._visit, self._wake_policy)

    async def reconcile_claim(self, key: Key) -> Result | None:
        claim, plan = await self._assess_claim(key)
        return await self._carry_out(claim, plan, "claims") if claim else None

    async def reconcile_pod(self, key: Key) -> Result | None:
        pod, plan = self._assess_pod(key)
        return await self._carry_out(pod, plan, "pods") if pod else None

    async def reconcile_volume(self, key: Key) -> Result | None:
        volume = self._caches.volumes.lister.get(key)
        if volume is None or (bound := volume.spec.claim_ref) is None:
            return None
        if self._namespaces and bound.namespace not in self._namespaces:
            return None
        claim = self._caches.claims.lister.get(Key(bound.namespace, bound.name))
        return await self._carry_out(claim or volume, Plan(changes=plan_volume(volume)))

    async def reconcile_policy(self, key: Key) -> None:
        policy, surveyed = self._caches.policies.lister.get(key), self.survey.counted
        if policy is None or surveyed is None or not surveyed.has(policy):
            return  # The counts are not whole yet. The end of the survey brings another pass.
        status = wanted_status(policy, self._tally.counts(key.name), surveyed.broken.get(key.name))
        try:
            if status != status_of(policy):
                await self._client.apply_status(policy, status)
        except Error as error:
            if error.is_refusal:
                self._report_failure(policy, "status of this policy", error)
            raise

    async def ask_source(self, source: LabelSource, poll_interval: float, key: Key) -> Result | None:
        pod, plan = self._assess_pod(key, asking=True)
        if pod is None or not plan.policies:
            self._caches.answers.forget(key)
            return None
        try:
            is_news = await self._caches.answers.refresh(source, unstamped(pod))
        except SourceFailed as error:
            self._tally.note_source(key, failed=True)
            message = f"The label source {error.summary}. Its last labels stay, and it is asked again."
            self._events.warning(pod, "LabelSourceFailed", message, once=True)
            raise
        self._tally.note_source(key, failed=False)
        if is_news:
            self._controllers["pods"].enqueue(key)
            for claim in pod.claim_keys():
                self._controllers["claims"].enqueue(claim)
        return Result(requeue_after=poll_interval)

    async def _carry_out(self, subject: Object, plan: Plan, counted_as: Kind | None = None) -> Result | None:
        # A volume's Warnings go to its claim, whose namespace is where its users and our rights are.
        for problem in plan.problems:
            self._events.warning(subject, problem.reason, problem.message, once=True)
        errors, again = [], None
        for change in plan.changes:
            try:
                await self._syncer.sync(change)
            except Altered as altered:
                again = Result(requeue_after=altered.retry_after)
                self._events.warning(subject, "ValueAltered", str(altered), once=True)
            except (Conflict, NotFound):
                raise  # The cache was behind, so the rest of the plan may be wrong too.
            except Exception as error:
                errors.append(error)
                self._report_failure(subject, name_of(change.object), error)
        if counted_as:
            self._tally.note_write(counted_as, subject.key, failed=bool(errors), altered=again is not None)
        if errors:
            raise errors[0]
        return again

    def _report_failure(self, subject: Object, target: str, error: Exception) -> None:
        # Not the server's own words, which may quote a value.
        cause = (
            f"{error.code} {error.reason}".strip() if isinstance(error, ApiError) else type(error).__name__
        )
        if webhook := re.search(r'webhook "[-.\w]+"', str(error)):
            cause += f", at the {webhook[0]}"
        message = f"Cannot update the {target} ({cause}). It is retried, and the manager's log says more."
        self._events.warning(subject, "SyncFailed", message, once=True)

    def _assess_pod(self, key: Key, *, asking: bool = False) -> tuple[Pod | None, Plan]:
        pod, plan = self._caches.plan_pod(key)
        self._tally.note_plan("pods", key, plan)
        asker = None if asking else self._controllers.get("source")
        if asker and pod and plan.policies and not self._caches.answers.was_asked(pod):
            asker.resync([key])
        return pod, plan

    async def _assess_claim(self, key: Key) -> tuple[PersistentVolumeClaim | None, Plan]:
        claim, plan = await self._caches.plan_claim(key)
        self._tally.note_plan("claims", key, plan)
        return claim, plan

    async def _visit(self, kind: Kind, key: Key) -> None:
        _, plan = self._assess_pod(key) if kind == "pods" else await self._assess_claim(key)
        if plan.changes or plan.problems:
            self._controllers[kind].resync([key])

    def _wake_policy(self, name: str) -> None:
        if statuses := self._controllers.get("policies"):
            statuses.enqueue(Key("", name))
