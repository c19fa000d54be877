"""A contender's process, measured from outside through Linux's own accounting."""

import asyncio
import contextlib
import re
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

ROOT = Path(__file__).parents[1]
_OUTPUT_BUFFER = 16 * 1024 * 1024
_QUIET_SECONDS, _QUIET_CPU = 0.5, 0.01


class BenchmarkError(Exception):
    pass


class Process:
    """Runs for the length of an `async with`. Its figures count from its start, imports and all."""

    def __init__(self, argv: Sequence[str | Path], environment: Mapping[str, str]) -> None:
        self._argv, self._environment = argv, environment
        self._last_lines: deque[str] = deque(maxlen=5)

    async def __aenter__(self) -> Self:
        self._started = time.monotonic()
        self._process = await asyncio.create_subprocess_exec(
            *self._argv,
            cwd=ROOT,
            env=self._environment,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            limit=_OUTPUT_BUFFER,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()
        await self._process.communicate()

    def wall(self) -> float:
        return time.monotonic() - self._started

    def cpu(self) -> float:
        """Seconds of all its threads, user and system."""
        # The clock of clock_getcpuclockid(3), which Python lacks. /proc counts only in steps of 10 ms.
        return time.clock_gettime(~self._process.pid << 3 | 2)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def reset_peak(self) -> float:
        """Returns the megabytes that it has now."""
        Path(f"/proc/{self._process.pid}/clear_refs").write_text("5")
        return self.peak_megabytes()

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    async def says(self, pattern: str, limit: float) -> re.Match[str]:
        """Wait for a line of output that matches. Raises `TimeoutError` after `limit` seconds."""
        assert self._process.stdout
        async with asyncio.timeout(limit):
            async for raw in self._process.stdout:
                self._last_lines.append(line := raw.decode(errors="replace").rstrip())
                if match := re.search(pattern, line):
                    return match
        command = " ".join(map(str, self._argv[:3]))
        raise BenchmarkError(f"{command} ended early: {' | '.join(self._last_lines)}")

    async def settles(self, limit: float) -> None:
        """Wait until it has all but stopped using CPU."""
        async with asyncio.timeout(limit):
            before = -1.0
            while self.cpu() - before > _QUIET_CPU:
                before = self.cpu()
                await asyncio.sleep(_QUIET_SECONDS)


def contender(name: str, python: str | Path = sys.executable) -> list[str | Path]:
    return [python, "-m", f"benchmarks.contenders.{name}"]


def note(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)
