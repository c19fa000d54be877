"""The Helm chart: what it renders, and the commands of docs/install.md on a real API server."""

import configparser
import contextlib
import json
import os
import re
import subprocess

import pytest
import yaml

from tests.manifests.support import (
    CHART,
    MANIFESTS,
    NAMESPACE,
    blocks_for,
    make_checkout,
    manager_container,
    named,
    render,
)
from tests.support.docs import ROOT, blocks
from tests.support.helm import VERSIONS, helm_program
from tests.support.objects import bound_claim
from volumectl import Client, Key
from volumectl.cli._manager import CONTROLLERS, build_manager
from volumectl.testing import ControlPlaneError, eventually

[VALUES] = blocks_for(__file__, "docs/install.md", "yaml")
INSTALL, MOVE, UNINSTALL = blocks_for(__file__, "docs/install.md", "sh")
OVERLAY = next(each for each in blocks("docs/install.md", "yaml") if "# site/kustomization.yaml" in each)
DEFAULTS = yaml.safe_load((CHART / "values.yaml").read_text())
ON = {"enabled": True}
SWITCHES = {
    "share-keys": {"shareKeys": True},
    "usage": {"usage": ON},
    "disk-agent": {"diskAgent": ON},
    "monitoring": {"monitoring": ON},
}
RBAC = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")


class Refused(Exception):
    pass


def run(argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, timeout=200, **options)
    if done.returncode:
        raise Refused(done.stderr)
    return done.stdout


def template(values, namespace=NAMESPACE):
    argv = [helm_program(), "template", "any", CHART, f"--namespace={namespace}", "--values=-"]
    return list(filter(None, yaml.load_all(run(argv, input=json.dumps(values)), yaml.CSafeLoader)))


def by_name(items):
    found = {(each["kind"], each["metadata"]["name"]): each for each in items}
    assert len(found) == len(items)
    return found


def pod_spec(items, kind, name):
    return named(items, kind, name)["spec"]["template"]["spec"]


class Site:
    """An admin's checkout, with the manual's values and overlay, and a shell that has Helm."""

    def __init__(self, plane, folder, major):
        self.folder = folder
        self.overlay = make_checkout(folder, OVERLAY)
        (folder / "site/values.yaml").write_text(VALUES)
        programs = [helm_program(major).parent, plane.binary("kubectl").parent, *os.defpath.split(":")]
        self._environment = {
            "PATH": ":".join(map(str, programs)),
            "HOME": str(folder),
            "KUBECONFIG": str(plane.kubeconfig),
        }

    def run(self, script, *flags):
        return run(["sh", "-ec", " ".join([script.strip(), *flags])], cwd=self.folder, env=self._environment)

    def add_field_to_a_crd(self):
        """As a later version would."""
        path = self.folder / "manifests/chart/files/crds/smbs.yaml"
        crd = yaml.safe_load(path.read_text())
        spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        spec["properties"]["novelty"] = {"type": "string"}
        path.write_text(yaml.safe_dump(crd))


@pytest.fixture
async def site(major, control_plane, tmp_path):
    yield (site := Site(control_plane, tmp_path, major))
    site.run(UNINSTALL, "--ignore-not-found")
    await control_plane.kubectl("delete", "--ignore-not-found", "-k", MANIFESTS / "crds")


@pytest.mark.parametrize("components", [[], list(SWITCHES)], ids=["plain", "all"])
async def test_the_chart_renders_what_the_kustomization_does(control_plane, tmp_path, components):
    assert set(SWITCHES) == {path.name for path in MANIFESTS.glob("components/*")}
    base = os.path.relpath(MANIFESTS, tmp_path)
    overlay = {
        "resources": [base],
        "components": [f"{base}/components/{name}" for name in components],
        "images": [{"name": "volumectl", "newTag": "7"}],
    }
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    wanted = by_name(await render(control_plane, tmp_path))
    del wanted["Namespace", NAMESPACE]

    items = template(
        {"image": {"tag": "7"}} | {key: it for name in components for key, it in SWITCHES[name].items()}
    )
    for crd in (each for each in items if each["kind"] == "CustomResourceDefinition"):
        assert crd["metadata"].pop("annotations") == {"helm.sh/resource-policy": "keep"}
    assert by_name(items) == wanted


@pytest.mark.parametrize("only", [name for name in CONTROLLERS if name != "disk-agent"])
def test_the_roles_are_just_those_that_the_flags_need_in_any_namespace(only):
    values = {
        "controllers": {name: name == only for name in DEFAULTS["controllers"]},
        "usage": {"enabled": only == "node-collector"},
        "shareKeys": only == "pvc-populator",
    }
    # A name that YAML would take for a number.
    items = template(values, namespace="123")
    _, *flags = manager_container(named(items, "Deployment", "volumectl-manager"))["args"]
    needed = by_name(build_manager(*flags).rbac(service_account=Key("123", "volumectl-manager")))
    assert ("ClusterRole", f"volumectl-{only}") in needed
    assert by_name([each for each in items if each["kind"] in RBAC]) == needed


