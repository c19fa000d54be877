"""Lists and watches as they arrive, before anyone has chosen a type for their objects.

A `Format` takes them apart, and says how its bytes become JSON. Nothing above this knows which format it has.
JSON's is here, and protobuf's in `_protobuf`.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec
from msgspec import Raw

from volumectl.api import _codec as codec
from volumectl.api._errors import DecodeError
from volumectl.api._nesting import CUT, TOO_DEEP, cutting_if_too_deep
from volumectl.api._origin import Document
from volumectl.api._resource import Resource

T = TypeVar("T")

PROTOBUF = "application/vnd.kubernetes.protobuf"


class Header(msgspec.Struct, rename="camel", gc=False):
    """The metadata that a cache decodes for every object."""

    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str | None] | None = None


class ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")
    annotations: dict[str, str] | None = None


class OfMetadata(msgspec.Struct):
    """For `Format.as_json`."""

    metadata: Any


class Item(Protocol):
    """Its methods raise `ValueError` or `KeyError` if it is no object."""

    @property
    def format(self) -> "Format": ...

    def header(self) -> Header: ...

    def metadata(self) -> bytes:
        """In JSON."""

    def record(self) -> bytes:
        """In its format, an object that has nothing but who wrote which of its fields, bar the status."""

    def whole(self, *, managed_fields: bool) -> bytes:
        """In its format. Ask last of all, as it may drop what it leaves out. Can raise `DecodeError`."""


class Page(NamedTuple):
    metadata: ListMetadata
    items: Sequence[Item]


class WatchEvent(msgspec.Struct, gc=False):
    type: str
    item: Item

    def bookmark(self) -> ListMetadata:
        return msgspec.json.decode(self.item.metadata(), type=ListMetadata)


class Frames(Protocol):
    """Cuts the parts of one watch into events."""

    @property
    def is_midway(self) -> bool: ...

    def after(self, data: bytes) -> list[bytes]:
        """Those that this part completes."""


class Format(Protocol):
    """Of one kind. What it cannot take apart raises `ValueError`."""

    def page(self, data: bytes) -> Page: ...

    def frames(self) -> Frames: ...

    def events(self, frames: Iterable[bytes]) -> Iterable[WatchEvent | bytes]:
        """For an ERROR, the bytes of its Status."""

    def as_json(self, data: bytes, kind: Any = None) -> bytes:
        """From what `Item.whole` gave. It may leave out the fields that `kind` does not declare."""


def accepted(metadata_only: bool, *, as_list: bool, protobuf: bool = False) -> str:
    choices = [PROTOBUF, codec.MEDIA_TYPE] if protobuf else [codec.MEDIA_TYPE]
    if metadata_only:
        only = f";as=PartialObjectMetadata{'List' * as_list};g=meta.k8s.io;v=v1"
        choices = [*(each + only for each in choices), codec.MEDIA_TYPE]
    return ",".join(choices)


def read(item: Item, kind: type[T]) -> T:
    as_json, data = item.format.as_json, item.whole(managed_fields=True)
    return codec.decoder_for(kind)(as_json(data, kind), Document(lambda: codec.decode(as_json(data))))


def require_list_of(resource: Resource, api_version: str, kind: str) -> None:
    """Anything else would look like an empty list."""
    # A CRD may give its lists any name, but never that of another built-in kind's.
    named = kind in ("", "List", f"{resource.kind}List") or not (resource.built_in or kind == "Status")
    if kind != "PartialObjectMetadataList" and not (named and api_version in ("", resource.api_version)):
        raise ValueError(f"it is a {kind[:64]} of {api_version[:64] or 'no version'}")


def require_kind(resource: Resource, kind: str) -> None:
    """The same for an event, as a list can come as a stream of those."""
    if resource.built_in and kind not in ("", resource.kind, "PartialObjectMetadata"):
        raise ValueError(f"it is about a {kind[:64]}")


class _JsonPage(msgspec.Struct, rename="camel"):
    metadata: ListMetadata
    # Go sends null for none. It is never left out.
    items: list[Raw] | None
    kind: str = ""
    api_version: str = ""


class _JsonEvent(msgspec.Struct, gc=False):
    type: str
    object: dict[str, Raw]


_decode_page = cutting_if_too_deep(msgspec.json.Decoder(_JsonPage).decode)
_decode_event = cutting_if_too_deep(msgspec.json.Decoder(_JsonEvent).decode)
_decode_header = msgspec.json.Decoder(Header).decode
_decode_text = msgspec.json.Decoder(str).decode
# An object's fields, each still undecoded.
split = cutting_if_too_deep(msgspec.json.Decoder(dict[str, Raw]).decode)


@functools.cache
def json_format(resource: Resource) -> Format:
    return _Json(resource)


class _Json:
    def __init__(self, resource: Resource) -> None:
        self._resource = resource
        # Items of a list name no kind, and metadata-only objects name PartialObjectMetadata.
        self.names = {"apiVersion": resource.api_version, "kind": resource.kind}

    def page(self, data: bytes) -> Page:
        page = _decode_page(data)
        require_list_of(self._resource, page.api_version, page.kind)
        return Page(page.metadata, [_JsonItem(self, each) for each in page.items or ()])

    def frames(self) -> Frames:
        return _Lines()

    def events(self, frames: Iterable[bytes]) -> Iterable[WatchEvent | bytes]:
        for event in map(_decode_event, filter(None, frames)):
            name, parts = event.type, event.object
            if name != "ERROR" and "kind" in parts:
                require_kind(self._resource, _decode_text(parts["kind"]))
            yield codec.encode(parts) if name == "ERROR" else WatchEvent(name, _JsonItem(self, parts))

    def as_json(self, data: bytes, kind: Any = None) -> bytes:
        return data


class _JsonItem(msgspec.Struct, gc=False):
    format: _Json
    # Those of a page are taken apart one at a time, so that the loop can run between them.
    content: Raw | dict[str, Raw]

    def header(self) -> Header:
        return _decode_header(self._parts()["metadata"])

    def metadata(self) -> bytes:
        return bytes(self._parts()["metadata"])

    def record(self) -> bytes:
        writers = codec.writers_of(b'{"metadata":%b}' % self.metadata())
        return codec.encode(
            {"metadata": {"managedFields": [it for it in writers if it.subresource != "status"]}}
        )

    def whole(self, *, managed_fields: bool) -> bytes:
        parts: dict[str, Any] = self._parts() | self.format.names
        if not managed_fields:
            parts["metadata"] = split(parts["metadata"])
            parts["metadata"].pop("managedFields", None)
        if CUT in (data := codec.encode(parts)):
            raise DecodeError(TOO_DEEP)
        return data

    def _parts(self) -> dict[str, Raw]:
        if isinstance(self.content, Raw):
            self.content = split(self.content)
        return self.content


class _Lines:
    def __init__(self) -> None:
        self._begun: list[bytes] = []

    @property
    def is_midway(self) -> bool:
        return bool(self._begun)

    def after(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if lines and self._begun:
            lines[0] = b"".join([*self._begun, lines[0]])
            self._begun.clear()
        if rest:
            self._begun.append(rest)
        return lines
