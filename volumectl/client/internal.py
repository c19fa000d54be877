"""What this package offers the layers above it, beyond its public names. It is no promise to users."""

from volumectl.client._bodies import Body, key_in, object_body, step
from volumectl.client._child import DIGEST, Child, annotated, is_controlled
from volumectl.client._config import InProcess, Kubeconfig
from volumectl.client._documents import MAX_BYTES, parse_all
from volumectl.client._errors import Misnamed, error_from, has_cause
from volumectl.client._exchanges import decode, has_changed
from volumectl.client._list_watch import Collection, ListWatch, Watch, events_in, pages
from volumectl.client._request import REQUEST_TIMEOUT, Request, Response, Target
from volumectl.client._scope import Sighting, Write, WriteScope, write_scope
from volumectl.client._session import RequestCounts, Session
from volumectl.client._tls import load_pair
from volumectl.client._update import steps_of

__all__ = [
    "DIGEST",
    "MAX_BYTES",
    "REQUEST_TIMEOUT",
    "Body",
    "Child",
    "Collection",
    "InProcess",
    "Kubeconfig",
    "ListWatch",
    "Misnamed",
    "Request",
    "RequestCounts",
    "Response",
    "Session",
    "Sighting",
    "Target",
    "Watch",
    "Write",
    "WriteScope",
    "annotated",
    "decode",
    "error_from",
    "events_in",
    "has_cause",
    "has_changed",
    "is_controlled",
    "key_in",
    "load_pair",
    "object_body",
    "pages",
    "parse_all",
    "step",
    "steps_of",
    "write_scope",
]
