"""Samba's programs, on a configuration of our own."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from volumectl.controllers.smb._server import _files

_COMMAND_TIMEOUT = 60


class SambaError(Exception):
    pass


class Programs:
    """They keep everything in `state`, which is emptied first, as it outlives a container."""

    def __init__(self, state: Path) -> None:
        self.state = state
        self.environment = {**os.environ, "TMPDIR": str(state / "cache")}
        shutil.rmtree(state, ignore_errors=True)
        state.mkdir()
        for directory in _files.STATE_SETTINGS.values():
            (state / directory).mkdir(0o700 if directory == "private" else 0o755)

    def command(self, program: str, *arguments: str) -> list[str]:
        return [program, f"--configfile={self.state / 'smb.conf'}", *arguments]

    def run(self, program: str, *arguments: str, stdin: str = "", variables: Mapping[str, str] = {}) -> str:
        done = subprocess.run(
            self.command(program, *arguments),
            env={**self.environment, **variables},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_COMMAND_TIMEOUT,
        )
        if done.returncode:
            raise SambaError(f"{program} failed: {' '.join((done.stdout + done.stderr).split())}")
        return done.stdout

    def write(self, name: str, text: str) -> None:
        draft = self.state / f"{name}.new"
        draft.write_text(text, encoding="utf-8")
        draft.replace(self.state / name)
