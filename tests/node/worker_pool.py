"""The checks of test_worker_pool.py, as a program: the API server is reached only from inside the node."""

import asyncio
import json
import os
import runpy
import sys
from pathlib import Path

from kubernetes.client import V1Pod

from tests.node.rig import sleeping_pod
from tests.support.managers import ROOT, metric, process
from tests.support.objects import create, unstructured
from volumectl import Client, Key, from_json
from volumectl.testing import eventually

EXAMPLE = runpy.run_path(ROOT / "examples" / "worker_pool.py")
WorkerPool, manager = EXAMPLE["WorkerPool"], EXAMPLE["manager"]
PATIENCE = 180


async def install(client, namespace, folder):
    """Its CRD, and a kubeconfig with only the rights that it declares."""
    manager.internal.configure(namespaces=[namespace])
    for each in (*manager.crds(), *manager.rbac(service_account=Key(namespace, "default"))):
        await client.apply(unstructured(each))
    config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
    config["users"][0]["user"]["as"] = f"system:serviceaccount:{namespace}:default"
    (folder / "kubeconfig").write_text(json.dumps(config))
    manager.internal.configure(kubeconfig=folder / "kubeconfig")
    await eventually(lambda: client.list(WorkerPool), lambda _: True, timeout=PATIENCE)


async def scenario(client, namespace, folder):
    async def scale(replicas):
        async def attempt():
            flags = [f"--namespace={namespace}", f"--replicas={replicas}"]
            async with process("kubectl", "scale", "workerpools.example.com/mail", *flags) as kubectl:
                return await kubectl.wait() == 0

        # kubectl may not yet discover a fresh CRD.
        await eventually(attempt, timeout=PATIENCE)

    async def ready_workers(count):
        def are_ready(pods):
            ready = [any(each.ready for each in pod.status.container_statuses or ()) for pod in pods]
            return ready == [True] * count

        return await eventually(lambda: client.list(V1Pod, namespace=namespace), are_ready, timeout=PATIENCE)

    spec = sleeping_pod(namespace, "worker")["spec"]
    spec["volumes"] = [{"name": "out", "hostPath": {"path": str(folder)}}]
    spec["containers"][0]["volumeMounts"] = [{"name": "out", "mountPath": "/out"}]
    template = {"metadata": {"labels": {"app": "mail"}}, "spec": spec}
    metadata = {"namespace": namespace, "name": "mail"}
    drain = ["sh", "-c", 'touch "/out/$HOSTNAME.drained"']
    pool = {"metadata": metadata, "spec": {"template": template, "drain": drain, "replicas": 0}}
    pool = await client.create(from_json(WorkerPool, pool))
    await scale(2)
    workers = {pod.metadata.name for pod in await ready_workers(2)}

    budget = {"minAvailable": 2, "selector": {"matchLabels": {"app": "mail"}}}
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    budget = await create(client, kind | {"metadata": metadata, "spec": budget})
    await scale(1)
    await eventually(lambda: metric(manager, "rest_client_requests_total", code="429"), timeout=PATIENCE)
    [drained] = [path.stem for path in folder.glob("*.drained")]
    assert not any(pod.metadata.deletion_timestamp for pod in await ready_workers(2))

    await client.delete(budget)
    [left] = await ready_workers(1)
    assert {drained, left.metadata.name} == workers
    assert [path.stem for path in folder.glob("*.drained")] == [drained]
    await eventually(
        lambda: client.get_subresource(WorkerPool, pool.key, "scale", into=dict),
        lambda found: found["status"]["replicas"] == 1,
        timeout=PATIENCE,
    )


async def main(namespace, folder):
    async with Client(timeout=120) as client:
        await install(client, namespace, Path(folder))
        async with manager:
            await scenario(client, namespace, Path(folder))
    print("passed")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
