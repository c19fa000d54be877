"""`volumectl manager`: the storage controllers, chosen by flags."""

import argparse
from collections.abc import Sequence
from functools import partial

from volumectl import ConfigError, Manager
from volumectl.controllers import local_disk, meta_manager, node_collector, pvc_populator, smb
from volumectl.runtime.internal import (
    add_switch,
    apply_flags,
    instance_name,
    require_name,
    select_controllers,
)

CONTROLLERS = ("node-collector", "meta-manager", "local-disk", "pvc-populator", "smb", "disk-agent")


def main(argv: Sequence[str]) -> None:
    manager = _with_flags()
    manager.main(argv, setup=partial(_add_controllers, manager))


def build_manager(*argv: str) -> Manager:
    """The manager that these flags would run, not started. It serves no endpoint unless they name one."""
    manager = _with_flags()
    quiet = ["--metrics-bind-address=0", "--health-probe-bind-address=0"]
    apply_flags(manager.internal, manager.flags, [*quiet, *argv], partial(_add_controllers, manager))
    return manager


def _with_flags() -> Manager:
    manager = Manager("volumectl")
    parser = manager.flags
    parser.prog = "volumectl manager"
    parser.description = f"Run the storage controllers: {', '.join(CONTROLLERS)}. * leaves out disk-agent."
    parser.add_argument(
        "--node-name", metavar="NAME", help="the node of disk-agent, and the only one of local-disk"
    )
    parser.add_argument(
        "--disk-include",
        action="append",
        default=[],
        metavar="GLOB",
        help="devices that disk-agent may look at, such as '/dev/nvme*'; can be repeated (default: none)",
    )
    add_switch(parser, "--collect-usage", help="read how full each volume is from the kubelets")
    parser.add_argument("--smb-image", metavar="IMAGE", help="the server image of an SMB that names no class")
    return manager


def _add_controllers(manager: Manager, flags: argparse.Namespace) -> None:
    settings = manager.internal.settings
    # Disks belong to no namespace, so managers that split a cluster by namespace would fight over them.
    opt_in = ["disk-agent", "local-disk"] if manager.namespaces else ["disk-agent"]
    chosen = select_controllers(settings.controllers, CONTROLLERS, opt_in)
    if flags.node_name is not None:
        require_name(flags.node_name, "node name", dots=True)
    if "disk-agent" in chosen and not flags.node_name:
        raise ConfigError("disk-agent needs --node-name")
    if manager.namespaces and (cluster_wide := [name for name in chosen if name in opt_in]):
        raise ConfigError(
            f"{cluster_wide[0]} works on cluster-scoped objects, so it cannot run with --namespace"
        )
    for name in chosen:
        _add_controller(name, manager, flags)
    # The default set adds nothing to the Lease's name, so an upgrade that grows it keeps the same Lease.
    unusual = () if chosen == select_controllers("*", CONTROLLERS, opt_in) else chosen
    node = [flags.node_name] if flags.node_name else []
    lease = settings.leader_election_id or instance_name(manager.name, manager.namespaces, unusual, node)
    manager.internal.configure(leader_election_id=lease, controllers="*")


def _add_controller(name: str, manager: Manager, flags: argparse.Namespace) -> None:
    match name:
        case "node-collector":
            node_collector.setup(manager, collect_usage=bool(flags.collect_usage))
        case "meta-manager":
            meta_manager.setup(manager)
        case "local-disk":
            local_disk.setup(manager, node_name=flags.node_name)
        case "pvc-populator":
            pvc_populator.setup(manager, collect_usage=bool(flags.collect_usage))
        case "smb":
            smb.setup(manager, image=flags.smb_image)
        case "disk-agent":
            local_disk.setup_agent(manager, node_name=flags.node_name, include=flags.disk_include)
