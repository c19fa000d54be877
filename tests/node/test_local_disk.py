"""A disk's whole life on the real node, with the manager and the agent killed at each step."""

import json
import sys
from pathlib import Path

from tests.node.rig import MiB, claim, sleeping_pod, storage_class
from tests.support.docs import ROOT, blocks

PAGE = "docs/controllers/wipe-requests.md"
SYSTEM = "volumectl-system"
OURS = "app.kubernetes.io/component in (manager,disk-agent)"
SECRET = "the first tenant was here"


def install(node, *devices):
    include = [
        {"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": f"--disk-include={path}"}
        for path in (each.path for each in devices)
    ]
    # A successor would otherwise wait out the Lease after each kill.
    alone = [
        {"op": "replace", "path": "/spec/replicas", "value": 1},
        {"op": "test", "path": "/spec/template/spec/containers/0/args/1", "value": "--leader-elect"},
        {"op": "remove", "path": "/spec/template/spec/containers/0/args/1"},
    ]
    patches = [
        {"target": {"kind": "DaemonSet", "name": "volumectl-disk-agent"}, "patch": include},
        {"target": {"kind": "Deployment", "name": "volumectl-manager"}, "patch": alone},
    ]
    node.install(components=["disk-agent"], patches=patches)


def kill_both(node):
    def running():
        pods = node.items("pods", SYSTEM, labels=OURS)
        assert len(pods) == 2
        statuses = [pod["status"]["containerStatuses"][0] for pod in pods]
        return all("running" in each["state"] for each in statuses) and statuses

    for status in node.wait(running, what="the manager and the agent"):
        container = status["containerID"].removeprefix("containerd://")
        node.run(["ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=KILL", container])
    # New pods start at once, where kubelet would back off.
    node.kubectl("delete", "pods", f"--namespace={SYSTEM}", f"--selector={OURS}", "--force", "--wait=false")


def disk_in(node, device, claim_state):
    def find():
        [disk] = [it for it in node.items("localdisks") if it["status"]["devicePath"] == device.path]
        assert disk["status"]["claimState"] == claim_state, disk
        return disk

    return node.wait(find, what=f"{device.path} to be {claim_state}")


def disk_claim(node, name, class_name, **spec):
    head = {"apiVersion": "volumectl.io/v1alpha1", "kind": "LocalDiskClaim", "metadata": {"name": name}}
    return {**head, "spec": {"nodeName": node.name, "storageClassName": class_name, **spec}}


def test_a_disk_is_found_published_released_wiped_and_claimed_again(node, node_namespace):
    namespace = node_namespace
    blank, formatted = node.loop_device(320 * MiB), node.loop_device(16 * MiB, "ext4")
    untouched = formatted.backing_file.read_bytes()
    first, second = f"{namespace}-first", f"{namespace}-second"

    def ask(name, **spec):
        return disk_claim(node, name, namespace, **spec)

    try:
        install(node, blank, formatted)
        name = disk_in(node, blank, "Unclaimed")["metadata"]["name"]
        assert disk_in(node, formatted, "InUse")["status"]["signatures"] == ["ext4"]

        node.apply(storage_class(namespace), ask(first, fsType="xfs"))
        kill_both(node)
        node.apply(claim(namespace, "data", namespace, "300Mi"), sleeping_pod(namespace, "app", "data"))
        node.wait_ready(namespace, "app")
        node.exec(namespace, "app", ["sh", "-c", 'echo "$0" > /data/note && sync /data/note', SECRET])

        node.kubectl("delete", "localdiskclaim", first, "--wait=false")
        kill_both(node)
        node.wait(lambda: "still bound" in node.get("localdiskclaim", first)["status"]["message"])
        assert node.exec(namespace, "app", ["cat", "/data/note"]).strip() == SECRET

        node.kubectl("delete", "pod/app", "pvc/data", f"--namespace={namespace}")
        kill_both(node)
        disk_in(node, blank, "Released")
        node.wait(lambda: node.get("localdiskclaim", first) is None, what="the claim to go")
        # The release does not wait for the agent's next scan.
        node.wait(lambda: node.get("localdisk", name)["status"]["signatures"] == ["xfs"], what="a scan")
        assert SECRET.encode() in blank.backing_file.read_bytes()

        node.apply(ask(second, volumeMode="Block"))
        wipe, _ = blocks(PAGE, "sh")
        node.run(["env", f"DISK={name}", "sh", "-ec", wipe])
        kill_both(node)
        node.wait(lambda: node.get("localdiskclaim", second)["status"]["volumes"], what="the second volume")
        assert blank.backing_file.read_bytes() == bytes(blank.size)

        node.apply(
            claim(namespace, "raw", namespace, "300Mi", block=True),
            sleeping_pod(namespace, "raw", "raw", block=True),
        )
        node.wait_ready(namespace, "raw")
        node.exec(namespace, "raw", ["sh", "-c", "echo second | dd of=/dev/data bs=1M seek=9 conv=fsync"])

        # Even with every object forced away, the agent sees that kubelet has the device mapped.
        [volume] = node.get("localdiskclaim", second)["status"]["volumes"]
        force_away(node, f"localdiskclaim/{second}", f"pv/{volume}")
        disk_in(node, blank, "Released")
        node.run(["env", f"DISK={name}", "sh", "-ec", wipe])
        node.wait(lambda: "a loop device is on top" in node.get("localdisk", name)["status"]["message"])
        assert b"second" in blank.backing_file.read_bytes()

        assert formatted.backing_file.read_bytes() == untouched
        assert not Path("/dev/termination-log").exists()
    finally:
        clean_up(node, namespace, first, second)


