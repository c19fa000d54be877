"""The rules that need no server."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from volumectl import ObjectMeta
from volumectl.api.views import Node, PathSource, PersistentVolume, PersistentVolumeSpec
from volumectl.controllers.local_disk._claims._plan import Observed, plan_for
from volumectl.controllers.local_disk._names import link_path
from volumectl.controllers.local_disk._offers import Surroundings
from volumectl.controllers.local_disk._protocol import Tokens
from volumectl.controllers.local_disk._volumes import names_disk
from volumectl.controllers.local_disk.types import (
    ClaimReference,
    DiskClaimSpec,
    DiskSpec,
    DiskStatus,
    Holder,
    LocalDisk,
    LocalDiskClaim,
)

FLAWS = [
    {"state": "Inactive"},
    {"blank": False},
    {"health": "Failed"},
    {"identity_problem": "it has a twin"},
    {"holder": Holder(name="other", uid="2")},
    {"spec": {"reserved": True}},
    {"spec": {"claim_ref": ClaimReference(name="db", uid="an-earlier-one")}},
    {"spec": {"node_name": "elsewhere"}},
]


def disk(name, spec=None, **status):
    return LocalDisk(
        metadata=ObjectMeta(name=name),
        spec=DiskSpec(**{"node_name": "n", **(spec or {})}),
        status=DiskStatus(**{"state": "Active", "blank": True, **status}),
    )


@given(
    st.lists(st.tuples(st.integers(1, 9), st.none() | st.sampled_from(FLAWS)), max_size=8),
    st.integers(1, 3),
    st.integers(0, 6),
)
def test_a_claim_gets_the_smallest_flawless_disks_or_none(drawn, count, least):
    disks = [disk(f"d{n}", capacity_bytes=size, **flaw or {}) for n, (size, flaw) in enumerate(drawn)]
    spec = DiskClaimSpec(node_name="n", count=count, min_capacity=least)
    claim = LocalDiskClaim(metadata=ObjectMeta(name="db", uid="1"), spec=spec)
    choice = plan_for(Observed(claim, {it.metadata.name: it for it in disks}, Surroundings(None, [], [])))
    sound = sorted((size, f"d{n}") for n, (size, flaw) in enumerate(drawn) if not flaw and size >= least)
    expected = [name for _, name in sound[:count]] if len(sound) >= count else []
    assert [each.metadata.name for each in choice.disks] == expected
    assert bool(choice.message) != bool(expected)


@pytest.mark.parametrize(
    ("path", "terms", "named"),
    [
        ("/dev/sdb", [], True),
        ("//dev/./sdb1", [("zone", "In", "a")], True),
        ("/dev/sdb", [("zone", "In", "b")], False),
        ("/dev/sdb", [("zone", "In", "b"), ("zone", "In", "a")], True),
        ("/dev/sdb", [("lost-label", "In", "b")], True),
        ("/dev/sdba", [], False),
        (str(link_path(disk("d"), "an-earlier-claim")), [("zone", "In", "b")], True),
    ],
)
@pytest.mark.parametrize("source", ["local", "host_path"])
def test_a_volume_names_a_disk_unless_it_plainly_does_not(source, path, terms, named):
    terms = [{"matchExpressions": [{"key": k, "operator": op, "values": [v]}]} for k, op, v in terms]
    affinity = {"required": {"nodeSelectorTerms": terms}} if terms else None
    spec = PersistentVolumeSpec(node_affinity=affinity, **{source: PathSource(path=path)})
    sdb = disk("d", device_path="/dev/sdb", partitions=["/dev/sdb1"])
    node = Node(metadata=ObjectMeta(labels={"zone": "a"}))
    assert names_disk(PersistentVolume(spec=spec), sdb, node) is named


@pytest.mark.looptime
async def test_a_token_is_accepted_once_and_only_while_it_is_fresh():
    tokens = Tokens()
    late = tokens.ask("d")
    await asyncio.sleep(3600)
    assert tokens.ask("d") == late
    assert not tokens.accept("d", late)
    fresh = tokens.ask("d")
    await asyncio.sleep(29)
    assert [tokens.accept("d", each) for each in ("", late, fresh, fresh)] == [False, False, True, False]
