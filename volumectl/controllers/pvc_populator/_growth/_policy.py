"""A claim's annotations for automatic growth. Nothing here does I/O."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from typing import TypeVar

import msgspec

from volumectl import parse_quantity
from volumectl.controllers.pvc_populator._claims import POLICY_PREFIX
from volumectl.controllers.pvc_populator._growth._figures import Gauge
from volumectl.controllers.pvc_populator.types import (
    AUTORESIZE_COOLDOWN,
    AUTORESIZE_INCREASE,
    AUTORESIZE_LIMIT,
    AUTORESIZE_THRESHOLD,
    AUTORESIZED_AT,
)

T = TypeVar("T")

# The figures at the last growth. It is written together with the request.
AUTORESIZED_ON = "volumectl.io/autoresized-on"

_DEFAULTS = {AUTORESIZE_THRESHOLD: "80%", AUTORESIZE_INCREASE: "20%", AUTORESIZE_COOLDOWN: "5m"}
_MAX_LENGTH = 64
_MB, _MIB = 10**6, 2**20
# The server stores a quantity in 63 bits.
_LARGEST = 2**63 - 1
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TERM = rf"({_NUMBER})({'|'.join(_SECONDS)})"


class Malformed(ValueError):
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    limit: int
    threshold: Fraction
    # A share of the capacity, or a number of bytes.
    increase: Fraction | int
    cooldown: float
    last_growth: datetime | None
    last_gauges: dict[str, Gauge]

    def next_size(self, capacity: int) -> int:
        step = capacity * self.increase if isinstance(self.increase, Fraction) else self.increase
        size = math.ceil(capacity + step)
        # Whole megabytes stay as they are, so that 10G becomes 12G and not 11445Mi.
        return min(size if size % _MB == 0 else size + -size % _MIB, self.limit)


def parse_policy(annotations: Mapping[str, str]) -> Policy:
    """Raises `Malformed`, with a message that names the annotation."""
    known = [AUTORESIZE_LIMIT, *_DEFAULTS]
    for name in sorted(annotations):
        if name.startswith(POLICY_PREFIX) and name not in known:
            raise Malformed(f"{name} is not one of {', '.join(known)}")
    if AUTORESIZE_LIMIT not in annotations:
        raise Malformed(f"{AUTORESIZE_LIMIT} is required")
    values = {**_DEFAULTS, **annotations}

    def read(name: str, parse: Callable[[str], T], expected: str) -> T:
        text = values[name].strip()
        try:
            if len(text) <= _MAX_LENGTH:
                return parse(text)
        except ValueError:
            pass
        raise Malformed(f"{name} is {text[:_MAX_LENGTH]!r}, but must be {expected}")

    return Policy(
        limit=read(AUTORESIZE_LIMIT, _size, "a quantity from 1M up, such as 100Gi"),
        threshold=read(AUTORESIZE_THRESHOLD, _threshold, "a percentage above 0% and up to 100%"),
        increase=read(AUTORESIZE_INCREASE, _increase, "a percentage above 0%, or a quantity from 1M up"),
        cooldown=read(AUTORESIZE_COOLDOWN, _duration, "a duration such as 90s, 5m or 1h30m"),
        last_growth=read(AUTORESIZED_AT, _time, "a time such as 2030-01-31T12:00:00Z, or absent")
        if AUTORESIZED_AT in values
        else None,
        last_gauges=_gauges(values.get(AUTORESIZED_ON, "{}")),
    )


def _gauges(text: str) -> dict[str, Gauge]:
    try:
        return msgspec.json.decode(text, type=dict[str, Gauge])
    except (ValueError, RecursionError):
        raise Malformed(f"{AUTORESIZED_ON} is not as the populator wrote it, and must be removed") from None


def _size(text: str) -> int:
    # A few bytes are a forgotten unit or percent sign.
    if (size := math.floor(parse_quantity(text))) < _MB:
        raise ValueError
    return min(size, _LARGEST)


def _percentage(text: str) -> Fraction:
    if not re.fullmatch(f"{_NUMBER}%", text) or not (share := Fraction(text[:-1]) / 100):
        raise ValueError
    return share


def _threshold(text: str) -> Fraction:
    if (share := _percentage(text)) > 1:
        raise ValueError
    return share


def _increase(text: str) -> Fraction | int:
    return _percentage(text) if text.endswith("%") else _size(text)


def _duration(text: str) -> float:
    if not re.fullmatch(f"0|(?:{_TERM})+", text):
        raise ValueError
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_TERM, text))


def _time(text: str) -> datetime:
    if (time := datetime.fromisoformat(text)).tzinfo is None:
        raise ValueError
    return time
