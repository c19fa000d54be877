"""The apply of an object that has an owner: never over a stranger's, and only if it would change something.

It starts from what a cache has, where one does. Every write is tied to the version that was judged, so a
cache that is behind costs a conflict and a read, and nothing else.

The server may store a value otherwise than it was sent, as when a webhook rewrites an image. That would
look like drift for ever. So a digest of the request is kept: while it is the same, and the fields are still
ours, there is nothing to do. `sync_children` keeps it on the child, where it outlasts a restart.
"""

import contextlib
import functools
import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass

from volumectl._util.text import one_line
from volumectl.api import Key, NotOwned
from volumectl.api.internal import codec, dotted, resource_of
from volumectl.client import _requests as requests
from volumectl.client._apply import apply_object, set_record
from volumectl.client._bodies import Body, key_in, step, unchanged_since
from volumectl.client._drift import Comparison, Difference, additions
from volumectl.client._errors import Conflict, NotFound
from volumectl.client._exchanges import decode, read_again
from volumectl.client._managed_fields import Tree, entries_of, fields_of, is_by, owned, taking_over, union
from volumectl.client._request import Target
from volumectl.client._retry import retry_on_conflict
from volumectl.client._scope import Sighting
from volumectl.client._session import Session

logger = logging.getLogger("volumectl.children")

DIGEST = "volumectl.io/applied"
_MOST_LOGGED = 20


def is_controlled(content: Body, owner_uid: str) -> bool:
    references = content["metadata"].get("ownerReferences") or ()
    return any(each.get("controller") and each.get("uid") == owner_uid for each in references)


