"""Official models as fields of a custom resource, its scale, and its selectable fields."""

import copy
import json
import pickle
from typing import Annotated

import pytest
import yaml
from kubernetes import client as official
from msgspec import field

from tests.support import built_in_marks
from tests.support.built_in_marks import resource
from volumectl import (
    BadRequest,
    Client,
    Conflict,
    CustomResource,
    DecodeError,
    Invalid,
    Key,
    Manager,
    Model,
    Rule,
    Scale,
    Unstructured,
    from_json,
    to_json,
)
from volumectl.api._marks import marks_of
from volumectl.testing import ControlPlaneError, install_operator

GROUP = "embedding.volumectl.io/v1"
TEMPLATE = yaml.safe_load("""
metadata: {labels: {app: a}, annotations: {note: b}}
spec:
  containers:
  - name: main
    image: main
    ports: [{name: http, containerPort: 80, protocol: TCP}]
    readinessProbe: {httpGet: {port: http}}
    livenessProbe: {httpGet: {port: 80}}
    resources: {limits: {cpu: 1, memory: 1Gi}, requests: {cpu: 0.5}}
  nodeSelector: {disk: fast}
  volumes: [{name: scratch, emptyDir: {sizeLimit: 1000000}}]
""")


class CrewSpec(Model):
    template: official.V1PodTemplateSpec
    setup: official.V1PodTemplateSpec | None = None
    others: dict[str, official.V1PodTemplateSpec] = {}
    budget: Annotated[official.V1ResourceRequirements | None, Rule("has(self.limits)", "set limits")] = None
    queue: str = "default"
    replicas: int = 1


class CrewStatus(Model):
    replicas: int = 0
    selector: str = ""


class Crew(
    CustomResource, api_version=GROUP, scale=Scale(selector=".status.selector"), selectable=[".spec.queue"]
):
    spec: CrewSpec
    status: CrewStatus = field(default_factory=CrewStatus)


async def minor_version(plane):
    return int(json.loads(await plane.kubectl("get", "--raw", "/version"))["minor"])


async def test_a_resource_with_three_templates_as_its_users_meet_it(
    control_plane, kube_client, kube_namespace
):
    kubectl, key = control_plane.kubectl, Key(kube_namespace, "a")
    selects = await minor_version(control_plane) >= 31
    await kubectl(
        "apply",
        f"--validate={'strict' if selects else 'warn'}",
        "-f-",
        input=json.dumps(Crew.crd()),
        timeout=200,
    )
    manager = Manager("crews")
    manager.informer(Crew)
    await install_operator(control_plane, manager)
    Plain = Unstructured.of(GROUP, "Crew")

    def crew(**spec):
        return Plain(
            apiVersion=GROUP, kind="Crew", metadata={"namespace": kube_namespace, "name": "a"}, spec=spec
        )

    def container(**fields):
        return {"spec": {"containers": [fields]}}

    with pytest.raises(
        ControlPlaneError, match=r'unknown field "spec.template.spec.containers\[0\].resource"'
    ):
        await kubectl("apply", "-f-", input=json.dumps(crew(template=container(name="a", resource={}))))
    wrong = [
        container(name="a", resources={"limits": {"cpu": cpu}}) for cpu in ("1K", True, {}, {"a": 1}, [], [1])
    ]
    for template in [*wrong, container(image="nameless"), {"spec": {"containers": [{"name": "a"}] * 2}}]:
        with pytest.raises(Invalid):
            await kube_client.create(crew(template=template))
    with pytest.raises(Invalid, match="set limits"):
        await kube_client.create(crew(template={}, budget={"requests": {"cpu": 1}}))

    # As `kubectl create deployment --dry-run -o yaml` prints it, and as people write a port.
    pasted = copy.deepcopy(TEMPLATE)
    pasted["metadata"]["creationTimestamp"] = None
    del pasted["spec"]["containers"][0]["ports"][0]["protocol"]
    await kubectl("apply", "-f-", input=json.dumps(crew(template=pasted, queue="mail")))
    read = await kube_client.get(Crew, key)
    assert read.spec.template.spec.containers[0].resources.requests == {"cpu": "0.5"}
    assert to_json(read.spec.template) == TEMPLATE
    assert await kube_client.update(read, lambda draft: None) is read

    selector = official.V1LabelSelector(match_labels={"app": "a"})
    child = official.V1Deployment(
        metadata=official.V1ObjectMeta(name="a"),
        spec=official.V1DeploymentSpec(replicas=0, selector=selector, template=read.spec.template),
    )
    made = (await kube_client.apply(child, owner=read)).spec.template
    assert made.metadata.annotations == {"note": "b"}
    assert to_json(made.spec.containers[0].resources) == {
        "limits": {"cpu": "1", "memory": "1Gi"},
        "requests": {"cpu": "500m"},
    }

    async with Client(kubeconfig=control_plane.kubeconfig, field_manager="injector") as other:
        merged = await other.apply(
            crew(template=container(name="main", ports=[{"containerPort": 90}])), force=False
        )
        [main] = merged["spec"]["template"]["spec"]["containers"]
        assert (main["image"], [port["containerPort"] for port in main["ports"]]) == ("main", [80, 90])
        with pytest.raises(Conflict, match="nodeSelector"):
            await other.apply(crew(template={"spec": {"nodeSelector": {"zone": "a"}}}), force=False)

    await kubectl("scale", "-n", kube_namespace, "crew/a", "--replicas=3")
    await kube_client.apply_status(read, CrewStatus(replicas=2, selector="app=a"))
    scale = await kube_client.get_subresource(Crew, key, "scale", into=dict)
    assert (scale["spec"], scale["status"]) == ({"replicas": 3}, {"replicas": 2, "selector": "app=a"})

    if selects:
        for queue, found in {"mail": [key], "default": []}.items():
            crews = await kube_client.list(Crew, namespace=kube_namespace, fields={"spec.queue": queue})
            assert [each.key for each in crews] == found
    else:
        with pytest.raises(BadRequest, match=r"spec\.queue"):
            await kube_client.list(Crew, fields="spec.queue=mail")
    # The server's OpenAPI would carry it through every later test.
    await kubectl("delete", "crd", "crews.embedding.volumectl.io")