def test_a_wipe_request_spares_the_next_tenant_of_a_reused_volume(node, node_namespace):
    namespace, other = node_namespace, f"{node_namespace}-other"
    device = node.loop_device(32 * MiB)
    wipe, withdraw = blocks(PAGE, "sh")

    def write_and_leave(where, text):
        node.apply(claim(where, "data", namespace, "16Mi"), sleeping_pod(where, "app", "data"))
        node.wait_ready(where, "app")
        node.exec(where, "app", ["sh", "-c", 'echo "$0" > /data/note && sync /data/note', text])
        node.kubectl("delete", "pod/app", "pvc/data", f"--namespace={where}")
        node.wait(
            lambda: node.get("pv", volume)["status"]["phase"] == "Released", what="the volume's release"
        )

    try:
        node.kubectl("create", "namespace", other)
        install(node, device)
        name = disk_in(node, device, "Unclaimed")["metadata"]["name"]
        node.apply(storage_class(namespace), disk_claim(node, namespace, namespace))
        volume = node.wait(lambda: node.get("localdisk", name)["status"].get("volumeName"), what="the volume")
        write_and_leave(namespace, SECRET)

        node.run(["env", f"DISK={name}", "sh", "-ec", wipe])
        node.wait(lambda: " Armed " in node.kubectl("get", "localdisks"), what="the request to be armed")
        node.kubectl("patch", "pv", volume, "--type=merge", '--patch={"spec": {"claimRef": null}}')
        node.wait(lambda: node.get("serviceaccount", "default", other), what="the default ServiceAccount")
        write_and_leave(other, "the second tenant was here")
        node.kubectl("delete", "localdiskclaim", namespace)

        assert disk_in(node, device, "Released")["status"]["wipeRequest"]["phase"] == "Void"
        node.wait(lambda: "WipeVoided" in node.kubectl("get", "events", "--field-selector=type=Warning"))
        assert "wipe" not in node.get("localdisk", name)["status"]
        assert b"the second tenant was here" in device.backing_file.read_bytes()

        node.run(["env", f"DISK={name}", "sh", "-ec", withdraw + wipe])
        disk_in(node, device, "Unclaimed")
        assert device.backing_file.read_bytes() == bytes(device.size)
    finally:
        node.kubectl("delete", "namespace", other, "--ignore-not-found", "--wait=false")
        clean_up(node, namespace, namespace)


