"""Trying again after a conflict."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

from volumectl._util.retry import retry
from volumectl.client._errors import Conflict

T = TypeVar("T")


async def retry_on_conflict(attempt: Callable[[], Awaitable[T]]) -> T:
    """Call `attempt`, which should read and then write, until it raises no `Conflict`.

    It gets five tries, about 10 ms apart. After that the last `Conflict` is raised.
    """
    return await retry(
        attempt, is_conflict, stop=tenacity.stop_after_attempt(5), wait=tenacity.wait_random(0.010, 0.011)
    )


def is_conflict(error: BaseException) -> bool:
    return isinstance(error, Conflict)
