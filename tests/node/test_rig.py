"""The node fixture itself: what other tests rely on, and what the machine's owner does."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.node.rig import CommandFailed, MiB, _host, local_claim, sleeping_pod
from tests.node.rig._commands import REPOSITORY
from tests.node.rig._loop import create_loop_device
from tests.node.rig._reader import Reader
from tests.node.rig._sandbox import sandbox


def test_there_is_no_way_out(node):
    routes = json.loads(node.run(["ip", "-json", "route", "list", "table", "all"]).stdout)
    links = json.loads(node.run(["ip", "-json", "-details", "link", "list"]).stdout)
    assert "default" not in {route["dst"] for route in routes}
    assert not any("gateway" in route for route in routes)
    # Every interface that is up, but for the loopback and the bridge, leads to a pod on that bridge.
    up = [link for link in links if "UP" in link["flags"]]
    assert {link["ifname"] for link in up if link.get("master") != "pods0"} == {"lo", "pods0"}
    assert node.run(["readlink", "/proc/self/ns/net"]).stdout.strip() != os.readlink("/proc/self/ns/net")


def test_the_machines_kernel_settings_are_read_only(node):
    for path in ("/proc/sys/vm/swappiness", "/sys/module"):
        options = node.run(["findmnt", "--noheadings", "--output=VFS-OPTIONS", "--target", path]).stdout
        assert options.splitlines()[-1].startswith("ro,")


def test_pods_use_loop_devices_and_directories(node, node_namespace):
    ns = node_namespace
    disk, raw, directory = node.loop_device(320 * MiB), node.loop_device(8 * MiB), node.directory()
    agent = sleeping_pod(ns, "agent", "directory")
    agent["spec"]["volumes"].append({"name": "dev", "hostPath": {"path": "/dev"}})
    agent["spec"]["containers"][0]["volumeMounts"].append({"name": "dev", "mountPath": "/dev"})
    agent["spec"]["containers"][0]["securityContext"] = {"privileged": True}
    node.apply(
        *local_claim(ns, "xfs", disk),
        *local_claim(ns, "raw", raw, block=True),
        *local_claim(ns, "directory", directory),
        sleeping_pod(ns, "xfs", "xfs"),
        sleeping_pod(ns, "raw", "raw", block=True, image=node.tag_image(node.images.workload, "other")),
        agent,
    )
    for pod in ("xfs", "raw", "agent"):
        node.wait_ready(ns, pod)

    node.exec(ns, "xfs", ["dd", "if=/dev/zero", "of=/data/file", "bs=1M", "count=100", "conv=fsync"])
    mounted = node.exec(ns, "xfs", ["df", "--output=source,fstype", "/data"]).split()[-2:]
    assert mounted == [disk.path, "xfs"]

    node.exec(ns, "raw", ["sh", "-c", "echo raw | dd of=/dev/data conv=fsync"])
    assert raw.backing_file.read_bytes().startswith(b"raw\n")

    node.exec(ns, "agent", ["sh", "-c", "echo shared > /data/file"])
    assert (directory / "file").read_text() == "shared\n"

    late = node.loop_device(4 * MiB)
    late.grow(6 * MiB)
    assert int(node.exec(ns, "agent", ["blockdev", "--getsize64", late.path])) == 6 * MiB
    late.detach()
    assert not Path(late.path).exists()

    def usage():
        summary = json.loads(node.kubectl("get", f"--raw=/api/v1/nodes/{node.name}/proxy/stats/summary"))
        volumes = [volume for pod in summary["pods"] for volume in pod.get("volume", [])]
        return {v["name"]: v for v in volumes if v.get("pvcRef") == {"namespace": ns, "name": "xfs"}}["data"]

    node.wait(lambda: usage()["usedBytes"] >= 100 * MiB, what="the volume's usage")
    assert 200 * MiB < usage()["capacityBytes"] < 320 * MiB


def test_a_wait_that_fails_explains_itself(node, node_namespace):
    pod = sleeping_pod(node_namespace, "broken")
    pod["spec"]["containers"][0]["command"] = ["sh", "-c", "echo out of $((6 * 7)) cheeses; exit 3"]
    pod["spec"]["restartPolicy"] = "Never"
    node.apply(pod)
    node.wait(lambda: node.get("pod", "broken", node_namespace)["status"]["phase"] == "Failed")
    with pytest.raises(AssertionError, match=r"(?s)to be ready; last seen.*Scheduled.*out of 42 cheeses"):
        node.wait_ready(node_namespace, "broken", timeout=0)


def test_reads_through_the_proxy_give_what_kubectl_gives(node):
    reader = Reader(node._sandbox.state)

    def kubectl_get(*args):
        return json.loads(node.kubectl("get", *args, "--output=json"))

    assert reader.get("svc", "kubernetes", None) == kubectl_get("svc", "kubernetes")
    assert reader.get("clusterrolebinding", "cluster-admin", "ignored") == kubectl_get(
        "clusterrolebinding", "cluster-admin"
    )
    labels = "kubernetes.io/bootstrapping in (rbac-defaults)"
    for namespace, scope in [(None, "--all-namespaces"), ("kube-public", "--namespace=kube-public")]:
        roles = reader.list("roles", namespace, labels)["items"]
        assert roles == kubectl_get("roles", scope, f"--selector={labels}")["items"] != []


def test_commands_report_failures_and_deadlines(node):
    assert node.get("pod", "absent", "default") is None
    with pytest.raises(CommandFailed, match="doesn't have a resource type"):
        node.get("nonsense")
    with pytest.raises(CommandFailed, match="took over"):
        node.run(["sleep", "600"], timeout=0.2)


def test_install_applies_an_overlay_and_drops_what_is_no_longer_asked_for(node, tmp_path):
    pod = sleeping_pod("", "", image="volumectl:0.1")
    pod["spec"]["containers"][0]["args"] = ["first"]
    labels = {"app": "stand-in"}
    files = {
        "kustomization.yaml": {"resources": ["namespace.json", "deployment.json"]},
        "namespace.json": {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "volumectl-system"}},
        "deployment.json": {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"namespace": "volumectl-system", "name": "volumectl-manager"},
            "spec": {
                "replicas": 1,
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": pod["spec"]},
            },
        },
        "components/extra/kustomization.yaml": {
            "apiVersion": "kustomize.config.k8s.io/v1alpha1",
            "kind": "Component",
            "resources": ["extra.json"],
        },
        "components/extra/extra.json": {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": "volumectl-system", "name": "extra"},
        },
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    patch = {**files["components/extra/extra.json"], "data": {"patched": "yes"}}

    def pods():
        return node.items("pods", "volumectl-system", labels="app=stand-in")

    node.uninstall()  # a Deployment's selector cannot change, and the real one may be there
    try:
        node.install(["extra"], ["--second"], [patch], manifests=tmp_path)
        [first] = pods()
        container = first["spec"]["containers"][0]
        assert (container["image"], container["args"]) == (node.images.manager, ["first", "--second"])
        assert node.get("configmap", "extra", "volumectl-system")["data"] == {"patched": "yes"}

        node.install(manager_args=["--second"], manifests=tmp_path)
        assert [pod["metadata"]["uid"] for pod in pods()] == [first["metadata"]["uid"]]
        assert node.get("configmap", "extra", "volumectl-system") is None

        node.install(manifests=tmp_path)
        assert [pod["spec"]["containers"][0]["args"] for pod in pods()] == [["first"]]
    finally:
        node.uninstall()
    assert pods() == []


def occupy(box):
    """Hold what a cluster holds: a process, a child cgroup, a mount, and a loop device under another."""
    box.start_daemon(["sleep", "infinity"])
    box.run(["mkdir", "/sys/fs/cgroup/pids/pod", "/run/volume"])
    mounted, held = (create_loop_device(box.state / "disks", 8 * MiB) for _ in range(2))
    box.run(["mkfs.ext4", "-q", mounted.path])
    box.run(["mount", mounted.path, "/run/volume"])
    # As kubelet does it: by a path that exists only in the namespace.
    box.run(["touch", "/run/block"])
    box.run(["mount", "--bind", held.path, "/run/block"])
    box.run(["losetup", "--find", "/run/block"])
    # A device cannot be removed while it is mounted or under another, so its absence shows both.
    traces = [box.state, *_host.cgroups_of(box.state), f"/proc/{box.init_pid}", mounted.path, held.path]
    assert remaining(traces) == traces
    return [str(trace) for trace in traces]


def remaining(traces):
    return [trace for trace in traces if os.path.exists(trace)]


def test_a_failure_leaves_nothing_and_spares_other_clusters(node):
    with pytest.raises(ZeroDivisionError), sandbox() as box:
        traces = occupy(box)
        raise ZeroDivisionError
    assert remaining(traces) == []
    assert node.get("node", node.name)


OWNER = """
import json, sys
from tests.node.rig._sandbox import sandbox
from tests.node.test_rig import occupy
with sandbox() as box:
    print(json.dumps([box.warden.pid, occupy(box)]), flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("warden_too", [False, True], ids=["at once", "by the next run"])
def test_a_killed_run_is_cleaned_up(capable_machine, warden_too):
    argv = [sys.executable, "-c", OWNER]
    with subprocess.Popen(argv, cwd=REPOSITORY, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        warden, traces = json.loads(owner.stdout.readline())
        if warden_too:
            os.kill(warden, signal.SIGKILL)
        owner.kill()
    deadline = time.monotonic() + 120
    while remaining(traces) and time.monotonic() < deadline:
        if warden_too:
            _host.release_abandoned()
        time.sleep(0.1)
    assert remaining(traces) == []


def test_the_reason_for_a_skip_names_what_is_missing(capable_machine, monkeypatch):
    monkeypatch.setattr(_host, "PROGRAMS", ("mount", "no-such-program"))
    assert _host.unmet_requirement() == "a node needs no-such-program (see .ci/packages)"
    monkeypatch.setattr(_host, "own_cgroups", lambda: {"": Path("/sys/fs/cgroup")})
    assert "cgroup v1" in _host.unmet_requirement()
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert _host.unmet_requirement() == "a node needs root"
