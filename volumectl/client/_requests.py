"""Each verb's request, as a pure function."""

import functools
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from volumectl.api import Key
from volumectl.api.internal import Resource, codec
from volumectl.client._request import Request, Target

# A node's stats summary, the largest subresource that is read in practice, is about 10 kB for each pod.
_MAX_SUBRESOURCE_BYTES = 32 * 1024 * 1024
_STRICT = {"fieldValidation": "Strict"}


def get(target: Target) -> Request:
    return Request(method="GET", path=_object_path(target))


def get_subresource(target: Target, subresource: str, timeout: float | None) -> Request:
    path = _object_path(target, subresource)
    return Request(method="GET", path=path, timeout=timeout, max_bytes=_MAX_SUBRESOURCE_BYTES)


def discover(api_version: str) -> Request:
    return Request(method="GET", path=_version_path(api_version))


def create(target: Target, content: Mapping[str, Any]) -> Request:
    _require_namespace(target)
    path = collection_path(target.resource, target.key.namespace)
    return Request(method="POST", path=path, query=_STRICT, body=codec.encode(content), changes=target)


def apply(target: Target, content: Mapping[str, Any], subresource: str = "", *, force: bool) -> Request:
    return Request(
        method="PATCH",
        path=_object_path(target, subresource),
        query={**_STRICT, "force": "true" if force else ""},
        body=codec.encode_apply(content),
        content_type=codec.PATCH_TYPES["apply"],
        changes=target,
    )


def patch(target: Target, content: Any, subresource: str = "", *, strategic: bool = False) -> Request:
    """A list is a JSON Patch, and a mapping a merge patch."""
    form = "steps" if isinstance(content, list) else "strategic" if strategic else "merge"
    return Request(
        method="PATCH",
        path=_object_path(target, subresource),
        query=_STRICT,
        body=codec.encode(content),
        content_type=codec.PATCH_TYPES[form],
        changes=target,
    )


def delete(target: Target, propagation: str, guards: Mapping[str, str]) -> Request:
    body = codec.encode({"propagationPolicy": propagation, "preconditions": guards})
    path, uid = _object_path(target), guards.get("uid", "")
    return Request(method="DELETE", path=path, body=body, changes=target, deleted_uid=uid)


def _version_path(api_version: str) -> str:
    root = "/apis" if "/" in api_version else "/api"
    return root + "".join(_segment(part, "API version") for part in api_version.split("/", 1))


@functools.lru_cache(maxsize=1024)
def collection_path(resource: Resource, namespace: str | None) -> str:
    scope = "/namespaces" + _segment(namespace, "namespace") if resource.namespaced and namespace else ""
    return _version_path(resource.api_version) + scope + _segment(resource.plural, "resource name")


def _object_path(target: Target, subresource: str = "") -> str:
    resource, key = target.resource, target.key
    if not isinstance(key, Key):
        raise TypeError(f"an object is named by Key(namespace, name), not by {key!r}")
    _require_namespace(target)
    below = "".join(_segment(part, "subresource") for part in subresource.split("/")) if subresource else ""
    return collection_path(resource, key.namespace) + _segment(key.name, "name") + below


def _require_namespace(target: Target) -> None:
    if target.resource.namespaced and not target.key.namespace:
        raise ValueError(f"the {target.resource.kind} {target.key.name!r} needs a namespace")


def _segment(text: str, what: str) -> str:
    # The server unescapes a path before it splits it, so escaping cannot make these safe.
    if text in ("", ".", "..") or "/" in text or "%" in text:
        raise ValueError(f"{text!r} is not a valid {what}")
    return "/" + quote(text, safe="")
