"""What examples/worker_pool.py does with no kubelet. tests/node has the rest."""

import runpy

from tests.support.managers import ROOT
from tests.support.objects import pod_spec
from volumectl import from_json
from volumectl.api.views import Pod
from volumectl.testing import eventually


async def test_a_worker_that_cannot_be_drained_holds_up_no_other(run_manager, kube_client, kube_namespace):
    async def workers(count):
        def read():
            return kube_client.list(Pod, namespace=kube_namespace)

        return await eventually(read, lambda found: len(found) == count, timeout=90)

    example = runpy.run_path(ROOT / "examples" / "worker_pool.py")
    spec = {"replicas": 3, "drain": ["true"], "template": {"spec": pod_spec()}}
    pool = from_json(
        example["WorkerPool"], {"metadata": {"namespace": kube_namespace, "name": "w"}, "spec": spec}
    )
    async with run_manager(example["manager"]):
        pool = await kube_client.create(pool)
        oldest = min(await workers(3), key=lambda pod: (pod.metadata.creation_timestamp, pod.metadata.name))
        # It is on no node, so its drain fails.
        await kube_client.patch_status(oldest, {"phase": "Running"})
        cached = example["pods"].lister
        await eventually(lambda: cached.get(oldest.key), lambda it: it and it.status.phase == "Running")
        await kube_client.patch(pool, {"spec": {"replicas": 0}})
        assert [each.key for each in await workers(1)] == [oldest.key]
