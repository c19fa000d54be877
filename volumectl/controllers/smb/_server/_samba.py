"""One smbd, its accounts and its sessions."""

import contextlib
import itertools
import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from volumectl.controllers.smb import _contract
from volumectl.controllers.smb._server import _files
from volumectl.controllers.smb._server._audit import Audit
from volumectl.controllers.smb._server._domain import as_member
from volumectl.controllers.smb._server._programs import Programs, SambaError

_FIRST_UID = 40000
_START_TIMEOUT = 120
# Within the pod's grace period of 30 s.
_STOP_TIMEOUT = 20


class Samba:
    def __init__(
        self,
        config: _contract.Config,
        shares: Sequence[_files.Mounted],
        state: Path,
        listening: Mapping[str, object],
    ) -> None:
        self._programs = programs = Programs(state / "server")
        self._config, self._owners = config, {share.owner for share in shares}
        self._passwords: dict[str, str] = {}
        self._uids: dict[str, int] = {}
        taken = {owner.uid for owner in self._owners}
        self._free_uids = (uid for uid in itertools.count(_FIRST_UID) if uid not in taken)
        self._daemons: dict[str, subprocess.Popen[bytes]] = {}
        self._relay: threading.Thread | None = None
        programs.environment |= {
            # The image is read-only, so accounts come from files of our own.
            "LD_PRELOAD": "libnss_wrapper.so",
            "NSS_WRAPPER_PASSWD": str(programs.state / "passwd"),
            "NSS_WRAPPER_GROUP": str(programs.state / "group"),
        }
        if config.domain:
            role, naming = as_member(programs, config.domain, state)
        else:
            role, naming = _files.standalone(programs.state, socket.gethostname()), _files.LOCAL
        audits = config.audits and shares
        self._audit = Audit(config.shares, str(shares[0].path.parent), config.logins) if audits else None
        own = {**role, **listening, **_files.places(programs.state)}
        programs.write("smb.conf", _files.smb_conf(shares, own, naming, self._audit))
        programs.write("passwd", _files.passwd({}, self._owners))
        programs.write("group", _files.group(self._owners))

    def set_users(self, passwords: Mapping[str, str]) -> None:
        """Make these the only users, and disconnect whoever logged in with a password that is gone."""
        revoked = [user for user, old in self._passwords.items() if passwords.get(user) != old]
        self._uids |= {user: next(self._free_uids) for user in passwords if user not in self._uids}
        self._programs.write("passwd", _files.passwd(self._uids, self._owners))
        self._programs.write("names", _files.username_map(passwords, self._config.logins))
        for user in self._passwords.keys() - passwords.keys():
            self._programs.run("pdbedit", "--delete", f"--user={_files.account(user)}")
        for user, password in passwords.items():
            if self._passwords.get(user) != password:
                create = ("--create", "--password-from-stdin", f"--user={_files.account(user)}")
                self._programs.run("pdbedit", *create, stdin=f"{password}\n{password}\n")
        self._passwords = dict(passwords)
        if revoked:
            self._disconnect({self._uids[user] for user in revoked})

    def start(self) -> None:
        if self._config.domain:
            self._start("winbindd", None)
            self._wait_for_winbindd()
        self._start("smbd", subprocess.PIPE if self._audit else None)
        if self._audit:
            self._relay = threading.Thread(
                target=self._audit.relay, args=[self._daemons["smbd"].stdout], daemon=True
            )
            self._relay.start()

    def check(self) -> None:
        """Raise if a daemon has ended, and collect the helpers that it left to us as the first process."""
        with contextlib.suppress(ChildProcessError):
            while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                for name, daemon in self._daemons.items():
                    if ended.si_pid == daemon.pid:
                        raise SambaError(f"{name} ended with status {daemon.wait()}. The pod's log says why.")
                os.waitpid(ended.si_pid, 0)
        if self._relay and not self._relay.is_alive():
            raise SambaError("The audit log can no longer be written.")

    def stop(self) -> None:
        """Give each connection's process the time to finish its writes."""
        deadline = time.monotonic() + _STOP_TIMEOUT
        for daemon in reversed(self._daemons.values()):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(daemon.pid, signal.SIGTERM)
                while time.monotonic() < deadline:
                    with contextlib.suppress(ChildProcessError):
                        os.waitpid(-1, os.WNOHANG)
                    os.killpg(daemon.pid, 0)
                    time.sleep(0.02)
                os.killpg(daemon.pid, signal.SIGKILL)
        if self._relay:
            self._relay.join(1)

    def _start(self, name: str, output: int | None) -> None:
        self._daemons[name] = subprocess.Popen(
            self._programs.command(name, "--foreground", "--no-process-group", "--debug-stdout"),
            env=self._programs.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output and subprocess.STDOUT,
            # It signals its whole group as it ends.
            process_group=0,
        )

    def _wait_for_winbindd(self) -> None:
        """Without it, smbd would refuse the first logins."""
        deadline = time.monotonic() + _START_TIMEOUT
        while subprocess.run(["wbinfo", "--ping"], capture_output=True, timeout=_START_TIMEOUT).returncode:
            self.check()
            if time.monotonic() > deadline:
                raise SambaError("winbindd does not answer. The pod's log says why.")
            time.sleep(0.2)

    def _disconnect(self, uids: set[int]) -> None:
        for session in json.loads(self._programs.run("smbstatus", "--processes", "--json"))[
            "sessions"
        ].values():
            if session["uid"] in uids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(session["server_id"]["pid"]), signal.SIGTERM)
