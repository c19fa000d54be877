"""The volumectl that is running, packed as a wheel again. That needs no checkout, index or build tool."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import volumectl

_TAG = "py3-none-any"
_FIELDS = ("Name", "Version", "Requires-Python", "Provides-Extra")


def own_wheel() -> tuple[str, bytes]:
    """Its file's name, and its content, which is the same each time."""
    installed = metadata.distribution("volumectl")
    stem, root = f"volumectl-{installed.version}", Path(volumectl.__file__).parent
    files = {
        path.relative_to(root.parent).as_posix(): path.read_bytes()
        for path in sorted(root.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    files |= {f"{stem}.dist-info/{name}": text.encode() for name, text in _descriptions(installed)}
    record = f"{stem}.dist-info/RECORD"
    rows = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[record] = "".join([*rows, f"{record},,\n"]).encode()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as wheel:
        for name, content in files.items():
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return f"{stem}-{_TAG}.whl", packed.getvalue()


def _descriptions(installed: metadata.Distribution) -> Iterator[tuple[str, str]]:
    # Not copied whole, since a checkout keeps them in an older format.
    fields = [(name, value) for name in _FIELDS for value in installed.metadata.get_all(name, [])]
    fields += [("Requires-Dist", each) for each in installed.requires or ()]
    yield "METADATA", "Metadata-Version: 2.1\n" + "".join(f"{name}: {value}\n" for name, value in fields)
    yield "WHEEL", f"Wheel-Version: 1.0\nGenerator: volumectl\nRoot-Is-Purelib: true\nTag: {_TAG}\n"
    yield "entry_points.txt", installed.read_text("entry_points.txt") or ""
    for each in installed.files or ():
        if each.name == "LICENSE":
            yield "LICENSE", each.read_text()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
