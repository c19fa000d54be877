import runpy

from kubernetes.client import V1Service

from tests.support.managers import ROOT, manager_process, metric, settled
from tests.support.objects import create, get_or_none, pod_spec
from volumectl import Key, is_controlled_by
from volumectl.testing import eventually, install_operator

EXAMPLE = ROOT / "examples" / "expose.py"


async def test_a_labelled_deployment_has_a_service_until_the_label_goes(
    control_plane, kube_client, kube_namespace
):
    kubeconfig = await install_operator(control_plane, runpy.run_path(EXAMPLE)["manager"])
    key, labels = Key(kube_namespace, "web"), {"app": "web"}
    spec = {
        "replicas": 0,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod_spec()},
    }
    metadata = {**key._asdict(), "labels": {"example.com/expose": ""}}
    async with manager_process(kubeconfig, program=[EXAMPLE]):
        app = await create(
            kube_client, {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}
        )
        service = await eventually(lambda: kube_client.get(V1Service, key))
        assert (service.spec.selector, is_controlled_by(service, app)) == (labels, True)

        await kube_client.delete(service)
        await eventually(
            lambda: kube_client.get(V1Service, key), lambda it: it.metadata.uid != service.metadata.uid
        )

        await kube_client.patch(app, {"metadata": {"labels": None}})
        await eventually(lambda: get_or_none(kube_client, V1Service, key), lambda it: it is None)


async def test_a_pass_with_nothing_to_change_sends_no_request(run_manager, kube_client, kube_namespace):
    spec = {
        "replicas": 0,
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec()},
    }
    metadata = {"namespace": kube_namespace, "name": "web", "labels": {"example.com/expose": ""}}
    app = await create(
        kube_client, {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}
    )
    example = runpy.run_path(EXAMPLE)
    example["manager"].internal.configure(namespaces=[kube_namespace])
    async with run_manager(example["manager"]) as manager:
        await eventually(lambda: kube_client.get(V1Service, Key.of(app)))
        await settled(manager)
        requests = metric(manager, "rest_client_requests_total")
        for _ in range(20):
            passes = metric(manager, "controller_runtime_reconcile_total")
            example["expose"].enqueue(Key.of(app))
            await eventually(lambda done=passes: metric(manager, "controller_runtime_reconcile_total") > done)
        # Only the renewals of its two watches.
        assert metric(manager, "rest_client_requests_total") - requests < 10
