"""Converts a custom resource between its versions, and loses nothing on the way there and back.

One version often cannot hold a field of another. So each step also converts its result back, and notes in an
annotation whatever did not return. The way back restores each such field, unless it has been changed since.
The metadata is the original's throughout, whatever a converter does.
"""

import asyncio
import contextlib
import copy
import functools
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from volumectl.api import DecodeError, Error, Key, to_json
from volumectl.api.internal import (
    ABSENT,
    FREE_FORM,
    Path,
    Resource,
    Schema,
    codec,
    definition_of,
    part_at,
    resource_of,
    value_at,
)
from volumectl.client import ConfigError
from volumectl.client.internal import Body, key_in
from volumectl.webhooks._failures import reported
from volumectl.webhooks._lenient import read_leniently

KEPT = "volumectl.io/kept-for-"
_HEAD = ("apiVersion", "kind", "metadata")
# How many objects of a list are converted before other tasks get a turn.
_SLICE = 20
# Of a note that does not fit as a whole. Each try reads the object, and a forged note can be long.
_MOST_TRIED = 100


class _Question(msgspec.Struct):
    uid: str
    objects: list[dict[str, Any]]
    wanted: str = msgspec.field(name="desiredAPIVersion")


class _Review(msgspec.Struct):
    request: _Question


class _Kept(msgspec.Struct, omit_defaults=True):
    """A field that was `original`, and comes back as `returned`. Each is a list of one value, or of none."""

    path: list[str]
    original: list[Any]
    returned: list[Any]


class ConversionFailed(Error):
    pass


class Converters:
    def __init__(self) -> None:
        self._functions: dict[tuple[type, type], Callable[[Any], object]] = {}

    @property
    def kinds(self) -> list[type]:
        return list(dict.fromkeys(kind for pair in self._functions for kind in pair))

    @property
    def crd_names(self) -> list[str]:
        return sorted({str(resource_of(kind)) for kind in self.kinds})

    def add(self, source: type, target: type, function: Callable[[Any], object]) -> None:
        one, other = resource_of(source), resource_of(target)
        if definition_of(source) is not source or definition_of(target) is not target:
            raise TypeError("a converter takes the CustomResource classes that define two versions")
        if (one.group, one.kind) != (other.group, other.kind) or one.version == other.version:
            raise TypeError(
                f"{source.__name__} and {target.__name__} are not two versions of one kind: give both "
                "the same kind=, and the same group in api_version="
            )
        if self._functions.setdefault((source, target), function) is not function:
            raise ValueError(f"there is a converter from {source.__name__} to {target.__name__} already")

    def require_complete(self, crd: Body) -> None:
        """Raises unless each version of that CRD can become each other."""
        spec = crd["spec"]
        for each in self.kinds:
            _schema_of(each)  # Now, as that would hold up the first call.
        schemas = {each["name"]: _shape(each["schema"]) for each in spec["versions"]}
        first, *others = schemas.values()
        if crd["metadata"]["name"] not in self.crd_names and all(each == first for each in others):
            return
        kind = spec["names"]["kind"]
        for source, target in ((one, other) for one in schemas for other in schemas if one != other):
            if not self._chain(kind, f"{spec['group']}/{source}", f"{spec['group']}/{target}"):
                raise ConfigError(f"no converter leads from {source} of {kind} to {target}: declare one")

    async def review(self, body: bytes) -> Body:
        """Raises `ValueError` if `body` is no review."""
        asked = msgspec.json.decode(body, type=_Review).request
        response: Body = {"uid": asked.uid, "result": {"status": "Success"}, "convertedObjects": []}
        try:
            for done, each in enumerate(asked.objects, 1):
                response["convertedObjects"].append(self.convert(each, asked.wanted))
                if done % _SLICE == 0:
                    await asyncio.sleep(0)
        except ConversionFailed as error:
            response = {"uid": asked.uid, "result": {"status": "Failure", "message": str(error)}}
        return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response}

    def convert(self, content: Body, api_version: str) -> Body:
        if content.get("apiVersion") == api_version:
            return content
        chain = self._chain(content.get("kind"), content.get("apiVersion"), api_version)
        if not chain or not isinstance(content.setdefault("metadata", {}), dict):
            raise ConversionFailed(f"no converter leads from that object to {api_version[:253]}")
        for source, target in chain:
            content = self._step(content, source, target)
        return content

    def lost(self, content: Body, source: type, target: type) -> list[str]:
        """The fields that the author's own functions do not bring back from `target`."""
        returned = self._unaided(self._unaided(content, source, target), target, source)
        return [".".join(each.path) for each in _lost(content, returned, source)]

    def _unaided(self, content: Body, source: type, target: type) -> Body:
        resource = resource_of(source)
        for one, other in self._chain(resource.kind, resource.api_version, resource_of(target).api_version):
            content = self._call(content, one, other)
        return content

    def _step(self, content: Body, source: type, target: type) -> Body:
        annotations = dict(content["metadata"].get("annotations") or {})
        converted = _restored(
            self._call(content, source, target), annotations.pop(_kept_for(target), ""), target
        )
        if lost := _lost(content, self._unaided(converted, target, source), source):
            annotations[_kept_for(source)] = codec.encode_sorted(lost).decode()
        else:
            annotations.pop(_kept_for(source), None)
        metadata = {name: value for name, value in content["metadata"].items() if name != "annotations"}
        return {**converted, "metadata": metadata | ({"annotations": annotations} if annotations else {})}

    def _call(self, content: Body, source: type, target: type) -> Body:
        resource, key = resource_of(target), key_in(content)
        try:
            obj = read_leniently(source, codec.encode(content))
        except DecodeError as error:
            raise ConversionFailed(f"the {resource.kind} {key} {error}") from None
        try:
            if not isinstance(result := self._functions[source, target](obj), target):
                raise TypeError(f"it returned a {type(result).__name__}, not a {target.__name__}")
            body = _pruned(_body(to_json(result)), _schema_of(target))
        except Exception as error:
            raise ConversionFailed(reported(_title(source, resource, key), error, resource)) from None
        return {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": content["metadata"],
            **body,
        }

    def _chain(self, kind: object, start: object, end: str) -> list[tuple[type, type]]:
        """The shortest, or an empty one if there is none."""
        known = [each for each in self.kinds if resource_of(each).kind == kind]
        ways = {each: list[tuple[type, type]]() for each in known if resource_of(each).api_version == start}
        waiting = deque(ways)
        while waiting:
            if resource_of(here := waiting.popleft()).api_version == end:
                return ways[here]
            for there in known:
                if (here, there) in self._functions and there not in ways:
                    ways[there] = [*ways[here], (here, there)]
                    waiting.append(there)
        return []


