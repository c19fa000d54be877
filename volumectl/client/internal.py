"""What this package offers the layers above it, beyond its public names. It is no promise to users."""

from volumectl.client._errors import error_from, has_cause
from volumectl.client._list_watch import Collection, ListWatch, Watch, pages
from volumectl.client._request import REQUEST_TIMEOUT, Request
from volumectl.client._scope import Write, WriteScope, write_scope
from volumectl.client._session import RequestCounts, Session

__all__ = [
    "REQUEST_TIMEOUT",
    "Collection",
    "ListWatch",
    "Request",
    "RequestCounts",
    "Session",
    "Watch",
    "Write",
    "WriteScope",
    "error_from",
    "has_cause",
    "pages",
    "write_scope",
]
