"""volumectl doing the job of Kubernetes' ephemeral-volume controller: a claim for each such volume.

It creates the claims that are missing, as the peer does. With `--sync` it leaves them to `sync_children`.
"""

import sys
from typing import Any

from volumectl import Key, Manager, Model, Object, ObjectMeta


class Template(Model):
    spec: dict[str, Any]


class Ephemeral(Model):
    volume_claim_template: Template


class Volume(Model):
    name: str
    ephemeral: Ephemeral | None = None


class PodSpec(Model):
    volumes: list[Volume] = []


class Pod(Object, api_version="v1"):
    spec: PodSpec


class PersistentVolumeClaim(Object, api_version="v1"):
    spec: dict[str, Any]


manager = Manager("ephemeral", metrics_bind_address="127.0.0.1:0", health_probe_bind_address="0")
pods, claims = manager.informer(Pod), manager.informer(PersistentVolumeClaim)


def claims_for(pod: Pod) -> list[PersistentVolumeClaim]:
    return [
        PersistentVolumeClaim(
            metadata=ObjectMeta(namespace=pod.metadata.namespace, name=f"{pod.metadata.name}-{volume.name}"),
            spec=volume.ephemeral.volume_claim_template.spec,
        )
        for volume in pod.spec.volumes
        if volume.ephemeral
    ]


async def create(key: Key) -> None:
    pod = pods.lister.get(key)
    for claim in claims_for(pod) if pod else ():
        if claims.lister.get(claim.key) is None:
            await manager.client.create(claim, owner=pod)


async def sync(key: Key) -> None:
    if pod := pods.lister.get(key):
        await manager.sync_children(pod, claims_for(pod))


if __name__ == "__main__":
    # As many workers as the peer has by default.
    manager.controller(pods, owns=[claims], workers=5)(sync if "--sync" in sys.argv else create)
    manager.main([])
