"""Defaulters and validators, called by the real server."""

import asyncio
import base64
import json
import ssl

import aiohttp
import pytest
from aiohttp.test_utils import make_mocked_request
from kubernetes.client import V1Container, V1Eviction, V1Pod
from msgspec import field

from tests.support.managers import metric
from tests.support.objects import config_map, pod, unstructured
from tests.support.widgets import ConfigMap, Widget, WidgetSpec
from volumectl import (
    ApiError,
    Denied,
    Forbidden,
    Key,
    Manager,
    Model,
    Object,
    ObjectMeta,
    Unstructured,
    to_json,
)
from volumectl.testing import eventually
from volumectl.webhooks._server import Route, Server


class Container(Model):
    name: str
    image_pull_policy: str = ""


class PodSpec(Model):
    containers: list[Container] = []


class Pod(Object, api_version="v1"):
    spec: PodSpec = field(default_factory=PodSpec)


async def test_writes_are_defaulted_and_judged(run_manager, kube_client, kube_namespace, caplog):
    manager, seen = Manager("judge", namespaces=[kube_namespace]), []

    @manager.defaulter(Widget)
    async def fill(widget, request):
        widget.spec.limit = widget.spec.limit or 10

    @manager.validator(Widget, operations=["CREATE", "UPDATE", "DELETE"])
    async def check(widget, request):
        seen.append(
            (request.operation, request.old and request.old.spec.count, request.dry_run, request.user.groups)
        )
        if widget.spec.count == 3:
            request.warn("three is\nunlucky")
        if request.old and widget.spec.count < request.old.spec.count:
            raise Denied("count cannot shrink")
        if request.operation == "DELETE" and widget.spec.paused:
            raise Denied("it is paused")

    @manager.defaulter(Pod, operations=["CREATE"], labels="pull")
    async def always_pull(pod, request):
        pod.spec.containers[0].image_pull_policy = "Never"

    metadata = ObjectMeta(namespace=kube_namespace, name="w")
    async with run_manager(manager):
        await kube_client.create(Widget(metadata=metadata), dry_run=True)
        made = await kube_client.create(Widget(metadata=metadata, spec=WidgetSpec(count=3, paused=True)))
        assert made.spec.limit == 10
        assert "unlucky" in caplog.text
        with pytest.raises(Forbidden, match="count cannot shrink"):
            await kube_client.patch(made, {"spec": {"count": 2}})
        with pytest.raises(Forbidden, match="it is paused"):
            await kube_client.delete(made)
        assert [each[:3] for each in seen] == [
            ("CREATE", None, True),
            ("CREATE", None, False),
            ("UPDATE", 3, False),
            ("DELETE", 3, False),
        ]
        assert "system:masters" in seen[0][3]

        await eventually(
            lambda: kube_client.list(Unstructured.of("v1", "ServiceAccount"), namespace=kube_namespace)
        )
        plain, pulled = [
            await kube_client.create(
                unstructured(pod(kube_namespace, "p", "data", labels=labels)), dry_run=True
            )
            for labels in ({}, {"pull": ""})
        ]
        one, other = (each["spec"]["containers"][0] for each in (plain, pulled))
        assert other["volumeMounts"][0] == one["volumeMounts"][0]
        assert (other["image"], other["imagePullPolicy"], one["imagePullPolicy"]) == (
            one["image"],
            "Never",
            "Always",
        )
        assert (
            metric(manager, "controller_runtime_webhook_requests_total", webhook="/defaulter/always-pull")
            == 1
        )
    assert await kube_client.delete(made)


