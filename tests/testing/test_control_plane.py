import asyncio
import contextlib
import json
import os
import signal
import socket
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.etcd import modern_etcd
from volumectl.testing import ControlPlane, ControlPlaneError, FaultProxy, _binaries

PARENT = """
import asyncio, signal
from volumectl.testing import ControlPlane

async def main():
    interrupted = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, interrupted.set)
    async with ControlPlane() as plane:
        socket = plane.kubeconfig.with_name("proxy")  # a kubectl that would outlast the API server
        proxy = asyncio.create_task(plane.kubectl("proxy", "--unix-socket", socket, timeout=600))
        print(plane.kubeconfig.parent, flush=True)
        await interrupted.wait()
        print(await plane.kubectl("get", "--raw", "/livez"), flush=True)
        await proxy

asyncio.run(main())
"""


@pytest.fixture(scope="module")
def plane():
    plane = ControlPlane()
    asyncio.run(plane.__aenter__())
    yield plane
    asyncio.run(plane.__aexit__(None, None, None))


@pytest.fixture
def temporary_root(monkeypatch):
    # tmp_path is too long to hold a socket, so the plane would pass it over.
    with tempfile.TemporaryDirectory(dir="/tmp") as root:
        monkeypatch.setattr(tempfile, "tempdir", root)
        monkeypatch.setenv("TMPDIR", root)
        yield Path(root)


