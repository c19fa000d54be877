"""Makes an owner's children what its controller wants, and deletes its others.

Each child is applied on its own, so that one failure holds up no other. Nothing is deleted on a cache's word
alone: the owner is read first, and the delete is tied to the version of the child that was judged.
"""

import contextlib
import copy
import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from volumectl.api import Error, Key, ObjectMeta, Unstructured, to_json
from volumectl.api.internal import MetadataOnly, Resource, metadata_of, resource_of
from volumectl.api.views import Namespace
from volumectl.client import ApiError, Client, NotFound
from volumectl.client.internal import (
    DIGEST,
    Body,
    Child,
    Sighting,
    Target,
    annotated,
    decode,
    has_changed,
    is_controlled,
    object_body,
)
from volumectl.informers import Informer
from volumectl.reconcile._owned import Owned
from volumectl.reconcile._ownership import OWNER, OWNER_CLUSTER, is_original, mark_of, owners_of
from volumectl.reconcile._pass import current_pass

logger = logging.getLogger("volumectl.children")

T = TypeVar("T")

# The garbage collector is deleting or releasing the children of an owner that has one of these.
_COLLECTOR_FINALIZERS = {"foregroundDeletion", "orphan"}
_MOST_NAMED = 10
# A cluster has no ID, so the UID of this namespace serves as one.
IDENTITY = "kube-system"


class Place(NamedTuple):
    """A cluster. The manager's own has no name."""

    name: str
    client: Client


class Children:
    """Those of one controller in one cluster."""

    def __init__(
        self, place: Place, owns: Sequence[Informer[Any]], home: Place, owners: Informer[Any]
    ) -> None:
        self._client, self._home, self._owners = place.client, home.client, owners.internal.cache
        self._kind = self._owners.collection.resource
        self._owned = [Owned(each, self._kind) for each in owns]
        self._is_abroad = place.name != home.name
        self._home_uid = ""
        self._copies: set[str] = set()

    async def sync(self, owner: object, wanted: Iterable[T], undo_edits: bool) -> list[T]:
        metadata = metadata_of(owner)
        if not _is_kind(resource_of(type(owner)), self._kind) or not metadata.uid:
            raise TypeError(
                f"the owner must be a {self._kind.kind} that was read, as that is this controller's kind"
            )
        await self._learn_home()
        children: dict[tuple[str, Key], Child] = {}
        for child in (self._child(owner, metadata, each, undo_edits) for each in wanted):
            if children.setdefault((str(child.target.resource), child.target.key), child) is not child:
                raise ValueError(f"the {child.target} is wanted twice")
        is_collected = bool(metadata.deletion_timestamp and _COLLECTOR_FINALIZERS & {*metadata.finalizers})
        # Before any wait: a child that turns up later is one that the caller could not have wanted.
        others = [
            (owned, other)
            for owned in self._owned
            for key in owned.of_owner(metadata.uid)
            if (str(owned.resource), key) not in children and (other := self._if_deletable(owned, key))
        ]
        live: list[T] = []
        failures = _Failures()
        for child in children.values():
            with failures.of(child.target):
                self._require_watched(child)
                if data := await (_as_it_is(child) if is_collected else child.apply()):
                    live.append(decode(child.kind, data, child.target.key))
        if others and not is_collected:
            with failures.of(Target.of(owner)):
                if not _is_current(metadata, await self._read_owner(Key.of(owner))):
                    raise has_changed(Target.of(owner))
                await self._delete(others, failures)
        failures.raise_if_any()
        return live

    async def sweep(self, key: Key) -> None:
        """Delete the far children of an owner that is gone, which the garbage collector knows nothing of."""
        cached = self._owners.store.get(key)
        left = [
            (owned, child, named.uid)
            for owned in self._owned
            for child in owned.far_children_of(key)
            for named in owners_of(child.metadata, self._kind)
            if named.uid != (cached and cached.uid) and self._if_deletable(owned, child.key)
        ]
        if left:
            await self._learn_home()
        left = [
            each for each in left if each[1].metadata.annotations.get(OWNER_CLUSTER, "") == self._home_uid
        ]
        # The owners in a namespace that this manager does not watch are another's to look after.
        if left and self._owners.covers(key):
            live, failures = await self._read_owner(key), _Failures()
            await self._delete([(owned, child) for owned, child, uid in left if uid != live.uid], failures)
            failures.raise_if_any()

    def cached(self, target: Target, owner: object) -> Sighting | None:
        # A change to a child wakes only this kind of owner, and only that makes a cache safe to go by.
        if _is_kind(resource_of(type(owner)), self._kind):
            for owned in self._owned:
                if owned.resource.api_version == target.resource.api_version and _is_kind(
                    owned.resource, target.resource
                ):
                    with contextlib.suppress(LookupError):
                        return owned.sighting(target.key)
        raise LookupError

    async def _learn_home(self) -> None:
        if self._is_abroad and not self._home_uid:
            self._home_uid = (await self._home.get(Namespace, Key("", IDENTITY))).metadata.uid

    def _child(self, owner: object, metadata: ObjectMeta, wanted: object, undo_edits: bool) -> Child:
        resource, key = resource_of(type(wanted)), Key.of(wanted)
        if not key.name:
            raise ValueError(f"a wanted {resource.kind} has no name, so no later pass could find it")
        if not any(_is_kind(each.resource, resource) for each in self._owned):
            raise TypeError(
                f"this controller owns no {resource} in that cluster: add their informer to owns="
            )
        is_beside = resource.namespaced and key.namespace in ("", metadata.namespace)
        if not self._is_abroad and (is_beside or not self._kind.namespaced):
            body = object_body(wanted, owner, applies=True)
            is_owners = partial(is_controlled, owner_uid=metadata.uid)
        else:
            mark = mark_of(self._kind, metadata)
            body = annotated(object_body(wanted, None, applies=True), OWNER, mark)
            if self._is_abroad:
                body = annotated(body, OWNER_CLUSTER, self._home_uid)
            if resource.namespaced and metadata.namespace:
                body["metadata"].setdefault("namespace", metadata.namespace)
            is_owners = partial(_is_marked, mark)
        # Otherwise its key would not be the one that it has in the cache, and it would be deleted.
        if not resource.namespaced:
            body["metadata"].pop("namespace", None)
        elif "namespace" not in body["metadata"]:
            raise ValueError(f"the wanted {resource.kind} {key} needs a namespace, as its owner has none")
        if resource.built_in:
            body = _without_nulls(body)
        # Copied from the live child, it would change with each write.
        (body["metadata"].get("annotations") or {}).pop(DIGEST, None)
        session = self._client.internal
        return Child(session, type(wanted), body, owner, is_owners, syncs=True, undoes_edits=undo_edits)

    def _require_watched(self, child: Child) -> None:
        candidates = [each for each in self._owned if _is_kind(each.resource, child.target.resource)]
        if not any(each.selects(child.target.key, child.body) for each in candidates):
            raise ValueError(
                f"the {child.target} would be outside the informer of {candidates[0].name}, so it could be "
                "neither mended nor deleted: check its labels and its namespace"
            )

    def _if_deletable(self, owned: Owned, key: Key) -> MetadataOnly | None:
        if (child := owned.get(key)) is None or child.metadata.deletion_timestamp:
            return None
        ours, scope, record = self._client.internal.writer, self._client.internal.scope, owned.record_of(key)
        is_far = any(each.is_far for each in owners_of(child.metadata, self._kind))
        if is_far and not is_original(child.metadata, record, ours[0]):
            if child.metadata.uid not in self._copies:
                self._copies.add(child.metadata.uid)
                logger.warning(
                    "leaving the %s %s: it is a copy of a child, or restored", owned.resource.kind, key
                )
            return None
        # Two controllers of one program may each keep children of one kind for one owner.
        writers = {each.get("manager", "") for each in record}
        return None if writers.isdisjoint(ours) and scope and writers & scope.siblings else child

    async def _read_owner(self, key: Key) -> ObjectMeta:
        try:
            return metadata_of(await self._home.get(_plain(self._kind), key))
        except NotFound as error:
            # With its CRD away for a moment, or a proxy in the way, every owner would look gone.
            if error.details.get("name") != key.name:
                raise
            return ObjectMeta()

    async def _delete(self, children: list[tuple[Owned, MetadataOnly]], failures: "_Failures") -> None:
        for owned, child in children:
            doomed = _plain(owned.resource)(metadata=to_json(child.metadata))
            with failures.of(Target.of(doomed)):
                if await self._client.delete(doomed, if_unchanged=True):
                    logger.info("deleted the %s, which is no longer wanted", Target.of(doomed))