async def test_the_server_takes_the_schemas_of_odd_models(kube_client):
    """The script that writes the table tries every model, which takes too long for each run."""
    odd = ["V1JSONSchemaProps", "V1Secret", "V1ControllerRevision", "V1Service", "V1DeploymentStatus"]
    await built_in_marks.try_as_fields(kube_client, [*odd, "V1ResourceClaimStatus", "V1PersistentVolumeSpec"])


async def test_the_table_of_marks_is_what_the_server_says(control_plane, kube_client):
    marks = built_in_marks.marks_of(await built_in_marks.schemas_of(kube_client))
    is_its_version = await minor_version(control_plane) == 34
    for name, fields in marks.items():
        model = getattr(official, name)
        for field_name in {".", *model.attribute_map.values()} & set(fields):
            ours, theirs = marks_of(model).get(field_name, []), fields[field_name]
            assert ours == theirs if is_its_version else ("quantity" in ours) == ("quantity" in theirs)
    assert "V1Container" in marks


def test_a_quantity_that_was_a_number_stays_one_until_it_is_changed():
    spec = from_json(CrewSpec, {"template": TEMPLATE | {"newer": 1}})
    for twin in (copy.deepcopy(spec), pickle.loads(pickle.dumps(spec))):
        assert to_json(twin.template) == TEMPLATE | {"newer": 1}
    resources = spec.template.spec.containers[0].resources
    resources.limits["cpu"], resources.requests = "2", None
    assert to_json(resources) == {"limits": {"cpu": "2", "memory": "1Gi"}}


@pytest.mark.parametrize(
    "container",
    [
        {"image": 1},
        {"args": [1]},
        {"resources": {"limits": {"cpu": True}}},
        {"livenessProbe": {"httpGet": {"port": 0.5}}},
    ],
)
def test_only_a_quantity_may_be_a_number(container):
    with pytest.raises(DecodeError, match=next(iter(container))):
        from_json(official.V1Container, {"name": "a", **container})


def test_descriptions_give_way_before_the_crd_outgrows_kubectl_apply(caplog):
    def described(count):
        crd = resource("Big", {f"t{each}": official.V1PodTemplateSpec | None for each in range(count)}).crd()
        return json.dumps(crd).count('"description"') // count

    assert described(1) > described(3) > 0
    assert not caplog.text
    assert "!!python" not in yaml.dump(resource("Small", {"a": official.V1Toleration | None}).crd())
    assert described(5) == 0
    assert "--server-side" in caplog.text


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"scale": True}, "takes a Scale"),
        ({"scale": Scale(spec=".spec.size")}, "'size', but the JSON fields there are replicas"),
        ({"scale": Scale(spec=".status.replicas")}, "must start with '.spec.'"),
        ({"scale": Scale(selector=".spec.replicas")}, "type string"),
        ({"selectable": ".spec.selector"}, "lists of names"),
        ({"selectable": ["spec.selector"]}, "must start with '.'"),
        ({"selectable": [".spec"]}, "string or integer or boolean"),
        ({"selectable": [".metadata.name"]}, "there are none"),
        ({"selectable": [".spec.selector"] * 2}, "each once"),
    ],
)
def test_a_path_that_could_not_work_is_refused(keywords, complaint):
    with pytest.raises(TypeError, match=complaint):
        resource("Odd", {"spec": CrewStatus | None, "status": CrewStatus | None}, **keywords).crd()
