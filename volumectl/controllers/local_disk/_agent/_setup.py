"""What the disk agent watches, and its rights."""

from collections.abc import Sequence

from volumectl import ConfigError, Controller, Manager, Permission, changed
from volumectl.controllers.local_disk._agent._plan import orders
from volumectl.controllers.local_disk._agent._reconcile import Reconciler
from volumectl.controllers.local_disk._names import AGENT, NODE_LABEL, node_label
from volumectl.controllers.local_disk.types import LocalDisk


def setup_agent(manager: Manager, *, node_name: str, include: Sequence[str]) -> None:
    """Add the disk agent of the node `node_name` to `manager`. It needs root, and that node's /dev and PIDs.

    It opens only the whole disks that the globs in `include` match. With no glob, it does nothing.
    """
    if isinstance(include, str):
        raise ConfigError("include is a list of globs")
    for pattern in include:
        if not pattern.startswith("/") or "\0" in pattern:
            raise ConfigError(f"the disk glob {pattern!r} is not an absolute path such as '/dev/nvme*'")
    if not node_name:
        raise ConfigError("the disk agent needs the name of its node")
    disks = manager.informer(LocalDisk, labels={NODE_LABEL: node_label(node_name)})
    reconciler = Reconciler(manager.client, disks, node_name, tuple(include), lambda key: agent.enqueue(key))
    agent: Controller = manager.controller(
        disks,
        name=AGENT,
        predicate=changed(orders),
        # A disk that hangs keeps a worker until its deadline, once.
        workers=8,
        permissions=[Permission(LocalDisk, "create"), Permission(LocalDisk, "patch", subresource="status")],
    )(reconciler.reconcile)
    agent.add_task(reconciler.scan_for_good)
    agent.add_task(reconciler.clean_up_at_stop)
