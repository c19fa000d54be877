"""Exec plugins: programs that print a credential, perhaps after a person has signed in."""

import asyncio
import base64
import contextlib
import json
import math
import os
import signal
import time
from datetime import datetime
from typing import Any

import msgspec

from volumectl.client import _documents
from volumectl.client._config import Config
from volumectl.client._errors import ConfigError, CredentialError
from volumectl.client._kubeconfig import Exec


class Status(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None

    def life(self) -> float:
        expiry = self.expiration_timestamp
        # The year 1 is Go's zero time, which stands for none.
        return expiry.timestamp() - time.time() if expiry and expiry.year > 1 else math.inf


class _Output(msgspec.Struct, rename="camel"):
    api_version: str
    status: Status


class Plugin:
    def __init__(self, plugin: Exec, config: Config, timeout: float) -> None:
        self.name = f"the credential plugin {plugin.command}"
        self._plugin = plugin
        self._timeout = timeout
        self._interactive = plugin.interactive_mode != "Never" and os.isatty(0)
        if plugin.interactive_mode == "Always" and not self._interactive:
            raise ConfigError(f"{self.name} needs a terminal, and standard input is not one")
        self._variables = {each.name: each.value for each in plugin.env}
        self._variables["KUBERNETES_EXEC_INFO"] = self._request(config)
        words = [plugin.command, *plugin.args, *self._variables, *self._variables.values()]
        if any("\0" in word for word in words) or any("=" in name for name in self._variables):
            raise ConfigError(f"{self.name!r} has a NUL in an argument, or a malformed variable")

    async def ask(self) -> Status:
        try:
            async with asyncio.timeout(self._timeout):
                output = await self._run()
        except TimeoutError:
            raise CredentialError(f"{self.name} did not finish within {self._timeout:g} s") from None
        try:
            answer = _documents.convert(_documents.parse(output)[0], _Output, depth=2)
        except ValueError:
            raise CredentialError(f"{self.name} did not print an ExecCredential") from None
        status, wanted = answer.status, self._plugin.api_version
        if answer.api_version != wanted:
            raise CredentialError(f"{self.name} answered as {answer.api_version}, not as {wanted}")
        if not (status.token or (status.client_certificate_data and status.client_key_data)):
            raise CredentialError(f"{self.name} gave neither a token nor a certificate with its key")
        return status

    def _request(self, config: Config) -> str:
        spec: dict[str, Any] = {"interactive": self._interactive}
        if self._plugin.provide_cluster_info:
            cluster = config.cluster
            extensions = {str(each.get("name")): each.get("extension") for each in cluster.extensions}
            facts = {
                "server": cluster.server,
                "tls-server-name": cluster.tls_server_name,
                "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
                "certificate-authority-data": base64.b64encode(config.authority).decode(),
                "proxy-url": cluster.proxy_url,
                "config": extensions.get("client.authentication.k8s.io/exec"),
            }
            spec["cluster"] = {name: value for name, value in facts.items() if value}
        request = {"apiVersion": self._plugin.api_version, "kind": "ExecCredential", "spec": spec}
        try:
            return json.dumps(request, default=str)
        except (ValueError, TypeError):
            raise ConfigError(f"the cluster's extension for {self.name} cannot be written as JSON") from None

    async def _run(self) -> bytes:
        # A session of its own lets us end all that a plugin started, but cuts it off from /dev/tty.
        detached = not any(map(os.isatty, (0, 1, 2)))
        # Our own pipe: with asyncio's, `wait` would also wait for any child of the plugin that holds it.
        reading, writing = os.pipe()
        reader = asyncio.StreamReader()
        with os.fdopen(reading, "rb", 0) as source, os.fdopen(writing, "wb", 0) as sink:
            pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(reader), source
            )
            with contextlib.closing(pipe):
                process = await self._start(writing, detached)
                sink.close()
                try:
                    output = await self._read(reader)
                    await process.wait()
                except BaseException:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL) if detached else process.kill()
                    await process.wait()
                    raise
        if process.returncode:
            raise CredentialError(f"{self.name} exited with status {process.returncode}")
        return output

    async def _start(self, stdout: int, detached: bool) -> asyncio.subprocess.Process:
        try:
            return await asyncio.create_subprocess_exec(
                self._plugin.command,
                *self._plugin.args,
                env={**os.environ, **self._variables},
                stdin=None if self._interactive else asyncio.subprocess.DEVNULL,
                stdout=stdout,
                start_new_session=detached,
            )
        except OSError as error:
            hint = " ".join(self._plugin.install_hint.split())
            raise CredentialError(f"cannot run {self.name}: {error.strerror}. {hint}".strip()) from None

    async def _read(self, reader: asyncio.StreamReader) -> bytes:
        try:
            await reader.readexactly(_documents.MAX_BYTES)
        except asyncio.IncompleteReadError as end:
            return end.partial
        raise CredentialError(f"{self.name} printed {_documents.MAX_BYTES // 2**20} MiB without finishing")
