"""From a request to a read or a write of the store, for one client and with its rights."""

import asyncio
import copy
import re
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

from volumectl import ApiError, Key, Selector
from volumectl.api.internal import FieldSelector, Resource, codec
from volumectl.client.internal import Collection, Request, Response, Watch
from volumectl.testing._fake._garbage import Collector
from volumectl.testing._fake._kinds import Kind, Kinds
from volumectl.testing._fake._status import about, bad_request, unsupported
from volumectl.testing._fake._store import Document, Store
from volumectl.testing._fake._writes import Write, generated_name

# If a request took no time, a controller that never stops writing would stop a virtual clock.
_LATENCY = 0.001
# A namespace's own subresources are no kinds within it.
_PATH = re.compile(
    r"/(?:api/|apis/(?=[^/]+/))(?P<version>(?<=api/)[^/]+|[^/]+/[^/]+)"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?=/(?!(?:status|finalize)$)))?"
    r"(?:/(?P<plural>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<subresource>.+))?)?)?"
)
_VERBS = {"POST": "create", "PATCH": "patch", "DELETE": "delete", "GET": "get"}
_VERBS_OF_COLLECTIONS = {"POST": "create", "DELETE": "deletecollection", "GET": "list"}
# The server computes these, or keeps them as another kind.
_NOT_STORED = re.compile(r"\w+reviews\.auth.*|bindings|componentstatuses|events\.events\.k8s\.io")
_FLAGS = {"allowWatchBookmarks", "force", "pretty", "sendInitialEvents", "watch"}
# A server need not heed `limit`, and this one does not.
_OPTIONS = {"dryRun", "fieldManager", "fieldSelector", "fieldValidation", "labelSelector", "limit"}
_OPTIONS |= {"resourceVersion", "resourceVersionMatch", "timeout", "timeoutSeconds"}
_COMPUTED_FIELDS = {("Event", "source"), ("Job", "status.successful")}
_RBAC = "rbac.authorization.k8s.io"
_NO_SUCH_PATH = "the server could not find the requested resource"


