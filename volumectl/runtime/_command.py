"""A manager as a program: flags, logging, signals and the exit status."""

import argparse
import asyncio
import atexit
import dataclasses
import gc
import logging
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any, NoReturn

from volumectl._util.text import one_line
from volumectl.api import Error, Key
from volumectl.runtime import _manifests
from volumectl.runtime._deployment import deployment
from volumectl.runtime._logging import configure_logging
from volumectl.runtime._operator import Operator
from volumectl.runtime._settings import Settings, require_name
from volumectl.webhooks.internal import PORT

logger = logging.getLogger("volumectl.manager")

Setup = Callable[[argparse.Namespace], object]

# Once the manager has stopped, a thread or task that will not end must not keep the process alive.
_EXIT_WITHIN = 1.0
# At Python's default of 700, filling a cache sets off one full collection after another.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 10_000
_DEFAULT_ADDRESSES = {
    "metrics_bind_address": "127.0.0.1:8080",
    "health_probe_bind_address": "127.0.0.1:8081",
    "webhook_bind_address": f"127.0.0.1:{PORT}",
}
_LATE = "volumectl."
_LATE_NAMES = ("webhook_", "print_webhooks", "print_deployment", "protobuf", "share_keys")
# What a Deployment does not inherit from the command that prints it.
_ONLY_HERE = (
    "--print-crds",
    "--print-rbac",
    "--print-webhooks",
    "--print-deployment",
    "--service-account",
    "--kubeconfig",
    "--context",
    "--metrics-bind-address",
    "--health-probe-bind-address",
    "--webhook-bind-address",
)
# macOS refuses more than this.
_ENOUGH_FILES = 10_240
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Parser(argparse.ArgumentParser):
    """Says what is wrong in one line."""

    def __init__(self, **options: Any) -> None:
        # A new flag must not break a command line that abbreviated an old one.
        # Nor may it break a program that has a flag of that name, so the program's own takes its place.
        super().__init__(**options, allow_abbrev=False, conflict_handler="resolve")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {one_line(message)} (see --help)\n")

    def fail(self, error: Exception) -> NoReturn:
        self.exit(1, f"{self.prog}: {one_line(str(error))}\n")


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() == "true"


_SWITCH: dict[str, Any] = {"nargs": "?", "const": True, "type": _boolean, "metavar": "true|false"}


def add_switch(parser: argparse.ArgumentParser, flag: str, help: str) -> None:
    """A flag that also takes `=true` and `=false`, as those of Kubernetes' own programs do."""
    parser.add_argument(flag, **_SWITCH, help=help)


def general_flags(name: str) -> Parser:
    parser = Parser(prog=name)
    add = parser.add_argument
    add("--kubeconfig", metavar="FILE", help="default: KUBECONFIG, ~/.kube/config, or the pod's account")
    add("--context", metavar="NAME", help="the kubeconfig context to use")
    add(
        "--namespace",
        dest="namespaces",
        action="extend",
        type=lambda text: text.split(","),
        metavar="NAME",
        help="watch only this namespace; can be repeated (default: all)",
    )
    add("--controllers", metavar="LIST", help="the controllers to run, such as a,b or *,-b (default: *)")
    add("--workers", type=int, metavar="N", help="workers of each controller that sets no number itself")
    add_switch(
        parser, "--leader-elect", help="work only while holding a Lease, so that replicas can stand by"
    )
    add("--leader-election-namespace", metavar="NAME", help="default: the pod's, or the context's")
    add(
        "--leader-election-id", metavar="NAME", help="the Lease's name (default: from what this manager runs)"
    )
    add("--metrics-bind-address", metavar="ADDRESS", help="default: 127.0.0.1:8080; 0 turns it off")
    add_switch(parser, "--object-metrics", help="serve the series of each object (default: true)")
    add("--health-probe-bind-address", metavar="ADDRESS", help="default: 127.0.0.1:8081; 0 turns it off")
    add("--log-level", type=str.lower, choices=["debug", "info", "warning", "error"], default="info")
    add("--log-format", choices=["text", "json"], default="text")
    add("--print-crds", action="store_true", help="print the CRDs and exit; needs no cluster")
    add("--print-rbac", action="store_true", help="print the RBAC for these flags and exit; needs no cluster")
    add_late = partial(_add_late, parser)
    add_late("--share-keys", **_SWITCH, help="with --leader-elect, split the keys of sharded controllers")
    add_late("--protobuf", **_SWITCH, help="list and watch built-in kinds in protobuf (default: true)")
    add_late(
        "--print-webhooks",
        action="store_true",
        help="print the webhooks' configurations and Service, and exit",
    )
    add_late(
        "--print-deployment",
        nargs="?",
        const=f"{name}:latest",
        metavar="IMAGE",
        help=f"print a Deployment that runs with these flags, and exit (default image: {name}:latest)",
    )
    add(
        "--service-account",
        metavar="NAMESPACE/NAME",
        help=f"whom the manifests are for (default: default/{name})",
    )
    add_late("--webhook-bind-address", metavar="ADDRESS", help=f"default: 127.0.0.1:{PORT}; 0 turns it off")
    add_late(
        "--webhook-url", metavar="URL", help="where the server reaches the webhooks (default: their Service)"
    )
    add_late("--webhook-namespace", metavar="NAME", help="of their Service and Secret (default: the pod's)")
    add_late(
        "--webhook-cert-dir", metavar="FOLDER", help="serve its tls.crt and tls.key, and make no certificate"
    )
    add_late("--webhook-cert-lifetime", type=float, metavar="SECONDS", help="default: a year")
    return parser


