"""The audit log: Samba's records of changes, as lines of JSON on the server's output.

A file's name can reach Samba's own messages, line breaks and all. So a record counts only if it starts with
this run's random mark, and every other line is passed on behind a prefix.
"""

import json
import re
import secrets
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from volumectl.controllers.smb._contract import Export

_ACTIONS = {
    "openat": "write",
    "mkdirat": "mkdir",
    "renameat": "rename",
    "linkat": "link",
    "unlinkat": "delete",
}


class Audit:
    def __init__(self, shares: Sequence[Export], root: str, logins: Mapping[str, str] = {}) -> None:
        self._mark, self._root = secrets.token_hex(16), root
        self._names = {each.directory: each.name for each in shares}
        # Samba tells only the name given at the login, with "_" for most punctuation.
        meant = {(re.sub(r"[^-.\w]", "_", email).lower(), user.lower()) for email, user in logins.items()}
        uses = Counter(told for told, _ in meant)
        self._users = {told: user for told, user in meant if uses[told] == 1}

    def settings(self, share: Export) -> dict[str, str]:
        return {
            "full_audit:prefix": f"{self._mark}|{share.directory}|%I|%U",
            "full_audit:success": " ".join(_ACTIONS),
            "full_audit:failure": "none",
            "full_audit:syslog": "no",
        }

    def relay(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            if text := self.entry(line.decode(errors="backslashreplace").rstrip("\n")):
                sys.stdout.write(text + "\n")
                sys.stdout.flush()

    def entry(self, line: str) -> str | None:
        match line.lstrip().split("|"):
            case [self._mark, directory, client, user, call, "ok", *paths] if call in _ACTIONS and paths:
                if call == "openat" and paths.pop(0) != "w":
                    return None
                # Where names are not mapped, one can hold the separator.
                text, top = "|".join(paths), f"{self._root}/{directory}/"
                has_two = call in ("renameat", "linkat")
                parts = text.split(f"|{top}" if f"|{top}" in text else "|", 1) if has_two else [text]
                inside = [each.removeprefix(top) for each in parts]
                record = {"audit": _ACTIONS[call], "time": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
                record |= {
                    "user": self._users.get(user, user),
                    "client": client,
                    "share": self._names[directory],
                }
                return json.dumps(record | dict(zip(("path", "to"), inside, strict=False)))
        return "smbd: " + json.dumps(line.replace(self._mark, ""))[1:-1]
