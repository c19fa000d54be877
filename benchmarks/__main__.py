"""Runs the scenarios that are named, or all of them, and prints the figures."""

import argparse
import asyncio
import os
import platform
import re
import sys
from pathlib import Path

from benchmarks import _corpus, _informers, _peers
from benchmarks._admission import admission, admission_in_relist
from benchmarks._chart import chart
from benchmarks._children import children
from benchmarks._cluster import Cluster, start_cluster, tune_servers
from benchmarks._disks import disk_claims, disk_pool
from benchmarks._manager import ManagerScenario
from benchmarks._process import ROOT, BenchmarkError, note
from benchmarks._queue import queue
from benchmarks._report import report
from benchmarks._results import CLIENT_GO, Results
from benchmarks._shared_claim import shared_claim
from benchmarks._sharing import sharing
from tests.support.etcd import EtcdUnavailable, modern_etcd
from volumectl.testing import ControlPlaneError

SCENARIOS = (
    "queue",
    "children",
    "informer",
    "manager",
    "scale",
    "collector",
    "sharing",
    "shared-claim",
    "disk-claims",
    "disk-pool",
    "admission",
    "admission-relist",
)
_FEWEST_PODS = 10


def main() -> None:
    flags = _flags()
    results = Results(flags.output / "results.json")
    try:
        if flags.report or results.path.exists():
            results.load()
        if not flags.report:
            tune_servers()
            asyncio.run(_run(flags, results))
    except KeyboardInterrupt:
        sys.exit(130)
    except TimeoutError:
        sys.exit("benchmarks: a step ran past its time limit: is the machine busy?")
    except (BenchmarkError, ControlPlaneError, OSError) as error:
        sys.exit(f"benchmarks: {error}")
    finally:
        if results.samples:
            print(report(results))
        if "informer" in results.samples:
            (flags.output / "performance.svg").write_text(chart(results))
            note(f"the chart is {flags.output / 'performance.svg'}")


def _flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    add("--pods", type=int, default=10_000, help="every other size follows from this (default: 10000)")
    add("--runs", type=int, default=3, help="how often each contender runs (default: 3)")
    add("--pages", action="store_true", help="use an etcd on which the server cannot stream lists")
    add("--no-peers", action="store_true", help="leave out the Python peers, which take the longest")
    add("--output", type=Path, default=ROOT / "build/benchmarks", help="the folder for results and chart")
    add("--report", action="store_true", help="print and draw the saved results, and measure nothing")
    flags = parser.parse_args()
    if unknown := set(flags.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario {min(unknown)!r}: choose from {', '.join(SCENARIOS)}")
    if flags.pods < _FEWEST_PODS or flags.runs < 1:
        parser.error(f"it needs at least {_FEWEST_PODS} pods and one run")
    if sys.platform != "linux" and not flags.report:
        parser.error("it measures processes through /proc, and so needs Linux")
    return flags


async def _run(flags: argparse.Namespace, results: Results) -> None:
    chosen = set(flags.scenarios or SCENARIOS)
    etcd = None if flags.pages else _streaming_etcd()
    setting = _setting(flags.pods, streams=etcd is not None)
    # Other scenarios' figures stay, if they were taken in the same setting.
    kept = results.samples if results.setting == setting else {}
    chosen |= {"scrape"} if "manager" in chosen else set()
    results.setting, results.samples = setting, {name: kept[name] for name in kept.keys() - chosen}
    if "queue" in chosen:
        await queue(results, flags.runs)
    if "children" in chosen:
        async with start_cluster(etcd) as cluster:
            await children(cluster, results, flags.runs, flags.pods // 5)
    if "admission" in chosen:
        async with start_cluster(etcd) as cluster:
            await admission(cluster, results, flags.runs, flags.pods // 10)
    if "sharing" in chosen:
        async with start_cluster(etcd) as cluster:
            await sharing(cluster, results, flags.runs, flags.pods // 10)
    if "collector" in chosen:
        async with start_cluster(None) as cluster:
            await cluster.grow_to(flags.pods // 10, _corpus.wordy_pod)
            await cluster.multiply_to(flags.pods)
            await ManagerScenario(cluster, results).collector_start(flags.runs)
    if "shared-claim" in chosen:
        async with start_cluster(etcd) as cluster:
            await shared_claim(cluster, results, flags.runs)
    for name, scenario in {"disk-claims": disk_claims, "disk-pool": disk_pool}.items():
        if name in chosen:
            await scenario(etcd, results, flags.pods // 50)
    if chosen & {"informer", "manager", "scale", "admission-relist"}:
        async with start_cluster(etcd) as cluster:
            await _as_it_grows(cluster, results, chosen, flags)


async def _as_it_grows(
    cluster: Cluster, results: Results, chosen: set[str], flags: argparse.Namespace
) -> None:
    """Loading is the slow part, so these scenarios share one corpus."""
    manager, pods, runs = ManagerScenario(cluster, results), flags.pods, flags.runs
    if "manager" in chosen:
        await manager.start_only()
    if "scale" in chosen:
        for size in (1, pods // 2):
            await cluster.grow_to(size)
            await _informers.scale(cluster, results, runs)
    await cluster.grow_to(pods)
    if "informer" in chosen:
        peers = {} if flags.no_peers else await _informers.python_peers()
        await _informers.compare(cluster, results, runs, peers)
    if "admission-relist" in chosen:
        await admission_in_relist(cluster, results, runs)
    if "manager" in chosen:
        await manager.start_only()
        await cluster.bind_claims()
        await manager.first_pass()
        for _ in range(runs):
            await manager.warm_restart()
        await manager.scrapes()
        await manager.clean_up()
    if "scale" in chosen:
        await cluster.multiply_to(15 * pods)
        await _informers.scale(cluster, results, runs)
        results.add("limit", CLIENT_GO, **await _informers.client_go_start(cluster))
        if "manager" in chosen:
            await manager.at_the_limit()


def _streaming_etcd() -> Path | None:
    try:
        return modern_etcd()
    except EtcdUnavailable as error:
        note(f"lists will come in pages: {error}")
        return None


def _setting(pods: int, *, streams: bool) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return {
        "Pods": f"{pods:,}",
        "Machine": f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB",
        "Python": platform.python_version(),
        "Kubernetes": os.environ.get("VOLUMECTL_KUBERNETES_VERSION") or "the test kit's default",
        "Lists": "streamed, on etcd 3.5" if streams else "in pages, on etcd 3.4",
        "Peers": ", ".join([*_peers.CLOUDCOIL, *_peers.KOPF]),
    }


if __name__ == "__main__":
    main()
