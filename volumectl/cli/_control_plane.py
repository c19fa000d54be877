"""`volumectl control-plane`: a shell or a command, pointed at a throwaway control plane."""

import argparse
import asyncio
import os
import shutil
import signal
import sys
from collections.abc import Sequence

from volumectl.runtime.internal import Parser
from volumectl.testing import ControlPlane, ControlPlaneError


def main(argv: Sequence[str]) -> None:
    parser = Parser(
        prog="volumectl control-plane",
        description="Run a command with KUBECONFIG and kubectl set for an empty, throwaway control plane.",
    )
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, help="what to run, after -- (default: your shell)"
    )
    words = parser.parse_args(argv).command
    command = (words[1:] if words[:1] == ["--"] else words) or [os.environ.get("SHELL") or "/bin/sh"]
    if command[0] != "kubectl" and not shutil.which(command[0]):
        parser.error(f"there is no command {command[0]!r}")
    try:
        status = asyncio.run(_run(command))
    except (ControlPlaneError, OSError) as error:
        parser.fail(error)
    sys.exit(status if status >= 0 else 128 - status)


async def _run(command: Sequence[str]) -> int:
    async with ControlPlane() as plane:
        environment = await asyncio.to_thread(_environment, plane)
        print(
            f"KUBECONFIG={plane.kubeconfig}, unless your shell's start-up files set another.\n"
            f"No node runs pods here. Everything is removed when {command[0]} exits.",
            file=sys.stderr,
        )
        child = await asyncio.create_subprocess_exec(*command, env=environment)
        loop = asyncio.get_running_loop()
        # The terminal sends Ctrl-C to the child too, and it may want to carry on.
        loop.add_signal_handler(signal.SIGINT, lambda: None)
        for number in (signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, _pass_on, child, number)
        return await child.wait()


def _environment(plane: ControlPlane) -> dict[str, str]:
    # The folder that kubectl came in has other programs too, which must not shadow the user's.
    programs = plane.kubeconfig.with_name("path")
    programs.mkdir()
    (programs / "kubectl").symlink_to(plane.binary("kubectl"))
    path = os.pathsep.join([str(programs), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "KUBECONFIG": str(plane.kubeconfig), "PATH": path}


def _pass_on(child: asyncio.subprocess.Process, number: int) -> None:
    if child.returncode is None:
        child.send_signal(number)
