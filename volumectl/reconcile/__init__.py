"""What every reconciler would write again: children, finalizers and daemons.

Authors reach these through `Manager.sync_children` and the decorators of `Controller`.
"""

__all__: list[str] = []
