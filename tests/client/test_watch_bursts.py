import asyncio

import pytest

from volumectl.api.internal import resource_of, wire
from volumectl.api.views import Pod
from volumectl.client._list_watch import _HttpWatch

pytestmark = pytest.mark.looptime


class Arrived:
    """A response whose next part is always there already, so that any wait is the reader's own."""

    def __init__(self, parts):
        self._parts = iter(parts)

    async def read(self, deadline):
        return next(self._parts)


async def waits_before(*parts, apart=0):
    watch, now, waits, events = (
        _HttpWatch(Arrived(parts), wire.json_format(resource_of(Pod))),
        asyncio.get_running_loop().time,
        [],
        [],
    )
    for _ in parts:
        await asyncio.sleep(apart)
        before = now()
        events += filter(None, await watch.read(before + 1))
        waits.append(round(now() - before, 3))
    assert events == b"".join(parts).split()
    return waits


async def test_a_lone_event_never_waits_even_if_it_comes_in_pieces():
    assert await waits_before(b"a\n", b"b", b"b", b"b\n", b"c\n") == [0] * 5


async def test_a_steady_trickle_never_waits():
    assert await waits_before(*[b"a\n"] * 10, apart=0.011) == [0] * 10


async def test_events_in_quick_succession_are_a_burst_too():
    assert await waits_before(*[b"a\n"] * 5, apart=0.005) == [0, 0, 0, 0.02, 0]


async def test_events_pile_up_only_while_a_burst_lasts():
    assert await waits_before(b"a\nb\nc\n", b"d\ne\nf\n", b"g\nh\n", b"i\n") == [0, 0.02, 0.02, 0]


async def test_a_reader_that_is_behind_does_not_wait():
    full = (b"x" * 9000 + b"\n") * 20
    assert await waits_before(full, full, full) == [0] * 3
