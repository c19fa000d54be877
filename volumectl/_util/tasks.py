"""Ownership of background tasks."""

import asyncio
import contextlib
import contextvars
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Coroutine
from typing import Any, TypeVar

logger = logging.getLogger("volumectl")

T = TypeVar("T")


class Tasks:
    """Tasks that end together. Unlike a TaskGroup, it never cancels the task that made it."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()
        # A line for each task that raised. Its work is no longer done, so its owner must tell the probes.
        self.failures: list[str] = []

    def spawn(
        self, work: Coroutine[Any, Any, None], name: str, context: contextvars.Context | None = None
    ) -> asyncio.Task[None]:
        task = asyncio.create_task(work, name=name, context=context)
        self._running.add(task)
        task.add_done_callback(self._on_done)
        return task

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def join(self, timeout: float | None) -> bool:
        """Whether every task ended in time."""
        return not self._running or not (await asyncio.wait(self._running, timeout=timeout))[1]

    async def close(self, timeout: float = 5.0) -> bool:
        """Cancel them all. Whether they ended in time; users' code may ignore a cancellation."""
        self.cancel()
        if not (ended := await self.join(timeout)):
            names = sorted(task.get_name() for task in self._running if not task.done())
            logger.error("these tasks ignored their cancellation: %s", ", ".join(names))
        return ended

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        # With no request to cancel it, a task ends as cancelled only if it let another's cancellation out.
        if task.cancelled() and task.cancelling():
            return
        if error := asyncio.CancelledError() if task.cancelled() else task.exception():
            logger.error("the task %s failed", task.get_name(), exc_info=error)
            self.failures.append(f"the task {task.get_name()} ended with {type(error).__name__}")


async def wait_until(event: asyncio.Event, deadline: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout_at(deadline):
            await event.wait()


async def in_own_task(work: Awaitable[T]) -> T:
    """Await users' code so that it cannot mark this task as cancelled, as a failed TaskGroup would."""
    return await asyncio.ensure_future(work)


def is_own_cancellation(error: BaseException) -> bool:
    """Whether this task is being cancelled, as against users' code having awaited something that was."""
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling() > 0


async def one_ahead(items: AsyncIterator[T]) -> AsyncGenerator[T, None]:
    """Fetch each item while the caller works on the one before. Close it with `aclosing`."""
    coming = asyncio.ensure_future(anext(items, None))
    try:
        while (item := await coming) is not None:
            coming = asyncio.ensure_future(anext(items, None))
            yield item
    finally:
        coming.cancel()
        await asyncio.gather(coming, return_exceptions=True)
