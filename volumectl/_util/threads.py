"""Blocking calls that must not queue behind users' own in the loop's default executor."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


class _NewThread(Executor):
    def submit(self, function: Callable[..., T], /, *args: Any, **options: Any) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*args, **options))
                except BaseException as error:
                    future.set_exception(error)

        # A daemon, so that a look-up that hangs in an outage does not hold up the exit.
        threading.Thread(target=run, name="volumectl client", daemon=True).start()
        return future


async def in_thread(function: Callable[..., T], *args: Any, **options: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_NewThread(), partial(function, *args, **options))
