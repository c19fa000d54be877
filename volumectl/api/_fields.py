"""Field selectors."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

# As in apimachinery, a path is whatever precedes the first operator, and only a value has escapes.
_TERM = re.compile(
    r"(?>((?:[^,=\\]|\\(?!!?=).|\\(?=!?=))*?)(!=|==|=))((?:[^\\,=]|\\[\\,=])*+)(?:,|\Z)", re.DOTALL
)

Fields = str | Mapping[str, str]


@dataclass(frozen=True, slots=True)
class FieldSelector:
    """Terms of (path, whether it must be equal, value)."""

    terms: tuple[tuple[str, bool, str], ...]

    @classmethod
    def of(cls, selector: Fields | None) -> "FieldSelector":
        """Read text such as `spec.nodeName=n1`, or a mapping, whose values need no escaping."""
        if isinstance(selector, Mapping):
            return cls(tuple(sorted((path, True, value) for path, value in selector.items())))
        text, position, terms = selector or "", 0, []
        while position < len(text):
            if text[position] == ",":
                position += 1
                continue
            if not (match := _TERM.match(text, position)):
                raise ValueError(
                    f"the field selector {text[:200]!r} is malformed at character {position + 1}"
                )
            # A lone operator selects everything.
            if match[1] or match[3]:
                terms.append((match[1], match[2] != "!=", re.sub(r"\\(.)", r"\1", match[3])))
            position = match.end()
        return cls(tuple(sorted(terms)))

    def matches(self, document: Mapping[str, Any]) -> bool:
        for path, equal, wanted in self.terms:
            value: Any = document
            for step in path.split("."):
                value = value.get(step) if isinstance(value, Mapping) else None
            # The server compares an absent field as its type's zero.
            forms = ("", "false", "0") if value is None else (_text(value),)
            if (wanted in forms) != equal:
                return False
        return True

    def __str__(self) -> str:
        return ",".join(
            path + ("=" if equal else "!=") + re.sub(r"([\\,=])", r"\\\1", value)
            for path, equal, value in self.terms
        )


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
