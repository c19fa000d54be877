"""Grows claims before they fill."""

from volumectl.controllers.pvc_populator._growth._gauges import GAUGES, describe
from volumectl.controllers.pvc_populator._growth._reconcile import Reconciler

__all__ = ["GAUGES", "Reconciler", "describe"]
