"""The node collector: who uses each claim, and where."""

from volumectl.controllers.node_collector._mount_source import MountSource
from volumectl.controllers.node_collector._setup import setup

__all__ = ["MountSource", "setup"]
