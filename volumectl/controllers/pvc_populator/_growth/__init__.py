"""Grows claims before they fill."""

from volumectl.controllers.pvc_populator._growth._reconcile import Reconciler

__all__ = ["Reconciler"]
