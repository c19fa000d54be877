"""The scenario of replicas that share keys: passes a second, with one replica and with more."""

import asyncio
import time
from contextlib import AsyncExitStack

import aiohttp

from benchmarks._cluster import Cluster, for_each, total
from benchmarks._informers import TIME_LIMIT
from benchmarks._process import contender
from benchmarks._results import REPLICAS, Results
from volumectl import Unstructured
from volumectl.testing import eventually

ConfigMap = Unstructured.of("v1", "ConfigMap")

_SECONDS = 5


async def sharing(cluster: Cluster, results: Results, runs: int, keys: int) -> None:
    metadata = {"namespace": "default", "generateName": "job-", "labels": {"job": ""}}
    await for_each(range(keys), lambda _: cluster.client.create(ConfigMap(metadata=metadata)))
    for run in range(runs):
        for passes, many in REPLICAS.items():
            flags = ["--leader-elect", "--share-keys", f"--leader-election-id={passes}-{run}"]
            flags += ["--compute"] * (passes == "computing")
            async with AsyncExitStack() as stack:
                urls: list[str] = []
                for count in (1, many):
                    while len(urls) < count:
                        process = await stack.enter_async_context(
                            cluster.process(*contender("our_sharer"), *flags)
                        )
                        urls.append((await process.says(r"serving (\S+/metrics)", TIME_LIMIT))[1])
                    results.add("sharing", f"{passes}, {count}", rate=await _rate(urls, keys))


async def _rate(urls: list[str], keys: int) -> float:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIME_LIMIT)) as session:

        async def of_each(name: str) -> list[float]:
            async def of(url: str) -> float:
                async with session.get(url) as response:
                    return total(await response.text(), name)

            return await asyncio.gather(*map(of, urls))

        await eventually(
            lambda: of_each("volumectl_share_keys"),
            lambda it: all(it) and sum(it) == keys,
            timeout=TIME_LIMIT,
        )
        before, started = sum(await of_each("controller_runtime_reconcile_total")), time.monotonic()
        await asyncio.sleep(_SECONDS)
        return (sum(await of_each("controller_runtime_reconcile_total")) - before) / (
            time.monotonic() - started
        )
