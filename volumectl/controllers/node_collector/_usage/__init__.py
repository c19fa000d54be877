"""How full each volume is, by its kubelet."""

from volumectl.controllers.node_collector._usage._plan import damped, refresh_until
from volumectl.controllers.node_collector._usage._reconcile import Readings
from volumectl.controllers.node_collector._usage._setup import setup

__all__ = ["Readings", "damped", "refresh_until", "setup"]
