"""What this package offers the layers above it. It is no promise to users."""

from volumectl.reconcile._children import IDENTITY, Place
from volumectl.reconcile._daemons import Spawn
from volumectl.reconcile._ownership import owners_of
from volumectl.reconcile._pass import Pass, current_pass
from volumectl.reconcile._toolkit import Toolkit, current_toolkit

__all__ = ["IDENTITY", "Pass", "Place", "Spawn", "Toolkit", "current_pass", "current_toolkit", "owners_of"]
