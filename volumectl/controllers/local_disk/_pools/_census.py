"""A line for each disk of a pool, kept from events, so that counting a fleet decodes nothing."""

from typing import NamedTuple

from volumectl import DeleteEvent, Event, Key
from volumectl.controllers.local_disk._states import NOT_PUBLISHED, Phase, phase_of, pool_name
from volumectl.controllers.local_disk.types import LocalDisk


class Member(NamedTuple):
    pool: str
    name: str
    node_name: str
    phase: Phase
    capacity_bytes: int
    # Why it is not published, unless that is only a matter of time.
    problem: str


class Census:
    def __init__(self) -> None:
        self._members: dict[Key, Member] = {}

    def note(self, event: Event[LocalDisk]) -> bool:
        """A predicate: whether the event changes what a pool counts."""
        before = self._members.pop(event.key, None)
        if not isinstance(event, DeleteEvent) and (pool := pool_name(event.object.status.holder)):
            disk, status = event.object, event.object.status
            problem = status.message if status.message.startswith(NOT_PUBLISHED) else ""
            self._members[event.key] = Member(
                pool, event.key.name, disk.spec.node_name, phase_of(disk), status.capacity_bytes, problem
            )
        return before != self._members.get(event.key)

    def of(self, pool: str) -> list[Member]:
        return [each for each in self._members.values() if each.pool == pool]
