"""Random faults during random writes, with the invariants checked after each round.

CHAOS_SECONDS says for how long new rounds begin. CHAOS_SEED picks the faults and the writes, but not
how they interleave with the operator.
"""

import asyncio
import contextlib
import gc
import logging
import os
import random
import sys
from collections import Counter
from typing import NamedTuple

import pytest

from tests.faults.cluster_faults import lose_recent_history, webhook
from tests.faults.harness import EXPOSED, Service, figure, running_operator, stopwatch
from volumectl import AlreadyExists, Conflict, NotFound
from volumectl.testing import ControlPlane, eventually

SECONDS = float(os.environ.get("CHAOS_SECONDS", "25"))
SEED = int(os.environ.get("CHAOS_SEED", "1"))
NAMES = [f"app-{number}" for number in range(12)]
FEWEST_ROUNDS = 6


class Usage(NamedTuple):
    tasks: int
    files: int
    blocks: int


class Chaos:
    def __init__(self, operator):
        self.operator, self.site, self.proxy = operator, operator.site, operator.proxy
        self.random = random.Random(SEED)
        self.faults = Counter()
        self.writes = 0
        self._deck = []

    async def round(self):
        fault = self._next_fault()
        self.faults[fault.__name__] += 1
        await self.write(5)
        await fault()
        self.proxy.heal()
        await self.write(5)
        await self.operator.converged()

    def _next_fault(self):
        # Dealt from a deck, so that even a short run meets every quick fault.
        if not self._deck:
            self._deck = [self.reset, self.cut, self.refuse, self.delay, self.lag, self.brief_silence]
            # A short run has no time for these.
            slow = [self.lasting_silence, self.restart, self.restore, self.stamping, self.failing_writes]
            self._deck += slow if SECONDS >= 120 and self.faults else []
            self.random.shuffle(self._deck)
        return self._deck.pop()

    async def write(self, count):
        for _ in range(count):
            self.writes += 1
            with contextlib.suppress(AlreadyExists, Conflict, NotFound):
                await self._write_to(self.random.choice(NAMES))
            await asyncio.sleep(self.random.uniform(0, 0.05))

    async def _write_to(self, name):
        site, choose = self.site, self.random.choice
        match choose(["create", "create", "recreate", "delete", "annotate", "relabel", "rob", "damage"]):
            case "create":
                await site.deploy(name)
            case "recreate":
                await site.delete(name)
                await site.deploy(name, app=choose(NAMES))
            case "delete":
                await site.delete(name)
            case "annotate":
                await site.patch(name, {"metadata": {"annotations": {"a": "x" * choose([1, 2, 50_000])}}})
            case "relabel":
                await site.patch(name, {"metadata": {"labels": {EXPOSED: choose([None, "yes"])}}})
            case "rob":
                await site.delete(name, Service)
            case "damage":
                await site.patch(name, {"spec": {"selector": {"app": "wrong"}}}, Service)

    async def reset(self):
        self.proxy.reset()

    async def cut(self):
        self.proxy.cut(after_bytes=self.random.randrange(10_000))
        await self.write(20)

    async def refuse(self):
        self.proxy.refuse()
        await self.write(30)

    async def delay(self):
        self.proxy.delay(self.random.uniform(0.05, 0.5))
        await self.write(30)

    async def lag(self):
        self.proxy.delay(2, new_requests=False)
        await self.write(30)

    async def brief_silence(self):
        self.proxy.blackhole(new_connections=True)
        await self.write(20)
        self.proxy.reset()

    async def lasting_silence(self):
        self.proxy.blackhole()

    async def restart(self):
        self.proxy.refuse()
        await self.write(10)
        await self.site.plane.stop_api_server()
        await self.site.plane.start_api_server()

    async def restore(self):
        await lose_recent_history(self.operator, lambda: self.write(20))

    async def stamping(self):
        async def is_at_rest():
            first = await self.site.admin.get(Service, self.site.key("victim"))
            await asyncio.sleep(2)
            return first == await self.site.admin.get(Service, self.site.key("victim"))

        async with webhook(self.site):
            await self._wake_a_new_key(is_at_rest)

    async def failing_writes(self):
        def failed():
            return self.operator.metric("rest_client_requests_total", code="500")

        before = failed()
        async with webhook(self.site, failing=True):
            await self._wake_a_new_key(lambda: failed() > before)

    async def _wake_a_new_key(self, until):
        await self.site.deploy("victim")
        await self.write(20)
        await eventually(until, timeout=90)
        await self.site.delete("victim")


def usage(operator):
    for mirror in (operator.deployments, operator.services):
        mirror.events.clear()
    gc.collect()
    # The proxy has tasks and two sockets for each connection, and keeps those that it silenced.
    tasks = [task for task in asyncio.all_tasks() if not task.get_coro().__qualname__.startswith("_Link.")]
    files = len(os.listdir("/dev/fd")) - 2 * len(operator.proxy._links)
    return Usage(len(tasks), files, sys.getallocatedblocks())


def least(samples):
    """Work that is under way only adds to a sample, while a leak raises the floor."""
    return Usage(*map(min, zip(*samples, strict=True)))


async def usage_at_rest(operator):
    first = usage(operator)
    await asyncio.sleep(0.3)
    return least([first, usage(operator)])


@pytest.fixture
def only_bugs_are_logged(monkeypatch):
    """Warnings are expected here, and pytest's store of them would look like a leak."""
    for name in [name for name in logging.root.manager.loggerDict if name.startswith("volumectl")]:
        only_bugs = [lambda record: record.levelno >= logging.ERROR or record.exc_info]
        monkeypatch.setattr(logging.getLogger(name), "filters", only_bugs)


async def test_the_invariants_hold_and_nothing_grows(only_bugs_are_logged, caplog):
    print(f"CHAOS_SEED={SEED}")
    async with ControlPlane(controller_manager=False) as plane, running_operator(plane) as operator:
        chaos, samples, elapsed = Chaos(operator), [], stopwatch()
        while elapsed() < SECONDS or len(samples) < FEWEST_ROUNDS:
            await chaos.round()
            samples.append(await usage_at_rest(operator))
            print(f"{elapsed():.0f} s: {samples[-1]}")
        assert operator.metric("volumectl_informer_errors_total") > 0

    print(f"{chaos.writes} writes, and these faults: {dict(chaos.faults)}")
    assert caplog.text == ""
    # The first third is the warm-up.
    third = len(samples) // 3
    early, late = least(samples[third:-third]), least(samples[-third:])
    figure("growth of allocated blocks", 100 * (late.blocks / early.blocks - 1), "%")
    assert late.tasks <= early.tasks + 1
    assert late.files <= early.files + 10
    # pydantic, under the official models, keeps up to 16,384 of the strings that it has parsed.
    assert late.blocks <= early.blocks + 3_000 + min(16_384, chaos.writes)
