"""Raises the claims of a StatefulSet to the size that its annotations ask for."""

from volumectl.controllers.pvc_populator._statefulsets._membership import split, stems_of
from volumectl.controllers.pvc_populator._statefulsets._setup import setup
from volumectl.controllers.pvc_populator._statefulsets._views import StatefulSet, StatefulSetSpec

__all__ = ["StatefulSet", "StatefulSetSpec", "setup", "split", "stems_of"]
