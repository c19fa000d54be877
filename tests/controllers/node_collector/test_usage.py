from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from volumectl import to_json
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim
from volumectl.controllers.local_disk.types import DISK_ANNOTATION
from volumectl.controllers.node_collector._usage._plan import damped, usage_from
from volumectl.controllers.node_collector._views import FilesystemStats
from volumectl.controllers.node_collector.types import Usage

GiB = 2**30
START = datetime(2025, 1, 1, tzinfo=UTC)
NOW = START + timedelta(days=1)
FIGURES = {"usedBytes": 100, "availableBytes": 850, "capacityBytes": 1000, "inodesUsed": 3, "inodesFree": 7}


def read(figures, *, mode="Filesystem", source=None, size="1Gi", allocated="0", node_fs=None, notes=None):
    spec = {"capacity": {"storage": size}, **(source or {})}
    status = {"capacity": {"storage": "1Gi"}, "allocatedResources": {"storage": allocated}}
    return usage_from(
        msgspec.convert({"time": "2025-01-01T00:00:00Z", **figures}, FilesystemStats),
        msgspec.convert({"spec": {"volumeMode": mode}, "status": status}, PersistentVolumeClaim),
        msgspec.convert({"metadata": {"annotations": notes or {}}, "spec": spec}, PersistentVolume),
        FilesystemStats(capacity_bytes=node_fs),
    )


def known(usage):
    return {name: value for name, value in to_json(usage).items() if name in FIGURES}


def sample(used, minute=0, *, capacity=100_000, reserved=0, inodes=0, shared=False):
    return Usage(
        used_bytes=used,
        available_bytes=capacity - reserved - used,
        capacity_bytes=capacity,
        inodes_used=inodes,
        inodes_free=1000 - inodes,
        observed_at=START + timedelta(minutes=minute),
        shared_filesystem=shared,
    )


def test_a_whole_sample_is_kept_with_its_own_time():
    assert to_json(read(FIGURES)) == {
        **FIGURES,
        "observedAt": "2025-01-01T00:00:00Z",
        "sharedFilesystem": False,
    }


@pytest.mark.parametrize("odd", [None, -1, 2**64 - 1, "12", 1.5, True, {}])
@pytest.mark.parametrize("name", FIGURES)
def test_a_missing_or_odd_figure_is_absent_and_spoils_no_other(name, odd):
    assert known(read(FIGURES | {name: odd})) == {key: FIGURES[key] for key in FIGURES if key != name}


def test_zeros_that_mean_unknown_are_absent_and_true_zeros_stay():
    assert read(dict.fromkeys(FIGURES, 0)) is None
    assert "inodesFree" not in known(read(FIGURES | {"inodesUsed": 0, "inodesFree": 0}))
    assert known(read(FIGURES | {"usedBytes": 0, "availableBytes": 0})).keys().isdisjoint({"usedBytes"})
    assert read(FIGURES | {"usedBytes": 0}).used_bytes == 0
    full = read(FIGURES | {"availableBytes": 0, "inodesFree": 0})
    assert (full.available_bytes, full.inodes_free) == (0, 0)


@pytest.mark.parametrize("time", [None, "", "noon", 5, "2025-01-01T00:00:00", "0001-01-01T00:00:00Z"])
def test_a_sample_without_a_time_is_no_sample(time):
    assert read(FIGURES | {"time": time}) is None


def test_a_block_volume_has_only_a_capacity():
    usage = read(FIGURES | {"usedBytes": 0, "capacityBytes": 9 * GiB}, mode="Block")
    assert (known(usage), usage.shared_filesystem) == ({"capacityBytes": 9 * GiB}, False)


