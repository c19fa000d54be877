"""`volumectl volumes`: who uses each claim, where, and how full it is."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from volumectl import (
    Client,
    Error,
    Event,
    Forbidden,
    Key,
    NotFound,
    Selector,
    SharedInformerFactory,
    UpdateEvent,
)
from volumectl.api.views import PersistentVolumeClaim, Pod
from volumectl.cli import _orphans
from volumectl.cli._listing import (
    LIVE_PODS,
    NOTHING,
    SETTLE,
    Sorting,
    add_list_flags,
    in_order,
    may,
    note,
    run,
)
from volumectl.cli._output import Documents, Printer
from volumectl.cli._volumes_disks import DiskWatch, disk_problems
from volumectl.cli._volumes_output import Table
from volumectl.cli._volumes_rows import SORTING, Filter, Row, Runtime, SortKey
from volumectl.controllers.node_collector.types import RuntimeStatus
from volumectl.runtime.internal import Parser, require_name
from volumectl.workqueue import RateLimitingQueue

_PROG = "volumectl volumes"
_note = partial(note, _PROG)
_NO_PODS = "you may not {} pods, so --unused rests on what the manager last wrote"
# In the queue of a watch, this stands for every disk. No claim has an empty name.
_DISKS = Key("", "")
_UNUSED_HELP = """\
Before you delete by --unused: it means only that the manager has seen no use. It cannot know of
pods that came and went while no manager ran, of a workload that is scaled to zero or a CronJob
that is not due yet, or of anything outside this cluster that uses the storage. Nor does it say
that the data is unwanted: with the reclaim policy Delete, the data goes with the claim.
Claims whose phase is Unknown are never listed as unused."""


@dataclass(frozen=True, slots=True)
class _Query:
    # None for all.
    namespace: str | None
    filter: Filter
    sort_key: SortKey


def main(argv: Sequence[str]) -> None:
    parser = _parser(_orphans.SORTING if "--orphaned" in argv else SORTING)
    flags = parser.parse_args(argv)
    if flags.orphaned and flags.watch:
        parser.error("--orphaned cannot be watched: leave out -w")
    run(parser, _run_orphaned(flags) if flags.orphaned else _run(flags))


def _parser(sorting: Sorting[Any]) -> Parser:
    parser = Parser(
        prog=_PROG,
        usage="%(prog)s [-n NAME | -A] [options]",
        description="Show who uses each PersistentVolumeClaim, where, and how full it is.",
        epilog=_UNUSED_HELP,
    )
    parser.add_argument(
        "--orphaned",
        action="store_true",
        help="list instead the volumes and disks that no claim uses, and the claims that a StatefulSet left",
    )
    add_list_flags(
        parser,
        "claim",
        sorting,
        namespace="default: the context's, or with --orphaned all",
        everywhere="list the claims of every namespace",
        node="only claims mounted on or attached to this node",
        unused="only claims with no use seen now, or for at least this long, as in --unused=7d; see below",
    )
    return parser


async def _run_orphaned(flags: argparse.Namespace) -> None:
    async with Client(kubeconfig=flags.kubeconfig, context=flags.context) as client:
        await _orphans.show(client, flags)


async def _run(flags: argparse.Namespace) -> None:
    printer: Printer[Row]
    if flags.output in ("json", "yaml"):
        printer = Documents(flags.output, stream=flags.watch)
    else:
        printer = Table(
            namespaces=flags.all_namespaces,
            wide=flags.output == "wide",
            headers=not flags.no_headers,
            stream=flags.watch,
        )
    async with Client(kubeconfig=flags.kubeconfig, context=flags.context) as client:
        namespace = None if flags.all_namespaces else flags.namespace or client.namespace
        if namespace is not None:
            require_name(namespace, "namespace")
        query = _Query(namespace, Filter(flags.selector, flags.node, flags.unused), flags.sort_by)
        await (_watch if flags.watch else _list)(client, query, printer)


async def _list(client: Client, query: _Query, printer: Printer[Row]) -> None:
    claims = await client.list(PersistentVolumeClaim, namespace=query.namespace, labels=query.filter.labels)
    runtimes = {each.key: each for each in await _list_runtimes(client, query)}
    of_disk = await disk_problems(client) if any(each.spec.volume_name for each in claims) else {}
    now = datetime.now(UTC)
    rows = [Row.of(each, runtimes.get(each.key), of_disk.get(each.spec.volume_name)) for each in claims]
    shown = [row for row in rows if query.filter.matches(row, now)]
    if shown and query.filter.unused_for is not None:
        used = {key for pod in await _list_live_pods(client, query) for key in pod.claim_keys()}
        unused = [row for row in shown if row.claim.key not in used]
        if behind := len(shown) - len(unused):
            _note(f"left out {_claims(behind)} marked as unused that a pod uses. Is the manager running?")
        shown = unused
    printer.print(in_order(shown, query.sort_key), now)
    if not shown and isinstance(printer, Table):
        place = f" in the namespace {query.namespace}" if query.namespace else ""
        _note(
            f"no claim{place} matches" if rows or str(query.filter.labels) else f"there are no claims{place}"
        )
    _note_unknown(rows)


async def _watch(client: Client, query: _Query, printer: Printer[Row]) -> None:
    # An informer waits out any trouble. At the start, the user would sooner hear of it.
    await client.list(PersistentVolumeClaim, namespace=query.namespace, labels=NOTHING)
    await _list_runtimes(client, query, NOTHING)
    for resource in ("persistentvolumeclaims", "persistentvolumeclaimruntimes.volumectl.io"):
        if not await may(client, "watch", resource, query.namespace):
            place = f"in the namespace {query.namespace}" if query.namespace else "in all namespaces"
            raise Error(f"you may not watch {resource} {place}: leave out -w")
    checks_pods = query.filter.unused_for is not None
    if checks_pods and not all(
        [await may(client, verb, "pods", query.namespace) for verb in ("list", "watch")]
    ):
        checks_pods = False
        _note(_NO_PODS.format("watch"))
    async with SharedInformerFactory(client) as factory:
        watcher = _Watcher(factory, query, checks_pods, await DiskWatch.start(client, factory))
        await factory.wait_for_cache_sync()
        await watcher.run(printer)


class _Watcher:
    def __init__(
        self, factory: SharedInformerFactory, query: _Query, checks_pods: bool, disks: DiskWatch
    ) -> None:
        self._query, self._disks = query, disks
        self._changed: RateLimitingQueue[Key] = RateLimitingQueue()
        self._shown: dict[Key, Row] = {}
        # Each unusedSince that a pod has proved wrong. It stays wrong when that pod is gone.
        self._disproved: dict[Key, datetime] = {}
        # With a selector on the watch, a claim that lost a label would look deleted.
        self._claims = factory.informer(PersistentVolumeClaim, namespace=query.namespace)
        self._claims_by_volume = self._claims.index(lambda claim: [claim.spec.volume_name])
        self._runtimes = factory.informer(Runtime, namespace=query.namespace)
        self._pods = (
            factory.informer(Pod, namespace=query.namespace, fields=LIVE_PODS) if checks_pods else None
        )
        if self._pods:
            self._pods.add_index("claim", Pod.claim_keys)

    async def run(self, printer: Printer[Row]) -> None:
        self._disks.follow(partial(self._changed.add_after, _DISKS, SETTLE))
        now = datetime.now(UTC)
        rows = [Row.of(claim, self._runtimes.lister.get(claim.key)) for claim in self._claims.lister.list()]
        printer.print(in_order([row for row in rows if self._is_news(row, now)], self._query.sort_key), now)
        _note_unknown([row for row in rows if self._query.filter.labels.matches(row.claim.metadata.labels)])
        for informer in (self._claims, self._runtimes):
            informer.add_event_handler(
                on_add=self._on_claim, on_update=self._on_claim, on_delete=self._on_claim
            )
        if self._pods:
            self._pods.add_event_handler(on_add=self._on_pod, on_update=self._on_pod, on_delete=self._on_pod)
        while True:
            key = await self._changed.get()
            self._changed.done(key)
            if key == _DISKS:
                for claim in (
                    each for name in self._disks.refresh() for each in self._claims_by_volume.keys(name)
                ):
                    self._changed.add(claim)
                continue
            now = datetime.now(UTC)
            if (row := self._row(key)) and self._is_news(row, now):
                printer.print([row], now)
            if row and row.phase == "Deleted":
                self._shown.pop(key, None)

    def _on_claim(self, event: Event[Any]) -> None:
        self._changed.add_after(event.key, SETTLE)

    def _on_pod(self, event: Event[Pod]) -> None:
        if not isinstance(event, UpdateEvent):
            for key in event.object.claim_keys():
                self._changed.add_after(key, SETTLE)

    def _row(self, key: Key) -> Row | None:
        if claim := self._claims.lister.get(key):
            return Row.of(
                claim, self._runtimes.lister.get(key), self._disks.problems.get(claim.spec.volume_name)
            )
        self._disproved.pop(key, None)
        last = self._shown.get(key)
        return replace(last, phase="Deleted", status=RuntimeStatus(), problems=()) if last else None

    def _is_news(self, row: Row, now: datetime) -> bool:
        key, last = row.claim.key, self._shown.pop(row.claim.key, None)
        if wait := self._query.filter.seconds_until_unused(row, now):
            self._changed.add_after(key, wait)
        if self._is_disproved(row) or not self._query.filter.matches(row, now):
            # A row would pass for a match, and a script may delete what matches.
            if last:
                _note(f"{key} {'is deleted' if row.phase == 'Deleted' else 'no longer matches'}")
            return False
        self._shown[key] = row
        return last is None or last.document() != row.document()

    def _is_disproved(self, row: Row) -> bool:
        key, since = row.claim.key, row.status.unused_since
        was_disproved = self._disproved.pop(key, None) == since
        if since and (was_disproved or (self._pods and self._pods.lister.keys_by_index("claim", key))):
            self._disproved[key] = since
        return key in self._disproved


async def _list_runtimes(client: Client, query: _Query, labels: Selector | str = "") -> list[Runtime]:
    try:
        return await client.list(Runtime, namespace=query.namespace, labels=labels)
    except NotFound:
        raise Error(
            "this cluster has no PersistentVolumeClaimRuntime CRD: install volumectl in it first"
        ) from None


async def _list_live_pods(client: Client, query: _Query) -> list[Pod]:
    """A runtime stays as it was while no manager runs, so the pods get a say in what is unused."""
    try:
        return await client.list(Pod, namespace=query.namespace, fields=LIVE_PODS)
    except Forbidden:
        _note(_NO_PODS.format("list"))
        return []


def _note_unknown(rows: list[Row]) -> None:
    if unknown := sum(row.phase == "Unknown" for row in rows):
        _note(f"the use of {_claims(unknown)} is unknown. Is the manager running?")


def _claims(count: int) -> str:
    return "1 claim" if count == 1 else f"{count} claims"
