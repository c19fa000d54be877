"""What `volumectl disks wipe`, `adopt` and `forget` share: look, show, ask, and only then act."""

import argparse
import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

from volumectl import Client, ConfigError, Error, NotFound
from volumectl.cli._disks_adopt import orphans, propose_adoption
from volumectl.cli._disks_target import NO_CRD, Proposal, Target
from volumectl.cli._disks_wipe import propose_forget, propose_wipe
from volumectl.cli._listing import NOTHING, add_cluster_flags, note, run
from volumectl.cli._output import printable
from volumectl.controllers.local_disk.internal import TrackedVolume
from volumectl.controllers.local_disk.types import LocalDisk
from volumectl.runtime.internal import Parser, require_name

T = TypeVar("T")

ACTIONS = {
    "wipe": "Overwrite disks with zeros, so that they can be used again.",
    "adopt": "Give disks back, with their data, to new or restored PersistentVolumeClaims.",
    "forget": "Remove the LocalDisks of dead disks, with no wipe.",
}
# Their flags that take no value.
SWITCHES = {"-y", "--yes", "--no-wait", "--all", "--block"}
# Each one polls.
_AT_ONCE = 32


def main(action: str, argv: Sequence[str]) -> None:
    parser = _parser(action)
    flags = parser.parse_intermixed_args(argv)
    _check(parser, flags)
    names, proposals = run(parser, _propose(action, flags))
    if not names:
        note(parser.prog, "no disk has a bound volume that leads nowhere")
        return
    # With --all, one dead disk must not keep a whole fleet from its data.
    if len(proposals) < (1 if flags.all else len(names)):
        sys.exit(1)
    for each in proposals:
        print(*each.target.describe(), f"  {each.effect}", "", sep="\n")
    if not flags.yes:
        _ask(parser, action, len(proposals))
    if run(parser, _carry_out(action, flags, proposals)) < len(names):
        sys.exit(1)


def _parser(action: str) -> Parser:
    parser = Parser(
        prog=f"volumectl disks {action}", description=f"{ACTIONS[action]} It shows each, and asks first."
    )
    add = parser.add_argument
    add("disks", nargs="*", metavar="DISK", help="a name that `volumectl disks` shows")
    add("-y", "--yes", action="store_true", help="do not ask")
    parser.set_defaults(all=False, pvc=None, namespace=None, storage_class=None, block=False)
    if action == "wipe":
        add("--no-wait", action="store_true", help="return once the zeroing has begun")
    if action == "adopt":
        add(
            "--all",
            action="store_true",
            help="every disk whose volume is still bound from an earlier installation",
        )
        add(
            "--pvc",
            metavar="NAME",
            help="the claim, which need not exist yet; default: the one that had the disk",
        )
        add(
            "-n",
            "--namespace",
            metavar="NAME",
            help="the claim's namespace; default with --pvc: the context's",
        )
        add("--storage-class", metavar="NAME", help="default: that of the claim, or of the disk's old volume")
        add("--block", action="store_true", help="make a Block volume, where neither of those tells the mode")
    add_cluster_flags(parser)
    return parser


def _check(parser: Parser, flags: argparse.Namespace) -> None:
    if flags.all and (flags.disks or flags.pvc or flags.namespace or flags.storage_class or flags.block):
        parser.error(
            "--all gives each disk to the claim that has its volume, so it takes no DISK and no other terms"
        )
    if not flags.all and not flags.disks:
        parser.error("name a DISK")
    if flags.pvc and len(flags.disks) > 1:
        parser.error("--pvc takes one DISK")
    if paths := [each for each in flags.disks if each.startswith("/")]:
        parser.error(f"{paths[0]!r} is a path: give the NAME that `volumectl disks` shows")
    names = [
        *(("disk name", each) for each in flags.disks),
        ("--pvc", flags.pvc),
        ("--storage-class", flags.storage_class),
    ]
    try:
        for what, name in [*names, ("namespace", flags.namespace)]:
            if name is not None:
                require_name(name, what, dots=what != "namespace")
    except ConfigError as error:
        parser.error(str(error))


async def _propose(action: str, flags: argparse.Namespace) -> tuple[list[str], list[Proposal]]:
    """The names of the disks, and a proposal for each that allows one."""
    async with Client(kubeconfig=flags.kubeconfig, context=flags.context) as client:
        try:
            await client.list(LocalDisk, labels=NOTHING)
        except NotFound:
            raise Error(NO_CRD) from None
        volumes = await client.list(TrackedVolume)

        async def propose(name: str) -> Proposal:
            target = await Target.read(client, name, volumes)
            if action == "wipe":
                return await propose_wipe(client, target, wait=not flags.no_wait)
            return await (
                propose_adoption(client, target, flags)
                if action == "adopt"
                else propose_forget(client, target)
            )

        names = await orphans(client, volumes) if flags.all else [*dict.fromkeys(flags.disks)]
        return names, await _each(action, names, propose)


def _ask(parser: Parser, action: str, count: int) -> None:
    print(
        f"Type '{action}' to {action} {'this disk' if count == 1 else f'these {count} disks'}: ",
        end="",
        flush=True,
    )
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer.endswith("\n") or not sys.stdin.isatty():
        print()
    if answer.strip() != action:
        parser.fail(
            Error("nothing was changed" + ("" if answer else ". Where nobody can answer, pass --yes"))
        )


async def _carry_out(action: str, flags: argparse.Namespace, proposals: Sequence[Proposal]) -> int:
    """Returns how many succeeded."""
    by_name = {each.target.disk.metadata.name: each for each in proposals}
    shows_bars = action == "wipe" and sys.stdout.isatty()
    if action == "wipe" and not flags.no_wait:
        print("Ctrl-C ends this command, and not the wipe.", flush=True)
    async with Client(kubeconfig=flags.kubeconfig, context=flags.context) as client:
        with Progress(console=Console(quiet=not shows_bars), disable=not shows_bars) as progress:

            async def carry_out(name: str) -> None:
                print(f"{name}: {await by_name[name].carry_out(client, progress)}.", flush=True)

            return len(await _each(action, [*by_name], carry_out))


async def _each(action: str, names: Sequence[str], work: Callable[[str], Awaitable[T]]) -> list[T]:
    """The results for those disks that raise no error. One that does gets a line, and holds up no other."""
    room = asyncio.Semaphore(_AT_ONCE)

    async def attempt(name: str) -> list[T]:
        async with room:
            try:
                return [await work(name)]
            except Error as error:
                note(f"volumectl disks {action}", f"{name}: {printable(str(error))}")
                return []

    return [result for results in await asyncio.gather(*map(attempt, names)) for result in results]
