"""What the --print flags print is accepted, at the strictest level of pod security."""

import pytest
import yaml

from tests.support.objects import unstructured
from tests.support.widgets import ConfigMap
from volumectl import Key, Manager, Unstructured


def operator(name="printed"):
    manager = Manager(name)

    @manager.controller(manager.informer(ConfigMap))
    async def reconcile(key): ...

    @manager.defaulter(ConfigMap, labels="a in (b),!c")
    async def fill(config, request): ...

    return manager


def printed(capsys, manager, *flags):
    manager.main(flags)
    return list(yaml.safe_load_all(capsys.readouterr().out))


async def test_the_server_accepts_every_manifest(capsys, kube_client, kube_namespace):
    space = await kube_client.get(Unstructured.of("v1", "Namespace"), Key("", kube_namespace))
    await kube_client.patch(
        space, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )
    flags = [
        "--service-account",
        f"{kube_namespace}/default",
        "--leader-elect",
        "--kubeconfig",
        "mine",
        "--workers=2",
    ]
    manifests = printed(capsys, operator(), "--print-deployment=app:1", *flags, "--print-webhooks")
    deployment, service, _ = [
        await kube_client.create(unstructured(each), dry_run=True) for each in manifests
    ]
    template = deployment["spec"]["template"]
    [container] = template["spec"]["containers"]
    assert service["spec"]["selector"].items() <= template["metadata"]["labels"].items()
    assert service["spec"]["ports"][0]["targetPort"] in [each["name"] for each in container["ports"]]
    assert (deployment["spec"]["replicas"], container["image"]) == (2, "app:1")
    assert container["args"][:3] == ["--leader-elect", "--workers=2", "--metrics-bind-address=:8080"]
    assert operator().flags.parse_args(container["args"])

    await kube_client.apply(
        Unstructured.of("v1", "ServiceAccount")(metadata={"namespace": kube_namespace, "name": "default"})
    )
    pod = Unstructured.of("v1", "Pod")(
        metadata={"namespace": kube_namespace, "name": "p"}, spec=template["spec"]
    )
    assert await kube_client.create(pod, dry_run=True)


@pytest.mark.parametrize("name", ["3d", "n" * 55])
def test_a_name_that_no_service_can_have_is_refused(capsys, name):
    with pytest.raises(SystemExit):
        operator(name).main(["--print-webhooks"])
    assert "rename the manager" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--print-deployment=", "names no image"),
        ("--webhook-bind-address=:8080", "must differ"),
        ("--webhook-cert-dir=certs", "absolute path"),
    ],
)
def test_a_deployment_that_could_not_run_is_refused(capsys, flag, complaint):
    with pytest.raises(SystemExit):
        operator().main(["--print-deployment", flag])
    assert complaint in capsys.readouterr().err


def test_with_no_election_two_replicas_never_run(capsys):
    [deployment] = printed(capsys, operator(), "--print-deployment")
    assert (deployment["spec"]["replicas"], deployment["spec"]["strategy"]) == (1, {"type": "Recreate"})


@pytest.mark.parametrize("flag", ["--webhook-url", "--print-deployment"])
def test_a_program_keeps_a_flag_of_its_own_that_has_the_name_of_a_later_one(capsys, flag):
    manager, seen = operator(), []
    manager.flags.add_argument(flag)
    manager.main([f"{flag}=http://chat.example.com/hook", "--print-webhooks"], setup=seen.append)
    assert "http://chat.example.com/hook" in vars(seen[0]).values()
    assert [each["kind"] for each in yaml.safe_load_all(capsys.readouterr().out)] == [
        "Service",
        "MutatingWebhookConfiguration",
    ]
