"""The reflector against scripted answers that a real server cannot be made to give on cue."""

import asyncio
import contextlib
import itertools
import json

import pytest

from tests.support.widgets import ConfigMap
from volumectl import Forbidden, Gone, RequestTimeout, SharedInformerFactory, TooManyRequests, TransportError
from volumectl.api.internal import resource_of, wire

pytestmark = pytest.mark.looptime

JSON = wire.json_format(resource_of(ConfigMap))


def now():
    return asyncio.get_running_loop().time()


def item(name, version):
    return {"metadata": {"namespace": "ns", "name": name, "uid": name, "resourceVersion": str(version)}}


def event(kind, body):
    return json.dumps({"type": kind, "object": body}).encode()


def bookmark(version, end=False):
    annotations = {"k8s.io/initial-events-end": "true"} if end else None
    return event("BOOKMARK", {"metadata": {"resourceVersion": str(version), "annotations": annotations}})


def status(code, message="refused", **details):
    return event("ERROR", {"kind": "Status", "code": code, "message": message, "details": details})


def page(*names, version=10, more=""):
    metadata = {"resourceVersion": str(version), "continue": more}
    return JSON.page(json.dumps({"metadata": metadata, "items": [item(name, 1) for name in names]}).encode())


SYNCED = [event("ADDED", item("a", 1)), bookmark(10, end=True)]


class Script:
    """Each request takes the next answer: an error, a page, or a stream of lines, pauses and errors.

    A stream goes silent after its last step, unless that is None. With no answers left, watches are healthy.
    """

    def __init__(self, *answers):
        self.answers, self.requests, self.times = list(answers), [], []
        self.internal, self.found, self.format = self, None, JSON

    def list_watch(self, collection, reads_whole):
        return self

    async def look_up(self, key):
        """With no page in `found`, its versions have no order, so nothing can be told from them."""
        return self.found or page(version="opaque")

    def _next(self, request, otherwise):
        self.requests.append(request)
        self.times.append(now())
        answer = self.answers.pop(0) if self.answers else otherwise
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def list(self, next_page, timeout):
        await asyncio.sleep(1)
        return self._next(f"list {next_page}".strip(), page())

    @contextlib.asynccontextmanager
    async def watch(self, version, seconds, timeout):
        self.steps = iter(self._next("stream" if version is None else f"watch {version}", [seconds, None]))
        yield self

    async def read(self, deadline):
        for step in self.steps:
            if isinstance(step, Exception):
                raise step
            if not isinstance(step, int | float):
                return [step] if step else []
            if now() + step > deadline:
                break
            await asyncio.sleep(step)
        await asyncio.sleep(deadline - now())
        raise RequestTimeout("silence")


async def run(script, seconds=120):
    """The names in the cache after each event, then at the end."""
    async with SharedInformerFactory(script) as factory:
        informer, heard = factory.informer(ConfigMap), []
        informer.add_event_handler(
            **dict.fromkeys(["on_add", "on_update", "on_delete"], lambda it: heard.append(it.key.name))
        )
        await asyncio.sleep(seconds)
        assert factory.problems() == []
        return heard, sorted(each.key.name for each in informer.lister.list())


async def test_watches_resume_from_the_last_version_and_handlers_see_no_bookmark():
    script = Script(SYNCED, [event("ADDED", item("b", 11)), TransportError("cut")], [bookmark(20), 5, None])
    assert await run(script) == (["a", "b"], ["a", "b"])
    assert script.requests[:4] == ["stream", "watch 10", "watch 11", "watch 20"]


@pytest.mark.parametrize(
    "stream",
    [[status(500)], [event("ADDED", item("ghost", 1))], [event("ADDED", item("ghost", 1)), bookmark(5)]],
    ids=["error in the stream", "quiet", "ordinary bookmark"],
)
async def test_a_streaming_list_that_does_not_end_falls_back_to_pages(stream):
    script = Script(stream, page("a", more="2"), page("b"))
    assert await run(script) == (["a", "b"], ["a", "b"])
    assert script.requests[:4] == ["stream", "list", "list 2", "watch 10"]


async def test_a_list_that_makes_progress_is_never_cut_short():
    slow = itertools.chain.from_iterable((2, event("ADDED", item(f"n{n}", 1))) for n in range(400))
    script = Script([*slow, bookmark(10, end=True)])
    assert len((await run(script, 900))[1]) == 400
    assert script.requests[:2] == ["stream", "watch 10"]


