import asyncio
from pathlib import Path

import children
from kubernetes.client import V1ConfigMap, V1Deployment, V1Service
from prometheus_client import Counter
from resources import Website
from uptime import Uptime

from volumectl import Key, Manager, NotOwned, Watch


def setup(manager: Manager, uptime: Uptime) -> None:
    sites = manager.informer(Website)
    deployments = manager.informer(V1Deployment, labels=children.LABEL)
    services = manager.informer(V1Service, labels=children.LABEL)
    config_maps = manager.informer(V1ConfigMap, metadata_only=True)
    by_pages = sites.index(lambda site: [Key(site.metadata.namespace, site.spec.config_map)])

    written = Counter("websites_checks_written", "Uptime checks made or mended.", registry=manager.metrics)

    async def ensure_check(site: Website) -> None:
        url = f"https://{site.spec.host}/"
        if await asyncio.to_thread(uptime.get_check, site.metadata.uid) != url:
            await asyncio.to_thread(uptime.put_check, site.metadata.uid, url)
            written.inc()

    async def configure(site: Website) -> tuple[str, str]:
        if config_maps.lister.get(Key(site.metadata.namespace, site.spec.config_map)) is None:
            return "NoPages", f"there is no ConfigMap {site.spec.config_map}"
        try:
            await manager.sync_children(site, [children.service(site), children.deployment(site)])
        except NotOwned as error:
            return "NameTaken", str(error)
        await ensure_check(site)
        return "Configured", "the servers and the uptime check are set up"

    pages = Watch(config_maps, lambda config_map: by_pages.keys(Key.of(config_map)))

    @manager.controller(sites, owns=[deployments, services], watches=[pages], period=60)
    async def website(key: Key) -> None:
        if site := sites.lister.get(key):
            reason, message = await configure(site)
            is_done = reason == "Configured"
            await manager.client.set_condition(site, "Configured", is_done, reason=reason, message=message)

    @website.finalizer("example.com/uptime-check")
    async def remove_check(site: Website) -> None:
        await asyncio.to_thread(uptime.delete_check, site.metadata.uid)


if __name__ == "__main__":
    manager = Manager("websites")
    setup(manager, Uptime(Path("checks")))
    manager.main()
