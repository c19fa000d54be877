"""Rights that are narrowed to a namespace or to names."""

import pytest

from tests.support.objects import config_map
from tests.support.widgets import ConfigMap
from volumectl import Client, Forbidden, Key, Manager, NotFound, Permission
from volumectl.api.views import Node
from volumectl.testing import install_operator


async def test_a_right_holds_only_in_its_namespace_and_for_its_names(control_plane, kube_namespace):
    manager, vault = Manager("narrow", namespaces=[kube_namespace]), f"{kube_namespace}-vault"
    permissions = [
        Permission(ConfigMap, "create", "patch", namespace=vault, resource_names=["b", "a"]),
        Permission(ConfigMap, "get", namespace=vault, resource_names=["c"]),
    ]

    @manager.controller(manager.informer(Node), permissions=permissions)
    async def reconcile(key): ...

    async with Client(kubeconfig=await install_operator(control_plane, manager)) as client:
        await client.apply(config_map(vault, "a"))
        with pytest.raises(NotFound):
            await client.get(ConfigMap, Key(vault, "c"))
        with pytest.raises(Forbidden):
            await client.get(ConfigMap, Key(vault, "a"))
        for elsewhere in (config_map(vault, "c"), config_map(kube_namespace, "a")):
            with pytest.raises(Forbidden):
                await client.apply(elsewhere)


@pytest.mark.parametrize(
    ("kind", "verb", "keywords", "complaint"),
    [
        (Node, "get", {"namespace": "a"}, "in no namespace"),
        (ConfigMap, "get", {"namespace": ""}, "not the name of a namespace"),
        (ConfigMap, "get", {"resource_names": []}, "one or more names"),
        (ConfigMap, "get", {"resource_names": "key"}, "one or more names"),
        (ConfigMap, "get", {"resource_names": ["*"]}, "no wildcard"),
        (ConfigMap, "create", {"resource_names": ["a"]}, "cannot limit create"),
        (ConfigMap, "deletecollection", {"resource_names": ["a"]}, "cannot limit deletecollection"),
    ],
)
def test_a_right_that_would_not_mean_what_it_says_is_refused(kind, verb, keywords, complaint):
    with pytest.raises(ValueError, match=complaint):
        Permission(kind, verb, **keywords)
