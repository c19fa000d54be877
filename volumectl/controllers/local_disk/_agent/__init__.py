"""The disk agent: keeps a LocalDisk for each included disk of its node, and does what needs the device."""

from volumectl.controllers.local_disk._agent._setup import setup_agent

__all__ = ["setup_agent"]
