"""What is said when an author's function fails."""

import logging
import traceback

from volumectl.api.internal import Resource

logger = logging.getLogger("volumectl.webhooks")


def reported(what: str, error: BaseException, about: Resource) -> str:
    """Log it, and return a line for the caller. An error's own text may quote the object, or worse."""
    line = f"{what} failed with {type(error).__name__}"
    text = "" if (about.group, about.kind) == ("", "Secret") else f": {error}"
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s%s", line, text, extra={"frames": frames})
    return f"{line}: its operator's log says more"
