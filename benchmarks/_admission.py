"""Scenarios of an admission call on a pod: its CPU, and how long it takes while the informer relists.

The benchmark calls as the API server would, over kept TLS connections, so the server's time is left out.
"""

import asyncio
import base64
import json
import socket
import ssl
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

import aiohttp

from benchmarks import _corpus, _peers
from benchmarks._cluster import Cluster, Pod
from benchmarks._informers import TIME_LIMIT, force_relist
from benchmarks._process import BenchmarkError, Process, contender
from benchmarks._results import KOPF, MODELS, OURS, Results
from volumectl.testing import eventually
from volumectl.webhooks._certificates import next_step

# Takes "validate" or "default", and returns how many seconds the call took.
Call = Callable[[str], Coroutine[None, None, float]]

_PATHS = {"validate": "/validator/check", "default": "/defaulter/label"}
_OURS = {OURS: contender("our_webhooks"), MODELS: [*contender("our_webhooks"), "--models"]}
_BETWEEN_CALLS, _CONNECTIONS = 0.01, 8


async def admission(cluster: Cluster, results: Results, runs: int, calls: int) -> None:
    contenders = _OURS | {KOPF: contender("kopf_webhooks", await _peers.python_with(_peers.KOPF))}
    for _ in range(runs):
        for name, command in contenders.items():
            async with _serving(cluster, command) as (process, call):
                await process.settles(TIME_LIMIT)
                figures = {}
                for verb in _PATHS:
                    before = process.cpu()
                    for _ in range(calls):
                        await call(verb)
                    figures[verb] = (process.cpu() - before) / calls
                results.add("admission", name, **figures)


async def admission_in_relist(cluster: Cluster, results: Results, runs: int) -> None:
    synced, relisted = cluster.pods, cluster.pods + 1
    for _ in range(runs):
        for name, command in _OURS.items():
            async with _serving(cluster, [*command, str(synced), str(relisted)]) as (process, call):
                await process.says(f"^handled {synced}$", TIME_LIMIT)
                await asyncio.gather(*(call("default") for _ in range(_CONNECTIONS)))
                await force_relist(cluster, process)
                await process.says("too old resource version", TIME_LIMIT)
                calls: list[asyncio.Task[float]] = []
                async with asyncio.TaskGroup() as tasks:
                    ended = tasks.create_task(process.says(f"^handled {relisted}$", TIME_LIMIT))
                    # No call waits for the last, or a long stall would count only once.
                    while not ended.done():
                        calls.append(tasks.create_task(call("default")))
                        await asyncio.sleep(_BETWEEN_CALLS)
                times = sorted(each.result() for each in calls)
                figures = {"call_median": statistics.median(times), "call_p99": times[len(times) * 99 // 100]}
                results.add("admission-relist", name, calls=len(times), **figures)


@asynccontextmanager
async def _serving(cluster: Cluster, command: Sequence[str | Path]) -> AsyncIterator[tuple[Process, Call]]:
    review = await _review(cluster)
    files = next_step({}, None, "127.0.0.1", 86400, datetime.now(UTC), False) or {}
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    tls = ssl.create_default_context(cadata=files["ca.crt"].decode())
    connector = aiohttp.TCPConnector(ssl=tls, limit=_CONNECTIONS, keepalive_timeout=2 * TIME_LIMIT)
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            await asyncio.to_thread(Path(folder, name).write_bytes, content)
        async with (
            aiohttp.ClientSession(
                f"https://{address}", connector=connector, raise_for_status=True
            ) as session,
            cluster.process(*command, address, folder) as process,
        ):

            async def call(verb: str) -> float:
                started = time.monotonic()
                headers = {"Content-Type": "application/json"}
                async with session.post(_PATHS[verb], data=review, headers=headers) as response:
                    answer = (await response.json())["response"]
                is_labelled = b"team" in base64.b64decode(answer.get("patch", ""))
                if not answer["allowed"] or is_labelled != (verb == "default"):
                    raise BenchmarkError(f"a wrong answer: {answer}")
                return time.monotonic() - started

            async def answers() -> bool:
                try:
                    return all([await call(verb) for verb in _PATHS])
                except aiohttp.ClientError:
                    return False

            await eventually(answers, timeout=TIME_LIMIT)
            yield process, call


async def _review(cluster: Cluster) -> bytes:
    """Of a new pod, with the server's defaults and its record of who set them."""
    new = Pod(_corpus.pod(cluster.pods))
    del new["status"]
    pod = await cluster.client.create(new, dry_run=True)
    request = {
        "uid": pod["metadata"]["uid"],
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "namespace": pod["metadata"]["namespace"],
        "name": pod["metadata"]["name"],
        "operation": "CREATE",
        "userInfo": {"username": "system:serviceaccount:kube-system:replicaset-controller"},
        "object": pod,
        "oldObject": None,
        "dryRun": False,
    }
    return json.dumps(
        {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    ).encode()
