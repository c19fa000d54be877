import asyncio
import base64
import contextlib
import json
from datetime import UTC, datetime
from typing import Any

import msgspec
import pytest
from kubernetes import client as official

from tests.support.objects import claim, create, pod, pod_spec
from tests.support.widgets import ConfigMap, Part, Widget, WidgetSpec, WidgetStatus
from volumectl import (
    AlreadyExists,
    Client,
    Conflict,
    CustomResource,
    DecodeError,
    Forbidden,
    Invalid,
    Key,
    Manager,
    Model,
    NotFound,
    NotOwned,
    Object,
    ObjectMeta,
    is_controlled_by,
    retry_on_conflict,
    with_condition,
)
from volumectl.api._resource import describe
from volumectl.api.views import Namespace, PersistentVolumeClaim
from volumectl.testing import ControlPlaneError, eventually, install_operator

pytestmark = pytest.mark.usefixtures("widgets")


@pytest.fixture
def meta(kube_namespace):
    return lambda name="a", **more: ObjectMeta(namespace=kube_namespace, name=name, **more)


async def test_unset_fields_are_not_sent_and_explicit_zeros_are(kube_client, meta):
    assert (await kube_client.create(Widget(metadata=meta("unset"), spec=WidgetSpec()))).spec.count == 1
    await kube_client.create(Widget(metadata=meta(), spec=WidgetSpec(count=5, paused=True, limit=9)))
    applied = await kube_client.apply(Widget(metadata=meta(), spec=WidgetSpec(paused=False)))
    assert applied.spec == WidgetSpec(count=5, paused=False, limit=9)
    assert (await kube_client.apply(Widget(metadata=meta(), spec=WidgetSpec(count=0)))).spec.count == 0


async def test_apply_drops_only_what_this_manager_set(control_plane, kube_client, meta):
    async with Client(kubeconfig=control_plane.kubeconfig, field_manager="other") as other:
        await other.apply(ConfigMap(metadata=meta(), data={"theirs": "1", "contested": "theirs"}))
    await kube_client.apply(ConfigMap(metadata=meta(), data={"old": "1", "contested": "ours"}))
    applied = await kube_client.apply(ConfigMap(metadata=meta(), data={"contested": "ours"}))
    assert applied.data == {"theirs": "1", "contested": "ours"}


