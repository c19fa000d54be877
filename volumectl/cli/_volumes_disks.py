"""Reads the disks beneath the claims of `volumectl volumes`, as far as the user may."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from volumectl import Client, Forbidden, Informer, NotFound, SharedInformerFactory
from volumectl.api.views import Node, PersistentVolume
from volumectl.cli._disks_target import list_disks
from volumectl.cli._listing import NOTHING, may, note
from volumectl.cli._volumes_problems import DeadDisks, Problem
from volumectl.controllers.local_disk.types import LocalDisk

T = TypeVar("T")

_PROG = "volumectl volumes"
_DISKS = "localdisks.volumectl.io"
_UNSEEN = {
    _DISKS: "a dead disk",
    "nodes": "a disk whose node is gone",
    "persistentvolumes": "a dead disk beneath a volume that was made by hand",
}


async def disk_problems(client: Client) -> dict[str, Problem]:
    """By the name of the volume."""

    async def listed(kind: type[T], resource: str) -> list[T] | None:
        try:
            return await client.list(kind)
        except Forbidden:
            _note_denial("list", resource)
            return None

    try:
        disks = await list_disks(client, _PROG)
    except NotFound:
        return {}  # Without the CRD there are no disks.
    except Forbidden:
        _note_denial("list", _DISKS)
        return {}
    dead = DeadDisks(disks, await listed(Node, "nodes") if disks else None)
    return dead.by_volume(await listed(PersistentVolume, "persistentvolumes") or ()) if dead else {}


@dataclass(slots=True)
class DiskWatch:
    """Keeps what `disk_problems` gives current."""

    _disks: Informer[LocalDisk] | None = None
    _nodes: Informer[Node] | None = None
    _volumes: Informer[PersistentVolume] | None = None
    problems: dict[str, Problem] = field(default_factory=dict)

    @classmethod
    async def start(cls, client: Client, factory: SharedInformerFactory) -> Self:
        async def informer(kind: type[T], resource: str, **options: Any) -> Informer[T] | None:
            for verb in ("list", "watch"):
                if not await may(client, verb, resource):
                    _note_denial(verb, resource)
                    return None
            return factory.informer(kind, **options)

        try:
            await client.list(LocalDisk, labels=NOTHING)
        except NotFound:
            return cls()
        except Forbidden:
            _note_denial("list", _DISKS)
            return cls()
        if (disks := await informer(LocalDisk, _DISKS)) is None:
            return cls()
        nodes = await informer(Node, "nodes", metadata_only=True)
        return cls(disks, nodes, await informer(PersistentVolume, "persistentvolumes"))

    def follow(self, on_change: Callable[[], None]) -> None:
        """Call it once the caches have synced. Each `on_change` asks for a `refresh`."""
        self.refresh()

        def handle(event: object) -> None:
            on_change()

        if self._nodes:
            self._nodes.add_event_handler(on_add=handle, on_delete=handle)
        if self._volumes:
            self._volumes.add_event_handler(on_add=handle)
        if self._disks:
            self._disks.add_event_handler(on_add=handle, on_update=handle, on_delete=handle)

    def refresh(self) -> set[str]:
        """Returns the volumes whose problem has changed."""
        disks = self._disks.lister.list() if self._disks else []
        dead = DeadDisks(disks, self._nodes.lister.list() if self._nodes else None)
        before = self.problems
        self.problems = dead.by_volume(self._volumes.lister.list() if dead and self._volumes else ())
        return {name for name, _ in before.items() ^ self.problems.items()}


def _note_denial(verb: str, resource: str) -> None:
    note(_PROG, f"you may not {verb} {resource}, so {_UNSEEN[resource]} does not show")
