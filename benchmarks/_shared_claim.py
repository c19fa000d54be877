"""The scenario of many pods on one claim: ten times the pods should cost the collector ten times the CPU."""

import asyncio
import sys
from functools import partial

from benchmarks import _corpus
from benchmarks._cluster import Claim, Cluster, Pod, Volume
from benchmarks._informers import TIME_LIMIT
from benchmarks._results import SHARED_CLAIM_PODS, WITH_USAGE, Results
from volumectl import Key, Unstructured
from volumectl.cli._manager import build_manager
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.testing import eventually, install_operator

Node = Unstructured.of("v1", "Node")

_PODS_ON_A_NODE = 10
# Slower than a pass, so that the queue does not hide its cost by merging the changes.
_PAUSE = 0.02


async def shared_claim(cluster: Cluster, results: Results, runs: int) -> None:
    """Needs a cluster with no other pods. Its nodes have no address, so each read of a kubelet fails."""
    client = cluster.client
    for number in range(max(SHARED_CLAIM_PODS) // _PODS_ON_A_NODE):
        await client.create(Node(metadata={"name": f"node-{number}"}))
    claim = await client.create(Claim(_corpus.claim(0)))
    await client.create(Volume(_corpus.volume(0, claim["metadata"]["uid"])))
    key = Key.of(claim)
    for suffix, usage in (("", []), (WITH_USAGE, ["--collect-usage"])):
        flags = ["--controllers=node-collector", *usage]
        kubeconfig = await install_operator(cluster.plane, build_manager(*flags))
        flags += [f"--kubeconfig={kubeconfig}", "--metrics-bind-address=0", "--health-probe-bind-address=0"]
        for count in SHARED_CLAIM_PODS * runs:
            async with cluster.process(sys.executable, "-m", "volumectl", "manager", *flags) as manager:
                await manager.says(r"(?=.*\bnode-collector\b).*\bstarted\b", TIME_LIMIT)
                await manager.settles(TIME_LIMIT)
                before = manager.cpu()
                await _add_pods(cluster, key, count)
                results.add("shared-claim", f"{count}{suffix}", cpu=manager.cpu() - before)
            await cluster.delete_all(f"/api/v1/namespaces/{key.namespace}/pods?gracePeriodSeconds=0")


async def _add_pods(cluster: Cluster, claim: Key, count: int) -> None:
    """One by one, and until the claim's runtime shows them all."""
    source = {"persistentVolumeClaim": {"claimName": claim.name}}
    for number in range(count):
        pod = _corpus.small_pod(claim.namespace, f"p-{number}", source)
        pod["spec"]["nodeName"] = f"node-{number // _PODS_ON_A_NODE}"
        await cluster.client.create(Pod(pod))
        await asyncio.sleep(_PAUSE)
    runtime = partial(cluster.client.get, Runtime, claim)
    await eventually(runtime, lambda it: it.status.workload_count == count, timeout=TIME_LIMIT)
