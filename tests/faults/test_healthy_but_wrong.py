"""Faults that would leave the probes green, against the real server."""

import asyncio
import contextlib

import pytest

from tests.faults.cluster_faults import lose_recent_history, webhook
from tests.faults.harness import Deployment, Service, new_site, running_operator
from tests.support.managers import metric
from tests.support.objects import config_map
from tests.support.widgets import ConfigMap
from volumectl import (
    Client,
    LeadershipLost,
    Manager,
    RequestTimeout,
    ServerError,
    Unstructured,
    owner_reference,
)
from volumectl.client.internal import Collection
from volumectl.testing import ControlPlane, eventually

Lease = Unstructured.of("coordination.k8s.io/v1", "Lease")


@pytest.mark.timeout(600)  # Three starts of the server.
async def test_a_restore_of_etcd_leaves_no_ghost_and_hides_nothing(monkeypatch):
    # Only to save time: tests/informers/test_restores.py holds the real deadline.
    monkeypatch.setattr("volumectl.informers._reflector._LONGEST_PAUSE", 1)
    async with ControlPlane(controller_manager=False) as plane, running_operator(plane) as operator:
        await lose_recent_history(operator, operator.site.change_everything)
        names = {key.name for key in operator.deployments.informer.lister.list_keys()}
        assert {"deleted", "unlabelled"} <= names
        assert not names & {"added", "ghost"}


async def test_a_webhook_that_stamps_each_write_slows_its_key(control_plane, run_manager, caplog):
    async with new_site(control_plane) as site, webhook(site):
        manager, passes, key = Manager("stamped", namespaces=[site.namespace]), [], site.key("parent")
        parents = manager.informer(ConfigMap, labels="parent")

        @manager.controller(parents, owns=[manager.informer(Service)])
        async def reconcile(key):
            passes.append(asyncio.get_running_loop().time())
            metadata, spec = {"namespace": key.namespace, "name": key.name}, {"ports": [{"port": 80}]}
            # With `owner=`, it would see that there is nothing to send.
            metadata["ownerReferences"] = [owner_reference(parents.lister.get(key))]
            await manager.client.apply(Service(metadata=metadata, spec=spec))

        async with run_manager(manager):
            await site.admin.create(config_map(*key, {"parent": "yes"}))
            await eventually(
                lambda: metric(manager, "volumectl_controller_slowed_key", key=str(key)), timeout=90
            )
            assert f"slowing {key}" in caplog.text
            passes.clear()
            await eventually(lambda: len(passes) >= 3, timeout=90)
            assert passes[2] - passes[0] > 2


async def test_a_write_that_is_answered_500_costs_no_list(control_plane, run_manager):
    async with new_site(control_plane) as site:
        manager, errors = Manager("doubt", namespaces=[site.namespace]), []
        Secret = Unstructured.of("v1", "Secret")
        parents, children = manager.informer(ConfigMap, labels="parent"), manager.informer(Secret)

        @manager.controller(parents, owns=[children])
        async def reconcile(key):
            child = Secret(metadata={"namespace": key.namespace, "name": key.name}, type=1)
            try:
                await manager.client.apply(child, owner=parents.lister.get(key))
            except Exception as error:
                errors.append(error)
                raise

        async with run_manager(manager):
            await site.admin.create(config_map(site.namespace, "parent", {"parent": "yes"}))
            await eventually(lambda: len(errors) >= 3, timeout=90)
            assert all(isinstance(each, ServerError) for each in errors), errors
            assert metric(manager, "volumectl_informer_relists_total") == 0


async def test_a_hung_watch_takes_no_other_request_with_it(control_plane, fault_proxy):
    now, kubeconfig = asyncio.get_running_loop().time, control_plane.write_kubeconfig(server=fault_proxy.url)
    async with (
        new_site(control_plane) as site,
        Client(kubeconfig=kubeconfig, timeout=120) as client,
        contextlib.AsyncExitStack() as stack,
    ):

        async def watch(kind):
            source = client.internal.list_watch(Collection.of(kind, site.namespace, "mine", ""))
            version = (await source.list("", 60)).metadata.resource_version
            return await stack.enter_async_context(source.watch(version, 600, 60))

        hung = await watch(Deployment)
        fault_proxy.blackhole()
        healthy = await watch(ConfigMap)
        await client.list(ConfigMap, namespace=site.namespace)  # Opens the connection for the POST.
        fault_proxy.delay(600)
        posting = asyncio.create_task(client.create(config_map(site.namespace, "posted", {"mine": "yes"})))
        await eventually(lambda: site.admin.get(ConfigMap, site.key("posted")), timeout=60)

        with pytest.raises(RequestTimeout):
            for _ in range(2):  # A bookmark may have come before the silence.
                await hung.read(now() + 0.1)
        assert not posting.done()
        fault_proxy.heal()
        assert (await posting)["metadata"]["name"] == "posted"
        while b"posted" not in b"".join(lines := await healthy.read(now() + 60)):
            assert lines, "the healthy watch ended"


async def test_a_write_succeeds_however_many_warnings_its_answer_has(control_plane, caplog):
    async with new_site(control_plane) as site, webhook(site, warnings=[f"w{n}" for n in range(500)]):
        metadata, spec = {"namespace": site.namespace, "name": "noisy"}, {"ports": [{"port": 80}]}
        assert (await site.admin.create(Service(metadata=metadata, spec=spec)))["metadata"]["uid"]
        assert caplog.text.count("the API server warns") > 128


async def test_a_task_that_a_pass_started_cannot_write_once_the_lease_is_lost(control_plane, run_manager):
    async with new_site(control_plane) as site:
        manager = Manager(
            "parent", namespaces=[site.namespace], leader_elect=True, leader_election_namespace=site.namespace
        )
        tasks, may_write = [], asyncio.Event()

        async def write_with(client):
            await may_write.wait()
            await client.create(config_map(site.namespace, "late"))

        @manager.controller(manager.informer(ConfigMap, labels="parent"))
        async def reconcile(key):
            tasks.extend(asyncio.create_task(write_with(each)) for each in (manager.client, site.admin))

        await site.admin.create(config_map(site.namespace, "parent", {"parent": "yes"}))
        with pytest.raises(LeadershipLost):
            async with run_manager(manager):
                await eventually(lambda: tasks, timeout=60)
                [lease] = await site.admin.list(Lease, namespace=site.namespace)
                await site.admin.patch(lease, {"spec": {"holderIdentity": "another"}})
                await eventually(lambda: not manager.is_leader, timeout=60)
                may_write.set()
                outcomes = await asyncio.gather(*tasks, return_exceptions=True)
        assert [type(each) for each in outcomes] == [LeadershipLost] * 2
        assert "late" not in [
            each.metadata.name for each in await site.admin.list(ConfigMap, namespace=site.namespace)
        ]
