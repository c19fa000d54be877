"""Who may do what on each share, in the terms that the server takes. No I/O."""

import hashlib
from collections.abc import Sequence

from volumectl.controllers.smb import _contract
from volumectl.controllers.smb.types import SMB, ActiveDirectory, Share, SMBSpec


def config_of(smb: SMB, shares: Sequence[Share], directory: ActiveDirectory | None) -> str:
    spec = smb.spec
    return _contract.encode(
        (_export(spec, share, str(number), directory is not None) for number, share in enumerate(shares)),
        logins=dict(sorted((each.email.lower(), each.user) for each in spec.logins)),
        audits=bool(spec.audit_log),
        domain=directory and domain_of(smb, directory),
    )


def domain_of(smb: SMB, directory: ActiveDirectory) -> _contract.Domain:
    # By name and not by UID, so that an SMB that is made again has the same account. A join takes over any
    # account of its name, so an SMB's owner must not get to choose it.
    digest = hashlib.sha256(str(smb.key).encode()).hexdigest()[:12].upper()
    return _contract.Domain(
        directory.realm.upper(), directory.computer_prefix + digest, directory.organizational_unit or ""
    )


def missing_groups(spec: SMBSpec) -> list[str]:
    named = {name for share in spec.shares for name in [*(share.groups or ()), *share.read_only_groups]}
    return sorted(named - {each.name for each in spec.groups})


def _export(spec: SMBSpec, share: Share, directory: str, in_domain: bool) -> _contract.Export:
    users, readers = {*(share.users or ())}, {*share.read_only_users}
    groups, reader_groups, read_only = {*(share.groups or ())}, {*share.read_only_groups}, share.read_only
    if not in_domain:
        members = {each.name: each.members for each in spec.groups}
        users.update(*(members.get(name, ()) for name in groups))
        readers.update(*(members.get(name, ()) for name in reader_groups))
        # Nobody can tell who was meant not to write.
        read_only = read_only or not reader_groups <= members.keys()
        groups, reader_groups = set(), set()
    is_open = not (share.users or share.groups)
    return _contract.Export(
        share.name,
        directory,
        read_only,
        users=None if is_open else sorted(users | readers),
        groups=[] if is_open else sorted(groups | reader_groups),
        read_only_users=sorted(readers),
        read_only_groups=sorted(reader_groups),
        run_as=(share.run_as.user, share.run_as.group) if share.run_as else None,
        recycles=bool(share.recycle_bin),
        file_names=share.file_names,
    )
