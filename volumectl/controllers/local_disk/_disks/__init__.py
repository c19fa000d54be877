"""Takes each LocalDisk through its life: taken by a claim or pool, published, released, wiped or adopted.

A pass takes one step. `_plan` chooses it from what the caches show. If the step can cost data, the reconciler
reads the same facts from the server and has it chosen again. Every write is guarded, and leaves a state from
which the next step follows, so the manager can be killed between any two.
"""

from volumectl.controllers.local_disk._disks._adoption import adoption_problem
from volumectl.controllers.local_disk._disks._reconcile import Reconciler
from volumectl.controllers.local_disk._disks._witness import Witness

__all__ = ["Reconciler", "Witness", "adoption_problem"]
