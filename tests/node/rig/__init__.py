"""A one-node cluster with a real kubelet, in private namespaces with no route out.

Tests in tests/node get it as the fixture `node` (one cluster for the session; the API is synchronous),
and a namespace of their own as `node_namespace`. Both images are built from the work tree as it is
when the session starts. It needs root, cgroup v1 and the packages in .ci/packages, or the tests skip.

    from tests.node.rig import MiB, local_claim, sleeping_pod

    def test_a_claim_is_reported(node, node_namespace):
        node.install(manager_args=["--workers=1"])
        disk = node.loop_device(320 * MiB)
        node.apply(*local_claim(node_namespace, "data", disk), sleeping_pod(node_namespace, "app", "data"))
        node.wait_ready(node_namespace, "app")
        node.exec(node_namespace, "app", ["dd", "if=/dev/zero", "of=/data/f", "bs=1M", "count=9"])
        node.wait(lambda: node.get("pvc", "data", node_namespace)["status"]["phase"] == "Bound")

`Node` (_node.py) has the methods, and _objects.py the builders. Worth knowing:

- `install` states the whole installation, so call it in each test that needs one. It drops what an
  earlier call added, and restarts pods only if their spec changed. It replaces images in `image:`
  fields only: for a flag, pass `manager_args=[f"--smb-image={node.images.smb}"]`.
- A failed `wait` shows pods, claims, Events and logs. `node.log("kubelet")` has a daemon's whole log.
- The API server, pods and ClusterIPs can be reached only from inside, with `node.run`: for smbclient,
  or for the `volumectl` command by its full path. There is no DNS. The machine's files are visible
  there, but /run, /var/lib and /var/log are the node's own.
- Nothing can be pulled. Use `node.images`, `node.tag_image` for a "new" one, or `node.build_image`.
- /dev is the machine's, with its real disks and other clusters' devices. Give the disk agent the exact
  `path` of each of your loop devices, never a pattern such as /dev/loop*.
- The manager's image runs as user 65532: a pod that opens disks needs `runAsUser: 0` too.
- A privileged pod sees devices made after its start only through a hostPath mount of /dev. Such a pod
  must move `terminationMessagePath` out of /dev, or it leaves a file on the machine.
- Sizes are bytes, and files are sparse. xfs needs 300 MiB. Kubelet samples usage every 5 to 10 s.
- Cluster-scoped objects, directories and devices last until the session ends: name such objects after
  `node_namespace`. Then everything is removed, even if pytest was killed.

Several clusters can run at once, and `running_node()` gives one outside pytest. Images are cached
under $XDG_CACHE_HOME/volumectl/images, and `python -m tests.node.rig build` fills that cache.
"""

from ._cluster import running_node
from ._commands import CommandFailed, RigError
from ._host import unmet_requirement
from ._loop import GiB, LoopDevice, MiB
from ._node import Node
from ._objects import claim, local_claim, local_volume, sleeping_pod, storage_class

__all__ = [
    "CommandFailed",
    "GiB",
    "LoopDevice",
    "MiB",
    "Node",
    "RigError",
    "claim",
    "local_claim",
    "local_volume",
    "running_node",
    "sleeping_pod",
    "storage_class",
    "unmet_requirement",
]
