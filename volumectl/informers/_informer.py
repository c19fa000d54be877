"""The typed face of a shared cache."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from volumectl.api.internal import Labels, label_filter
from volumectl.informers._events import AddEvent, DeleteEvent, UpdateEvent
from volumectl.informers._lister import Index, Lister
from volumectl.informers._reader import Reader
from volumectl.informers._registration import Handler, Registration
from volumectl.informers._view import IndexValue

T = TypeVar("T")
V = TypeVar("V", bound=Hashable)


class Informer(Generic[T]):
    """A cache of one kind that a watch keeps current. Get one from a factory or a manager.

    - The cache and its indexes change before any handler hears of it.
    - Each `add_event_handler` call has a queue of its own, so a slow async handler or a failing one
      holds up neither the cache nor another handler. A plain handler runs on the event loop.
    - Every delete is delivered, even one that the watch missed. A name that comes back with a new UID
      is a delete and then an add. A relist says nothing of what is unchanged.
    """

    lister: Lister[T]

    def __init__(self, reader: Reader[T]) -> None:
        self.internal = reader
        self.lister = Lister(reader.view)

    @property
    def has_synced(self) -> bool:
        """Whether a whole list has arrived."""
        return self.internal.cache.synced.is_set()

    @property
    def is_current(self) -> bool:
        """Whether it has synced, and its watch has not been failing for 5 s."""
        return not self.internal.cache.problem()

    def index(self, function: Callable[[T], Iterable[V | None]], *, labels: Labels = "") -> Index[T, V]:
        """Index each object under the values that `function` gives, None left out.

        What is cached already is indexed at once. Callers that pass the same function share one index.
        With `labels`, the objects that do not match are left out, and are not decoded for it.
        """
        name = (function, selector) if (selector := str(label_filter(labels))) else function
        self.internal.view.add_index(name, function, labels)
        return Index(self.internal.view, name)

    def add_index(self, name: str, function: Callable[[T], Iterable[IndexValue | None]]) -> None:
        """As `index`, but by name, as in client-go. Read it with `lister.by_index`."""
        self.internal.view.add_index(name, function)

    def add_event_handler(
        self,
        *,
        on_add: Callable[[AddEvent[T]], object] | None = None,
        on_update: Callable[[UpdateEvent[T]], object] | None = None,
        on_delete: Callable[[DeleteEvent[T]], object] | None = None,
        resync: float | None = None,
    ) -> Registration:
        """Call these plain or async functions with each event, from the first sync on.

        They start with one initial add for each cached object. With `resync`, `on_update` also gets
        each cached object every that many seconds, with no request.
        """
        if resync is not None and resync <= 0:
            raise ValueError("resync is a number of seconds above 0")
        handlers: dict[type, Handler | None] = {
            AddEvent: on_add,
            UpdateEvent: on_update,
            DeleteEvent: on_delete,
        }
        return Registration(self.internal.deliver(handlers, resync))