def _add_late(parser: Parser, flag: str, **options: Any) -> None:
    """Its value is kept apart, since a program may have an older flag whose value has the same name."""
    parser.add_argument(flag, dest=_LATE + flag.removeprefix("--").replace("-", "_"), **options)


def _value_of(flags: argparse.Namespace, name: str) -> Any:
    return getattr(flags, _LATE + name if name.startswith(_LATE_NAMES) else name, None)


def apply_flags(
    operator: Operator, parser: argparse.ArgumentParser, argv: Sequence[str] | None, setup: Setup | None
) -> argparse.Namespace:
    flags = parser.parse_args(argv)
    given = {
        each.name: value
        for each in dataclasses.fields(Settings)
        if (value := _value_of(flags, each.name)) is not None
    }
    for name, default in _DEFAULT_ADDRESSES.items():
        given[name] = given.get(name, getattr(operator.settings, name)) or default
    operator.configure(**given)
    if setup:
        setup(flags)
    return flags


def main(
    operator: Operator,
    parser: Parser,
    run: Callable[[], Coroutine[Any, Any, None]],
    argv: Sequence[str] | None,
    setup: Setup | None,
) -> None:
    try:
        flags = apply_flags(operator, parser, argv, setup)
        if (manifests := _asked_for(operator, flags, sys.argv[1:] if argv is None else argv)) is not None:
            sys.stdout.write(_manifests.to_yaml(manifests))
            return
        configure_logging(flags.log_level, flags.log_format)
        _tune_garbage_collection()
        _allow_more_files()
        run_until_signalled(run())
    except Error as error:
        parser.fail(error)


def _asked_for(
    operator: Operator, flags: argparse.Namespace, argv: Sequence[str]
) -> list[dict[str, Any]] | None:
    webhooks, image = _value_of(flags, "print_webhooks"), _value_of(flags, "print_deployment")
    if image == "":
        raise Error("--print-deployment= names no image")
    if not (flags.print_crds or flags.print_rbac or webhooks or image):
        return None
    plan, account = operator.plan(), _account(flags.service_account or operator.name)
    sieve = Parser(add_help=False)
    for flag in _ONLY_HERE:
        sieve.add_argument(flag, nargs="?")
    return [
        *(_manifests.crds(plan, operator.cluster, account) if flags.print_crds else ()),
        *(_manifests.rbac(plan, account, operator.cluster) if flags.print_rbac else ()),
        *([deployment(plan, account, image, sieve.parse_known_args(argv)[1])] if image else ()),
        *(plan.installation(account.namespace).manifests() if webhooks else ()),
    ]


def _tune_garbage_collection() -> None:
    """Only here, where the process is ours. A full collection stalls the loop, and a cache has no cycles."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    # The interpreter's last collections would take half a second over the official models.
    atexit.register(gc.freeze)


def _allow_more_files() -> None:
    """As Go's programs do. Each watch needs one, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY:
        wanted = _ENOUGH_FILES if hard == resource.RLIM_INFINITY else min(hard, _ENOUGH_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def run_until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """Run `work` on a new loop. SIGINT or SIGTERM cancels it, and a second one exits at once."""
    status = 1
    runner = asyncio.Runner()
    try:
        runner.run(_cancel_on_signal(work))
        status = 0
    finally:
        error = sys.exception()
        last_resort = threading.Timer(_EXIT_WITHIN, _exit_now, [status, error])
        last_resort.start()
        runner.close()
        last_resort.cancel()


async def _cancel_on_signal(work: Coroutine[Any, Any, None]) -> None:
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)

    def stop(number: int) -> None:
        logger.info("stopping on %s; a second signal exits at once", signal.Signals(number).name)
        task.cancel()

    def on_first_signal(number: int, _: object) -> None:
        for each in _STOP_SIGNALS:
            signal.signal(each, lambda number, _: os._exit(128 + number))
        loop.call_soon_threadsafe(stop, number)

    for number in _STOP_SIGNALS:
        # The loop only wakes for a signal. The handler is Python's own, as the loop may be what is stuck.
        loop.add_signal_handler(number, lambda: None)
        signal.signal(number, on_first_signal)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


def _exit_now(status: int, error: BaseException | None) -> None:
    logger.error("exiting with a thread or task still running%s", f": {error}" if error else "")
    os._exit(status)


def _account(text: str) -> Key:
    namespace, _, name = text.rpartition("/")
    require_name(namespace or "default", "namespace")
    require_name(name, "service account name", dots=True)
    return Key(namespace or "default", name)
