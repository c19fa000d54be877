"""The `kubernetes` package's `ApiClient`, on a client's connection. Imported late.

Copying credentials into its `Configuration` would freeze certificates, and need keys on disk. So its pool of
connections is replaced instead: the calling thread hands each request to the loop, and it passes the same
middleware as ours. Refusals go back as answers, for the package to raise its own `ApiException`.
"""

import asyncio
import io
import math
from collections.abc import Coroutine, Generator, Mapping
from http.client import responses
from typing import Any, TypeVar
from urllib.parse import parse_qs

import urllib3
from kubernetes.client import ApiClient, Configuration
from msgspec.structs import replace

from volumectl.api.internal import codec
from volumectl.client import _requests as requests
from volumectl.client._errors import ApiError
from volumectl.client._request import Stream
from volumectl.client._session import Session

T = TypeVar("T")


def api_client(session: Session) -> ApiClient:
    host = str(session.config.server.with_query(None)).rstrip("/")
    made = ApiClient(Configuration(host=host, proxy=""))
    made.rest_client.pool_manager = _Connections(session, host, _Loop())  # type: ignore[assignment]
    return made


class _Loop:
    """The client's loop, as other threads use it."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    def deadline(self, seconds: float) -> float:
        return self._loop.time() + seconds

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop.is_closed():
            work.close()
            raise RuntimeError("the client of this ApiClient was closed")
        if asyncio._get_running_loop() is self._loop:  # noqa: SLF001
            work.close()
            raise RuntimeError("the official client blocks: call it through `await asyncio.to_thread(...)`")
        # The work gets this thread's context, and so the guard of the pass that started the thread.
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        if self._loop.is_closed():
            work.close()
        else:
            asyncio.run_coroutine_threadsafe(work, self._loop)


class _Connections:
    """What the package uses of a `urllib3.PoolManager`."""

    def __init__(self, session: Session, host: str, loop: _Loop) -> None:
        self._session, self._host, self._loop = session, host, loop

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str],
        body: str | bytes | None = None,
        fields: object = None,
        timeout: urllib3.Timeout | None = None,
        **_: object,
    ) -> urllib3.HTTPResponse:
        path, _mark, text = url.removeprefix(self._host).partition("?")
        query, named = (
            parse_qs(text, keep_blank_values=True),
            {name.lower(): headers[name] for name in headers},
        )
        if fields or "authorization" in named:
            raise ValueError("this ApiClient sends no forms, and no credentials but its client's")
        seconds = _seconds(timeout)
        request = requests.raw(
            method,
            path,
            query,
            body.encode() if isinstance(body, str) else body,
            named.pop("content-type", None),
        )
        named.pop("user-agent", None)
        request = replace(
            request,
            accept=named.pop("accept", request.accept),
            headers=tuple(named.items()),
            timeout=seconds,
            max_bytes=math.inf,
            streams=any(query.get(name, [""])[0].lower() in ("true", "1") for name in ("watch", "follow")),
        )
        try:
            answer = self._loop.run(self._session.send(request))
        except ApiError as error:
            return _refusal(error)
        source = _Source(answer.stream, self._loop, seconds) if answer.stream else io.BytesIO(answer.body)
        return _Answer(source, answer.status, {"Content-Type": answer.content_type})

    def clear(self) -> None:
        """The connections are the client's to close."""


def _seconds(timeout: urllib3.Timeout | None) -> float | None:
    seconds = timeout and (timeout.total or timeout.read_timeout)
    return seconds if isinstance(seconds, int | float) else None


def _refusal(error: ApiError) -> urllib3.HTTPResponse:
    status = {"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure", "code": error.code}
    body = codec.encode(status | {"reason": error.reason, "message": error.message, "details": error.details})
    return _Answer(io.BytesIO(body), error.code or 502, {"Content-Type": codec.MEDIA_TYPE})


class _Source(io.RawIOBase):
    """A watch or a followed log, as a file."""

    def __init__(self, stream: Stream, loop: _Loop, silence: float | None) -> None:
        self._stream, self._loop, self._silence = stream, loop, silence or math.inf
        self._unread = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread or self._loop.run(self._stream.read(self._loop.deadline(self._silence)))
        size = min(len(buffer), len(data))
        buffer[:size], self._unread = data[:size], data[size:]
        return size

    def close(self) -> None:
        if not self.closed:
            self._loop.start(self._stream.close())
        super().close()


class _Answer(urllib3.HTTPResponse):
    def __init__(self, source: Any, status: int, headers: Mapping[str, str]) -> None:
        super().__init__(source, headers, status, reason=responses.get(status), preload_content=False)
        self._source = source

    def stream(
        self, amt: int | None = 2**16, decode_content: bool | None = None
    ) -> Generator[bytes, None, None]:
        """Each part as it comes. urllib3 does that only for chunks that it reads from a socket itself."""
        while not self._source.closed and (data := self._source.read(amt or 2**16)):
            yield data
        self._source.close()
