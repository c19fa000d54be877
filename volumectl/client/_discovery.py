"""Asking the server where a kind lives."""

from collections.abc import MutableMapping

import cachetools

from volumectl.api import Model, Unstructured
from volumectl.api.internal import codec
from volumectl.client import _requests as requests
from volumectl.client._errors import NotFound
from volumectl.client._session import Session

# Only what was found is kept, so a new CRD shows at once. One that is redefined shows after this long.
_TTL = 600.0
_MAX_KINDS = 1024


class _Served(Model):
    name: str
    kind: str
    namespaced: bool


class _Version(Model):
    resources: list[_Served] = []


class Discovery:
    def __init__(self) -> None:
        self._found: MutableMapping[tuple[str, str], type[Unstructured]] = cachetools.TTLCache(
            _MAX_KINDS, _TTL
        )

    async def find(self, session: Session, api_version: str, kind: str) -> type[Unstructured]:
        if known := self._found.get((api_version, kind)):
            return known
        try:
            answer = await session.send(requests.discover(api_version))
            version = codec.decoder_for(_Version)(answer.body)
        except NotFound:
            version = _Version()
        for served in version.resources:
            if served.kind == kind and "/" not in served.name:
                found = Unstructured.of(api_version, kind, plural=served.name, namespaced=served.namespaced)
                return self._found.setdefault((api_version, kind), found)
        raise NotFound(f"the server has no kind {kind} in {api_version}", code=404, reason="NotFound")
