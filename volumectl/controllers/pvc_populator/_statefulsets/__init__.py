"""Raises the claims of a StatefulSet to the size that its annotations ask for."""

from volumectl.controllers.pvc_populator._statefulsets._setup import setup

__all__ = ["setup"]
