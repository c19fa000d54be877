"""Looking at a manager from outside: its metrics, and its process."""

import asyncio
import contextlib
import re
import sys
from pathlib import Path

from volumectl.testing import eventually

ROOT = Path(__file__).parents[2]
# Beside the node's tests, which take most of the CPU, a start of Python alone can take a minute.
PATIENCE = 150


def metric(manager, name, /, **labels):
    """The sum of the samples of that name that have these labels."""
    return sum(
        sample.value
        for family in manager.metrics.collect()
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def writes(manager, **labels):
    """How many writes it has sent, refused and empty ones included."""
    return sum(
        metric(manager, "rest_client_requests_total", method=each, **labels)
        for each in ("POST", "PATCH", "DELETE")
    )


async def settled(manager, quiet=0.5):
    """Wait until it has made some passes, and has started none and sent no write for `quiet` seconds."""

    def activity():
        return writes(manager), metric(manager, "controller_runtime_reconcile_total")

    async def is_quiet():
        before = activity()
        await asyncio.sleep(quiet)
        busy = metric(manager, "workqueue_depth") + metric(manager, "controller_runtime_active_workers")
        return before[1] > 0 and activity() == before and not busy

    await eventually(is_quiet, timeout=PATIENCE)


class Process:
    """A program under test. `output` is all that it has printed so far."""

    def __init__(self, process):
        self._process = process
        self.pid = process.pid
        self.output = ""

    @property
    def returncode(self):
        return self._process.returncode

    def signal(self, number):
        self._process.send_signal(number)

    async def prints(self, pattern, timeout=PATIENCE):
        """Wait for a regular expression in the output, and return its match."""
        await eventually(lambda: self.output, lambda text: re.search(pattern, text), timeout=timeout)
        return re.search(pattern, self.output)

    async def wait(self, timeout=PATIENCE):
        """The exit status, once the output is complete."""
        async with asyncio.timeout(timeout):
            await asyncio.shield(self.reading)
            return await self._process.wait()

    async def _read(self):
        while line := await self._process.stdout.readline():
            self.output += line.decode(errors="replace")


@contextlib.asynccontextmanager
async def process(*argv, **options):
    """Run a program, and kill it at the end if it is still there."""
    started = await asyncio.create_subprocess_exec(
        *map(str, argv),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        limit=2**24,
        **options,
    )
    running = Process(started)
    running.reading = asyncio.create_task(running._read())
    try:
        yield running
    finally:
        with contextlib.suppress(ProcessLookupError):
            started.kill()
        await running.wait()
        print(running.output)  # pytest shows this if the test failed.


def manager_process(kubeconfig, *flags, program=("-m", "volumectl", "manager"), **options):
    """`volumectl manager`, or another operator's `program`, with its endpoints on a free port."""
    ports = ["--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0"]
    return process(sys.executable, *program, f"--kubeconfig={kubeconfig}", *ports, *flags, **options)
