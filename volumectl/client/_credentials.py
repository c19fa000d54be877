"""Credentials that change while we run: token files, certificate files and exec plugins."""

import asyncio
import base64
import contextlib
import json
import logging
import math
import os
import signal
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from volumectl._util.threads import in_thread
from volumectl.client._config import Config, inline_or_file
from volumectl.client._errors import ConfigError, CredentialError
from volumectl.client._kubeconfig import Exec, User

logger = logging.getLogger("volumectl.client")

# Kubelet rotates a token with at least two minutes of its life left.
_REREAD_AFTER = 60.0
_PLUGIN_TIMEOUT = 30.0
# However many requests fail, a plugin runs no more often than this.
_PLUGIN_PAUSE = 1.0


@dataclass(frozen=True, slots=True, repr=False)
class Credential:
    authorization: str = ""
    certificate: bytes = b""
    key: bytes = b""


class _PluginStatus(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _PluginOutput(msgspec.Struct, rename="camel"):
    api_version: str
    status: _PluginStatus


class Credentials:
    """Hands out the current credential, and fetches a new one when it expires or is refused."""

    def __init__(self, config: Config, stored: Credential) -> None:
        self._config = config
        # kubectl runs the plugin only for a user who has no other credentials.
        self._plugin = config.user.exec if stored == Credential() else None
        self._current = stored
        self._expires_at = -math.inf if self._plugin else asyncio.get_running_loop().time() + _REREAD_AFTER
        self._plugin_paused_until = -math.inf
        self._plugin_problem = ""
        self._refreshing = asyncio.Lock()

    async def get(self) -> Credential:
        now = asyncio.get_running_loop().time
        if now() >= self._expires_at:
            async with self._refreshing:
                if now() >= self._expires_at:
                    await (self._ask_plugin(self._plugin) if self._plugin else self._reread())
        return self._current

    def refused(self, credential: Credential) -> None:
        if credential is self._current:
            self._expires_at = -math.inf

    async def _reread(self) -> None:
        try:
            self._current = await in_thread(read_stored, self._config.user)
        except ConfigError as error:
            # A rotation can leave the file missing or empty for a moment.
            logger.warning("keeping the last credentials: %s", error)
        self._expires_at = asyncio.get_running_loop().time() + _REREAD_AFTER

    async def _ask_plugin(self, plugin: Exec) -> None:
        now = asyncio.get_running_loop().time
        if now() < self._plugin_paused_until:
            if self._plugin_problem:
                raise CredentialError(self._plugin_problem)
            await asyncio.sleep(self._plugin_paused_until - now())
        try:
            status = _parse_output(plugin, await _run(plugin, _plugin_input(plugin, self._config)))
            self._current = Credential(
                _bearer(status.token, f"the token from {plugin.command}"),
                status.client_certificate_data.encode(),
                status.client_key_data.encode(),
            )
        except (CredentialError, ConfigError) as error:
            self._plugin_problem = str(error)
            raise CredentialError(self._plugin_problem) from None
        finally:
            self._plugin_paused_until = now() + _PLUGIN_PAUSE
        self._plugin_problem = ""
        expiry = status.expiration_timestamp
        life = (expiry.astimezone(UTC) - datetime.now(UTC)).total_seconds() if expiry else math.inf
        self._expires_at = now() + max(life, _PLUGIN_PAUSE)


def read_stored(user: User) -> Credential:
    """The credentials in the kubeconfig and in the files that it names. This blocks."""
    certificate = inline_or_file(user.client_certificate_data, user.client_certificate, "client-certificate")
    key = inline_or_file(user.client_key_data, user.client_key, "client-key")
    if certificate and not key:
        raise ConfigError("the kubeconfig has a client-certificate but no client-key")
    authorization = _bearer(_read_token(user), "the token")
    if not authorization and user.username:
        authorization = "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return Credential(authorization, certificate, key)


def _read_token(user: User) -> str:
    if not user.token_file:
        return user.token
    try:
        token, problem = Path(user.token_file).read_text("utf-8-sig", "replace").strip(), "it is empty"
    except OSError as error:
        token, problem = "", str(error.strerror)
    if not (token or user.token):
        raise ConfigError(f"cannot read the token file {user.token_file}: {problem}")
    return token or user.token


def _bearer(token: str, what: str) -> str:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise ConfigError(f"{what} holds a line break or another character that a header cannot carry")
    return f"Bearer {token}" if token else ""


def _plugin_input(plugin: Exec, config: Config) -> str:
    spec: dict[str, Any] = {"interactive": False}
    if plugin.provide_cluster_info:
        cluster = config.cluster
        extensions = {each.get("name"): each.get("extension") for each in cluster.extensions}
        facts = {
            "server": cluster.server,
            "tls-server-name": cluster.tls_server_name,
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
            "certificate-authority-data": base64.b64encode(config.authority).decode(),
            "proxy-url": cluster.proxy_url,
            "config": extensions.get("client.authentication.k8s.io/exec"),
        }
        spec["cluster"] = {name: value for name, value in facts.items() if value}
    return json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}, default=str)


async def _run(plugin: Exec, request: str) -> bytes:
    name = f"the credential plugin {plugin.command}"
    environment = {**os.environ, **{each.name: each.value for each in plugin.env}}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env={**environment, "KUBERNETES_EXEC_INFO": request},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        hint = " ".join(plugin.install_hint.split())
        raise CredentialError(f"cannot run {name}: {error.strerror}. {hint}".strip()) from None
    try:
        async with asyncio.timeout(_PLUGIN_TIMEOUT):
            output, _ = await process.communicate()
    except BaseException as error:
        # The whole group, as a plugin is often a script whose children hold the pipe open.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        if isinstance(error, TimeoutError):
            raise CredentialError(f"{name} did not finish within {_PLUGIN_TIMEOUT:g} s") from None
        raise
    if process.returncode:
        raise CredentialError(f"{name} exited with status {process.returncode}")
    return output


def _parse_output(plugin: Exec, output: bytes) -> _PluginStatus:
    name = f"the credential plugin {plugin.command}"
    try:
        parsed = msgspec.json.decode(output, type=_PluginOutput)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise CredentialError(f"{name} did not print an ExecCredential") from None
    if parsed.api_version != plugin.api_version:
        raise CredentialError(f"{name} answered as {parsed.api_version}, not as {plugin.api_version}")
    if not (parsed.status.token or (parsed.status.client_certificate_data and parsed.status.client_key_data)):
        raise CredentialError(f"{name} gave neither a token nor a certificate with its key")
    return parsed.status
