"""Users, from the files of a mounted Secret."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import webencodings

from volumectl.controllers.smb._contract import is_user_name

# Each user costs one run of pdbedit at the start.
MAX_USERS = 1000
# pdbedit would cut a longer one short without a word.
MAX_PASSWORD_BYTES = 254


class Users(NamedTuple):
    # By lower-case name, as SMB ignores the case of names.
    passwords: dict[str, str]
    # Why each of the other keys was left out. These never quote a value.
    problems: list[str]


def read_secret(directory: Path) -> dict[str, bytes]:
    """One version of the Secret, although kubelet may swap in the next at any moment."""
    current = directory / "..data"
    while True:
        version = current.resolve()
        try:
            files = (version if current.is_symlink() else directory).iterdir()
            found = {each.name: each.read_bytes() for each in files if not each.name.startswith("..")}
        except FileNotFoundError:
            found = {}
        if current.resolve() == version:
            return found


def parse_users(secret: dict[str, bytes]) -> Users:
    if len(secret) > MAX_USERS:
        return Users({}, [f"it has {len(secret)} keys, and the limit is {MAX_USERS}"])
    users = Users({}, [])
    spellings = Counter(name.lower() for name in secret)
    for name, value in sorted(secret.items()):
        try:
            if not is_user_name(name):
                raise ValueError("is not a user name")
            if spellings[name.lower()] > 1:
                raise ValueError("differs from another key only in case")
            users.passwords[name.lower()] = password_in(value)
        except ValueError as error:
            users.problems.append(f"{name[:64]!r} {error}")
    return users


def password_in(value: bytes) -> str:
    # Editors and `echo` add a BOM and line ends, and Windows PowerShell's `>` writes UTF-16.
    try:
        password = webencodings.decode(value, "utf-8", errors="strict")[0].rstrip("\r\n")
    except UnicodeDecodeError:
        raise ValueError("has a password that is not UTF-8") from None
    if not password:
        raise ValueError("has an empty password")
    if any(each in password for each in "\0\r\n"):
        raise ValueError("has a line break or NUL inside its password")
    if len(password.encode()) > MAX_PASSWORD_BYTES:
        raise ValueError(f"has a password of more than {MAX_PASSWORD_BYTES} bytes")
    return password
