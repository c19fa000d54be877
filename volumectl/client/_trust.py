"""The TLS context of the moment: the cluster's authority and our certificate are both replaced as we run."""

import asyncio
import logging
import ssl

from volumectl._util.threads import in_thread
from volumectl.client._config import Config
from volumectl.client._credentials import Credential
from volumectl.client._errors import ConfigError
from volumectl.client._kubeconfig import inline_or_file
from volumectl.client._tls import load_pair, new_context

logger = logging.getLogger("volumectl.client")

# So that an authority which was taken out of the file stops being trusted.
_REREAD_AFTER = 60.0


class Trust:
    def __init__(self, config: Config) -> None:
        self._file = config.cluster.certificate_authority
        # Plain HTTP has nothing to verify, and loading the system's authorities is slow.
        self._verify = not config.cluster.insecure_skip_tls_verify and (
            config.server.scheme == "https" or bool(config.authority or config.proxy)
        )
        self._authority = config.authority
        self._loop = asyncio.get_running_loop()
        self._reread_at = self._loop.time() + _REREAD_AFTER
        self._made_from: tuple[bytes, bytes] | None = None
        self._context: ssl.SSLContext
        self._making = asyncio.Lock()

    async def context(self, credential: Credential) -> ssl.SSLContext:
        """The same object for as long as the authority and the certificate stay the same."""
        if self._file and self._loop.time() >= self._reread_at:
            await self.reread()
        if self._made_from != (self._authority, credential.certificate):
            async with self._making:
                if self._made_from != (wanted := (self._authority, credential.certificate)):
                    self._context = await in_thread(self._make, wanted[0], credential)
                    self._made_from = wanted
        return self._context

    async def reread(self) -> None:
        """Read the authority's file now, as after a failed handshake."""
        self._reread_at = self._loop.time() + _REREAD_AFTER
        try:
            self._authority = await in_thread(self._read) if self._file else self._authority
        except ConfigError as error:
            logger.warning("keeping the last certificate authority: %s", error)

    def _read(self) -> bytes:
        found = inline_or_file("", self._file, "certificate-authority")
        if found != self._authority:
            # No authority at all would mean trusting the system's.
            if not found:
                raise ConfigError(f"{self._file} is empty")
            new_context(found)
        return found

    def _make(self, authority: bytes, credential: Credential) -> ssl.SSLContext:
        context = new_context(authority, verify=self._verify)
        if credential.certificate:
            load_pair(context, credential.certificate, credential.key)
        return context
