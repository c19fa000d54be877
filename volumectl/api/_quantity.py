"""Quantities such as `10Gi` and `250m`."""

import functools
import re
from decimal import ROUND_UP, Context, Decimal
from typing import Annotated

import msgspec

_BINARY = ("Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
# Two exponent digits and 64 characters hold every real quantity, and keep the arithmetic cheap.
_PATTERN = r"^([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$"
_MAX_LENGTH = 64
_EXACT = Context(prec=256)
_NANO = Decimal("1e-9")

QUANTITY_LIMITS = {"pattern": _PATTERN, "maxLength": _MAX_LENGTH}
Quantity = Annotated[str | int, msgspec.Meta(extra_json_schema=QUANTITY_LIMITS)]
"""A field that holds a quantity. Compare its values through `parse_quantity`."""


def parse_quantity(quantity: str | int) -> Decimal:
    """The exact value of a quantity. Raises `ValueError` for what the server refuses, such as `1K`."""
    return _parsed(str(quantity))


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> Decimal:
    if len(text) > _MAX_LENGTH or not (match := re.fullmatch(_PATTERN, text)):
        raise ValueError(f"{text[:_MAX_LENGTH]!r} is not a quantity such as 500Mi, 10G or 250m")
    number, suffix = Decimal(match[1]), match[2] or ""
    if suffix in _BINARY:
        value = _EXACT.multiply(number, 1024 ** (_BINARY.index(suffix) + 1))
    else:
        value = number.scaleb(_DECIMAL[suffix] if suffix in _DECIMAL else int(suffix[1:]), _EXACT)
    # The server keeps nine decimal places, and rounds away from zero.
    rounded = value.quantize(_NANO, ROUND_UP, _EXACT)
    return value if rounded == value else rounded


def format_quantity(value: int | float | Decimal) -> str:
    """A number as an exact quantity, in its shortest form. Raises `ValueError` if none is exact."""
    exact = (
        Decimal(str(value)) if isinstance(value, int | float | Decimal) and type(value) is not bool else None
    )
    if exact is None or not exact.is_finite() or abs(exact) >= 10**40 or _EXACT.remainder(exact, _NANO):
        raise ValueError(
            f"{value!r} is not a number that a quantity can hold, with up to nine decimal places"
        )
    if exact != exact.to_integral_value():
        scaled = ((exact.scaleb(-_DECIMAL[suffix], _EXACT), suffix) for suffix in "mun")
        return next(f"{int(number)}{suffix}" for number, suffix in scaled if number == int(number))
    value = int(exact)
    units = [(suffix, 1024 ** (power + 1)) for power, suffix in enumerate(_BINARY)]
    units += [(suffix, 10**power) for suffix, power in _DECIMAL.items() if power >= 0]
    suffix, size = max((unit for unit in units if value % unit[1] == 0), key=lambda unit: unit[1])
    return f"{value // size}{suffix}" if value else "0"
