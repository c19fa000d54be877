"""The parts that do no I/O."""

import contextlib
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from volumectl import format_quantity, parse_quantity
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim, StorageClass
from volumectl.controllers.node_collector.types import Usage
from volumectl.controllers.pvc_populator import _claims
from volumectl.controllers.pvc_populator._expansion import _plan as _local
from volumectl.controllers.pvc_populator._expansion import _status as _steps
from volumectl.controllers.pvc_populator._growth._plan import (
    AtLimit,
    Grow,
    InDoubt,
    Notice,
    Observed,
    Wait,
    plan_for,
)
from volumectl.controllers.pvc_populator._growth._policy import AUTORESIZED_ON, Malformed, parse_policy
from volumectl.controllers.pvc_populator.types import AUTORESIZED_AT

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SECOND = timedelta(seconds=1)
GiB = 2**30
FULL = {"used_bytes": 90, "available_bytes": 10}


def settings(**values):
    return {f"volumectl.io/autoresize-{name}": value for name, value in {"limit": "1Ti", **values}.items()}


def claim(annotations=None, request="10Gi", capacity="10Gi", metadata=(), mode="Filesystem", **status):
    fields = {
        "metadata": {"annotations": settings() if annotations is None else annotations, **dict(metadata)},
        "spec": {"resources": {"requests": {"storage": request}}, "volumeMode": mode},
        "status": {"phase": "Bound", "capacity": {"storage": capacity}, **status},
    }
    return msgspec.convert(fields, PersistentVolumeClaim)


def decision(of=None, figures=FULL, at=NOW, now=NOW, expandable=True, **more):
    usage = None if figures is None else Usage(observed_at=at, **figures)
    storage_class = StorageClass(allow_volume_expansion=expandable)
    return plan_for(Observed(claim=of or claim(), storage_class=storage_class, usage=usage, **more), now)


def test_the_defaults():
    policy = parse_policy(settings())
    assert (policy.threshold, policy.increase, policy.cooldown) == (Fraction(4, 5), Fraction(1, 5), 300)


@pytest.mark.parametrize(
    ("text", "seconds"), [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5d", 129600), (" 5m\n", 300)]
)
def test_cooldowns(text, seconds):
    assert parse_policy(settings(cooldown=text)).cooldown == seconds


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("limit", each) for each in ("", "100", "-1Gi", "10GB", "50%", "1" * 200_000)),
        *(("threshold", each) for each in ("80", "0.8", "0%", "101%", "-5%", "nan%", "８０%", "1Gi")),
        *(("increase", each) for each in ("20", "0%", "0Gi", "-1Gi", "1 Gi", "1e3%")),
        *(("cooldown", each) for each in ("5", "-5m", "5 m", "5min", "inf")),
        ("treshold", "80%"),
    ],
    ids=lambda value: value[:12],
)
def test_a_malformed_annotation_is_named(name, text):
    notice = decision(claim(settings(**{name: text})))
    assert (notice.reason, notice.warning) == ("AutoresizeInvalid", True)
    assert f"volumectl.io/autoresize-{name} is " in notice.message
    assert len(notice.message) < 300


@given(
    st.sampled_from([*settings(threshold="", increase="", cooldown=""), AUTORESIZED_AT]),
    st.text("0129.%-+:eEGiTZmsd \x1b"),
)
def test_any_text_is_a_policy_or_malformed(name, text):
    with contextlib.suppress(Malformed):
        assert parse_policy({**settings(), name: text}).next_size(1) > 1


