"""The pass that the running task works for."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(slots=True)
class Pass:
    # A task that the pass started can outlive it.
    is_over: bool = False
    # Set where something that the pass did does not last.
    again_within: float | None = None


current_pass: ContextVar[Pass | None] = ContextVar("pass", default=None)
