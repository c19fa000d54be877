"""Credentials that change while we run: token files, certificate files, exec plugins and OIDC.

One renewal runs at a time, in a task of its own. A request that stops waiting does not end it, since a
person may be halfway through signing in.
"""

import asyncio
import base64
import dataclasses
import logging
import math
from pathlib import Path

import msgspec

from volumectl._util.threads import in_thread
from volumectl.client._config import Config
from volumectl.client._errors import ConfigError, CredentialError
from volumectl.client._kubeconfig import User, inline_or_file
from volumectl.client._oidc import Oidc
from volumectl.client._plugin import Plugin
from volumectl.client._tls import check_pair

logger = logging.getLogger("volumectl.client")

# Kubelet rotates a token with at least two minutes of its life left.
_REREAD_AFTER = 60.0
# Time for a person to sign in with a browser and a second factor.
_PLUGIN_TIMEOUT = 600.0
# However many requests fail, a plugin or a provider is asked no more often than this.
_PAUSE = 1.0


@dataclasses.dataclass(frozen=True, slots=True, repr=False)
class Credential:
    authorization: str = ""
    certificate: bytes = b""
    key: bytes = b""


class Credentials:
    """Hands out the current credential, and fetches a new one when it expires or is refused."""

    def __init__(self, config: Config, stored: Credential) -> None:
        self._user, self._borrowed = config.user, config.borrowed
        self._issuer = _issuer(config, stored)
        self._current = stored
        self._loop = asyncio.get_running_loop()
        self._expires_at = -math.inf if self._issuer else self._loop.time() + _REREAD_AFTER
        self._was_refused = False
        self._paused_until = -math.inf
        self._problem = ""
        self._renewal: asyncio.Task[None] | None = None
        self._closed = False

    async def get(self, patience: float | None = None) -> Credential:
        """The credential to use now. With `patience`, wait no longer than that for a new one."""
        if self._loop.time() < self._expires_at:
            return self._current
        if not self._closed and (self._renewal is None or self._renewal.done()):
            if self._problem and self._loop.time() < self._paused_until:
                raise CredentialError(self._problem)
            self._renewal = asyncio.create_task(self._renew(), name="volumectl credentials")
        if renewal := self._renewal:
            await asyncio.wait([renewal], timeout=patience)
        if self._closed or not renewal:
            raise CredentialError("the client was closed")
        if not renewal.done():
            raise CredentialError(
                f"still waiting for {self._issuer.name if self._issuer else 'the credentials'}"
            )
        renewal.result()
        if self._problem:
            raise CredentialError(self._problem)
        return self._current

    def refused(self, credential: Credential) -> None:
        if credential is self._current:
            self._expires_at, self._was_refused = -math.inf, True

    async def close(self) -> None:
        """End a plugin that is still running."""
        self._closed = True
        if self._renewal and self._renewal.cancel():
            await asyncio.wait([self._renewal])

    async def _renew(self) -> None:
        if self._issuer:
            await asyncio.sleep(self._paused_until - self._loop.time())
        try:
            self._current, life = await self._fetch()
        except (CredentialError, ConfigError) as error:
            self._problem = str(error)
        else:
            self._problem, self._was_refused = "", False
            self._expires_at = self._loop.time() + max(life, _PAUSE)
        self._paused_until = self._loop.time() + _PAUSE

    async def _fetch(self) -> tuple[Credential, float]:
        if isinstance(self._issuer, Plugin):
            status = await self._issuer.ask()
            pair = status.client_certificate_data.encode(), status.client_key_data.encode()
            try:
                if pair[0]:
                    await in_thread(check_pair, *pair)
                return Credential(_bearer(status.token, "the token"), *pair), status.life()
            except ConfigError as error:
                raise CredentialError(f"{self._issuer.name}: {error}") from None
        if self._borrowed:
            try:
                self._user = await asyncio.wait_for(in_thread(self._borrowed.user), _PLUGIN_TIMEOUT)
            except TimeoutError:
                raise CredentialError("the Configuration's refresh hook did not return") from None
        stored = await in_thread(_reread, self._user, self._current)
        if not self._issuer:
            return stored, _REREAD_AFTER
        token, life = await self._issuer.token(self._was_refused)
        authorization = _bearer(token, "the id-token")
        return dataclasses.replace(stored, authorization=authorization), min(life, _REREAD_AFTER)


def _issuer(config: Config, stored: Credential) -> Plugin | Oidc | None:
    # As in kubectl, what is stored comes first: anything before a plugin, and a token before a provider.
    user = config.user
    if user.exec and stored == Credential():
        return Plugin(user.exec, config, _PLUGIN_TIMEOUT)
    if user.auth_provider and not stored.authorization:
        return Oidc(user.auth_provider.config, config.user_entry)
    return None


def read_stored(user: User) -> Credential:
    """The credentials in the kubeconfig and in the files that it names. This blocks."""
    return Credential(_read_authorization(user), *_read_pair(user))


def _reread(user: User, last: Credential) -> Credential:
    """Keeps each part of `last` that a rotation has left missing, empty or mismatched for the moment."""
    authorization, pair = last.authorization, (last.certificate, last.key)
    if user.token_file and authorization != f"Bearer {user.token.strip()}":
        user = msgspec.structs.replace(user, token="")  # It stands in only until the file has been read.
    try:
        authorization = _read_authorization(user)
    except ConfigError as error:
        logger.warning("keeping the last credentials: %s", error)
    try:
        if (found := _read_pair(user)) != pair:
            check_pair(*found)
            pair = found
    except ConfigError as error:
        logger.warning("keeping the last client certificate: %s", error)
    return Credential(authorization, *pair)


def _read_pair(user: User) -> tuple[bytes, bytes]:
    certificate = inline_or_file(user.client_certificate_data, user.client_certificate, "client-certificate")
    key = certificate and inline_or_file(user.client_key_data, user.client_key, "client-key")
    if certificate and not key:
        raise ConfigError("the kubeconfig has a client-certificate but no client-key")
    return certificate, key


def _read_authorization(user: User) -> str:
    authorization = _bearer(_read_token(user), "the token")
    if not authorization and user.username:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return authorization


def _read_token(user: User) -> str:
    if not user.token_file:
        return user.token
    try:
        token, problem = Path(user.token_file).read_text("utf-8-sig", "replace").strip(), "it is empty"
    except OSError as error:
        token, problem = "", str(error.strerror)
    except ValueError:
        token, problem = "", "it is not a path"
    if not (token or user.token):
        raise ConfigError(f"cannot read the token file {user.token_file}: {problem}")
    return token or user.token


def _bearer(token: str, what: str) -> str:
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise ConfigError(f"{what} holds a line break or another character that a header cannot carry")
    return f"Bearer {token}" if token else ""
