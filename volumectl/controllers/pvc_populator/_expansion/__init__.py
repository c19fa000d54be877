"""Finishes the expansions that nobody else will."""

from volumectl.controllers.pvc_populator._expansion._reconcile import Reconciler

__all__ = ["Reconciler"]
