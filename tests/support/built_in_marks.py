"""Writes what the official models do not say of their fields: `python -m tests.support.built_in_marks`.

It comes from the OpenAPI of a real server that has every API turned on. The models may be newer than that
server. A field that it lacks has the marks of its namesake in another version, or else those in `NEWER`.
The script prints the rest, so that a new quantity among them is seen. Then it tries every model as a
field of a custom resource.
"""

import asyncio
import json
import re
import types
from pathlib import Path

from kubernetes import client as official

from volumectl import Client, CustomResource
from volumectl.api._resource import describe
from volumectl.client.internal import Request
from volumectl.testing import ControlPlane

TABLE = Path(__file__).parents[2] / "volumectl" / "api" / "built_in_marks.txt"
EVERY_API = ["--runtime-config=api/all=true", "--feature-gates=AllAlpha=true,AllBeta=true"]
MODELS = {
    name: each for name in official.__all__ if hasattr(each := getattr(official, name), "attribute_map")
}
_QUANTITY = ["quantity"]
NEWER = {
    "NodeAllocatableMappedResources": {"quantity": _QUANTITY},
    "NodeAllocatableMapping": {"capacityMultiplier": _QUANTITY, "deviceMultiplier": _QUANTITY},
    "NodeAllocatableOverhead": {"perContainer": _QUANTITY, "perPod": _QUANTITY},
    "NodeAllocatableOverheadResources": {"perContainer": _QUANTITY, "perPod": _QUANTITY},
    "PodStatus": {"allocatedResources": _QUANTITY},
    "ShareableCapacityStatus": {"available": _QUANTITY, "consumed": _QUANTITY, "total": _QUANTITY},
}


async def schemas_of(client):
    """The schemas of the server's built-in kinds and their parts, by the name of the official model."""

    async def read(path):
        return json.loads((await client.internal.send(Request(method="GET", path=path))).body)

    found = {}
    for path in (await read("/openapi/v3"))["paths"]:
        match = re.fullmatch(r"api/v1|apis/(.+/v\w+)", path)
        if match and describe(match[1] or "v1", "", None, None).built_in:
            found |= (await read(f"/openapi/v3/{path}"))["components"]["schemas"]
    return {model: schema for name, schema in found.items() if (model := model_name(name))}


def model_name(name):
    *_, group, version, kind = name.split(".")
    names = (f"{group.title()}{version.capitalize()}{kind}", f"{version.capitalize()}{kind}")
    return next((each for each in names if each in official.__all__), None)


def marks_of(schemas):
    """The marks of each field of each model. The field `.` stands for the model itself."""
    return {
        model: {".": ["atomic"] * (schema.get("x-kubernetes-map-type") == "atomic")}
        | {name: list(field_marks(field, schemas)) for name, field in schema.get("properties", {}).items()}
        for model, schema in schemas.items()
    }


def field_marks(field, schemas):
    inner = field.get("items") or field.get("additionalProperties") or field
    inner = inner.get("items", inner)
    target = inner.get("allOf", [inner])[0].get("$ref", "")
    if target.endswith(".Quantity"):
        yield "quantity"
    if inner.get("format") == "int32":
        yield "int32"
    if map_type := field.get("x-kubernetes-map-type"):
        yield map_type
    # Where a list states no type, the server goes by its strategy for patches.
    merged = "merge" in field.get("x-kubernetes-patch-strategy", "") and field.get("type") == "array"
    merge_key = field.get("x-kubernetes-patch-merge-key")
    list_type = field.get("x-kubernetes-list-type", merged and ("map" if merge_key else "set"))
    if list_type == "set":
        yield "set"
    if list_type == "map":
        item = schemas[model_name(target)]
        for key in field.get("x-kubernetes-list-map-keys", [merge_key]):
            default = (
                None if key in item.get("required", ()) else item["properties"].get(key, {}).get("default")
            )
            yield f"key:{key}" + ("" if default is None else f":{json.dumps(default)}")


def table(marks):
    def unversioned(model):
        return re.sub(r"V\d+((alpha|beta)\d+)?", "", model, count=1)

    rows = []
    for name, model in sorted(MODELS.items()):
        known = {}
        for source in [*(each for each in sorted(marks) if unversioned(each) == unversioned(name)), name]:
            known |= marks.get(source, {})
        known = NEWER.get(unversioned(name), {}) | known
        for attribute, field in model.attribute_map.items():
            if field not in known and re.search(r"\bstr\b|List", model.openapi_types[attribute]):
                print("not on the server:", name, field, model.openapi_types[attribute])
        fields = [field for field in (".", *model.attribute_map.values()) if known.get(field)]
        if fields:
            rows.append(" ".join([name, *(f"{field}={','.join(known[field])}" for field in fields)]) + "\n")
    return "".join(rows)


def resource(name, fields, **keywords):
    """A custom resource with these fields, each None by default."""

    def fill(namespace):
        namespace.update(dict.fromkeys(fields), __annotations__=fields)

    return types.new_class(name, (CustomResource,), {"api_version": "example.com/v1", **keywords}, fill)


async def try_as_fields(client, names):
    crd = resource("Trial", {name.lower(): getattr(official, name) | None for name in names}).crd()
    request = Request(
        method="POST",
        path="/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        query={"dryRun": "All", "fieldValidation": "Strict"},
        body=json.dumps(crd).encode(),
    )
    answer = json.loads((await client.internal.send(request)).body)
    assert answer["spec"]["versions"] == crd["spec"]["versions"]


def outermost():
    """The models that no other holds. With those that they hold, they are all."""
    held = {
        inner
        for name, model in MODELS.items()
        for text in model.openapi_types.values()
        if (inner := re.findall(r"\w+", text)[-1]) != name
    }
    return sorted(MODELS.keys() - held)


async def main():
    async with (
        ControlPlane(controller_manager=False, api_server_flags=EVERY_API) as plane,
        Client(kubeconfig=plane.kubeconfig, timeout=600) as client,
    ):
        await asyncio.to_thread(TABLE.write_text, table(marks_of(await schemas_of(client))))
        for name in outermost():
            await try_as_fields(client, [name])


if __name__ == "__main__":
    asyncio.run(main())
