"""Every built-in kind gives the same by either route, on the oldest and the newest real server.

The objects follow the server's own OpenAPI, and owe nothing to our table. They go straight into etcd, since
validation would refuse one that has every field.
"""

import contextlib
import itertools
import json
import logging
import random
from typing import Any

import msgspec
import pytest

from tests.support.etcd import modern_etcd
from tests.support.etcd_client import store
from volumectl import Client, Model, Object, SharedInformerFactory, Unstructured, to_json
from volumectl.api.internal import has_protobuf, resource_of, wire
from volumectl.testing import ControlPlane, eventually

NAMESPACE, SAMPLES = "default", 6
# The server must not act on this nonsense.
FLAGS = ["--enable-priority-and-fairness=false", "--disable-admission-plugins=ValidatingAdmissionPolicy"]
FOLDERS = {
    "services": "services/specs",
    "endpoints": "services/endpoints",
    "nodes": "minions",
    "replicationcontrollers": "controllers",
    "ingresses": "ingress",
}
# They have free-form parts, are not in kubernetes/api, or are never stored.
ALWAYS_JSON = {
    *("APIService", "CertificateSigningRequest", "ControllerRevision", "CustomResourceDefinition"),
    *("DeviceClass", "ResourceClaim", "ResourceClaimTemplate"),
}
SPECIAL = {
    "Time": ["2031-02-03T04:05:06Z", "1970-01-01T00:00:00Z", "0000-06-01T00:00:00Z", None],
    "MicroTime": ["2031-02-03T04:05:06.000789Z", "1969-12-31T23:59:59.500000Z", None],
    "Quantity": ["1536Mi", "0.5", "1e3", "0"],
    "IntOrString": ["http", -7, "", 0],
    "FieldsV1": [{"f:metadata": {".": {}}}, {}],
}
SCALARS = {
    "string": ['é<"\\\u2028\x00😀', "b", ""],
    "byte": ["AP8=", ""],
    "boolean": [True, False],
    "int32": [2**31 - 1, -3, 0],
    "int64": [2**53 + 1, -3, 0],
}


class Schemas:
    def __init__(self, definitions):
        self.definitions = definitions

    def resolved(self, schema):
        name = schema.get("$ref", "").rpartition("/")[2]
        return name.rpartition(".")[2], self.definitions.get(name, schema)

    def value(self, schema, pick, keeps):
        name, schema = self.resolved(schema)
        if choices := SPECIAL.get(name) or SCALARS.get(schema.get("format")) or SCALARS.get(schema["type"]):
            return pick(choices)
        if schema["type"] == "array":
            return [self.value(schema["items"], pick, keeps)]
        if "additionalProperties" in schema:
            return {key: self.value(schema["additionalProperties"], pick, keeps) for key in ("é", "b", "Z")}
        fields = schema.get("properties", {}).items()
        return {name: self.value(each, pick, keeps) for name, each in fields if keeps()}

    def samples(self, schema, rng):
        yield "full", self.value(schema, lambda choices: choices[0], lambda: True)
        yield "zeros", self.value(schema, lambda choices: choices[-1], lambda: True)
        yield "minimal", {}
        for number, share in enumerate((0.3, 0.5, 0.8)):
            yield f"some{number}", self.value(schema, rng.choice, lambda share=share: rng.random() < share)

    def fields(self, schema, rng, depth=0):
        """Of a view that declares some fields, and leaves some of those free-form."""
        for name, each in schema.get("properties", {}).items():
            if name != "metadata" and rng.random() < 0.7:
                is_list = each.get("type") == "array"
                inner = self.resolved(each["items"] if is_list else each)[1]
                holds = Any
                if "properties" in inner and depth < 3 and rng.random() < 0.8:
                    holds = model("Part", Model, self.fields(inner, rng, depth + 1))
                    holds = (list[holds] if is_list else holds) | None
                yield name, holds


def model(name, base, fields, **keywords):
    fields = dict(fields)
    namespace = {f"_{each}_": msgspec.field(default=None, name=each) for each in fields}
    annotations = {f"_{each}_": holds for each, holds in fields.items()}
    return type(base)(name, (base,), {**namespace, "__annotations__": annotations}, **keywords)


