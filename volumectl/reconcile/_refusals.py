"""Tells a write that was turned down, which its user should hear of, from a fault, which a retry mends."""

import contextlib
import inspect
from collections.abc import Callable, Iterator

from volumectl.api import Error
from volumectl.reconcile._pass import current_pass


@contextlib.contextmanager
def on_refusal(report: Callable[[Error], object]) -> Iterator[None]:
    """Ends the block at an error that `is_refusal`, and gives that to `report`. Any other error raises.

    No watch tells when a quota has room or a webhook relents, so the pass is repeated within 10 s.
    """
    if inspect.iscoroutinefunction(report):
        raise TypeError("on_refusal() cannot wait for an async function: note the error, and report it after")
    try:
        yield
    except Error as error:
        if not error.is_refusal:
            raise
        if this := current_pass.get():
            this.had_child_refused = True
        report(error)