def test_a_pool_serves_a_stateful_set_through_a_wipe_a_pulled_disk_and_a_new_installation(
    node, node_namespace
):
    namespace = node_namespace
    # The binder takes the smallest that is free.
    first, second, spare, last = devices = [node.loop_device((32 + extra) * MiB) for extra in range(4)]
    pool = {
        "apiVersion": "volumectl.io/v1alpha1",
        "kind": "LocalDiskPool",
        "metadata": {"name": namespace},
        "spec": {"storageClassName": namespace, "reclaimPolicy": "Wipe", "wipeDelaySeconds": 1},
    }
    template = claim(namespace, "data", namespace, "16Mi")
    pod = sleeping_pod(namespace, "db", "data")["spec"]
    del pod["volumes"]
    database = {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"namespace": namespace, "name": "db"},
        "spec": {
            "replicas": 2,
            "selector": {"matchLabels": {"app": "db"}},
            "template": {"metadata": {"labels": {"app": "db"}}, "spec": pod},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": template["spec"]}],
        },
    }
    home = node.directory()
    (home / "manifests").symlink_to(ROOT / "manifests")

    def shell(script):
        command = 'volumectl() { "$PYTHON" -m volumectl "$@"; }; cd "$0"'
        environment = [f"PYTHON={sys.executable}", f"PYTHONPATH={ROOT}"]
        return node.run(["env", *environment, "sh", "-ec", f"{command}\n{script}", home], timeout=300).stdout

    def counts(**expected):
        def match():
            status = node.get("localdiskpool", namespace)["status"]
            states = ("free", "bound", "released", "failed", "pending")
            assert {name: status[name]["disks"] for name in states if status[name]["disks"]} == expected
            return True

        node.wait(match, what=f"the pool to have {expected}")

    def scale(replicas):
        node.kubectl("scale", "statefulset/db", f"--namespace={namespace}", f"--replicas={replicas}")

    def write(name, text):
        node.wait_ready(namespace, name)
        node.exec(namespace, name, ["sh", "-c", 'echo "$0" > /data/note && sync /data/note', text])

    try:
        install(node, *devices)
        node.apply(storage_class(namespace) | {"volumeBindingMode": "WaitForFirstConsumer"}, pool)
        counts(free=4)
        node.apply(database)
        write("db-0", "irreplaceable")
        write("db-1", SECRET)
        assert SECRET.encode() in second.backing_file.read_bytes()

        used = node.get("pvc", "data-db-1", namespace)["spec"]["volumeName"]
        scale(1)
        node.kubectl("delete", "pvc/data-db-1", f"--namespace={namespace}", timeout=120)
        node.wait(lambda: node.get("pv", used) is None, what="the used volume to go")
        node.wait(lambda: second.backing_file.read_bytes() == bytes(second.size), what="the wipe")
        counts(free=3, bound=1)

        second.detach()
        counts(free=2, bound=1, failed=1)
        node.wait(lambda: sum(it["spec"]["storageClassName"] == namespace for it in node.items("pv")) == 3)
        scale(2)
        write("db-1", "on the spare")
        assert b"on the spare" in spare.backing_file.read_bytes()

        scale(0)
        node.wait(lambda: not node.items("pods", namespace), what="the pods to end")
        node.uninstall()
        [remove_resources] = (
            each for each in blocks("docs/install.md", "sh") if "delete -k manifests/crds" in each
        )
        shell(remove_resources)
        install(node, first, spare, last)
        node.apply(pool)
        for device in first, spare:
            disk_in(node, device, "InUse")
        assert f"adopted by {namespace}/data-db-0" in shell(blocks("docs/disks.md", "sh")[1])
        scale(1)
        node.wait_ready(namespace, "db-0")
        assert node.exec(namespace, "db-0", ["cat", "/data/note"]) == "irreplaceable\n"
        counts(free=1, bound=2)
    finally:
        node.kubectl("delete", "statefulset/db", f"--namespace={namespace}", "--ignore-not-found")
        clean_up(node, namespace)
        node.kubectl("delete", "localdiskpool", namespace, "--ignore-not-found")
        ours = [it for it in node.items("pv") if it["spec"].get("storageClassName") == namespace]
        for volume in ours:
            node.kubectl("delete", "pv", volume["metadata"]["name"], "--wait=false", "--ignore-not-found")


def clean_up(node, namespace, *claims):
    node.uninstall()
    node.kubectl("delete", "pods,pvc", "--all", f"--namespace={namespace}", "--wait=false")
    disks = [f"localdisk/{each['metadata']['name']}" for each in node.items("localdisks")]
    force_away(node, *disks, *(f"localdiskclaim/{each}" for each in claims), f"sc/{namespace}")


def force_away(node, *objects):
    node.kubectl("delete", *objects, "--ignore-not-found", "--wait=false")
    patch = json.dumps({"metadata": {"finalizers": None}})
    for each in objects:
        node.kubectl("patch", each, "--type=merge", f"--patch={patch}", check=False)