async def watchable_kinds(client):
    groups = json.loads(await client.request("GET", "/apis"))["groups"]
    versions = [each["groupVersion"] for group in groups for each in group["versions"]]
    for version in ["v1", *(each for each in versions if "beta" not in each)]:
        path = "/api/v1" if version == "v1" else f"/apis/{version}"
        for each in json.loads(await client.request("GET", path))["resources"]:
            if "watch" in each["verbs"]:
                yield Unstructured.of(version, each["kind"])


def stored(resource, name, content):
    place = {
        "name": f"{resource.version}-{len(resource.group)}-{name}",
        "namespace": NAMESPACE * resource.namespaced,
    }
    # The server keeps the version outside the object. Our own views need times that Python can hold.
    own = {
        "resourceVersion": None,
        "uid": f"sample-{name}",
        "creationTimestamp": None,
        "deletionTimestamp": None,
    }
    metadata = content.get("metadata", {}) | place | own
    document = content | {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
    steps = ["/registry", FOLDERS.get(resource.plural, resource.plural), place["namespace"], place["name"]]
    return "/".join(filter(None, steps)).encode(), json.dumps(document).encode()


def samples_in(objects):
    return {each.key: each for each in objects if each.metadata.uid.startswith("sample-")}


def assert_same(by_protobuf, by_json):
    """Each one's value, and what a write of it would send, down to the order of its fields."""
    found, expected = samples_in(by_protobuf), samples_in(by_json)
    assert found.keys() == expected.keys()
    assert len(found) >= SAMPLES
    for key, each in found.items():
        assert json.dumps(to_json(each), indent=0) == json.dumps(to_json(expected[key]), indent=0)
        assert each == expected[key]


@contextlib.asynccontextmanager
async def informers(views, *clients):
    async with contextlib.AsyncExitStack() as stack:
        factories = [await stack.enter_async_context(SharedInformerFactory(each)) for each in clients]
        for factory, view in itertools.product(factories, views):
            factory.informer(view)
        for factory in factories:
            await factory.wait_for_cache_sync(timeout=120)
        yield factories


async def assert_same_caches(views, *factories):
    for view in views:
        pair, in_json = [each.informer(view) for each in factories], wire.json_format(resource_of(view))
        # Two groups may serve the same objects.
        count = SAMPLES * sum(resource_of(each).kind == resource_of(view).kind for each in views)
        for each in pair:
            await eventually(each.lister.list, lambda found, count=count: len(samples_in(found)) == count)
        formats = [{it.shelf.format for it in each.internal.cache.store.entries()} for each in pair]
        assert [in_json in each for each in formats] == [False, True]
        assert_same(*(each.lister.list() for each in pair))


@pytest.mark.parametrize("version", ["1.29", "1.34"])
async def test_a_view_is_the_same_by_either_route(version, caplog):
    caplog.set_level(logging.INFO, "volumectl")
    rng, etcd = random.Random(version), modern_etcd() if version == "1.34" else None
    async with (
        ControlPlane(version=version, etcd=etcd, controller_manager=False, api_server_flags=FLAGS) as plane,
        Client(kubeconfig=plane.kubeconfig) as client,
        Client(kubeconfig=plane.kubeconfig, protobuf=False) as json_client,
    ):
        schemas = Schemas(json.loads(await client.request("GET", "/openapi/v2"))["definitions"])
        by_kind = {
            (f"{it['group']}/{it['version']}".lstrip("/"), it["kind"]): each
            for each in schemas.definitions.values()
            for it in each.get("x-kubernetes-group-version-kind", ())
        }
        resources = [resource_of(each) async for each in watchable_kinds(client)]
        assert {each.kind for each in resources if not has_protobuf(each)} <= ALWAYS_JSON
        views, documents = [], []
        for resource in filter(has_protobuf, resources):
            schema, names = (
                by_kind[resource.api_version, resource.kind],
                {"api_version": resource.api_version},
            )
            views.append(model(resource.kind, Object, schemas.fields(schema, rng), **names))
            documents += [stored(resource, *each) for each in schemas.samples(schema, rng)]
        assert len(views) > 40
        # The server fills in some fields for a list and not for a watch, so like is compared with like.
        async with informers(views, client, json_client) as watching:
            await store(plane, documents)
            await assert_same_caches(views, *watching)
        async with informers(views, client, json_client) as listing:
            await assert_same_caches(views, *listing)
        for view in views:
            assert_same(await client.list(view), await json_client.list(view))
    assert "will come as JSON" not in caplog.text