@dataclass(frozen=True, slots=True)
class Endpoint:
    store: Store
    kinds: Kinds
    # The Roles and ClusterRoles of the client, or None for an administrator.
    roles: Sequence[Document] | None = None
    # A controller retries whatever its pass raises, so the test would not hear of these.
    unsupported: list[str] = field(default_factory=list)

    async def send(self, request: Request) -> Response:
        await asyncio.sleep(_LATENCY)
        self.store.require_connection(self.store.outages)
        if request.before_sending:
            request.before_sending()
        try:
            answer = await self._answer(request)
        except ApiError as error:
            status = {
                "code": error.code,
                "reason": error.reason,
                "message": error.message,
                "details": error.details,
            }
            return Response(error.code, codec.encode({"kind": "Status", "status": "Failure", **status}))
        except NotImplementedError as error:
            self.unsupported.append(str(error))
            raise
        if isinstance(answer, _Stream):
            return Response(200, b"", answer)
        return Response(
            201 if request.method == "POST" else 200, codec.encode(answer), content_type=codec.MEDIA_TYPE
        )

    async def _answer(self, request: Request) -> "Document | _Stream":
        if not (match := _PATH.fullmatch(request.path)):
            raise unsupported(f"answer {request.method} {request.path}")
        version, namespace, plural, name, subresource = (unquote(each or "") for each in match.groups())
        served = self.kinds.served_in(version)
        if served and not plural:
            return {
                "resources": [
                    {"name": it.plural, "kind": it.kind, "namespaced": it.namespaced} for it in served
                ]
            }
        resource = next((each for each in served if each.plural == plural), None)
        if resource is None or (bool(namespace) != resource.namespaced and (namespace or name)):
            raise ApiError(_NO_SUCH_PATH, code=404, reason="NotFound")
        query = _options(request)
        verb = (
            "watch" if "watch" in query else (_VERBS if name else _VERBS_OF_COLLECTIONS).get(request.method)
        )
        self._require_support(request, resource, verb, subresource)
        kind = self.kinds[resource]
        if subresource and not kind.has_status:
            raise about(resource, name, 404, "NotFound", "not found")
        write = Write(
            store=self.store,
            kind=kind,
            key=Key(namespace, name),
            manager=query.get("fieldManager", ""),
            subresource=subresource,
            dry_run="dryRun" in query,
            strict=query.get("fieldValidation") == "Strict",
        )
        try:
            body = codec.decode(request.body or b"{}")
        except ValueError:
            raise unsupported("read a body that is not JSON") from None
        if isinstance(body, dict) and request.method == "DELETE":
            write = replace(write, dry_run=write.dry_run or bool(body.get("dryRun")))
        if verb in ("list", "watch", "deletecollection"):
            return await self._on_collection(
                verb, write, _collection(kind, namespace, query, request), query, body
            )
        self._authorize(verb or "", write)
        if verb == "get":
            return write.existing()
        if verb == "delete":
            return self._delete(write, body)
        if verb == "create":
            metadata = body.get("metadata") or {}
            if not metadata.get("name") and (prefix := metadata.get("generateName")):
                metadata["name"] = generated_name(prefix)
            write = replace(write, key=Key(namespace, metadata.get("name", "")))
        answer = write.create(body) if verb == "create" else self._patch(write, request, body, query)
        if not write.dry_run:
            Collector(self.store, self.kinds).after(write, answer["metadata"]["uid"])
        return answer

    def _require_support(
        self, request: Request, resource: Resource, verb: str | None, subresource: str
    ) -> None:
        if subresource not in ("", "status"):
            raise unsupported(f"serve the subresource {subresource} of {resource}")
        if verb is None:
            raise unsupported(f"answer {request.method} {request.path}")
        if _NOT_STORED.fullmatch(str(resource)):
            raise unsupported(f"serve {resource}")
        if self.roles is not None and resource.group == _RBAC and verb in ("create", "patch"):
            raise unsupported("judge which rights a manager may grant")
        if resource.kind == "CustomResourceDefinition":
            raise unsupported("serve CRDs as objects", "call its install()")
        if request.content_type == codec.PATCH_TYPES["strategic"] and resource.built_in:
            raise unsupported("make a strategic merge patch", "use update(), or test that on a real server")
        versions = {each for each in self.store.resources if str(each) == str(resource)} - {resource}
        for other in versions:
            raise unsupported(
                f"convert {resource} from {other.version} to {resource.version}", "use one version"
            )

    def _authorize(self, verb: str, write: Write) -> None:
        resource, (namespace, name) = write.kind.resource, write.key
        plural = f"{resource.plural}/{write.subresource}".rstrip("/")
        if self.roles is not None and not any(
            role["metadata"].get("namespace", namespace) == namespace
            and resource.group in rule["apiGroups"]
            and plural in rule["resources"]
            and verb in rule["verbs"]
            and name in rule.get("resourceNames", [name])
            for role in self.roles
            for rule in role["rules"]
        ):
            where = f'in the namespace "{namespace}"' if namespace else "at the cluster scope"
            what = f'{verb} resource "{plural}" in API group "{resource.group}" {where}'
            raise about(resource, name, 403, "Forbidden", f"is forbidden: the manager cannot {what}")

    def _patch(self, write: Write, request: Request, body: Any, query: dict[str, str]) -> Document:
        if request.content_type == codec.PATCH_TYPES["apply"]:
            if write.old is None and not write.subresource:
                self._authorize("create", write)
            return write.apply(body, force="force" in query)
        if request.content_type == codec.PATCH_TYPES["merge"]:
            return write.patch(_merge_patched(copy.deepcopy(write.existing()), body))
        if request.content_type == codec.PATCH_TYPES["steps"]:
            return write.patch(_stepped(write.existing(), body))
        raise ApiError(
            "the body of the request was in an unknown format", code=415, reason="UnsupportedMediaType"
        )

    def _delete(self, write: Write, options: Document) -> Document:
        uid, collector = write.existing()["metadata"]["uid"], Collector(self.store, self.kinds)
        staying = write.delete(options)
        if not write.dry_run:
            if options.get("propagationPolicy") == "Orphan":
                collector.orphan(uid)
            collector.after(write, uid)
        return staying or {
            "kind": "Status",
            "status": "Success",
            "details": {"name": write.key.name, "uid": uid},
        }

    async def _on_collection(
        self, verb: str, write: Write, collection: Collection, query: dict[str, str], options: Document
    ) -> "Document | _Stream":
        # RBAC takes a selector of one name for that name.
        names = (value for path, equal, value in collection.fields.terms if path == "metadata.name" and equal)
        self._authorize(verb, replace(write, key=Key(write.key.namespace, next(names, ""))))
        feed = self.store.list_watch(collection)
        if verb == "watch":
            stack, seconds = AsyncExitStack(), int(query.get("timeoutSeconds", 0))
            return _Stream(
                await stack.enter_async_context(feed.watch(query.get("resourceVersion"), seconds, 0)), stack
            )
        items = sorted(feed.current(), key=lambda each: str(Key.of(each)))
        if verb == "deletecollection":
            if write.kind.resource.namespaced and not collection.namespace:
                raise ApiError("the server does not allow this method", code=405, reason="MethodNotAllowed")
            for each in (replace(write, key=Key.of(item)) for item in items):
                if each.old:
                    self._delete(each, options)
        return {"metadata": {"resourceVersion": str(self.store.version)}, "items": items}


@dataclass(frozen=True, slots=True)
class _Stream:
    watch: Watch
    stack: AsyncExitStack

    async def read(self, deadline: float) -> bytes:
        return b"".join(line + b"\n" for line in await self.watch.read(deadline))

    async def close(self) -> None:
        await self.stack.aclose()


def _options(request: Request) -> dict[str, str]:
    values = {
        name: value if isinstance(value, str) else value[0] for name, value in request.query.items() if value
    }
    options = {
        name: value for name, value in values.items() if name not in _FLAGS or value.lower() != "false"
    }
    for name in options.keys() - _FLAGS - _OPTIONS:
        raise unsupported(f"take the option {name}")
    if options.get("resourceVersionMatch") == "Exact":
        raise unsupported("read an earlier version")
    if options.get("resourceVersion") == "0":
        del options["resourceVersion"]
    return options


def _collection(kind: Kind, namespace: str, query: dict[str, str], request: Request) -> Collection:
    fields = FieldSelector.of(query.get("fieldSelector", ""))
    for path, _, _ in fields.terms:
        if path not in ("metadata.name", "metadata.namespace", *kind.selectable):
            if (kind.resource.kind, path) in _COMPUTED_FIELDS:
                raise unsupported(f"select a {kind.resource.kind} by {path}")
            raise bad_request(f"field label not supported: {path}")
    labels, metadata_only = (
        Selector(query.get("labelSelector", "")),
        "PartialObjectMetadata" in request.accept,
    )
    return Collection(kind.resource, namespace or None, labels, fields, metadata_only)


def _merge_patched(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    merged = target if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = _merge_patched(merged.get(name), value)
    return merged


def _stepped(content: Document, steps: list[Document]) -> Document:
    import jsonpatch
    import jsonpointer

    try:
        patched: Document = jsonpatch.apply_patch(content, steps)
    except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError):
        # The library's message quotes the object, which may be a Secret.
        raise ApiError("a step of the patch does not apply", code=422, reason="Invalid") from None
    return patched
