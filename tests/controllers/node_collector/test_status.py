from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import objects
from volumectl import OwnerReference, to_json
from volumectl.api.views import PersistentVolumeClaim, Pod
from volumectl.controllers.node_collector._plan import Observed, use_of
from volumectl.controllers.node_collector._status import wanted_status
from volumectl.controllers.node_collector.types import RuntimeStatus, Usage

NOW = datetime(2025, 6, 1, tzinfo=UTC)
DAY = timedelta(days=1)
MOUNT = {"name": "v0"}
READ_ONLY = {"name": "v0", "readOnly": True}


def claim(name="data", *, request="1Gi", status=None, **metadata):
    fields = objects.claim("shop", name, request)
    fields["metadata"] |= metadata
    fields["status"] = {"phase": "Bound", "capacity": {"storage": "1Gi"}, **(status or {})}
    return msgspec.convert(fields, PersistentVolumeClaim)


def owned_by(kind, name, api_version="apps/v1"):
    return [{"apiVersion": api_version, "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}]


def pod(name="app", *, node="n1", phase="Running", owners=(), created=None, **spec):
    fields = objects.pod("shop", name, "data", node=node, uid=f"uid-{name}", ownerReferences=list(owners))
    fields["metadata"]["creationTimestamp"] = created
    fields["spec"] |= spec
    return msgspec.convert({**fields, "status": {"phase": phase}}, Pod)


def status_of(*pods, of=None, current=None, now=NOW, **more):
    of = of or claim()
    uses = [use for each in pods if (use := use_of(of, each))]
    return wanted_status(Observed(claim=of, uses=uses, **more), current or RuntimeStatus(), now)


def test_an_ephemeral_volume_counts_only_for_the_pod_that_owns_its_claim():
    app = pod(volumes=[{"name": "v0", "ephemeral": {"volumeClaimTemplate": {}}}])
    own = status_of(app, of=claim("app-v0", ownerReferences=owned_by("Pod", "app", "v1")))
    assert (own.phase, own.mounted_nodes, own.workloads[0].read_only) == ("InUse", ["n1"], False)
    for owners in ([], owned_by("Pod", "earlier", "v1")):
        assert status_of(app, of=claim("app-v0", ownerReferences=owners)).phase == "Available"


def test_a_volume_that_no_container_lists_is_in_use_but_not_mounted():
    status = status_of(pod(containers=[{"volumeMounts": [{"name": "another"}]}]))
    assert (status.phase, status.mounted_nodes, status.workloads[0].read_only) == ("InUse", [], True)


@pytest.mark.parametrize("where", ["containers", "initContainers", "ephemeralContainers"])
@pytest.mark.parametrize("how", ["volumeMounts", "volumeDevices"])
def test_any_container_mounts_a_filesystem_or_a_device(where, how):
    status = status_of(pod(**{"containers": [], where: [{how: [MOUNT]}]}))
    assert (status.mounted_nodes, status.workloads[0].read_only) == (["n1"], False)


def test_a_workload_is_read_only_if_nothing_of_it_can_write():
    def is_read_only(*pods):
        [workload] = status_of(*pods).workloads
        return workload.read_only

    reader, writer = [{"volumeMounts": [READ_ONLY]}], [{"volumeMounts": [MOUNT]}]
    source = {"name": "v0", "persistentVolumeClaim": {"claimName": "data", "readOnly": True}}
    again = {"name": "v1", "persistentVolumeClaim": {"claimName": "data"}}
    assert is_read_only(pod(containers=reader))
    assert is_read_only(pod(volumes=[source], containers=[{"volumeDevices": [MOUNT]}]))
    assert not is_read_only(pod(containers=reader, initContainers=writer))
    assert not is_read_only(pod(volumes=[source, again], containers=[{"volumeMounts": [{"name": "v1"}]}]))
    owners = owned_by("StatefulSet", "db")
    assert not is_read_only(pod("a", owners=owners, containers=reader), pod("b", owners=owners))


def test_two_replica_sets_of_a_deployment_are_one_workload():
    web = OwnerReference(api_version="apps/v1", kind="Deployment", name="web")
    pods = [pod(name, owners=owned_by("ReplicaSet", name)) for name in ("web-old", "web-new", "alone")]
    status = status_of(*pods, parent_of=lambda owner: web if owner.name.startswith("web") else None)
    assert [(each.kind, each.name, each.pods) for each in status.workloads] == [
        ("Deployment", "web", 2),
        ("ReplicaSet", "alone", 1),
    ]


def test_5000_pods_give_a_bounded_list_and_a_total():
    pods = [pod(f"p{number:04}", node=f"n{number % 3}") for number in reversed(range(5000))]
    status = status_of(*pods)
    assert [each.name for each in status.workloads] == [f"p{number:04}" for number in range(50)]
    assert (status.workload_count, status.mounted_nodes) == (5000, ["n0", "n1", "n2"])
    assert len(msgspec.json.encode(to_json(status))) < 5000


@pytest.mark.parametrize(
    ("of", "phase"),
    [
        (claim(status={"phase": "Pending"}), "Creating"),
        (claim(status={"phase": "Lost"}), "Lost"),
        (claim(deletionTimestamp=NOW), "Deleting"),
    ],
)
def test_the_state_of_the_claim_outranks_its_use(of, phase):
    status = status_of(pod(node=None), of=of)
    assert (status.phase, status.workload_count, status.unused_since) == (phase, 1, None)


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_a_finished_pod_is_no_user_but_can_show_a_missed_use(phase):
    marked = RuntimeStatus(unused_since=NOW - 7 * DAY)
    earlier = status_of(pod(phase=phase, created=NOW - 8 * DAY), current=marked)
    assert (earlier.phase, earlier.mounted_nodes, earlier.workloads) == ("Available", [], [])
    assert earlier.unused_since == marked.unused_since
    assert status_of(pod(phase=phase, created=NOW - 6 * DAY), current=marked).unused_since == NOW


def test_unused_since_starts_when_the_use_ends_and_then_stays():
    used = status_of(pod(phase="Unknown"), current=RuntimeStatus(unused_since=NOW - DAY))
    assert used.unused_since is None
    left = status_of(current=used, now=NOW + timedelta(microseconds=5))
    assert left.unused_since == NOW
    assert status_of(current=left, now=NOW + DAY) == left
    assert status_of(current=left, now=NOW + DAY, used_meanwhile=True).unused_since == NOW + DAY


def test_an_idle_claim_remembers_who_used_it_last():
    def last(status):
        return [each.name for each in status.last_workloads]

    old_job = pod("old", phase="Succeeded", owners=owned_by("Job", "old"), created=NOW - DAY)
    assert last(status_of()) == []
    assert last(status_of(old_job)) == ["old"]
    busy = status_of(old_job, pod(owners=owned_by("StatefulSet", "db")))
    idle = status_of(old_job, current=busy)
    assert (last(busy), last(idle)) == ([], ["db"])
    assert status_of(old_job, current=idle, now=NOW + DAY) == status_of(current=idle, now=NOW + DAY) == idle
    missed = pod("new", phase="Failed", owners=owned_by("Job", "new"), created=NOW + DAY)
    assert last(status_of(old_job, missed, current=idle, now=NOW + 2 * DAY)) == ["new"]
    assert last(status_of(pod(), current=idle)) == []


def test_reported_nodes_stand_until_the_source_answers():
    reported = status_of(pod(), reported_nodes=["gateway", "n1"])
    assert reported.mounted_nodes == reported.reported_nodes == ["gateway", "n1"]
    assert status_of(current=reported, reported_nodes=None).phase == "InUse"
    assert status_of(current=reported, reported_nodes=[]).phase == "Available"


def test_an_empty_name_from_a_source_is_no_node():
    status = status_of(reported_nodes=[""])
    assert (status.phase, status.reported_nodes) == ("Available", [])


@pytest.mark.parametrize(
    ("size", "steps", "reasons"),
    [
        ("1024Mi", [], []),
        ("2Gi", [], ["Requested"]),
        ("2Gi", ["Resizing", "ControllerResizeError"], ["ControllerResizeError"]),
        ("1Gi", ["FileSystemResizePending"], ["FileSystemResizePending"]),
        ("1Gi", ["ControllerResizeError"], []),
        ("1Gi", ["NodeResizeError", "FileSystemResizePending"], ["NodeResizeError"]),
    ],
)
def test_expanding_names_the_step(size, steps, reasons):
    conditions = [{"type": step, "status": "True"} for step in steps]
    status = status_of(of=claim(request=size, status={"conditions": conditions}))
    assert [each.reason for each in status.conditions] == reasons


def test_stored_usage_is_kept_only_while_it_is_collected():
    current = RuntimeStatus(usage=Usage(used_bytes=1, observed_at=NOW))
    assert status_of(current=current, collects_usage=True).usage == current.usage
    assert "usage" not in to_json(status_of(current=current))


@pytest.mark.parametrize(
    ("grown_at", "is_refreshed"),
    [
        ("2025-05-30T23:58:00Z", True),
        ("2025-05-30T23:50:00Z", False),
        ("9999-12-31T23:59:59Z", False),
        ("lately", False),
    ],
)
def test_an_idle_volume_gets_a_new_sample_after_automatic_growth_even_across_a_restart(
    grown_at, is_refreshed
):
    stored, newer = Usage(used_bytes=1, observed_at=NOW - DAY), Usage(used_bytes=1, observed_at=NOW)
    grown = claim(annotations={"volumectl.io/autoresized-at": grown_at})
    status = status_of(
        pod(), of=grown, current=RuntimeStatus(usage=stored), collects_usage=True, sample=newer
    )
    assert status.usage == (newer if is_refreshed else stored)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["n1", "n2", None]),
            st.sampled_from(["Pending", "Running", "Succeeded"]),
            st.sampled_from([[], owned_by("Job", "a"), owned_by("Job", "b")]),
            # The server's clock can be ahead of ours.
            st.sampled_from([NOW - DAY, NOW + DAY]),
        ),
        max_size=6,
    )
)
def test_the_status_depends_on_no_order_and_is_stable(shapes):
    pods = [
        pod(f"p{number}", node=node, phase=phase, owners=owners, created=created)
        for number, (node, phase, owners, created) in enumerate(shapes)
    ]
    status = status_of(*pods, of=claim(request="2Gi"))
    stored = msgspec.convert(to_json(status), RuntimeStatus)
    assert status_of(*reversed(pods), of=claim(request="2Gi"), current=stored, now=NOW + DAY / 24) == stored
    assert sum(each.pods for each in status.workloads) == sum(each.live for each in pods)
