"""Names that the manager and the agent must work out alike. They are stored, so they can never change."""

import hashlib
from pathlib import PurePosixPath

from volumectl import is_label_value
from volumectl.controllers.local_disk.types import LocalDisk

NAME, AGENT = "local-disk", "disk-agent"
FINALIZER = "volumectl.io/local-disk"
NODE_LABEL = "volumectl.io/node"
# A new value of this annotation asks the agent for a fresh look, and comes back in status.lookAnswer.
LOOK = "volumectl.io/look"
# On a volume: the holder that it was published for, and its own name if an adoption chose that.
HOLDER, ADOPTED_AS = "volumectl.io/local-disk-holder", "volumectl.io/adopted-as"
# On a claim: the disks that it took. Unlike its status, this comes back from any backup.
DISKS = "volumectl.io/disks"
# /run is emptied at boot, so no link outlives the kernel names that it was made for.
LINK_ROOT = PurePosixPath("/run/volumectl/disks")


def node_label(node_name: str) -> str:
    """The node's name, or a stand-in for one that is too long for a label."""
    return node_name if is_label_value(node_name) else _digested(node_name, node_name)


def disk_name(node_name: str, *identity: str) -> str:
    return _digested(node_name, node_name, *identity)


def volume_name(disk: str, claim_uid: str) -> str:
    return _digested(disk, disk, claim_uid, keep=54, digits=8)


def link_directory(node_name: str) -> PurePosixPath:
    return LINK_ROOT / node_label(node_name)


def link_path(disk: LocalDisk, claim_uid: str) -> PurePosixPath:
    # With the UID in it, a volume restored from a backup cannot lead to a later tenant's data.
    return link_directory(disk.spec.node_name) / f"{disk.metadata.name}_{claim_uid}"


def disk_of_link(path: str) -> str | None:
    link = PurePosixPath(path)
    return link.name.partition("_")[0] if link.parent.parent == LINK_ROOT else None


def holder_of_link(path: str) -> str:
    return PurePosixPath(path).name.partition("_")[2]


def _digested(stem: str, *parts: str, keep: int = 37, digits: int = 16) -> str:
    digest = hashlib.sha256("\0".join(parts).encode()).hexdigest()
    return f"{stem.replace('.', '-')[:keep].rstrip('-')}-{digest[:digits]}"
