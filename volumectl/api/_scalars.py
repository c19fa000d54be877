"""Values that JSON has no type for, in the forms that Go reads and writes."""

import base64
import re
import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from cachetools import LRUCache

# The server parses these as MicroTime, which it refuses without exactly six fraction digits.
_MICRO_TIMES = frozenset({"acquireTime", "renewTime", "pingTime", "eventTime", "lastObservedTime"})
_MICROSECONDS: dict[str, Decimal | int] = {"ns": Decimal("0.001"), "us": 1, "\u00b5s": 1, "\u03bcs": 1}
_MICROSECONDS |= {"ms": 10**3, "s": 10**6, "m": 60 * 10**6, "h": 3600 * 10**6}
_TERM = rf"([0-9]{{1,19}}(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_MICROSECONDS)})"
DURATION = rf"^[-+]?(?:0|(?:{_TERM})+)$"
# Go counts nanoseconds in 64 bits.
_LONGEST = timedelta(microseconds=(2**63 - 1) // 1000)
_BASE64 = re.compile(rb"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")

# Raw bytes can look like base64, as any hex token does, and bytes take no mark. These are the hashes of
# such values that views have lately read, so that one is not taken for base64 in an official model.
_read_raw: LRUCache[int, bool] = LRUCache(4096)
_read_raw_lock = threading.Lock()


def format_time(time: datetime, field: object) -> str:
    if time.utcoffset() is None and time.astimezone().utcoffset():
        raise ValueError("has a time with no zone, which could be local or UTC: use datetime.now(UTC)")
    precision = "microseconds" if time.microsecond or field in _MICRO_TIMES else "seconds"
    return time.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def format_duration(span: timedelta) -> str:
    if abs(span) > _LONGEST:
        raise ValueError("is longer than the 292 years that a duration can hold")
    minutes, rest = divmod(abs(span), timedelta(minutes=1))
    hours, minutes = divmod(minutes, 60)
    seconds = f"{rest.seconds}.{rest.microseconds:06}".rstrip("0").rstrip(".")
    larger = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
    return f"{'-' if span < timedelta() else ''}{larger}{seconds}s"


def parse_duration(text: str) -> timedelta | None:
    if not re.fullmatch(DURATION, text):
        return None
    total = sum(Decimal(number) * _MICROSECONDS[unit] for number, unit in re.findall(_TERM, text))
    if total > _LONGEST // timedelta(microseconds=1):
        return None
    return timedelta(microseconds=int(-total if text[0] == "-" else total))


def note_raw(data: bytes) -> None:
    if data and _BASE64.fullmatch(data):
        with _read_raw_lock:
            _read_raw[hash(data)] = True


def is_raw(data: bytes) -> bool:
    """Whether these bytes are known not to be base64 text."""
    with _read_raw_lock:
        if hash(data) in _read_raw:
            return True
    return not _BASE64.fullmatch(data.translate(None, b"\r\n"))


def format_bytes(data: bytes) -> str:
    return base64.b64encode(data).decode()
