"""When protobuf is used, how it gives way to JSON, and what becomes of bytes that are broken."""

import asyncio
import json
import logging
from typing import Any

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.client import V1ConfigMap

from tests.support.objects import config_map
from tests.support.widgets import Widget
from volumectl import (
    Client,
    Forbidden,
    Key,
    Manager,
    Model,
    Object,
    ServerError,
    SharedInformerFactory,
    Unstructured,
    to_json,
)
from volumectl.api.internal import NeedsJson, protobuf_format, resource_of, wire
from volumectl.client._formats import Formats
from volumectl.client._list_watch import HttpListWatch
from volumectl.client.internal import Response
from volumectl.runtime.internal import apply_flags
from volumectl.testing import eventually

PlainConfigMap, PlainService = Unstructured.of("v1", "ConfigMap"), Unstructured.of("v1", "Service")


class ConfigMap(Object, api_version="v1"):
    data: dict[str, str] = {}


class Service(Object, api_version="v1"):
    spec: dict[str, Any]


FORMAT = protobuf_format(resource_of(ConfigMap), False, (34, 0))


def field(number, *parts):
    data = b"".join(each.encode() if isinstance(each, str) else each for each in parts)
    assert number < 16
    assert len(data) < 128
    return bytes([number << 3 | 2, len(data)]) + data


def enveloped(kind, *parts):
    return b"k8s\0" + field(1, field(1, "v1"), field(2, kind)) + field(2, *parts)


def named(name, version="5"):
    return field(1, field(1, name), field(3, "ns"), field(5, name), field(6, version))


def framed(kind, body):
    event = field(1, kind) + field(2, field(1, body))
    return len(event).to_bytes(4) + event


def routes(informer):
    in_json = wire.json_format(informer.internal.cache.collection.resource)
    entries = informer.internal.cache.store.entries()
    return {each.key.name: "json" if each.shelf.format is in_json else "protobuf" for each in entries}


@pytest.mark.parametrize(
    ("kind", "options", "route"),
    [
        (ConfigMap, {}, "protobuf"),
        (ConfigMap, {"metadata_only": True}, "protobuf"),
        (ConfigMap, {"transform": lambda content: content}, "json"),
        (PlainConfigMap, {}, "json"),
        (V1ConfigMap, {}, "json"),
    ],
)
async def test_only_views_go_by_protobuf(kube_client, kube_namespace, kind, options, route):
    made = await kube_client.create(config_map(kube_namespace, "a", {"own": "yes"}, n="1"))
    async with SharedInformerFactory(kube_client) as factory:
        informer = factory.informer(kind, namespace=kube_namespace, labels="own", **options)
        await factory.wait_for_cache_sync(timeout=60)
        assert routes(informer) == {"a": route}
        assert informer.lister.list_keys(labels="own=yes") == [Key.of(made)]
        assert to_json(informer.lister.get(Key.of(made))).get("data") == (
            None if "metadata_only" in options else {"n": "1"}
        )


def test_a_custom_resource_goes_by_json():
    assert not Formats(protobuf=True).prefers_protobuf(resource_of(Widget))


@pytest.mark.parametrize(("keyword", "flags"), [(False, []), (True, ["--protobuf=false"])])
async def test_a_keyword_or_a_flag_turns_it_off(run_manager, kube_client, kube_namespace, keyword, flags):
    manager = Manager("plain", namespaces=[kube_namespace], protobuf=keyword)
    quiet = ["--metrics-bind-address=0", "--health-probe-bind-address=0"]
    apply_flags(manager.internal, manager.flags, [*quiet, *flags], None)
    informer = manager.informer(ConfigMap, labels="own")
    await kube_client.create(config_map(kube_namespace, "a", {"own": "yes"}))
    async with run_manager(manager):
        assert routes(informer) == {"a": "json"}


async def test_a_late_reader_of_everything_shares_the_watch_and_misses_nothing(control_plane, kube_namespace):
    async with (
        Client(kubeconfig=control_plane.kubeconfig) as client,
        SharedInformerFactory(client) as factory,
    ):
        made = await client.create(PlainConfigMap(config_map(kube_namespace, "a"), binaryData={"b": "AP8="}))
        factory.informer(ConfigMap, namespace=kube_namespace)
        await factory.wait_for_cache_sync(timeout=60)
        late = factory.informer(PlainConfigMap, namespace=kube_namespace)
        del made["metadata"]["managedFields"]
        assert (late.lister.get(Key.of(made)), routes(late)["a"]) == (made, "protobuf")
        assert len(factory.internal.statistics()) == 1


