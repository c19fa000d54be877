"""How a reconcile can end."""

import math
from dataclasses import dataclass
from numbers import Real

from volumectl.api import Error


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    """A success that asks for another pass in `requeue_after` seconds. A change can bring it sooner."""

    requeue_after: float | None = None

    def __post_init__(self) -> None:
        if self.requeue_after is not None and not isinstance(self.requeue_after, Real):
            given = type(self.requeue_after).__name__
            raise TypeError(
                f"requeue_after is a number of seconds, such as span.total_seconds(), not a {given}"
            )
        if math.isnan(self.requeue_after or 0):
            raise ValueError("requeue_after is a number of seconds, not nan")


class TerminalError(Error):
    """Raise this for a failure that trying again cannot mend. The key waits for its next change."""