@dataclass(frozen=True)
class Child:
    session: Session
    kind: type
    body: Body
    owner: object
    is_owners: Callable[[Body], bool]
    force: bool = True
    # For `sync_children`, which answers for the whole child. A plain apply sends exactly what it is given.
    syncs: bool = False
    undoes_edits: bool = False

    @functools.cached_property
    def target(self) -> Target:
        return Target(self.kind, key_in(self.body))

    async def apply(self) -> bytes:
        async def from_live() -> bytes:
            return await self._bring_about(await self.read())

        try:
            known = self.recalled()
        except LookupError:
            return await retry_on_conflict(from_live)
        with contextlib.suppress(Conflict, NotFound):
            return await self._bring_about(known)
        return await retry_on_conflict(from_live)

    def recalled(self) -> Sighting | None:
        if (scope := self.session.scope) is None or scope.recall is None:
            raise LookupError
        return scope.recall.child(scope.clusters[self.session], self.target, self.owner)

    async def read(self) -> Sighting | None:
        try:
            return self._sighting((await self.session.send(requests.get(self.target))).body)
        except NotFound:
            return None

    async def _bring_about(self, live: Sighting | None) -> bytes:
        if live is None:
            # No object has this version, so the apply creates, or conflicts with a newcomer.
            answer = await self._send(self.body, {"resourceVersion": "1"})
            if self.session.is_dry:
                return answer.data
            logger.info("made the %s", self.target)
            return await self._note_rewrites(answer)
        if not self.is_owners(live.content):
            whose = f"{resource_of(type(self.owner)).kind} {Key.of(self.owner)}"
            raise NotOwned(f"the {self.target} exists, and does not belong to the {whose}")
        if self.syncs and "deletionTimestamp" in live.content["metadata"]:
            return live.data
        differences = self._differences(live.content)
        if not differences or (_are_all_ours(differences) and self._was_sent(live.content)):
            return live.data
        body, content = self._body_for(live.content), await self._take_over(live.content)
        answer = await self._send(body, unchanged_since(content))
        if self.session.is_dry:
            return answer.data
        if answer.content["metadata"]["resourceVersion"] != live.content["metadata"]["resourceVersion"]:
            fields = ", ".join(dotted(each.path) for each in differences[:_MOST_LOGGED])
            logger.info("changed the %s: %s", self.target, one_line(fields))
        return await self._note_rewrites(answer)

    async def _send(self, body: Body, guards: dict[str, str]) -> Sighting:
        body = {**body, "metadata": guards | body["metadata"]}
        return self._sighting(await apply_object(self.session, self.target, body, self.force))

    async def _note_rewrites(self, answer: Sighting) -> bytes:
        content = answer.content
        if _are_all_ours(self._differences(content)) and not self._was_sent(content):
            metadata = content["metadata"]
            if self.syncs:
                # Not tied to the version: a new child's status is written at once, and would win each time.
                return (await self._send(self._with_digest, {"uid": metadata["uid"]})).data
            self.session.rewritten[metadata["uid"]] = self._digest, metadata["resourceVersion"]
        return answer.data

    def _differences(self, content: Body) -> list[Difference]:
        was_created = self._was_created(content)
        is_ours = is_by(self.session.writer, "Update" if was_created else "Apply")
        theirs = owned(content, lambda each: not is_ours(each) and each.get("subresource") != "status")
        comparison = Comparison(self.target.resource.built_in, needs_ownership=not was_created)
        differences = comparison.of(self._body_for(content), content, owned(content, is_ours), theirs)
        return [*differences, *self._additions(content, was_created)]

    def _additions(self, content: Body, was_created: bool) -> list[Difference]:
        if not self.undoes_edits:
            return []
        is_ours = is_by(self.session.writer, "Update" if was_created else "Apply")
        theirs = union(_edits(each) for each in entries_of(content) if not is_ours(each))
        return list(additions(theirs, self.body))

    def _was_created(self, content: Body) -> bool:
        """Whether this writer made it otherwise than by an apply."""
        entries, writer = entries_of(content), self.session.writer
        return (
            self.syncs
            and not any(map(is_by(writer, "Apply"), entries))
            and any(map(is_by(writer, "Update"), entries))
        )

    async def _take_over(self, content: Body) -> Body:
        """Make ours whatever the apply should be able to remove."""
        writer, was_created = self.session.writer, self._was_created(content)
        is_update = is_by(writer, "Update")
        undoes = bool(self._additions(content, was_created))
        if not (was_created or undoes):
            return content

        def part_of(entry: Body) -> Tree:
            return fields_of(entry) if was_created and is_update(entry) else _edits(entry) if undoes else {}

        # A cache keeps only a part of the record.
        live = await read_again(self.session, self.target, content["metadata"]["uid"])
        record = taking_over(live, writer, "", part_of)
        # Until the apply lands, an edit that is now ours must not pass for the server's doing.
        forget = [step("add", ("metadata", "annotations", DIGEST), "-")] if _digest_on(content) else []
        return self._sighting(await set_record(self.session, self.target, content, record, *forget)).content

    def _was_sent(self, content: Body) -> bool:
        metadata = content["metadata"]
        if self.syncs:
            return _digest_on(content) == self._digest
        return self.session.rewritten.get(metadata["uid"]) == (self._digest, metadata["resourceVersion"])

    def _body_for(self, content: Body) -> Body:
        """A child that has needed the digest once keeps it, so that a change takes one write."""
        return self._with_digest if self.syncs and _digest_on(content) else self.body

    @functools.cached_property
    def _digest(self) -> str:
        return hashlib.sha256(codec.encode_sorted(self.body)).hexdigest()[:32]

    @functools.cached_property
    def _with_digest(self) -> Body:
        return annotated(self.body, DIGEST, self._digest)

    def _sighting(self, data: bytes) -> Sighting:
        return Sighting(data, decode(dict, data, self.target.key))


def annotated(body: Body, name: str, value: str) -> Body:
    metadata = body["metadata"]
    return {**body, "metadata": {**metadata, "annotations": {**metadata.get("annotations", {}), name: value}}}


def _are_all_ours(differences: list[Difference]) -> bool:
    return bool(differences) and all(each.is_ours for each in differences)


def _digest_on(content: Body) -> str | None:
    digest: str | None = (content["metadata"].get("annotations") or {}).get(DIGEST)
    return digest


def _edits(entry: Body) -> Tree:
    if entry.get("subresource") == "status":
        return {}
    return {name: below for name, below in fields_of(entry).items() if name not in ("f:metadata", "f:status")}
