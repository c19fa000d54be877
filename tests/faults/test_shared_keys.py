"""Real processes that share keys. Whatever happens to one, no key is in two passes, and no count is lost."""

import asyncio
import contextlib
import itertools
import re
import signal
import time
from collections import defaultdict

from tests.faults import sharer
from tests.faults.harness import configure, figure, new_site, stopwatch, together
from tests.faults.processes import Lease, add_job
from tests.support.managers import manager_process
from volumectl import SharedInformerFactory
from volumectl.testing import FaultProxy, eventually, install_operator

NAMES = [f"job-{number}" for number in range(12)]


class Group:
    def __init__(self, site, stack):
        self.site, self._stack, self.replicas = site, stack, []
        self.counts, self.writers = defaultdict(list), {}
        # When each was killed or frozen.
        self.halted, self.thawed = {}, {}

    async def start(self, *flags):
        namespace = self.site.namespace
        options = {"namespaces": [namespace], "leader_election_namespace": namespace}
        manager = configure(sharer.build(), leader_elect=True, share_keys=True, **options)
        proxy = await self._stack.enter_async_context(FaultProxy(self.site.plane.url))
        kubeconfig = await install_operator(self.site.plane, manager, server=proxy.url)
        flags += (f"--namespace={namespace}", "--leader-elect", f"--leader-election-namespace={namespace}")
        process = manager_process(kubeconfig, *flags, program=["-P", sharer.__file__])
        self.replicas.append(replica := await self._stack.enter_async_context(process))
        replica.proxy = proxy
        await replica.prints("leading, as|standing by")
        return replica

    async def sharing(self, count):
        for _ in range(count):
            await self.start("--share-keys")
        for each in self.replicas[-count:]:
            await each.prints(f"sharing the keys with {count - 1} other")
        return await self.all_written(lambda pid: True)

    async def all_written(self, is_wanted):
        """Wait for another write to each key, by a process that is wanted. Returns who made those."""
        self.writers.clear()
        await eventually(
            lambda: self.writers,
            lambda by: len(by) == len(NAMES) and all(map(is_wanted, by.values())),
            timeout=120,
        )
        return dict(self.writers)

    def halt(self, replica, number):
        replica.signal(number)
        self.halted[replica.pid] = time.monotonic()

    async def moves_from(self, replica, what):
        elapsed = stopwatch()
        await self.all_written(lambda pid: pid != replica.pid)
        figure(f"a member {what} to a write for each of its keys, with passes of 0.7 s", elapsed())
        return elapsed()

    def passes(self, name):
        for each in self.replicas:
            times = [float(it) for it in re.findall(rf"^(?:began|ended) {name} (\S+)$", each.output, re.M)]
            halted, thawed = (it.get(each.pid, float("inf")) + 1 for it in (self.halted, self.thawed))
            for began, ended in itertools.zip_longest(times[::2], times[1::2], fillvalue=time.monotonic()):
                # A frozen pass ends only once it is thawed. That it writes nothing then shows in the counts.
                if not halted < began < thawed:
                    yield began, min(ended, halted) if began <= halted else ended

    def note(self, event):
        self.counts[event.key.name].append(int(event.object["data"]["count"]))
        self.writers[event.key.name] = int(event.object["data"]["by"])


@contextlib.asynccontextmanager
async def group(plane):
    async with new_site(plane) as site, SharedInformerFactory(site.admin) as factory:
        for name in NAMES:
            await add_job(site, name, "count", count="0")
        async with contextlib.AsyncExitStack() as stack:
            made = Group(site, stack)
            jobs = factory.informer(sharer.ConfigMap, namespace=site.namespace, labels="job")
            await jobs.add_event_handler(on_update=made.note).wait_for_sync()
            yield made
    for name in NAMES:
        assert made.counts[name] == list(range(1, len(made.counts[name]) + 1))
        for earlier, later in itertools.pairwise(sorted(made.passes(name))):
            assert earlier[1] <= later[0], name


async def test_keys_move_with_no_overlap(control_plane):
    await together(*(each(control_plane) for each in (stopped_and_killed, cut_off_and_frozen, upgraded)))


async def stopped_and_killed(plane):
    async with group(plane) as made:
        await made.sharing(3)
        (stopped := made.replicas[0]).signal(signal.SIGTERM)
        # Waiting for its Lease to expire would take 13 s or more.
        assert await made.moves_from(stopped, "stopped") < 12
        assert await stopped.wait() == 0
        made.halt(killed := made.replicas[1], signal.SIGKILL)
        await made.moves_from(killed, "killed")
        # That of the leader, and that of the last member.
        await eventually(
            lambda: made.site.admin.list(Lease, namespace=made.site.namespace),
            lambda it: len(it) == 2,
            timeout=60,
        )


async def cut_off_and_frozen(plane):
    async with group(plane) as made:
        await made.sharing(3)
        cut_off, frozen = made.replicas[1:]
        cut_off.proxy.blackhole(new_connections=True)
        made.halt(frozen, signal.SIGSTOP)
        await made.all_written(lambda pid: pid not in (cut_off.pid, frozen.pid))
        await asyncio.sleep(made.halted[frozen.pid] + 11 - time.monotonic())
        cut_off.proxy.heal()
        frozen.signal(signal.SIGCONT)
        made.thawed[frozen.pid] = time.monotonic()
        for each in (cut_off, frozen):
            await each.prints(r"(?s)has no share of the keys.*sharing the keys with", timeout=120)
        await made.all_written(lambda pid: True)


async def upgraded(plane):
    async with group(plane) as made:
        old = await made.start()
        new = await made.start("--share-keys")
        await made.all_written(lambda pid: pid == old.pid)
        old.signal(signal.SIGTERM)
        await made.all_written(lambda pid: pid == new.pid)
        await made.start()
        await made.all_written(lambda pid: pid == new.pid)
        new.signal(signal.SIGTERM)
        await made.moves_from(new, "that was the last to share stopped")
