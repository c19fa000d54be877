import subprocess
import sys

import pytest

from tests.support.objects import config_map
from tests.support.widgets import ConfigMap
from volumectl import ApiError, CustomResource, Forbidden, Key, Manager, NotFound
from volumectl.api.views import Node
from volumectl.testing import _operator, eventually, install_operator


@pytest.mark.looptime
async def test_eventually_shows_the_last_value_or_error():
    values = iter(range(10**6))
    assert await eventually(lambda: next(values), lambda value: value > 2) == 3
    with pytest.raises(AssertionError, match=r"after 5 s: the last value was \['stuck'\]"):
        await eventually(lambda: ["stuck"], lambda value: not value, timeout=5)

    async def missing():
        raise NotFound("no such pod")

    with pytest.raises(AssertionError, match="no such pod"):
        await eventually(missing)
    with pytest.raises(ZeroDivisionError):
        await eventually(lambda: 1 / 0)


async def test_a_running_manager_has_only_the_rights_that_it_declares(run_manager, kube_namespace):
    manager = Manager("reader")
    manager.informer(ConfigMap)
    async with run_manager(manager):
        with pytest.raises(Forbidden):
            await manager.client.create(config_map(kube_namespace, "a"))


def test_the_plugin_loads_nothing_until_it_is_used(tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys\n"
        "def test_plain(pytestconfig):\n"
        "    assert pytestconfig.pluginmanager.has_plugin('volumectl')\n"
        "    assert not {'volumectl.api', 'aiohttp', 'msgspec', 'rattler', 'rich'} & set(sys.modules)\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert "1 passed" in done.stdout, done.stdout


async def test_a_missing_permission_fails_the_test_and_an_unwatched_child_is_logged(
    run_manager, kube_client, kube_namespace, caplog
):
    manager = Manager("forgetful", namespaces=[kube_namespace])
    parents, children = (manager.informer(ConfigMap, labels=each) for each in ("parent", "child"))

    @manager.controller(parents, owns=[children])
    async def reconcile(key):
        await manager.client.apply(config_map(kube_namespace, "unlabelled"), owner=parents.lister.get(key))
        await manager.client.get(Node, Key("", "any"))

    await kube_client.create(config_map(kube_namespace, "a", {"parent": ""}))
    with pytest.raises(AssertionError, match='reconcile cannot get resource "nodes": add a Permission'):
        async with run_manager(manager):
            await eventually(lambda: caplog.text.count("add a Permission") > 1)
            with pytest.raises(ApiError, match='unknown field "binary_data"'):
                await manager.client.patch(config_map(kube_namespace, "a"), {"binary_data": {}})
    assert caplog.text.count("changes to it go unseen") == 1


async def test_a_failed_test_shows_the_last_failure_of_a_pass(
    run_manager, kube_client, kube_namespace, caplog
):
    manager = Manager("clumsy", namespaces=[kube_namespace])

    @manager.controller(manager.informer(ConfigMap, labels="parent"))
    async def reconcile(key):
        raise OSError("the disk is full")

    await kube_client.create(config_map(kube_namespace, "a", {"parent": ""}))
    with pytest.raises(AssertionError) as raised:
        async with run_manager(manager):
            await eventually(lambda: "will be retried" in caplog.text)
            await eventually(lambda: False, timeout=0.1)
    assert raised.value.__notes__ == [
        f"the controller reconcile last failed on {kube_namespace}/a: OSError: the disk is full"
    ]


async def test_installing_again_puts_back_a_crd_that_was_changed(control_plane, kube_client):
    class Gadget(CustomResource, api_version="kit.example.com/v1"):
        spec: dict[str, str] = {}

    manager, key = Manager("gadgets"), Key("", "gadgets.kit.example.com")
    manager.informer(Gadget)
    await install_operator(control_plane, manager)
    kind = await kube_client.discover("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    installed = await kube_client.get(kind, key)
    assert await _operator._is_installed(kube_client, Gadget.crd())

    schema = "/spec/versions/0/schema/openAPIV3Schema"
    await kube_client.patch(installed, [{"op": "remove", "path": f"{schema}/properties/spec"}])
    await install_operator(control_plane, manager)
    assert (await kube_client.get(kind, key))["spec"] == installed["spec"]
