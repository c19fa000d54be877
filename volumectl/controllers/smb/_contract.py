"""What the controller and the server image agree on.

A class can pin an older image than the manager's, so nothing here may change its meaning.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

PORT = 445
CONFIG_DIRECTORY = "/etc/volumectl/config"
USERS_DIRECTORY = "/etc/volumectl/users"
SHARES_DIRECTORY = "/shares"
STATE_DIRECTORY = "/run/samba"
TERMINATION_LOG = "/dev/termination-log"
CONFIG_FILE = "shares.json"
# Ties a pod to the configuration that its mounts were made for, whatever the ConfigMap holds by now.
DIGEST_VARIABLE = "VOLUMECTL_SMB_CONFIG_SHA256"
EXIT_NO_USERS = 3

# Only an SMB in a domain has these. The join account is mounted only in the container that joins.
JOIN_DIRECTORY = "/etc/volumectl/join"
DOMAIN_IS_WELL = "domain-is-well"
EXIT_CODES = {"JoinRefused": 4, "DomainUnreachable": 5, "ClockSkewed": 6}

USER_NAME = r"[A-Za-z0-9_][-._A-Za-z0-9]{0,63}"
DNS_NAME = r"[A-Za-z0-9][-A-Za-z0-9]{0,62}(\.[A-Za-z0-9][-A-Za-z0-9]{0,62})+"
ADDRESS = rf"[A-Za-z0-9_][-+.'_A-Za-z0-9]{{0,63}}@{DNS_NAME}"
COMPUTER_NAME = "[A-Z][A-Z0-9]{0,14}"
SHARE_PUNCTUATION = "_.()&'-"
RESERVED_SHARES = ("global", "globals", "homes", "printers", "ipc$", "admin$", "print$")
# An older image would ignore what it does not know, and so admit too many. It does refuse this as a name.
TOO_NEW = {"name": "This SMB needs a newer image!", "directory": "0", "readOnly": True, "users": None}


class Export(NamedTuple):
    """A share as the server knows it. Its files are mounted at `directory`, under SHARES_DIRECTORY."""

    name: str
    directory: str
    read_only: bool
    # None admits every user. Otherwise only these and the groups are admitted.
    users: Sequence[str] | None
    # Groups are a domain's. Those of the SMB itself are given as their members.
    groups: Sequence[str] = ()
    read_only_users: Sequence[str] = ()
    read_only_groups: Sequence[str] = ()
    run_as: Sequence[int] | None = None
    recycles: bool = False
    # Mapped or Short. With None the server finds out which is safe.
    file_names: str | None = None


class Domain(NamedTuple):
    realm: str
    computer: str
    # Where the computer's account is made, as `Servers/Files`.
    unit: str


class Config(NamedTuple):
    shares: list[Export]
    # The user that each e-mail address logs in as.
    logins: Mapping[str, str] = {}
    audits: bool = False
    domain: Domain | None = None


def encode(exports: Iterable[Export], **options: Any) -> str:
    """`options` are those of `Config`. With none, and plain shares, the text is that of every release."""
    config = Config(list(exports), **options)
    content: dict[str, Any] = {"shares": [], **_changed(config)}
    if config.domain:
        content["domain"] = config.domain._asdict()
    for each in config.shares:
        plain = {
            "name": each.name,
            "directory": each.directory,
            "readOnly": each.read_only,
            "users": each.users,
        }
        content["shares"].append(plain | _changed(each))
    if len(content) > 1 or any(_changed(each) or each.users == [] for each in config.shares):
        content["shares"].append(TOO_NEW)
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def _changed(value: Export | Config) -> dict[str, Any]:
    return {name: held for name, held in value._asdict().items() if held and name in value._field_defaults}


def decode(text: str) -> Config:
    """Raises `ValueError` for anything that would be more than text in Samba's configuration."""
    content = json.loads(text)
    try:
        shares = [each for each in content.pop("shares") if each != TOO_NEW]
        exports = [Export(read_only=each.pop("readOnly"), **each) for each in shares]
        domain = Domain(**content.pop("domain")) if "domain" in content else None
        config = Config(exports, domain=domain, **content)
    except TypeError:
        raise ValueError(TOO_NEW["name"]) from None
    if problem := problem_with_names(each.name for each in exports):
        raise ValueError(problem)
    for export in exports:
        _require("[0-9a-z]+", "a share's directory", export.directory)
        _require(USER_NAME, "a user's name", *(export.users or ()), *export.read_only_users)
        _require("[0-9]{1,10}", "an ID", *map(str, export.run_as or ()))
    _require(ADDRESS, "an e-mail address", *config.logins)
    _require(USER_NAME, "a user's name", *config.logins.values())
    if domain:
        _require(DNS_NAME, "a realm", domain.realm)
        _require(COMPUTER_NAME, "a computer's name", domain.computer)
    return config


def _require(pattern: str, what: str, *texts: str) -> None:
    for text in texts:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} cannot be {what}")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def is_user_name(name: str) -> bool:
    return re.fullmatch(USER_NAME, name) is not None


def problem_with_names(names: Iterable[str]) -> str | None:
    """The schema holds names to the same rules, but it knows upper and lower case only in ASCII."""
    seen: dict[str, str] = {}
    for name in names:
        # Samba merges sections whose names differ only in case and spaces.
        folded = unicodedata.normalize("NFC", name).upper().casefold().replace(" ", "")
        if folded in RESERVED_SHARES or not _is_plain(name):
            return f"{name!r} cannot be a share's name"
        if folded in seen:
            return f"The shares {seen[folded]!r} and {name!r} are one name to Samba"
        seen[folded] = name
    return None


def _is_plain(name: str) -> bool:
    words = name.removesuffix("$").split(" ")
    return all(words) and all(
        each in SHARE_PUNCTUATION or unicodedata.category(each)[0] in "LMN" for each in "".join(words)
    )
