"""Tells of each problem of a factory's reflectors once, however many have it and however often they retry."""

import asyncio
import logging

from cachetools import TTLCache

from volumectl.api import Error
from volumectl.client import CredentialError, Forbidden, Gone, NotFound, TransportError, Unauthorized

logger = logging.getLogger("volumectl.informers")

_REPEAT_AFTER = 300.0
_MAX_PROBLEMS = 4096
_ABOUT_NO_KIND = (TransportError, CredentialError, Unauthorized)


class ProblemLog:
    def __init__(self) -> None:
        # Each problem, with the name of the reflector that it was logged for.
        self._logged: TTLCache[tuple[str, str], str] = TTLCache(
            _MAX_PROBLEMS, _REPEAT_AFTER, timer=lambda: asyncio.get_running_loop().time()
        )
        self._failing: set[str] = set()

    def failed(self, name: str, problem: str, error: Exception) -> None:
        key = ("" if isinstance(error, _ABOUT_NO_KIND) else name, problem)
        if key not in self._logged:
            self._logged[key] = name
            self._failing.add(name)
            level = logging.INFO if isinstance(error, Gone) else logging.WARNING
            unexpected = None if isinstance(error, Error) else error
            logger.log(level, "cannot watch %s, and will keep trying: %s", name, problem, exc_info=unexpected)

    def recovered(self, name: str) -> None:
        if name in self._failing:
            self._failing.remove(name)
            logger.info("watching %s again", name)
            for key in list(self._logged):
                if self._logged.get(key) == name:
                    self._logged.pop(key, None)


class OptionalLog:
    """For one optional cache. The lack of its right or CRD may last for good, so that is told only once."""

    def __init__(self, shared: ProblemLog, purpose: str) -> None:
        self._shared, self._purpose = shared, purpose
        self._lacking: set[str] = set()

    def failed(self, name: str, problem: str, error: Exception) -> None:
        if not isinstance(error, Forbidden | NotFound):
            self._shared.failed(name, problem, error)
            return
        if not self._lacking:
            logger.warning("%s is off until %s can be watched: %s", self._purpose, name, problem)
        self._lacking.add(name)

    def recovered(self, name: str) -> None:
        self._shared.recovered(name)
        if self._lacking == {name}:
            logger.info("%s is on, as %s can be watched now", self._purpose, name)
        self._lacking.discard(name)


Log = ProblemLog | OptionalLog
