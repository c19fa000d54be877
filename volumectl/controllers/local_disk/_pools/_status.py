"""A pool's status. No I/O."""

from collections.abc import Sequence, Set

from volumectl import with_condition
from volumectl.controllers.local_disk._conditions import class_missing, with_class_condition
from volumectl.controllers.local_disk._offers import pool_problem
from volumectl.controllers.local_disk._pools._census import Member
from volumectl.controllers.local_disk.types import DiskCount, DiskPoolStatus, LocalDiskPool

_COUNTED_AS = {
    "Available": "free",
    "Reserved": "bound",
    "Bound": "bound",
    "Released": "released",
    "Wiping": "released",
    "Failed": "failed",
    "Missing": "failed",
}


def wanted_status(
    pool: LocalDiskPool, members: Sequence[Member], nodes: Set[str], lacks_class: bool | None
) -> DiskPoolStatus:
    groups: dict[str, list[Member]] = {name: [] for name in (*_COUNTED_AS.values(), "pending")}
    for each in members:
        groups[_COUNTED_AS.get(each.phase, "pending") if each.node_name in nodes else "failed"].append(each)
    stuck = min((each for each in groups["pending"] if each.problem), default=None)
    class_name, generation = pool.spec.storage_class_name, pool.metadata.generation
    if problem := pool_problem(pool):
        reason, message = "Invalid", f"{problem}."
    elif stuck:
        reason, message = "DiskNotPublished", f"{stuck.name}: {stuck.problem}"
    elif lacks_class:
        reason, message = "StorageClassMissing", class_missing(class_name)
    elif not members:
        reason, message = "NoDisks", "No blank disk matches. `volumectl disks -o wide` shows what there is."
    else:
        reason, message = "Publishing", ""
    conditions = with_condition(
        pool.status.conditions,
        "Ready",
        not message,
        reason=reason,
        message=message,
        observed_generation=generation,
    )
    counts = {
        name: DiskCount(disks=len(group), bytes=sum(each.capacity_bytes for each in group))
        for name, group in groups.items()
    }
    return DiskPoolStatus(
        **counts, conditions=with_class_condition(conditions, class_name, lacks_class, generation)
    )
