"""TLS connections that cost little while they wait, as every watch is one and mostly waits.

asyncio gives each 256 kB to receive into. What arrives is copied out of that buffer before the loop does
anything else, so one serves all of a client's connections.

Each would also keep its own copy of the server's certificates, unless it resumes another's TLS session. That
skips the check of the certificate, so only the session of a connection that made the check and is still open
is resumed: it is trusted just as far as that connection, on which the request could as well have been sent.
"""

import asyncio
import ssl
from asyncio.sslproto import SSLProtocol, SSLProtocolState
from collections.abc import Callable, Hashable
from typing import Any

import aiohttp

# Each read from OpenSSL gives one record at most, but first allocates all that it was asked for.
_LARGEST_RECORD = 16 * 1024
# Session tickets come right after the handshake.
_EARLY_READS = 8


def new_receive_buffer() -> memoryview:
    """For any number of connections on one loop."""
    return memoryview(bytearray(SSLProtocol.max_size))


class _LeanProtocol(SSLProtocol):
    max_size = 0
    _state: SSLProtocolState
    _sslobj: ssl.SSLObject

    def __init__(self, buffer: memoryview, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._ssl_buffer, self._ssl_buffer_view = buffer.obj, buffer
        self.max_size = _LARGEST_RECORD  # type: ignore[misc]
        self._early_reads = _EARLY_READS
        self._session: ssl.SSLSession | None = None

    @property
    def is_open(self) -> bool:
        return self._state is SSLProtocolState.WRAPPED

    @property
    def resumed(self) -> bool:
        return bool(self._sslobj.session_reused)

    def offer(self, session: ssl.SSLSession) -> None:
        self._sslobj.session = session

    def session(self) -> ssl.SSLSession | None:
        # Kept, as Python may make a new copy of the certificate for each look.
        if not self._session and (session := self._sslobj.session) and session.has_ticket:
            self._session = session
        return self._session if self.is_open else None

    def get_buffer(self, n: int) -> memoryview:
        return self._ssl_buffer_view

    def buffer_updated(self, nbytes: int) -> None:
        super().buffer_updated(nbytes)
        if self._early_reads and self.is_open:
            self._early_reads -= 1
            # A session ticket makes OpenSSL take 17 kB to write from, which it frees only at the end of
            # the next write. An empty one sends nothing.
            self._write_appdata([b""])
            # A decoded copy, made after the certificate was checked.
            self._extra.pop("peercert", None)


class LeanConnector(aiohttp.TCPConnector):
    def __init__(self, *, receive_buffer: memoryview | None = None, **options: Any) -> None:
        super().__init__(**options)
        self._receive_buffer = receive_buffer or new_receive_buffer()
        # For each server, a connection that has checked its certificate.
        self._checked: dict[Hashable, _LeanProtocol] = {}

    async def _wrap_create_connection(self, factory: Callable[[], Any], **options: Any) -> Any:  # type: ignore[override]
        if not (context := options.pop("ssl", None)):
            return await super()._wrap_create_connection(factory, **options)
        loop, handler = asyncio.get_running_loop(), factory()
        secured, name = loop.create_future(), options.pop("server_hostname")
        server = (context, name, options["req"].connection_key)
        offered = None

        def protocol() -> _LeanProtocol:
            nonlocal offered
            made = _LeanProtocol(self._receive_buffer, loop, handler, context, secured, server_hostname=name)
            if server in self._checked and (offered := self._checked[server].session()):
                made.offer(offered)
            return made

        plain, tls = await super()._wrap_create_connection(protocol, **options)
        assert isinstance(tls, _LeanProtocol)
        try:
            await secured
        except BaseException as error:
            plain.abort()
            self._checked.pop(server, None)  # In case it was the offer that failed.
            if isinstance(error, ssl.CertificateError):
                raise aiohttp.ClientConnectorCertificateError(options["req"].connection_key, error) from error
            if isinstance(error, OSError):
                raise aiohttp.ClientConnectorError(options["req"].connection_key, error) from error
            raise
        earlier = self._checked.get(server)
        if not tls.resumed and (offered or not (earlier and earlier.is_open)):
            self._checked[server] = tls
        return handler.transport, handler
