"""One HTTP exchange with the API server, on the connections that are trusted now."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

import aiohttp
from yarl import URL

from volumectl.client._config import Config
from volumectl.client._credentials import Credential
from volumectl.client._errors import ApiError, RequestTimeout, TransportError
from volumectl.client._lean_tls import new_receive_buffer
from volumectl.client._pool import Attempt, NotUpgraded, Pool, current_attempt
from volumectl.client._request import Request, Response
from volumectl.client._socket import WebSocket
from volumectl.client._trust import Trust

T = TypeVar("T")

_MAX_ERROR_BYTES = 1024 * 1024
_Answer = aiohttp.ClientResponse | aiohttp.ClientWebSocketResponse[Any]


class Transport:
    def __init__(self, config: Config, trust: Trust, agent: str, timeout: float) -> None:
        self._config, self._trust, self._timeout = config, trust, timeout
        self._base = str(config.server.with_query(None)).rstrip("/")
        server = config.server
        self._prefix = server.raw_path.rstrip("/")
        self._url = partial(URL.build, scheme=server.scheme, authority=server.raw_authority, encoded=True)
        # Compression costs both sides more CPU than it saves on a cluster's network.
        self._headers = [("User-Agent", agent), ("Accept-Encoding", "identity"), *config.impersonation]
        self._receive_buffer = new_receive_buffer()
        self._pool: Pool | None = None
        # The exchanges in progress on each pool that is not closed yet.
        self._users: dict[Pool, int] = {}
        self._closed = False

    @classmethod
    async def create(cls, config: Config, stored: Credential, agent: str, timeout: float) -> Self:
        trust = Trust(config)
        # A certificate that cannot work is an error now, not at the first request.
        await trust.context(stored)
        return cls(config, trust, agent, timeout)

    async def close(self) -> None:
        self._closed, self._pool = True, None
        for pool in list(self._users):
            await pool.close()

    async def send(self, request: Request) -> Response:
        tls = await self._trust.context(request.credential)
        try:
            return await self._send(request, tls)
        except TransportError as error:
            if error.sent or isinstance(error, RequestTimeout):
                raise
            # The server may have a certificate from a new authority. Nothing was sent, so a retry is safe.
            await self._trust.reread()
            if (renewed := await self._trust.context(request.credential)) is tls:
                raise
        return await self._send(request, renewed)

    async def _send(self, request: Request, tls: ssl.SSLContext) -> Response:
        now, timeout = asyncio.get_running_loop().time, request.timeout or self._timeout
        deadline, pool = now() + timeout, self._pool_for(tls)
        exchange = _Exchange(pool, self._distrust, self._release)
        self._users[pool] += 1
        try:
            answer = await exchange.start(self._request(pool, request), request, deadline)
            if not isinstance(answer, aiohttp.ClientResponse):
                return Response(101, b"", socket=WebSocket(answer, pool, exchange.close))
            if answer.status < 300 and request.protocols:
                raise ApiError(f"the server answered {answer.status}, and opened no WebSocket")
            warnings, content_type = (
                answer.headers.getall("Warning", ()),
                answer.headers.get("Content-Type", ""),
            )
            if answer.status < 300 and request.streams:
                return Response(answer.status, b"", exchange, warnings, None, content_type)
            limit = request.max_bytes if answer.status < 300 else _MAX_ERROR_BYTES
            parts, size = [], 0
            while part := await exchange.read(now() + timeout if request.while_progressing else deadline):
                parts.append(part)
                if (size := size + len(part)) > limit:
                    raise ApiError(f"the answer is larger than {limit:.0f} bytes")
        except BaseException:
            await exchange.close()
            raise
        await exchange.close()
        pause = answer.headers.get("Retry-After", "")
        return Response(
            answer.status,
            b"".join(parts),
            None,
            warnings,
            float(pause) if pause.isdecimal() else None,
            content_type,
        )

    def _request(self, pool: Pool, request: Request) -> Awaitable[_Answer]:
        query = urlencode({name: value for name, value in request.query.items() if value}, doseq=True)
        headers = [*self._headers, ("Accept", request.accept), *request.headers]
        if request.credential.authorization:
            headers.append(("Authorization", request.credential.authorization))
        if request.body is not None:
            headers.append(("Content-Type", request.content_type))
        url = self._url(path=self._prefix + request.path, query_string=query)
        name = self._config.cluster.tls_server_name or None
        if request.protocols:
            return pool.session.ws_connect(
                url, headers=headers, protocols=request.protocols, server_hostname=name, autoclose=False
            )
        return pool.session.request(
            request.method,
            url,
            headers=headers,
            data=None if request.body is None else aiohttp.BytesPayload(request.body),
            server_hostname=name,
            allow_redirects=False,
        )

    def _pool_for(self, tls: ssl.SSLContext) -> Pool:
        if self._closed:
            raise TransportError("the client was closed", sent=False)
        # A connection keeps the certificates that it was opened with.
        if self._pool and self._pool.tls is not tls:
            self._distrust(self._pool)
        if self._pool is None:
            self._pool = Pool(tls, self._base, self._config.proxy, self._receive_buffer)
            self._users[self._pool] = 0
        return self._pool

    def _distrust(self, pool: Pool) -> None:
        """Its idle connections may be just as dead. Those in use have deadlines of their own."""
        pool.retire()
        if pool is self._pool:
            self._pool = None

    async def _release(self, pool: Pool) -> None:
        self._users[pool] -= 1
        for unused in [each for each, users in self._users.items() if not users and each is not self._pool]:
            if self._users.pop(unused, None) is not None:
                await unused.close()


class _Exchange:
    """One request's hold on a connection."""

    def __init__(
        self, pool: Pool, distrust: Callable[[Pool], None], release: Callable[[Pool], Awaitable[None]]
    ) -> None:
        self._pool, self._distrust, self._release = pool, distrust, release
        self._answer: aiohttp.ClientResponse | None = None
        self._attempt = Attempt()

    async def start(self, sending: Awaitable[_Answer], request: Request, deadline: float) -> _Answer:
        self._attempt.before_sending = request.before_sending
        current_attempt.set(self._attempt)
        try:
            answer = await self._wait(sending, deadline)
        except NotUpgraded as refusal:
            answer = refusal.answer
        self._answer = answer if isinstance(answer, aiohttp.ClientResponse) else None
        return answer

    async def read(self, deadline: float) -> bytes:
        if self._answer is None or (content := self._answer.content).at_eof():
            return b""
        if content.is_eof() and not content.exception():
            # Most answers arrive whole with their headers, and need no timer.
            return content.read_nowait()
        return await self._wait(content.readany(), deadline)

    async def close(self) -> None:
        if self._answer:
            self._answer.release()
        await self._release(self._pool)

    async def _wait(self, step: Awaitable[T], deadline: float) -> T:
        try:
            return await self._pool.wait(step, deadline)
        except TransportError:
            # Having got no connection says nothing about the others. To give them up for that would make
            # every watch connect anew, just when connections are hard to get.
            if self._attempt.connected:
                self._distrust(self._pool)
            raise