async def test_a_failure_is_a_clear_refusal_that_tells_no_secret(
    run_manager, kube_client, kube_namespace, caplog
):
    manager = Manager("failing", namespaces=[kube_namespace])

    class Secret(Object, api_version="v1"):
        data: dict[str, bytes] = {}

    class Narrow(Object, api_version="v1", kind="ConfigMap"):
        data: dict[str, str]

    @manager.validator(Secret)
    async def crash(secret, request):
        int(secret.data["key"])

    @manager.validator(ConfigMap, labels="slow", timeout=5)
    async def hang(config, request):
        await asyncio.Future()

    @manager.validator(ConfigMap, labels="false")
    async def answer(config, request):
        return False

    @manager.validator(Narrow, labels="narrow")
    async def narrow(config, request): ...

    @manager.defaulter(ConfigMap, labels="lenient", failure_policy="Ignore")
    async def lenient(config, request):
        config.data["half"] = "done"
        raise KeyError

    async def refusal(obj):
        with pytest.raises(ApiError) as caught:
            await kube_client.create(obj)
        assert caught.value.is_refusal
        return str(caught.value)

    async with run_manager(manager):
        said = await refusal(
            Secret(metadata=ObjectMeta(namespace=kube_namespace, name="s"), data={"key": b"hunter2"})
        )
        assert "the validator crash failed with ValueError" in said
        assert "hunter2" not in said + caplog.text
        # On a busy machine, the server's own deadline can come first.
        assert "hang" in await refusal(config_map(kube_namespace, "c", {"slow": ""}))
        assert "failed with TypeError" in await refusal(config_map(kube_namespace, "c", {"false": ""}))
        assert "data" in await refusal(config_map(kube_namespace, "c", {"narrow": ""}))
        assert (await kube_client.create(config_map(kube_namespace, "c", {"lenient": ""}, a="b")))[
            "data"
        ] == {"a": "b"}

        url = f"https://127.0.0.1:{manager.internal.lifecycle.webhooks.port}/validator/crash"
        held = await kube_client.get(
            Secret, Key("volumectl-testing", manager.webhooks()[0]["metadata"]["name"])
        )
        tls = ssl.create_default_context(cadata=held.data["ca.crt"].decode())
        async with aiohttp.ClientSession() as session:
            for body, status in [
                (b"{", 400),
                (b'{"request": {"uid": 1}}', 400),
                (b"\xff", 400),
                (b"[" * 100_000, 400),
            ]:
                async with session.post(url, data=body, ssl=tls) as response:
                    assert (response.status, "not a review" in await response.text()) == (status, True)
        reader, writer = await asyncio.open_connection(
            "127.0.0.1", manager.internal.lifecycle.webhooks.port, ssl=tls
        )
        writer.write(b"POST /validator/crash HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000\r\n\r\n")
        assert b" 413 " in await reader.readline()
        writer.transport.abort()


async def review(manager, content, kind="Pod", **more):
    [hook] = manager.internal.plan().hooks
    request = {"uid": "u", "kind": {"version": "v1", "kind": kind}, "operation": "CREATE", "object": content}
    return (await hook.review(json.dumps({"request": request | more}).encode()))["response"]


async def test_a_patch_has_only_what_was_changed():
    manager = Manager("patcher")

    @manager.defaulter(V1Pod)
    async def inject(pod, request):
        pod.spec.containers[0].image = "other"
        pod.spec.containers.append(V1Container(name="sidecar"))
        pod.metadata.labels, pod.metadata.name = {"a/b~": "c"}, "team-p"
        assert pod.metadata.managed_fields is None

    content = pod("ns", "p", "data", labels={"old": "x"})
    content["spec"]["containers"][0]["fromTheFuture"] = True
    content["metadata"]["managedFields"] = [{"manager": "kubectl"}]
    assert sorted(json.loads(base64.b64decode((await review(manager, content))["patch"])), key=str) == [
        {"op": "add", "path": "/metadata/labels/a~1b~0", "value": "c"},
        {"op": "add", "path": "/spec/containers/-", "value": to_json(V1Container(name="sidecar"))},
        {"op": "remove", "path": "/metadata/labels/old"},
        {"op": "replace", "path": "/metadata/name", "value": "team-p"},
        {"op": "replace", "path": "/spec/containers/0/image", "value": "other"},
    ]
    with pytest.raises(TypeError, match="subresource"):
        manager.validator(V1Eviction)(inject)
    assert "is for a Pod" in (await review(manager, content, "Node"))["status"]["message"]


