"""Takes each claim that asks for more than it has through the steps of a resize."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial

from prometheus_client import Counter

from volumectl import Conflict, Error, Key, Manager, NotKept, format_quantity, on_refusal
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim
from volumectl.controllers.pvc_populator._caches import Caches
from volumectl.controllers.pvc_populator._claims import (
    NAME,
    RESIZING,
    capacity,
    class_key,
    is_unsettled,
    is_with_kubelet,
    requested,
    storage,
    true_conditions,
)
from volumectl.controllers.pvc_populator._expander import Expanded, Expander, Expansion, Infeasible
from volumectl.controllers.pvc_populator._expansion import _status
from volumectl.controllers.pvc_populator._expansion._built_in import BuiltInExpander

_EXPAND_TIMEOUT = 120.0
_REST_AFTER_REFUSAL = 10.0


class Reconciler:
    def __init__(self, manager: Manager, caches: Caches, expanders: Sequence[Expander]) -> None:
        self._client, self._events, self._caches = manager.client, manager.event_recorder(NAME), caches
        self._expanders = [*expanders, BuiltInExpander(caches)]
        self._refused: set[Key] = set()
        self._expansions = Counter(
            "volumectl_expansions",
            "Volumes that an expander grew, whether finished or handed over to kubelet.",
            registry=manager.metrics,
        )
        self._failures = Counter(
            "volumectl_expansion_failures",
            "Errors of expanders, refused writes, and resizes that were found infeasible.",
            registry=manager.metrics,
        )

    def rest_of(self, key: Key) -> float:
        """A write that admission alters still wakes the claim, and would otherwise be sent again at once."""
        return _REST_AFTER_REFUSAL if key in self._refused else 0

    async def reconcile(self, key: Key) -> None:
        self._refused.discard(key)
        if expansion := self._observe(key):
            with on_refusal(partial(self._report_refusal, expansion)):
                await self._act(expansion)

    def _report_refusal(self, expansion: Expansion, error: Error) -> None:
        self._refused.add(expansion.claim.key)
        self._failures.inc()
        self._events.warning(expansion.claim, "VolumeResizeFailed", _failure(expansion, error), once=True)

    def _observe(self, key: Key) -> Expansion | None:
        caches = self._caches
        claim = caches.claims.lister.get(key)
        if claim is None or not is_unsettled(claim):
            return None
        volume_key = Key("", claim.spec.volume_name)
        volume, whole = caches.volumes.lister.get(volume_key), caches.whole_volumes.lister.get(volume_key)
        if not (volume and whole and volume.belongs_to(claim)):
            return None
        return Expansion(
            claim=claim,
            volume=volume,
            volume_spec=whole["spec"],
            storage_class=caches.classes.lister.get(class_key(claim)),
            size=max(_status.target_of(claim), storage(volume.spec.capacity)),
        )

    async def _act(self, expansion: Expansion) -> None:
        claim, target = expansion.claim, _status.target_of(expansion.claim)
        expander = self._expander_for(expansion)
        if expander is None:
            if requested(claim) > capacity(claim):
                size = format_quantity(requested(claim))
                message = f"Waiting for an external controller to expand this claim to {size}."
                self._events.normal(claim, "ExternalExpanding", message, once=True)
        elif is_with_kubelet(claim):
            return
        elif target > capacity(claim):
            await self._resize(expander, expansion, target)
        else:
            # Someone else gave the claim its capacity, and left our marks on it.
            await self._show(claim, _status.finished(capacity(claim)))

    def _expander_for(self, expansion: Expansion) -> Expander | None:
        if _status.is_csi(expansion.claim, expansion.volume, expansion.volume_spec):
            return None
        return next((each for each in self._expanders if each.can_expand(expansion)), None)

    async def _resize(self, expander: Expander, expansion: Expansion, target: int) -> None:
        claim = expansion.claim
        # A failure stays on show while it is tried again, so that a try that fails alike writes nothing.
        if not _status.has_failed_at(claim, target):
            claim = await self._start(claim, target)
        try:
            expanded = await _expand(expander, expansion)
        except Infeasible as error:
            message = _failure(expansion, error)
            if await self._show(claim, _status.infeasible(target, message)) is not claim:
                self._failures.inc()
            self._events.warning(claim, "VolumeResizeFailed", message, once=True)
            return
        except Exception as error:
            message = _failure(expansion, error)
            self._failures.inc()
            self._events.warning(claim, "VolumeResizeFailed", message)
            await self._show(claim, _status.retrying(target, message))
            raise
        if RESIZING not in true_conditions(claim):
            claim = await self._start(claim, target)
        try:
            await self._finish(claim, expansion.volume, expanded)
        except NotKept as error:
            # The status may be the very thing that is refused. The Event says why in any case.
            with suppress(NotKept, Conflict):
                await self._show(claim, _status.retrying(target, _failure(expansion, error)))
            raise

    async def _finish(
        self, claim: PersistentVolumeClaim, volume: PersistentVolume, expanded: Expanded
    ) -> None:
        size = format_quantity(expanded.size)
        if expanded.size > storage(volume.spec.capacity):
            # The server lets a PV shrink, so this must not land on one that has grown since it was read.
            with _writing("the PersistentVolume"):
                patch = {"spec": {"capacity": {"storage": size}}}
                volume = await self._client.patch(volume, patch, if_unchanged=True)
            if storage(volume.spec.capacity) < expanded.size:
                raise NotKept("the server did not keep the PersistentVolume's new capacity")
        if expanded.node_resize:
            await self._show(claim, _status.handed_over(expanded.size))
            reason, message = "FileSystemResizeRequired", f"Kubelet is to grow the filesystem to {size}."
        else:
            await self._show(claim, _status.finished(expanded.size))
            reason, message = "VolumeResizeSuccessful", f"The claim now has {size}."
        self._expansions.inc()
        self._events.normal(claim, reason, f"{message} {expanded.note}".strip(), once=True)

    async def _start(self, claim: PersistentVolumeClaim, target: int) -> PersistentVolumeClaim:
        claim = await self._show(claim, _status.started(target))
        message = f"Resizing the volume {claim.spec.volume_name} to {format_quantity(target)}."
        self._events.normal(claim, "Resizing", message, once=True)
        return claim

    async def _show(self, claim: PersistentVolumeClaim, step: _status.Step) -> PersistentVolumeClaim:
        if patch := _status.status_patch(claim, step, now := datetime.now(UTC)):
            with _writing("the claim's status"):
                claim = await self._client.patch_status(claim, patch, strategic=True, if_unchanged=True)
            if lost := _status.status_patch(claim, step, now):
                raise NotKept(f"the server did not keep the claim's new {', '.join(lost)}")
        return claim


@contextmanager
def _writing(what: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        if error.is_refusal:
            raise NotKept(f"a write of {what} was refused: {error}") from None
        raise


async def _expand(expander: Expander, expansion: Expansion) -> Expanded:
    name = type(expander).__name__
    try:
        async with asyncio.timeout(_EXPAND_TIMEOUT) as limit:
            expanded = await expander.expand(expansion)
    except TimeoutError:
        if limit.expired():
            raise Error(f"{name} took more than {_EXPAND_TIMEOUT:g} s") from None
        raise
    except Error as error:
        # It must not pass for a refusal of the populator's own writes.
        if error.is_refusal:
            raise Error(str(error)) from error
        raise
    if not (isinstance(expanded, Expanded) and isinstance(expanded.size, int)):
        raise Error(f"{name} must return Expanded, with a whole number of bytes")
    if expanded.size < expansion.size:
        raise Error(f"{name} reached only {format_quantity(expanded.size)}")
    return expanded


def _failure(expansion: Expansion, error: Exception) -> str:
    cause = str(error).encode(errors="replace").decode() or type(error).__name__
    return f"Cannot grow the volume to {format_quantity(expansion.size)}: {cause}"
