"""`auth-provider: oidc`: an ID token from the kubeconfig, renewed with its refresh token.

Many providers take each refresh token only once, and kubectl uses the same one. So the file is read again
before each refresh, and the new tokens are written back to it.
"""

import asyncio
import base64
import contextlib
import json
import logging
import math
import ssl
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote_plus

import aiohttp
from yarl import URL

from volumectl._util.threads import in_thread
from volumectl.client import _token_store
from volumectl.client._errors import ConfigError, CredentialError, TransportError
from volumectl.client._kubeconfig import Entry, inline_or_file
from volumectl.client._pool import cause_of
from volumectl.client._proxy import Connector, checked_url, proxy_for
from volumectl.client._tls import new_context

logger = logging.getLogger("volumectl.client")

_TIMEOUT = 30.0
# As in client-go, to allow for clocks that differ.
_EXPIRES_EARLY = 10.0
# A token that the server refuses before its time is replaced, but no more often than this.
_REFUSED_PAUSE = 60.0
_MAX_ANSWER_BYTES = 1024 * 1024


class Oidc:
    """With no `entry`, the kubeconfig is in no file, and new tokens stay in memory."""

    def __init__(self, settings: Mapping[str, str], entry: Entry | None) -> None:
        for name in ("idp-issuer-url", "client-id"):
            if not settings.get(name):
                raise ConfigError(f"the kubeconfig's oidc auth-provider has no {name}")
        self._issuer = settings["idp-issuer-url"].removesuffix("/")
        self.name = f"the OIDC provider {self._issuer.rpartition('@')[2]}"
        self._settings = settings
        self._entry = entry
        self._tokens = self._stored = _token_store.tokens_of(settings)
        self._refreshed_at = -math.inf

    async def token(self, refused: bool) -> tuple[str, float]:
        """An ID token, and the seconds that it has left. `refused` says that the server refused the last."""
        now, last = asyncio.get_running_loop().time(), self._id_token
        if refused or _life(last) <= 0:
            async with (
                _token_store.turn(self._entry.path, _TIMEOUT) if self._entry else contextlib.nullcontext()
            ):
                await self._adopt_stored()
                replace = refused and self._id_token == last and "refresh-token" in self._tokens
                if _life(self._id_token) <= 0 or (replace and now >= self._refreshed_at + _REFUSED_PAUSE):
                    self._refreshed_at = now
                    await self._refresh()
        return self._id_token, _life(self._id_token)

    @property
    def _id_token(self) -> str:
        return self._tokens.get("id-token", "")

    async def _adopt_stored(self) -> None:
        if not self._entry:
            return
        try:
            stored = await in_thread(_token_store.read, self._entry, self._settings)
        except ConfigError as error:
            logger.warning("keeping the last OIDC tokens: %s", error)
            return
        if stored != self._stored:
            self._tokens = self._stored = stored

    async def _refresh(self) -> None:
        if "refresh-token" not in self._tokens:
            raise CredentialError("the kubeconfig has no valid id-token, and no refresh-token: sign in again")
        try:
            async with asyncio.timeout(_TIMEOUT):
                answer = await self._redeem()
        except TimeoutError:
            raise CredentialError(f"{self.name} did not answer within {_TIMEOUT:g} s") from None
        except TransportError as error:
            raise CredentialError(f"{self.name}: {error}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise CredentialError(f"cannot reach {self.name}: {cause_of(error)}") from None
        # The old refresh token is spent, so keep the new one even if no ID token came with it.
        fresh = _token_store.tokens_of({name.replace("_", "-"): value for name, value in answer.items()})
        self._tokens = {**self._tokens, **fresh}
        try:
            if self._entry:
                await in_thread(_token_store.write, self._entry, self._settings, self._tokens)
            self._stored = self._tokens
        except ConfigError as error:
            logger.warning("the new OIDC tokens are kept in memory only: %s", error)
        if "id-token" not in fresh:
            raise CredentialError(f"{self.name} gave no id_token: sign in again, with the scope openid")

    async def _redeem(self) -> dict[str, Any]:
        status, found = await self._ask("GET", f"{self._issuer}/.well-known/openid-configuration")
        if status != 200 or not isinstance(endpoint := found.get("token_endpoint"), str):
            raise CredentialError(f"{self.name} answered {status}, and named no token_endpoint")
        form = {"grant_type": "refresh_token", "refresh_token": self._tokens["refresh-token"]}
        client, secret = self._settings["client-id"], self._settings.get("client-secret", "")
        basic = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        # Providers differ in where they want the client's name. Go tries the header, then the form.
        status, answer = await self._ask(
            "POST", endpoint, data=form, headers={"Authorization": f"Basic {basic}"}
        )
        if status != 200:
            form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
            again = await self._ask("POST", endpoint, data=form)
            # If the header named us well enough, the first refusal is the one that has the cause.
            if again[0] == 200 or answer.get("error") != "invalid_grant":
                status, answer = again
        if status != 200:
            # Only the standard code: a description may quote the token.
            code = str(answer.get("error", ""))
            reason = f" {code}" if code.isidentifier() and code.islower() and len(code) < 32 else ""
            advice = ": sign in again" if code == "invalid_grant" else ""
            raise CredentialError(f"{self.name} answered the refresh with {status}{reason}{advice}")
        return answer

    async def _ask(self, method: str, address: str, **options: Any) -> tuple[int, dict[str, Any]]:
        url = checked_url(address, "OIDC provider").with_user(None)
        connector = Connector(*await in_thread(self._route, url))
        async with (
            aiohttp.ClientSession(connector=connector) as session,
            session.request(
                method, url, proxy=connector.http_proxy, allow_redirects=method == "GET", **options
            ) as response,
        ):
            try:
                body = await response.content.readexactly(_MAX_ANSWER_BYTES)
            except asyncio.IncompleteReadError as end:
                body = end.partial
        return response.status, _json_object(body)

    def _route(self, url: URL) -> tuple[ssl.SSLContext, URL | None]:
        name = "idp-certificate-authority"
        data = self._settings.get(f"{name}-data", "")
        authority = inline_or_file(data, "" if data else self._settings.get(name, ""), name)
        return new_context(authority, what="the OIDC provider's"), proxy_for(url)


def _json_object(data: bytes) -> dict[str, Any]:
    try:
        found = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _life(token: str) -> float:
    """The seconds that a JWT has left by its own account. The API server checks the signature."""
    try:
        _, claims, _ = token.split(".")
        return (
            float(_json_object(base64.urlsafe_b64decode(claims + "=="))["exp"]) - _EXPIRES_EARLY - time.time()
        )
    except (ValueError, KeyError, TypeError, OverflowError):
        return 0
