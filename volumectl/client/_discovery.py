"""Asking the server where a kind lives."""

from collections.abc import MutableMapping

import cachetools

from volumectl.api import Error, Model, Unstructured
from volumectl.api.internal import Resource, codec
from volumectl.client import _requests as requests
from volumectl.client._errors import NotFound
from volumectl.client._request import Send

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

    async def find(self, send: Send, api_version: str, kind: str) -> type[Unstructured]:
        if known := self._found.get((api_version, kind)):
            return known
        if served := await _served(send, api_version, kind):
            found = Unstructured.of(api_version, kind, plural=served.name, namespaced=served.namespaced)
            return self._found.setdefault((api_version, kind), found)
        raise NotFound(f"the server has no kind {kind} in {api_version}", code=404, reason="NotFound")


async def mistake_in(send: Send, resource: Resource) -> str:
    """What a type has wrong about the place of its kind, as far as the server tells."""
    try:
        served = await _served(send, resource.api_version, resource.kind)
    except Error:
        return ""
    kind = f"{resource.kind} in {resource.api_version}"
    if served and served.name != resource.plural:
        return f"the plural of {kind} is not {resource.plural!r}: give its type plural={served.name!r}"
    if served and served.namespaced != resource.namespaced:
        scope = "namespaced" if served.namespaced else "cluster-scoped"
        return f"{kind} is {scope}: give its type namespaced={served.namespaced}"
    return ""


async def _served(send: Send, api_version: str, kind: str) -> _Served | None:
    try:
        version = codec.decoder_for(_Version)((await send(requests.discover(api_version))).body)
    except NotFound:
        return None
    return next((each for each in version.resources if each.kind == kind and "/" not in each.name), None)
