"""The committed CRDs and roles."""

import runpy

import pytest

from tests.manifests.support import CHART, MANIFESTS, load
from volumectl.cli._manager import CONTROLLERS, build_manager

GENERATOR = runpy.run_path(str(MANIFESTS / "generate.py"))


def rules_in(pattern):
    # test_chart.py holds the chart's roles equal to these.
    paths = sorted(path for path in MANIFESTS.glob(pattern) if not path.is_relative_to(CHART))
    rules = [rule for path in paths for each in load(path) for rule in each.get("rules", [])]
    assert rules
    return rules


def test_generated_files_equal_the_code_and_none_is_left_over():
    paths = [*MANIFESTS.rglob("*.yaml"), *MANIFESTS.rglob("*.json")]
    files = {str(path.relative_to(MANIFESTS)): path.read_text() for path in paths}
    on_disk = {
        path: text
        for path, text in files.items()
        if path.startswith(("crds/", "rbac/", "chart/files/")) or text.startswith(GENERATOR["HEADER"])
    }
    assert on_disk == GENERATOR["generated"](), "run `make manifests`, and delete what it no longer writes"


def test_no_role_has_a_wildcard_or_can_raise_its_own_rights():
    for rule in rules_in("**/*.yaml"):
        assert not [word for words in rule.values() for word in words if "*" in word], rule
        assert not {"bind", "escalate", "impersonate"} & set(rule["verbs"]), rule
        assert "rbac.authorization.k8s.io" not in rule["apiGroups"], rule


@pytest.mark.parametrize("resource", ["secrets", "nodes/proxy", "pods/exec", "serviceaccounts/token"])
def test_the_default_roles_do_not_reach(resource):
    assert [rule for rule in rules_in("rbac/*.yaml") if resource in rule["resources"]] == []


@pytest.mark.parametrize("name", [name for name in CONTROLLERS if name != "disk-agent"])
def test_turning_a_controller_off_drops_its_role_and_changes_no_other(name):
    everything, without = build_manager().rbac(), build_manager(f"--controllers=*,-{name}").rbac()
    assert without == [each for each in everything if each["metadata"]["name"] != f"volumectl-{name}"]
    assert [(each["kind"], each["metadata"]["name"]) for each in load(f"rbac/{name}.yaml")] == [
        ("ClusterRole", f"volumectl-{name}"),
        ("ClusterRoleBinding", f"volumectl-{name}"),
    ]
