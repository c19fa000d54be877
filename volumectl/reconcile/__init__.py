"""What every reconciler would write again: children, finalizers, daemons and refusals.

Authors reach the first three through `Manager.sync_children` and the decorators of `Controller`.
"""

from volumectl.reconcile._refusals import on_refusal

__all__ = ["on_refusal"]
