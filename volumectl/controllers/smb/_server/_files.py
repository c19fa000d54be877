"""The text of the files that Samba reads."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from volumectl.controllers.smb._contract import Export
from volumectl.controllers.smb._server._audit import Audit

# No user's name has a "~". So none can be taken for root, for a group such as Everyone, or for these.
_GUEST = "guest~"
_NOBODY = 65534
STATE_SETTINGS = {
    "private dir": "private",
    "lock directory": "lock",
    "state directory": "state",
    "cache directory": "cache",
    "pid directory": "pid",
    "ncalrpc dir": "rpc",
}
_POLICY = """\
server string = volumectl
server min protocol = SMB3_00
server smb encrypt = required
server signing = mandatory
ntlm auth = ntlmv2-only
map to guest = never
restrict anonymous = 2
access based share enum = yes
# Refuses every password that a client proposes: only the Secret changes one.
check password script = /bin/false
disable netbios = yes
load printers = no
printcap name = /dev/null
disable spoolss = yes
usershare max shares = 0
enable core files = no
# It would offer clients the pod's own address.
server multi channel support = no
# A link is followed only to a target inside its share, and none leads to another server.
wide links = no
host msdfs = no
# Windows' permissions and attributes map to neither modes nor extended attributes, which some volumes lack.
nt acl support = no
ea support = no
store dos attributes = no
map archive = no
map readonly = no
create mask = 0664
directory mask = 0775
# A client may cache nothing, since Samba would not hear of a pod's write in time to recall it.
oplocks = no
level2 oplocks = no
smb2 leases = no
# Clients cannot set the mode that would allow it.
acl allow execute always = yes
"""
# What Windows forbids in a name travels as a private-use character, which macOS and Linux turn back.
# Mapping stored placeholders onward is unsafe: Samba translates twice, so an overwrite empties the file.
_FORBIDDEN = [*range(1, 0x20), *b'"*:<>?\\|']
_NAME_MAP = ",".join(f"{each:#04x}:{0xF001 + number:#06x}" for number, each in enumerate(_FORBIDDEN))
_RECYCLING = {
    # Samba keeps nothing whose path starts with this text: without the "/.", not even `.recycled/a`.
    "recycle:repository": ".recycle/.",
    "recycle:exclude_dir": ".recycle",
    "recycle:keeptree": "yes",
    "recycle:versions": "yes",
    "recycle:directory_mode": "0775",
}
# No user has this SID, and a list that was empty would admit all.
_NO_ONE = "S-1-0-0"


class Owner(NamedTuple):
    uid: int
    gid: int

    @property
    def account(self) -> str:
        return f"owner~{self.uid}~{self.gid}"


class Mounted(NamedTuple):
    export: Export
    path: Path
    owner: Owner
    maps_names: bool = True


def account(user: str) -> str:
    return f"user~{user.lower()}"


class Naming(NamedTuple):
    """How Samba's lists call a user and a group. None is one that does not exist."""

    user: Callable[[str], str | None]
    group: Callable[[str], str | None]


LOCAL = Naming(account, lambda _: None)


def places(state: Path) -> dict[str, object]:
    return {
        **{name: state / directory for name, directory in STATE_SETTINGS.items()},
        # smbd logs to its output. Its helpers need a file, and make a directory beside it.
        "log file": state / "log",
        "max log size": 100,
    }


def standalone(state: Path, host: str) -> dict[str, object]:
    return {
        "server role": "standalone server",
        # Clients tell servers apart by an ID made from this name, which stops at 15 characters.
        "netbios name": f"SMB{hashlib.sha256(host.encode()).hexdigest()[:12]}",
        "username map": state / "names",
    }


def smb_conf(
    shares: Sequence[Mounted], own: Mapping[str, object], naming: Naming, audit: Audit | None
) -> str:
    settings = {
        **own,
        "guest account": _GUEST,
        "log level": "0 auth_audit:2" + " full_audit:1" * bool(audit),
        "catia:mappings": _NAME_MAP,
    }
    # Samba takes the group of the first account that has the UID. An SMB with no runAs may rely on that.
    forces_groups = any(each.export.run_as for each in shares)
    sections = (_share(each, naming, audit, forces_groups) for each in shares)
    return "\n".join([section("global", settings) + _POLICY, *sections])


def passwd(uids: Mapping[str, int], owners: Iterable[Owner]) -> str:
    accounts = {
        "root": (0, 0),
        _GUEST: (_NOBODY, _NOBODY),
        **{owner.account: owner for owner in owners},
        **{account(user): (uid, _NOBODY) for user, uid in uids.items()},
    }
    return "".join(f"{name}:x:{uid}:{gid}::/:/bin/false\n" for name, (uid, gid) in accounts.items())


def group(owners: Iterable[Owner]) -> str:
    return "".join(f"group~{gid}:x:{gid}:\n" for gid in sorted({0, _NOBODY, *(each.gid for each in owners)}))


def username_map(users: Collection[str], logins: Mapping[str, str]) -> str:
    names = [*((user, user) for user in users), *((email, user.lower()) for email, user in logins.items())]
    known = "".join(f"!{account(user)} = {name}\n" for name, user in names if user in users)
    # Otherwise `user~bob` could log in, and the audit log would blame `user_bob`. The guest has no password.
    return known + "".join(f"!{_GUEST} = {account(user)}\n" for user in users)


def _share(share: Mounted, naming: Naming, audit: Audit | None, forces_group: bool) -> str:
    export = share.export
    readers = [*map(naming.user, export.read_only_users), *map(naming.group, export.read_only_groups)]
    settings = {
        "path": share.path,
        # If a reader does not exist, nobody can tell who was meant not to write.
        "read only": "yes" if export.read_only or None in readers else "no",
        # Acting as the files' owner gives write access with no chown and no chmod.
        "force user": share.owner.account,
        **({"force group": f"group~{share.owner.gid}"} if forces_group else {}),
        # The audit comes first, where a mapped name holds no line break.
        "vfs objects": "full_audit " * bool(audit)
        + "catia " * share.maps_names
        + "recycle" * export.recycles,
        "mangled names": "no" if share.maps_names else "illegal",
        **(audit.settings(export) if audit else {}),
        **(_RECYCLING if export.recycles else {}),
    }
    if export.users is not None:
        admitted = [*map(naming.user, export.users), *map(naming.group, export.groups)]
        settings["valid users"] = " ".join(filter(None, admitted)) or _NO_ONE
    if readers:
        settings["read list"] = " ".join(filter(None, readers))
    return section(export.name, settings)


def section(name: str, settings: Mapping[str, object]) -> str:
    return f"[{name}]\n" + "".join(f"{setting} = {value}\n" for setting, value in settings.items())
