"""Request builders and the write guard, with no server."""

import asyncio
import json

import pytest

from tests.support.widgets import Widget
from volumectl import Key, LeadershipLost
from volumectl.client import _requests as requests
from volumectl.client._errors import error_from
from volumectl.client._middleware import guarding
from volumectl.client._request import Request, Response, Target
from volumectl.client._scope import WriteScope, write_scope

TARGET = Target(Widget, Key("a b", "c?d"))
COLLECTION = "/apis/test.volumectl.io/v1/namespaces/a%20b/widgets"


@pytest.mark.parametrize(
    ("built", "method", "below", "changes"),
    [
        (requests.get(TARGET), "GET", "/c%3Fd", None),
        (requests.get_subresource(TARGET, "scale", None), "GET", "/c%3Fd/scale", None),
        (requests.create(TARGET, {}), "POST", "", TARGET),
        (requests.apply(TARGET, {}, "status", force=True), "PATCH", "/c%3Fd/status", TARGET),
        (requests.patch(TARGET, []), "PATCH", "/c%3Fd", TARGET),
        (requests.delete(TARGET, "Orphan", {}), "DELETE", "/c%3Fd", TARGET),
    ],
)
def test_a_request_says_where_it_goes_and_what_it_changes(built, method, below, changes):
    assert (built.method, built.path, built.changes) == (method, COLLECTION + below, changes)


@pytest.mark.parametrize(("method", "changes", "is_sent"), [("POST", None, True), ("GET", TARGET, False)])
async def test_a_tasks_guard_holds_back_what_changes_something_on_any_client(method, changes, is_sent):
    sent = []

    def guard():
        raise LeadershipLost("lost")

    async def send(request):
        sent.append(request)
        return Response(200, b"")

    async def in_a_pass():
        write_scope.set(WriteScope(guard, clusters={object(): ""}, field_manager="another client's"))
        await guarding(None, send, Request(method=method, path="/", changes=changes))

    [outcome] = await asyncio.gather(in_a_pass(), return_exceptions=True)
    assert (bool(sent), isinstance(outcome, LeadershipLost)) == (is_sent, not is_sent)


@pytest.mark.parametrize(
    ("code", "reason", "is_refusal"),
    [
        *((code, "", True) for code in (400, 403, 422)),
        (500, "InternalError", True),
        *((code, "", False) for code in (401, 404, 409, 429, 500, 503)),
        (504, "Timeout", False),
    ],
)
def test_a_refusal_is_told_by_status_and_reason_unless_a_webhook_chose_them(code, reason, is_refusal):
    status = json.dumps({"message": "a webhook", "reason": reason}).encode()
    assert error_from(status, code).is_refusal is is_refusal
    denial = json.dumps({"message": 'admission webhook "a.b.c" denied the request: no'}).encode()
    assert error_from(denial, code).is_refusal
