from pathlib import Path

import pytest
import websites
from kubernetes.client import V1ConfigMap, V1Deployment, V1ObjectMeta, V1Service, V1ServicePort, V1ServiceSpec
from resources import Website, WebsiteSpec
from uptime import Uptime

from volumectl import Client, Key, Manager, ObjectMeta, find_condition, is_controlled_by
from volumectl.testing import FaultProxy, RunManager, eventually


class World:
    """One test's namespace and uptime service."""

    def __init__(self, client: Client, namespace: str, uptime: Uptime) -> None:
        self.client, self.namespace, self.uptime = client, namespace, uptime

    def new_manager(self) -> Manager:
        manager = Manager("websites", namespaces=[self.namespace])
        websites.setup(manager, self.uptime)
        return manager

    async def add_pages(self) -> None:
        await self.client.create(V1ConfigMap(metadata=V1ObjectMeta(namespace=self.namespace, name="pages")))

    async def add_site(self, name: str, *, expect: str) -> Website:
        metadata = ObjectMeta(namespace=self.namespace, name=name)
        spec = WebsiteSpec(host=f"{name}.example.com", config_map="pages")
        site = await self.client.create(Website(metadata=metadata, spec=spec))
        return await self.reaches(site.key, expect)

    async def reaches(self, key: Key, reason: str) -> Website:
        def has_reason(site: Website) -> bool:
            condition = find_condition(site.status.conditions, "Configured")
            return condition is not None and condition.reason == reason

        return await eventually(lambda: self.client.get(Website, key), has_reason)


@pytest.fixture
def world(kube_client: Client, kube_namespace: str, tmp_path: Path) -> World:
    return World(kube_client, kube_namespace, Uptime(tmp_path))


async def test_a_site_waits_for_its_pages(world: World, run_manager: RunManager) -> None:
    async with run_manager(world.new_manager()):
        site = await world.add_site("blog", expect="NoPages")
        await world.add_pages()
        await world.reaches(site.key, "Configured")
    assert is_controlled_by(await world.client.get(V1Deployment, site.key), site)
    assert world.uptime.get_check(site.metadata.uid) == "https://blog.example.com/"


async def test_another_apps_service_is_left_alone(world: World, run_manager: RunManager) -> None:
    metadata = V1ObjectMeta(namespace=world.namespace, name="shop")
    spec = V1ServiceSpec(ports=[V1ServicePort(port=443)])
    theirs = await world.client.create(V1Service(metadata=metadata, spec=spec))
    await world.add_pages()
    async with run_manager(world.new_manager()):
        site = await world.add_site("shop", expect="NameTaken")
    assert await world.client.get(V1Service, site.key) == theirs


async def test_a_service_lost_in_an_outage_comes_back(
    world: World, run_manager: RunManager, fault_proxy: FaultProxy
) -> None:
    await world.add_pages()
    async with run_manager(world.new_manager()):
        site = await world.add_site("blog", expect="Configured")

    async with run_manager(world.new_manager(), server=fault_proxy.url) as manager:
        # Let its first pass end, so that only the watch can tell it of the loss.
        done = {"controller": "website", "result": "success"}
        await eventually(lambda: manager.metrics.get_sample_value("controller_runtime_reconcile_total", done))
        fault_proxy.refuse()
        await world.client.delete(await world.client.get(V1Service, site.key))
        fault_proxy.heal()
        await eventually(lambda: world.client.get(V1Service, site.key))


async def test_a_restart_catches_up(world: World, run_manager: RunManager) -> None:
    await world.add_pages()
    async with run_manager(world.new_manager()):
        blog = await world.add_site("blog", expect="Configured")
        shop = await world.add_site("shop", expect="Configured")
    await world.client.patch(blog, {"spec": {"host": "news.example.com"}})
    await world.client.delete(shop)

    async with run_manager(world.new_manager()) as manager:
        await eventually(lambda: manager.metrics.get_sample_value("websites_checks_written_total") == 1)
        await eventually(lambda: world.client.list(Website, namespace=world.namespace), lambda s: len(s) == 1)
    assert world.uptime.get_check(blog.metadata.uid) == "https://news.example.com/"
    assert world.uptime.get_check(shop.metadata.uid) is None
