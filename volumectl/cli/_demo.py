"""`volumectl demo`: the controllers on a throwaway control plane, with sample objects."""

import asyncio
import contextlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import yaml
from rich.console import Console

from volumectl import Client, Error, Manager, cli
from volumectl.api.views import PersistentVolumeClaim
from volumectl.cli._manager import CONTROLLERS, build_manager
from volumectl.runtime.internal import Parser, configure_logging, run_until_signalled
from volumectl.testing import ControlPlane, eventually, install_operator

_PATIENCE = 60.0
# The controllers count as done when they have written nothing for this long.
_QUIET = 1.5
# Nothing pulls it: the demo has no node.
_SMB_IMAGE = "volumectl-smb:latest"


@dataclass(frozen=True, slots=True)
class _Sample:
    """One file of samples/. Its first document has these fields, and the others are the objects."""

    title: str
    objects: list[dict[str, Any]]
    # Applied once the claims are bound, such as a request for more room.
    then: Sequence[dict[str, Any]] = ()
    # The arguments of `kubectl` commands, which run once the controllers have seen the objects.
    later: Sequence[list[str]] = ()
    # Those of the `kubectl get` and the `volumectl` commands whose tables are shown.
    show: Sequence[list[str]] = ()
    volumectl: Sequence[list[str]] = ()


def main(argv: Sequence[str]) -> None:
    parser = Parser(
        prog="volumectl demo", description="Run the controllers on a throwaway local control plane."
    )
    parser.add_argument("--once", action="store_true", help="exit after showing what the controllers made")
    flags = parser.parse_args(argv)
    configure_logging("warning", "text")
    try:
        run_until_signalled(_demo(_read_samples(), flags.once))
    except Error as error:
        parser.fail(error)


def _read_samples() -> list[_Sample]:
    files = [
        resources.files(__package__) / "samples" / f"{name}.yaml"
        for name in (*CONTROLLERS, "orphans")
        if name != "disk-agent"
    ]
    documents = [list(yaml.safe_load_all(file.read_text("utf-8"))) for file in files]
    return [_Sample(objects=objects, **head) for head, *objects in documents]


async def _demo(samples: list[_Sample], once: bool) -> None:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    console.print("Starting etcd, kube-apiserver and kube-controller-manager on loopback.")
    async with ControlPlane() as plane, Client(kubeconfig=plane.kubeconfig, field_manager="demo") as client:
        flags = [f"--smb-image={_SMB_IMAGE}"]
        kubeconfig = await install_operator(plane, build_manager(*flags))
        console.print("Applying the sample objects, and starting the manager.")
        await _apply(client, [each for sample in samples for each in sample.objects])
        if plane.has_controller_manager:
            await _wait_for_binding(client)
        else:
            console.print("KUBEBUILDER_ASSETS has no kube-controller-manager, so no claim will be bound.")
        async with build_manager(f"--kubeconfig={kubeconfig}", *flags) as manager:
            await manager.wait_for_cache_sync(timeout=_PATIENCE)
            if plane.has_controller_manager:
                await _apply(client, [each for sample in samples for each in sample.then])
                await _wait_until_quiet(manager)
                for arguments in (each for sample in samples for each in sample.later):
                    await plane.kubectl(*arguments)
            await _wait_until_quiet(manager)
            for sample in samples:
                await _show(sample, plane, console)
            console.print(
                "\nNo node runs pods here. The nodes and pods are only objects, and nothing is mounted."
            )
            if not once:
                kubectl = [str(plane.binary("kubectl")), f"--kubeconfig={plane.kubeconfig}"]
                console.print(f"Explore from another terminal:\n\n  {shlex.join(kubectl)} get pvcr -A\n")
                console.print("Ctrl-C stops everything and removes its data.")
                await asyncio.Event().wait()


async def _show(sample: _Sample, plane: ControlPlane, console: Console) -> None:
    console.print(f"\n{sample.title}", style="bold")
    for arguments in sample.show:
        console.print(f"$ kubectl get {shlex.join(arguments)}", style="dim")
        console.print((await plane.kubectl("get", *arguments)).rstrip())
    for arguments in sample.volumectl:
        console.print(f"$ volumectl {shlex.join(arguments)}", style="dim")
        # On a thread, as a command runs a loop of its own.
        await asyncio.to_thread(cli.main, [*arguments, f"--kubeconfig={plane.kubeconfig}"])


async def _apply(client: Client, objects: list[dict[str, Any]]) -> None:
    for fields in objects:
        kind = await client.discover(fields["apiVersion"], fields["kind"])
        applied = await client.apply(
            kind({name: value for name, value in fields.items() if name != "status"})
        )
        # A sample's status stands in for what kubelet or the disk agent would report.
        if "status" in fields:
            await client.patch_status(applied, fields["status"])


async def _wait_for_binding(client: Client) -> None:
    with contextlib.suppress(AssertionError):
        await eventually(
            lambda: client.list(PersistentVolumeClaim),
            lambda claims: all(claim.status.phase == "Bound" for claim in claims if claim.spec.volume_name),
            timeout=_PATIENCE,
        )


async def _wait_until_quiet(manager: Manager) -> None:
    def writes() -> float:
        [requests] = (each for each in manager.metrics.collect() if each.name == "rest_client_requests")
        return sum(sample.value for sample in requests.samples if sample.labels["method"] != "GET")

    before = None
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            while before != (before := writes()):
                await asyncio.sleep(_QUIET)
