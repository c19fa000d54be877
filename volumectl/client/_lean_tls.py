"""TLS connections that share one receive buffer.

asyncio gives each TLS connection 256 kB to receive into, and every watch is a connection. What arrives is
copied out of that buffer before the loop does anything else, so one serves all of a loop's connections.
"""

import asyncio
import ssl
from asyncio.sslproto import SSLProtocol
from collections.abc import Callable
from typing import Any

import aiohttp


class _Borrowing(SSLProtocol):
    max_size = 0

    def __init__(self, buffer: memoryview, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        # If a later Python renames these, it grows a buffer of its own, and only the saving is lost.
        self._ssl_buffer, self._ssl_buffer_view = buffer.obj, buffer
        self.max_size = len(buffer)  # type: ignore[misc]


class LeanConnector(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._receive_buffer = memoryview(bytearray(SSLProtocol.max_size))

    async def _wrap_create_connection(self, factory: Callable[[], Any], **options: Any) -> Any:  # type: ignore[override]
        if not (context := options.pop("ssl", None)):
            return await super()._wrap_create_connection(factory, **options)
        loop, handler = asyncio.get_running_loop(), factory()
        secured, name = loop.create_future(), options.pop("server_hostname")
        plain, _ = await super()._wrap_create_connection(
            lambda: _Borrowing(self._receive_buffer, loop, handler, context, secured, server_hostname=name),
            **options,
        )
        try:
            await secured
        except BaseException as error:
            plain.abort()
            if isinstance(error, ssl.CertificateError):
                raise aiohttp.ClientConnectorCertificateError(options["req"].connection_key, error) from error
            if isinstance(error, OSError):
                raise aiohttp.ClientConnectorError(options["req"].connection_key, error) from error
            raise
        return handler.transport, handler
