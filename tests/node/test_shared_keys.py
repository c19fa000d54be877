"""The manager is scaled while claims pour in, and one of its replicas is killed."""

import itertools
import re
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.manifests.support import NAMESPACE
from tests.node.rig import claim

PASS = re.compile(
    r"^(\S+) DEBUG +pass (began|ended) (controller=(?:node-collector|pvc-populator) key=\S+)$", re.M
)
# A scale-down deletes a pod's log, so each is followed from its start.
FOLLOW = 'kubectl logs --follow --namespace="$1" "$2" >"$3" 2>&1 &'


def managers(node):
    pods = node.items("pods", NAMESPACE, labels="app.kubernetes.io/component=manager")
    return {pod["metadata"]["name"]: pod["status"].get("containerStatuses", [{}])[0] for pod in pods}


def members(node):
    leases = node.items("leases", NAMESPACE, labels="volumectl.io/member-of")
    return sorted(each["spec"]["holderIdentity"].partition("_")[0] for each in leases)


def test_scaled_from_1_to_3_to_2_with_one_killed_every_runtime_is_right(node, node_namespace):
    folder, names, is_over, followed = node.directory(), [], threading.Event(), set()

    def load():
        while not is_over.wait(0.5):
            batch = [f"data-{len(names) + number}" for number in range(3)]
            node.apply(*(claim(node_namespace, name, "none", "1Mi") for name in batch))
            names.extend(batch)

    def scale(count):
        node.kubectl(
            "scale", "deployment/volumectl-manager", f"--replicas={count}", f"--namespace={NAMESPACE}"
        )

        def joined():
            pods = managers(node)
            # Kubelet refuses the log of a container that it has not yet seen running.
            assert [each["ready"] for each in pods.values()] == [True] * count
            return members(node) == sorted(pods) and pods

        for name, container in node.wait(joined, what="members").items():
            if (log := f"{name}.{container['restartCount']}") not in followed:
                followed.add(log)
                node.run(["sh", "-c", FOLLOW, "sh", NAMESPACE, name, folder / log])
                node.wait(
                    lambda log=log: (folder / log).exists() and PASS.search((folder / log).read_text()),
                    what="a pass",
                )

    alone = {"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"replicas": 1}}
    alone["metadata"] = {"name": "volumectl-manager", "namespace": NAMESPACE}
    node.install(["share-keys"], ["--controllers=node-collector,pvc-populator", "--log-level=debug"], [alone])
    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(load)
        try:
            scale(1)
            scale(3)
            victim, container = next(iter(managers(node).items()))
            task = container["containerID"].removeprefix("containerd://")
            node.run(["ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=KILL", task])
            node.wait(
                lambda: (it := managers(node)[victim])["restartCount"] == 1 and it["ready"], what="a restart"
            )
            scale(3)
            scale(2)
        finally:
            is_over.set()
    loading.result()

    def all_right():
        claims = {each["metadata"]["uid"] for each in node.items("pvc", node_namespace)}
        runtimes = node.items("pvcr", node_namespace)
        assert {each["metadata"]["ownerReferences"][0]["uid"] for each in runtimes} == claims
        assert {each["status"]["phase"] for each in runtimes} == {"Creating"}
        return len(runtimes) == len(names)

    node.wait(all_right, what="a runtime for each claim")
    spans = defaultdict(list)
    for log in followed:
        began = {}
        for time, step, subject in PASS.findall((folder / log).read_text()):
            if step == "began":
                began[subject] = time
            else:
                spans[subject].append((began.pop(subject), time, log))
    assert any(len({log for _, _, log in each}) > 1 for each in spans.values())
    for subject, each in spans.items():
        assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(sorted(each))), subject
