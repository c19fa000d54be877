"""The links behind published volumes. Each leads to its own disk, or nowhere.

A kernel name can pass to another disk at any time, while the agent is down too. So a link goes to a name
that udev keeps for that one disk, if there is one. Otherwise it goes to the kernel name by way of the /proc
entry of a thread that watches the device: it stops resolving the moment that nobody is watching.
"""

import contextlib
import logging
import os
import threading
from collections.abc import Mapping
from pathlib import Path

from volumectl.controllers.local_disk._agent._sysfs import Device

logger = logging.getLogger("volumectl.local_disk")

# In order of preference. Links by serial or by path are left out, since a twin can take them over.
_UNIQUE = ("/disk/by-diskseq/", "/disk/by-id/wwn-", "/disk/by-id/nvme-eui.")
_WATCH_PERIOD = 0.05


class Links:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._placed: dict[str, Device] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="disk links", daemon=True)

    def __contains__(self, name: str) -> bool:
        return name in self._placed

    def keep(self, wanted: Mapping[str, Device]) -> None:
        """Have these links, by file name, and no others. It blocks."""
        with self._lock:
            if self._closed.is_set():
                return
            with contextlib.suppress(FileNotFoundError):
                for name in {*os.listdir(self._directory), *self._placed} - wanted.keys():
                    self._remove(name)
            for name, device in wanted.items():
                if device.is_still_attached():
                    self._place(name, device)
                else:
                    self._remove(name)

    def close(self) -> None:
        self._closed.set()

    def _place(self, name: str, device: Device) -> None:
        if self._watcher.ident is None:
            self._watcher.start()
        marks = _UNIQUE[:1] if device.shares_wwn else _UNIQUE
        unique = (link for mark in marks for link in device.links if mark in link)
        target = next(unique, f"/proc/{os.getpid()}/task/{self._watcher.native_id}/../../../..{device.path}")
        link, draft = self._directory / name, self._directory / f".{name}"
        if not link.is_symlink() or os.readlink(link) != target:
            self._directory.mkdir(parents=True, exist_ok=True)
            draft.unlink(missing_ok=True)
            draft.symlink_to(target)
            draft.replace(link)
        self._placed[name] = device

    def _remove(self, name: str) -> None:
        (self._directory / name).unlink(missing_ok=True)
        self._placed.pop(name, None)

    def _watch(self) -> None:
        # Should this fail, the thread ends, and the links that depend on it stop resolving.
        while not self._closed.wait(_WATCH_PERIOD):
            with self._lock:
                for name, device in list(self._placed.items()):
                    if not device.is_still_attached():
                        logger.warning("%s is gone, and so is the link %s", device.path, name)
                        self._remove(name)
