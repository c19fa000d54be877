"""`volumectl volumes --orphaned`: storage that costs money unseen. It only reads."""

import argparse
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from volumectl import Client, Error, Forbidden, NotFound
from volumectl.api.views import Pod
from volumectl.cli._disks_target import list_disks
from volumectl.cli._listing import LIVE_PODS, Sorting, in_order, note
from volumectl.cli._orphans_find import LONG_UNBOUND, Orphan, Seen, find_orphans
from volumectl.cli._orphans_views import Claim, StatefulSet
from volumectl.cli._output import NONE, Cell, Grid, age, byte_size, name_cell, print_document
from volumectl.cli._volumes_rows import Runtime
from volumectl.controllers.local_disk.internal import TrackedVolume
from volumectl.controllers.meta_manager.internal import is_reserved
from volumectl.runtime.internal import require_name

T = TypeVar("T")

_PROG = "volumectl volumes"
_note = partial(note, _PROG)
# As kubectl takes them.
_SHORT_KINDS = {
    "PersistentVolume": "pv",
    "PersistentVolumeClaim": "pvc",
    "LocalDisk": "ld",
    "StatefulSet": "sts",
    "Pod": "pod",
}
_STATE_STYLES = {"Released": "yellow", "Failed": "red"}
_NO_CLAIMS = "the claims that StatefulSets left are not shown"

SORTING: Sorting[Orphan] = Sorting(
    {
        "namespace": lambda row: (row.namespace, row.claim),
        "name": lambda row: row.key.name,
        "state": lambda row: row.state,
        "size": lambda row: row.size,
        "age": lambda row: -row.since.timestamp() if row.since else None,
        "workload": lambda row: row.workload,
    },
    {"type", "name", "state", "bytes", "since", "created", "namespace", "claim", "storageClassName"},
    ".created",
)


async def show(client: Client, flags: argparse.Namespace) -> None:
    # The namespace of an orphan is often gone, so the context's is no useful default.
    namespace = None if flags.all_namespaces else flags.namespace or None
    if namespace is not None:
        require_name(namespace, "namespace")
    reader = _Reader(client)
    seen, now = await reader.read(namespace), datetime.now(UTC)
    orphans = find_orphans(seen, now, LONG_UNBOUND if flags.unused is None else flags.unused)
    matching = (
        each
        for each in orphans
        if namespace in (None, each.namespace)
        and flags.selector.matches(each.labels)
        and (flags.node is None or flags.node in each.nodes)
        and (flags.unused is None or each.has_lasted(flags.unused, now))
    )
    shown = in_order(matching, flags.sort_by)
    total = sum(each.size or 0 for each in shown)
    if flags.output in ("json", "yaml"):
        listing = {
            "items": [each.document() for each in shown],
            "totalBytes": total,
            "missing": reader.missing,
        }
        print_document(listing, flags.output)
    elif shown:
        _print_table(shown, now, wide=flags.output == "wide", headers=not flags.no_headers)
        if not flags.no_headers:
            bound = "at least " if reader.missing else ""
            print(
                f"Total: {bound}{byte_size(total)} in {len(shown)} orphan{'s' * (len(shown) > 1)}", flush=True
            )
    else:
        _note("no orphan matches" if orphans else "found no orphans")
    for each in reader.missing:
        _note(each)


class _Reader:
    """Reads what it can, and keeps a sentence on each thing that it cannot."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.missing: list[str] = []

    async def read(self, namespace: str | None) -> Seen:
        client = self._client
        volumes = await self._try(
            "persistentvolumes", partial(client.list, TrackedVolume), "no volume is shown"
        )
        disks = await self._try(
            "localdisks.volumectl.io", partial(list_disks, client, _PROG), "no disk is shown"
        )
        claims = None
        if namespace is None:
            only = f"only those in the namespace {client.namespace} were looked for"
            claims = await self._try(
                "persistentvolumeclaims in all namespaces", partial(client.list, Claim), only
            )
            namespace = client.namespace if claims is None else None

        async def in_place(kind: type[T], resource: str, effect: str, fields: str = "") -> list[T] | None:
            place = f"in the namespace {namespace}" if namespace else "in all namespaces"
            read = partial(client.list, kind, namespace=namespace, fields=fields)
            return await self._try(f"{resource} {place}", read, effect)

        if claims is None:
            claims = await in_place(Claim, "persistentvolumeclaims", _NO_CLAIMS)
        if volumes is None and disks is None and claims is None:
            raise Error("you may list neither persistentvolumes nor persistentvolumeclaims")
        sets = runtimes = pods = None
        if claims is not None:
            sets = await in_place(StatefulSet, "statefulsets.apps", _NO_CLAIMS)
        if sets is not None:
            resource, effect = (
                "persistentvolumeclaimruntimes.volumectl.io",
                "a claim's age and last workload are unknown",
            )
            runtimes = await in_place(Runtime, resource, effect)
            effect = _NO_CLAIMS if runtimes is None else "a claim is idle if the manager last wrote so"
            pods = await in_place(Pod, "pods", effect, LIVE_PODS)
        return Seen(
            volumes=volumes, disks=disks, claims=claims, stateful_sets=sets, runtimes=runtimes, live_pods=pods
        )

    async def _try(self, what: str, read: Callable[[], Awaitable[list[T]]], effect: str) -> list[T] | None:
        try:
            return await read()
        except Forbidden:
            self.missing.append(f"you may not list {what}, so {effect}")
        except NotFound:
            self.missing.append(f"this cluster has no CRD {what.split()[0]}, so {effect}")
        return None


def _print_table(orphans: Sequence[Orphan], now: datetime, *, wide: bool, headers: bool) -> None:
    lines = [_cells(each, now, wide) for each in orphans]
    grid = Grid(headers=headers, numbers={"SIZE"}, cut=() if wide else ("LABELS",))
    widths = grid.measure(lines)
    if grid.is_terminal:
        widths["LABELS"] = max(widths["LABELS"] - max(grid.excess(), 0), len("LABELS"))
    grid.write(lines)


def _cells(orphan: Orphan, now: datetime, wide: bool) -> dict[str, Cell]:
    kind, name = orphan.workload or ("", "")
    cells = {
        "NAME": name_cell(f"{_SHORT_KINDS[orphan.kind]}/{orphan.key.name}"),
        "STATE": Cell(orphan.state, _STATE_STYLES.get(orphan.state, "")),
        "SIZE": Cell(byte_size(orphan.size)),
        "AGE": Cell(age(orphan.since, now)),
        "NAMESPACE": name_cell(orphan.namespace),
        "CLAIM": name_cell(orphan.claim),
        "WORKLOAD": name_cell(f"{_SHORT_KINDS[kind]}/{name}" if kind else ""),
    }
    if wide:
        cells |= {
            "NODES": name_cell(",".join(orphan.nodes)),
            "CLASS": name_cell(orphan.storage_class),
            "RECLAIM": name_cell(orphan.reclaim_policy),
            "VOLUME": name_cell(orphan.volume),
            "DISK": name_cell(orphan.disk),
        }
    labels = [
        name_cell(f"{key}={value}").text
        for key, value in sorted(orphan.labels.items())
        if wide or not is_reserved(key)
    ]
    return cells | {"LABELS": Cell(",".join(labels) or NONE)}
