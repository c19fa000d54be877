"""Reads and writes in a control plane's etcd, past the API server. curl speaks the gRPC."""

import asyncio
import itertools
import subprocess
from collections.abc import Iterable
from typing import Any

from volumectl.api._protobuf_table import Field, parser_of
from volumectl.testing import ControlPlane
from volumectl.testing._servers import ETCD_SOCKET

_Range = parser_of((Field(1, "from", "bytes"), Field(2, "to", "bytes")))
_Found = parser_of((Field(2, "pairs", (Field(1, "key", "bytes"), Field(5, "value", "bytes")), "[]"),))
_PUT = Field(2, "put", (Field(1, "key", "bytes"), Field(2, "value", "bytes")))
_Transaction = parser_of((Field(2, "steps", (_PUT,), "[]"),))
# etcd takes 1.5 MiB in one request.
_PUTS_AT_ONCE = 40


async def stored_under(plane: ControlPlane, prefix: bytes) -> dict[bytes, bytes]:
    found = _Found.FromString(await _call(plane, "Range", _Range(f1=prefix, f2=prefix + b"\xff")))
    return {each.f1: each.f5 for each in found.f2}


async def store(plane: ControlPlane, pairs: Iterable[tuple[bytes, bytes]]) -> None:
    """The server then serves objects that it would refuse, or take an hour to accept."""
    puts = ({"f2": {"f1": key, "f2": value}} for key, value in pairs)
    while steps := list(itertools.islice(puts, _PUTS_AT_ONCE)):
        await _call(plane, "Txn", _Transaction(f2=steps))


async def _call(plane: ControlPlane, method: str, message: Any) -> bytes:
    data = message.SerializeToString()
    argv = ["curl", "--silent", "--http2-prior-knowledge", "--noproxy", "*", "--data-binary", "@-"]
    argv += [
        "--unix-socket",
        str(plane._directory / ETCD_SOCKET),
        "--header",
        "Content-Type: application/grpc",
    ]
    argv += [
        "--header",
        "TE: trailers",
        "--dump-header",
        "/dev/stderr",
        f"http://etcd/etcdserverpb.KV/{method}",
    ]
    done = await asyncio.to_thread(
        subprocess.run, argv, input=b"\0" + len(data).to_bytes(4) + data, capture_output=True, timeout=120
    )
    if b"grpc-status: 0" not in done.stderr:
        raise RuntimeError(f"etcd refused a {method}: {done.stderr!r}")
    return done.stdout[5:]
