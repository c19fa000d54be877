"""SMB: shares claims over the network with Samba."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from volumectl import Manager

__all__ = ["setup"]


def setup(manager: "Manager", *, image: str | None = None) -> None:
    """Add the SMB controller to `manager`. `image` is the server image wherever no SMBClass gives one."""
    # Imported late, as every server's pod loads this package and needs none of the library.
    from volumectl.controllers.smb import _setup

    _setup.setup(manager, image)
