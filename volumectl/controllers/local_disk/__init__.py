"""Local disks: discover, claim, publish, release."""

from volumectl.controllers.local_disk._agent import setup_agent
from volumectl.controllers.local_disk._setup import setup

__all__ = ["setup", "setup_agent"]
