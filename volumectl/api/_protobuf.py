"""Lists and watches of built-in kinds in protobuf, which costs the server far less than JSON.

An object stays in these bytes until it is read, and must then give just what JSON would have. So each is
checked as it arrives, while JSON can still be had: a field that the table lacks, or text that is not UTF-8,
raises `NeedsJson`.
"""

import functools
import struct
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from google.protobuf.internal import api_implementation
from google.protobuf.message import DecodeError as ParseError

from volumectl.api import _protobuf_table as table
from volumectl.api import _wire as wire
from volumectl.api._protobuf_json import converter_of, wanted_by
from volumectl.api._protobuf_table import Field, Message
from volumectl.api._resource import Resource

_MAGIC = b"k8s\0"
# As in client-go. etcd takes an object of 1.5 MiB, unless it is told otherwise.
_LARGEST_FRAME = 16 * 1024 * 1024
_LENGTH = struct.Struct(">I")

_EVENT = Field(1, "type", "string"), Field(2, "object", (Field(1, "raw", "bytes"),))
_LIST_METADATA = Field(2, "resourceVersion", "string"), Field(3, "continue", "string")
# upb keeps the fields that this lacks, and writes them back as they came.
_HEADER = (
    Field(1, "name", "string"),
    Field(3, "namespace", "string"),
    Field(5, "uid", "string"),
    Field(6, "resourceVersion", "string"),
    Field(11, "labels", "bytes", "[]"),
    Field(17, "managedFields", "bytes", "[]"),
)
# The last field of such an entry of managedFields.
_OF_STATUS = b"\x42\x06status"
_LABEL = Field(1, "key", "string"), Field(2, "value", "string")
_ITEM = (Field(1, "metadata", _HEADER),)
_parser_of = functools.cache(table.parser_of)


class NeedsJson(Exception):
    """What came in protobuf cannot be shown as JSON would show it."""


def has_protobuf(resource: Resource) -> bool:
    # The other runtime, in pure Python, is slower than JSON, and hides unknown fields from the check.
    return api_implementation.Type() == "upb" and table.has_kind(f"{resource.api_version}/{resource.kind}")


@functools.cache
def protobuf_format(resource: Resource, metadata_only: bool, version: table.Version) -> wire.Format:
    name = "PartialObjectMetadata" if metadata_only else f"{resource.api_version}/{resource.kind}"
    if (message := table.message_of(name, version)) is None:
        raise NeedsJson("the server's version is not known, or has no stable form of that kind")
    return _Protobuf(resource, message)


def status_as_json(data: bytes) -> bytes:
    """The body of a refusal, which is in the format that the request preferred. Any other stays as it is."""
    if data.startswith(_MAGIC):
        try:
            return _status_converter()(_parse(_envelope_parser("bytes"), data).f2)
        except (ValueError, ParseError):
            return b"a Status in protobuf that cannot be read"
    return data


@functools.cache
def _status_converter() -> Callable[[bytes], bytes]:
    return converter_of(table.message_of("Status", table.NEWEST) or (), {})


class _Protobuf:
    def __init__(self, resource: Resource, message: Message) -> None:
        self._resource, self._message = resource, message
        self._names = {"kind": resource.kind, "apiVersion": resource.api_version}
        self._event, self._item = _parser_of(_EVENT), _envelope_parser(_ITEM)
        self._converter = functools.lru_cache(maxsize=256)(self._new_converter)

    def page(self, data: bytes) -> wire.Page:
        if _parse(_envelope_parser((Field(2, "item", "bytes"),)), data).f2.HasField("f2"):
            self._check(self._page_checker, [data])
        answer = _parse(
            _envelope_parser((Field(1, "", _LIST_METADATA), Field(2, "items", _ITEM, "[]"))), data
        )
        wire.require_list_of(self._resource, answer.f1.f1, answer.f1.f2)
        metadata = wire.ListMetadata(answer.f2.f1.f2, answer.f2.f1.f3)
        return wire.Page(metadata, [_Item(self, each) for each in answer.f2.f2[:]])

    def frames(self) -> wire.Frames:
        return _Frames()

    def events(self, frames: Iterable[bytes]) -> Iterable[wire.WatchEvent | bytes]:
        try:
            events = [(each.f1, each.f2.f1) for each in map(self._event.FromString, filter(None, frames))]
        except ParseError as error:
            raise ValueError(error) from None
        if objects := [data for name, data in events if name not in ("ERROR", "BOOKMARK")]:
            self._check(self._event_checker, objects)
        for name, data in events:
            if name == "ERROR":
                yield data
                continue
            envelope = _parse(self._item, data)
            if name == "BOOKMARK":  # Each list ends with one.
                wire.require_kind(self._resource, envelope.f1.f2)
            yield wire.WatchEvent(name, _Item(self, envelope.f2))

    def as_json(self, data: bytes, kind: Any = None) -> bytes:
        return self._converter(kind)(data)

    def _new_converter(self, kind: Any) -> Callable[[bytes], bytes]:
        return converter_of(table.cut_down(self._message, kind and wanted_by(kind)), self._names)

    @functools.cached_property
    def _event_checker(self) -> Any:
        return table.parser_of(_enveloped(table.merged(self._message)))

    @functools.cached_property
    def _page_checker(self) -> Any:
        return table.parser_of(
            _enveloped((Field(1, "metadata", "bytes"), Field(2, "items", table.merged(self._message))))
        )

    def _check(self, checker: Any, objects: list[bytes]) -> None:
        # One message takes any number of objects, so that they are checked all at once.
        seen = checker()
        try:
            for data in objects:
                seen.MergeFromString(_after_magic(data))
        except ParseError as error:
            _parse(_envelope_parser("bytes"), data)  # If it was cut short, that is no fault of its fields.
            raise NeedsJson(f"one has a field that cannot be parsed: {error}") from None
        size = seen.ByteSize()
        seen.DiscardUnknownFields()
        if seen.ByteSize() != size:
            raise NeedsJson("one has a field that this version of volumectl cannot name")


