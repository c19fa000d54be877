"""Which events wake a controller, and for which keys."""

import logging
from collections.abc import Callable, Iterable
from typing import Any, Generic, NamedTuple, TypeVar

from volumectl.api import DecodeError, Key
from volumectl.api.internal import Resource
from volumectl.informers import Event, Informer, UpdateEvent
from volumectl.reconcile.internal import owners_of

logger = logging.getLogger("volumectl.controller")

T = TypeVar("T")
Predicate = Callable[[Event[T]], bool]
KeysOf = Callable[[Event[Any]], Iterable[Key]]


class Source(NamedTuple):
    """An informer, and the keys that its events wake."""

    informer: Informer[Any]
    keys_of: KeysOf
    predicate: Predicate[Any] | None = None
    period: float | None = None
    # It hears of every event, and can ask for a pass that the predicate would not.
    overrules: Predicate[Any] | None = None


class Watch(Generic[T]):
    """Wakes a controller for the keys that `keys` gives for a changed object of another informer.

    On an update, `keys` gets both the old object and the new one. With a `predicate`, only the events
    for which it is true count.
    """

    def __init__(
        self,
        informer: Informer[T],
        keys: Callable[[T], Iterable[Key]],
        *,
        predicate: Predicate[T] | None = None,
    ) -> None:
        self._keys = keys
        self.internal = Source(informer, self._keys_of, predicate)

    def _keys_of(self, event: Event[T]) -> Iterable[Key]:
        found: list[Key] = []
        # A failure on one side must not lose the other, which may be the change that mends the object.
        for side in ("old", "object") if isinstance(event, UpdateEvent) else ("object",):
            try:
                keys = self._keys(getattr(event, side))
                if isinstance(keys, Key):
                    raise TypeError("a Watch's function returns a list of keys, not one key")
                found += keys
            except DecodeError:
                pass  # The informer has logged it.
            except Exception:
                logger.exception("a Watch's function failed on %s", event.key)
        return found


def changed(part: Callable[[T], object]) -> Predicate[T]:
    """A predicate that passes adds, deletes, and the updates in which `part(object)` differs."""
    return lambda event: not isinstance(event, UpdateEvent) or part(event.old) != part(event.object)


def generation_changed(event: Event[Any]) -> bool:
    """A predicate that drops updates of status and metadata alone, bar the start of a deletion.

    It passes every update of a kind that has no generation, such as a PersistentVolumeClaim.
    """
    if not isinstance(event, UpdateEvent) or event.metadata.generation is None:
        return True
    old, new = event.old_metadata, event.metadata
    return (old.generation, old.deletion_timestamp) != (new.generation, new.deletion_timestamp)


def passes(predicate: Predicate[T], event: Event[T]) -> bool:
    """A predicate that fails lets the event through, as a needless pass is better than a lost one."""
    try:
        return predicate(event)
    except DecodeError:
        return True
    except Exception:
        logger.exception("a predicate failed on %s", event.key)
        return True


def own_key(event: Event[Any]) -> Iterable[Key]:
    return (event.key,)


def owner_keys(owner: Resource) -> KeysOf:
    def keys_of(event: Event[Any]) -> Iterable[Key]:
        sides = (event.old_metadata, event.metadata) if isinstance(event, UpdateEvent) else (event.metadata,)
        return [each.key for metadata in sides for each in owners_of(metadata, owner)]

    return keys_of
