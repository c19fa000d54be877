"""The PVC populator: finishes the expansions that nobody else will, and grows claims before they fill."""

from volumectl.controllers.pvc_populator._expander import Expanded, Expander, Expansion, Infeasible
from volumectl.controllers.pvc_populator._setup import setup

__all__ = ["Expanded", "Expander", "Expansion", "Infeasible", "setup"]
