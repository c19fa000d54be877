"""A set of private namespaces, seen from outside."""

import contextlib
import json
import os
import select
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import _host
from ._commands import REPOSITORY, SYSTEM_PATH, Argv, RigError, run


@dataclass(frozen=True)
class Sandbox:
    state: Path
    init_pid: int
    warden: subprocess.Popen[str]
    env: dict[str, str]

    def start_daemon(self, argv: list[str]) -> None:
        print(json.dumps(argv), file=self.warden.stdin, flush=True)

    def run(
        self, argv: Argv, input: str | None = None, timeout: float = 60, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        # Once the warden has ended, the process ID may be anyone's.
        if self.warden.poll() is not None:
            raise RigError("the node has stopped")
        enter = ["nsenter", f"--target={self.init_pid}", "--net", "--mount", "--pid", "--uts", "--ipc"]
        enter += [f"--wdns={Path.cwd()}", "--"]
        return run(argv, prefix=enter, input=input, timeout=timeout, check=check, env=self.env)

    def log(self, daemon: str) -> str:
        return (self.state / "logs" / f"{daemon}.log").read_text(errors="replace")

    def check_daemons(self) -> None:
        if ended := sorted(marker.stem for marker in self.state.glob("logs/*.ended")):
            raise RigError("\n".join(f"{name} has ended:\n{self.log(name)[-3000:]}" for name in ended))


@contextlib.contextmanager
def sandbox(binaries: Path | None = None) -> Iterator[Sandbox]:
    """Make the namespaces, with nothing running in them yet and `binaries` first on their PATH."""
    _host.release_abandoned()
    state, lock = _host.claim()
    env = {
        "PATH": f"{binaries}:{SYSTEM_PATH}" if binaries else SYSTEM_PATH,
        "HOME": str(state),
        "KUBECONFIG": str(state / "kubeconfig"),
        "LANG": "C.UTF-8",
        "GOGC": "400",  # Memory is plentiful and CPU is not.
    }
    with (state / "logs/warden.log").open("a+") as log:
        warden = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}._warden", state],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            cwd=state,
            env={**env, "PYTHONPATH": str(REPOSITORY)},
            pass_fds=[lock],
            start_new_session=True,
        )
        os.close(lock)
        try:
            assert warden.stdout
            if not (select.select([warden.stdout], [], [], 120)[0] and (pid := warden.stdout.readline())):
                log.seek(0)
                raise RigError(f"cannot make the node's namespaces:\n{log.read()}")
            yield Sandbox(state, int(pid), warden, env)
        finally:
            warden.communicate(timeout=180)  # closes its input, which is the order to stop
        if warden.returncode:
            log.seek(0)
            raise RigError(f"cannot clean up {state}:\n{log.read()}")
