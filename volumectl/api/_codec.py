"""The one place that knows the bytes on the wire, and in the caches, to be JSON."""

import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Raw

from volumectl.api._errors import DecodeError
from volumectl.api._known_fields import check_view
from volumectl.api._nesting import CUT, cutting_if_too_deep
from volumectl.api._origin import Document
from volumectl.api._reading import link, read_as, read_custom
from volumectl.api._resource import Resource
from volumectl.api._writing import to_json

T = TypeVar("T")

MEDIA_TYPE = "application/json"
PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "steps": "application/json-patch+json",
    "apply": "application/apply-patch+yaml",
}
# An object with each of its top-level fields still undecoded.
Undecoded = dict[str, Raw]
Decoder = Callable[..., T]

_TOO_DEEP = "is nested too deeply"
# The server parses an apply as YAML, which folds these characters as line breaks, or refuses them.
_NOT_FOR_YAML = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]|\xef\xbb\xbf|\xef\xbf[\xbe\xbf]")

encode = msgspec.json.Encoder().encode
encode_sorted = msgspec.json.Encoder(order="sorted").encode
decode = msgspec.json.Decoder().decode
_split = cutting_if_too_deep(msgspec.json.Decoder(Undecoded).decode)


def encode_apply(content: Any) -> bytes:
    data = encode(content)
    if data.isascii() and b"\x7f" not in data:
        return data
    return _NOT_FOR_YAML.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), data)


def accepted(metadata_only: bool, *, as_list: bool) -> str:
    if not metadata_only:
        return MEDIA_TYPE
    return f"{MEDIA_TYPE};as=PartialObjectMetadata{'List' * as_list};g=meta.k8s.io;v=v1,{MEDIA_TYPE}"


def from_json(kind: type[T], content: Any) -> T:
    """Read plain values, such as a parsed manifest, as `kind`. A write sends exactly what was there.

    Raises `DecodeError` if they do not fit.
    """
    return decoder_for(kind)(encode(to_json(content)))


def decoder_for(kind: type[T]) -> Decoder[T]:
    """A function from bytes to `kind`, which raises `DecodeError` when they do not fit.

    Its second argument is a `Document` of the same content, for a caller that holds it more cheaply.
    """
    return cast("Decoder[T]", _decoder_for(cast("type", kind)))


@functools.lru_cache(maxsize=1024)
def _decoder_for(kind: Any) -> Decoder[Any]:
    check_view(kind)
    is_view = isinstance(kind, msgspec.StructMeta)
    decode_view = msgspec.json.Decoder(kind, dec_hook=read_custom).decode if is_view else None

    def decode_object(data: bytes, document: Document | None = None) -> Any:
        document = document or Document(functools.partial(decode, data))
        try:
            if decode_view:
                try:
                    view = decode_view(data)
                except msgspec.ValidationError:
                    pass  # The slower way below knows Go's habits, and says what else is wrong.
                else:
                    link(view, document)
                    return view
            return read_as(kind, decode(data), document)
        except RecursionError:
            raise DecodeError(_TOO_DEEP) from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise DecodeError("is not JSON") from None

    return decode_object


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


class Page(msgspec.Struct):
    metadata: ListMetadata
    # Go sends null for none. It is never left out.
    items: list[Raw] | None
    kind: str = ""
    api_version: str = msgspec.field(default="", name="apiVersion")


class WatchEvent(msgspec.Struct, gc=False):
    type: str
    object: Undecoded

    def bookmark(self) -> ListMetadata:
        return msgspec.json.decode(self.object["metadata"], type=ListMetadata)


_decode_page = cutting_if_too_deep(msgspec.json.Decoder(Page).decode)
decode_event = cutting_if_too_deep(msgspec.json.Decoder(WatchEvent).decode)
decode_item: Callable[[Raw], Undecoded] = _split
_decode_header = msgspec.json.Decoder(Header).decode


def decode_page(data: bytes, resource: Resource) -> Page:
    """Raises `ValueError` for anything but a list of that resource, which would look like an empty one."""
    page = _decode_page(data)
    if page.kind == "PartialObjectMetadataList":
        return page
    # A CRD may give its lists any name, but never that of another built-in kind's.
    named = page.kind in ("", "List", f"{resource.kind}List") or not (
        resource.built_in or page.kind == "Status"
    )
    if not named or page.api_version not in ("", resource.api_version):
        raise ValueError(f"it is a {page.kind[:64]} of {page.api_version[:64] or 'no version'}")
    return page


def header_of(item: Undecoded) -> Header:
    return _decode_header(item["metadata"])


def encode_event(event_type: str, content: Any) -> bytes:
    return encode({"type": event_type, "object": content})


def split_events(data: bytes) -> list[bytes]:
    """The whole events in a part of a watch, and last whatever follows them."""
    return data.split(b"\n")


def whole(item: Undecoded, resource: Resource, *, managed_fields: bool) -> bytes:
    """An item of a list or a watch, as an object of its own. Raises `DecodeError` if it is too deep."""
    # Items of a list name no kind, and metadata-only objects name PartialObjectMetadata.
    parts: dict[str, Any] = {**item, "apiVersion": resource.api_version, "kind": resource.kind}
    if not managed_fields:
        parts["metadata"] = _split(item["metadata"])
        parts["metadata"].pop("managedFields", None)
    if CUT in (data := encode(parts)):
        raise DecodeError(_TOO_DEEP)
    return data


def metadata_parts(item: Undecoded) -> Undecoded:
    return _split(item["metadata"])


class Writer(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """An entry of `managedFields`."""

    manager: str = ""
    operation: str = ""
    subresource: str = ""
    time: str | None = None
    fields_v1: Raw = Raw(b"{}")


class _Written(msgspec.Struct, rename="camel"):
    managed_fields: list[Writer] | None = None


class _WrittenObject(msgspec.Struct):
    metadata: _Written | None = None


_decode_written = msgspec.json.Decoder(_Written).decode
_decode_written_object = msgspec.json.Decoder(_WrittenObject).decode


def writers_of(source: bytes | Undecoded) -> list[Writer]:
    """Who wrote which fields of an object, or nobody if its server keeps no such record."""
    try:
        metadata = (
            _decode_written_object(source).metadata
            if isinstance(source, bytes)
            else _decode_written(source["metadata"])
        )
    except (ValueError, RecursionError):
        return []
    return (metadata and metadata.managed_fields) or []