async def test_a_field_that_the_table_lacks_comes_by_json(control_plane, kube_namespace, monkeypatch, caplog):
    """The table is made to be older than the server: 1.30 brought `trafficDistribution`."""
    monkeypatch.setattr("volumectl.client._formats._version_of", lambda send: asyncio.sleep(0, (29, 4)))
    caplog.set_level(logging.INFO, "volumectl")

    def service(name, **more):
        spec = {"clusterIP": "None", **more}
        return PlainService(metadata={"namespace": kube_namespace, "name": name}, spec=spec)

    async with (
        Client(kubeconfig=control_plane.kubeconfig) as client,
        SharedInformerFactory(client) as factory,
    ):
        await client.create(service("old"))
        informer, heard = factory.informer(Service, namespace=kube_namespace), []
        informer.add_event_handler(
            **dict.fromkeys(["on_add", "on_update"], lambda it: heard.append(it.key.name))
        )
        await factory.wait_for_cache_sync(timeout=60)
        new = Key.of(await client.create(service("new", trafficDistribution="PreferClose")))
        assert (await eventually(lambda: informer.lister.get(new))).spec[
            "trafficDistribution"
        ] == "PreferClose"
        await eventually(lambda: heard, lambda names: names == ["old", "new"])
        assert routes(informer) == {"old": "protobuf", "new": "json"}
        assert [(each.errors, each.relists) for each in factory.internal.statistics()] == [(0, 0)]
    assert caplog.text.count("services will come as JSON") == 1
    async with Client(kubeconfig=control_plane.kubeconfig) as client:
        listed = await client.list(Service, namespace=kube_namespace)
        assert [each.spec.get("trafficDistribution") for each in listed] == ["PreferClose", None]


async def test_text_that_is_not_utf_8_reads_as_json_has_it(control_plane, kube_namespace):
    body = enveloped("ConfigMap", field(1, field(1, "odd")), field(2, field(1, "k"), field(2, b"a\xe2\x82b")))
    async with Client(kubeconfig=control_plane.kubeconfig) as client:
        path = f"/api/v1/namespaces/{kube_namespace}/configmaps"
        await client.request("POST", path, body=body, content_type=wire.PROTOBUF)
        [found] = await client.list(ConfigMap, namespace=kube_namespace, fields="metadata.name=odd")
        assert found.data == {"k": "a\ufffd\ufffdb"}
        await client.delete(found)


async def test_a_refusal_in_protobuf_keeps_its_words(control_plane):
    user = json.loads(control_plane.kubeconfig.read_text())["users"][0]["user"]
    async with Client(kubeconfig=control_plane.write_kubeconfig(user={**user, "as": "nobody"})) as client:
        with pytest.raises(Forbidden, match='User "nobody" cannot list resource "configmaps"') as raised:
            await client.list(ConfigMap)
    assert (raised.value.reason, raised.value.details) == ("Forbidden", {"kind": "configmaps"})


def test_a_view_that_minds_other_fields_gets_them_all():
    class Strict(Model, forbid_unknown_fields=True):
        name: str

    class Fussy(msgspec.Struct):
        metadata: Strict

    assert json.loads(FORMAT.as_json(named("a"), Fussy))["metadata"].keys() > {"name", "uid"}


def test_a_record_may_stand_for_a_map():
    class Attribute(Model):
        string: str = ""

    class Attributes(Model):
        model: Attribute

    class Device(Model):
        attributes: Attributes

    class Spec(Model):
        devices: list[Device]

    class ResourceSlice(Object, api_version="resource.k8s.io/v1"):
        spec: Spec

    data = named("a") + field(2, field(6, field(2, field(1, "model"), field(2, field(4, "A100")))))
    shown = protobuf_format(resource_of(ResourceSlice), False, (34, 0)).as_json(data, ResourceSlice)
    assert json.loads(shown)["spec"] == {"devices": [{"attributes": {"model": {"string": "A100"}}}]}


def test_a_time_in_any_year_is_spelled_as_go_does():
    data = field(1, field(9, b"\x08" + b"\x80" * 8 + b"\x10"))  # 2**60 seconds
    assert json.loads(FORMAT.as_json(data))["metadata"] == {
        "deletionTimestamp": "36534630048-05-13T13:56:16Z"
    }


def test_even_a_patch_release_can_change_what_json_shows():
    job = resource_of(Unstructured.of("batch/v1", "Job"))
    data = field(2, field(11, field(1, field(1, "Ignore"))))
    shown = [protobuf_format(job, False, each).as_json(data) for each in ((29, 7), (29, 8))]
    assert [b'"onExitCodes":null' in each for each in shown] == [True, False]