def test_each_value_reaches_its_place():
    digest = f"2@sha256:{'0' * 64}"
    placement = {"nodeSelector": {"pool": "a"}, "tolerations": [{"key": "storage", "operator": "Exists"}]}
    values = placement | {
        "image": {"repository": "localhost:5000/a/b", "tag": digest, "pullPolicy": "Always"},
        "imagePullSecrets": [{"name": "registry"}],
        "replicas": 3,
        "resources": {"requests": {"cpu": 1}, "limits": {"memory": None}},
        "extraArgs": ["--log-format=json"],
        "smb": {"image": {"repository": "samba", "tag": "4"}},
        "diskAgent": {
            "enabled": True,
            "include": ["/dev/nvme*", "/dev/disk/by-path/pci-0000:00: #1"],
            "resources": {"limits": {"memory": "1Gi"}},
            "nodeSelector": {"disks": "true"},
            "tolerations": [],
            "extraArgs": ["--log-level=debug"],
        },
        "monitoring": {"enabled": True, "labels": {"release": "stack"}},
    }
    items = template(values, namespace="storage")
    assert {each["metadata"].get("namespace") for each in items} == {None, "storage"}
    assert NAMESPACE not in json.dumps(items)
    assert named(items, "Deployment", "volumectl-manager")["spec"]["replicas"] == 3
    pods = (
        pod_spec(items, "Deployment", "volumectl-manager"),
        pod_spec(items, "DaemonSet", "volumectl-disk-agent"),
    )
    for pod in pods:
        [container] = pod["containers"]
        assert (container["image"], container["imagePullPolicy"]) == (
            f"localhost:5000/a/b:{digest}",
            "Always",
        )
        assert pod["imagePullSecrets"] == [{"name": "registry"}]
    linux = {"kubernetes.io/os": "linux"}
    assert [pod["nodeSelector"] for pod in pods] == [linux | {"pool": "a"}, linux | {"disks": "true"}]
    assert [pod.get("tolerations") for pod in pods] == [placement["tolerations"], None]
    manager, agent = (pod["containers"][0] for pod in pods)
    assert manager["resources"] == {"requests": {"cpu": 1, "memory": "140Mi"}, "limits": {}}
    assert agent["resources"]["limits"] == {"memory": "1Gi"}
    assert manager["args"][-2:] == ["--smb-image=samba:4", "--log-format=json"]
    included = [f"--disk-include={each}" for each in values["diskAgent"]["include"]]
    assert agent["args"][-3:] == [*included, "--log-level=debug"]
    selected = [each for each in items if each["apiVersion"].startswith("monitoring.coreos.com/")]
    assert {each["metadata"]["labels"]["release"] for each in selected} == {"stack"}


