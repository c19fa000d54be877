"""Shared informers and their listers."""

from volumectl.informers._cache import NotSynced
from volumectl.informers._events import AddEvent, DeleteEvent, Event, UpdateEvent
from volumectl.informers._factory import SharedInformerFactory
from volumectl.informers._informer import Informer
from volumectl.informers._lister import Index, Lister
from volumectl.informers._registration import Registration

__all__ = [
    "AddEvent",
    "DeleteEvent",
    "Event",
    "Index",
    "Informer",
    "Lister",
    "NotSynced",
    "Registration",
    "SharedInformerFactory",
    "UpdateEvent",
]
