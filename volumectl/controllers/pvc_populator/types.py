"""The annotations that the PVC populator reads and writes."""

from volumectl.controllers.node_collector.types import AUTORESIZED_AT

__all__ = [
    "AUTORESIZED_AT",
    "AUTORESIZE_COOLDOWN",
    "AUTORESIZE_INCREASE",
    "AUTORESIZE_LIMIT",
    "AUTORESIZE_THRESHOLD",
    "CLAIM_SIZE_PREFIX",
    "DIRECTORY",
    "RESIZE",
]

RESIZE = "volumectl.io/resize"
"""On a StorageClass: "true" lets the built-in expanders grow its `local` and `hostPath` volumes."""
DIRECTORY = "volumectl.io/directory"
"""On a `local` PersistentVolume: "true" states that its path is a directory, with no size of its own."""

AUTORESIZE_LIMIT = "volumectl.io/autoresize-limit"
"""On a claim: the largest request that automatic growth may make. It turns that on."""
AUTORESIZE_THRESHOLD = "volumectl.io/autoresize-threshold"
"""On a claim: the percentage of bytes or inodes in use at which it grows."""
AUTORESIZE_INCREASE = "volumectl.io/autoresize-increase"
"""On a claim: how much it grows, as a percentage of its capacity or as a quantity."""
AUTORESIZE_COOLDOWN = "volumectl.io/autoresize-cooldown"
"""On a claim: the least time between two growths."""

CLAIM_SIZE_PREFIX = "volumectl.io/claim-size."
"""On a StatefulSet, followed by the name of a claim template: the least size of each claim from it."""
