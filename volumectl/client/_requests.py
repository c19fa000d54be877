"""Each verb's request, as a pure function."""

import functools
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from volumectl.api import Key, Unstructured, to_json
from volumectl.api.internal import Resource, codec, wire
from volumectl.client._bodies import whole_seconds
from volumectl.client._request import Request, Target

# A node's stats summary, the largest subresource that is read in practice, is about 10 kB for each pod.
_MAX_SUBRESOURCE_BYTES = 32 * 1024 * 1024
_STRICT = {"fieldValidation": "Strict"}
_ANYTHING = f"{codec.MEDIA_TYPE}, */*"
_READS = ("GET", "HEAD", "OPTIONS")
# A namespace's own subresources are no kinds within it.
_API_PATH = re.compile(
    r"/(?:api/(?P<core>[^/]+)|apis/(?P<grouped>[^/]+/[^/]+))"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?=/(?!(?:status|finalize)$)[^/]))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<below>[^/]+).*)?)?/?"
)
_NEEDS_NO_ESCAPE = re.compile(r"[-.a-z0-9]+")
_CONNECTS = ("attach", "exec", "portforward", "proxy")

# Only the later one can say that the input has ended.
CHANNELS_V4, CHANNELS_V5 = "v4.channel.k8s.io", "v5.channel.k8s.io"


def get(target: Target) -> Request:
    return Request(method="GET", path=_object_path(target), about=target.resource)


def get_subresource(target: Target, subresource: str, timeout: float | None) -> Request:
    path = _object_path(target, subresource)
    return Request(
        method="GET", path=path, about=target.resource, timeout=timeout, max_bytes=_MAX_SUBRESOURCE_BYTES
    )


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


def create_subresource(target: Target, subresource: str, content: Mapping[str, Any], uid: str) -> Request:
    if subresource == "eviction" and uid:
        # It takes its precondition only here.
        options = content.get("deleteOptions") or {}
        guards = {"uid": uid, **(options.get("preconditions") or {})}
        content = {**content, "deleteOptions": {**options, "preconditions": guards}}
    metadata = {"name": target.key.name} | ({"uid": uid} if uid else {}) | (content.get("metadata") or {})
    return Request(
        method="POST",
        path=_object_path(target, subresource or "/"),
        query=_STRICT,
        body=codec.encode({**content, "metadata": metadata}),
        # What is behind a proxy is no object, and has no dry run.
        changes=None if subresource.partition("/")[0] in _CONNECTS else target,
        acts=True,
        answers="other",
        max_bytes=_MAX_SUBRESOURCE_BYTES,
    )


def evict(target: Target, guards: Mapping[str, str], options: Mapping[str, Any]) -> Request:
    content = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "deleteOptions": {**options, "preconditions": guards},
    }
    return create_subresource(target, "eviction", content, "")


def delete(
    target: Target, propagation: str, guards: Mapping[str, str], options: Mapping[str, Any] | None = None
) -> Request:
    body = codec.encode({"propagationPolicy": propagation, "preconditions": guards, **(options or {})})
    path, uid = _object_path(target), guards.get("uid", "")
    return Request(method="DELETE", path=path, body=body, changes=target, deleted_uid=uid)


def delete_all(
    target: Target, selectors: Mapping[str, str], propagation: str, options: Mapping[str, Any]
) -> Request:
    return Request(
        method="DELETE",
        path=collection_path(target.resource, target.key.namespace),
        query=selectors,
        body=codec.encode({"propagationPolicy": propagation, **options}),
        accept=wire.accepted(True, as_list=True),
        changes=target,
        answers="list",
        deleted_uid="",
    )


def keys_in(answer: bytes) -> list[Key] | None:
    """The objects that a `delete_all` reached, or None from a server that does not say."""
    content = codec.decode(answer)
    if "items" not in content:
        return None
    return [
        Key(each["metadata"].get("namespace", ""), each["metadata"]["name"])
        for each in content["items"] or ()
    ]