WRITES = {
    "apply": lambda client, old: client.apply(
        type(old)(metadata=ObjectMeta(**old.key._asdict(), uid=old.metadata.uid))
    ),
    "merge patch": lambda client, old: client.patch(old, {"metadata": {"labels": {"a": "b"}}}),
    "json patch": lambda client, old: client.patch(
        old, [{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]
    ),
    "apply status": lambda client, old: client.apply_status(
        old, {"conditions": [{"type": "A", "status": "True"}]}
    ),
    "patch status": lambda client, old: client.patch_status(
        old, {"conditions": [{"type": "A", "status": "True"}]}
    ),
    "finalizer": lambda client, old: client.add_finalizer(old, "example.com/hold"),
    "delete": lambda client, old: client.delete(old),
}


@pytest.mark.parametrize("kind", [Widget, PersistentVolumeClaim])
async def test_no_write_to_a_read_object_reaches_its_successor(kube_client, kube_namespace, meta, kind):
    async def make():
        if kind is Widget:
            return await kube_client.create(Widget(metadata=meta()))
        await create(kube_client, claim(kube_namespace, "a", storageClassName="none"))
        return await kube_client.get(kind, Key(kube_namespace, "a"))

    old = await make()
    await kube_client.patch(old, {"metadata": {"finalizers": None}})
    await kube_client.delete(old)
    while await kube_client.delete(old):
        await asyncio.sleep(0.05)
    successor = await make()
    for name, write in WRITES.items():
        with pytest.raises(Conflict):
            await write(kube_client, old)
            pytest.fail(f"{name} went through")
    assert await kube_client.get(kind, old.key) == successor


async def test_a_write_to_a_read_object_does_not_recreate_it(kube_client, meta):
    old = await kube_client.create(Widget(metadata=meta()))
    assert await kube_client.delete(old) is True
    assert await kube_client.delete(old) is False
    for name in WRITES.keys() - {"delete"}:
        with pytest.raises((Conflict, NotFound)):
            await WRITES[name](kube_client, old)
    assert await kube_client.list(Widget, namespace=old.key.namespace) == []


async def test_a_stale_copy_can_write_unless_if_unchanged_is_set(kube_client, meta):
    stale = await kube_client.create(Widget(metadata=meta()))
    await kube_client.patch(stale, {"spec": {"count": 2}})
    for write in (kube_client.apply_status, kube_client.patch_status):
        with pytest.raises(Conflict):
            await write(stale, {"made": 1}, if_unchanged=True)
    with pytest.raises(Conflict):
        await kube_client.patch(stale, {"spec": {"count": 3}}, if_unchanged=True)
    with pytest.raises(Conflict):
        await kube_client.delete(stale, if_unchanged=True)
    written = await kube_client.apply_status(stale, WidgetStatus(made=0))
    assert (written.spec.count, written.status.made) == (2, 0)


async def test_status_of_two_writers_merges_by_field_and_by_condition(control_plane, kube_client, meta):
    widget = await kube_client.create(Widget(metadata=meta()))
    async with Client(kubeconfig=control_plane.kubeconfig, field_manager="other") as other:
        await other.apply_status(
            widget, WidgetStatus(note="x", conditions=with_condition([], "A", True, reason="R"))
        )
    widget = await kube_client.apply_status(
        widget, WidgetStatus(conditions=with_condition([], "B", False, reason="R"))
    )
    assert widget.status.note == "x"
    assert sorted(each.type for each in widget.status.conditions) == ["A", "B"]
    sent = kube_client.internal.statistics().total()
    assert (
        await kube_client.apply_status(widget, (await kube_client.get(Widget, widget.key)).status) is widget
    )
    assert kube_client.internal.statistics().total() == sent + 1


async def test_apply_with_an_owner_never_adopts(kube_client, meta):
    owner, rival = [await kube_client.create(Widget(metadata=meta(name))) for name in ("owner", "rival")]
    child = await kube_client.apply(
        ConfigMap(metadata=ObjectMeta(name="child"), data={"a": "1"}), owner=owner
    )
    assert is_controlled_by(child, owner)
    assert (
        await kube_client.apply(ConfigMap(metadata=meta("child"), data={"b": "2"}), owner=owner)
    ).data == {"b": "2"}
    foreign = await kube_client.create(ConfigMap(metadata=meta("foreign")))
    for name in ("child", "foreign"):
        with pytest.raises(NotOwned, match=name):
            await kube_client.apply(ConfigMap(metadata=meta(name), data={"c": "3"}), owner=rival)
    assert await kube_client.get(ConfigMap, foreign.key) == foreign
    with pytest.raises(ValueError, match="cannot own"):
        await kube_client.create(Namespace(metadata=ObjectMeta(name="owned")), owner=owner)


async def test_racing_owners_never_share_a_child(kube_client, meta):
    owners = [await kube_client.create(Widget(metadata=meta(f"owner{n}"))) for n in range(6)]
    applying = [kube_client.apply(ConfigMap(metadata=meta("child")), owner=owner) for owner in owners]
    results = await asyncio.gather(*applying, return_exceptions=True)
    assert sorted(type(each).__name__ for each in results) == ["ConfigMap"] + ["NotOwned"] * 5


async def test_finalizer_helpers_keep_other_writers_entries(kube_client, meta):
    stale = await kube_client.create(Widget(metadata=meta()))
    held = await kube_client.add_finalizer(stale, "example.com/theirs")
    with pytest.raises(Conflict):
        await kube_client.add_finalizer(stale, "example.com/ours")
    held = await kube_client.add_finalizer(held, "example.com/ours")
    assert await kube_client.add_finalizer(held, "example.com/ours") is held
    assert (await kube_client.remove_finalizer(held, "example.com/ours")).metadata.finalizers == [
        "example.com/theirs"
    ]


async def test_errors_carry_the_servers_reason(control_plane, kube_client, meta):
    await kube_client.create(ConfigMap(metadata=meta()))
    attempts = 0

    async def create_again():
        nonlocal attempts
        attempts += 1
        await kube_client.create(ConfigMap(metadata=meta()))

    with pytest.raises(AlreadyExists) as raised:
        await retry_on_conflict(create_again)
    assert (attempts, raised.value.code, raised.value.reason) == (1, 409, "AlreadyExists")
    with pytest.raises(NotFound, match='"b\\?x=#1 ü" not found'):
        await kube_client.get(ConfigMap, Key(meta().namespace, "b?x=#1 ü"))
    token = await control_plane.kubectl("create", "token", "default")
    async with Client(kubeconfig=control_plane.write_kubeconfig(token=token.strip())) as powerless:
        with pytest.raises(Forbidden, match="cannot list"):
            await powerless.list(ConfigMap)


@pytest.mark.parametrize("name", ["", ".", "..", "a/status", "a%2Fstatus"])
async def test_a_name_cannot_reach_another_path(kube_client, name):
    with pytest.raises(ValueError, match="not a valid name"):
        await kube_client.delete(ConfigMap(metadata=ObjectMeta(namespace="default", name=name)))


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"count": -1}, "greater than or equal to 0"),
        ({"count": 3, "limit": 2}, "count exceeds limit"),
        ({"color": "blue"}, "color is immutable"),
        ({"size": "1K"}, "spec.size"),
        ({"parts": [{"name": "a"}, {"name": "a"}]}, "Duplicate"),
        ({"parts": [{"weight": 1.5}]}, "Required"),
    ],
)
async def test_the_server_enforces_a_generated_schema(kube_client, meta, spec, complaint):
    valid = WidgetSpec(color="red", size="1Gi", parts=[Part(name="a", weight=0.5)])
    widget = await kube_client.create(Widget(metadata=meta(), spec=valid))
    with pytest.raises(Invalid, match=complaint):
        await kube_client.patch(widget, {"spec": spec})


