"""What happens to every request between a verb and the transport. `Session.open` lists these in order."""

import asyncio
import logging
import re
from collections import Counter
from collections.abc import Callable

import tenacity
from msgspec.structs import replace

from volumectl._util.retry import last_error, retry
from volumectl.api import Key
from volumectl.api.internal import has_field
from volumectl.client._credentials import Credentials
from volumectl.client._discovery import mistake_in
from volumectl.client._errors import (
    ApiError,
    BadRequest,
    Invalid,
    Misnamed,
    NotFound,
    RequestTimeout,
    TransportError,
    error_from,
    has_cause,
)
from volumectl.client._request import Request, Response, Send
from volumectl.client._requests import keys_in
from volumectl.client._scope import Write, write_scope
from volumectl.workqueue import RateLimiter

logger = logging.getLogger("volumectl.client")

_RETRY_AFTER_TRIES, _LONGEST_RETRY_AFTER = 10, 60.0
# A reset usually means one stale connection. If three in a row fail, the caller should hear of it.
_RESET_TRIES = 3
_MAX_WARNINGS = 256
# A watch that waits this long for credentials fails, so that its informer names the problem.
_WATCH_PATIENCE = 10.0
# After a `delete_all` of more objects, one list costs less than a read of each.
_MOST_NAMED = 20
_UNKNOWN_FIELD = re.compile(r'unknown field "([^"]*)"')


async def guarding(guard: Callable[[], None] | None, send: Send, request: Request) -> Response:
    """Hold back a write that the client's manager, or the running task's, may no longer make."""
    scope = write_scope.get()
    if not request.has_effects or not (guard or scope):
        return await send(request)

    def check() -> None:
        if scope:
            scope.guard()
        if guard:
            guard()

    check()
    return await send(replace(request, before_sending=check))


async def attributing(session: object, field_manager: str, send: Send, request: Request) -> Response:
    """Name the writer to the server, and tell the pass that writes what came of it."""
    if (target := request.changes) is None:
        return await send(request)
    scope, observe, cluster = write_scope.get(), None, ""
    if scope and session in scope.clusters:
        field_manager, observe, cluster = scope.field_manager, scope.observe, scope.clusters[session]
    if request.deleted_uid is None:
        request = replace(request, query={"fieldManager": field_manager, **request.query})
    if not observe or request.dry_run:
        return await send(request)

    def tell(key: Key, answer: bytes | None) -> None:
        observe(Write(target.resource, key, answer, request.deleted_uid, cluster))

    try:
        response = await send(request)
    except BaseException as error:
        # A write to many objects can be refused halfway.
        if _may_have_happened(error) or (request.method == "DELETE" and not target.key.name):
            tell(target.key, None)
        raise
    keys = keys_in(response.body) if request.answers == "list" else None
    for key in [target.key] if keys is None or len(keys) > _MOST_NAMED else keys:
        tell(key, response.body if request.answers == "object" else None)
    return response


def _may_have_happened(error: BaseException) -> bool:
    if isinstance(error, TransportError):
        return error.sent
    return error.code >= 500 if isinstance(error, ApiError) else isinstance(error, asyncio.CancelledError)


async def explaining(send: Send, request: Request) -> Response:
    """When the server knows no such path, ask whether it has the kind at another."""
    try:
        return await send(request)
    except ApiError as error:
        resource = request.about or (request.changes and request.changes.resource)
        # The list of all namespaces is there, but takes no new object.
        is_lost = isinstance(error, NotFound) or (error.code, request.method) == (405, "POST")
        if (
            resource
            and is_lost
            and not error.details.get("name")
            and (mistake := await mistake_in(send, resource))
        ):
            raise Misnamed(mistake, code=error.code, reason=error.reason) from None
        raise


async def sparing_older_servers(send: Send, request: Request) -> Response:
    """A field that the server lacks fails the write, unless the kind is known to have it by now."""
    try:
        return await send(request)
    except (BadRequest, Invalid) as error:
        unknown = _UNKNOWN_FIELD.findall(error.message) if "strict decoding error" in error.message else ()
        paths = [tuple(re.sub(r"\[\d+]", "", each).split(".")) for each in unknown]
        if not (paths and request.changes and all(has_field(request.changes.kind, each) for each in paths)):
            raise
    return await send(replace(request, query={**request.query, "fieldValidation": "Warn"}))


async def retrying(send: Send, request: Request) -> Response:
    """Repeat what the server asks to have repeated, and a read whose connection broke."""
    failures: Counter[str] = Counter()

    def is_worth_a_try(error: BaseException) -> bool:
        if isinstance(error, ApiError):
            failures["busy"] += 1
            busy = error.retry_after is not None and (error.code == 429 or error.code >= 500)
            # A budget can refuse for hours, and its refusal is the answer.
            busy = busy and not has_cause(error, reason="DisruptionBudget")
            return busy and failures["busy"] <= _RETRY_AFTER_TRIES
        failures["reset"] += 1
        broke = isinstance(error, TransportError) and error.sent and not isinstance(error, RequestTimeout)
        return broke and not request.has_effects and failures["reset"] < _RESET_TRIES

    # A watch's owner has a backoff of its own.
    return await (
        send(request) if request.is_watch else retry(lambda: send(request), is_worth_a_try, wait=_asked)
    )


def _asked(state: tenacity.RetryCallState) -> float:
    return min(getattr(last_error(state), "retry_after", 0), _LONGEST_RETRY_AFTER)


async def limiting(limiter: RateLimiter | None, send: Send, request: Request) -> Response:
    if limiter and not request.is_watch:
        await asyncio.sleep(limiter.when(None))
    return await send(request)


async def raising(warned: set[str], send: Send, request: Request) -> Response:
    """Turn a refusal into its error, and log each of the server's warnings once."""
    response = await send(request)
    for warning in response.warnings:
        if warning not in warned and len(warned) < _MAX_WARNINGS:
            warned.add(warning)
            logger.warning("the API server warns: %s", warning.removeprefix("299 - "))
    if response.status >= 300:
        raise error_from(response.body, response.status, response.retry_after)
    return response


async def authenticating(credentials: Credentials, send: Send, request: Request) -> Response:
    """After a 401, try once more if there are new credentials."""
    # A request's deadline starts once it has credentials, since a person may be signing in.
    patience = _WATCH_PATIENCE if request.is_watch else None
    credential = await credentials.get(patience)
    response = await send(replace(request, credential=credential))
    if response.status == 401:
        credentials.refused(credential)
        if (renewed := await credentials.get(patience)) != credential:
            return await send(replace(request, credential=renewed))
    return response


async def counting(
    counts: Counter[tuple[str, str, str]], host: str, send: Send, request: Request
) -> Response:
    code = "<error>"
    try:
        response = await send(request)
        code = str(response.status)
        return response
    finally:
        counts[code, request.method, host] += 1
