"""Controllers and the manager that runs them."""

from volumectl.runtime._cluster import Cluster
from volumectl.runtime._controller import Controller
from volumectl.runtime._election import LeadershipLost
from volumectl.runtime._manager import Manager
from volumectl.runtime._permissions import Permission
from volumectl.runtime._recorder import EventRecorder
from volumectl.runtime._result import Result, TerminalError
from volumectl.runtime._watch import Watch, changed, generation_changed

__all__ = [
    "Cluster",
    "Controller",
    "EventRecorder",
    "LeadershipLost",
    "Manager",
    "Permission",
    "Result",
    "TerminalError",
    "Watch",
    "changed",
    "generation_changed",
]
