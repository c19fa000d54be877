"""Scenarios of one informer: a first list, updates and a relist, and the cost of more pods."""

import asyncio
import signal
from pathlib import Path

from benchmarks import _peers
from benchmarks._cluster import Cluster
from benchmarks._process import BenchmarkError, Process, contender, note
from benchmarks._results import CLIENT_GO, CLOUDCOIL, IN_JSON, KOPF, MODELS, OFFICIAL, OURS, Results

# For each step of each contender.
TIME_LIMIT = 90
_LONE_UPDATES, _LONE_PAUSE = 50, 0.04
_PROTECTION, _SYNCED = "persistentvolumeclaim-protection-controller", "Caches are synced.*PVC protection"
_STALLED = r"^stalled (\S+)"


async def python_peers() -> dict[str, list[str | Path]]:
    commands = {OFFICIAL: contender("official_informer")}
    for name, module, requirements, version in [
        (CLOUDCOIL, "cloudcoil_informer", _peers.CLOUDCOIL, "3.14"),
        (KOPF, "kopf_index", _peers.KOPF, None),
    ]:
        try:
            commands[name] = contender(module, await _peers.python_with(requirements, version))
        except BenchmarkError as error:
            note(f"leaving out {name}: {error}")
    return commands


async def compare(cluster: Cluster, results: Results, runs: int, peers: dict[str, list[str | Path]]) -> None:
    """The contenders take turns, so that a slow minute of the machine does not fall on one alone."""
    ours = contender("our_informer")
    commands = {OURS: ours, IN_JSON: [*ours, "--json"], MODELS: [*ours, "--models"], **peers}
    for _ in range(runs):
        await _client_go(cluster, results)
        for name, command in commands.items():
            if not results.values("informer", name, "gave_up_after"):
                await _python(cluster, results, name, command)


async def scale(cluster: Cluster, results: Results, runs: int) -> None:
    for _ in range(runs):
        async with cluster.process(*contender("our_informer"), str(cluster.pods)) as process:
            await process.says(f"^handled {cluster.pods}$", TIME_LIMIT)
            results.add("scale", str(cluster.pods), **so_far(process), stall=await _stall(process))


async def client_go_start(cluster: Cluster) -> dict[str, float]:
    async with cluster.controller_manager(_PROTECTION) as process:
        await process.says(_SYNCED, TIME_LIMIT)
        return so_far(process)


def so_far(process: Process) -> dict[str, float]:
    return {"cpu": process.cpu(), "wall": process.wall(), "peak": process.peak_megabytes()}


async def _client_go(cluster: Cluster, results: Results) -> None:
    server_before, updates = await cluster.server_cpu(), _updates(cluster)
    async with cluster.controller_manager(_PROTECTION) as process:
        await process.says(_SYNCED, TIME_LIMIT)
        figures = await _after_sync(cluster, process, server_before)
        before = process.cpu()
        await cluster.update_pods(updates)
        await process.settles(TIME_LIMIT)
        figures |= {"update": (process.cpu() - before) / updates, "peak": process.peak_megabytes()}
        figures["lone_update"] = await _lone_update(cluster, process)
        await force_relist(cluster, process)
        await process.says(r"Caches populated.*\*v1\.Pod\b", TIME_LIMIT)
        await process.settles(TIME_LIMIT)
        results.add("informer", CLIENT_GO, **figures, relist_peak=process.peak_megabytes())


async def _python(cluster: Cluster, results: Results, name: str, command: list[str | Path]) -> None:
    server_before, updates = await cluster.server_cpu(), _updates(cluster)
    synced, updated = cluster.pods, cluster.pods + updates
    relisted = updated + _LONE_UPDATES + 1
    async with cluster.process(*command, str(synced), str(updated), str(relisted)) as process:
        try:
            await process.says(f"^handled {synced}$", TIME_LIMIT)
        except TimeoutError:
            results.add("informer", name, gave_up_after=TIME_LIMIT, peak=process.peak_megabytes())
            return
        figures = await _after_sync(cluster, process, server_before)
        if ours := name in (OURS, IN_JSON, MODELS):
            figures["stall"] = await _stall(process)
        before = process.cpu()
        await cluster.update_pods(updates)
        await process.says(f"^handled {updated}$", TIME_LIMIT)
        figures |= {"update": (process.cpu() - before) / updates, "peak": process.peak_megabytes()}
        figures["lone_update"] = await _lone_update(cluster, process)
        if ours:
            await force_relist(cluster, process)
            await process.says("too old resource version", TIME_LIMIT)
            await process.says(f"^handled {relisted}$", TIME_LIMIT)
            figures["stall"] = max(figures["stall"], await _stall(process))
            await process.settles(TIME_LIMIT)
            figures["relist_peak"] = process.peak_megabytes()
        results.add("informer", name, **figures)


def _updates(cluster: Cluster) -> int:
    return cluster.pods // 5


async def _after_sync(cluster: Cluster, process: Process, server_before: float) -> dict[str, float]:
    figures = {"cpu": process.cpu(), "wall": process.wall()}
    figures["server_cpu"] = await cluster.server_cpu() - server_before
    # What is left of the list's work must not count as that of the updates.
    await process.settles(TIME_LIMIT)
    return figures


async def _lone_update(cluster: Cluster, process: Process) -> float:
    """An update that comes alone shares its wake-up with no other, and finds the CPU's caches cold."""
    before = process.cpu()
    for _ in range(_LONE_UPDATES):
        await cluster.update_pods(1)
        await asyncio.sleep(_LONE_PAUSE)
    return (process.cpu() - before) / _LONE_UPDATES


async def force_relist(cluster: Cluster, process: Process) -> None:
    """Afterwards one pod has changed, which the process can learn only from a list."""
    process.signal(signal.SIGSTOP)
    await cluster.expire_watches()
    await cluster.update_pods(1)
    process.signal(signal.SIGCONT)


async def _stall(process: Process) -> float:
    return float((await process.says(_STALLED, TIME_LIMIT))[1])
