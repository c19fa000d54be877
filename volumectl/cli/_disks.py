"""`volumectl disks`: the disks of the fleet."""

import argparse
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from volumectl import (
    Client,
    DecodeError,
    Error,
    Event,
    Forbidden,
    Informer,
    Key,
    NotFound,
    Selector,
    SharedInformerFactory,
)
from volumectl.api.views import Node
from volumectl.cli import _disks_actions
from volumectl.cli._disks_rows import SORTING, Filter, Row, Table
from volumectl.cli._disks_target import NO_CRD, list_disks
from volumectl.cli._listing import NOTHING, SETTLE, add_list_flags, in_order, may, note, run
from volumectl.cli._output import Documents, Printer
from volumectl.controllers.local_disk.types import LocalDisk
from volumectl.runtime.internal import Parser, require_name
from volumectl.workqueue import RateLimitingQueue

_PROG = "volumectl disks"
_note = partial(note, _PROG)


def main(argv: Sequence[str]) -> None:
    # As with kubectl, flags such as --context may come before the action.
    for position, word in enumerate(argv):
        before = argv[position - 1] if position else ""
        is_value = before.startswith("-") and "=" not in before and before not in _disks_actions.SWITCHES
        if word in _disks_actions.ACTIONS and not is_value:
            _disks_actions.main(word, [*argv[:position], *argv[position + 1 :]])
            return
    parser = _parser()
    run(parser, _run(parser.parse_args(argv)))


def _parser() -> Parser:
    parser = Parser(
        prog=_PROG,
        usage="%(prog)s [options]\n       %(prog)s wipe|adopt|forget DISK... [--help]",
        description="Show the nodes' disks: what is on each, and who has or had it.",
        epilog=" ".join(f"{name}: {job}" for name, job in _disks_actions.ACTIONS.items()),
    )
    add_list_flags(
        parser,
        "disk",
        SORTING,
        namespace="only disks whose claim is or was in this namespace",
        everywhere="the disks of every namespace and of none, which is the default",
        node="only the disks of this node",
        unused="only disks that are released, or have been for at least this long, as in --unused=7d",
    )
    return parser


async def _run(flags: argparse.Namespace) -> None:
    printer: Printer[Row]
    if flags.output in ("json", "yaml"):
        printer = Documents(flags.output, stream=flags.watch)
    else:
        printer = Table(wide=flags.output == "wide", headers=not flags.no_headers, stream=flags.watch)
    namespace = None if flags.all_namespaces else flags.namespace
    if namespace is not None:
        require_name(namespace, "namespace")
    wanted = Filter(flags.selector, flags.node, namespace, flags.unused)
    async with Client(kubeconfig=flags.kubeconfig, context=flags.context) as client:
        await (_watch if flags.watch else _list)(client, wanted, flags.sort_by, printer)


async def _list(client: Client, wanted: Filter, sort_key: Any, printer: Printer[Row]) -> None:
    disks, now = await _list_disks(client, wanted.labels), datetime.now(UTC)
    try:
        nodes = {each.metadata.name for each in await client.list(Node)}
    except Forbidden:
        nodes = {each.spec.node_name for each in disks}
    rows = [Row.of(each, has_node=each.spec.node_name in nodes) for each in disks]
    shown = [row for row in rows if wanted.matches(row, now)]
    printer.print(in_order(shown, sort_key), now)
    if not shown and isinstance(printer, Table):
        none = "there are no disks. Does the disk agent run, and does its --disk-include match any?"
        _note("no disk matches" if rows or str(wanted.labels) else none)
    if any(row.phase == "Unknown" for row in shown):
        _note("some disks are Unknown. Are the manager and their agent running?")


async def _list_disks(client: Client, labels: Selector) -> list[LocalDisk]:
    try:
        return await list_disks(client, _PROG, labels)
    except NotFound:
        raise Error(NO_CRD) from None


async def _watch(client: Client, wanted: Filter, sort_key: Any, printer: Printer[Row]) -> None:
    # An informer waits out any trouble. At the start, the user would sooner hear of it.
    await _list_disks(client, NOTHING)
    if not await may(client, "watch", "localdisks.volumectl.io"):
        raise Error("you may not watch localdisks.volumectl.io: leave out -w")
    sees_nodes = all([await may(client, verb, "nodes") for verb in ("list", "watch")])
    async with SharedInformerFactory(client) as factory:
        nodes = factory.informer(Node, metadata_only=True) if sees_nodes else None
        watcher = _Watcher(factory.informer(LocalDisk), nodes, wanted)
        await factory.wait_for_cache_sync()
        await watcher.run(printer, sort_key)


class _Watcher:
    def __init__(self, disks: Informer[LocalDisk], nodes: Informer[Node] | None, wanted: Filter) -> None:
        self._disks, self._nodes, self._wanted = disks, nodes, wanted
        self._by_node = disks.index(lambda disk: [disk.spec.node_name])
        self._changed: RateLimitingQueue[Key] = RateLimitingQueue()
        self._shown: dict[Key, Row] = {}

    async def run(self, printer: Printer[Row], sort_key: Any) -> None:
        now = datetime.now(UTC)
        rows = filter(None, (self._news(key, now) for key in self._disks.lister.list_keys()))
        printer.print(in_order(rows, sort_key), now)
        self._disks.add_event_handler(on_add=self._on_disk, on_update=self._on_disk, on_delete=self._on_disk)
        if self._nodes:
            self._nodes.add_event_handler(on_add=self._on_node, on_delete=self._on_node)
        while True:
            key = await self._changed.get()
            self._changed.done(key)
            if row := self._news(key, now := datetime.now(UTC)):
                printer.print([row], now)

    def _on_disk(self, event: Event[LocalDisk]) -> None:
        self._changed.add_after(event.key, SETTLE)

    def _on_node(self, event: Event[Node]) -> None:
        for key in self._by_node.keys(event.key.name):
            self._changed.add(key)

    def _news(self, key: Key, now: datetime) -> Row | None:
        """The disk's row, if it matches and differs from the last that was shown."""
        try:
            disk = self._disks.lister.get(key)
        except DecodeError:
            return None  # The informer has said so.
        last = self._shown.pop(key, None)
        if disk is None:
            row = last and Row(last.disk, "Deleted")
        else:
            node = Key("", disk.spec.node_name)
            row = Row.of(disk, has_node=self._nodes is None or self._nodes.lister.get(node) is not None)
            if wait := self._wanted.seconds_until_unused(row, now):
                self._changed.add_after(key, wait)
        if row is None or not self._wanted.matches(row, now):
            # A row would pass for a match, and a script may wipe what matches.
            if last:
                _note(f"{key.name} {'no longer matches' if disk else 'is deleted'}")
            return None
        if disk:
            self._shown[key] = row
        return row if last is None or last.document() != row.document() else None
