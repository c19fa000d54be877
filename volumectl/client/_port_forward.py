"""A port on loopback that leads to a port of a pod.

Each local connection gets a WebSocket of its own, so none waits for another. One that fails is reset and not
closed, so that its user cannot take half an answer for a whole one.
"""

import asyncio
import contextvars
import logging
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from volumectl._util.tasks import Tasks
from volumectl._util.text import one_line
from volumectl.api import Error
from volumectl.client import _requests as requests
from volumectl.client._errors import BadRequest, TransportError
from volumectl.client._pods import connected, pod_target, require_same
from volumectl.client._request import Request, Socket
from volumectl.client._session import Session

logger = logging.getLogger("volumectl.client")

_DATA, _ERROR = 0, 1
_CHUNK = 32 * 1024
# The protocol cannot pass on a half-close. After that, a silence this long ends it.
_LINGER = 5.0


@asynccontextmanager
async def forward(session: Session, pod: object, port: int) -> AsyncIterator[int]:
    target = pod_target(pod)
    request, tunnels, context = requests.port_forward(target, port), Tasks(), contextvars.copy_context()
    failure: Error | None = None

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        nonlocal failure
        failure = None
        try:
            async with connected(session, pod, request) as tunnel:
                await _relay(tunnel, reader, writer)
        except Error as error:
            failure = error
            logger.warning("a connection to port %d of the %s failed: %s", port, target, error)
            _reset(writer)
        except OSError:
            pass  # The local side went away.
        except asyncio.CancelledError:
            _reset(writer)
            raise

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not server.is_serving():
            _reset(writer)
            return
        task = tunnels.spawn(serve(reader, writer), f"tunnel to the {target}", context.copy())
        task.add_done_callback(lambda _: writer.close())

    await _check(session, pod, request)
    server = await asyncio.start_server(accept, "127.0.0.1", 0, start_serving=False)
    try:
        await server.start_serving()
        yield server.sockets[0].getsockname()[1]
    except (OSError, EOFError) as symptom:
        if failure:
            raise failure from symptom
        raise
    finally:
        server.close()
        await tunnels.close()


async def _check(session: Session, pod: object, request: Request) -> None:
    """Have the server look at the pod and at our rights, with no connection to the pod."""
    await require_same(session, pod)
    try:
        await session.send(replace(request, protocols=()))
    except BadRequest as error:
        if "upgrade" not in error.message.lower():
            raise


async def _relay(tunnel: Socket, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    now, sending, has_sent_all = asyncio.get_running_loop().time, Tasks(), False
    waiting: asyncio.Timeout | None = None

    async def send() -> None:
        nonlocal has_sent_all
        with suppress(OSError, TransportError):  # The other direction finds out too.
            while data := await reader.read(_CHUNK):
                await tunnel.send(_DATA, data)
        has_sent_all = True
        if waiting:
            waiting.reschedule(now() + _LINGER)

    sending.spawn(send(), "tunnel's input")
    greeted: set[int] = set()
    try:
        while True:
            async with asyncio.timeout(_LINGER if has_sent_all else None) as waiting:
                try:
                    message = await tunnel.receive()
                finally:
                    waiting = None
            if message is None:
                return
            # Each channel begins with the port's number.
            channel, data = message[0], message[1][0 if message[0] in greeted else 2 :]
            greeted.add(channel)
            if channel == _ERROR and data:
                raise TransportError(one_line(data.decode(errors="replace")))
            writer.write(data)
            await writer.drain()
    except TimeoutError:
        _reset(writer)
    finally:
        await sending.close()


def _reset(writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        writer.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
    writer.transport.abort()
