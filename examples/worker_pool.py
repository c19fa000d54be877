"""A pool of workers that `kubectl scale` resizes. A worker finishes its work before it is evicted."""

import asyncio

from kubernetes.client import V1Pod, V1PodTemplateSpec
from msgspec import field

from volumectl import (
    CustomResource,
    Key,
    Manager,
    Model,
    Permission,
    Scale,
    from_json,
    is_controlled_by,
    to_json,
)
from volumectl.api.views import Pod

POOL, DRAINING = "example.com/pool", "example.com/draining"


class WorkerPoolSpec(Model):
    template: V1PodTemplateSpec
    """What new workers are made from."""
    drain: list[str]
    """A command that makes a worker finish its work. It may run more than once."""
    container: str | None = None
    """Where that command runs, if a worker has several."""
    replicas: int = 1


class WorkerPoolStatus(Model):
    replicas: int = 0
    selector: str = ""


class WorkerPool(CustomResource, api_version="example.com/v1", scale=Scale(selector=".status.selector")):
    spec: WorkerPoolSpec
    status: WorkerPoolStatus = field(default_factory=WorkerPoolStatus)


manager = Manager("worker-pool")
pools, pods = manager.informer(WorkerPool), manager.informer(Pod, labels=POOL)
client = manager.client
rights = [
    Permission(WorkerPool, "patch", subresource="status"),
    Permission(Pod, "get", "create", subresource="exec"),
    Permission(Pod, "create", subresource="eviction"),
]


def worker_for(pool: WorkerPool) -> V1Pod:
    template = to_json(pool.spec.template)
    metadata = template.get("metadata", {})
    labels = metadata.get("labels", {}) | {POOL: pool.metadata.uid}
    metadata |= {"name": "", "generateName": f"{pool.metadata.name}-", "labels": labels}
    return from_json(V1Pod, template | {"metadata": metadata})


async def retire(pool: WorkerPool, pod: Pod) -> None:
    """A drain that fails, or a disruption budget, raises: the worker stays, and the pass is tried again."""
    # Marked first, so that a worker whose drain has begun never counts as one again.
    await client.patch(pod, {"metadata": {"labels": {DRAINING: "true"}}})
    if pod.status.phase == "Running":
        done = await client.exec(pod, pool.spec.drain, container=pool.spec.container, timeout=120)
        done.check_returncode()
    await client.evict(pod)


@manager.controller(pools, owns=[pods], permissions=rights)
async def resize(key: Key) -> None:
    if (pool := pools.lister.get(key)) is None or pool.metadata.deletion_timestamp:
        return
    selector = f"{POOL}={pool.metadata.uid}"
    found = pods.lister.list(namespace=key.namespace, labels=selector)
    mine = [pod for pod in found if is_controlled_by(pod, pool) and not pod.metadata.deletion_timestamp]
    mine.sort(key=lambda pod: (pod.metadata.creation_timestamp, pod.metadata.name))
    able = [pod for pod in mine if pod.status.phase not in ("Succeeded", "Failed")]
    kept = [pod for pod in able if DRAINING not in pod.metadata.labels][: max(pool.spec.replicas, 0)]
    await client.apply_status(pool, WorkerPoolStatus(replicas=len(mine), selector=selector))
    for _ in range(pool.spec.replicas - len(kept)):
        await client.create(worker_for(pool), owner=pool)
    # One that fails holds up no other.
    ends = await asyncio.gather(
        *(retire(pool, pod) for pod in mine if pod not in kept), return_exceptions=True
    )
    for error in filter(None, ends):
        raise error


if __name__ == "__main__":
    manager.main()