async def test_kubectl_shows_a_generated_crds_columns_and_descriptions(control_plane, kube_client, meta):
    await kube_client.create(Widget(metadata=meta(), spec=WidgetSpec(count=7)))
    table = await control_plane.kubectl("get", "wd", "-n", meta().namespace)
    assert table.split()[:5] == ["NAME", "COUNT", "AGE", "a", "7"]

    async def explanation():
        # The server publishes a new schema a moment after it serves the kind.
        with contextlib.suppress(ControlPlaneError):
            return await control_plane.kubectl("explain", "widget.spec.count")

    assert "How many there should be." in await eventually(explanation)


async def test_official_models_are_read_and_written(kube_client, kube_namespace):
    metadata = official.V1ObjectMeta(namespace=kube_namespace, name="a")
    on_the_second = datetime(2030, 1, 1, tzinfo=UTC)
    lease = await kube_client.create(
        official.V1Lease(metadata=metadata, spec=official.V1LeaseSpec(renew_time=on_the_second))
    )
    assert lease.spec.renew_time == on_the_second
    lease.spec.lease_transitions = 0
    applied = await kube_client.apply(official.V1Lease(metadata=metadata, spec=lease.spec))
    assert applied.spec.lease_transitions == 0

    # The server sends `sources: null` here, and a null eventTime for an old-style Event.
    odd = pod(kube_namespace, "odd")
    odd["spec"]["volumes"] = [{"name": "empty", "projected": {}}]
    await create(kube_client, odd)
    [listed] = await kube_client.list(official.V1Pod, namespace=kube_namespace)
    assert (listed.kind, listed.spec.volumes[0].name) == ("Pod", "empty")
    about = official.V1ObjectReference(namespace=kube_namespace, name="odd", kind="Pod")
    await kube_client.create(official.CoreV1Event(metadata=metadata, involved_object=about, message="hello"))
    event = await kube_client.get(official.EventsV1Event, Key(kube_namespace, "a"))
    assert (event.note, event.event_time, event.regarding.name) == ("hello", None, "odd")


async def test_a_kind_known_only_at_run_time_can_be_scaled(kube_client, kube_namespace):
    kind = await kube_client.discover("apps/v1", "StatefulSet")
    template = {"metadata": {"labels": {"a": "b"}}, "spec": pod_spec()}
    spec = {"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": template}
    made = await kube_client.create(kind(metadata={"namespace": kube_namespace, "name": "a"}, spec=spec))
    assert (await kube_client.patch_subresource(made, "scale", {"spec": {"replicas": 1}}))["spec"] == {
        "replicas": 1
    }
    scale = await kube_client.get_subresource(kind, Key.of(made), "scale", into=official.V1Scale)
    assert scale.spec.replicas == 1
    with pytest.raises(NotFound, match="no kind Gadget in example"):
        await kube_client.discover("example.com/v1", "Gadget")


async def test_a_list_follows_every_page_and_never_hides_a_misfit(kube_client, meta, monkeypatch):
    class Numbers(Object, api_version="v1", kind="ConfigMap"):
        data: dict[str, int] = {}

    monkeypatch.setattr("volumectl.client._list_watch.PAGE_SIZE", 2)
    for name in "abcde":
        await kube_client.create(ConfigMap(metadata=meta(name, labels={"set": "x"}), data={"n": name}))
    where = {"namespace": meta().namespace, "labels": {"set": "x"}}
    listed = await kube_client.list(ConfigMap, **where, fields="metadata.name!=c")
    assert [each.metadata.name for each in listed] == list("abde")
    with pytest.raises(DecodeError, match="/a does not fit Numbers"):
        await kube_client.list(Numbers, **where)


