"""The server image's entrypoint with a real smbd on loopback, mounted as kubelet would mount it."""

import contextlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from volumectl.controllers.smb import _contract
from volumectl.controllers.smb._workload import CAPABILITIES

PATH = f"{os.environ['PATH']}:/usr/sbin"
IS_ROOT = os.geteuid() == 0


def wait(check, timeout=60):
    deadline = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < deadline, "it never became true"
        time.sleep(0.05)
    return value


class Server:
    def __init__(self, root):
        self.root = root
        self._versions = itertools.count()
        self.process = None
        self._sessions = set()
        for name in ("config", "users", "shares", "state", "client"):
            (root / name).mkdir()
        (root / "client" / "smb.conf").touch()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    def share(self, name, *, read_only=False, users=None, **more):
        """An export, whose directory is made now."""
        directory = f"{len(list((self.root / 'shares').iterdir()))}"
        (self.root / "shares" / directory).mkdir()
        return _contract.Export(name, directory, read_only, users, **more)

    def path(self, export):
        return self.root / "shares" / export.directory

    def set_secret(self, secret):
        users = self.root / "users"
        version = users / f"..{next(self._versions)}"
        version.mkdir()
        for name, value in secret.items():
            (version / name).write_bytes(value if isinstance(value, bytes) else value.encode())
        (users / "..next").symlink_to(version.name)
        (users / "..next").replace(users / "..data")

    def launch(self, exports, digest=None, **options):
        self.end_leftovers()
        text = _contract.encode(exports, **options)
        (self.root / "config" / _contract.CONFIG_FILE).write_text(text, encoding="utf-8")
        flags = [f"--{name}={self.root / name}" for name in ("config", "users", "shares", "state")]
        flags += [f"--termination-log={self.root / 'ended'}", f"--port={self.port}", "--address=127.0.0.1"]
        kept = "".join(f",+{name.lower()}" for name in CAPABILITIES)
        confined = ["setpriv", f"--bounding-set=-all{kept}", "--no-new-privs"] if IS_ROOT else []
        with (self.root / "log").open("w") as log:
            self.process = subprocess.Popen(
                [*confined, sys.executable, "-m", "volumectl.controllers.smb._server", *flags],
                env={**os.environ, "PATH": PATH, _contract.DIGEST_VARIABLE: digest or _contract.digest(text)},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._sessions.add(self.process.pid)

    def start(self, exports, secret, **options):
        self.set_secret(secret)
        self.launch(exports, **options)
        wait(lambda: self.process.poll() is not None or self.listens())
        assert self.process.poll() is None, self.log

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def ended(self):
        """Its exit status and termination message."""
        return self.process.wait(60), (self.root / "ended").read_text()

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(60)

    def end_leftovers(self):
        """Kill what the server started and wait for it, as the end of its container would.

        smbd's process group is in the entrypoint's session. The RPC helpers leave that session, but
        are told this server's own smb.conf. Any of them may still be writing under `root`.
        """
        config = f"--configfile={self.root}/state/".encode()

        def none_is_left():
            left = False
            for process in Path("/proc").glob("[0-9]*"):
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    state, _, _, session = (process / "stat").read_bytes().rpartition(b")")[2].split()[:4]
                    if config in (process / "cmdline").read_bytes():
                        self._sessions |= {int(session)} - {os.getsid(0)}
                    if state != b"Z" and int(session) in self._sessions:
                        left = True
                        os.kill(int(process.name), signal.SIGKILL)
            return not left

        wait(none_is_left)
        self._sessions.clear()

    @property
    def log(self):
        return (self.root / "log").read_text(errors="replace")

    def client(self, *arguments, user, password, program="smbclient"):
        """The keywords of `subprocess.run` for one of Samba's clients."""
        client = self.root / "client"
        options = [f"--configfile={client / 'smb.conf'}", f"--port={self.port}", f"--user={user}"]
        return {
            "args": [program, *arguments, *options],
            "env": {**os.environ, "PASSWD": password, "LC_ALL": "C.UTF-8"},
            "cwd": client,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "encoding": "utf-8",
        }

    def smbclient(self, share, commands, *options, user="alice", password="a"):
        """What smbclient prints, which names an NT_STATUS for each failure."""
        target = (f"//127.0.0.1/{share}", f"--command={commands}", *options)
        done = subprocess.run(**self.client(*target, user=user, password=password), timeout=60)
        return done.stdout

    def admits(self, share, user="alice", password="a"):
        return "blocks available" in self.smbclient(share, "ls", user=user, password=password)


@contextlib.contextmanager
def temporary_server():
    if not all(shutil.which(program, path=PATH) for program in ("smbd", "smbclient")):
        pytest.skip("needs the packages samba, smbclient and libnss-wrapper")
    # pytest's own directories are closed to other users, and too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="smb") as root:
        os.chmod(root, 0o755)
        server = Server(Path(root))
        try:
            yield server
        finally:
            try:
                server.stop()
            finally:
                server.end_leftovers()
            print(server.log)
