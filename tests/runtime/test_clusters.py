"""A manager with a second cluster, through examples/replicator.py."""

import json
import runpy

import pytest
import pytest_asyncio

from tests.support.managers import ROOT, metric, settled, writes
from tests.support.objects import events_of, get_or_none, unstructured
from volumectl import Client, ConfigError, Key, Manager, NotSynced, ObjectMeta
from volumectl.api.views import Namespace
from volumectl.testing import ControlPlane, FaultProxy, RunManager, eventually

EXAMPLE = runpy.run_path(ROOT / "examples" / "replicator.py")
Secret = EXAMPLE["Secret"]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def edge_plane():
    async with ControlPlane(controller_manager=False) as plane:
        yield plane


@pytest.fixture
async def edge_client(edge_plane):
    async with Client(kubeconfig=edge_plane.kubeconfig) as client:
        yield client


def replicator(kubeconfig):
    manager = EXAMPLE["make_manager"]()
    edge = manager.cluster("edge", kubeconfig=kubeconfig)
    EXAMPLE["replicate_to"](manager, edge, "edge")
    return manager, edge


async def with_generated_rights(plane, client, server=None):
    """The content of a kubeconfig, as a Secret would hold it."""
    for manifest in replicator(b"unused")[1].rbac():
        await client.apply(unstructured(manifest))
    token = await plane.kubectl("create", "token", "replicator", "-n", "default")
    path = plane.write_kubeconfig(server=server, token=token.strip())
    return (await plane.kubectl("config", "view", "--flatten", f"--kubeconfig={path}")).encode()


async def asking(client, source):
    metadata = ObjectMeta(generate_name="asks-", labels={EXAMPLE["WANTED_FROM"]: source})
    return Key((await client.create(Namespace(metadata=metadata))).key.name, "keys")


async def offer(client, namespace):
    metadata = ObjectMeta(namespace=namespace, name="keys", labels={EXAMPLE["OFFERED"]: ""})
    return await client.create(Secret(metadata=metadata, data={"old": b"\xff1", "new": b"2"}))


async def has(client, key, data):
    await eventually(
        lambda: get_or_none(client, Secret, key), lambda it: (it and it.data) == data, timeout=90
    )


async def test_copies_follow_their_secret_through_an_outage(
    edge_plane, edge_client, kube_client, kube_namespace, run_manager
):
    near, far = await asking(kube_client, kube_namespace), await asking(edge_client, kube_namespace)
    taken = await asking(edge_client, kube_namespace)
    stranger = await edge_client.create(Secret(metadata=ObjectMeta(**taken._asdict())))
    secret = await offer(kube_client, kube_namespace)
    async with FaultProxy(edge_plane.url) as proxy:
        kubeconfig = await with_generated_rights(edge_plane, edge_client, proxy.url)
        async with run_manager(replicator(kubeconfig)[0]) as manager:
            await has(kube_client, near, secret.data)
            await has(edge_client, far, secret.data)
            await eventually(lambda: events_of(kube_client, secret, "CopyRefused"))
            await edge_client.delete(await edge_client.get(Secret, far))
            await has(edge_client, far, secret.data)
            assert metric(manager, "volumectl_informer_objects", informer="edge: secrets (example.com/copy)")

        # Another writer sets the same value, and so owns that key too.
        await kube_client.apply(
            Secret(metadata=ObjectMeta(**near._asdict()), data={"old": secret.data["old"]})
        )
        proxy.refuse()
        await kube_client.update(secret, lambda draft: draft.data.pop("old"))
        async with run_manager(replicator(kubeconfig)[0]) as manager:
            await has(kube_client, near, {"new": b"2"})
            assert {line.partition(":")[0] for line in manager.problems()} == {"edge"}
            with pytest.raises(NotSynced, match="edge: "):
                await manager.wait_for_cache_sync(timeout=0.01)
            proxy.heal()
            await has(edge_client, far, {"new": b"2"})
            await eventually(manager.problems, lambda lines: lines == [])

        await kube_client.delete(secret)
        async with run_manager(replicator(kubeconfig)[0]):
            await has(kube_client, near, None)
            await has(edge_client, far, None)
    assert await edge_client.get(Secret, taken) == stranger


async def test_no_other_manager_takes_a_far_owner_for_gone(
    edge_plane, edge_client, kube_client, kube_namespace, run_manager
):
    far, secret = await asking(edge_client, kube_namespace), await offer(kube_client, kube_namespace)
    kubeconfig = await with_generated_rights(edge_plane, edge_client)
    async with run_manager(replicator(kubeconfig)[0]):
        await has(edge_client, far, secret.data)
    # At the edge, the same operator is at home, and also reaches it as a second cluster.
    async with RunManager(edge_plane)(replicator(kubeconfig)[0]) as manager:
        await manager.wait_for_cache_sync(timeout=60)
        await settled(manager)
        assert writes(manager) == 0
    async with run_manager(replicator(kubeconfig)[0]):
        await kube_client.patch(secret, {"metadata": {"labels": None}})
        await has(edge_client, far, None)


def test_each_cluster_gets_only_its_own_rights():
    def rights(cluster):
        [role] = [
            each for each in cluster.rbac() if each["metadata"]["name"].endswith("edge") and "rules" in each
        ]
        return {rule["resources"][0]: (rule["verbs"], rule.get("resourceNames")) for rule in role["rules"]}

    manager, edge = replicator(b"unused")
    read = ["get", "list", "watch"]
    assert rights(edge) == {
        "namespaces": (read, None),
        "secrets": ([*read, "create", "patch", "delete"], None),
    }
    assert rights(manager) == {
        "events": (["get", "create", "patch"], None),
        "namespaces": (["get"], ["kube-system"]),
        "secrets": (read, None),
    }


async def test_a_cluster_is_never_the_managers_own_by_accident(control_plane):
    manager = Manager("fleet", kubeconfig=control_plane.kubeconfig)
    with pytest.raises(ConfigError, match="needs a kubeconfig"):
        manager.cluster("edge", kubeconfig="")
    manager.cluster("edge", kubeconfig=b"")
    with pytest.raises(ValueError, match="named edge already"):
        manager.cluster("edge", context="other")
    with pytest.raises(ConfigError, match=r"^edge: "):
        await manager.run()


async def test_a_context_alone_is_one_of_the_managers_own_kubeconfig(control_plane, tmp_path, monkeypatch):
    config = json.loads(control_plane.kubeconfig.read_text())
    config["contexts"].append({**config["contexts"][0], "name": "edge"})
    (tmp_path / "config").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "another"))
    manager = Manager("two", kubeconfig=tmp_path / "config")
    edge = manager.cluster("edge", context="edge")
    async with manager:
        assert b"gitVersion" in await edge.client.request("GET", "/version")
