"""The API server crashes and comes back."""

import asyncio
import logging

import pytest

from tests.faults.harness import figure, probe, running_operator, stopwatch, together
from tests.support.objects import config_map
from volumectl import SharedInformerFactory
from volumectl.testing import ControlPlane, FakeListWatch, eventually

GONE, REBORN = [f"gone-{n}" for n in range(30)], [f"reborn-{n}" for n in range(10)]
INFORMERS = 2


@pytest.mark.timeout(480)  # Two starts of the server, and a backoff that grows while it starts.
async def test_an_outage_is_waited_out_quietly_and_no_delete_is_lost(caplog):
    caplog.set_level(logging.INFO)

    def log_of(operator):
        return [line for line in caplog.messages if operator.site.namespace in line]

    async with (
        ControlPlane(controller_manager=False) as plane,
        running_operator(plane) as current,
        running_operator(plane) as behind,
    ):
        await fall_behind(behind)
        before = current.proxy.connections
        caplog.clear()
        await plane.stop_api_server()
        await asyncio.sleep(15)

        connections, lines = (current.proxy.connections - before) / INFORMERS, len(log_of(current))
        figure("connections of each informer in a 15 s outage", connections, "")
        figure("log lines of the operator in it", lines, "")
        assert 1 <= connections <= 10
        assert 1 <= lines <= 4
        assert await probe(current.manager, "/healthz") == (200, "ok\n")
        status, reasons = await probe(current.manager, "/readyz")
        assert (status, reasons.count("is stale: cannot reach https://127.0.0.1")) == (503, INFORMERS)

        await plane.start_api_server()
        behind.proxy.heal()
        elapsed = stopwatch()
        await current.site.change_everything()
        await together(current.converged(), behind.converged())
        figure("server ready to converged", elapsed())
        assert await probe(current.manager, "/readyz") == (200, "ok\n")

        # A new server has no history from before its start, so this is a real 410.
        assert any("too old resource version" in line for line in log_of(behind))
        assert {key.name: behind.deployments.story(key) for _, key in behind.deployments.events} == {
            "added": ["add"],
            "edited": ["update"],
            **{name: ["missed delete"] for name in [*GONE, "deleted", "unlabelled"]},
            **{name: ["missed delete", "add"] for name in [*REBORN, "recreated"]},
        }


@pytest.mark.looptime
async def test_the_410_after_a_long_outage_is_not_backed_off_from():
    source, missed = FakeListWatch(), config_map("ns", "missed")
    async with SharedInformerFactory(source) as factory:
        informer = factory.informer(type(missed))
        await factory.wait_for_cache_sync()
        source.disconnect()
        source.put(missed)
        await asyncio.sleep(600)
        source.reconnect(expired=True)
        await eventually(lambda: "too old" in factory.problems()[0], timeout=61)
        await eventually(informer.lister.list_keys, timeout=2)


async def fall_behind(operator):
    """Delete and recreate Deployments while the operator cannot watch."""
    site = operator.site
    for name in GONE + REBORN:
        await site.deploy(name)
    await operator.converged()
    operator.deployments.events.clear()
    operator.proxy.refuse()
    await site.change_everything()
    for name in GONE + REBORN:
        await site.delete(name)
    for name in REBORN:
        await site.deploy(name, app="second-life")