class _Item(msgspec.Struct, gc=False):
    format: _Protobuf
    message: Any

    def header(self) -> wire.Header:
        metadata = self.message.f1
        if not (name := metadata.f1):
            raise ValueError("it has no name")
        return wire.Header(name, metadata.f3, metadata.f5, metadata.f6, _labels(*metadata.f11[:]))

    def metadata(self) -> bytes:
        return bytes(
            wire.split(self.format.as_json(self.whole(managed_fields=True), wire.OfMetadata))["metadata"]
        )

    def record(self) -> bytes:
        writers = [each for each in self.message.f1.f17[:] if not each.endswith(_OF_STATUS)]
        data: bytes = type(self.message)(f1={"f17": writers}).SerializeToString()
        return data

    def whole(self, *, managed_fields: bool) -> bytes:
        if not managed_fields:
            self.message.f1.ClearField("f17")
        data: bytes = self.message.SerializeToString()
        return data


@functools.lru_cache(maxsize=1024)
def _labels(*pairs: bytes) -> dict[str, str | None] | None:
    """Replicas have the same labels, and their headers then share one dict."""
    return {each.f1: each.f2 for each in map(_parser_of(_LABEL).FromString, pairs)} or None


class _Frames:
    """Each event follows its length."""

    def __init__(self) -> None:
        self._begun: list[bytes] = []
        self._missing = 0

    @property
    def is_midway(self) -> bool:
        return bool(self._begun)

    def after(self, data: bytes) -> list[bytes]:
        if self._begun:
            self._begun.append(data)
            self._missing -= len(data)
            if self._missing > 0:
                return []
            data, self._begun, self._missing = b"".join(self._begun), [], 0
        frames, start = [], 0
        while start + _LENGTH.size <= len(data):
            if (length := _LENGTH.unpack_from(data, start)[0]) > _LARGEST_FRAME:
                raise ValueError(f"it has {length} bytes, and the most is {_LARGEST_FRAME}")
            if (end := start + _LENGTH.size + length) > len(data):
                self._missing = end - len(data)
                break
            frames.append(data[start + _LENGTH.size : end])
            start = end
        if start < len(data):
            self._begun.append(data[start:])
        return frames


def _enveloped(content: str | Message) -> Message:
    names = Field(1, "apiVersion", "string"), Field(2, "kind", "string")
    return (
        Field(1, "names", names),
        Field(2, "content", content),
        Field(3, "", "bytes"),
        Field(4, "", "bytes"),
    )


def _envelope_parser(content: str | Message) -> Any:
    return _parser_of(_enveloped(content))


def _parse(parser: Any, data: bytes) -> Any:
    try:
        envelope = parser.FromString(_after_magic(data))
    except ParseError as error:
        raise ValueError(error) from None
    if not envelope.HasField("f2"):
        raise ValueError("it ends before its content")
    return envelope


def _after_magic(data: bytes) -> memoryview:
    if not data.startswith(_MAGIC):
        raise ValueError("it does not begin as Kubernetes' protobuf does")
    return memoryview(data)[len(_MAGIC) :]
