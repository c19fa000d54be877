"""The scenarios of a fleet's disks: ten times the nodes should cost local-disk ten times the CPU."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import aiohttp

from benchmarks._cluster import Cluster, Volume, for_each, start_cluster, total
from benchmarks._process import Process
from benchmarks._results import Results
from volumectl import Client, Conflict, Event, Key, ObjectMeta, SharedInformerFactory, Unstructured
from volumectl.cli._manager import build_manager
from volumectl.controllers.local_disk.types import (
    DiskClaimSpec,
    DiskPoolSpec,
    DiskSpec,
    LocalDisk,
    LocalDiskClaim,
    LocalDiskPool,
)
from volumectl.testing import eventually, install_operator
from volumectl.workqueue import RateLimitingQueue

Node = Unstructured.of("v1", "Node")

_FLAG = "--controllers=local-disk"
_HOSTNAME = "kubernetes.io/hostname"
_LETTERS = "bcdefghijklm"
_TIME_LIMIT = 1800
_AGENTS = 8
# Slower than a bind, so that the queue does not hide its cost by merging the changes.
_PAUSE = 0.1
_IDLE_SECONDS = 10


async def disk_claims(etcd: Path | None, results: Results, most_nodes: int) -> None:
    """A claim on each node of four disks, one of which has a volume that was made by hand."""
    for nodes in _sizes(most_nodes):
        async with start_cluster(etcd) as cluster, _fleet(cluster, nodes, disks=4) as (manager, _):
            client, before = cluster.client, manager.cpu()
            for number in range(nodes):
                await client.create(_volume_by_hand(f"node-{number}"))
                spec = DiskClaimSpec(node_name=f"node-{number}")
                await client.create(LocalDiskClaim(metadata=ObjectMeta(name=f"claim-{number}"), spec=spec))
                await asyncio.sleep(_PAUSE)
            await eventually(
                partial(client.list, LocalDiskClaim),
                lambda claims: all(it.status.phase == "Bound" and not it.status.message for it in claims),
                timeout=_TIME_LIMIT,
            )
            await manager.settles(_TIME_LIMIT)
            results.add("disk-claims", str(nodes), cpu=manager.cpu() - before)


async def disk_pool(etcd: Path | None, results: Results, most_nodes: int) -> None:
    """One pool publishes twelve disks on each node, and then rests."""
    for nodes in _sizes(most_nodes):
        async with (
            start_cluster(etcd) as cluster,
            _fleet(cluster, nodes, disks=len(_LETTERS)) as (manager, writes),
            _agents(cluster.client),
        ):
            disks, cpu, wall, written = nodes * len(_LETTERS), manager.cpu(), manager.wall(), await writes()
            spec = DiskPoolSpec(storage_class_name="local", reclaim_policy="Wipe")
            pool = await cluster.client.create(LocalDiskPool(metadata=ObjectMeta(name="all"), spec=spec))
            async with asyncio.timeout(_TIME_LIMIT):
                while not (pool.status.free and pool.status.free.disks == disks):
                    await asyncio.sleep(1)
                    pool = await cluster.client.get(LocalDiskPool, pool.key)
            figures = {"wall": manager.wall() - wall}
            await manager.settles(_TIME_LIMIT)
            figures |= {"cpu": manager.cpu() - cpu, "writes": await writes() - written}
            await asyncio.sleep(_IDLE_SECONDS)
            figures["later_writes"] = await writes() - written - figures["writes"]
            results.add("disk-pool", str(disks), **figures, peak=manager.peak_megabytes())


def _sizes(most_nodes: int) -> list[int]:
    return [max(most_nodes // 10, 1), max(most_nodes, 2)]


@asynccontextmanager
async def _fleet(
    cluster: Cluster, nodes: int, *, disks: int
) -> AsyncIterator[tuple[Process, Callable[[], Awaitable[float]]]]:
    """Nodes with blank disks, a manager that has seen them all, and a count of its writes."""
    kubeconfig = await install_operator(cluster.plane, build_manager(_FLAG))
    await for_each(range(nodes), lambda number: _add_node(cluster.client, f"node-{number}", disks))
    ports = ["--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=0"]
    argv = [sys.executable, "-m", "volumectl", "manager", _FLAG, f"--kubeconfig={kubeconfig}", *ports]
    async with cluster.process(*argv) as manager, aiohttp.ClientSession(raise_for_status=True) as session:
        url = (await manager.says(r"serving (\S+/metrics)", _TIME_LIMIT))[1]
        await manager.says(r"\bstarted\b", _TIME_LIMIT)
        await eventually(
            partial(cluster.client.list, LocalDisk),
            lambda found: all(each.status.claim_state for each in found),
            timeout=_TIME_LIMIT,
        )
        await manager.settles(_TIME_LIMIT)

        async def writes() -> float:
            async with session.get(url) as response:
                return total(await response.text(), "rest_client_requests_total", 'method="(?!GET)')

        yield manager, writes


async def _add_node(client: Client, name: str, disks: int) -> None:
    await client.create(Node(metadata={"name": name, "labels": {_HOSTNAME: name}}))
    for letter in _LETTERS[:disks]:
        metadata = ObjectMeta(name=f"{name}-{letter}", labels={"volumectl.io/node": name})
        disk = await client.create(LocalDisk(metadata=metadata, spec=DiskSpec(node_name=name)))
        found = {"state": "Active", "blank": True, "capacityBytes": 10**12, "claimState": "Unclaimed"}
        await client.patch_status(
            disk, found | {"devicePath": f"/dev/sd{letter}", "identity": f"wwn:{name}{letter}"}
        )


def _volume_by_hand(node: str) -> Unstructured:
    here = {"key": _HOSTNAME, "operator": "In", "values": [node]}
    spec = {
        "capacity": {"storage": "1Ti"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": "/dev/sde"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    return Volume(metadata={"name": node}, spec=spec)


@asynccontextmanager
async def _agents(client: Client) -> AsyncIterator[None]:
    """Stands in for every node's agent, as far as publishing needs one: it answers each probe."""
    changed: RateLimitingQueue[Key] = RateLimitingQueue()

    def note(event: Event[LocalDisk]) -> None:
        changed.add(event.key)

    async def answer() -> None:
        while key := await changed.get():
            disk = disks.lister.get(key)
            if disk and disk.status.probe_request not in ("", disk.status.probe_answer):
                with suppress(Conflict):
                    await client.patch_status(
                        disk, {"probeAnswer": disk.status.probe_request}, if_unchanged=True
                    )
            changed.done(key)

    async with SharedInformerFactory(client) as factory, asyncio.TaskGroup() as group:
        disks = factory.informer(LocalDisk)
        disks.add_event_handler(on_add=note, on_update=note)
        tasks = [group.create_task(answer()) for _ in range(_AGENTS)]
        yield
        for task in tasks:
            task.cancel()
