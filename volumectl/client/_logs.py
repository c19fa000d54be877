"""A container's log, line by line."""

import asyncio
import math
from collections.abc import AsyncGenerator

from volumectl.client._errors import ApiError
from volumectl.client._pods import require_same
from volumectl.client._request import Request
from volumectl.client._session import Session

_MAX_LINE = 1024 * 1024


async def lines(
    session: Session, pod: object, request: Request, silence: float | None
) -> AsyncGenerator[str, None]:
    await require_same(session, pod)
    stream, now, rest = (await session.send(request)).stream, asyncio.get_running_loop().time, b""
    assert stream
    try:
        while data := await stream.read(now() + (silence or math.inf)):
            *whole, rest = (rest + data).split(b"\n")
            for line in whole:
                yield _checked(line).removesuffix(b"\r").decode(errors="replace")
            _checked(rest)
    finally:
        await stream.close()
    if rest:
        yield rest.decode(errors="replace")


def _checked(line: bytes) -> bytes:
    if len(line) > _MAX_LINE:
        raise ApiError(f"a line of the log is longer than {_MAX_LINE} bytes")
    return line
