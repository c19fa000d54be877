"""Which format a client's lists and watches come in."""

import asyncio
import logging
import re

from volumectl.api.internal import NeedsJson, Resource, codec, has_protobuf, protobuf_format, wire
from volumectl.client._errors import ApiError
from volumectl.client._request import Request, Send

logger = logging.getLogger("volumectl.client")


class Formats:
    def __init__(self, protobuf: bool) -> None:
        self._protobuf = protobuf
        self._given_up: set[Resource] = set()
        self._version: tuple[int, ...] | None = None
        self._asking = asyncio.Lock()

    def prefers_protobuf(self, resource: Resource) -> bool:
        return self._protobuf and resource not in self._given_up and has_protobuf(resource)

    async def protobuf_of(self, send: Send, resource: Resource, metadata_only: bool) -> wire.Format:
        """How an empty field looks in JSON depends on the server's version, so that is read once."""
        async with self._asking:
            if self._version is None:
                self._version = await _version_of(send)
        return protobuf_format(resource, metadata_only, self._version)

    def give_up(self, resource: Resource, why: NeedsJson) -> None:
        if resource not in self._given_up:
            self._given_up.add(resource)
            logger.info("%s will come as JSON, and not as protobuf: %s", resource, why)


async def _version_of(send: Send) -> tuple[int, ...]:
    """Minor and patch, or nothing from a server that does not say."""
    try:
        version = codec.decode((await send(Request(method="GET", path="/version"))).body)["gitVersion"]
        match = re.match(r"v1\.([0-9]{1,4})\.([0-9]{1,4})", version)
    except (ApiError, ValueError, LookupError, TypeError):
        return ()
    return tuple(map(int, match.groups())) if match else ()
