"""The server image's entrypoint: runs smbd, and keeps its users equal to the mounted Secret."""

import argparse
import contextlib
import os
import signal
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

from volumectl.controllers.smb import _contract
from volumectl.controllers.smb._server._domain import DomainTrouble, join, monitor
from volumectl.controllers.smb._server._files import Mounted, Owner
from volumectl.controllers.smb._server._modes import freeze_modes_and_owners
from volumectl.controllers.smb._server._names import obstacle_to_mapping
from volumectl.controllers.smb._server._programs import SambaError
from volumectl.controllers.smb._server._samba import Samba
from volumectl.controllers.smb._server._users import parse_users, read_secret

_POLL = 0.5
# For all shares together. Clients wait for it at each start.
_LONGEST_SEARCH = 20
# Kubelet keeps 4096 bytes of a termination message, and drops the start.
_MAX_MESSAGE = 900


class _NoUsers(Exception):
    exit_code = _contract.EXIT_NO_USERS


def main() -> int:
    flags, stop = _parse_flags(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From a thread, as the handler may interrupt the event's own lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    # smbd reads some of our files while it acts as a share's owner.
    os.umask(0o022)
    try:
        config = _read_config(flags.config)
        if config.domain and flags.job == "join":
            _say(flags, join(config, config.domain, flags.state, flags.join))
        elif config.domain and flags.job == "monitor":
            monitor(config.domain, flags.state, stop.wait)
        else:
            _serve(config, flags, stop)
    except (_NoUsers, DomainTrouble, SambaError, OSError, ValueError, subprocess.TimeoutExpired) as error:
        _say(flags, str(error))
        return getattr(error, "exit_code", 1)
    return 0


def _log(line: str) -> None:
    """In one write, or a record of the audit's thread could land before the line's end."""
    print(line + "\n", end="", flush=True)


def _say(flags: argparse.Namespace, message: str) -> None:
    """The manager puts this in the SMB's status."""
    print(message[:_MAX_MESSAGE], file=sys.stderr)
    with contextlib.suppress(OSError):
        flags.termination_log.write_text(message[:_MAX_MESSAGE], encoding="utf-8")


def _parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="The Samba server of an SMB resource.")
    parser.add_argument("job", nargs="?", choices=["serve", "join", "monitor"], default="serve")
    parser.add_argument("--join", type=Path, default=_contract.JOIN_DIRECTORY)
    parser.add_argument("--config", type=Path, default=_contract.CONFIG_DIRECTORY)
    parser.add_argument("--users", type=Path, default=_contract.USERS_DIRECTORY)
    parser.add_argument("--shares", type=Path, default=_contract.SHARES_DIRECTORY)
    parser.add_argument("--state", type=Path, default=_contract.STATE_DIRECTORY)
    parser.add_argument("--termination-log", type=Path, default=_contract.TERMINATION_LOG)
    parser.add_argument("--port", type=int, default=_contract.PORT)
    parser.add_argument("--address", help="the only address to listen on")
    return parser.parse_args()


def _serve(config: _contract.Config, flags: argparse.Namespace, stop: threading.Event) -> None:
    start, part = time.monotonic(), _LONGEST_SEARCH / (len(config.shares) or 1)
    # What one share leaves of its time goes to the next.
    shares = [_mounted(it, flags.shares, start + part * number) for number, it in enumerate(config.shares, 1)]
    freeze_modes_and_owners()
    only = {"interfaces": flags.address, "bind interfaces only": "yes"} if flags.address else {}
    samba, secret = Samba(config, shares, flags.state, {"smb ports": flags.port, **only}), None

    def follow_secret() -> None:
        nonlocal secret
        if not config.domain and secret != (secret := read_secret(flags.users)):
            _load_users(samba, config, secret or {})

    follow_secret()
    try:
        samba.start()
        while not stop.wait(_POLL):
            samba.check()
            follow_secret()
    finally:
        samba.stop()


def _read_config(directory: Path) -> _contract.Config:
    text = (directory / _contract.CONFIG_FILE).read_text(encoding="utf-8")
    if _contract.digest(text) != os.environ.get(_contract.DIGEST_VARIABLE):
        raise ValueError("The mounted ConfigMap is not the one that this pod was made for.")
    return _contract.decode(text)


def _mounted(export: _contract.Export, root: Path, deadline: float) -> Mounted:
    path = root / export.directory
    found = path.stat()
    if not stat.S_ISDIR(found.st_mode):
        raise ValueError(f"The subPath of the share {export.name!r} is not a directory.")
    owner = Owner(*export.run_as or (found.st_uid, found.st_gid))
    _log(f"Sharing {export.name!r} as user {owner.uid} and group {owner.gid}.")
    if export.file_names:
        return Mounted(export, path, owner, maps_names=export.file_names == "Mapped")
    if obstacle := obstacle_to_mapping(path, *owner, deadline):
        _log(f"In {export.name!r}, names that Windows forbids are shown as short ones, as {obstacle}.")
    return Mounted(export, path, owner, maps_names=not obstacle)


def _load_users(samba: Samba, config: _contract.Config, secret: dict[str, bytes]) -> None:
    if not secret:
        raise _NoUsers("It is missing or empty.")
    users = parse_users(secret)
    if not users.passwords:
        raise _NoUsers(f"It has no usable user: {'; '.join(users.problems)}.")
    for problem in users.problems:
        _log(f"Left out of the users: {problem}.")
    for name in sorted(
        {name.lower() for it in config.shares for name in it.read_only_users} - {*users.passwords}
    ):
        _log(f"The read-only user {name!r} is not in the Secret. If it is mistyped, that user can write.")
    samba.set_users(users.passwords)
    _log(f"Users loaded: {len(users.passwords)}.")


if __name__ == "__main__":
    sys.exit(main())
