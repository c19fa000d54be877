"""Connections that are given up together, because what kills one silently tends to kill the idle ones."""

import asyncio
import errno
import os
import resource
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import aiohttp
from yarl import URL

from volumectl.client._errors import RequestTimeout, TransportError
from volumectl.client._proxy import Connector
from volumectl.client._tls import tls_cause

T = TypeVar("T")

_CONNECT_TIMEOUT = 10.0
# Hundreds of watches that start together would all time out, and then all try again.
_HANDSHAKES_AT_ONCE = 16
# Under the 30 s after which common load balancers drop an idle connection without a word.
_KEEP_IDLE = 15.0
# Large reads keep the cost of a streaming list down.
_READ_BUFFER = 256 * 1024
# Connections leave this many files to the rest of the process, or no probe could say that they ran out.
_SPARE_FILES = 16
# A followed log or a tunnel may be quiet for good reason, so the kernel finds out if its peer is gone.
_KEEPALIVE = {"TCP_KEEPIDLE": 25, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}
# The server sends one for each doubtful field, up to 128 kB of them, and a write has landed by then.
_MAX_HEADERS, _MAX_HEADER_BYTES = 16 * 1024, 256 * 1024


@dataclass(slots=True)
class Attempt:
    """What a request and the connector tell each other, past aiohttp. A new connection keeps it alive."""

    before_sending: Callable[[], None] | None = None
    connected: bool = False


current_attempt: ContextVar[Attempt] = ContextVar("attempt")


class _Connector(Connector):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._turns = asyncio.Semaphore(_HANDSHAKES_AT_ONCE)
        self._reuses = True

    def stop_reusing(self) -> None:
        self._reuses = False

    def _release(self, *args: Any, should_close: bool = False) -> None:
        super()._release(*args, should_close=should_close or not self._reuses)

    async def connect(self, *args: Any, **options: Any) -> Any:
        async with self._turns:
            connection = await super().connect(*args, **options)
        attempt = current_attempt.get()
        attempt.connected = True
        try:
            # Connecting can take any time, so this is the last moment at which to hold a write back.
            if attempt.before_sending:
                attempt.before_sending()
        except BaseException:
            connection.release()
            raise
        return connection


def _new_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    # A new file gets the lowest number that is free.
    if made.fileno() >= resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_FILES:
        made.close()
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in _KEEPALIVE.keys() & vars(socket):
        made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEPALIVE[name])
    return made


class NotUpgraded(Exception):
    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        self.answer = answer


async def _keeping_refusals(request: aiohttp.ClientRequest, send: Any) -> Any:
    """For a WebSocket, aiohttp would follow a redirect, and drop the body that says why it was refused."""
    answer = await send(request)
    if answer.status != 101 and "Upgrade" in request.headers:
        raise NotUpgraded(answer)
    return answer


async def _never_repeated(request: aiohttp.ClientRequest, send: Any) -> Any:
    """aiohttp would repeat a DELETE after a reset. Which requests may be repeated is decided above it."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError(cause_of(error)) from None


class Pool:
    def __init__(
        self, tls: ssl.SSLContext, server: str, proxy: URL | None, receive_buffer: memoryview
    ) -> None:
        # No limit: each watch holds a connection, and must not starve the writes.
        self._connector = connector = _Connector(
            tls,
            proxy,
            limit=0,
            keepalive_timeout=_KEEP_IDLE,
            socket_factory=_new_socket,
            receive_buffer=receive_buffer,
        )
        self.tls = tls
        self.session = aiohttp.ClientSession(
            connector=connector,
            proxy=connector.http_proxy,
            timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_TIMEOUT),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=_READ_BUFFER,
            max_headers=_MAX_HEADERS,
            max_field_size=_MAX_HEADER_BYTES,
            middlewares=[_keeping_refusals, _never_repeated],
        )
        self._server = server
        self._closed = False
        self._waits: set[asyncio.Timeout] = set()

    async def wait(self, step: Awaitable[T], deadline: float) -> T:
        """Await one step of a request, and turn each way in which it can fail into a `TransportError`."""
        try:
            async with asyncio.timeout_at(0 if self._closed else deadline) as wait:
                self._waits.add(wait)
                try:
                    return await step
                finally:
                    self._waits.discard(wait)
        except aiohttp.ConnectionTimeoutError:
            raise RequestTimeout(f"cannot reach {self._server}: no answer", sent=False) from None
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError) as error:
            raise TransportError(f"cannot reach {self._server}: {cause_of(error)}", sent=False) from None
        except TimeoutError:
            if self._closed:
                raise TransportError("the client was closed") from None
            raise RequestTimeout(f"{self._server} did not answer in time") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            # No chaining, and no text of aiohttp's: its errors carry the request's headers.
            raise TransportError(f"the connection to {self._server} broke: {cause_of(error)}") from None

    def retire(self) -> None:
        """Close each connection when its request ends. Left idle, it would double the cost of its watch."""
        self._connector.stop_reusing()

    async def close(self) -> None:
        """Fail every request in flight now, not each at its own deadline."""
        self._closed = True
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)
        await self.session.close()


def cause_of(error: Exception) -> str:
    """Why a connection failed, in words that hold no header."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {error.status}"
    if type(error) is aiohttp.ClientConnectionError:
        return str(error)
    if refusal := tls_cause(error):
        return refusal
    cause = getattr(error, "os_error", error)
    if isinstance(cause, ssl.SSLError):
        return "TLS failed"
    if isinstance(cause, OSError) and cause.errno in (errno.EMFILE, errno.ENFILE):
        return "too many open files: each watch needs one, so raise `ulimit -n` or watch fewer namespaces"
    if isinstance(cause, OSError) and cause.errno:
        return os.strerror(cause.errno) if cause.errno > 0 else str(cause.strerror)
    return "it was closed early"