async def test_the_table_of_built_in_kinds_agrees_with_the_server(control_plane):
    rows = [
        line.split() for line in (await control_plane.kubectl("api-resources", "--no-headers")).splitlines()
    ]
    served = {(row[-3], row[-1]): (row[0], row[-2] == "true") for row in rows if "volumectl" not in row[-3]}
    served = {kind: place for kind, place in served.items() if "." not in kind[0] or ".k8s.io/" in kind[0]}
    assert len(served) > 50
    described = {kind: describe(*kind, None, None) for kind in served}
    assert {kind: (each.plural, each.namespaced) for kind, each in described.items()} == served


async def test_a_secret_is_copied_intact_and_no_error_quotes_it(kube_client, kube_namespace):
    def secret(name, data):
        return official.V1Secret(
            metadata=official.V1ObjectMeta(namespace=kube_namespace, name=name), data=data
        )

    encoded = base64.b64encode(b"hunter2")
    source = await kube_client.create(secret("source", {"password": encoded}))
    copy = await kube_client.apply(secret("copy", source.data))
    assert copy.data == source.data == {"password": encoded.decode()}
    for strategic in (False, True):
        with pytest.raises(Invalid, match="base64") as raised:
            await kube_client.patch(copy, {"data": {"other": "not base64!"}}, strategic=strategic)
        assert encoded.decode() not in f"{raised.value} {raised.value.details}"


async def test_a_status_that_was_changed_in_place_or_is_an_explicit_zero_is_written(kube_client, meta):
    class Counts(Model):
        made: int = 0

    class Counted(Widget):
        status: Counts = msgspec.field(default_factory=Counts)

    counted = await kube_client.apply_status(
        await kube_client.create(Counted(metadata=meta())), Counts(made=0)
    )
    assert (await kube_client.get(Widget, counted.key)).status.made == 0
    counted.status.made = 3
    assert (await kube_client.apply_status(counted, Counts(made=3))).status.made == 3
    widget = await kube_client.get(Widget, counted.key)
    widget.status.conditions.extend(with_condition([], "A", True, reason="R"))
    await kube_client.apply_status(widget, widget.status)
    assert (await kube_client.get(Widget, counted.key)).status.conditions


async def test_calls_that_would_lose_data_or_reach_too_far_are_refused(kube_client, meta):
    read = await kube_client.create(Widget(metadata=meta(), spec=WidgetSpec(limit=5)))
    calls = {
        "was read from the server": lambda: kube_client.apply(read),
        "JSON has no nan": lambda: kube_client.patch(read, {"spec": {"limit": float("nan")}}),
        "use patch_status": lambda: kube_client.patch_subresource(read, "status", {"status": {"made": 1}}),
        "names no namespace": lambda: kube_client.list(Widget, namespace=""),
        "cluster-scoped": lambda: kube_client.list(Namespace, namespace="default"),
        "not WidgetSpec": lambda: kube_client.list(Widget, labels=read.spec),
        "not a Widget": lambda: kube_client.apply_status(read, read),
        "not its Key": lambda: kube_client.delete(read.key),
        "named by Key": lambda: kube_client.get(Widget, "a"),
    }
    for complaint, call in calls.items():
        with pytest.raises((ValueError, TypeError), match=complaint):
            await call()
    assert await kube_client.get(Widget, read.key) == read


async def test_an_object_nested_too_deeply_for_python_is_a_misfit_that_stops_no_informer(
    control_plane, kube_client, kube_namespace, meta
):
    class Blob(CustomResource, api_version="test.volumectl.io/v1"):
        spec: dict[str, Any] = {}

    async def create_deep(name):
        head = json.dumps({"apiVersion": "test.volumectl.io/v1", "kind": "Blob", "metadata": {"name": name}})
        body = head[:-1] + ', "spec": {"a": ' + "[" * 9000 + '"]"' + "]" * 9000 + "}}"
        path = f"/apis/test.volumectl.io/v1/namespaces/{kube_namespace}/blobs"
        await control_plane.kubectl("create", "--raw", path, "-f", "-", input=body)

    manager = Manager("blobs", kubeconfig=control_plane.kubeconfig, namespaces=[kube_namespace])
    blobs = manager.informer(Blob)
    await install_operator(control_plane, manager)
    await create_deep("listed")
    async with manager:
        await manager.wait_for_cache_sync(timeout=30)
        await create_deep("watched")
        fine = await kube_client.create(Blob(metadata=meta("fine")))
        await eventually(lambda: blobs.lister.get(fine.key))
        assert len(blobs.lister.list_keys()) == 3
        # From Python 3.12 on, how deep it can go depends on the build.
        assert len(blobs.lister.list()) + len(blobs.lister.undecodable()) == 3
        for name in ("listed", "watched"):
            with contextlib.suppress(DecodeError):
                value = blobs.lister.get(Key(kube_namespace, name)).spec["a"]
                for _ in range(9000):
                    [value] = value
