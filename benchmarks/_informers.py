"""Scenarios of one informer: a first list, updates and a relist, and the cost of more pods."""

import asyncio
import signal
from pathlib import Path

from benchmarks import _peers
from benchmarks._cluster import Cluster
from benchmarks._process import BenchmarkError, Process, contender, note
from benchmarks._results import CLIENT_GO, CLOUDCOIL, KOPF, MODELS, OFFICIAL, OURS, Results

# For each step of each contender.
TIME_LIMIT = 90
_LONE_UPDATES, _LONE_PAUSE = 50, 0.04
_STALLED = r"^stalled (\S+)"


async def python_contenders() -> dict[str, list[str | Path]]:
    commands = {
        OURS: contender("our_informer"),
        MODELS: [*contender("our_informer"), "--models"],
        OFFICIAL: contender("official_informer"),
    }
    for name, module, requirements, version in [
        (CLOUDCOIL, "cloudcoil_informer", _peers.CLOUDCOIL, "3.14"),
        (KOPF, "kopf_index", _peers.KOPF, None),
    ]:
        try:
            commands[name] = contender(module, await _peers.python_with(requirements, version))
        except BenchmarkError as error:
            note(f"leaving out {name}: {error}")
    return commands


async def compare(
    cluster: Cluster, results: Results, runs: int, commands: dict[str, list[str | Path]]
) -> None:
    """The contenders take turns, so that a slow minute of the machine does not fall on one alone."""
    for _ in range(runs):
        await _client_go(cluster, results)
        for name, command in commands.items():
            if not results.values("informer", name, "gave_up_after"):
                await _python(cluster, results, name, command)


async def scale(cluster: Cluster, results: Results, runs: int) -> None:
    for _ in range(runs):
        async with cluster.process(*contender("our_informer"), str(cluster.pods)) as process:
            await process.says(f"^handled {cluster.pods}$", TIME_LIMIT)
            figures = {"cpu": process.cpu(), "peak": process.peak_megabytes(), "wall": process.wall()}
            results.add("scale", str(cluster.pods), **figures, stall=await _stall(process))


async def _client_go(cluster: Cluster, results: Results) -> None:
    server_before, updates = await cluster.server_cpu(), _updates(cluster)
    async with cluster.controller_manager("persistentvolumeclaim-protection-controller") as process:
        await process.says("Caches are synced.*PVC protection", TIME_LIMIT)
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
        if ours := name in (OURS, MODELS):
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
