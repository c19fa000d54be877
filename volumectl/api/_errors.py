"""The root of the exception tree, and the errors that need no server."""


class Error(Exception):
    """The base of volumectl's errors. A bad argument raises `ValueError` or `TypeError` instead."""

    @property
    def is_refusal(self) -> bool:
        """Whether a write was turned down for a reason that its object's user should be told.

        That is validation, RBAC, a quota, admission, a webhook that is down, or a name that another object
        has. It leaves out lost races, credentials, load and faults, which a retry mends.
        """
        return False


class DecodeError(Error):
    """An object exists, but does not fit the type that it was read as."""


class NotOwned(Error):
    """The object exists, and the given owner is not its controller."""

    @property
    def is_refusal(self) -> bool:
        return True


class NotKept(Error):
    """Raise this where the server's answer shows that a write did not take, as when a webhook undid it."""

    @property
    def is_refusal(self) -> bool:
        return True
