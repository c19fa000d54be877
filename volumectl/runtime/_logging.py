"""Log lines that name their controller and key. Only `Manager.main()` installs any of this."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

from volumectl._util.text import one_line

# The controller and key that the running task works for.
subject: ContextVar[dict[str, object]] = ContextVar("log subject")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
        about = {name: str(value) for name, value in subject.get({}).items()}
        trace = self.formatException(record.exc_info) if record.exc_info else getattr(record, "frames", "")
        if self._as_json:
            head = {"time": time, "level": record.levelname.lower(), "logger": record.name}
            tail = {"exception": trace} if trace else {}
            return json.dumps({**head, "message": record.getMessage(), **about, **tail})
        words = [time, f"{record.levelname:<7}", record.getMessage(), *map("=".join, about.items())]
        return "\n  ".join(map(one_line, [" ".join(words), *trace.splitlines()]))


def configure_logging(level: str, log_format: str) -> None:
    """Log to standard error, unless the program has set up logging of its own."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    logging.basicConfig(level=level.upper(), handlers=[handler])
