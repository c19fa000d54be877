"""Trying again."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import tenacity

T = TypeVar("T")


async def retry(
    attempt: Callable[[], Awaitable[T]], when: Callable[[BaseException], bool], **policy: Any
) -> T:
    """Call `attempt` again after each error that `when` accepts. `policy` is tenacity's `stop` and `wait`."""
    try:
        return await attempt()
    except (Exception, asyncio.CancelledError) as error:
        # tenacity costs a tenth of a whole request, so it hears only of those that fail.
        first = [error]
    async for each in tenacity.AsyncRetrying(retry=tenacity.retry_if_exception(when), reraise=True, **policy):
        with each:
            if first:
                raise first.pop()
            result = await attempt()
    return result


def last_error(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None
