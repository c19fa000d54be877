"""Takes the next step in a disk's life."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from cachetools import TTLCache

from volumectl import AlreadyExists, Client, Conflict, Error, EventRecorder, Key, NotFound, Result
from volumectl.controllers.local_disk._caches import Caches
from volumectl.controllers.local_disk._disks._observe import from_caches, from_server
from volumectl.controllers.local_disk._disks._plan import plan_for
from volumectl.controllers.local_disk._disks._reclaim import in_service
from volumectl.controllers.local_disk._disks._record import needs_review, reviewed, vanished, with_new_volume
from volumectl.controllers.local_disk._disks._step import Depth, Observed, Plan
from volumectl.controllers.local_disk._disks._witness import Witness
from volumectl.controllers.local_disk._live import VolumeLists, read
from volumectl.controllers.local_disk._protocol import Tokens, request_phase, updated, write_status
from volumectl.controllers.local_disk._views import LocalVolume, TrackedDisk
from volumectl.controllers.local_disk._volumes import was_never_bound
from volumectl.controllers.local_disk.types import DiskStatus, LocalDisk

# Each try takes a new probe, whose writes would wake this reconciler ahead of the queue's backoff.
_PUBLISH_RETRY = 10.0
# For how long an accepted answer may wait for a list of the volumes.
_ANSWER_LASTS = 30.0
# The wall clock can jump, so a long delay is not slept through in one piece.
_LONGEST_SLEEP = 120.0
# A restore brings volumes back before their LocalDisks.
_RESTORE_TAKES = 600.0
_MOST_DISKS = 65536


class Reconciler:
    def __init__(
        self,
        client: Client,
        events: EventRecorder,
        caches: Caches,
        witness: Witness,
        defer: Callable[[Key], None],
    ) -> None:
        """`defer` asks for a pass after all that are more pressing."""
        self._client, self._events, self._caches = client, events, caches
        self._witness, self._defer = witness, defer
        self._probes, self._lists = Tokens(), VolumeLists(client)
        # When each disk's answer was accepted.
        self._answered: TTLCache[str, float] = TTLCache(_MOST_DISKS, _ANSWER_LASTS)
        self._failures: TTLCache[str, str] = TTLCache(_MOST_DISKS, _PUBLISH_RETRY)

    async def reconcile(self, key: Key) -> Result | None:
        disk, name = self._caches.disks.lister.get(key), key.name
        if disk is None or not self._caches.serves(disk.spec.node_name):
            self._caches.adrift.discard(key)
            self._end_probe(name)
            return None if disk else await self._withdraw_strays(name)
        if self._probes.is_late(name, disk.status.probe_answer):
            # With a fleet in the queue, an answer to a question asked now would be late again.
            self._end_probe(name)
            self._defer(key)
            return None
        if self._probes.accept(name, disk.status.probe_answer):
            self._answered[name] = asyncio.get_running_loop().time()
        seen = from_caches(
            self._caches, disk, is_probed=name in self._answered, failure=self._failures.get(name, "")
        )
        if seen.is_probed and (wait := self._lists.wait_for(self._answered[name])):
            return Result(requeue_after=wait)
        try:
            if decided := await self._decide(seen):
                await self._act(*decided)
        except Error as error:
            self._note_failure(seen, error)
            raise
        return _next_pass(seen)

    async def _withdraw_strays(self, name: str) -> Result | None:
        """With no LocalDisk a volume has no link, so a claim that bound it would never start."""
        for volume in filter(was_never_bound, self._caches.published_of(name)):
            made_at = volume.metadata.creation_timestamp
            if made_at and (wait := _RESTORE_TAKES - (datetime.now(UTC) - made_at).total_seconds()) > 0:
                return Result(requeue_after=wait)
            if not volume.metadata.deletion_timestamp and await read(self._client, TrackedDisk, name) is None:
                await self._client.delete(volume, if_unchanged=True)
        return None

    async def _decide(self, seen: Observed) -> tuple[Observed, Plan] | None:
        """The step, as confirmed as it needs to be. None if an event that bears on it is on its way."""
        now = asyncio.get_running_loop().time()
        since = self._answered.get(seen.disk.metadata.name, now)
        while True:
            if needs_review(seen) and seen.depth == Depth.CACHED:
                depth = Depth.OBJECTS
            elif (current := await self._review(seen)) is None:
                return None
            else:
                seen, plan = current, plan_for(current)
                if (depth := plan.confirm) <= seen.depth:
                    return seen, plan
            if (confirmed := await from_server(self._client, self._lists, seen, depth, since)) is None:
                return None
            seen = confirmed

    async def _review(self, seen: Observed) -> Observed | None:
        """Bring the disk's record up to date, before any step can change what it tells of."""
        if not needs_review(seen):
            return seen
        if (endings := self._witness.endings(vanished(seen))) is None:
            return None
        status = reviewed(seen, endings, asked_anew=self._witness.saw_withdrawal(seen.disk))
        disk = await self._store(seen.disk, status)
        if disk.status.wipe_request and request_phase(disk) == "Armed" != request_phase(seen.disk):
            self._events.normal(disk, "WipeArmed", disk.status.wipe_request.message)
        return replace(seen, disk=disk)

    async def _act(self, seen: Observed, plan: Plan) -> None:
        disk, status = seen.disk, plan.status
        if not plan.probes:
            self._end_probe(disk.metadata.name)
        elif status:
            status = updated(status, probe_request=self._probes.ask(disk.metadata.name))
        if plan.patch:
            disk = await self._client.patch(disk, plan.patch, if_unchanged=True)
        if status and not (disk.metadata.deletion_timestamp and not disk.metadata.finalizers):
            disk = await self._store(disk, status)
        if plan.delete:
            await self._client.delete(plan.delete, if_unchanged=True)
        if plan.create:
            await self._create(seen, plan.create)
        for each in plan.notices:
            record = self._events.warning if each.is_warning else self._events.normal
            record(each.subject, each.reason, each.message, once=each.once)

    async def _create(self, seen: Observed, wanted: LocalVolume) -> None:
        disk, volume = seen.disk, await self._client.create(wanted)
        if seen.claim:
            self._events.normal(
                seen.claim, "Published", f"Published the PersistentVolume {volume.metadata.name}."
            )
        status = seen.status(
            volume_name=volume.metadata.name,
            tenancy=with_new_volume(disk, volume),
            reclaim=in_service(seen, volume),
            probe_request="",
            message="",
        )
        await self._store(disk, status)

    def _note_failure(self, seen: Observed, error: Error) -> None:
        name = seen.disk.metadata.name
        if isinstance(error, Conflict | NotFound) and not isinstance(error, AlreadyExists):
            return
        if seen.is_probed:
            self._end_probe(name)
            self._failures[name] = str(error)
            self._events.warning(seen.claim or seen.pool or seen.disk, "PublishFailed", f"{name}: {error}")
        elif error.is_refusal:
            self._events.warning(seen.disk, "WriteRefused", str(error), once=True)

    def _end_probe(self, name: str) -> None:
        self._probes.forget(name)
        self._answered.pop(name, None)

    async def _store(self, disk: LocalDisk, status: DiskStatus) -> LocalDisk:
        try:
            return await write_status(self._client, disk, status)
        except (Conflict, NotFound):
            raise
        except Error as error:
            self._events.warning(disk, "UpdateStatusFail", f"Cannot write the status: {error}")
            raise


def _next_pass(seen: Observed) -> Result | None:
    if seen.failure:
        return Result(requeue_after=_PUBLISH_RETRY)
    record = seen.disk.status.reclaim
    if record is None or record.wipe_at is None or record.wipe_at < seen.now:
        return None
    return Result(requeue_after=min((record.wipe_at - datetime.now(UTC)).total_seconds(), _LONGEST_SLEEP))