@pytest.mark.parametrize("role", ["validator", "defaulter"])
async def test_a_stored_object_that_does_not_fit_can_be_mended_and_deleted(role):
    manager, seen = Manager("strict"), []

    class Narrow(Object, api_version="v1", kind="ConfigMap"):
        data: dict[str, str]

    @getattr(manager, role)(Narrow)
    async def look(config, request):
        seen.append((config.data, request.old.data))

    freed = {"metadata": {"name": "c"}}
    stored = {"metadata": {"name": "c", "finalizers": ["example.com/f"]}}

    async def allows(content, operation="UPDATE"):
        return (await review(manager, content, "ConfigMap", operation=operation, oldObject=stored))["allowed"]

    assert await allows(freed | {"data": {"a": "b"}})
    assert await allows(freed)
    assert not await allows(freed | {"immutable": True})
    assert role == "defaulter" or await allows(None, "DELETE")
    assert seen == [({"a": "b"}, {})] + [({}, {})] * (2 if role == "validator" else 0)


@pytest.mark.looptime
async def test_a_function_that_hangs_is_refused_before_the_server_gives_up():
    manager, now = Manager("slow"), asyncio.get_running_loop().time

    @manager.validator(Pod, timeout=3)
    async def hang(pod, request):
        await asyncio.Future()

    started = now()
    assert (await review(manager, pod("ns", "p")))["status"][
        "message"
    ] == "the validator hang did not answer within 3 s"
    assert 2 < now() - started < 3


@pytest.mark.looptime
@pytest.mark.parametrize(("calls_until", "stops_at"), [(0, 5), (7, 15), (3, 10), (60, 15)])
async def test_a_replica_that_stops_answers_while_its_service_still_sends_calls(calls_until, stops_at):
    server, now = Server({}), asyncio.get_running_loop().time
    route, started = Route(None, 0, lambda *_: None), now()
    stopping = asyncio.create_task(server.stop(5))
    while not (await asyncio.wait([stopping], timeout=0.9))[0]:
        if now() - started < calls_until:
            await server._answer(route, make_mocked_request("POST", "/", {"Content-Length": "1"}))
    assert now() - started == pytest.approx(stops_at)


def test_the_defaults_lock_nobody_out():
    manager = Manager("guard")

    async def check(obj, request): ...

    manager.validator(Pod, name="pods")(check)
    manager.validator(Widget, name="widgets")(check)
    manager.validator(Pod, name="chosen", namespace_labels="team in (a,b)")(check)
    service, configuration = manager.webhooks(service_account=Key("ops", "guard"))
    assert service["metadata"] == {"name": "guard-webhooks", "namespace": "ops"}
    pods, widgets, chosen = (
        each["namespaceSelector"]["matchExpressions"] for each in configuration["webhooks"]
    )
    assert (pods[0]["operator"], {"ops", "kube-system"} <= {*pods[0]["values"]}) == ("NotIn", True)
    assert (widgets, chosen) == ([], [{"key": "team", "operator": "In", "values": ["a", "b"]}])
    rules = [rule for each in manager.rbac() for rule in each.get("rules", ())]
    assert {(*rule["resources"], *rule["resourceNames"]) for rule in rules} == {
        ("secrets", "guard-webhooks"),
        ("validatingwebhookconfigurations", "guard-webhooks"),
    }
    manager.validator(Unstructured.of("cilium.io/v2", "CiliumEndpoint"), name="theirs")(check)
    theirs = manager.webhooks(service_account=Key("ops", "guard"))[1]["webhooks"][-1]
    assert theirs["namespaceSelector"]["matchExpressions"] == pods
    for options, cause in [
        ({"operations": "CREATE"}, "a list of"),
        ({"timeout": 31}, "1 to 30"),
        ({"name": "pods"}, "already"),
    ]:
        with pytest.raises(ValueError, match=cause):
            manager.validator(Pod, **options)(check)
