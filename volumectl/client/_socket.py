"""A WebSocket whose messages each begin with the number of a channel, as `exec` and `portforward` speak."""

import asyncio
import contextlib
import math
from collections.abc import Awaitable, Callable

import aiohttp

from volumectl.client._errors import TransportError
from volumectl.client._pool import Pool

_GOODBYE_TIMEOUT = 1.0


class WebSocket:
    """Its user sets the deadlines. One task may receive while another sends."""

    def __init__(
        self,
        socket: "aiohttp.ClientWebSocketResponse[bool]",
        pool: Pool,
        release: Callable[[], Awaitable[None]],
    ) -> None:
        self._socket, self._pool, self._release = socket, pool, release
        self.protocol = socket.protocol or ""

    async def send(self, channel: int, data: bytes) -> None:
        await self._pool.wait(self._socket.send_bytes(bytes([channel]) + data), math.inf)

    async def receive(self) -> tuple[int, bytes] | None:
        while True:
            message = await self._pool.wait(self._socket.receive(), math.inf)
            if message.type is aiohttp.WSMsgType.CLOSE:
                return None
            if message.type is not aiohttp.WSMsgType.BINARY:
                raise TransportError("the connection to the pod broke")
            if message.data:
                return message.data[0], message.data[1:]

    async def close(self) -> None:
        try:
            # When its goodbye is cut short, aiohttp drops the connection.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GOODBYE_TIMEOUT):
                    await self._socket.close()
        finally:
            await self._release()
