"""Blocking calls on devices, off the event loop and with a deadline."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def start(call: Callable[[], T], name: str) -> concurrent.futures.Future[T]:
    """Run `call` in a daemon thread. A pool's thread that hung in the kernel would hold up the exit."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return future


class Threads:
    """A read that hangs cannot be ended, so each subject gets one thread at a time."""

    def __init__(self) -> None:
        self._busy: dict[str, concurrent.futures.Future[Any]] = {}

    async def run(self, subject: str, call: Callable[[], T], timeout: float) -> T:
        """Raises `TimeoutError`, which is an `OSError`, after `timeout` or while an earlier call hangs."""
        late = TimeoutError(f"no answer within {timeout:g} s")
        self._busy = {name: each for name, each in self._busy.items() if not each.done()}
        if subject in self._busy:
            raise late
        future = start(call, subject)
        self._busy[subject] = future
        try:
            return await asyncio.wait_for(asyncio.wrap_future(future), timeout)
        except TimeoutError:
            raise late from None
