"""One admission review: from the server's question, through an author's function, to the answer.

A defaulter's patch is what it did to its argument, so the fields that its type lacks are never in it.
"""

import asyncio
import base64
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from volumectl._util.tasks import in_own_task, is_own_cancellation
from volumectl.api import DecodeError, Selector
from volumectl.api.internal import ABSENT, Path, Resource, codec, resource_of, value_at
from volumectl.client.internal import Body, step, steps_of
from volumectl.webhooks._failures import reported
from volumectl.webhooks._lenient import read_leniently
from volumectl.webhooks._request import AdmissionRequest, Denied, Operation, User

_NULL = msgspec.Raw(b"null")
# The share of the server's timeout that a function gets, so that our refusal arrives in time.
_OWN_SHARE = 0.9
_OF_SUBRESOURCES = {("policy", "Eviction"), ("authentication.k8s.io", "TokenRequest")}


class _Kind(msgspec.Struct):
    kind: str
    version: str
    group: str = ""


class _Question(msgspec.Struct, rename="camel"):
    uid: str
    kind: _Kind
    operation: Operation
    user_info: User = msgspec.field(default_factory=User)
    object: msgspec.Raw = _NULL
    old_object: msgspec.Raw = _NULL
    dry_run: bool | None = None


class _Review(msgspec.Struct):
    request: _Question


_decode_review = msgspec.json.Decoder(_Review).decode
_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass(frozen=True, slots=True, kw_only=True)
class Hook:
    role: Literal["defaulter", "validator"]
    name: str
    kind: type
    function: Callable[[Any, AdmissionRequest], Awaitable[object]]
    operations: Sequence[str]
    labels: Selector
    namespace_labels: Selector | None
    failure_policy: str
    timeout: int

    def __post_init__(self) -> None:
        allowed = ["CREATE", "UPDATE", "DELETE"][: 2 if self.role == "defaulter" else 3]
        if isinstance(self.operations, str) or not self.operations or not {*self.operations} <= {*allowed}:
            raise ValueError(f"the operations of a {self.role} are a list of {', '.join(allowed)}")
        if self.failure_policy not in ("Fail", "Ignore"):
            raise ValueError(f"failure_policy is Fail or Ignore, not {self.failure_policy!r}")
        if self.timeout not in range(1, 31):
            raise ValueError(f"timeout is a whole number of seconds from 1 to 30, not {self.timeout!r}")
        if (self.resource.group, self.resource.kind) in _OF_SUBRESOURCES:
            raise TypeError(f"a {self.resource.kind} is written to a subresource, and those are not judged")
        codec.decoder_for(self.kind)  # A type that cannot stand is refused now.

    def __str__(self) -> str:
        return f"the {self.role} {self.name}"

    @property
    def resource(self) -> Resource:
        return resource_of(self.kind)

    @property
    def path(self) -> str:
        return f"/{self.role}/{self.name}"

    async def review(self, body: bytes) -> Body:
        """Raises `ValueError` if `body` is no review."""
        asked, warnings = _decode_review(body).request, list[str]()
        limit = asyncio.timeout(self.timeout * _OWN_SHARE)
        try:
            async with limit:
                verdict = await self._judge(asked, warnings)
        except Denied as denial:
            verdict = _refusal(403, "Forbidden", str(denial) or f"{self} gave no reason")
        except (Exception, asyncio.CancelledError) as error:
            if is_own_cancellation(error):
                raise
            cause = reported(str(self), error, self.resource)
            if limit.expired():
                cause = f"{self} did not answer within {self.timeout} s"
            verdict = self._undecided(500, "InternalError", cause, warnings)
        response = {"uid": asked.uid, **verdict, "warnings": warnings}
        return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}

    async def _judge(self, asked: _Question, warnings: list[str]) -> Body:
        resource = self.resource
        if asked.kind != _Kind(resource.kind, resource.version, resource.group):
            cause = (
                f"{self} is for a {resource.kind} of {resource.api_version}: install its configuration again"
            )
            return self._undecided(400, "BadRequest", cause, warnings)
        old = None if asked.old_object == _NULL else bytes(asked.old_object)
        data = old or b"" if asked.operation == "DELETE" else bytes(asked.object)
        if self.role == "defaulter":
            data = _without_managed_fields(data)
        try:
            obj = self._read(data, old)
        except DecodeError as error:
            return self._undecided(400, "BadRequest", f"the {resource.kind} {error}", warnings)
        if obj is None:
            return {"allowed": True}
        request = AdmissionRequest(
            asked.operation,
            asked.user_info,
            bool(asked.dry_run),
            lambda: old and read_leniently(self.kind, old),
            warnings,
        )

        async def call(subject: object) -> None:
            result = await in_own_task(self.function(subject, request))
            if result is not None and result is not subject:
                raise TypeError(
                    f"it returned a {type(result).__name__}: change the argument, or raise Denied"
                )

        if self.role == "validator":
            await call(obj)
            return {"allowed": True}
        sent = codec.decode(data)
        if not (
            steps := [fine for each in await steps_of(call, obj, sent) for fine in _narrowed(each, sent)]
        ):
            return {"allowed": True}
        patch = base64.b64encode(codec.encode(steps)).decode()
        return {"allowed": True, "patchType": "JSONPatch", "patch": patch}

    def _read(self, data: bytes, old: bytes | None) -> object | None:
        """What is stored may not fit, and must still be able to lose a finalizer. It gets no defaults."""
        try:
            return codec.decoder_for(self.kind)(data)
        except DecodeError:
            if not old or _beside_metadata(old) != _beside_metadata(data):
                raise
        return read_leniently(self.kind, data) if self.role == "validator" else None

    def _undecided(self, code: int, reason: str, cause: str, warnings: list[str]) -> Body:
        if self.failure_policy == "Fail":
            return _refusal(code, reason, cause)
        warnings.append(cause)
        return {"allowed": True}


def _without_managed_fields(data: bytes) -> bytes:
    """They are the server's to keep, and to look for a change in them would take longer than all else."""
    parts = _split(data)
    metadata = _split(parts.get("metadata", b"{}"))
    metadata.pop("managedFields", None)
    return codec.encode({**parts, "metadata": metadata})


def _beside_metadata(data: bytes) -> Body:
    return {**codec.decode(data), "metadata": None}


def _refusal(code: int, reason: str, message: str) -> Body:
    return {"allowed": False, "status": {"code": code, "reason": reason, "message": message}}


def _narrowed(whole: Body, sent: Body) -> Iterator[Body]:
    """A step that replaces a list, as steps for just what differs in it."""
    path = tuple(part.replace("~1", "/").replace("~0", "~") for part in whole["path"].split("/")[1:])
    if whole["op"] == "remove" or (before := value_at(sent, path)) is ABSENT:
        yield whole
    else:
        yield from _between(before, whole["value"], path)


def _between(before: Any, after: Any, path: Path) -> Iterator[Body]:
    if isinstance(before, dict) and isinstance(after, dict):
        yield from (step("remove", (*path, name)) for name in before if name not in after)
        for name, value in after.items():
            yield from (
                _between(before[name], value, (*path, name))
                if name in before
                else [step("add", (*path, name), value)]
            )
    elif isinstance(before, list) and isinstance(after, list) and len(before) <= len(after):
        for number, value in enumerate(after):
            yield from (
                _between(before[number], value, (*path, number))
                if number < len(before)
                else [step("add", (*path, "-"), value)]
            )
    # To Python, True equals 1.
    elif codec.encode(before) != codec.encode(after):
        yield step("replace", path, after)