@given(st.lists(st.binary(max_size=40)), st.data())
def test_frames_are_the_same_however_the_bytes_arrive(frames, data):
    stream, cutter, found = b"".join(len(each).to_bytes(4) + each for each in frames), FORMAT.frames(), []
    while stream:
        size = data.draw(st.integers(1, len(stream)))
        found += cutter.after(stream[:size])
        stream = stream[size:]
    assert (found, cutter.is_midway) == (frames, False)


PAGE = enveloped("ConfigMapList", field(1, field(2, "9")), field(2, named("a")), field(2, named("b")))


def test_a_page_that_is_cut_short_is_never_a_shorter_list():
    assert [each.header().name for each in FORMAT.page(PAGE).items] == ["a", "b"]
    for end in range(len(PAGE)):
        with pytest.raises(ValueError):
            FORMAT.page(PAGE[:end])


@given(st.integers(0, len(PAGE) - 1), st.integers(0, 255))
def test_a_page_with_a_wrong_byte_is_refused_or_can_be_read(place, byte):
    try:
        items = [
            (each.header(), each)
            for each in FORMAT.page(PAGE[:place] + bytes([byte]) + PAGE[place + 1 :]).items
        ]
    except (ValueError, NeedsJson):
        return
    for header, item in items:
        assert wire.read(item, ConfigMap).metadata.name == header.name


class Server:
    """Lists in pages, and gives its first watch `parts`. From then on it has another object."""

    def __init__(self, parts, version=b'{"gitVersion": "v1.34.1-vendor"}'):
        self.internal, self.parts, self.version, self.page = self, parts, version, PAGE

    def list_watch(self, collection, reads_whole):
        return HttpListWatch(self._send, Formats(protobuf=True), collection, reads_whole)

    async def _send(self, request):
        await asyncio.sleep(0.001)
        if request.path == "/version":
            if isinstance(self.version, Exception):
                raise self.version
            return Response(200, self.version)
        if not request.accept.startswith(wire.PROTOBUF):
            listed = {"metadata": {}, "items": [{"metadata": {"name": "in-json"}}]}
            return Response(200, json.dumps(listed).encode(), Stream([]))
        if "sendInitialEvents" in request.query:
            return Response(200, b"", Stream([]), content_type=wire.PROTOBUF)
        if not request.streams:
            return Response(200, self.page, content_type=wire.PROTOBUF)
        self.page = enveloped("ConfigMapList", field(1, field(2, "9")), field(2, named("c")))
        parts, self.parts = self.parts, None
        return Response(200, b"", Stream(parts), content_type=f"{wire.PROTOBUF};stream=watch")


class Stream:
    def __init__(self, parts):
        self.parts = parts

    async def read(self, deadline):
        return (
            await asyncio.sleep(20, b"") if self.parts is None else self.parts.pop(0) if self.parts else b""
        )

    async def close(self):
        pass


ADDED = enveloped("ConfigMap", named("x", "10"))


@pytest.mark.looptime
@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ([framed("ADDED", ADDED)[:-3]], "ended in the middle of an event"),
        ([b"\xff\xff\xff\xff"], "the most is 16777216"),
        ([framed("ADDED", ADDED[:-3])], "unreadable watch event"),
        ([framed("ADDED", ADDED[4:])], "does not begin as"),
        ([framed("ADDED", enveloped("ConfigMap"))], "it has no name"),
        ([b"\0\0\0\2\x0a\x7f"], "unreadable watch event"),
        ([framed("ERROR", b"k8s\0\xff")], "cannot be read"),
        ([framed("ERROR", enveloped("Status", field(3, b"\xff")))], "cannot be read"),
    ],
)
async def test_a_broken_frame_is_an_error_from_which_the_cache_recovers(parts, said, caplog):
    async with SharedInformerFactory(Server(parts)) as factory:
        informer = factory.informer(ConfigMap)
        await asyncio.sleep(60)
        assert informer.lister.list_keys() == [Key("ns", "c")]
        assert factory.problems() == []
    assert said in caplog.text


@pytest.mark.looptime
@pytest.mark.parametrize(
    "version",
    [ServerError("down", code=502), b"<html>", b"[]", b'{"gitVersion": 1}', b'{"gitVersion": "v1.28.0"}'],
)
async def test_a_server_of_no_known_version_is_read_in_json(version):
    async with SharedInformerFactory(Server([], version)) as factory:
        informer = factory.informer(ConfigMap)
        await factory.wait_for_cache_sync(timeout=1)
        assert routes(informer) == {"in-json": "json"}
