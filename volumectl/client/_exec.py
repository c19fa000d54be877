"""Running a command in a container.

Input goes out while output comes in, or a command that echoes would block both ends. A command has ended only
when the server sends its status: a connection that closes without one is an error, whatever came before.
"""

import asyncio
import contextlib
from collections.abc import Sequence
from subprocess import CompletedProcess

from volumectl._util.tasks import Tasks
from volumectl.api import Model
from volumectl.api.internal import codec
from volumectl.client import _requests as requests
from volumectl.client._errors import ApiError, RequestTimeout, TransportError, error_from
from volumectl.client._pods import connected, pod_target
from volumectl.client._request import Socket
from volumectl.client._session import Session

MAX_OUTPUT = 16 * 1024 * 1024

_STDIN, _STDOUT, _STDERR, _STATUS, _CLOSE = 0, 1, 2, 3, 255
_CHUNK = 32 * 1024


class _Status(Model):
    status: str = ""


async def execute(
    session: Session,
    pod: object,
    command: Sequence[str],
    container: str | None,
    data: bytes,
    timeout: float,
    max_output: int,
) -> CompletedProcess[bytes]:
    target, arguments, hint = pod_target(pod), _checked(command), ""
    request = requests.execute(target, arguments, container, has_input=bool(data), timeout=timeout)
    feeding, sent = Tasks(), False
    try:
        async with asyncio.timeout(timeout), connected(session, pod, request) as socket:
            sent = True
            try:
                if data:
                    feeding.spawn(_feed(socket, data), f"input for the {target}")
                    if socket.protocol != requests.CHANNELS_V5:
                        hint = ": it may be waiting for the end of its input, which needs Kubernetes 1.30"
                return CompletedProcess(arguments, *await _outcome(socket, max_output))
            finally:
                await feeding.close()
    except TimeoutError:
        # Not the command itself, whose arguments may hold a password.
        state = "did not end" if sent else "was not seen to start"
        raise RequestTimeout(f"the command in the {target} {state} within {timeout:g} s{hint}") from None


def _checked(command: Sequence[str]) -> list[str]:
    if isinstance(command, str) or not all(isinstance(each, str) for each in command):
        raise TypeError(
            'a command is a list of strings, which no shell reads: for one, pass ["sh", "-c", ...]'
        )
    if not command or not command[0] or any("\0" in each for each in command):
        raise ValueError("a command needs a program, and cannot hold a NUL")
    return list(command)


async def _feed(socket: Socket, data: bytes) -> None:
    # A command may end without reading it all. If the connection broke, the reader says so.
    with contextlib.suppress(TransportError):
        for start in range(0, len(data), _CHUNK):
            await socket.send(_STDIN, data[start : start + _CHUNK])
        if socket.protocol == requests.CHANNELS_V5:
            await socket.send(_CLOSE, bytes([_STDIN]))


async def _outcome(socket: Socket, max_output: int) -> tuple[int, bytes, bytes]:
    outputs = {_STDOUT: bytearray(), _STDERR: bytearray()}
    while message := await socket.receive():
        channel, data = message
        if channel == _STATUS and data:
            return _exit_code(data), bytes(outputs[_STDOUT]), bytes(outputs[_STDERR])
        if channel in outputs:
            outputs[channel] += data
            if sum(map(len, outputs.values())) > max_output:
                raise ApiError(f"the command wrote more than {max_output} bytes: raise max_output")
    raise TransportError("the connection to the pod closed before the command's exit code came")


def _exit_code(status: bytes) -> int:
    if codec.decoder_for(_Status)(status).status == "Success":
        return 0
    error = error_from(status)
    for cause in error.details.get("causes", ()):
        if cause.get("reason") == "ExitCode":
            with contextlib.suppress(ValueError):
                return int(str(cause.get("message")))
    raise error