def logs(
    target: Target,
    container: str | None,
    flags: Mapping[str, bool],
    tail: int | None,
    since: float | datetime | None,
    timeout: float | None,
) -> Request:
    query = {"container": container or ""} | {name: "true" for name, is_set in flags.items() if is_set}
    if tail is not None:
        query["tailLines"] = str(tail)
    if isinstance(since, datetime):
        if since.utcoffset() is None:
            raise ValueError("since needs a time zone")
        query["sinceTime"] = since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    elif since is not None:
        query["sinceSeconds"] = str(max(whole_seconds(since, "since"), 1))
    path = _object_path(target, "log")
    return Request(method="GET", path=path, query=query, accept=_ANYTHING, timeout=timeout, streams=True)


def execute(
    target: Target, command: list[str], container: str | None, *, has_input: bool, timeout: float
) -> Request:
    streams = {"stdin": "true" if has_input else "", "stdout": "true", "stderr": "true"}
    return Request(
        method="GET",
        path=_object_path(target, "exec"),
        query={"command": command, "container": container or "", **streams},
        accept=_ANYTHING,
        acts=True,
        timeout=timeout,
        protocols=(CHANNELS_V5, CHANNELS_V4),
    )


def port_forward(target: Target, port: int) -> Request:
    if isinstance(port, bool) or not isinstance(port, int) or not 0 < port < 2**16:
        raise ValueError(f"a port is a number from 1 to 65535, not {port!r}")
    path, query = _object_path(target, "portforward"), {"ports": str(port)}
    return Request(
        method="GET", path=path, query=query, accept=_ANYTHING, acts=True, protocols=(CHANNELS_V4,)
    )


def raw(
    method: str, path: str, query: Mapping[str, str | list[str]], body: object, content_type: str | None
) -> Request:
    """Any request. Where its path names what it changes, a pass hears of that as of any other write."""
    if not (method.isascii() and method.isalpha()):
        raise ValueError(f"{method!r} is not an HTTP method")
    if not path.startswith("/") or "?" in path or "#" in path:
        raise ValueError("a path starts with /, and has no ? or #: pass parameters as query=")
    method, place = method.upper(), _API_PATH.fullmatch(path)
    if method == "PATCH" and not content_type:
        raise ValueError(f"a PATCH needs a content_type, such as {codec.PATCH_TYPES['merge']}")
    writes, changes = method not in _READS, None
    if writes and place and place["below"] not in _CONNECTS:
        version, plural, namespace = place["core"] or place["grouped"], place["plural"], place["namespace"]
        kind = Unstructured.of(version, plural, plural=plural, namespaced=bool(namespace))
        changes = Target(kind, Key(namespace or "", place["name"] or ""))
    request = Request(
        method=method,
        path=quote(path, safe="/%:@!$&'()*+,;="),
        query=query,
        body=body if body is None or isinstance(body, bytes) else codec.encode(to_json(body)),
        content_type=content_type or codec.MEDIA_TYPE,
        accept=_ANYTHING,
        changes=changes,
        answers="other",
        acts=writes,
        deleted_uid="" if method == "DELETE" else None,
        max_bytes=_MAX_SUBRESOURCE_BYTES,
    )
    return as_dry_run(request) if changes and query.get("dryRun") in ("All", ["All"]) else request


def as_dry_run(request: Request) -> Request:
    """The same request, which the server checks and answers, and does not store."""
    if not request.has_effects:
        return request
    if request.changes is None:
        raise ValueError(f"only objects have a dry run, and {request.path} names none")
    body = request.body
    if request.method == "DELETE" and body:
        # Of a delete that has a body, the server ignores the options in the query.
        try:
            body = codec.encode({**codec.decode(body), "dryRun": ["All"]})
        except (ValueError, TypeError):
            raise ValueError("the dry run of a DELETE needs a body that is a JSON object, or none") from None
    return replace(request, query={**request.query, "dryRun": "All"}, body=body, dry_run=True)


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
    return "/" + (text if _NEEDS_NO_ESCAPE.fullmatch(text) else quote(text, safe=""))