@pytest.mark.parametrize(
    ("capacity", "volume", "shared"),
    [
        (GiB - 2**20, {}, False),
        (50 * GiB, {}, True),
        (2**40, {"size": "1T"}, False),
        (2 * GiB, {"size": "2Gi"}, False),
        (2 * GiB, {"allocated": "2Gi"}, False),
        (50 * GiB, {"source": {"local": {"path": "/dev/sdb"}}}, False),
        (50 * GiB, {"source": {"local": {"path": "/run/a"}}, "notes": {DISK_ANNOTATION: "a"}}, False),
        (50 * GiB, {"source": {"local": {"path": "/dev/shm/cache"}}}, True),
        (50 * GiB, {"source": {"local": {"path": "/srv/a"}}}, True),
        (50 * GiB, {"source": {"local": {"path": "/srv/a"}}, "size": "99Gi", "node_fs": 50 * GiB}, True),
        (50 * GiB, {"source": {"local": {"path": "/mnt/disk"}}, "size": "51Gi", "node_fs": 9 * GiB}, False),
    ],
)
def test_a_larger_filesystem_is_shared(capacity, volume, shared):
    assert read(FIGURES | {"capacityBytes": capacity}, **volume).shared_filesystem is shared


@pytest.mark.parametrize(
    ("new", "is_written"),
    [
        pytest.param(sample(50_100, 600), False, id="idle for hours"),
        pytest.param(sample(50_200, 4), False, id="a small change"),
        pytest.param(sample(50_200, 5), True, id="a small change, five minutes on"),
        pytest.param(sample(51_100, 1), True, id="a percent more"),
        pytest.param(sample(49_900, 1), True, id="a percent less"),
        pytest.param(sample(50_100, 1, inodes=10), True, id="a percent of inodes"),
        pytest.param(sample(50_100, 1, capacity=100_001), True, id="resized"),
        pytest.param(sample(50_100, 1, shared=True), True, id="found to be shared"),
        pytest.param(sample(90_000, 0), False, id="as old"),
        pytest.param(sample(90_000, -1), False, id="older"),
        pytest.param(None, False, id="no sample"),
    ],
)
def test_which_samples_are_written(new, is_written):
    stored = sample(50_100)
    assert damped(stored, new, NOW) == (new if is_written else stored)


def test_the_last_small_change_is_written_when_the_last_pod_leaves():
    assert damped(sample(50_100), sample(50_200, 1), NOW, in_use=False) == sample(50_200, 1)
    assert damped(sample(50_100), sample(50_100, 1), NOW, in_use=False) == sample(50_100)


def test_after_a_resize_samples_are_written_until_one_is_later_than_it():
    stored, minutes = sample(90_000), []
    for minute in range(1, 5):
        stored = damped(stored, sample(90_000, minute), NOW, stale_until=START + timedelta(seconds=90))
        minutes.append(stored.observed_at.minute)
    assert minutes == [1, 2, 2, 2]


def test_the_neighbours_on_a_shared_filesystem_cost_a_write_only_for_each_percent():
    stored = sample(49_999, shared=True)
    assert damped(stored, sample(50_500, 600, capacity=100_010, shared=True), NOW) == stored
    assert damped(stored, sample(51_100, 1, shared=True), NOW).used_bytes == 51_100


def test_a_sample_from_a_wrong_clock_does_not_outrank_later_ones():
    ahead = sample(10_000, 60 * 24 * 365)
    assert damped(ahead, sample(10_000), NOW) == sample(10_000)
    assert damped(ahead, sample(10_000, 60 * 24 * 365 + 1), NOW) == ahead


@given(st.lists(st.integers(-400, 400), max_size=40), st.integers(74, 85), st.sampled_from([0, 5000]))
def test_the_stored_sample_is_on_the_same_side_of_any_threshold_as_the_newest(steps, threshold, reserved):
    def sides(usage):
        wholes = (usage.capacity_bytes, usage.used_bytes + usage.available_bytes)
        margins = [usage.used_bytes * 100 - threshold * whole for whole in wholes]
        return [(margin >= 0, margin > 0) for margin in margins]

    used, stored = threshold * (100_000 - reserved) // 100, None
    for second, step in enumerate(steps):
        used += step
        newest = sample(used, second / 60, reserved=reserved)
        stored = damped(stored, newest, NOW)
        assert sides(stored) == sides(newest)