def processes_with(root):
    """The names, by id, of the live processes of a plane whose directory is in `root`."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (process / "cmdline").read_text(errors="replace")
            name = "supervisor" if "_supervisor.py" in command else Path(command.partition("\0")[0]).name
            if str(root) in command or (name == "etcd" and str(root) in os.readlink(process / "cwd")):
                found[int(process.name)] = name
    return found


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def test_the_administrator_has_a_private_kubeconfig(plane):
    assert stat.S_IMODE(plane.kubeconfig.stat().st_mode) == 0o600
    assert stat.S_IMODE(plane.kubeconfig.parent.stat().st_mode) == 0o700
    assert plane.url == f"https://127.0.0.1:{plane.port}"
    assert await plane.kubectl("auth", "can-i", "*", "*") == "yes\n"


async def test_kubectl_writes_nothing_at_home(plane, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "namespace/default" in await plane.kubectl("get", "namespaces", "-o", "name")
    assert os.listdir(tmp_path) == []


async def test_kubectl_knows_a_crd_at_once_and_waits_for_none_that_is_refused(plane):
    def crd(plural, kind):
        schema = {"openAPIV3Schema": {"type": "object"}}
        spec = {
            "group": "fresh.example.com",
            "scope": "Cluster",
            "names": {"plural": plural, "kind": kind, "shortNames": [f"my{plural}"]},
            "versions": [
                {"name": name, "served": name == "v1", "storage": name == "v1", "schema": schema}
                for name in ("v1", "v2")
            ],
        }
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        return json.dumps({**head, "metadata": {"name": f"{plural}.fresh.example.com"}, "spec": spec})

    await plane.kubectl("create", "-f-", input=crd("ants", "Ant"))
    ant = {"apiVersion": "fresh.example.com/v1", "kind": "Ant", "metadata": {"name": "a"}}
    await plane.kubectl("apply", "-f-", input=json.dumps(ant))
    await plane.kubectl("create", "-f-", input=crd("bees", "Bee") + crd("rivals", "Ant"))
    # kubectl never renews its cache for a short name that it lacks.
    assert await plane.kubectl("get", "mybees,myants", "-o", "name") == "ant.fresh.example.com/a\n"


async def test_kubectl_failures_are_one_line(plane):
    with pytest.raises(ControlPlaneError, match=r'\A.*secrets "a" not found.*secrets "b" not found\Z'):
        await plane.kubectl("get", "secret", "a", "b")
    with pytest.raises(ControlPlaneError, match=r"did not finish in 0\.2 s"):
        await plane.kubectl("get", "secrets", "--watch", timeout=0.2)


async def test_a_new_namespace_takes_a_privileged_pod_at_once(plane):
    container = {"name": "main", "image": "none", "securityContext": {"privileged": True}}
    items = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "fresh"}},
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "first", "namespace": "fresh"},
            "spec": {"containers": [container]},
        },
    ]
    created = await plane.kubectl("create", "-f", "-", "-o", "name", input="\n".join(map(json.dumps, items)))
    assert created.split() == ["namespace/fresh", "pod/first"]


async def test_an_account_token_is_held_to_rbac_and_owner_permissions(plane, tmp_path):
    await plane.kubectl("create", "serviceaccount", "app")
    await plane.kubectl("create", "role", "app", "--verb=create", "--resource=configmaps")
    await plane.kubectl("create", "rolebinding", "app", "--role=app", "--serviceaccount=default:app")
    token = (await plane.kubectl("create", "token", "app")).strip()
    (tmp_path / "token").write_text(token)

    by_token = plane.write_kubeconfig(token=token, namespace="kube-public")
    with pytest.raises(ControlPlaneError, match=r'default:app" cannot list .*namespace "kube-public"'):
        await plane.kubectl("--kubeconfig", by_token, "get", "pods")

    by_file = plane.write_kubeconfig(user={"tokenFile": tmp_path / "token"})
    owner = {"apiVersion": "v1", "kind": "Secret", "name": "x", "uid": "1", "blockOwnerDeletion": True}
    child = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x", "ownerReferences": [owner]}}
    with pytest.raises(ControlPlaneError, match="cannot set blockOwnerDeletion"):
        await plane.kubectl("--kubeconfig", by_file, "create", "-f", "-", input=json.dumps(child))

    with pytest.raises(ValueError, match="not both"):
        plane.write_kubeconfig(token=token, user={})


async def first_event_of_a_quiet_resource(plane):
    await plane.kubectl("create", "configmap", "elsewhere")  # etcd moves on, and namespaces do not
    watch = await asyncio.create_subprocess_exec(
        *(plane.binary("kubectl"), "--kubeconfig", plane.kubeconfig),
        *("get", "--raw", "/api/v1/namespaces?watch=true"),
        stdout=subprocess.PIPE,
    )
    line = await watch.stdout.readline()
    watch.kill()
    await watch.communicate()
    return json.loads(line)["type"]


async def test_a_watch_needs_no_resource_version(plane):
    assert await first_event_of_a_quiet_resource(plane) == "ADDED"


async def test_garbage_is_collected(plane):
    assert plane.has_controller_manager
    uid = await plane.kubectl("create", "configmap", "owner", "-o", "jsonpath={.metadata.uid}")
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid}
    child = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "child", "ownerReferences": [owner]},
    }
    await plane.kubectl("create", "-f", "-", input=json.dumps(child))
    await plane.kubectl("delete", "configmap", "owner")
    async with asyncio.timeout(90):
        while await plane.kubectl("get", "configmap", "child", "--ignore-not-found"):
            await asyncio.sleep(0.2)


async def test_the_api_server_restarts_on_its_port_with_its_data(plane):
    await plane.kubectl("create", "configmap", "kept", "--from-literal=a=b")
    port = plane.port
    async with FaultProxy(plane.url) as proxy:
        through_proxy = plane.write_kubeconfig(server=proxy.url)
        watch = await asyncio.create_subprocess_exec(
            *(plane.binary("kubectl"), "--kubeconfig", through_proxy),
            *("get", "--raw", "/api/v1/namespaces?watch=true"),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert b'"ADDED"' in await watch.stdout.readline()
        assert proxy.connections > 0
        async with asyncio.timeout(30):  # a graceful stop would give the watch 60 s
            await plane.stop_api_server()
            await watch.communicate()
    with pytest.raises(ConnectionRefusedError):
        await asyncio.open_connection("127.0.0.1", port)

    await plane.stop_api_server()
    await asyncio.to_thread(asyncio.run, plane.start_api_server())
    await plane.start_api_server()
    assert plane.port == port
    assert await plane.kubectl("get", "configmap", "kept", "-o", "jsonpath={.data.a}") == "b"


async def test_assets_without_a_controller_manager_on_1_29_after_a_lost_port(
    tmp_path, temporary_root, monkeypatch
):
    programs = await _binaries.fetch("1.29")
    for name in ("etcd", "kube-apiserver", "kubectl"):
        (tmp_path / name).symlink_to(programs / name)
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    monkeypatch.setenv("ETCD_DATA_DIR", str(tmp_path / "not ours"))
    reserve, lost = ControlPlane._reserve_port, []

    def lose_the_first_port(plane):
        reserve(plane)
        if not lost:
            lost.append(plane.port)
            rivals.enter_context(socket.create_server(("127.0.0.1", plane.port)))

    monkeypatch.setattr(ControlPlane, "_reserve_port", lose_the_first_port)
    monkeypatch.setattr("volumectl.testing._control_plane._PROBE_TIMEOUT", 1)
    with contextlib.ExitStack() as rivals:
        async with ControlPlane() as plane:
            assert plane.port not in lost
            assert not plane.has_controller_manager
            assert json.loads(await plane.kubectl("get", "--raw", "/version"))["minor"].startswith("29")
            assert await first_event_of_a_quiet_resource(plane) == "ADDED"
            with pytest.raises(ControlPlaneError, match=r"no kubelet .*KUBEBUILDER_ASSETS"):
                plane.binary("kubelet")
            assert sorted(processes_with(temporary_root).values()) == ["etcd", "kube-apiserver", "supervisor"]
    assert processes_with(temporary_root) == {}
    assert os.listdir(temporary_root) == []
    with pytest.raises(ControlPlaneError, match="not running"):
        await plane.kubectl("version")


async def test_modern_etcd_finishes_a_streaming_list_whatever_tmpdir_is_called(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    awkward = tmp_path / ("a, b%" * 30)
    awkward.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(awkward))
    query = "watch=1&sendInitialEvents=1&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=1"
    async with ControlPlane(version="1.34", controller_manager=False, etcd=modern_etcd()) as plane:
        assert not plane.has_controller_manager
        async with asyncio.timeout(60):
            url = f"/api/v1/namespaces?{query}&timeoutSeconds=1"
            while "k8s.io/initial-events-end" not in await plane.kubectl("get", "--raw", url):
                await asyncio.sleep(0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"api_server_flags": ["--no-such-flag"]},
            "kube-apiserver exited with 1: .*unknown flag: --no-such-flag",
        ),
        (
            {"api_server_flags": ["--authorization-mode=Nope"]},
            "kube-apiserver exited with 1: .*Nope.* not a valid",
        ),
        ({"etcd": "/bin/false"}, "etcd exited with 1: its log is empty"),
        ({"etcd": __file__}, "Permission denied.*test_control_plane"),
        ({"etcd": "absent"}, "there is no etcd at /.*absent"),
    ],
)
async def test_a_failed_start_names_its_cause_and_leaves_nothing(options, cause, temporary_root):
    with pytest.raises(ControlPlaneError, match=cause):
        await ControlPlane(**options).__aenter__()
    assert processes_with(temporary_root) == {}
    assert os.listdir(temporary_root) == []


async def test_a_cancelled_start_leaves_nothing(temporary_root):
    start = asyncio.create_task(ControlPlane().__aenter__())
    await until(lambda: "kube-apiserver" in processes_with(temporary_root).values())
    start.cancel()
    await asyncio.wait([start])
    assert start.cancelled()
    assert processes_with(temporary_root) == {}
    assert os.listdir(temporary_root) == []


async def test_the_servers_die_with_a_killed_supervisor(temporary_root):
    start = asyncio.create_task(ControlPlane().__aenter__())
    await until(lambda: "kube-apiserver" in processes_with(temporary_root).values())
    [supervisor] = [pid for pid, name in processes_with(temporary_root).items() if name == "supervisor"]
    os.kill(supervisor, signal.SIGKILL)
    with pytest.raises(ControlPlaneError):
        await start
    await until(lambda: not processes_with(temporary_root))
    assert os.listdir(temporary_root) == []


async def test_ctrl_c_spares_the_servers_and_a_killed_parent_leaves_nothing(temporary_root):
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", PARENT, stdout=subprocess.PIPE, start_new_session=True
    )
    try:
        assert Path((await parent.stdout.readline()).decode()).parent == temporary_root
        os.killpg(parent.pid, signal.SIGINT)  # as a terminal does
        assert await parent.stdout.readline() == b"ok\n"
        running = sorted(processes_with(temporary_root).values())
        assert running == ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "supervisor"]
    finally:
        os.killpg(parent.pid, signal.SIGKILL)
        await parent.communicate()
    await until(lambda: not processes_with(temporary_root))
    assert os.listdir(temporary_root) == []
