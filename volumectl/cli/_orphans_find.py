"""Which storage no workload has any more, and whose it was. Nothing here does I/O.

People delete by this list, so it takes evidence to get on it: where a kind could not be read, what only that
kind could have shown to be safe is left out. The same bytes are listed once, as a claim, a volume or a disk.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from volumectl import Key, controller_of, to_json
from volumectl.api.views import Pod
from volumectl.cli._listing import quantity
from volumectl.cli._orphans_views import Claim, StatefulSet
from volumectl.cli._volumes_rows import Row, Runtime
from volumectl.controllers.local_disk.internal import TrackedVolume, is_bound, origin, phase_of, pinned_to
from volumectl.controllers.local_disk.types import LocalDisk, published_disk
from volumectl.controllers.meta_manager.internal import CLAIM_NAMESPACE, POD_NAME
from volumectl.controllers.pvc_populator.internal import split, stems_of

# A volume that was made by hand may well wait some days for its claim.
LONG_UNBOUND = timedelta(days=7)


@dataclass(frozen=True, slots=True, kw_only=True)
class Seen:
    """None stands for a kind that could not be read."""

    volumes: Sequence[TrackedVolume] | None
    disks: Sequence[LocalDisk] | None
    claims: Sequence[Claim] | None
    stateful_sets: Sequence[StatefulSet] | None
    runtimes: Sequence[Runtime] | None
    live_pods: Sequence[Pod] | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Orphan:
    kind: str
    key: Key
    state: str
    size: int | None
    created_at: datetime | None
    # When it was left, if that is known.
    since: datetime | None
    namespace: str = ""
    claim: str = ""
    # A kind and a name.
    workload: tuple[str, str] | None = None
    labels: dict[str, str] = field(default_factory=dict)
    nodes: Sequence[str] = ()
    storage_class: str = ""
    reclaim_policy: str = ""
    volume: str = ""
    disk: str = ""

    def has_lasted(self, duration: timedelta, now: datetime) -> bool:
        return not duration or (self.since is not None and now - self.since >= duration)

    def document(self) -> dict[str, Any]:
        """The item of -o json. What is unknown is left out."""
        fields = {
            "type": self.kind,
            "name": self.key.name,
            "state": self.state,
            "bytes": self.size,
            "since": self.since,
            "created": self.created_at,
            "namespace": self.namespace,
            "claim": self.claim,
            "workload": dict(zip(("kind", "name"), self.workload or (), strict=False)),
            "labels": self.labels,
            "nodes": list(self.nodes),
            "storageClassName": self.storage_class,
            "reclaimPolicy": self.reclaim_policy,
            "volume": self.volume,
            "disk": self.disk,
        }
        return {name: to_json(value) for name, value in fields.items() if value}


def find_orphans(seen: Seen, now: datetime, unbound_for: timedelta) -> list[Orphan]:
    sets = _Sets(seen.stateful_sets or ())
    volumes = [orphan for each in seen.volumes or () if (orphan := _of_volume(each, sets, now, unbound_for))]
    listed = {each.disk for each in volumes}
    disks = [_of_disk(each, sets) for each in seen.disks or () if _is_released(each)]
    return [*volumes, *(each for each in disks if each.disk not in listed), *_left_claims(seen, sets)]


class _Sets:
    """The StatefulSets that exist, by the claims that they name."""

    def __init__(self, sets: Sequence[StatefulSet]) -> None:
        self._by_stem: dict[Key, list[StatefulSet]] = defaultdict(list)
        self.mounted_by_name = {key for each in sets for key in each.mounted_by_name()}
        for each in sets:
            for stem in stems_of(each):
                self._by_stem[stem].append(each)

    def naming(self, claim: Key) -> list[StatefulSet]:
        """There can be several: `data-x-db-0` is from `data-x` of `db`, or from `data` of `x-db`."""
        return self._by_stem.get(parts[0], []) if (parts := split(claim)) else []

    def workload_of(self, claim: Key, pod: str) -> tuple[str, str] | None:
        """`pod` is the name that the meta manager kept, if any."""
        if (parts := split(Key("", pod))) and claim.name.endswith(f"-{pod}"):
            return "StatefulSet", parts[0].name
        if len(named := self.naming(claim)) == 1:
            return "StatefulSet", named[0].metadata.name
        return ("Pod", pod) if pod else None


def _of_volume(volume: TrackedVolume, sets: _Sets, now: datetime, unbound_for: timedelta) -> Orphan | None:
    metadata, spec, status = volume.metadata, volume.spec, volume.status
    is_unbound = status.phase not in ("Released", "Failed")
    # An unbound volume of one of our disks is spare room, which waits for a claim on purpose.
    if is_bound(volume) or (is_unbound and origin(volume)):
        return None
    claim = spec.claim_ref.key if spec.claim_ref else Key(metadata.labels.get(CLAIM_NAMESPACE, ""), "")
    orphan = Orphan(
        kind="PersistentVolume",
        key=volume.key,
        state="Unbound" if is_unbound else status.phase,
        size=_bytes(spec.capacity.get("storage")),
        created_at=metadata.creation_timestamp,
        since=status.last_phase_transition_time or (metadata.creation_timestamp if is_unbound else None),
        namespace=claim.namespace,
        claim=claim.name,
        workload=sets.workload_of(claim, metadata.annotations.get(POD_NAME, "")),
        labels=metadata.labels,
        nodes=pinned_to(volume),
        storage_class=spec.storage_class_name,
        reclaim_policy=spec.persistent_volume_reclaim_policy,
        volume=metadata.name,
        disk=published_disk(volume) or "",
    )
    return None if is_unbound and not orphan.has_lasted(unbound_for, now) else orphan


def _is_released(disk: LocalDisk) -> bool:
    status, phase = disk.status, phase_of(disk)
    if phase not in ("Failed", "Missing"):
        return phase == "Released"
    # That phase hides whose the disk is, and the data may still be on it.
    is_taken = status.holder is None or (status.tenancy and status.tenancy.user)
    return not is_taken and (status.claim_state == "Released" or status.last_user is not None)


def _of_disk(disk: LocalDisk, sets: _Sets) -> Orphan:
    user = disk.status.last_user
    claim = Key(user.namespace, user.name) if user else Key("", "")
    return Orphan(
        kind="LocalDisk",
        key=disk.key,
        state="Released",
        size=disk.status.capacity_bytes,
        created_at=disk.metadata.creation_timestamp,
        since=user.released_at if user else None,
        namespace=claim.namespace,
        claim=claim.name,
        workload=sets.workload_of(claim, ""),
        labels=user.labels if user else {},
        nodes=[disk.spec.node_name],
        volume=user.volume_name if user else "",
        disk=disk.metadata.name,
    )


def _left_claims(seen: Seen, sets: _Sets) -> Iterator[Orphan]:
    if seen.stateful_sets is None:
        return
    runtimes = {each.key: each for each in seen.runtimes or ()}
    volumes = {each.metadata.name: each for each in seen.volumes or ()}
    used = {key for pod in seen.live_pods or () for key in pod.claim_keys()} | sets.mounted_by_name
    for claim in seen.claims or ():
        metadata, parts = claim.metadata, split(claim.key)
        if not parts or claim.key in used or claim.status.phase != "Bound" or metadata.deletion_timestamp:
            continue
        row = Row.of(claim, runtimes.get(claim.key))
        if not (row.phase == "Available" or (row.phase == "Unknown" and seen.live_pods is not None)):
            continue
        if verdict := _how_left(claim, parts[1], row, sets):
            volume = volumes.get(claim.spec.volume_name)
            yield Orphan(
                kind="PersistentVolumeClaim",
                key=claim.key,
                state=verdict[0],
                size=_bytes(row.size),
                created_at=metadata.creation_timestamp,
                since=row.status.unused_since,
                namespace=metadata.namespace,
                claim=metadata.name,
                workload=verdict[1],
                labels=metadata.labels,
                nodes=pinned_to(volume) if volume else (),
                storage_class=claim.spec.storage_class_name or "",
                reclaim_policy=volume.spec.persistent_volume_reclaim_policy if volume else "",
                volume=claim.spec.volume_name,
                disk=(published_disk(volume) if volume else None) or "",
            )


def _how_left(claim: Claim, ordinal: int, row: Row, sets: _Sets) -> tuple[str, tuple[str, str] | None] | None:
    """The state and the workload of an idle claim, if a StatefulSet left it."""
    metadata, last = claim.metadata, row.status.last_workloads
    witnessed = next(
        (
            (each.kind, each.name)
            for each in last
            if (each.api_version, each.kind) == ("apps/v1", "StatefulSet")
            and metadata.name.endswith(f"-{each.name}-{ordinal}")
        ),
        None,
    )
    # Another workload has taken it over, and may only be between two runs.
    if any(each.kind != "Pod" and (each.kind, each.name) != witnessed for each in last):
        return None
    is_from_a_set = witnessed is not None or claim.is_made_by_kubernetes
    workload = witnessed or sets.workload_of(claim.key, metadata.annotations.get(POD_NAME, ""))
    if named := sets.naming(claim.key):
        is_wanted = any(each.wants_replica(ordinal) for each in named)
        # The name alone will do, as after a restore from a backup, unless something else has used it.
        return ("ScaledDown", workload) if not is_wanted and (is_from_a_set or not last) else None
    # Its controller, such as the pod of an ephemeral volume or a database's operator, still has it.
    return ("SetDeleted", workload) if is_from_a_set and controller_of(claim) is None else None


def _bytes(text: str | None) -> int | None:
    amount = quantity(text)
    return None if amount is None else int(amount)
