"""From a kubelet's figures to a claim's usage, and which samples are worth a write. Nothing here does I/O."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import msgspec

from volumectl import parse_quantity
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim
from volumectl.controllers.local_disk.types import published_disk
from volumectl.controllers.node_collector._views import FilesystemStats
from volumectl.controllers.node_collector.types import AUTORESIZED_AT, Usage

# A change too small to move a whole percent waits this long.
SMALL_CHANGE_DELAY = timedelta(minutes=5)
# A sample from further ahead than this came from a wrong clock, and must not outrank all later ones.
_CLOCK_TOLERANCE = timedelta(minutes=5)
# A volume sold as 1T can have 1Ti, which is a tenth more.
_SIZE_TOLERANCE = Decimal("1.1")
# After a growth, the PVC populator waits for a sample that is later than its end.
_GROWTH_TAKES = timedelta(minutes=5)


def usage_from(
    stats: FilesystemStats, claim: PersistentVolumeClaim, volume: PersistentVolume, node_fs: FilesystemStats
) -> Usage | None:
    """None if the sample has no time, or no figure."""
    capacity = _count(stats.capacity_bytes) or None
    used, available = _pair(stats.used_bytes, stats.available_bytes)
    inodes_used, inodes_free = _pair(stats.inodes_used, stats.inodes_free)
    is_block = claim.spec.volume_mode == "Block"
    if is_block:
        # Kubelet cannot see into a raw device, and reports it as empty.
        used = available = inodes_used = inodes_free = None
    time = _time(stats.time)
    if time is None or {capacity, used, available, inodes_used, inodes_free} == {None}:
        return None
    size = capacity or (used or 0) + (available or 0)
    return Usage(
        used_bytes=used,
        available_bytes=available,
        capacity_bytes=capacity,
        inodes_used=inodes_used,
        inodes_free=inodes_free,
        observed_at=time,
        shared_filesystem=not is_block and _is_shared(size, claim, volume, node_fs),
    )


def supersedes(sample: Usage, known: Usage | None, now: datetime) -> bool:
    if known is None or sample.observed_at > known.observed_at:
        return True
    return sample.observed_at <= now + _CLOCK_TOLERANCE < known.observed_at


def refresh_until(
    claim: PersistentVolumeClaim, resized_at: datetime | None, now: datetime
) -> datetime | None:
    """Up to when a sample is too old for automatic growth. The annotation carries this across a restart."""
    grown_at = _time(claim.metadata.annotations.get(AUTORESIZED_AT))
    settled_at = grown_at + _GROWTH_TAKES if grown_at and grown_at <= now + _CLOCK_TOLERANCE else None
    return max(filter(None, (resized_at, settled_at)), default=None)


def damped(
    stored: Usage | None,
    sample: Usage | None,
    now: datetime,
    *,
    in_use: bool = True,
    stale_until: datetime | None = None,
) -> Usage | None:
    """The usage to store. A stored sample that is not later than `stale_until` yields to any newer one."""
    if sample is None or not supersedes(sample, stored, now):
        return stored
    if stored is None or sample.observed_at < stored.observed_at:
        return sample
    if stale_until and stored.observed_at <= stale_until:
        return sample
    if msgspec.structs.replace(sample, observed_at=stored.observed_at) == stored:
        return stored
    if sample.shared_filesystem and stored.shared_filesystem:
        # The neighbours keep these figures moving, even while this volume is idle.
        return sample if _moved_a_hundredth(stored, sample) else stored
    is_due = not in_use or sample.observed_at - stored.observed_at >= SMALL_CHANGE_DELAY
    return sample if is_due or _outline(sample) != _outline(stored) else stored


def _count(value: object) -> int | None:
    # Drivers say "unknown" with -1, which kubelet passes on as an unsigned number.
    return value if type(value) is int and 0 <= value < 2**63 else None


def _pair(used: object, free: object) -> tuple[int | None, int | None]:
    """Nothing used and nothing free is what kubelet sends for figures that a driver does not have."""
    counts = _count(used), _count(free)
    return counts if any(counts) else (None, None)


def _time(value: object) -> datetime | None:
    try:
        time = msgspec.convert(value, datetime)
        return time.astimezone(UTC).replace(microsecond=0) if time.tzinfo and time.year > 1970 else None
    except (msgspec.ValidationError, OverflowError):
        return None


def _is_shared(
    size: int, claim: PersistentVolumeClaim, volume: PersistentVolume, node_fs: FilesystemStats
) -> bool:
    if local := volume.spec.local:
        is_device = local.path.startswith("/dev/") and not local.path.startswith("/dev/shm/")
        if is_device or published_disk(volume):
            # The filesystem fills its device, which can be larger than the PersistentVolume says.
            return False
        if size == node_fs.capacity_bytes:
            return True
    # During a resize the filesystem grows before the claim's capacity does.
    sizes = (volume.spec.capacity, claim.status.capacity, claim.status.allocated_resources)
    return size > max(parse_quantity(each.get("storage", 0)) for each in sizes) * _SIZE_TOLERANCE


def _outline(usage: Usage) -> tuple[object, ...]:
    """What cannot change without a write."""
    used, inodes = usage.used_bytes, usage.inodes_used
    return (
        usage.capacity_bytes,
        usage.shared_filesystem,
        # Reserved blocks make these two differ, and a threshold can be set on either.
        _percent(used, _total(used, usage.available_bytes)),
        _percent(used, usage.capacity_bytes),
        _percent(inodes, _total(inodes, usage.inodes_free)),
    )


def _total(used: int | None, free: int | None) -> int | None:
    return None if used is None or free is None else used + free


def _percent(part: int | None, whole: int | None) -> tuple[int, bool] | None:
    """The whole percent, and whether there is a remainder: both "at 80%" and "above 80%" are crossings."""
    if part is None or not whole:
        return None
    percent, remainder = divmod(part * 100, whole)
    return percent, remainder > 0


def _moved_a_hundredth(old: Usage, new: Usage) -> bool:
    step = (new.capacity_bytes or _total(new.used_bytes, new.available_bytes) or 0) / 100
    pairs = (old.used_bytes, new.used_bytes), (old.available_bytes, new.available_bytes)
    return any(abs((before or 0) - (after or 0)) > step for before, after in pairs)
