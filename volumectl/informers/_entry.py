"""One cached object: a little decoded metadata, and the rest compressed."""

import threading
from collections.abc import Callable
from typing import Any

import msgspec
import zstandard

from volumectl.api import DecodeError, Key
from volumectl.api.internal import codec, wire

Transform = Callable[[dict[str, Any]], dict[str, Any]]

# The objects of a kind are alike, so the first makes a good dictionary. More than this gains little.
_DICTIONARY_BYTES = 32 * 1024
# Below 0, zstd skips entropy coding. Against level 1, a pod packs and unpacks in 60% of the time, and
# takes 0.4 kB more.
_LEVEL = -3
# No transform can remove these: safe writes and owner watches depend on them.
_GUARDS = (
    *("namespace", "name", "uid", "resourceVersion", "generation"),
    *("creationTimestamp", "deletionTimestamp", "ownerReferences", "finalizers"),
)


class Entry(msgspec.Struct, gc=False):
    """Any thread may read one."""

    key: Key
    uid: str
    resource_version: str
    labels: Any
    packed: bytes
    shelf: "_Shelf"
    # Why it cannot be read, if so. Only the metadata is kept then.
    problem: str | None = None
    # Who wrote which fields, bar the status. It is kept only for children.
    packed_writers: bytes = b""

    def is_version(self, header: wire.Header) -> bool:
        return self.resource_version == header.resource_version != "" and self.uid == header.uid

    def as_json(self, kind: Any = None) -> bytes:
        """With at least the fields that `kind` declares."""
        return self.shelf.format.as_json(self.shelf.objects.unpack(self.packed), kind)

    def content(self) -> Any:
        return codec.decode(self.as_json())

    def writers(self) -> list[dict[str, Any]]:
        if not self.packed_writers:
            return []
        record = self.shelf.format.as_json(self.shelf.writers.unpack(self.packed_writers), wire.OfMetadata)
        return list(codec.decode(record)["metadata"].get("managedFields", ()))


class _Shelf:
    """What the entries of one kind and format share."""

    def __init__(self, format: wire.Format) -> None:
        self.format, self.objects, self.writers = format, _Compressor(), _Compressor()


class Packer:
    """Turns the objects of one kind into entries."""

    def __init__(self, transform: Transform | None) -> None:
        self._transform, self._keeps_writers = transform, False
        self._shelves: dict[wire.Format, _Shelf] = {}

    def keep_writers(self) -> None:
        self._keeps_writers = True

    def pack(self, item: wire.Item, header: wire.Header) -> Entry:
        shelf = self._shelves.get(item.format) or self._shelves.setdefault(item.format, _Shelf(item.format))
        problem, writers = None, shelf.writers.pack(item.record()) if self._keeps_writers else b""
        try:
            data = item.whole(managed_fields=False)
            if self._transform:
                data = _transformed(self._transform, data)
        except DecodeError as error:
            # Only JSON gets here, as protobuf is never nested deeply, nor asked for with a transform.
            metadata = wire.split(item.metadata())
            kept = {name: metadata[name] for name in (*_GUARDS, "labels") if name in metadata}
            data, problem, writers = codec.encode({"metadata": kept}), str(error), b""
        key, packed = Key(header.namespace, header.name), shelf.objects.pack(data)
        return Entry(key, header.uid, header.resource_version, header.labels, packed, shelf, problem, writers)


class _Compressor:
    def __init__(self) -> None:
        self._compress: Callable[[bytes], bytes] = self._compress_first
        # Two threads in one decompressor crash the interpreter.
        self._of_thread = threading.local()
        # Indexes and handlers read an object right after it is packed, so the newest is kept unpacked too.
        self._newest = (b"", b"")

    def pack(self, data: bytes) -> bytes:
        # zstandard's result keeps its worst-case allocation, so store a copy of the right size.
        packed = bytes(memoryview(self._compress(data)))
        self._newest = packed, data
        return packed

    def unpack(self, packed: bytes) -> bytes:
        newest, data = self._newest
        if packed is newest:
            return data
        if (decompress := vars(self._of_thread).get("decompress")) is None:
            decompress = self._of_thread.decompress = zstandard.ZstdDecompressor(
                dict_data=self._sample
            ).decompress
        return decompress(packed)

    def _compress_first(self, data: bytes) -> bytes:
        self._sample = zstandard.ZstdCompressionDict(data[:_DICTIONARY_BYTES], zstandard.DICT_TYPE_RAWCONTENT)
        self._sample.precompute_compress(level=_LEVEL)
        self._compress = zstandard.ZstdCompressor(
            _LEVEL, dict_data=self._sample, write_dict_id=False
        ).compress
        # The first decompressor completes the dictionary, which threads must not do at once.
        zstandard.ZstdDecompressor(dict_data=self._sample)
        return self._compress(data)


def _transformed(transform: Transform, data: bytes) -> bytes:
    try:
        content = codec.decode(data)
        guards = codec.encode({name: value for name, value in content["metadata"].items() if name in _GUARDS})
        kept = transform(content)
        return codec.encode({**kept, "metadata": {**kept.get("metadata", {}), **codec.decode(guards)}})
    except Exception as error:
        # A transform may be there to drop secrets, so neither its input nor its error's text is kept.
        raise DecodeError(f"made the transform fail with {type(error).__name__}") from None
