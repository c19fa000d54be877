"""The three ways in which real servers answer a streaming list, and the core of the library on 1.29."""

import asyncio
import contextlib
import logging
import re

import pytest

from tests.faults.harness import new_site, running_operator
from tests.faults.processes import LEASE, holder
from tests.support.etcd import modern_etcd
from tests.support.managers import settled, writes
from tests.support.objects import bound_claim, config_map, create, pod
from volumectl import Client, Conflict, Key, Manager, SharedInformerFactory, Unstructured
from volumectl.controllers import node_collector
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.testing import ControlPlane, FaultProxy, RunManager, eventually

ConfigMap = Unstructured.of("v1", "ConfigMap")
# Nothing else in a cluster lists these by namespace.
PodTemplate = Unstructured.of("v1", "PodTemplate")


async def first_list(plane, caplog):
    """Sync 600 objects. Returns the number of LIST requests that the server saw, and why they were needed."""
    caplog.set_level(logging.DEBUG, "volumectl.informers")
    async with new_site(plane) as site, SharedInformerFactory(site.admin) as factory:
        made = {await add_template(site, f"n{number}") for number in range(600)}
        # 1.29 does end a stream if the newest write in the whole cluster is to the kind that it lists.
        await site.admin.create(config_map(site.namespace, "newer"))
        before = await template_lists(plane)
        informer = factory.informer(PodTemplate, namespace=site.namespace)
        await factory.wait_for_cache_sync(timeout=60)
        assert set(informer.lister.list_keys()) == made
        last = await add_template(site, "last")
        await eventually(lambda: informer.lister.get(last))
        reason = re.search(r"streaming list failed: (.*)", caplog.text)
        return await template_lists(plane) - before, reason and reason[1]


async def add_template(site, name):
    template = {"spec": {"containers": [{"name": "main", "image": "app"}]}}
    await site.admin.create(
        PodTemplate(metadata={"namespace": site.namespace, "name": name}, template=template)
    )
    return site.key(name)


async def template_lists(plane):
    counts = r'^apiserver_request_total\{.*resource="podtemplates",scope="namespace".*verb="LIST".*\} (\d+)$'
    return sum(map(int, re.findall(counts, await plane.kubectl("get", "--raw", "/metrics"), re.M)))


async def operator_converges(plane):
    async with running_operator(plane, leader_elect=True) as operator:
        operator.proxy.reset()
        await operator.site.change_everything()
        await operator.converged()


async def test_a_stream_that_works_needs_no_list(caplog):
    async with ControlPlane(version="1.34", etcd=modern_etcd(), controller_manager=False) as plane:
        assert await first_list(plane, caplog) == (0, None)
        await operator_converges(plane)
        await a_broken_stream_is_tried_again_at_the_next_list(plane)


async def a_broken_stream_is_tried_again_at_the_next_list(plane):
    async with (
        FaultProxy(plane.url) as proxy,
        Client(kubeconfig=plane.write_kubeconfig(server=proxy.url)) as client,
        SharedInformerFactory(client) as factory,
    ):
        [namespace] = {Key.of(each).namespace for each in await client.list(PodTemplate)}
        before = await template_lists(plane)
        proxy.cut(after_bytes=100_000)
        informer = factory.informer(PodTemplate, namespace=namespace)
        await factory.wait_for_cache_sync(timeout=60)
        assert len(informer.lister.list_keys()) == 601
        assert await template_lists(plane) == before + 2
        await eventually(informer.internal.cache.catch_up(asyncio.get_running_loop().time()))
        assert await template_lists(plane) == before + 2


async def test_a_stream_that_brings_an_error_gives_way_to_pages(caplog):
    async with ControlPlane(version="1.34", controller_manager=False) as plane:
        pages, reason = await first_list(plane, caplog)
        assert pages == 2
        assert "RequestWatchProgress" in reason


async def test_a_stream_that_never_ends_gives_way_to_pages(caplog):
    flags = ["--feature-gates=WatchList=true"]
    async with ControlPlane(version="1.29", api_server_flags=flags, controller_manager=False) as plane:
        pages, reason = await first_list(plane, caplog)
        assert pages == 2
        assert "went quiet" in reason


async def test_the_core_works_on_the_oldest_supported_server(caplog):
    async with ControlPlane(version="1.29") as plane, new_site(plane) as site:
        assert '"minor": "29"' in await plane.kubectl("get", "--raw", "/version")
        pages, reason = await first_list(plane, caplog)
        assert pages == 2
        assert "sendInitialEvents is forbidden" in reason
        await operator_converges(plane)
        await writes_keep_their_preconditions(site)
        await the_node_collector_changes_leader(site)


async def writes_keep_their_preconditions(site):
    admin = site.admin
    first = await admin.apply(config_map(site.namespace, "guarded", a="1"))
    assert (await admin.patch(first, {"data": {"b": "2"}}))["data"] == {"a": "1", "b": "2"}
    with pytest.raises(Conflict):
        await admin.patch(first, {"data": {"c": "3"}}, if_unchanged=True)
    assert await admin.delete(first)
    second = await admin.create(config_map(site.namespace, "guarded", a="new"))
    with pytest.raises(Conflict):
        await admin.patch(first, {"data": {"c": "3"}})
    with pytest.raises(Conflict):
        await admin.delete(first)
    assert await admin.get(ConfigMap, site.key("guarded")) == second


async def the_node_collector_changes_leader(site):
    def collector():
        election = {"leader_election_namespace": site.namespace, "leader_election_id": LEASE}
        manager = Manager("volumectl", namespaces=[site.namespace], leader_elect=True, **election)
        node_collector.setup(manager)
        return RunManager(site.plane)(manager)

    async def mounted_on(*nodes):
        await eventually(
            lambda: site.admin.get(Runtime, site.key("data")), lambda it: it.status.mounted_nodes == [*nodes]
        )

    async with contextlib.AsyncExitStack() as first_term:
        await first_term.enter_async_context(collector())
        await bound_claim(site.admin, site.namespace, "data")
        await create(site.admin, pod(site.namespace, "first", "data", node="n1"))
        await mounted_on("n1")
        leader = await holder(site)
        async with collector() as standby:
            assert (standby.is_leader, writes(standby)) == (False, 0)
            await first_term.aclose()
            await create(site.admin, pod(site.namespace, "second", "data", node="n2"))
            await mounted_on("n1", "n2")
            assert await holder(site) not in ("", leader)
            await settled(standby)
