"""What can go wrong between the client and the server."""

import re
from typing import Any, TypeVar

from volumectl.api import Error
from volumectl.api.internal import codec, status_as_json

T = TypeVar("T")

_MAX_BODY_IN_MESSAGE = 300
_DENIAL = re.compile(r'^admission webhook "[^"]*" denied the request')
_QUOTED_VALUE = re.compile(r'Invalid value: "(?:[^"\\]++|\\.)*+"')


class ConfigError(Error):
    """The configuration cannot work, so trying again will not help."""


class CredentialError(Error):
    """A token file or credential plugin gave no credentials this time."""


class TransportError(Error):
    """No whole answer came. If `sent` is true, the server may have acted on the request."""

    def __init__(self, message: str, *, sent: bool = True) -> None:
        super().__init__(message)
        self.sent = sent


class RequestTimeout(TransportError):
    """The server did not answer by the deadline."""


class ApiError(Error):
    """The server refused a request. `code`, `reason`, `message` and `details` are its own."""

    def __init__(
        self,
        message: str,
        *,
        code: int = 0,
        reason: str = "",
        details: dict[str, Any] | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.reason = reason
        self.details = details or {}
        self.retry_after = retry_after

    @property
    def is_refusal(self) -> bool:
        # A webhook chooses its own code.
        if _DENIAL.search(self.message):
            return True
        if self.code >= 500:
            # An apply that does not fit the schema is answered so.
            return self.reason == "InternalError" or self.message.startswith("failed to create typed patch")
        return self.code >= 400 and self.code not in (401, 404, 408, 409, 410, 429)


class BadRequest(ApiError):
    """400: the request is malformed."""


class Unauthorized(ApiError):
    """401: the credentials are missing, wrong or expired."""


class Forbidden(ApiError):
    """403: RBAC, a quota or an admission rule forbids it."""


class NotFound(ApiError):
    """404: there is no such object, or no such kind."""


class Misnamed(NotFound):
    """The server has the kind, but not where its type says. So the object may well exist."""


class Conflict(ApiError):
    """409: the object changed, or was replaced, since it was read."""


class AlreadyExists(ApiError):
    """409: that name is taken. This is not a `Conflict`, as trying again will not help."""


class Gone(ApiError):
    """410: the resourceVersion or continue token is too old."""


class Invalid(ApiError):
    """422: the object fails validation."""


class TooManyRequests(ApiError):
    """429: the server is shedding load, or a disruption budget refuses an eviction."""


class ServerError(ApiError):
    """5xx: the server, or something behind it, failed."""


_BY_CODE = {
    400: BadRequest,
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    410: Gone,
    422: Invalid,
    429: TooManyRequests,
}


def has_cause(error: BaseException, **fields: str) -> bool:
    """Whether the server named a cause with these fields, such as `reason="NamespaceTerminating"`."""
    causes = error.details.get("causes", ()) if isinstance(error, ApiError) else ()
    return any(fields.items() <= cause.items() for cause in causes)


def error_from(body: bytes, code: int = 0, retry_after: float | None = None) -> ApiError:
    """The error for a Status, or for whatever a proxy sent in place of one."""
    try:
        status = codec.decode(body := status_as_json(body))
    except (ValueError, RecursionError):
        status = None
    if not (message := _field(status, "message", str)):
        text = " ".join(body[:_MAX_BODY_IN_MESSAGE].decode(errors="replace").split())
        hint = " (is the kind's CRD installed?)" if code == 404 else ""
        message = f"the server answered {code}: {text}{hint}"
    code, reason = code or _field(status, "code", int), _field(status, "reason", str)
    details = _field(status, "details", dict)
    causes = [cause for cause in _field(details, "causes", list) if isinstance(cause, dict)]
    if "causes" in details:
        details["causes"] = causes
    kind: type[ApiError] = _BY_CODE.get(code, ServerError if code >= 500 else ApiError)
    if reason == "AlreadyExists":
        kind = AlreadyExists
    elif kind is Invalid and any(cause.get("field") == "metadata.uid" for cause in causes):
        # A patch that names an earlier object's UID is refused as an attempt to change the UID.
        kind = Conflict
    for cause in causes:
        if cause.get("field") == "patch":
            # The server quotes the whole patched object here, which may be a Secret.
            cause["message"] = _QUOTED_VALUE.sub("Invalid value", _field(cause, "message", str))
            message = _QUOTED_VALUE.sub("Invalid value", message)
    if retry_after is None and isinstance(asked := details.get("retryAfterSeconds"), int | float):
        retry_after = max(asked, 0)
    return kind(message, code=code, reason=reason, details=details, retry_after=retry_after)


def _field(content: object, name: str, kind: type[T]) -> T:
    """An aggregated server or a proxy can put anything anywhere."""
    value = content.get(name) if isinstance(content, dict) else None
    return value if isinstance(value, kind) else kind()
