"""Active Directory: joining it, and watching that it stays within reach.

The join runs in a container of its own, the only one with the join account. It leaves the server the
computer's own secret, and the SID of each user and group, so that no such name enters Samba's configuration.
"""

import json
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from volumectl.controllers.smb import _contract
from volumectl.controllers.smb._server import _files
from volumectl.controllers.smb._server._programs import Programs, SambaError
from volumectl.controllers.smb._server._users import password_in, read_secret

_JOINED, _FINDINGS = "joined", "findings.json"
# Kerberos refuses a ticket from a clock that is further off.
_MOST_SKEW = 300
_CHECK_EVERY, _MOST_FAILURES = 20, 3
_MOST_NAMED = 10
# A login carries neither distribution groups nor the controllers' built-in ones, which have other SIDs than
# S-1-5-21. As a group of readers, one of those would stop nobody from writing.
_KINDS = {
    "user": "(objectClass=user)",
    "group": "(objectClass=group)(groupType:1.2.840.113556.1.4.803:=2147483648)",
}


class DomainTrouble(Exception):
    """`reason` is one of the contract's."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.exit_code = _contract.EXIT_CODES[reason]


def join(config: _contract.Config, domain: _contract.Domain, state: Path, account: Path) -> str:
    """Returns what there is to say of names that the domain lacks."""
    try:
        return _join(config, domain, state, account)
    except subprocess.TimeoutExpired:
        message = f"A controller of {domain.realm} stopped answering during the join."
        raise DomainTrouble("DomainUnreachable", message) from None


def _join(config: _contract.Config, domain: _contract.Domain, state: Path, account: Path) -> str:
    user, password = _account_in(account)
    programs = _programs_for(domain, state / _JOINED)
    _check(programs, domain)
    workgroup = _workgroup_of(programs, domain)
    _configure(programs, domain, workgroup)
    unit = [f"createcomputer={domain.unit}"] if domain.unit else []
    host = f"dnshostname={domain.computer}.{domain.realm}".lower()
    try:
        # The environment, unlike a command line, is not for other processes to read.
        programs.run(
            "net",
            "ads",
            "join",
            "--no-dns-updates",
            host,
            *unit,
            variables={"USER": user, "PASSWD": password},
        )
    except SambaError as error:
        said = str(error).replace(password, "...")
        raise DomainTrouble("JoinRefused", f"The domain {domain.realm} refused the join: {said}") from None
    shares = config.shares
    named = {
        "user": {name for each in shares for name in [*(each.users or ()), *each.read_only_users]},
        "group": {name for each in shares for name in [*each.groups, *each.read_only_groups]},
    }
    sids = {kind: _sids(programs, kind, names) for kind, names in named.items()}
    programs.write(_FINDINGS, json.dumps({"workgroup": workgroup, **sids}))
    missing = [
        f"{kind} {name!r}" for kind in named for name in sorted(named[kind]) if name.lower() not in sids[kind]
    ]
    if not missing:
        return ""
    return (
        f"The domain has no {', '.join(missing[:_MOST_NAMED])}. "
        "Distribution and built-in groups do not count. A share with a missing reader is read-only for all. "
        "Once the domain has each name, delete the pod."
    )


def as_member(
    programs: Programs, domain: _contract.Domain, state: Path
) -> tuple[dict[str, object], _files.Naming]:
    """Give `programs` what the join left. Returns the settings, and what to call users and groups."""
    found = json.loads((state / _JOINED / _FINDINGS).read_text(encoding="utf-8"))
    shutil.copy(state / _JOINED / "private" / "secrets.tdb", programs.state / "private")
    _use_kerberos(programs, domain)
    programs.environment |= {
        "NSS_WRAPPER_MODULE_SO_PATH": "libnss_winbind.so.2",
        "NSS_WRAPPER_MODULE_FN_PREFIX": "winbind",
    }

    def sid_of(kind: str) -> Callable[[str], str | None]:
        return lambda name: found[kind].get(name.lower())

    return _settings(domain, found["workgroup"]), _files.Naming(sid_of("user"), sid_of("group"))


def monitor(domain: _contract.Domain, state: Path, pause: Callable[[float], bool]) -> None:
    """Raises once the domain has been out of order for a minute. `pause` returns True at a stop."""
    programs, mark, failures = _programs_for(domain, state / "monitor"), state / _contract.DOMAIN_IS_WELL, 0
    mark.unlink(missing_ok=True)
    while True:
        try:
            _check(programs, domain)
            mark.touch()
            failures = 0
        except DomainTrouble:
            if (failures := failures + 1) == _MOST_FAILURES or not mark.exists():
                # Kubelet probes the next run as it starts, and would find the pod ready.
                mark.unlink(missing_ok=True)
                raise
        if pause(_CHECK_EVERY):
            return


def _account_in(directory: Path) -> tuple[str, str]:
    secret = read_secret(directory)
    try:
        user, password = (password_in(secret[name]) for name in ("username", "password"))
    except (KeyError, ValueError):
        raise DomainTrouble(
            "JoinRefused", "The class's joinSecret is missing, or lacks a username or a password of one line."
        ) from None
    if "%" in user:
        raise DomainTrouble("JoinRefused", "The username in the class's joinSecret cannot have a %.")
    return user, password


def _programs_for(domain: _contract.Domain, state: Path) -> Programs:
    programs = Programs(state)
    guess = domain.realm.partition(".")[0][:15]
    _configure(programs, domain, guess)
    _use_kerberos(programs, domain)
    return programs


def _configure(programs: Programs, domain: _contract.Domain, workgroup: str) -> None:
    settings = {**_settings(domain, workgroup), **_files.places(programs.state), "disable netbios": "yes"}
    programs.write("smb.conf", _files.section("global", settings))


def _use_kerberos(programs: Programs, domain: _contract.Domain) -> None:
    programs.write("krb5.conf", f"[libdefaults]\ndefault_realm = {domain.realm}\ndns_lookup_kdc = true\n")
    programs.environment |= {"KRB5_CONFIG": str(programs.state / "krb5.conf"), "KRB5CCNAME": "MEMORY:"}


def _settings(domain: _contract.Domain, workgroup: str) -> dict[str, object]:
    return {
        "security": "ads",
        "realm": domain.realm,
        "workgroup": workgroup,
        "netbios name": domain.computer,
        # Each pod joins anew, and a password that this one changed would be lost with it.
        "machine password timeout": 0,
        # No file gets these IDs, as clients act as the share's user.
        "idmap config * : range": "1000000000-1999999999",
    }


def _check(programs: Programs, domain: _contract.Domain) -> None:
    try:
        info = _json_of(programs.run("net", "ads", "info", "--json"))
    except (SambaError, subprocess.TimeoutExpired, ValueError):
        message = f"No controller of {domain.realm} answers. Check the class's realm and nameServers."
        raise DomainTrouble("DomainUnreachable", message) from None
    if abs(skew := info["Server time"] - time.time()) > _MOST_SKEW:
        way = "behind" if skew > 0 else "ahead of"
        raise DomainTrouble(
            "ClockSkewed", f"The node's clock is {abs(skew) / 60:.0f} minutes {way} the domain's."
        )


def _workgroup_of(programs: Programs, domain: _contract.Domain) -> str:
    if match := re.search(r"^Workgroup: ([-\w]{1,15})$", programs.run("net", "ads", "workgroup"), re.M):
        return match[1]
    raise DomainTrouble("JoinRefused", f"The domain {domain.realm} has a NetBIOS name that cannot be used.")


def _sids(programs: Programs, kind: str, names: Iterable[str]) -> dict[str, str]:
    found = {}
    for name in names:
        escaped = "".join(f"\\{byte:02x}" for byte in name.encode())
        query = f"(&{_KINDS[kind]}(sAMAccountName={escaped}))"
        answer = programs.run("net", "ads", "search", "--machine-pass", query, "objectSid")
        if match := re.search(r"^objectSid: (S-1-5-21-[-0-9]+)$", answer, re.M):
            found[name.lower()] = match[1]
    return found


def _json_of(output: str) -> Any:
    return json.loads(output[output.index("{") :])
