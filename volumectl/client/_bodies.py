"""The bodies of writes, as pure functions."""

import base64
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

from volumectl.api import Key, ObjectMeta, to_json
from volumectl.api.internal import (
    Destination,
    Path,
    codec,
    definition_of,
    document_of,
    has_field,
    metadata_of,
    plain,
    reference_to,
    resource_of,
    value_at,
)

Body = dict[str, Any]

_SET_BY_SERVER = ("managedFields", "creationTimestamp", "deletionTimestamp", "generation")
_POD_SPECS = ("spec", "template", "spec"), ("spec", "jobTemplate", "spec", "template", "spec")


def destination(
    kind: type, *, target: object = None, merges: bool = False, applies: bool = False
) -> Destination:
    resource = resource_of(kind)
    return Destination(
        kind=resource.kind,
        has_field=functools.partial(has_field, kind),
        built_in=resource.built_in,
        # What an apply leaves out may keep the value that another writer gave it.
        fills_defaults=not applies and definition_of(kind) is kind,
        target=target,
        merges=merges,
    )


def object_body(obj: object, owner: object | None, *, applies: bool) -> Body:
    """All that is set in `obj`, with its apiVersion and kind, and `owner` as its controller."""
    resource = resource_of(type(obj))
    if applies and metadata_of(obj).creation_timestamp:
        raise ValueError(f"{Key.of(obj)} was read from the server: apply a new object, or update() this one")
    if (document := document_of(obj)) and document.partial:
        raise ValueError(f"{Key.of(obj)} comes from a cache that lacks some of its fields: get() it first")
    body = plain(obj, destination(type(obj), applies=applies))
    require_same_kind(obj, body)
    body["metadata"] = metadata = {
        name: value
        for name, value in (body.get("metadata") or {}).items()
        if value not in ("", None) and name not in _SET_BY_SERVER
    }
    if owner is not None:
        _add_owner(metadata, resource.kind, resource.namespaced, owner)
    if applies and (resource.api_version, resource.kind) == ("v1", "Secret") and body.get("stringData"):
        # The server moves these to `data` with no owner, so no later apply could remove them.
        encoded = {
            name: base64.b64encode(text.encode()).decode()
            for name, text in body.pop("stringData").items()
            if text is not None
        }
        body["data"] = (body.get("data") or {}) | encoded
    if applies and resource.built_in:
        _name_account_twice(body)
    return {**body, "apiVersion": resource.api_version, "kind": resource.kind}


def _name_account_twice(body: Body) -> None:
    """The server copies it to a former field, from which it would come back once it is no longer wanted."""
    for path in _POD_SPECS:
        if isinstance(pod := value_at(body, path), dict) and pod.get("serviceAccountName"):
            pod.setdefault("serviceAccount", pod["serviceAccountName"])


def require_same_kind(obj: object, body: Mapping[str, Any]) -> None:
    resource, document = resource_of(type(obj)), document_of(obj)
    for name, wanted in (("kind", resource.kind), ("apiVersion", resource.api_version)):
        # A view leaves these two behind, so look at what it was read from too.
        found = body.get(name) or (document and document.content.get(name))
        if found and found != wanted:
            raise ValueError(f"{name} is {found!r}, but the type stands for {wanted!r}: use that kind's type")


def _add_owner(metadata: Body, kind: str, namespaced: bool, owner: object) -> None:
    home = metadata_of(owner).namespace if resource_of(type(owner)).namespaced else None
    if home is not None and (not namespaced or metadata.setdefault("namespace", home) != home):
        # The garbage collector would take such an owner for gone, and delete the object.
        raise ValueError(f"an owner in the namespace {home} cannot own a {kind} outside it")
    reference = reference_to(owner) | {"controller": True}
    others = [each for each in metadata.get("ownerReferences", ()) if each["uid"] != reference["uid"]]
    metadata["ownerReferences"] = [*others, reference]


def key_in(body: Body) -> Key:
    return Key(body["metadata"].get("namespace", ""), body["metadata"].get("name", ""))


def patch_body(obj: object, patch: object, path: Path = ()) -> Any:
    return plain(patch, destination(type(obj), target=obj, merges=not isinstance(patch, list | tuple)), path)


def preconditions(metadata: ObjectMeta, if_unchanged: bool) -> dict[str, str]:
    """The UID, if it is known, and with `if_unchanged` the resourceVersion."""
    if if_unchanged and not metadata.resource_version:
        raise ValueError(f"if_unchanged needs an object that was read, and {metadata.name!r} was not")
    wanted = {"uid": metadata.uid, "resourceVersion": metadata.resource_version if if_unchanged else ""}
    return {name: value for name, value in wanted.items() if value}


def whole_seconds(seconds: float, what: str) -> int:
    """Rounded up, since a grace period of 0 does not wait for the node at all."""
    if isinstance(seconds, bool) or not 0 <= seconds < math.inf:
        raise ValueError(f"{what} must be a number of seconds, 0 or more")
    return math.ceil(seconds)


def subresource_body(content: object) -> Body:
    """A model, a mapping or an official model. The server knows which kind a subresource takes."""
    if not isinstance(body := to_json(content), dict):
        raise TypeError(f"a subresource takes a model or a mapping, not a {type(content).__name__}")
    return body


def unchanged_since(content: Body) -> dict[str, str]:
    """The preconditions that tie a write to this very version."""
    return {name: value for name, value in content["metadata"].items() if name in ("uid", "resourceVersion")}


def guarded(patch: Any, guards: Mapping[str, str]) -> Any:
    """A merge patch, an apply body or a list of JSON Patch steps, with the preconditions added."""
    if isinstance(patch, list):
        # Setting these gives a proper conflict, where a failed `test` step gives a nameless 422.
        return [*patch, *(step("add", ("metadata", name), value) for name, value in guards.items())]
    metadata = patch.get("metadata") or {}
    for name, value in guards.items():
        if metadata.get(name, value) not in (value, ""):
            raise ValueError(
                f"metadata.{name} is {metadata[name]!r} in the patch, but {value!r} in the object"
            )
    return {**patch, "metadata": {**metadata, **guards}}


def step(operation: str, path: Path, value: Any = None) -> Body:
    pointer = "".join("/" + str(each).replace("~", "~0").replace("/", "~1") for each in path)
    return {"op": operation, "path": pointer} | ({} if operation == "remove" else {"value": value})


def steps_between(before: Body, after: Body, stored: Body, path: Path = ()) -> Iterator[Body]:
    """A JSON Patch that does to `stored` what was done to `before`, which is what a type shows of it."""
    yield from (step("remove", (*path, name)) for name in before if name not in after and name in stored)
    for name, value in after.items():
        if all(isinstance(side.get(name), dict) for side in (before, after, stored)):
            yield from steps_between(before[name], value, stored[name], (*path, name))
        # To Python, True equals 1.
        elif name not in before or codec.encode(before[name]) != codec.encode(value):
            yield step("add", (*path, name), value)
