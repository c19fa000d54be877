"""Notices a server that was restored from a backup: it takes a watch from a lost version, and says nothing.

History is one line, so if the server has lost any change that the store has, it has lost the last. A live
read of the object that changed last therefore tells. This holds the evidence, and the reflector does the I/O.
"""

from volumectl.api import Key
from volumectl.informers._entry import Entry


class RestoreCheck:
    """What is known since one list. `newest` is the key of its newest object, or any key if it had none."""

    def __init__(self, newest: Key) -> None:
        self._last_changed = newest
        # The server may have been restored since it was last heard from.
        self._in_doubt = False
        # The UID of a cached object that the server lacks: either the watch will tell of its delete, or
        # a restore took it.
        self._missing: str | None = None
        self._restored = False

    @property
    def restored(self) -> bool:
        """If so, the server gives out the same versions again, for other contents."""
        return self._restored

    @property
    def key_to_read(self) -> Key | None:
        """The object whose live read would settle a doubt, if there is one."""
        return self._last_changed if self._in_doubt and not self._restored else None

    def doubt(self) -> None:
        self._in_doubt = True

    def saw_change(self, entry: Entry, *, deleted: bool) -> None:
        self._last_changed, self._in_doubt = entry.key, False
        if deleted and entry.uid == self._missing:
            self._missing = None

    def accepts_bookmark(self, version: str, ours: str) -> bool:
        if version.isdecimal() and ours.isdecimal() and int(version) < int(ours):
            return False  # A restored server, or one that lags. The doubt stays, and a read will tell.
        self._in_doubt = False
        return True

    def saw_read(self, held: Entry | None, live: str | None, *, servers: str, ours: str) -> None:
        """Compare the store with the server: that object in each, and the version of each as a whole."""
        if not (servers.isdecimal() and ours.isdecimal() and (live or "0").isdecimal()):
            return
        if int(servers) < int(ours):
            self._restored = True
        elif live is None:
            self._missing = held.uid if held else None
        elif int(live) <= int(ours) and live != (held and held.resource_version):
            self._restored = True

    def replay_ended(self) -> None:
        """The watch has had its chance to tell of the missing object's delete."""
        self._restored |= self._missing is not None
