"""Binds claims to disks, and lets them go."""

from volumectl.controllers.local_disk._claims._reconcile import Reconciler

__all__ = ["Reconciler"]
