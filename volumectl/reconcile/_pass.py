"""The pass that the running task works for."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from volumectl.api import Key
from volumectl.client.internal import Sighting, Target, Write


@dataclass(slots=True)
class Pass:
    cached_child: Callable[[str, Target, object], Sighting | None]
    require_near: Callable[[str, object], None]
    # A task that the pass started can outlive it.
    is_over: bool = False
    # Set where something that the pass did does not last.
    again_within: float | None = None
    had_child_refused: bool = False
    _written: set[tuple[str, str, str, Key]] = field(default_factory=set)

    def note(self, write: Write) -> None:
        self._written.add((write.cluster, write.resource.group, write.resource.plural, write.key))

    def has_written(self, cluster: str, target: Target) -> bool:
        resource, key = target.resource, target.key
        # A write with no name may have reached any object of its kind.
        keys = (key, Key(key.namespace, ""), Key("", ""))
        return any((cluster, resource.group, resource.plural, each) in self._written for each in keys)

    def child(self, cluster: str, target: Target, owner: object) -> Sighting | None:
        # The write gate makes sure that the caches have what earlier passes wrote, but not what this one did.
        if self.is_over or self.has_written(cluster, target):
            raise LookupError
        return self.cached_child(cluster, target, owner)


current_pass: ContextVar[Pass | None] = ContextVar("pass", default=None)