@pytest.mark.parametrize("stamp", ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"])
def test_the_ends_of_time_are_no_error(stamp):
    grows = isinstance(decision(claim({**settings(), AUTORESIZED_AT: stamp})), Grow)
    assert grows == stamp.startswith("0001")


@pytest.mark.parametrize(
    ("capacity", "increase", "limit", "expected"),
    [
        ("10Gi", "20%", "1Ti", "12Gi"),
        ("1Gi", "20%", "1Ti", "1229Mi"),
        ("10G", "20%", "1Ti", "12G"),
        ("10G", "1Gi", "1Ti", "10561Mi"),
        ("10Gi", "0.001%", "1Ti", "10241Mi"),
        ("10Gi", "300%", "1Ti", "40Gi"),
        ("10Gi", "5Gi", "11G", "11G"),
    ],
)
def test_the_new_request_is_rounded_up_and_capped(capacity, increase, limit, expected):
    # The request is below the capacity, as it can be on a static volume.
    grow = decision(claim(settings(increase=increase, limit=limit), "1Mi", capacity))
    assert format_quantity(grow.size) == expected


@given(st.integers(1, 2**62), st.integers(10**6, 2**64), st.integers(1, 10_000))
def test_a_request_only_rises_and_never_past_the_limit(capacity, limit, percent):
    result = decision(claim(settings(limit=str(limit), increase=f"{percent}%"), "1", str(capacity)))
    if capacity >= limit:
        assert isinstance(result, AtLimit)
    else:
        assert capacity < parse_quantity(format_quantity(result.size)) <= min(limit, 2**63 - 1)


@pytest.mark.parametrize(
    ("figures", "grows"),
    [
        ({"used_bytes": 80, "available_bytes": 20}, True),
        ({"used_bytes": 7999, "available_bytes": 2001}, False),
        ({"used_bytes": 77, "available_bytes": 18, "capacity_bytes": 100}, True),
        ({"used_bytes": 80, "capacity_bytes": 100}, True),
        ({"available_bytes": 0, "capacity_bytes": 100}, True),
        ({"used_bytes": 1, "available_bytes": 99, "inodes_used": 8, "inodes_free": 2}, True),
        ({"used_bytes": 80}, False),
        ({"capacity_bytes": 100}, False),
        ({"inodes_used": 5}, False),
        ({"used_bytes": 0, "available_bytes": 0, "inodes_used": 0, "inodes_free": 0}, False),
        (None, False),
    ],
)
def test_the_threshold_is_of_known_bytes_or_inodes(figures, grows):
    assert type(decision(figures=figures)) is (Grow if grows else type(None))


@pytest.mark.parametrize(
    "of",
    [
        claim({}),
        claim(request="11Gi"),
        claim(conditions=[{"type": "FileSystemResizePending", "status": "True"}]),
        claim(allocatedResourceStatuses={"storage": "NodeResizeInProgress"}),
        claim(phase="Lost"),
        claim(metadata={"deletionTimestamp": "2029-01-01T00:00:00Z"}),
    ],
)
def test_a_full_claim_that_must_not_grow(of):
    assert decision(of) is None


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (decision(claim({"volumectl.io/autoresize-threshold": "70%"})), "autoresize-limit is required"),
        (decision(claim({**settings(), AUTORESIZED_AT: "2030-01-01"})), "autoresized-at is"),
        (decision(expandable=False), "allowVolumeExpansion"),
        (decision(claim(mode="Block")), "Block"),
        (decision(figures={**FULL, "shared_filesystem": True}), "larger filesystem"),
        (decision(figures=None, collecting=False), "--collect-usage"),
        (decision(claim({**settings(), "resize.topolvm.io/storage_limit": "1Ti"})), "resize.topolvm.io"),
    ],
)
def test_an_obstacle_is_named(result, cause):
    assert isinstance(result, Notice)
    assert cause in result.message


def growths(*figures, size=10 * GiB):
    """The plans for a claim that gets what it asks for. Each of `figures` makes a sample from its size.

    Only the annotations are carried from one sample to the next, as after a restart.
    """
    annotations, plans = settings(cooldown="0"), []
    for make in figures:
        plans.append(plan := decision(claim(annotations, str(size), str(size)), make(size)))
        if isinstance(plan, Grow):
            size, annotations = plan.size, {**annotations, AUTORESIZED_ON: plan.on}
    return plans


def filled(percent, **more):
    def figures(size):
        used = size * percent // 100 + (percent < 100)
        return {"used_bytes": used, "available_bytes": size - used, "capacity_bytes": size, **more}

    return figures