def test_a_typo_is_refused_at_every_depth():
    def misspelled(values, path):
        nested = {
            name: misspelled(value, f"{path}-{name}")
            for name, value in values.items()
            if isinstance(value, dict) and name not in ("nodeSelector", "labels")
        }
        return nested | {path: True}

    values = misspelled(DEFAULTS, "typo")
    with pytest.raises(Refused) as refusal:
        template(values)
    typos = re.findall(r"typo[-\w]*", json.dumps(values))
    assert "typo-diskAgent-resources-limits" in typos
    assert set(re.findall(r"typo[-\w]*", str(refusal.value))) == set(typos)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"controllers": {"smb": "false"}}, "/controllers/smb"),
        ({"controllers": {"smb": None}}, "smb"),
        ({"image": {"tag": 1.10}}, "/image/tag"),
        ({"image": {"repository": "example.com/volumectl:0.1.0"}}, "/image/repository"),
        ({"resources": {"limits": {"memory": "1GB"}}}, "/resources/limits/memory"),
        ({"diskAgent": {"include": "/dev/sdb"}}, "/diskAgent/include"),
        ({"controllers": dict.fromkeys(DEFAULTS["controllers"], False)}, "every controller is off"),
        ({"controllers": {"node-collector": False}, "usage": {"enabled": True}}, "needs controllers.node-c"),
        ({"smb": {"image": {"tag": "4"}}}, "needs smb.image.repository"),
        ({"extraArgs": ["--leader-elect=false"]}, "always elect a leader"),
        ({"extraArgs": ["--collect-usage"]}, "set `usage.enabled`"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(values, cause):
    with pytest.raises(Refused, match=cause):
        template(values)


def test_the_chart_has_the_packages_version_and_the_manual_has_every_value():
    package = configparser.ConfigParser()
    package.read(ROOT / "setup.cfg")
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == package["metadata"]["version"]

    def names(values, prefix=""):
        for name, value in values.items():
            if name in ("image", "usage", "smb", "diskAgent", "monitoring"):
                yield from names(value, f"{prefix}{name}.")
            else:
                yield prefix + name

    table = (ROOT / "docs/install.md").read_text().partition("### Values")[2].partition("###")[0]
    documented = re.findall(r"`([\w.]+)`", " ".join(re.findall(r"^\|([^|]*)", table, re.M)))
    assert sorted(documented) == sorted(names(DEFAULTS))


async def identities(plane, kinds, *flags):
    found = json.loads(await plane.kubectl("get", kinds, *flags, "--output=json"))["items"]
    assert not [each for each in found if "deletionTimestamp" in each["metadata"]]
    return {f"{each['kind']}/{each['metadata']['name']}": each["metadata"]["uid"] for each in found}


async def software(plane):
    kinds = "deployments,daemonsets,services,pdb,sa,roles,rolebindings,clusterroles,clusterrolebindings"
    found = await identities(plane, kinds, f"--namespace={NAMESPACE}")
    return {name: uid for name, uid in found.items() if "volumectl" in name}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("major", ["4"])
async def test_an_upgrade_changes_the_crds_and_an_uninstall_keeps_them_and_the_data(control_plane, site):
    plane = control_plane
    assert "rollout status" in site.run(INSTALL)
    assert "ClusterRole/volumectl-smb" in await software(plane)
    spec = {"usersSecret": "users", "shares": [{"name": "files", "claimName": "files"}], "novelty": "new"}
    metadata = {"namespace": NAMESPACE, "name": "share"}
    smb = json.dumps(
        {"apiVersion": "volumectl.io/v1alpha1", "kind": "SMB", "metadata": metadata, "spec": spec}
    )
    with pytest.raises(ControlPlaneError, match=r'unknown field "spec\.novelty"'):
        await plane.kubectl("create", "-f-", input=smb)

    site.add_field_to_a_crd()
    site.run(INSTALL, "--set=controllers.smb=false")
    await eventually(lambda: is_accepted(plane, smb))
    assert "ClusterRole/volumectl-smb" not in await software(plane)

    # In the release's own namespace, which is the worst place.
    async with Client(kubeconfig=plane.kubeconfig) as client:
        await bound_claim(client, NAMESPACE, "data")
    kept = await identities(plane, "crds,namespaces,pv,pvc,smbs", "--all-namespaces")
    site.run(UNINSTALL)
    assert await software(plane) == {}
    assert await identities(plane, "crds,namespaces,pv,pvc,smbs", "--all-namespaces") == kept

    site.run(INSTALL)
    assert await identities(plane, "crds,namespaces,pv,pvc,smbs", "--all-namespaces") == kept


async def is_accepted(plane, manifest):
    """The server takes up a CRD's new schema a moment after it has stored it."""
    with contextlib.suppress(ControlPlaneError):
        return await plane.kubectl("apply", "-f-", input=manifest)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("major", VERSIONS)
async def test_an_installation_by_kustomize_moves_to_the_chart_in_place(control_plane, site):
    async def manager():
        arguments = ["deployment/volumectl-manager", f"--namespace={NAMESPACE}", "--output=json"]
        return json.loads(await plane.kubectl("get", *arguments))["spec"]

    plane = control_plane
    site.run("kubectl apply -k site")
    before, spec = await software(plane) | await identities(plane, "crds"), await manager()
    with pytest.raises(Refused, match="invalid ownership metadata"):
        site.run(INSTALL)
    with pytest.raises(Refused, match="already runs in the namespace volumectl-system"):
        site.run(INSTALL, "--take-ownership --namespace=default")

    site.add_field_to_a_crd()
    assert "WARNING" not in site.run(MOVE)
    assert await software(plane) | await identities(plane, "crds") == before
    assert await manager() == spec
    assert "novelty" in await plane.kubectl("get", "crd/smbs.volumectl.io", "--output=jsonpath={.spec}")

    with pytest.raises(Refused, match=f"kubectl label --overwrite namespace {NAMESPACE}"):
        site.run(INSTALL, "--set=diskAgent.enabled=true")
    # Fields that kubectl set are now Helm's to change, and to remove.
    await plane.kubectl("apply", "-f", MANIFESTS / "components/usage/rbac.yaml")
    notes = site.run(INSTALL, "--set=image.tag=0.2.0,resources.limits.memory=null")
    assert "which your values turn off: volumectl-node-usage." in notes
    await plane.kubectl("delete", "-f", MANIFESTS / "components/usage/rbac.yaml")
    [container] = (await manager())["template"]["spec"]["containers"]
    assert (container["image"], container["resources"].get("limits")) == (
        "registry.example.com/volumectl:0.2.0",
        None,
    )

    site.run(UNINSTALL)
    assert await software(plane) == {}
    assert (await identities(plane, "crds")).items() == {
        each for each in before.items() if each[0].startswith("CustomResourceDefinition/")
    }
