"""Scenarios of `volumectl manager`, with its default controllers and its own RBAC."""

import asyncio
import statistics
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp

from benchmarks import _corpus
from benchmarks._cluster import Claim, Cluster, Pod, for_each, total
from benchmarks._informers import TIME_LIMIT, client_go_start, so_far
from benchmarks._process import BenchmarkError, Process
from benchmarks._results import CLIENT_GO, COLLECTOR, EMPTY, FIRST_PASS, PODS_ONLY, SCRAPED, WARM, Results
from volumectl import Event, SharedInformerFactory
from volumectl.cli._manager import build_manager
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.testing import install_operator

_FIRST_PASS_LIMIT = 900
# Every watch is renewed at least once in this time.
_IDLE_SECONDS = 30
_SCRAPES = 5
_LIVE = "live"
_PROBE_EVERY = 0.15
_WRITES = 'method="(?!GET)'


class _Running:
    def __init__(self, process: Process, session: aiohttp.ClientSession, url: str) -> None:
        self.process, self._session, self._url = process, session, url

    async def metrics(self) -> str:
        async with self._session.get(self._url, raise_for_status=True) as response:
            return await response.text()

    async def cpu_until_a_probe_is_answered(self) -> float:
        """A stall of its loop, in its own CPU time, which other work on the machine does not lengthen."""
        before = self.process.cpu()
        async with self._session.get(self._url.replace("/metrics", "/healthz")) as response:
            await response.read()
        spent = self.process.cpu() - before
        await asyncio.sleep(0.01)
        return spent

    async def writes(self) -> float:
        return total(await self.metrics(), "rest_client_requests_total", _WRITES)

    async def stalls(self) -> float:
        """How often its own timer, due four times a second, has fired over 100 ms late."""
        metrics, lag = await self.metrics(), "volumectl_event_loop_lag_seconds"
        return total(metrics, f"{lag}_count") - total(metrics, f"{lag}_bucket", r'le="0\.1"')

    async def catches_up(self) -> None:
        async with asyncio.timeout(_FIRST_PASS_LIMIT):
            while total(await self.metrics(), "(?:workqueue_depth|controller_runtime_active_workers)"):
                await asyncio.sleep(1)


