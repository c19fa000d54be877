"""Keeps a PersistentVolumeClaimRuntime for each claim.

A claim can have thousands of pods, and each change to one brings a pass. So what each pod of a shared
claim means for it is remembered, and a pass decodes only the pods that have changed since the last.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from cachetools import FIFOCache

from volumectl import (
    ApiError,
    DeleteEvent,
    Error,
    Event,
    Key,
    Manager,
    NotFound,
    NotKept,
    ObjectMeta,
    controller_of,
    from_json,
    is_controlled_by,
    on_refusal,
    to_json,
)
from volumectl.api.views import PersistentVolumeClaim, Pod
from volumectl.controllers.node_collector._caches import Caches
from volumectl.controllers.node_collector._metrics import Metrics
from volumectl.controllers.node_collector._mount_source import MountPoller
from volumectl.controllers.node_collector._plan import Observed, Use, use_of
from volumectl.controllers.node_collector._status import fields_lost, wanted_status
from volumectl.controllers.node_collector._usage import Readings
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.controllers.node_collector.types import RuntimeStatus

NAME = "node-collector"

# The garbage collector is deleting or releasing the children of a claim that has one of these.
_COLLECTOR_FINALIZERS = {"foregroundDeletion", "orphan"}
_WRITES_IN_FLIGHT = 1024


class Reconciler:
    def __init__(
        self,
        manager: Manager,
        caches: Caches,
        poller: MountPoller | None,
        readings: Readings | None,
        holds: Callable[[Key], bool],
    ) -> None:
        self._client, self._events = manager.client, manager.event_recorder(NAME)
        self._caches, self._poller, self._readings = caches, poller, readings
        self._uses: dict[Key, dict[Key, Use | None]] = {}
        self._used_meanwhile: set[Key] = set()
        self._written: FIFOCache[tuple[str, str], bool] = FIFOCache(_WRITES_IN_FLIGHT)
        self._holds, self._metrics = holds, Metrics(holds)
        manager.metrics.register(self._metrics)

    def note_change(self, pod: Pod) -> list[Key]:
        keys = pod.claim_keys()
        for key in keys:
            self._uses.get(key, {}).pop(pod.key, None)
        # The queue merges events, so a short-lived pod could otherwise come and go between two passes.
        if pod.live:
            self._used_meanwhile.update(filter(self._holds, keys))
        return keys

    def is_news(self, event: Event[Runtime]) -> bool:
        """A pass goes on from the answers to its own writes, so their events need no other."""
        if not self._written or isinstance(event, DeleteEvent):
            return True
        return not self._written.pop((event.metadata.uid, event.metadata.resource_version), False)

    def _noted(self, written: Runtime) -> Runtime:
        self._written[written.metadata.uid, written.metadata.resource_version] = True
        return written

    async def reconcile(self, key: Key) -> None:
        claim, runtime = self._caches.claims.lister.get(key), self._caches.runtimes.lister.get(key)
        with on_refusal(partial(self._report_refusal, claim or runtime)):
            if claim and runtime is None and _COLLECTOR_FINALIZERS.isdisjoint(claim.metadata.finalizers):
                wanted = Runtime(metadata=ObjectMeta(namespace=key.namespace, name=key.name))
                runtime = self._noted(await self._client.create(wanted, owner=claim))
            if claim and runtime and is_controlled_by(runtime, claim):
                await self._write_status(claim, runtime)
                return
            self._forget(key, claim)
            if runtime:
                await self._clear_away(runtime, claim)

    def _report_refusal(self, subject: object, error: Error) -> None:
        message = f"A write of the PersistentVolumeClaimRuntime failed: {error}"
        self._events.warning(subject, "ChildRefused", message, once=True)

    async def _write_status(self, claim: PersistentVolumeClaim, runtime: Runtime) -> None:
        observed = self._observe(claim)
        # A use that is noted during the write belongs to the next pass.
        self._used_meanwhile.discard(claim.key)
        try:
            status = wanted_status(observed, runtime.status, datetime.now(UTC))
            status, stored = await self._apply(runtime, status)
        except BaseException:
            if observed.used_meanwhile:
                self._used_meanwhile.add(claim.key)
            raise
        self._metrics.count(claim.key, stored.phase)
        if lost := fields_lost(status, stored):
            raise NotKept(f"the server did not keep the runtime's {', '.join(lost)}")

    async def _apply(self, runtime: Runtime, status: RuntimeStatus) -> tuple[RuntimeStatus, RuntimeStatus]:
        """What was sent, and what was stored."""
        if status == runtime.status:
            return status, status
        try:
            return status, self._noted(await self._client.apply_status(runtime, status)).status
        except ApiError as error:
            if "lastWorkloads: field not declared" not in str(error):
                raise
        # Under an earlier version's CRD, the claim must not stay InUse for want of one field.
        fields = {name: value for name, value in to_json(status).items() if name != "lastWorkloads"}
        return await self._apply(runtime, from_json(RuntimeStatus, fields))

    def _observe(self, claim: PersistentVolumeClaim) -> Observed:
        name = volume.metadata.name if (volume := self._caches.volume_of(claim)) else None
        attachments = self._caches.attachments_by_volume.get(name) if name else []
        reading = None if self._readings is None else self._readings.of(claim)
        return Observed(
            claim=claim,
            uses=self._uses_of(claim),
            parent_of=partial(self._caches.parent_of, claim.metadata.namespace),
            attached_nodes=[each.spec.node_name for each in attachments if each.status.attached],
            reported_nodes=self._poller.nodes_of(name) if self._poller and name else (),
            used_meanwhile=claim.key in self._used_meanwhile,
            collects_usage=reading is not None,
            sample=reading.sample if reading else None,
            resized_at=reading.resized_at if reading else None,
        )

    def _uses_of(self, claim: PersistentVolumeClaim) -> list[Use]:
        known, uses = self._uses.pop(claim.key, {}), {}
        for key in self._caches.pods_by_claim.keys(claim.key):
            # An ephemeral volume's claim is named after its pod, whose use depends on the claim's owner too.
            if key in known and not claim.metadata.name.startswith(key.name):
                uses[key] = known[key]
            elif pod := self._caches.pods.lister.get(key):
                uses[key] = use_of(claim, pod)
        if len(uses) > 1:
            self._uses[claim.key] = uses
        return [use for use in uses.values() if use]

    def _forget(self, key: Key, claim: PersistentVolumeClaim | None) -> None:
        self._uses.pop(key, None)
        self._used_meanwhile.discard(key)
        self._metrics.count(key, None)
        if self._readings and claim is None:
            self._readings.pop(key, None)

    async def _clear_away(self, runtime: Runtime, claim: PersistentVolumeClaim | None) -> None:
        """Delete a runtime that an earlier claim of this name left, and report any other."""
        owner = controller_of(runtime)
        if owner is None or (owner.kind, owner.name) != ("PersistentVolumeClaim", runtime.metadata.name):
            if claim and not claim.metadata.deletion_timestamp:
                message = (
                    "A PersistentVolumeClaimRuntime of this name is not this claim's. Delete it to get one."
                )
                self._events.warning(claim, "RuntimeNotOwned", message, once=True)
            return
        with suppress(NotFound):
            if (await self._client.get(PersistentVolumeClaim, runtime.key)).metadata.uid == owner.uid:
                return  # The cache of claims is behind, and its next event brings another pass.
        if not runtime.metadata.deletion_timestamp:
            await self._client.delete(runtime, if_unchanged=True)