def inodes_filled(percent):
    def figures(size):
        used = (total := size // 16384) * percent // 100
        return filled(1, inodes_used=used, inodes_free=total - used)(size)

    return figures


@given(st.lists(st.integers(3000, 10**9), min_size=2, max_size=8), st.integers(0, 100))
def test_a_constant_number_of_free_inodes_gives_one_growth_whatever_the_number_of_files(counts, free):
    first, *later = growths(*(filled(1, inodes_used=count, inodes_free=free) for count in counts))
    assert isinstance(first, Grow)
    assert all(isinstance(plan, InDoubt) and "inodes" in plan.message for plan in later)


@pytest.mark.parametrize(
    "figures",
    [
        pytest.param([lambda _: filled(90)(10 * GiB)] * 3, id="frozen"),
        pytest.param([lambda _, n=n: filled(90 + n)(10 * GiB + n * 2**20) for n in range(3)], id="wavering"),
        pytest.param([lambda size: filled(90)(10 * GiB) | {"capacity_bytes": size}] * 3, id="only the size"),
        pytest.param(
            [lambda _, n=n: {"used_bytes": n * GiB, "available_bytes": 0} for n in (1, 2, 4)], id="0"
        ),
    ],
)
def test_bytes_that_a_growth_did_not_add_to_give_no_other(figures):
    first, *later = growths(*figures)
    assert isinstance(first, Grow)
    assert all("added no bytes" in plan.message for plan in later)


@pytest.mark.parametrize(
    ("figures", "cause"),
    [
        (filled(1, available_bytes=0), "do not add up"),
        (filled(90, used_bytes=90 * GiB), "do not add up"),
        (filled(1, inodes_used=12, inodes_free=0), "too few in use"),
    ],
)
def test_figures_that_contradict_each_other_give_no_growth(figures, cause):
    [plan] = growths(figures)
    assert isinstance(plan, InDoubt)
    assert cause in plan.message


@given(st.lists(st.sampled_from([81, 95, 100]), max_size=8))
def test_a_claim_that_truly_fills_grows_each_time(percents):
    for plans in (growths(*map(filled, percents)), growths(*map(inodes_filled, [99, *percents]))):
        assert all(isinstance(plan, Grow) for plan in plans)


def test_doubt_about_inodes_stops_no_growth_for_bytes_and_outlasts_it():
    stuck = {"inodes_used": 5000, "inodes_free": 0}
    plans = growths(filled(1, **stuck), filled(85, **stuck), filled(85), filled(1, **stuck))
    assert [type(plan) for plan in plans] == [Grow, Grow, Grow, InDoubt]
    assert "85% of the bytes" in plans[1].message


def test_growth_resumes_once_the_figures_show_the_gain():
    plans = growths(filled(90), lambda _: filled(95)(10 * GiB), filled(90))
    assert [type(plan) for plan in plans] == [Grow, InDoubt, Grow]


def test_the_figures_that_a_smaller_copy_inherits_do_not_count():
    [grown] = growths(filled(90), size=50 * GiB)
    assert isinstance(decision(claim({**settings(), AUTORESIZED_ON: grown.on}), filled(90)(10 * GiB)), Grow)


@pytest.mark.parametrize("text", ["", "[]", '{"bytes": {}}', '{"bytes": {"used": "1"}}', "\ud800"])
def test_garbled_figures_of_the_last_growth_stop_the_next(text):
    assert AUTORESIZED_ON in decision(claim({**settings(), AUTORESIZED_ON: text})).message


def test_a_sample_must_be_later_than_the_end_of_the_last_resize():
    assert decision(resized_by=NOW) is None
    assert isinstance(decision(resized_by=NOW - SECOND), Grow)


def test_the_cooldown_runs_from_the_last_growth():
    grown = claim({**settings(), AUTORESIZED_AT: (NOW - 100 * SECOND).isoformat()})
    assert decision(grown) == Wait(200)
    assert isinstance(decision(grown, now=NOW + 200 * SECOND), Grow)


def test_a_sample_from_a_clock_that_is_ahead_counts_once():
    ahead = NOW + 1000 * SECOND
    grown = claim({**settings(), AUTORESIZED_AT: decision(at=ahead).at.isoformat()})
    assert decision(grown, at=ahead, now=NOW + 9000 * SECOND) is None


@pytest.mark.parametrize(("request_", "waits"), [("15Gi", True), ("20Gi", True), ("21Gi", False)])
def test_after_kubelet_gave_up_only_a_larger_request_starts_again(request_, waits):
    status = {
        "allocatedResources": {"storage": "20Gi"},
        "allocatedResourceStatuses": {"storage": "NodeResizeInfeasible"},
    }
    assert _claims.is_with_kubelet(claim(request=request_, **status)) == waits


def test_a_volume_that_is_marked_as_migrated_is_a_csi_volume():
    volume = msgspec.convert(
        {"metadata": {"annotations": {"pv.kubernetes.io/migrated-to": "x"}}}, PersistentVolume
    )
    assert _steps.is_csi(claim(), volume, {"rbd": {}})
    assert not _steps.is_csi(claim(), PersistentVolume(), {"rbd": {}})


def term(*values, key="kubernetes.io/hostname", operator="In", part="matchExpressions"):
    return {part: [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("terms", "node"),
    [
        ([term("a")], "a"),
        ([term("a", key="metadata.name", part="matchFields")], "a"),
        ([term("a"), term("a")], "a"),
        ([term("a", "b")], None),
        ([term("a"), term("b")], None),
        ([term("a"), term("z", key="zone")], None),
        ([term("a", operator="NotIn")], None),
        ([], None),
    ],
)
def test_a_volume_is_on_a_node_only_if_its_affinity_allows_no_other(terms, node):
    volume = msgspec.convert(
        {"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}}, PersistentVolume
    )
    assert (_local.pinned_to(volume) or (None, None))[1] == node
