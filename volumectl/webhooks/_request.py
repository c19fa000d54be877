"""What an admission function is told, and how it answers."""

import functools
from collections.abc import Callable
from typing import Any, Literal

from volumectl._util.text import one_line
from volumectl.api import Error, Model

Operation = Literal["CREATE", "UPDATE", "DELETE"]


class Denied(Error):
    """Raise this in a validator or a defaulter to refuse the request. Its text goes to the user."""


class User(Model):
    """Who made a request."""

    username: str = ""
    uid: str = ""
    groups: list[str] = []
    extra: dict[str, list[str]] = {}


class AdmissionRequest:
    """The request that a defaulter or a validator judges."""

    operation: Operation
    user: User
    dry_run: bool
    """If so, nothing will be stored, so change nothing outside."""

    def __init__(
        self, operation: Operation, user: User, dry_run: bool, old: Callable[[], Any], warnings: list[str]
    ) -> None:
        self.operation, self.user, self.dry_run = operation, user, dry_run
        self._old, self._warnings = old, warnings

    @functools.cached_property
    def old(self) -> Any:
        """The object as it is stored, in the same type, or None for a create."""
        return self._old()

    def warn(self, message: str) -> None:
        """Tell the user something, as kubectl shows it, whether or not the request is allowed."""
        # The server drops a warning that has a control character.
        self._warnings.append(one_line(str(message)))
