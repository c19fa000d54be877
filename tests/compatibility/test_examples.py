"""The examples and the tutorial's operator as they were released, run as programs on today's library."""

import os
import runpy
import shutil
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer, TestClient, TestServer

from tests.controllers.pvc_populator.scene import GiB, Scene
from tests.support.managers import ROOT, manager_process, process
from tests.support.objects import bound_claim, create, pod, pod_spec
from volumectl import Key, Manager, Unstructured, is_controlled_by
from volumectl.api.views import PersistentVolume
from volumectl.controllers import meta_manager, node_collector, pvc_populator
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.testing import eventually, install_operator

EXAMPLES = Path(__file__).with_name("release") / "examples"
Service = Unstructured.of("v1", "Service")
# A program's start counts towards the first wait.
PATIENCE = 120


@pytest.fixture(autouse=True)
def environment(control_plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)


@pytest.fixture
def running(control_plane, kube_namespace):
    """Runs an example in the test's namespace, with the rights that `setup` declares. It must end well."""

    @asynccontextmanager
    async def run(example, setup, *flags):
        rights = Manager("released", namespaces=[kube_namespace])
        setup(rights)
        kubeconfig = await install_operator(control_plane, rights)
        flags = [f"--namespace={kube_namespace}", *flags]
        async with manager_process(kubeconfig, *flags, program=[EXAMPLES / example]) as program:
            yield
            program.signal(signal.SIGTERM)
            assert await program.wait() == 0

    return run


@asynccontextmanager
async def serving(answer):
    """The URL of a server that answers each request with the JSON of `await answer(request)`."""

    async def handle(request):
        return web.json_response(await answer(request))

    async with RawTestServer(handle, host="127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.port}"


async def test_the_tutorials_own_tests_pass(tmp_path):
    folder = shutil.copytree(EXAMPLES / "tutorial", tmp_path / "tutorial")
    async with process(sys.executable, "-m", "pytest", cwd=folder) as tests:
        assert await tests.wait(timeout=220) == 0
    assert "4 passed" in tests.output


async def test_expose(control_plane, kube_client, kube_namespace):
    kubeconfig = await install_operator(control_plane, runpy.run_path(EXAMPLES / "expose.py")["manager"])
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec()}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    metadata = {"namespace": kube_namespace, "name": "web", "labels": {"example.com/expose": ""}}
    app = await create(
        kube_client, {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}
    )
    async with manager_process(kubeconfig, program=[EXAMPLES / "expose.py"]):
        service = await eventually(lambda: kube_client.get(Service, Key.of(app)), timeout=PATIENCE)
        assert (service["spec"]["selector"], is_controlled_by(service, app)) == (labels, True)
        await kube_client.patch(app, {"metadata": {"labels": None}})
        await eventually(lambda: kube_client.list(Service, namespace=kube_namespace), lambda it: it == [])


async def test_count_pods(kube_client, kube_namespace):
    counted = await create(kube_client, pod(kube_namespace, "a", node=kube_namespace))
    async with process(sys.executable, EXAMPLES / "count_pods.py") as program:
        await program.prints(f"{kube_namespace} 1", PATIENCE)
        await kube_client.delete(counted)
        await program.prints(f"{kube_namespace} 0")


async def test_pod_service(kube_client, kube_namespace):
    await create(kube_client, pod(kube_namespace, "web", node="n1", labels={"app": "web"}))
    app = runpy.run_path(EXAMPLES / "pod_service.py")["make_app"]()
    async with TestClient(TestServer(app)) as browser:

        async def listed():
            answer = await browser.get("/pods", params={"namespace": kube_namespace, "labels": "app=web"})
            return answer.ok and await answer.json()

        assert await eventually(listed) == {f"{kube_namespace}/web": "n1"}
        assert (await browser.get("/readyz")).status == 200
        assert (await browser.get("/pods", params={"labels": "a b"})).status == 400


async def test_mount_source(running, kube_client, kube_namespace):
    data = await bound_claim(kube_client, kube_namespace, "data")

    async def sessions(request):
        return [{"volume": data.spec.volume_name, "client": "node-a"}]

    async with (
        serving(sessions) as url,
        running("mount_source.py", node_collector.setup, f"--sessions-url={url}"),
    ):
        await eventually(
            lambda: kube_client.get(Runtime, data.key),
            lambda runtime: runtime.status.mounted_nodes == ["node-a"],
            timeout=PATIENCE,
        )


async def test_nfs_expander(running, kube_client, kube_namespace):
    quota = {"bytes": GiB}

    async def filer(request):
        if request.method == "PUT":
            quota.update(await request.json())
        return quota

    scene = Scene(kube_client, kube_namespace)
    await scene.storage_class("ours")
    try:
        await scene.claim("data", nfs={"server": "filer.example.com", "path": "/data"})
        await scene.request("data", "2Gi")
        async with (
            serving(filer) as url,
            running("nfs_expander.py", pvc_populator.setup, f"--filer-api={url}"),
        ):
            await eventually(lambda: quota == {"bytes": 2 * GiB}, timeout=PATIENCE)
            await scene.has("data", "2Gi")
    finally:
        await scene.clear()


async def test_tidb_labels(running, kube_client, kube_namespace):
    async def driver(request):
        stores = {"stores": [{"store": {"id": 4, "address": "basic-tikv-1.basic-tikv-peer:20160"}}]}
        return {"/pd/api/v1/cluster": {"id": 7}, "/pd/api/v1/stores": stores}[request.path]

    data = await bound_claim(kube_client, kube_namespace, "data")
    named = {"name": "tidb-cluster", "instance": "basic", "component": "tikv"}
    labels = {f"app.kubernetes.io/{key}": value for key, value in named.items()}
    await create(kube_client, pod(kube_namespace, "basic-tikv-1", "data", labels=labels))
    wanted = {"tidb.pingcap.com/cluster-id": "7", "tidb.pingcap.com/store-id": "4"}
    async with (
        serving(driver) as url,
        running("tidb_labels.py", meta_manager.setup, f"--pd-url={url}", f"--cluster={kube_namespace}/basic"),
    ):
        policy = await create(kube_client, yaml.safe_load((EXAMPLES / "tidb_policy.yaml").read_text()))
        try:
            await eventually(
                lambda: kube_client.get(PersistentVolume, Key("", data.spec.volume_name)),
                lambda volume: wanted.items() <= volume.metadata.labels.items(),
                timeout=PATIENCE,
            )
        finally:
            await kube_client.delete(policy)
