"""Between objects and JSON, in which all is written, and into which `_wire` turns all that is listed."""

import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Raw

from volumectl.api._errors import DecodeError
from volumectl.api._known_fields import check_view
from volumectl.api._nesting import TOO_DEEP
from volumectl.api._origin import Document
from volumectl.api._reading import link, read_as, read_custom
from volumectl.api._writing import to_json

T = TypeVar("T")

MEDIA_TYPE = "application/json"
PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "steps": "application/json-patch+json",
    "apply": "application/apply-patch+yaml",
}
Decoder = Callable[..., T]

# The server parses an apply as YAML, which folds these characters as line breaks, or refuses them.
_NOT_FOR_YAML = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]|\xef\xbb\xbf|\xef\xbf[\xbe\xbf]")

encode = msgspec.json.Encoder().encode
encode_sorted = msgspec.json.Encoder(order="sorted").encode
decode = msgspec.json.Decoder().decode


def encode_apply(content: Any) -> bytes:
    data = encode(content)
    if data.isascii() and b"\x7f" not in data:
        return data
    return _NOT_FOR_YAML.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), data)


def from_json(kind: type[T], content: Any) -> T:
    """Read plain values, such as a parsed manifest, as `kind`. A write sends exactly what was there.

    Raises `DecodeError` if they do not fit.
    """
    return decoder_for(kind)(encode(to_json(content)))


def is_view(kind: object) -> bool:
    """Whether it declares its fields, where an official model or a dict takes them all."""
    return isinstance(kind, msgspec.StructMeta)


def decoder_for(kind: type[T]) -> Decoder[T]:
    """A function from bytes to `kind`, which raises `DecodeError` when they do not fit.

    Its second argument is a `Document` of the same content, for a caller that holds it more cheaply.
    """
    return cast("Decoder[T]", _decoder_for(cast("type", kind)))


@functools.lru_cache(maxsize=1024)
def _decoder_for(kind: Any) -> Decoder[Any]:
    check_view(kind)
    decode_view = msgspec.json.Decoder(kind, dec_hook=read_custom).decode if is_view(kind) else None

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
            raise DecodeError(TOO_DEEP) from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise DecodeError("is not JSON") from None

    return decode_object


class Writer(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """An entry of `managedFields`."""

    manager: str = ""
    operation: str = ""
    subresource: str = ""
    time: str | None = None
    fields_v1: Raw = Raw(b"{}")


class _Metadata(msgspec.Struct, rename="camel"):
    managed_fields: list[Writer] | None = None


class _Object(msgspec.Struct):
    metadata: _Metadata | None = None


_decode_object = msgspec.json.Decoder(_Object).decode


def writers_of(data: bytes) -> list[Writer]:
    """Who wrote which fields of an object, or nobody if its server keeps no such record."""
    try:
        metadata = _decode_object(data).metadata
    except (ValueError, RecursionError):
        return []
    return (metadata and metadata.managed_fields) or []
