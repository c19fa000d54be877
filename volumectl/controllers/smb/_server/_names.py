"""Whether a share's names can be mapped, so that one such as `at-12:00` is readable over SMB.

Samba's mapping hides a stored name that has one of its placeholders, and ends a listing, with no error, at a
name that is not UTF-8. A client that copied such a share would miss files. So it is searched first, and in
doubt it gets Samba's short names, which hide nothing.
"""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

# A placeholder, or what Python makes of a byte that is not UTF-8.
_UNMAPPABLE = re.compile("[\uf001-\uf027\udc80-\udcff]")


def obstacle_to_mapping(top: Path, uid: int, gid: int, deadline: float) -> str | None:
    """As that user sees it, since the server's root may not enter others' directories."""
    try:
        with _acting_as(uid, gid):
            return _search(os.fsencode(top), deadline)
    except OSError as error:
        return f"it cannot be searched: {error.strerror}"


def _search(top: bytes, deadline: float) -> str | None:
    waiting = [top]
    while waiting:
        with contextlib.suppress(PermissionError, FileNotFoundError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if _UNMAPPABLE.search(entry.name.decode(errors="surrogateescape")):
                    return f"it has {os.path.relpath(entry.path, top)!r}"
                if time.monotonic() > deadline:
                    return "it is too large to search"
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return None


@contextlib.contextmanager
def _acting_as(uid: int, gid: int) -> Iterator[None]:
    own_uid, own_gid = os.geteuid(), os.getegid()
    os.setegid(gid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(own_uid)
        os.setegid(own_gid)
