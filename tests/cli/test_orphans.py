"""`volumectl volumes --orphaned`, and a claim's problems. Both span a cluster, so they get their own."""

import asyncio
import json
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import yaml

from tests.support.managers import process
from tests.support.objects import bound_claim, create, pod, pod_spec, volume
from volumectl import Client, Key
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim
from volumectl.cli import main
from volumectl.cli._manager import build_manager
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.testing import ControlPlane, eventually, install_operator

API = "volumectl.io/v1alpha1"
GiB = 2**30
LONG_AGO = (datetime.now(UTC) - timedelta(days=30, hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
RUNTIMES = "persistentvolumeclaimruntimes.volumectl.io"


@pytest.fixture(scope="module")
def control_plane():
    plane = asyncio.run(ControlPlane().__aenter__())
    yield plane
    asyncio.run(plane.__aexit__())


@pytest.fixture
async def client(control_plane):
    async with Client(kubeconfig=control_plane.kubeconfig) as client:
        yield client


@pytest.fixture
def volumes(control_plane, capsys):
    def run(*argv):
        capsys.readouterr()
        try:
            main(["volumes", f"--kubeconfig={control_plane.kubeconfig}", *argv])
            status = 0
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        rows = {cells[0]: cells[1:] for cells in map(str.split, out.splitlines()[1:]) if cells}
        return SimpleNamespace(status=status, out=out, err=err, total=rows.pop("Total:", None), rows=rows)

    return lambda *argv: asyncio.to_thread(run, *argv)


def named(api_version, kind, name, namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


async def add(client, fields, status=None):
    kind = await client.discover(fields["apiVersion"], fields["kind"])
    made = await client.create(kind(fields))
    return await client.patch_status(made, status) if status else made


async def add_set(client, namespace, name, replicas, first=0):
    """A StatefulSet that makes its own claims, and a volume for each."""
    for ordinal in range(first, first + replicas):
        reserved = {"namespace": namespace, "name": f"data-{name}-{ordinal}"}
        await create(client, volume(f"{namespace}-{name}-{ordinal}", claimRef=reserved))
    labels = {"app": name, "team": "sales"}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = {
        "replicas": replicas,
        "ordinals": {"start": first},
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": labels}, "spec": pod_spec()},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }
    return await add(client, named("apps/v1", "StatefulSet", name, namespace, spec=spec))


async def add_disk(client, name, path, node="n1", **status):
    status = {"state": "Active", "claimState": "InUse", "devicePath": path, "capacityBytes": 4 * GiB} | status
    return await add(client, named(API, "LocalDisk", name, spec={"nodeName": node}), status)


def on_device(path, node="n1"):
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    return {
        "local": {"path": path},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }


async def as_user(plane, client, namespace, name, *resources):
    """The flag for someone who may list only these, and only in that namespace."""
    await add(client, named("v1", "ServiceAccount", name, namespace))
    rbac, rule = "rbac.authorization.k8s.io", {"apiGroups": ["*"], "resources": resources, "verbs": ["list"]}
    await add(client, named(f"{rbac}/v1", "Role", name, namespace, rules=[rule]))
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
    }
    await add(client, named(f"{rbac}/v1", "RoleBinding", name, namespace, **binding))
    token = (await plane.kubectl("create", "token", name, f"--namespace={namespace}")).strip()
    return f"--kubeconfig={plane.write_kubeconfig(token=token, namespace=namespace)}"


def states(result):
    return {name: cells[0] for name, cells in result.rows.items()}


async def test_orphans_are_found_and_traced(control_plane, client, volumes):
    async def orphans(*flags, until=lambda result: True):
        return await eventually(lambda: volumes("--orphaned", *flags), until, timeout=90)

    async def wait_for_phase(phase, *names):
        for name in names:
            key = Key("shop", name)
            await eventually(
                lambda key=key: client.get(Runtime, key), lambda it: it.status.phase == phase, timeout=90
            )

    # Before volumectl is installed: a set comes and goes, beside a claim that only looks like its own.
    await add(client, named("v1", "Namespace", "shop"))
    early = await add_set(client, "shop", "early", 1)
    await bound_claim(client, "shop", "data-export-7")
    await eventually(lambda: client.get(PersistentVolumeClaim, Key("shop", "data-early-0")))
    await client.delete(early)
    found = await orphans(until=lambda it: it.rows)
    assert (states(found), found.total[:3]) == ({"pvc/data-early-0": "SetDeleted"}, ["at", "least", "1.0Gi"])
    assert "no CRD localdisks.volumectl.io" in found.err and f"no CRD {RUNTIMES}" in found.err

    await install_operator(control_plane, build_manager())
    policy = {"podSelector": {}, "labels": ["team"]}
    await add(client, named(API, "MetadataPolicy", "trace", spec=policy))
    flags = f"--kubeconfig={control_plane.kubeconfig}", "--controllers=node-collector,meta-manager"
    async with build_manager(*flags):
        db, gone = await add_set(client, "shop", "db", 3, first=1), await add_set(client, "shop", "a-b", 2)
        await bound_claim(client, "shop", "data-db-9")
        await bound_claim(client, "shop", "data-db-01")
        other = await create(client, pod("shop", "other", "data-db-9"))
        left = ["data-db-2", "data-db-3", "data-a-b-0", "data-a-b-1", "data-db-9"]
        await wait_for_phase("InUse", *left)
        await eventually(lambda: client.list(PersistentVolume, labels="team"), lambda it: len(it) == 5)
        await client.patch(db, {"spec": {"replicas": 1}})
        await client.delete(gone)
        await client.delete(other)
        await wait_for_phase("Available", *left)
        taken = await add_set(client, "shop", "taken", 1)
        await wait_for_phase("InUse", "data-taken-0")
        await client.delete(taken)
        await wait_for_phase("Available", "data-taken-0")
    # A Job has taken that one over, and is between two runs.
    job = {"apiVersion": "batch/v1", "kind": "Job", "name": "nightly", "readOnly": False, "pods": 1}
    await client.patch_status(
        await client.get(Runtime, Key("shop", "data-taken-0")), {"lastWorkloads": [job]}
    )
    await client.delete(await client.get(PersistentVolumeClaim, Key("shop", "data-a-b-1")))
    # With the manager down, only the pod itself tells of this use.
    await create(client, pod("shop", "rescue", "data-db-3"))
    assert (await volumes("-nshop")).rows["data-db-2"][-2] == "last:sts/db"

    long_ago = {"lastPhaseTransitionTime": LONG_AGO}
    former = {"namespace": "gone", "name": "index", "uid": "1"}
    of_disk = volume("of-disk", "4Gi", claimRef=former, **on_device("/dev/sdb"))
    of_disk["metadata"]["annotations"] = {"volumectl.io/local-disk": "with-volume"}
    failing = volume("failing", claimRef=former, persistentVolumeReclaimPolicy="Delete")
    for fields in (volume("young"), volume("spare", "2Gi"), of_disk, failing):
        await create(client, fields)
    spare = await eventually(
        lambda: client.get(PersistentVolume, Key("", "spare")), lambda it: it.status.phase == "Available"
    )
    await client.patch_status(spare, long_ago)
    user = former | {"labels": {"team": "search"}, "releasedAt": LONG_AGO}
    released = {"claimState": "Released", "holder": {"name": "fast", "uid": "2"}, "lastUser": user}
    await add_disk(client, "with-volume", "/dev/sdb", **released)
    await add_disk(client, "alone", "/dev/sdc", **released, health="Failed")
    await add_disk(client, "system", "/dev/sda")

    claims = {"pvc/data-a-b-0": "SetDeleted", "pvc/data-db-2": "ScaledDown", "pvc/data-early-0": "SetDeleted"}
    others = {
        "pv/spare": "Unbound",
        "pv/shop-a-b-1": "Released",
        "pv/of-disk": "Released",
        "pv/failing": "Failed",
        "ld/alone": "Released",
    }
    found = await orphans(until=lambda it: states(it) == claims | others)
    assert (found.err, found.total) == ("", ["15Gi", "in", "8", "orphans"])
    assert found.rows["pv/shop-a-b-1"][3:] == ["shop", "data-a-b-1", "sts/a-b", "team=sales"]
    assert found.rows["pvc/data-a-b-0"][3:] == ["shop", "data-a-b-0", "sts/a-b", "app=a-b,team=sales"]
    assert found.rows["ld/alone"][1:] == ["4.0Gi", "30d", "gone", "index", "-", "team=search"]
    assert (await orphans("-owide")).rows["pv/of-disk"][6:11] == [
        "n1",
        "-",
        "Retain",
        "of-disk",
        "with-volume",
    ]
    for flags, names in {
        "-n gone --sort-by=name": "ld/alone pv/failing pv/of-disk",
        "-l team=search": "ld/alone",
        "--node=n1 --sort-by=age": "pv/of-disk ld/alone",
        "--unused=4w --sort-by=size": "pv/spare ld/alone",
    }.items():
        assert list((await orphans(*flags.split())).rows) == names.split()
    assert "pv/young" in (await orphans("--unused")).rows
    assert "Total" not in (await orphans("--no-headers")).out
    listing = json.loads((await orphans("-ojson")).out)
    assert yaml.safe_load((await orphans("-oyaml")).out) == listing
    assert (listing["totalBytes"], listing["missing"]) == (15 * GiB, [])
    [item] = [each for each in listing["items"] if each["name"] == "data-db-2"]
    assert (item["workload"], item["volume"]) == ({"kind": "StatefulSet", "name": "db"}, "shop-db-2")
    assert (await orphans("-w")).status == 2

    tenant = await as_user(control_plane, client, "shop", "tenant", "*")
    found = await orphans(tenant, until=lambda it: states(it) == claims)
    for words in ("no volume is shown", "no disk is shown", "only those in the namespace shop"):
        assert words in found.err
    # Without the sets, every claim would look left.
    viewer = await as_user(control_plane, client, "shop", "viewer", "persistentvolumeclaims", "pods")
    found = await orphans(viewer, until=lambda it: it.status == 0)
    assert found.rows == {} and "you may not list statefulsets.apps" in found.err
    nothing = await orphans(viewer, "-n", "default")
    assert (nothing.status, nothing.err.count("\n")) == (1, 1)


async def test_a_failed_resize_or_a_dead_disk_shows_beside_the_phase(control_plane, client, volumes):
    await install_operator(control_plane, build_manager())
    await add(client, named("v1", "Namespace", "sick"))
    nodes = {name: named("v1", "Node", name) for name in ("n2", "n3")}
    for name, fields in nodes.items():
        fields["metadata"]["labels"] = {"kubernetes.io/hostname": name}
        nodes[name] = await add(client, fields)
    places = {"pulled": ("sdb", "n2"), "elsewhere": ("sdb", "n3"), "replaced": ("sdc", "n2")}
    for name, (device, node) in places.items():
        await bound_claim(client, "sick", name, **on_device(f"/dev/{device}", node))
    published = await bound_claim(client, "sick", "published")
    pulled = await add_disk(client, "pulled", "/dev/sdb", "n2", state="Inactive")
    await add_disk(client, "sound", "/dev/sdb", "n3")
    await add_disk(client, "old", "/dev/sdc", "n2", state="Inactive")
    await add_disk(client, "new", "/dev/sdc", "n2")
    await add_disk(client, "bad", "/dev/sdd", "n2", readError="I/O error", volumeName="sick-published")
    failure = {"type": "NodeResizeError", "status": "True", "message": "no room"}
    await client.patch_status(published, {"conditions": [failure]})

    assert states(await volumes("-nsick")) == {
        "elsewhere": "Unknown",
        "published": "Unknown,DiskFailed,ResizeFailed",
        "pulled": "Unknown,DiskMissing",
        "replaced": "Unknown",
    }
    status = json.loads((await volumes("-nsick", "-ojson")).out)["items"][1]["status"]
    assert [each["message"] for each in status["problems"]] == [
        "LocalDisk bad: it cannot be read: I/O error",
        "no room",
    ]
    tenant = await as_user(control_plane, client, "sick", "tenant", "*")
    found = await eventually(lambda: volumes(tenant), lambda it: it.status == 0)
    assert states(found)["published"] == "Unknown,ResizeFailed"
    assert "you may not list localdisks.volumectl.io, so a dead disk does not show" in found.err

    command = ["-m", "volumectl", "volumes", "-w", "-nsick", f"--kubeconfig={control_plane.kubeconfig}"]
    async with process(sys.executable, *command) as table:
        await table.prints("pulled +Unknown,DiskMissing")
        await client.patch_status(pulled, {"state": "Active"})
        await table.prints("pulled +Unknown ")
        await client.delete(nodes["n3"])
        await table.prints("elsewhere +Unknown,DiskMissing")


async def test_under_an_earlier_crd_an_idle_claim_still_becomes_available(control_plane, client):
    await install_operator(control_plane, build_manager())
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/lastWorkloads"
    removal = json.dumps([{"op": "remove", "path": field}])
    await control_plane.kubectl("patch", "crd", RUNTIMES, "--type=json", f"--patch={removal}")
    await add(client, named("v1", "Namespace", "early"))
    data = await bound_claim(client, "early", "data")
    app = await create(client, pod("early", "app", "data"))
    flags = f"--kubeconfig={control_plane.kubeconfig}", "--controllers=node-collector", "--namespace=early"
    async with build_manager(*flags):
        await eventually(lambda: client.get(Runtime, data.key), lambda it: it.status.phase == "InUse")
        await client.delete(app)
        idle = await eventually(
            lambda: client.get(Runtime, data.key), lambda it: it.status.phase == "Available"
        )
    assert (idle.status.workloads, idle.status.last_workloads) == ([], [])
