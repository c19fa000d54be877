"""What `--print-crds` and `--print-rbac` give, and managers that run with no more than that."""

import contextlib
import os
import sys
from pathlib import Path

import pytest
import yaml

from tests.manifests.support import (
    MANIFESTS,
    NAMESPACE,
    as_deployed,
    blocks_for,
    load,
    make_checkout,
    named,
    ready,
    render,
)
from tests.support.docs import ROOT
from tests.support.managers import manager_process, process
from tests.support.objects import claim, create, get_or_none, pod_spec
from volumectl import Key, Unstructured
from volumectl.cli._manager import build_manager
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.testing import eventually

VOLUMECTL, EXPOSE = ("-m", "volumectl", "manager"), (ROOT / "examples/expose.py",)


@pytest.fixture
def printed(tmp_path):
    async def run(*argv):
        no_cluster = {"HOME": str(tmp_path), "KUBECONFIG": str(tmp_path / "missing")}
        async with process(sys.executable, *argv, env=no_cluster) as program:
            assert await program.wait() == 0
        return program.output

    return run


async def test_the_printed_manifests_are_the_committed_ones_and_apply(control_plane, printed):
    account = f"--service-account={NAMESPACE}/volumectl-manager"
    text = await printed(*VOLUMECTL, "--leader-elect", "--print-crds", "--print-rbac", account)
    committed = [each for name in ("crds", "rbac") for each in await render(control_plane, MANIFESTS / name)]

    def in_order(items):
        return sorted(items, key=lambda each: (each["kind"], each["metadata"]["name"]))

    assert in_order(yaml.safe_load_all(text)) == in_order(committed)
    await control_plane.kubectl("apply", "-f", MANIFESTS / "namespace.yaml")
    await control_plane.kubectl("apply", "--dry-run=server", "-f-", input=text)


async def test_an_operator_works_with_its_printed_rights_and_not_with_a_verb_less(
    control_plane, kube_client, kube_namespace, printed
):
    text = await printed(*EXPOSE, "--print-crds", "--print-rbac")
    weakened = list(yaml.safe_load_all(text))
    [rule] = [
        rule for each in weakened for rule in each.get("rules", []) if rule["resources"] == ["services"]
    ]
    rule["verbs"].remove("create")
    await control_plane.kubectl("apply", "-f-", input=yaml.safe_dump_all(weakened))
    token = await control_plane.kubectl("create", "token", "expose")
    labels = {"example.com/expose": "true"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec()}
    app = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": kube_namespace, "name": "web", "labels": labels},
        "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": template},
    }
    await create(kube_client, app)

    def service():
        return get_or_none(kube_client, Unstructured.of("v1", "Service"), Key(kube_namespace, "web"))

    async with manager_process(control_plane.write_kubeconfig(token=token.strip()), program=EXPOSE) as expose:
        await expose.prints(r"reconcile failed.* forbidden")
        assert await service() is None
        await control_plane.kubectl("apply", "-f-", input=text)
        await eventually(service, timeout=90)


async def test_with_namespaces_a_namespaced_kind_is_granted_by_roles_alone(control_plane):
    listing = await control_plane.kubectl("api-resources", "--namespaced=false", "-o", "name")
    crds = [load(path)[0] for path in MANIFESTS.glob("crds/*.yaml") if path.name != "kustomization.yaml"]
    cluster_scoped = {
        *listing.split(),
        *(c["metadata"]["name"] for c in crds if c["spec"]["scope"] == "Cluster"),
    }
    places = set()
    for role in build_manager("--namespace=a", "--namespace=b", "--collect-usage").rbac():
        for rule in role.get("rules", []):
            resource = f"{rule['resources'][0].partition('/')[0]}.{rule['apiGroups'][0]}".rstrip(".")
            assert (role["kind"] == "ClusterRole") == (resource in cluster_scoped), (role["kind"], rule)
            places.add(role["metadata"].get("namespace"))
    assert places == {"a", "b", None}


def test_each_set_of_namespaces_has_its_own_lease_by_default():
    def lease(*namespaces):
        return build_manager(*(f"--namespace={each}" for each in namespaces)).internal.plan().lease_name

    assert len({lease(), lease("a"), lease("b"), lease("a", "b")}) == 4
    assert lease("a", "b") == lease("b", "a")


async def test_two_managers_split_a_cluster_as_the_manual_says(control_plane, kube_client, tmp_path):
    [overlay], [script] = (blocks_for(__file__, "docs/install.md", each) for each in ("yaml", "sh"))
    path = [control_plane.binary("kubectl").parent, Path(sys.executable).parent, os.environ["PATH"]]
    env = {"PATH": os.pathsep.join(map(str, path)), "KUBECONFIG": control_plane.kubeconfig, "HOME": tmp_path}
    for name in ("shop", "lab", "nobody"):
        await control_plane.kubectl("create", "namespace", name)
        await create(kube_client, claim(name, "data"))

    async def install(name):
        folder = make_checkout(tmp_path / name, overlay.replace("shop", name)).parent
        async with process("sh", "-ec", script.replace("shop", name), cwd=folder.parent, env=env) as shell:
            assert await shell.wait() == 0
        return named(await render(control_plane, folder), "Deployment", f"volumectl-manager-{name}")

    async def may_list_claims(account, namespace):
        attributes = {"namespace": namespace, "resource": "persistentvolumeclaims", "verb": "list"}
        spec = {"user": f"system:serviceaccount:{NAMESPACE}:{account}", "resourceAttributes": attributes}
        review = Unstructured.of("authorization.k8s.io/v1", "SubjectAccessReview")(spec=spec)
        return (await kube_client.create(review))["status"]["allowed"]

    deployments = {name: await install(name) for name in ("shop", "lab")}
    async with contextlib.AsyncExitStack() as stack:
        for name, deployment in deployments.items():
            manager = await stack.enter_async_context(await as_deployed(control_plane, deployment))
            await manager.prints(rf"leading, .* Lease {NAMESPACE}/volumectl-{name}\n")
            await ready(manager)
            await eventually(lambda name=name: kube_client.get(Runtime, Key(name, "data")))
            account = deployment["spec"]["template"]["spec"]["serviceAccountName"]
            assert [it for it in ("shop", "lab", "nobody", "") if await may_list_claims(account, it)] == [
                name
            ]
            assert "forbidden" not in manager.output
        assert await get_or_none(kube_client, Runtime, Key("nobody", "data")) is None

    selectors = [each["spec"]["selector"]["matchLabels"] for each in deployments.values()]
    assert selectors[0] != selectors[1]
