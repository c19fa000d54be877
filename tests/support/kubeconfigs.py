"""The things that kubeconfigs name: plugins, proxies and certificates."""

import asyncio
import contextlib
import sys

import yaml

from tests.support.managers import process
from volumectl import Unstructured

WhoAmI = Unstructured.of("authentication.k8s.io/v1", "SelfSubjectReview")
ACCOUNT = "system:serviceaccount:default:default"


def save(path, config):
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(config))
    return path


@contextlib.asynccontextmanager
async def relay(host, plane, connect=False, greet=None):
    """A TCP relay to the plane, or with `connect` an HTTP proxy that sends every tunnel there.

    `greet` speaks first on each connection, and says whether to go on.
    """
    heads = []

    async def pump(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        if greet and not await greet(reader, writer):
            writer.close()
            return
        if connect:
            heads.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", plane.port)
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    server = await asyncio.start_server(serve, host, 0)
    with contextlib.closing(server):
        yield server.sockets[0].getsockname()[1], heads


def plugin(tmp_path, body, **more):
    script = tmp_path / "plugin"
    script.write_text(f"#!{sys.executable} -S\nimport json, os, sys, time\n{body}\n")
    script.chmod(0o700)
    return {
        "exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "./plugin",
            "interactiveMode": "Never",
            **more,
        }
    }


async def new_authority(folder):
    folder.mkdir()
    await certify(folder, "ca", folder.name)
    return folder


async def issue(folder, subject):
    await certify(folder, "client", subject, "-CA", "ca.crt", "-CAkey", "ca.key")
    return {
        "clientCertificateData": (folder / "client.crt").read_text(),
        "clientKeyData": (folder / "client.key").read_text(),
    }


async def certify(folder, name, subject, *signer, bits=None):
    kind = [f"rsa:{bits}"] if bits else ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    key = ["-newkey", *kind, "-noenc", "-keyout", f"{name}.key"]
    command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={subject}", "-out", f"{name}.crt", *signer]
    async with process(*command, cwd=folder) as openssl:
        assert await openssl.wait() == 0
