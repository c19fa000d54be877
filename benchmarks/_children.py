"""The scenario of a whole controller: make a claim for each pod that has an ephemeral volume."""

import asyncio
from collections.abc import Callable

from benchmarks import _corpus
from benchmarks._cluster import Claim, Cluster, Pod, for_each
from benchmarks._informers import TIME_LIMIT
from benchmarks._process import Process, contender
from benchmarks._results import BARE, CLIENT_GO, OURS, SYNCED, Results
from volumectl import SharedInformerFactory

_SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


async def children(cluster: Cluster, results: Results, runs: int, parents: int) -> None:
    """Needs a cluster with no other pods."""
    source = {"ephemeral": {"volumeClaimTemplate": {"spec": _SPEC}}}
    await for_each(
        range(parents), lambda n: cluster.client.create(Pod(_corpus.small_pod("default", f"p-{n}", source)))
    )
    contenders: dict[str, Callable[[], Process]] = {
        CLIENT_GO: lambda: cluster.controller_manager("ephemeral-volume-controller"),
        OURS: lambda: cluster.process(*contender("our_children")),
        SYNCED: lambda: cluster.process(*contender("our_children"), "--sync"),
        BARE: lambda: cluster.process(*contender("bare_children")),
    }
    for _ in range(runs):
        for name, process in contenders.items():
            server_before = await cluster.server_cpu()
            figures = await _race(cluster, process(), parents)
            results.add("children", name, **figures, server_cpu=await cluster.server_cpu() - server_before)
            await cluster.delete_all("/api/v1/namespaces/default/persistentvolumeclaims")


async def _race(cluster: Cluster, process: Process, parents: int) -> dict[str, float]:
    made: asyncio.Queue[float] = asyncio.Queue()
    async with SharedInformerFactory(cluster.client) as factory, asyncio.timeout(TIME_LIMIT):
        claims = factory.informer(Claim, metadata_only=True)
        claims.add_event_handler(on_add=lambda _: made.put_nowait(process.wall()))
        await factory.wait_for_cache_sync()
        async with process:
            times = [await made.get() for _ in range(parents)]
            return {
                "wall": times[-1],
                "first_to_last": times[-1] - times[0],
                "cpu": process.cpu(),
                "peak": process.peak_megabytes(),
            }
