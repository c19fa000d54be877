"""Each namespace costs a watch for each kind, and so files and memory."""

import asyncio
import contextlib
import ctypes
import gc
import os
import resource
import types
from pathlib import Path

from tests.faults.harness import PATIENCE, figure, probe
from tests.support.managers import manager_process
from tests.support.widgets import ConfigMap
from volumectl import Client, ObjectMeta
from volumectl.api.views import Namespace
from volumectl.cli._manager import build_manager
from volumectl.client.internal import Collection
from volumectl.testing import eventually, install_operator

WITH_48_FILES = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_NOFILE, (48, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
# As if that were the hard limit too, which nobody could raise again.
resource.setrlimit = lambda _, limits: print("asked for", limits[0], "files", flush=True)
runpy.run_module("volumectl", run_name="__main__")
"""


async def test_a_manager_that_runs_out_of_files_says_so_and_recovers(control_plane, kube_namespace):
    namespaces = [f"{kube_namespace}-{number}" for number in range(16)]
    async with Client(kubeconfig=control_plane.kubeconfig) as admin:
        for name in namespaces:
            await admin.create(Namespace(metadata=ObjectMeta(name=name)))
    flags = [f"--namespace={','.join(namespaces)}", "--controllers=node-collector"]
    kubeconfig = await install_operator(control_plane, build_manager(*flags))
    async with manager_process(kubeconfig, *flags, program=("-c", WITH_48_FILES, "manager")) as running:
        manager = types.SimpleNamespace(health_url=(await running.prints(r"serving (\S+)/readyz"))[1])
        assert int((await running.prints(r"asked for (\d+) files"))[1]) > 1024
        await running.prints("too many open files: .* raise `ulimit -n` or watch fewer namespaces")
        await eventually(
            lambda: probe(manager, "/readyz"),
            lambda answer: answer[0] == 503 and "too many open files" in answer[1],
            timeout=PATIENCE,
        )
        assert await probe(manager, "/healthz") == (200, "ok\n")

        resource.prlimit(running.pid, resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE))
        await eventually(lambda: probe(manager, "/readyz"), lambda it: it == (200, "ok\n"), timeout=PATIENCE)
        await running.prints("started controller=node-collector")
        # Pods, claims, their runtimes, ReplicaSets and Jobs. The rest is less than one more kind.
        watches = 5 * len(namespaces)
        await eventually(
            lambda: len(os.listdir(Path("/proc", str(running.pid), "fd"))),
            lambda files: watches < files < watches + len(namespaces),
            timeout=PATIENCE,
        )
    assert "Traceback" not in running.output


class MallocInfo(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = tuple(
        (name, ctypes.c_size_t) for name in ("a", "b", "c", "d", "mapped", "e", "f", "in_use", "g", "h")
    )


def allocated():
    """The bytes that OpenSSL and Python's larger objects hold. Unlike the resident size, it is exact."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    return (info := mallinfo()).in_use + info.mapped


async def test_a_waiting_watch_holds_no_buffer(control_plane, kube_namespace):
    async with (
        Client(kubeconfig=control_plane.kubeconfig) as client,
        contextlib.AsyncExitStack() as stack,
    ):
        source = client.internal.list_watch(Collection.of(ConfigMap, kube_namespace, "none", ""))
        version = (await source.list("", 60)).metadata.resource_version

        async def open_watches(count):
            await asyncio.gather(
                *(stack.enter_async_context(source.watch(version, 600, 60)) for _ in range(count))
            )

        await open_watches(2)
        before = allocated()
        for _ in range(25):
            await open_watches(4)
        figure("allocated for each watch", each := (allocated() - before) / 100 / 1000, "kB")
        # About 30. The smallest of a connection's buffers would add 17.
        assert each < 42
