"""The API server that the contenders share, and the objects in it."""

import asyncio
import itertools
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks import _corpus
from benchmarks._process import Process, note
from tests.support.etcd_client import store, stored_under
from volumectl import Client, Unstructured
from volumectl.testing import ControlPlane, eventually

Namespace = Unstructured.of("v1", "Namespace")
Pod = Unstructured.of("v1", "Pod")
Claim = Unstructured.of("v1", "PersistentVolumeClaim")
Volume = Unstructured.of("v1", "PersistentVolume")

_WRITERS = 8
_SLOW_COMMAND = 600
# Nothing here would take that plugin's finalizer off a claim again.
_SERVER_FLAGS = ["--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection"]
# The server shares the cores with the contender, so it gets memory in return for less collecting.
_SERVER_ENVIRONMENT = {"GOGC": "300", "GOMEMLIMIT": "12GiB"}


class Cluster:
    def __init__(self, plane: ControlPlane, client: Client, kubelet: Client) -> None:
        self.plane, self.client, self._kubelet = plane, client, kubelet
        self.pods = 0
        self._claims = 0
        self._originals: dict[bytes, bytes] = {}
        self._changes = itertools.count()

    async def grow_to(self, pods: int, make: Callable[[int], _corpus.Json] = _corpus.pod) -> None:
        if pods > self.pods:
            note(f"loading pods {self.pods:,} to {pods:,}")
            await for_each(range(self.pods, pods), lambda number: self._create(Pod(make(number))))
            self.pods = pods

    async def multiply_to(self, pods: int) -> None:
        """Copy the first pods in etcd, under other names, which is many times quicker than the server."""
        self._originals = self._originals or await stored_under(self.plane, b"/registry/pods/team-")
        note(f"copying pods {self.pods:,} to {pods:,}")
        originals = list(self._originals.items())
        await store(
            self.plane,
            (_copy(*originals[n % len(originals)], n // len(originals)) for n in range(self.pods, pods)),
        )
        self.pods = pods
        # Its cache takes minutes to catch up with so many, and the contenders must not wait for that.
        await eventually(self._is_at_rest, timeout=_SLOW_COMMAND)

    async def _is_at_rest(self) -> bool:
        before = await self.server_cpu()
        await asyncio.sleep(2)
        return await self.server_cpu() - before < 0.5

    async def bind_claims(self) -> None:
        """Give each pod its claim, and each claim its volume."""

        async def bind(number: int) -> None:
            claim = await self._create(Claim(_corpus.claim(number)))
            await self._create(Volume(_corpus.volume(number, claim["metadata"]["uid"])))

        note(f"loading {self.pods - self._claims:,} claims and volumes")
        await for_each(range(self._claims, self.pods), bind)
        self._claims = self.pods

    async def update_pods(self, count: int) -> None:
        """Change the status of that many pods, as fast as the server goes."""

        async def update(_: int) -> None:
            # The pods take turns, or a contender's queue could merge two updates and lose count.
            change = next(self._changes)
            pod = Pod(_corpus.pod(change % self.pods))
            await self._kubelet.patch_status(pod, {"message": f"change {change}"})

        await for_each(range(count), update)

    async def expire_watches(self) -> None:
        """A restarted server has no history, so it answers 410 to a watch from before its last write."""
        await self.add_namespace(f"write-{next(self._changes)}")
        await self.plane.stop_api_server()
        await self.plane.start_api_server()
        await eventually(lambda: self.client.list(Pod, namespace="default"), lambda pods: pods == [])

    async def add_namespace(self, name: str) -> None:
        await self.client.apply(Namespace(metadata={"name": name}))

    async def delete_all(self, path: str) -> None:
        await self.plane.kubectl("delete", "--raw", path, timeout=_SLOW_COMMAND)

    async def server_cpu(self) -> float:
        return total(await self.plane.kubectl("get", "--raw", "/metrics"), "process_cpu_seconds_total")

    def process(self, *argv: str | Path) -> Process:
        """A contender, which inherits none of the server's tuning."""
        # An installed package has its bytecode, so the work tree gets to keep its own too.
        left_out = {*_SERVER_ENVIRONMENT, "PYTHONDONTWRITEBYTECODE"}
        inherited = {name: value for name, value in os.environ.items() if name not in left_out}
        return Process(argv, inherited | {"KUBECONFIG": str(self.plane.kubeconfig)})

    def controller_manager(self, controller: str) -> Process:
        """client-go, as kube-controller-manager with one controller and no limit on its requests."""
        return self.process(
            self.plane.binary("kube-controller-manager"),
            f"--controllers={controller}",
            f"--kubeconfig={self.plane.kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=100000",
            "--kube-api-burst=100000",
            "--v=2",
        )

    async def _create(self, obj: Unstructured) -> Unstructured:
        # The server drops the status of a new object.
        status = obj.pop("status")
        return await self._kubelet.patch_status(await self.client.create(obj), status)


@asynccontextmanager
async def start_cluster(etcd: Path | None) -> AsyncIterator[Cluster]:
    async with (
        ControlPlane(controller_manager=False, api_server_flags=_SERVER_FLAGS, etcd=etcd) as plane,
        Client(kubeconfig=plane.kubeconfig, field_manager="kube-controller-manager") as client,
        Client(kubeconfig=plane.kubeconfig, field_manager="kubelet") as kubelet,
    ):
        cluster = Cluster(plane, client, kubelet)
        for name in _corpus.NAMESPACES:
            await cluster.add_namespace(name)
        yield cluster


def _copy(key: bytes, value: bytes, number: int) -> tuple[bytes, bytes]:
    """With a name, a UID and a claim of its own. Each keeps its length, as protobuf counts bytes."""
    name, mark = key.rpartition(b"/")[2], b"z%03d" % number
    uid = re.findall(rb"\*\$([-0-9a-f]{36})", value)[0]
    value = value.replace(name, mark + name[4:]).replace(uid, mark + uid[4:]).replace(b"data-", mark + b"-")
    return key.replace(name, mark + name[4:]), value


def tune_servers() -> None:
    os.environ.update(_SERVER_ENVIRONMENT)


async def for_each(numbers: Iterable[int], write: Callable[[int], Awaitable[object]]) -> None:
    remaining = iter(numbers)

    async def writer() -> None:
        for number in remaining:
            await write(number)

    async with asyncio.TaskGroup() as writers:
        for _ in range(_WRITERS):
            writers.create_task(writer())


def total(metrics: str, name: str, labels: str = "") -> float:
    """The sum of a metric's samples, of those whose labels match the regular expression `labels`."""
    samples = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", metrics, re.MULTILINE)
    return sum(float(value) for found, value in samples if re.search(labels, found))
