"""Parts of a manager that start and stop. The manager knows no more of them than this."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Protocol


class Runnable(Protocol):
    async def start(self) -> None:
        """Check what can be checked at once, and leave the rest to tasks."""

    async def stop(self) -> None:
        """End those tasks. It is called after a `start` that failed, too."""


async def start_in_order(groups: Sequence[Sequence[Runnable]]) -> AsyncExitStack:
    """Closing the result stops the groups in reverse, and the members of each side by side."""
    async with AsyncExitStack() as stack:
        for group in groups:
            stack.push_async_callback(_stop, group)
            for runnable in group:
                await runnable.start()
        return stack.pop_all()


async def _stop(group: Sequence[Runnable]) -> None:
    for outcome in await asyncio.gather(*(each.stop() for each in group), return_exceptions=True):
        if outcome is not None:
            raise outcome