async def test_an_expired_continue_token_restarts_the_list_and_nothing_partial_is_stored():
    script = Script([status(500)], page("ghost", more="2"), Gone("expired", code=410), page("a"))
    assert await run(script) == (["a"], ["a"])


@pytest.mark.parametrize(
    "failure",
    [
        Gone("too old", code=410),
        [status(410)],
        [status(504, "Timeout", causes=[{"reason": "ResourceVersionTooLarge"}])],
        [b"{not json"],
    ],
    ids=["410", "410 in the stream", "too large", "garbage"],
)
async def test_a_lost_place_causes_a_relist(failure):
    script = Script(SYNCED, failure, [event("ADDED", item("b", 15)), bookmark(20, end=True)])
    assert await run(script) == (["a", "a", "b"], ["b"])
    assert script.requests[:4] == ["stream", "watch 10", "stream", "watch 20"]


@pytest.mark.parametrize(
    "failure",
    [
        TooManyRequests("busy", code=429),
        TransportError("refused", sent=False),
        Forbidden("no", code=403),
        [None],
    ],
    ids=["429", "refused", "403", "closed at once"],
)
async def test_failures_back_off_without_a_relist_and_health_resets_the_backoff(failure, caplog):
    script = Script(SYNCED, *[failure] * 9, [20, None], failure)
    await run(script, 900)
    assert set(script.requests[1:]) == {"watch 10"}
    gaps = [later - earlier for earlier, later in itertools.pairwise(script.times[1:13])]
    floors = [0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30, 30, 30, 20, 0.8]
    assert all(floor - 0.001 <= gap <= 2 * floor for gap, floor in zip(gaps, floors, strict=True)), gaps
    assert max(gaps) <= 45.001
    assert len([each for each in caplog.records if each.levelname == "WARNING"]) <= 3


@pytest.mark.parametrize(("asked", "waited"), [(7, 7), (3600, 30)])
async def test_a_throttled_watch_waits_as_it_is_told_up_to_30_s(asked, waited):
    script = Script(SYNCED, TooManyRequests("busy", code=429, retry_after=asked))
    await run(script)
    assert script.times[2] - script.times[1] == pytest.approx(waited, abs=0.01)
    assert script.requests[2] == "watch 10"


async def test_a_silent_watch_is_replaced_within_35_s():
    script = Script(SYNCED, [])
    await run(script)
    assert script.times[2] - script.times[1] <= 35.01
    assert script.requests[2] == "watch 10"


@pytest.mark.parametrize(
    "barren", [[], [1.5, TransportError("cut")], [11, status(500)]], ids=["silent", "cut", "error"]
)
async def test_watches_that_open_and_never_deliver_are_made_up_for_by_a_list(barren):
    class Hiding(Script):
        def _next(self, request, otherwise):
            changed = [event("ADDED", item("b", 15)), bookmark(20, end=True)]
            return super()._next(request, changed if request == "stream" else barren)

    script = Hiding(SYNCED)
    async with SharedInformerFactory(script) as factory:
        informer = factory.informer(ConfigMap)
        await asyncio.sleep(100)
        assert [each.name for each in informer.lister.list_keys()] == ["b"]
        assert script.requests.count("stream") == 2


async def test_quiet_watches_that_are_cut_after_a_bookmark_cost_no_list():
    script = Script(SYNCED, *[[bookmark(10), 10, TransportError("cut")]] * 20)
    await run(script, 400)
    assert script.requests.count("stream") == 1


async def test_a_stream_of_another_kind_is_no_list():
    other = [event("ADDED", {"kind": "Secret", **item("b", 15)}), bookmark(20, end=True)]
    script = Script(SYNCED, [status(410)], other, page("a"))
    assert await run(script) == (["a"], ["a"])


async def test_a_watch_that_waited_for_its_connection_still_gets_its_full_time(caplog):
    class Crowded(Script):
        @contextlib.asynccontextmanager
        async def watch(self, *request):
            await asyncio.sleep(10)
            async with super().watch(*request) as watch:
                yield watch

    await run(Crowded(SYNCED))
    assert "cannot watch" not in caplog.text
