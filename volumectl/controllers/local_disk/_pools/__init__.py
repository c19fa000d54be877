"""Counts each pool's disks. Which disks a pool has is decided disk by disk, in `_disks`."""

from volumectl.controllers.local_disk._pools._census import Census
from volumectl.controllers.local_disk._pools._reconcile import Reconciler

__all__ = ["Census", "Reconciler"]
