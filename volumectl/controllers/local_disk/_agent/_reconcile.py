"""The disk agent: keeps a LocalDisk for each included disk of its node, and does what needs the device."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cachetools import TTLCache

from volumectl import AlreadyExists, ConfigError, Key, Manager, ObjectMeta, Permission, changed
from volumectl.controllers.local_disk._agent._links import Links
from volumectl.controllers.local_disk._agent._plan import Found, identify, wanted_links, with_findings
from volumectl.controllers.local_disk._agent._probe import Contents, health_of, inspect, user_of
from volumectl.controllers.local_disk._agent._sysfs import Device, Inventory
from volumectl.controllers.local_disk._agent._threads import Threads
from volumectl.controllers.local_disk._agent._wipe import Wipe
from volumectl.controllers.local_disk._names import AGENT, NODE_LABEL, link_directory, link_path, node_label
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
_IO_TIMEOUT = 10.0
_HEALTH_PERIOD = 60.0
_MOST_DISKS = 4096


def setup_agent(manager: Manager, *, node_name: str, include: Sequence[str]) -> None:
    """Add the disk agent of the node `node_name` to `manager`. It needs root, and that node's /dev and PIDs.

    It opens only the whole disks that the globs in `include` match. With no glob, it does nothing.
    """
    if isinstance(include, str):
        raise ConfigError("include is a list of globs")
    for pattern in include:
        if not pattern.startswith("/") or "\0" in pattern:
            raise ConfigError(f"the disk glob {pattern!r} is not an absolute path such as '/dev/nvme*'")
    if not node_name:
        raise ConfigError("the disk agent needs the name of its node")
    _Agent(manager, node_name, tuple(include))


class _Agent:
    def __init__(self, manager: Manager, node_name: str, include: Sequence[str]) -> None:
        self._client, self._node_name, self._include = manager.client, node_name, include
        self._labels = {NODE_LABEL: node_label(node_name)}
        self._disks = manager.informer(LocalDisk, labels=self._labels)
        self._inventory, self._links = Inventory(include), Links(Path(link_directory(node_name)))
        self._threads, self._surveying = Threads(), asyncio.Lock()
        # None after a scan that failed, from which nothing may be concluded.
        self._found: dict[str, Found] | None = None
        self._surveyed: dict[str, object] = {}
        self._approvals = Tokens()
        self._wipes: dict[str, Wipe] = {}
        self._health_checked: TTLCache[str, bool] = TTLCache(_MOST_DISKS, _HEALTH_PERIOD)
        self._complaints: dict[str, str] = {}
        self._stopped = False
        self._controller = manager.controller(
            self._disks,
            name=AGENT,
            predicate=changed(_orders),
            # A disk that hangs keeps a worker until its deadline, once.
            workers=8,
            permissions=[
                Permission(LocalDisk, "create"),
                Permission(LocalDisk, "patch", subresource="status"),
            ],
        )(self._reconcile)
        self._controller.add_task(self._scan_for_good)
        self._controller.add_task(self._clean_up_at_stop)

    async def _scan_for_good(self) -> None:
        if not self._include:
            logger.warning("no --disk-include was given, so no disk is looked at or touched")
            return
        while True:
            if (found := await self._survey()) is not None:
                self._complain("include", "" if found else f"no whole disk matches {list(self._include)}")
                for key in {*(Key("", name) for name in found), *self._disks.lister.list_keys()}:
                    self._controller.enqueue(key)
            await asyncio.sleep(_SCAN_PERIOD)

    async def _clean_up_at_stop(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            self._stopped = True
            self._links.close()
            for wipe in self._wipes.values():
                wipe.stop()

    async def _survey(self) -> dict[str, Found] | None:
        """Find out which device is which disk, and put the links right."""
        async with self._surveying:
            listed = self._disks.lister.list()
            disks = {each.metadata.name: each for each in listed if each.spec.node_name == self._node_name}
            try:
                devices = await self._threads.run("scan", self._inventory.scan, _IO_TIMEOUT)
            except OSError as error:
                self._complain("scan", f"the scan failed, and changes nothing: {error}")
                self._found = None
                return None
            self._complain("scan", "")
            self._found = identify(self._node_name, devices, disks)
            self._surveyed = {name: _orders(disk) for name, disk in disks.items()}
            try:
                keep = partial(self._links.keep, wanted_links(disks, self._found))
                await self._threads.run("links", keep, _IO_TIMEOUT)
                self._complain("links", "")
            except OSError as error:
                self._complain("links", f"cannot keep the links, so no disk can be published: {error}")
            return self._found

    async def _reconcile(self, key: Key) -> None:
        # The object is read before the device, so that findings are newer than the request they answer.
        disk, name = self._disks.lister.get(key), key.name
        if not self._include or (disk and disk.spec.node_name != self._node_name):
            return
        progress = self._wipe_progress(name, disk)
        if disk and self._surveyed.get(name) != _orders(disk):
            await self._survey()
        if self._found is None:
            return
        found = self._found.get(name)
        if disk is None:
            if found:
                await self._create(name)
            return
        if progress and progress.phase == "Wiping":
            await write_status(self._client, disk, updated(disk.status, wipe=progress))
            return
        try:
            status = await self._look_at(disk, found) if found else updated(disk.status, state="Inactive")
            wipe = progress or await self._next_wipe_step(disk, found)
        except OSError as error:
            self._complain(name, f"cannot read the disk, so nothing is concluded: {error}")
            if found and disk.status.state is None:
                unread = Contents((), f"it cannot be read: {error}")
                await write_status(self._client, disk, with_findings(disk.status, found, unread))
            return
        self._complain(name, "")
        await write_status(self._client, disk, updated(status, wipe=wipe))
        # That write was guarded, so the request and its approval still stood on the server.
        if found and wipe and wipe.phase == "Wiping" and not self._stopped:
            wake = partial(asyncio.get_running_loop().call_soon_threadsafe, self._controller.enqueue, key)
            self._wipes[name] = Wipe(disk, found.device, wake)

    async def _create(self, name: str) -> None:
        metadata = ObjectMeta(name=name, labels=self._labels)
        try:
            await self._client.create(LocalDisk(metadata=metadata, spec=DiskSpec(node_name=self._node_name)))
        except AlreadyExists:
            logger.debug("the LocalDisk exists, and the cache lacks it or it lacks its label")

    async def _look_at(self, disk: LocalDisk, found: Found) -> DiskStatus:
        status, device = disk.status, found.device
        # Once it is handed over, its tenant may be mounting it at this very moment.
        exclusive = status.claim_state != "Claimed" or bool(status.probe_request)
        look = partial(inspect, device, exclusive=exclusive, thorough=bool(status.probe_request))
        status = with_findings(status, found, await self._threads.run(_subject(device), look, _IO_TIMEOUT))
        if disk.metadata.name not in self._health_checked or status.health is None:
            self._health_checked[disk.metadata.name] = True
            health = await self._threads.run(_subject(device), partial(health_of, device), _IO_TIMEOUT)
            # A disk that has failed does not become healthy by ceasing to answer.
            status = updated(status, health=health or status.health or "Unknown")
        linked = status.holder is not None and link_path(disk, status.holder.uid).name in self._links
        return updated(status, probe_answer=status.probe_request if linked else "")

    def _wipe_progress(self, name: str, disk: LocalDisk | None) -> WipeStatus | None:
        """The state of the attempt under way. One that is no longer wanted is stopped."""
        if name not in self._wipes:
            return None
        progress = self._wipes[name].status(disk) if disk and wants_wipe(disk) else None
        if progress is None:
            self._wipes.pop(name).stop()
        return progress

    async def _next_wipe_step(self, disk: LocalDisk, found: Found | None) -> WipeStatus | None:
        name, last = disk.metadata.name, disk.status.wipe
        if not wants_wipe(disk):
            self._approvals.forget(name)
            return last if last and last.phase == "Done" else None
        if found is None:
            reason = "the disk is inactive"
        else:
            check = partial(user_of, found.device, thorough=True)
            reason = found.identity_problem or await self._threads.run(
                _subject(found.device), check, _IO_TIMEOUT
            )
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

    def _complain(self, subject: str, problem: str) -> None:
        """Log a problem once, not at every scan."""
        if problem and self._complaints.get(subject) != problem:
            logger.warning("%s", problem)
        if problem:
            self._complaints[subject] = problem
        else:
            self._complaints.pop(subject, None)


def _orders(disk: LocalDisk) -> object:
    """All that the agent acts on. Its own findings are not among them."""
    status = disk.status
    asked = disk.spec.wipe, request_phase(disk), status.probe_request, status.wipe_approval
    return disk.metadata.uid, status.holder, status.claim_state, asked


def _subject(device: Device) -> str:
    return f"{device.path} {device.attachment}"
