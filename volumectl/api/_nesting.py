"""JSON that is nested deeper than Python can follow. The server takes 10,000 levels in a free-form field."""

import re
import secrets
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

TOO_DEEP = "is nested too deeply"
# Stands in for what was cut. It is random, so that no object can hold it by itself.
CUT = f'"cut-{secrets.token_hex(16)}"'.encode()
_KEPT_LEVELS = 100
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[][{}]')


def cutting_if_too_deep(decode: Callable[[Any], T]) -> Callable[[Any], T]:
    """So that one such object does not take a whole page or watch with it. Look for `CUT` in the result."""

    def careful_decode(data: Any) -> T:
        try:
            return decode(data)
        except RecursionError:
            return decode(_cut(bytes(data)))

    return careful_decode


def _cut(data: bytes) -> bytes:
    kept, depth, start = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[0] in b"[{":
            depth += 1
            if depth == _KEPT_LEVELS + 1:
                kept += [data[start : token.start()], CUT]
        elif token[0] in b"]}":
            depth -= 1
            if depth == _KEPT_LEVELS:
                start = token.end()
    return b"".join([*kept, data[start:]])