class _Failures:
    def __init__(self) -> None:
        self._faults: list[Exception] = []
        self._refusals: list[tuple[Target, Error]] = []

    @contextlib.contextmanager
    def of(self, target: Target) -> Iterator[None]:
        try:
            yield
        except (Error, ValueError) as error:
            if isinstance(error, Error) and error.is_refusal:
                self._refusals.append((target, error))
            else:
                self._faults.append(error)

    def raise_if_any(self) -> None:
        """A fault goes first, since a caller that reports a refusal would leave it without a retry."""
        if self._faults:
            raise self._faults[0]
        if not self._refusals:
            return
        if this := current_pass.get():
            this.had_child_refused = True
        lines = [
            f"the {target} was refused: {error}" if isinstance(error, ApiError) else str(error)
            for target, error in self._refusals[:_MOST_NAMED]
        ]
        more = len(self._refusals) - len(lines)
        whole = copy.copy(self._refusals[0][1])
        whole.args = ("; ".join([*lines, f"and {more} more"] if more else lines),)
        raise whole


async def _as_it_is(child: Child) -> bytes | None:
    try:
        found = child.recalled()
    except LookupError:
        found = await child.read()
    return found.data if found and child.is_owners(found.content) else None


def _without_nulls(value: Any) -> Any:
    """An apply would own a null, and so contest whatever admission puts in its place."""
    if isinstance(value, dict):
        return {name: _without_nulls(each) for name, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value


def _is_current(seen: ObjectMeta, live: ObjectMeta) -> bool:
    """Whether what the pass wants can still be what the owner asks for. Its status may have moved on."""

    def wishes(of: ObjectMeta) -> object:
        return of.uid, of.generation or of.resource_version, of.labels, of.annotations

    return wishes(seen) == wishes(live)


def _is_marked(mark: str, content: Body) -> bool:
    metadata = content["metadata"]
    has_controller = any(each.get("controller") for each in metadata.get("ownerReferences") or ())
    return (metadata.get("annotations") or {}).get(OWNER) == mark and not has_controller


def _is_kind(one: Resource, other: Resource) -> bool:
    return (one.group, one.plural) == (other.group, other.plural)


def _plain(of: Resource) -> type[Unstructured]:
    return Unstructured.of(of.api_version, of.kind, plural=of.plural, namespaced=of.namespaced)
