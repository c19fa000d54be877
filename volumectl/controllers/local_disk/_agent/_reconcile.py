"""Scans the node, and passes over each disk: look at it, put its link right, report, and start its wipe."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from cachetools import TTLCache

from volumectl import AlreadyExists, Client, Informer, Key, ObjectMeta
from volumectl.controllers.local_disk._agent._links import Links
from volumectl.controllers.local_disk._agent._looks import Look, Looks
from volumectl.controllers.local_disk._agent._plan import (
    Found,
    identify,
    occasions,
    orders,
    vouched,
    wanted_links,
)
from volumectl.controllers.local_disk._agent._probe import Gone
from volumectl.controllers.local_disk._agent._status import wanted_status
from volumectl.controllers.local_disk._agent._sysfs import Inventory
from volumectl.controllers.local_disk._agent._threads import Threads
from volumectl.controllers.local_disk._agent._wipe import Wipe
from volumectl.controllers.local_disk._names import NODE_LABEL, link_directory, link_path, node_label
from volumectl.controllers.local_disk._protocol import (
    Tokens,
    request_phase,
    updated,
    wants_wipe,
    write_status,
)
from volumectl.controllers.local_disk.types import DiskSpec, DiskStatus, LocalDisk, WipeStatus

logger = logging.getLogger("volumectl.local_disk")

_SCAN_PERIOD = 5.0
_SCAN_TIMEOUT = 10.0
_RESEND_PRUNED_AFTER = 60.0
_MOST_DISKS = 4096


class Reconciler:
    def __init__(
        self,
        client: Client,
        disks: Informer[LocalDisk],
        node_name: str,
        include: Sequence[str],
        enqueue: Callable[[Key], None],
    ) -> None:
        self._client, self._disks, self._enqueue = client, disks, enqueue
        self._node_name, self._include = node_name, include
        self._inventory, self._links = Inventory(include), Links(Path(link_directory(node_name)))
        self._looks, self._threads, self._surveying = Looks(_SCAN_PERIOD), Threads(), asyncio.Lock()
        # None after a scan that failed, from which nothing may be concluded.
        self._found: dict[str, Found] | None = None
        self._surveyed: dict[str, object] = {}
        self._approvals = Tokens()
        self._wipes: dict[str, Wipe] = {}
        self._pruned: TTLCache[str, tuple[str, DiskStatus]] = TTLCache(_MOST_DISKS, _RESEND_PRUNED_AFTER)
        self._complaints: dict[str, str] = {}
        self._stopped = False

    async def scan_for_good(self) -> None:
        if not self._include:
            logger.warning("no --disk-include was given, so no disk is looked at or touched")
            return
        while True:
            if (found := await self._survey()) is not None:
                self._complain("include", "" if found else f"no whole disk matches {list(self._include)}")
                for key in {*(Key("", name) for name in found), *self._disks.lister.list_keys()}:
                    self._enqueue(key)
            await asyncio.sleep(_SCAN_PERIOD)

    async def clean_up_at_stop(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            self._stopped = True
            self._links.close()
            for wipe in self._wipes.values():
                wipe.stop()

    async def reconcile(self, key: Key) -> None:
        # The object is read before the device, so that findings are newer than the request they answer.
        disk, name = self._disks.lister.get(key), key.name
        if not self._include or (disk and disk.spec.node_name != self._node_name):
            return
        progress = self._wipe_progress(name, disk)
        if disk and self._surveyed.get(name) != orders(disk):
            await self._survey()
        if self._found is None:
            return
        found = self._found.get(name)
        if disk is None:
            if found:
                await self._create(name)
            return
        if progress and progress.phase == "Wiping":
            await self._write(disk, updated(disk.status, wipe=progress))
            return
        try:
            seen = await self._look_at(disk, found) if found else None
        except Gone:
            return  # The next scan says so.
        wipe, holder = progress or self._next_wipe_step(disk, seen), disk.status.holder
        linked = holder is not None and link_path(disk, holder.uid).name in self._links
        await self._write(disk, wanted_status(disk, seen, wipe, linked=linked))
        # That write was guarded, so the request and its approval still stood on the server.
        if found and wipe and wipe.phase == "Wiping" and not self._stopped:
            wake = partial(asyncio.get_running_loop().call_soon_threadsafe, self._enqueue, key)
            self._looks.expire(name)
            self._wipes[name] = Wipe(disk, found.device, wake)

    async def _survey(self) -> dict[str, Found] | None:
        """Find out which device is which disk, and put the links right."""
        async with self._surveying:
            listed = self._disks.lister.list()
            disks = {each.metadata.name: each for each in listed if each.spec.node_name == self._node_name}
            try:
                devices = await self._threads.run("scan", self._inventory.scan, _SCAN_TIMEOUT)
            except OSError as error:
                self._complain("scan", f"the scan failed, and changes nothing: {error}")
                self._found = None
                return None
            self._complain("scan", "")
            self._found = identify(self._node_name, devices, disks)
            self._surveyed = {name: orders(disk) for name, disk in disks.items()}
            self._looks.keep_only(self._found)
            sure = {name: self._vouched(disks[name], it) for name, it in self._found.items() if name in disks}
            try:
                keep = partial(self._links.keep, wanted_links(disks, sure))
                await self._threads.run("links", keep, _SCAN_TIMEOUT)
                self._complain("links", "")
            except OSError as error:
                self._complain("links", f"cannot keep the links, so no disk can be published: {error}")
            return self._found

    def _vouched(self, disk: LocalDisk, found: Found) -> Found:
        return vouched(disk, found, self._looks.last(disk.metadata.name, found.device))

    async def _create(self, name: str) -> None:
        metadata = ObjectMeta(name=name, labels={NODE_LABEL: node_label(self._node_name)})
        try:
            await self._client.create(LocalDisk(metadata=metadata, spec=DiskSpec(node_name=self._node_name)))
        except AlreadyExists:
            logger.debug("the LocalDisk exists, and the cache lacks it or it lacks its label")

    async def _look_at(self, disk: LocalDisk, found: Found) -> tuple[Found, Look]:
        name, status, before = disk.metadata.name, disk.status, self._vouched(disk, found)
        thorough = bool(status.probe_request) or wants_wipe(disk)
        # Once it is handed over, its tenant may be mounting it at this very moment.
        exclusive = thorough or status.claim_state != "Claimed"
        look = await self._looks.take(
            name, found.device, occasions(disk), exclusive=exclusive, thorough=thorough
        )
        self._complain(name, look.error and f"cannot read {found.device.path}: {look.error}")
        if (after := vouched(disk, found, look)) != before:
            await self._survey()
        return after, look

    def _wipe_progress(self, name: str, disk: LocalDisk | None) -> WipeStatus | None:
        """The state of the attempt under way. One that is no longer wanted is stopped."""
        if name not in self._wipes:
            return None
        progress = self._wipes[name].status(disk) if disk and wants_wipe(disk) else None
        if progress is None:
            self._wipes.pop(name).stop()
        return progress

    def _next_wipe_step(self, disk: LocalDisk, seen: tuple[Found, Look] | None) -> WipeStatus | None:
        name, last = disk.metadata.name, disk.status.wipe
        if not wants_wipe(disk):
            self._approvals.forget(name)
            return last if last and last.phase == "Done" else None
        if seen is None:
            reason = "the disk is inactive"
        else:
            found, look = seen
            reason = found.identity_problem or (look.usage if look.error else look.user)
        if reason:
            self._approvals.forget(name)
            return WipeStatus(uid=disk.spec.wipe, phase="Waiting", message=f"it cannot start: {reason}")
        approval = disk.status.wipe_approval
        # During an upgrade, a manager that does not judge requests may be the one that approves.
        if request_phase(disk) == "Armed" and self._approvals.accept(name, approval):
            return WipeStatus(uid=disk.spec.wipe, phase="Wiping", message="0% zeroed", request=approval)
        message = "waiting for the manager's approval"
        return WipeStatus(
            uid=disk.spec.wipe, phase="Waiting", message=message, request=self._approvals.ask(name)
        )

    async def _write(self, disk: LocalDisk, status: DiskStatus) -> None:
        if self._pruned.get(disk.metadata.name) == (disk.metadata.resource_version, status):
            return
        stored = await write_status(self._client, disk, status)
        # A CRD that is older than the agent drops the fields that it lacks, however often they are sent.
        if stored.status != status:
            self._pruned[disk.metadata.name] = stored.metadata.resource_version, status

    def _complain(self, subject: str, problem: str) -> None:
        """Log a problem once, not at every scan."""
        if problem and self._complaints.get(subject) != problem:
            logger.warning("%s", problem)
        if problem:
            self._complaints[subject] = problem
        else:
            self._complaints.pop(subject, None)
