"""Which events wake a controller, and for which keys."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from volumectl.api import DecodeError, Key
from volumectl.api.internal import Labels, Resource, label_filter
from volumectl.informers import AddEvent, Event, Informer, UpdateEvent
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
    # Sifts events before any is decoded.
    concerns: Predicate[Any] | None = None


class Watch(Generic[T]):
    """Wakes a controller for the keys that `keys` gives for a changed object of another informer.

    On an update, `keys` gets both the old object and the new one. Without it, the object wakes the key that
    it has itself. With a `predicate`, only the events for which it is true count.

    Two keywords drop events before they are decoded, which matters for a large cache. With `labels`, an
    object must match before or after its change. With `initial=False`, those that are there at the start
    wake nothing: each object of the controller's own kind gets a pass then anyway.
    """

    def __init__(
        self,
        informer: Informer[T],
        keys: Callable[[T], Iterable[Key]] | None = None,
        *,
        predicate: Predicate[T] | None = None,
        labels: Labels = "",
        initial: bool = True,
    ) -> None:
        self._matches, self._initial = label_filter(labels).matches, initial
        keys_of = own_key if keys is None else partial(_keys_of, keys)
        self.internal = Source(informer, keys_of, predicate, concerns=self._concerns)

    def _concerns(self, event: Event[T]) -> bool:
        if not self._initial and isinstance(event, AddEvent) and event.initial:
            return False
        return any(self._matches(entry.labels) for entry in event.internal)


def _keys_of(keys_of: Callable[[T], Iterable[Key]], event: Event[T]) -> Iterable[Key]:
    found: list[Key] = []
    # A failure on one side must not lose the other, which may be the change that mends the object.
    for side in ("old", "object") if isinstance(event, UpdateEvent) else ("object",):
        try:
            keys = keys_of(getattr(event, side))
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
