"""The base and its components, on a real API server."""

import copy
import json
import re

import pytest

from tests.manifests.support import MANIFESTS, NAMESPACE, manager_container, named, render, render_with
from tests.support.docs import ROOT
from volumectl.cli._manager import build_manager
from volumectl.testing import ControlPlaneError

COMPONENTS = sorted(path.parent.name for path in MANIFESTS.glob("components/*/kustomization.yaml"))


@pytest.fixture
async def base(control_plane):
    return await render(control_plane, MANIFESTS)


def selects(selector, labels):
    return selector.items() <= labels.items()


async def test_the_pod_passes_the_restricted_level_that_its_namespace_enforces(control_plane, base):
    await control_plane.kubectl("apply", "-k", MANIFESTS, "--warnings-as-errors")
    template = named(base, "Deployment", "volumectl-manager")["spec"]["template"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": template["spec"]}
    create = ["create", "-n", NAMESPACE, "--dry-run=server", "-f-"]
    await control_plane.kubectl(*create, input=json.dumps(pod))

    lax = copy.deepcopy(pod)
    del lax["spec"]["securityContext"]["seccompProfile"]
    with pytest.raises(ControlPlaneError, match='violates PodSecurity "restricted'):
        await control_plane.kubectl(*create, input=json.dumps(lax))


async def test_applying_twice_changes_nothing(control_plane):
    read = ["get", "-k", MANIFESTS, "-o", "jsonpath={.items[*].metadata.generation}"]
    await control_plane.kubectl("apply", "-k", MANIFESTS)
    before = await control_plane.kubectl(*read)
    await control_plane.kubectl("apply", "-k", MANIFESTS)
    assert await control_plane.kubectl(*read) == before != ""


async def test_a_change_of_controllers_keeps_the_lease(base):
    _, *flags = manager_container(named(base, "Deployment", "volumectl-manager"))["args"]
    changes = [[], ["--controllers=*,-smb"], ["--namespace=shop"]]
    assert {build_manager(*flags, *change).internal.plan().lease_name for change in changes} == {"volumectl"}


@pytest.mark.parametrize("components", [*([name] for name in COMPONENTS), COMPONENTS], ids="+".join)
async def test_components_apply_with_flags_that_the_manager_takes(control_plane, tmp_path, components):
    items = await render_with(control_plane, tmp_path, components)
    command, *flags = manager_container(named(items, "Deployment", "volumectl-manager"))["args"]
    assert command == "manager"
    assert build_manager(*flags).internal.settings.leader_elect

    await control_plane.kubectl("apply", "-f", MANIFESTS / "namespace.yaml")
    known = [each for each in items if not each["apiVersion"].startswith("monitoring.coreos.com/")]
    listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": known})
    await control_plane.kubectl("apply", "--dry-run=server", "-f-", input=listing)


async def test_selectors_find_the_manager_and_no_other_pod(control_plane, tmp_path):
    items = await render_with(control_plane, tmp_path, COMPONENTS)
    service = named(items, "Service", "volumectl-metrics")
    budget = named(items, "PodDisruptionBudget", "volumectl-manager")
    deployment = named(items, "Deployment", "volumectl-manager")
    workloads = [each for each in items if "template" in each.get("spec", {})]
    for selector in (
        service["spec"]["selector"],
        *(each["spec"]["selector"]["matchLabels"] for each in (budget, deployment)),
    ):
        found = [it for it in workloads if selects(selector, it["spec"]["template"]["metadata"]["labels"])]
        assert found == [deployment]

    monitor, [port] = named(items, "ServiceMonitor", "volumectl")["spec"], service["spec"]["ports"]
    assert selects(monitor["selector"]["matchLabels"], service["metadata"]["labels"])
    assert service["metadata"]["labels"][monitor["jobLabel"]] == "volumectl"
    assert [each["port"] for each in monitor["endpoints"]] == [port["name"]]
    container = manager_container(deployment)
    ports = {each["name"]: each["containerPort"] for each in container["ports"]}
    assert f"--metrics-bind-address=:{ports[port['targetPort']]}" in container["args"]


def test_the_manual_lists_every_component():
    page = (ROOT / "docs/install.md").read_text()
    assert [name for name in COMPONENTS if f"\n| `{name}` |" not in page] == []


def test_the_manual_lists_every_flag():
    documented = re.findall(r"^\| `(--[-a-z]+)` \|", (ROOT / "docs/operations.md").read_text(), re.M)
    flags = re.findall(r"\[(--[-a-z]+)", build_manager().flags.format_usage())
    assert sorted(documented) == sorted(flags)
