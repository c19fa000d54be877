import asyncio
from pathlib import Path

import children
from kubernetes.client import V1ConfigMap, V1Deployment, V1Service
from prometheus_client import Counter
from resources import Website, WebsiteStatus
from uptime import Uptime

from volumectl import Key, Manager, NotOwned, Permission, Watch, with_condition

FINALIZER = "example.com/uptime-check"


def setup(manager: Manager, uptime: Uptime) -> None:
    client = manager.client
    sites = manager.informer(Website)
    deployments = manager.informer(V1Deployment, labels=children.LABEL)
    services = manager.informer(V1Service, labels=children.LABEL)
    config_maps = manager.informer(V1ConfigMap, metadata_only=True)
    sites.add_index("pages", lambda site: [Key(site.metadata.namespace, site.spec.config_map)])

    written = Counter("websites_checks_written", "Uptime checks made or mended.", registry=manager.metrics)

    async def ensure_check(site: Website) -> None:
        url = f"https://{site.spec.host}/"
        if await asyncio.to_thread(uptime.get_check, site.metadata.uid) != url:
            await asyncio.to_thread(uptime.put_check, site.metadata.uid, url)
            written.inc()

    async def report(site: Website, configured: bool, reason: str, message: str) -> None:
        conditions = with_condition(
            site.status.conditions,
            "Configured",
            configured,
            reason=reason,
            message=message,
            observed_generation=site.metadata.generation,
        )
        await client.apply_status(site, WebsiteStatus(conditions=conditions))

    @manager.controller(
        sites,
        owns=[deployments, services],
        watches=[Watch(config_maps, lambda pages: sites.lister.keys_by_index("pages", Key.of(pages)))],
        permissions=[Permission(Website, "patch"), Permission(Website, "patch", subresource="status")],
        period=60,
    )
    async def website(key: Key) -> None:
        site = sites.lister.get(key)
        if site is None:
            return
        if site.metadata.deletion_timestamp:
            await asyncio.to_thread(uptime.delete_check, site.metadata.uid)
            await client.remove_finalizer(site, FINALIZER)
            return
        if config_maps.lister.get(Key(key.namespace, site.spec.config_map)) is None:
            await report(site, False, "NoPages", f"there is no ConfigMap {site.spec.config_map}")
            return
        try:
            await client.apply(children.service(site), owner=site)
            await client.apply(children.deployment(site), owner=site)
        except NotOwned as error:
            await report(site, False, "NameTaken", str(error))
            return
        site = await client.add_finalizer(site, FINALIZER)
        await ensure_check(site)
        await report(site, True, "Configured", "the servers and the uptime check are set up")


if __name__ == "__main__":
    manager = Manager("websites")
    setup(manager, Uptime(Path("checks")))
    manager.main()
