"""Whether a sample's figures are a sound reason to grow. Nothing here does I/O.

A claim cannot shrink, and some drivers report figures that no growth changes, such as 0 free inodes. So each
growth notes its figures on the claim, and bytes or inodes count again only if that growth added some.
The two are judged apart: doubt about one never keeps the other from growing the claim.
"""

from collections.abc import Mapping
from fractions import Fraction

import msgspec

from volumectl.controllers.node_collector.types import Usage

# No usual way to make a filesystem gives it fewer inodes than one for this many bytes.
_MOST_BYTES_FOR_AN_INODE = 4 * 2**20


class Gauge(msgspec.Struct, frozen=True, omit_defaults=True):
    """The bytes or the inodes of a volume."""

    used: int
    free: int
    # The claim's capacity at the time.
    size: int
    # Whether `free` has ever been seen to differ, which a driver's made-up constant does not.
    moves: bool = False

    @property
    def share(self) -> Fraction:
        return Fraction(self.used, self.used + self.free)


def gauges_of(usage: Usage | None, size: int, *earlier: Mapping[str, Gauge]) -> dict[str, Gauge]:
    """Those that are known, by name. `earlier` are gauges that the same claim has shown before."""
    if usage is None:
        return {}
    used, free, total = usage.used_bytes, usage.available_bytes, usage.capacity_bytes
    # With both figures this counts as df does: blocks reserved for root are of no use to a pod.
    if total and used is None and free is not None:
        used = max(total - free, 0)
    elif total and free is None and used is not None:
        free = max(total - used, 0)
    gauges, pairs = {}, {"bytes": (used, free), "inodes": (usage.inodes_used, usage.inodes_free)}
    for name, (used, free) in pairs.items():
        if used is not None and free is not None and min(used, free) >= 0 and used + free:
            moves = any(each[name].moves or each[name].free != free for each in earlier if name in each)
            gauges[name] = Gauge(used, free, size, moves)
    return gauges


def contradiction(name: str, gauge: Gauge, usage: Usage) -> str:
    """What cannot be true of these figures, or nothing."""
    total, capacity = gauge.used + gauge.free, usage.capacity_bytes
    # Up to half of a filesystem can be reserved, and a quota can be overrun a little.
    if capacity and name == "bytes" and not capacity / 2 <= total <= capacity * 1.1:
        return "its used and available bytes do not add up to its capacity"
    if capacity and name == "inodes" and not gauge.free and total * _MOST_BYTES_FOR_AN_INODE < capacity:
        return "it reports no free inodes, but too few in use for a filesystem of its size"
    return ""


def lack_of_gain(name: str, gauge: Gauge, before: Gauge | None) -> str:
    """Why the growth that was made on `before` seems not to have helped, or nothing."""
    # A claim that is no larger is a copy with the annotations of another, or its request was undone.
    if before is None or gauge.size <= before.size:
        return ""
    total, old_total = gauge.used + gauge.free, before.used + before.free
    # Totals waver on some filesystems, so the gain must be a quarter of the claim's own, in proportion.
    gained = 4 * (total - old_total) * before.size >= old_total * (gauge.size - before.size)
    # While `free` is constant the total rises with the use alone. Only bytes have the size to vouch for them.
    if gained and (gauge.moves or (name == "bytes" and 4 * total >= 3 * gauge.size)):
        return ""
    return f"by its driver's figures, the last growth added no {name}"
