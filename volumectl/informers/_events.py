"""What handlers are told."""

from functools import cached_property
from typing import Generic, TypeVar

from volumectl.api import Key, ObjectMeta
from volumectl.informers._entry import Entry
from volumectl.informers._view import View

T = TypeVar("T")


class Event(Generic[T]):
    """A change to a cached object. Nothing is decoded until it is read."""

    key: Key

    def __init__(self, view: View[T], entry: Entry) -> None:
        self.key = entry.key
        self._view = view
        # The object's states, the newest first.
        self.internal: tuple[Entry, ...] = (entry,)

    @cached_property
    def object(self) -> T:
        """The object as of this event. Raises `DecodeError` if it does not fit the informer's type."""
        return self._view.decode(self.internal[0])

    @cached_property
    def metadata(self) -> ObjectMeta:
        """The object's metadata, which can be read even if the rest does not fit."""
        return self._view.metadata(self.internal[0])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.key} at {self.internal[0].resource_version}>"


class AddEvent(Event[T]):
    """An object is new to this handler. If `initial`, it was there before the handler was."""

    initial: bool = False

    def __init__(self, view: View[T], entry: Entry, initial: bool = False) -> None:
        super().__init__(view, entry)
        self.initial = initial


class UpdateEvent(Event[T]):
    """An object changed. If `resync`, it did not, and this is a replay that the handler asked for."""

    resync: bool = False

    def __init__(self, view: View[T], entry: Entry, old: Entry) -> None:
        super().__init__(view, entry)
        self.internal, self.resync = (entry, old), old is entry

    @cached_property
    def old(self) -> T:
        """The object before the change."""
        return self._view.decode(self.internal[1])

    @cached_property
    def old_metadata(self) -> ObjectMeta:
        """Its metadata, which can be read even if the rest does not fit."""
        return self._view.metadata(self.internal[1])


class DeleteEvent(Event[T]):
    """An object is gone, or no longer matches the informer's selectors.

    If `final_state_unknown`, the watch missed that moment, and `object` is the last state that it saw.
    """

    final_state_unknown: bool = False

    def __init__(self, view: View[T], entry: Entry, final_state_unknown: bool) -> None:
        super().__init__(view, entry)
        self.final_state_unknown = final_state_unknown