class ManagerScenario:
    def __init__(self, cluster: Cluster, results: Results) -> None:
        self._cluster, self._results = cluster, results
        self._kubeconfig: Path | None = None

    async def start_only(self) -> None:
        """What it needs with no claims, for the sizing rule."""
        async with self._running() as manager:
            await manager.process.settles(TIME_LIMIT)
            self._add(PODS_ONLY if self._cluster.pods else EMPTY, manager.process)

    async def at_the_limit(self) -> None:
        async with self._running() as manager:
            await manager.catches_up()
            self._results.add("limit", WARM, **so_far(manager.process), stalls=await manager.stalls())

    async def collector_start(self, runs: int) -> None:
        """The node collector alone, until it has its keys, in turns with client-go."""
        for _ in range(runs):
            self._results.add("collector", CLIENT_GO, **await client_go_start(self._cluster))
            async with self._running("--controllers=node-collector") as manager:
                self._results.add("collector", COLLECTOR, **so_far(manager.process))

    async def first_pass(self) -> None:
        """It makes a runtime for each claim, while new pods keep coming that it should report at once."""
        cluster, probes = self._cluster, max(2, self._cluster.pods // 20)
        await cluster.add_namespace(_LIVE)
        await for_each(range(probes), lambda number: cluster.client.create(_probe_claim(number)))
        server_before = await cluster.server_cpu()
        async with self._running() as manager:
            delays = await self._probe_while(asyncio.create_task(manager.catches_up()), probes)
            await manager.catches_up()
            self._add(
                FIRST_PASS,
                manager.process,
                server_cpu=await cluster.server_cpu() - server_before,
                writes=await manager.writes(),
                stalls=await manager.stalls(),
                probes=len(delays),
                live_median=statistics.median(delays),
                live_p99=statistics.quantiles(delays, n=100, method="inclusive")[-1],
            )
        in_use = sum(each.status.phase == "InUse" for each in await cluster.client.list(Runtime))
        if in_use < cluster.pods:
            raise BenchmarkError(f"the first pass left only {in_use} of {cluster.pods} claims InUse")

    async def warm_restart(self) -> None:
        """It starts with everything in order, sits idle, and then sees updates that concern no claim."""
        async with self._running() as manager:
            process, updates = manager.process, self._cluster.pods // 10
            await manager.catches_up()
            await process.settles(TIME_LIMIT)
            figures = {"cpu": process.cpu(), "wall": process.wall()}
            await asyncio.sleep(_IDLE_SECONDS)
            figures["idle"] = (process.cpu() - figures["cpu"]) / _IDLE_SECONDS
            before = process.cpu()
            await self._cluster.update_pods(updates)
            await process.settles(TIME_LIMIT)
            figures["update"] = (process.cpu() - before) / updates
            self._add(WARM, process, **figures, writes=await manager.writes(), stalls=await manager.stalls())

    async def scrapes(self) -> None:
        """With the series of each object. The first scrape describes them all, and later ones reuse that."""
        await self._add_usage()
        async with self._running("--object-metrics", "--collect-usage") as manager:
            process = manager.process
            await process.settles(TIME_LIMIT)
            resident, costs, waits = process.reset_peak(), [], list[float]()
            for _ in range(_SCRAPES):
                before, scrape = process.cpu(), asyncio.create_task(manager.metrics())
                while not scrape.done():
                    waits.append(await manager.cpu_until_a_probe_is_answered())
                costs.append(process.cpu() - before)
            if total(text := scrape.result(), "volumectl_claim_inodes_used") < self._cluster.pods:
                raise BenchmarkError("a scrape left out some claims")
            self._results.add(
                "scrape",
                SCRAPED,
                series=text.count("\n") - text.count("\n#"),
                first_scrape=costs[0],
                later_scrape=statistics.median(costs[1:]),
                stall=max(waits),
                added=process.peak_megabytes() / resident - 1,
            )

    async def _add_usage(self) -> None:
        """As a kubelet's samples would. A manager without --collect-usage removes them."""
        usage = {"usedBytes": 3 * 10**9 + 1, "availableBytes": 7 * 10**9 - 1, "capacityBytes": 10**10}
        usage |= {"inodesUsed": 1234, "inodesFree": 654321}
        client, status = self._cluster.client, {"usage": {**usage, "observedAt": "2030-01-01T00:00:00Z"}}
        runtimes = await client.list(Runtime)
        await for_each(range(len(runtimes)), lambda number: client.patch_status(runtimes[number], status))

    async def clean_up(self) -> None:
        await self._cluster.delete_all(f"/api/v1/namespaces/{_LIVE}/pods?gracePeriodSeconds=0")

    def _add(self, phase: str, process: Process, **figures: float) -> None:
        self._results.add("manager", phase, **so_far(process) | figures)

    @asynccontextmanager
    async def _running(self, *more_flags: str) -> AsyncIterator[_Running]:
        """From when the node collector has its keys."""
        self._kubeconfig = self._kubeconfig or await install_operator(
            self._cluster.plane, build_manager("--collect-usage")
        )
        flags = [
            f"--kubeconfig={self._kubeconfig}",
            "--metrics-bind-address=127.0.0.1:0",
            "--health-probe-bind-address=127.0.0.1:0",
            # The scenarios poll /metrics far more often than Prometheus would.
            "--object-metrics=false",
            *more_flags,
        ]
        async with (
            self._cluster.process(sys.executable, "-m", "volumectl", "manager", *flags) as process,
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIME_LIMIT)) as session,
        ):
            url = (await process.says(r"serving (\S+/metrics)", TIME_LIMIT))[1]
            await process.says(r"(?=.*\bnode-collector\b).*\bstarted\b", TIME_LIMIT)
            yield _Running(process, session, url)

    async def _probe_while(self, busy: asyncio.Task[None], most: int) -> list[float]:
        """The seconds from sending each new pod until a watch shows its node in its claim's runtime."""
        client, sent = self._cluster.client, dict[str, float]()
        delays: asyncio.Queue[float] = asyncio.Queue()

        def observe(event: Event[Runtime]) -> None:
            if event.object.status.mounted_nodes and event.key.name in sent:
                delays.put_nowait(time.monotonic() - sent.pop(event.key.name))

        async with SharedInformerFactory(client) as factory, asyncio.timeout(_FIRST_PASS_LIMIT):
            factory.informer(Runtime, namespace=_LIVE).add_event_handler(on_add=observe, on_update=observe)
            await factory.wait_for_cache_sync()
            count = 0
            while count < 2 or (count < most and not busy.done()):
                name = f"data-{count}"
                sent[name] = time.monotonic()
                source = {"persistentVolumeClaim": {"claimName": name}}
                await client.create(Pod(_corpus.small_pod(_LIVE, name, source)))
                count += 1
                await asyncio.sleep(_PROBE_EVERY)
            await busy
            return [await delays.get() for _ in range(count)]


def _probe_claim(number: int) -> object:
    spec = _corpus.claim(number)["spec"] | {"volumeName": ""}
    return Claim(metadata={"namespace": _LIVE, "name": f"data-{number}"}, spec=spec)