def _title(source: type, target: Resource, key: Key) -> str:
    return f"the converter of the {target.kind} {key} from {resource_of(source).version} to {target.version}"


def _kept_for(kind: type) -> str:
    return KEPT + resource_of(kind).version


def _body(content: Body) -> Body:
    return {name: value for name, value in content.items() if name not in _HEAD}


@functools.cache
def _schema_of(kind: Any) -> Schema:
    schema: Schema = kind.crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    return schema


def _pruned(value: Any, schema: Schema) -> Any:
    """As the server will keep it. A model carries undeclared fields, which would seem to come back."""
    if isinstance(value, list):
        return [_pruned(each, schema.get("items", FREE_FORM)) for each in value]
    if not isinstance(value, dict):
        return value
    others = schema.get("additionalProperties", FREE_FORM if FREE_FORM.items() <= schema.items() else None)
    head = dict.fromkeys(_HEAD if schema.get("x-kubernetes-embedded-resource") else (), FREE_FORM)
    declared = schema.get("properties", {}) | head
    return {
        name: _pruned(each, inner)
        for name, each in value.items()
        if (inner := declared.get(name, others)) is not None
    }


def _fits(kind: type, content: Body) -> bool:
    try:
        codec.decoder_for(kind)(codec.encode(content))
    except DecodeError:
        return False
    return True


def _lost(original: Body, returned: Body, kind: type) -> list[_Kept]:
    @functools.cache
    def typed() -> list[object]:
        return [codec.decoder_for(kind)(codec.encode(each)) for each in (original, returned)]

    def matters(kept: _Kept) -> bool:
        if any(each not in ([], {}) for each in (*kept.original, *kept.returned)):
            return True
        # Empty and absent can be one list to the type, or a selector of everything and no selector.
        try:
            one, other = (part_at(each, tuple(kept.path)) for each in typed())
        except DecodeError:
            return True
        return bool(one != other)

    return list(filter(matters, _differences(_body(original), _body(returned), ())))


def _differences(original: Any, returned: Any, path: Path) -> Iterator[_Kept]:
    if isinstance(original, dict) and isinstance(returned, dict):
        for name in sorted(original.keys() | returned.keys()):
            yield from _differences(original.get(name, ABSENT), returned.get(name, ABSENT), (*path, name))
    elif _boxed(original) != _boxed(returned):
        yield _Kept([*map(str, path)], _boxed(original), _boxed(returned))


def _boxed(value: Any) -> list[Any]:
    return [] if value is ABSENT else [value]


def _restored(content: Body, note: str, kind: type) -> Body:
    """Whoever can write the object can write the note, so a field counts only if it fits the type."""
    with contextlib.suppress(ValueError, RecursionError, DecodeError):
        fields = msgspec.json.decode(note, type=list[_Kept])
        fields = [each for each in fields if each.path and each.path[0] not in _HEAD]
        if _fits(kind, whole := _with_fields(content, fields)):
            return whole
        if not _fits(kind, content):
            read_leniently(kind, codec.encode(whole))
            return whole
        for each in fields[:_MOST_TRIED]:
            if _fits(kind, whole := _with_fields(content, [each])):
                content = whole
    return content


def _with_fields(content: Body, fields: list[_Kept]) -> Body:
    whole = copy.deepcopy(content)
    for each in fields:
        parent, name = value_at(whole, each.path[:-1]), each.path[-1]
        if isinstance(parent, dict) and _boxed(parent.get(name, ABSENT)) == each.returned:
            parent.pop(name, None)
            parent.update((name, value) for value in each.original)
    return whole


def _shape(schema: Any, *, is_names: bool = False) -> Any:
    """Without its descriptions."""
    if not isinstance(schema, dict):
        return schema
    return {
        name: _shape(value, is_names=name == "properties" and not is_names)
        for name, value in schema.items()
        if is_names or name != "description"
    }
