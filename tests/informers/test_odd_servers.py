"""Informers against HTTP answers that no healthy API server gives, on virtual time."""

import asyncio
import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.widgets import ConfigMap
from volumectl import ApiError, SharedInformerFactory
from volumectl.client._formats import Formats
from volumectl.client._list_watch import HttpListWatch
from volumectl.client._request import Response
from volumectl.client.internal import error_from, has_cause


def item(name, version="5", **data):
    metadata = {"namespace": "ns", "name": name, "uid": name, "resourceVersion": version}
    return {"metadata": metadata, "data": data}


def listing(*items, version="9", **metadata):
    return {"kind": "ConfigMapList", "metadata": {"resourceVersion": version, **metadata}, "items": items}


class Server:
    """Answers each list 200 with `answer()`, and refuses each watch with the status `refusal`."""

    def __init__(self, answer, refusal=410):
        self.answer, self.refusal, self.requests, self.internal = answer, refusal, 0, self

    def list_watch(self, collection, reads_whole):
        return HttpListWatch(self._send, Formats(protobuf=True), collection, reads_whole)

    async def _send(self, request):
        self.requests += 1
        await asyncio.sleep(0.001)
        if request.streams:
            raise error_from(self.refusal_body, self.refusal)
        answer = self.answer()
        return Response(200, answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    refusal_body = b'{"message": "no"}'


NOT_THE_LIST = {
    "a Status": {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": 503},
    "a Status with items": {"kind": "Status", "metadata": {}, "items": []},
    "an empty object": {},
    "an array": [],
    "null": None,
    "one object": {"kind": "ConfigMap", **item("a")},
    "another kind's": {**listing(), "kind": "SecretList"},
    "another group's": {**listing(), "apiVersion": "example.com/v1"},
    "a table": {"kind": "Table", "metadata": {}, "rows": []},
    "items with no metadata": listing({}),
    "items that are numbers": listing(1),
    "a sign-in page": b"<html>Sign in</html>",
    "no body": b"",
}


@pytest.mark.looptime
@pytest.mark.parametrize("answer", NOT_THE_LIST)
async def test_what_is_not_the_list_is_an_error_and_the_cache_stands(answer, caplog):
    server = Server(lambda: listing(item("a"), item("b")))
    async with SharedInformerFactory(server) as factory:
        informer, deletes = factory.informer(ConfigMap), []
        informer.add_event_handler(on_delete=deletes.append)
        await factory.wait_for_cache_sync()
        server.answer = lambda: NOT_THE_LIST[answer]
        await asyncio.sleep(60)
        assert (len(informer.lister.list()), deletes) == (2, [])
        [problem] = factory.problems()
        assert "is not a list of those objects" in problem or "an item that is no object" in problem
    assert "Traceback" not in caplog.text


@pytest.mark.looptime
@pytest.mark.parametrize("tokens", ["a", "ab", "abcb"])
async def test_pages_that_go_in_a_circle_are_backed_off_from(tokens):
    circle = itertools.cycle(tokens)
    server = Server(lambda: listing(item("a"), **{"continue": next(circle)}))
    async with SharedInformerFactory(server) as factory:
        factory.informer(ConfigMap)
        await asyncio.sleep(60)
        assert "list never ends" in factory.problems()[0]
        assert server.requests < 60


@pytest.mark.looptime
async def test_empty_pages_without_end_are_a_named_problem():
    tokens = itertools.count()
    server = Server(lambda: listing(**{"continue": str(next(tokens))}))
    async with SharedInformerFactory(server) as factory:
        factory.informer(ConfigMap)
        await asyncio.sleep(2.5)
        assert "list never ends" in factory.problems()[0]


@pytest.mark.looptime
@pytest.mark.parametrize("names", ["a", "abc"])
async def test_pages_that_repeat_objects_under_fresh_tokens_are_backed_off_from(names):
    circle, tokens = itertools.cycle(names), map(str, itertools.count())
    server = Server(lambda: listing(item(next(circle), next(tokens)), **{"continue": next(tokens)}))
    async with SharedInformerFactory(server) as factory:
        factory.informer(ConfigMap)
        await asyncio.sleep(60)
        assert "list never ends" in factory.problems()[0]
        assert server.requests < 60


@pytest.mark.looptime
async def test_new_objects_without_end_are_a_named_problem(monkeypatch):
    monkeypatch.setattr("volumectl.client._list_watch._MOST_PAGES", 100)  # Only to save time.
    fresh = map(str, itertools.count())
    server = Server(lambda: listing(item(next(fresh)), **{"continue": next(fresh)}))
    async with SharedInformerFactory(server) as factory:
        factory.informer(ConfigMap)
        await asyncio.sleep(60)
        assert "list never ends: it has over 100 pages" in factory.problems()[0]
        assert server.requests < 1000


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 600) | st.sampled_from(["", "patch", "metadata.uid", 0.5]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["causes", "field", "reason", "message", "retryAfterSeconds"]), inner
        )
    ),
    max_leaves=6,
)


@given(
    st.fixed_dictionaries({}, optional=dict.fromkeys(["message", "code", "reason", "details"], ANYTHING)),
    st.sampled_from([0, 404, 422, 500]),
)
def test_an_error_is_well_typed_whatever_its_fields_hold(status, code):
    error = error_from(json.dumps(status).encode(), code)
    assert isinstance(error, ApiError)
    assert all(
        map(isinstance, (error.message, error.code, error.reason, error.details), (str, int, str, dict))
    )
    assert error.message
    assert (error.retry_after or 0) >= 0
    assert not has_cause(error, reason="NamespaceTerminating")


@pytest.mark.looptime
async def test_an_error_with_odd_fields_is_backed_off_from_and_named(caplog):
    server = Server(lambda: listing(item("a")), refusal=500)
    server.refusal_body = b'{"message": 7, "reason": [], "details": {"causes": 1, "retryAfterSeconds": "x"}}'
    async with SharedInformerFactory(server) as factory:
        factory.informer(ConfigMap)
        await asyncio.sleep(60)
        assert "the server answered 500" in factory.problems()[0]
        assert server.requests < 20
    assert "Traceback" not in caplog.text


@pytest.mark.looptime
@pytest.mark.parametrize("has_versions", [False, True])
async def test_a_kind_that_cannot_be_watched_is_listed_again_and_again(has_versions):
    def answer():
        version = str(usage) if has_versions else ""
        return listing(item("a", version, cpu=str(usage)), item("b", ""), version=version)

    usage, server = 1, Server(answer, refusal=405)
    async with SharedInformerFactory(server) as factory:
        informer, updates = factory.informer(ConfigMap), []
        informer.add_event_handler(on_update=lambda event: updates.append(event.object.data))
        await asyncio.sleep(1)
        for usage in (2, 3):
            await asyncio.sleep(15)
            assert (updates[-1], factory.problems()) == ({"cpu": str(usage)}, [])
        await asyncio.sleep(60)
        assert len(updates) == 2
        assert server.requests < 20
        # As a new leader asks.
        has_caught_up = informer.internal.cache.catch_up(asyncio.get_running_loop().time())
        await asyncio.sleep(2)
        assert has_caught_up()
