"""Label selectors, as text and as objects."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import msgspec

from volumectl.api._model import Model
from volumectl.api._writing import to_json

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}")
_VALUE = re.compile(rf"(?:{_NAME})?")
_INTEGER = re.compile(r"[0-9]+")
_WORD = r"[^\s!=<>(),]"
_REQUIREMENT = re.compile(
    rf"""\s*+(?:
        !\s*+(?P<absent>{_WORD}++)
      | (?P<key>{_WORD}++)(?:
            \s*+(?P<sign>==|!=|=|<|>)\s*+(?P<value>{_WORD}*+)
          | \s++(?P<word>in|notin)\s*+\((?P<values>[^()]*+)\)
        )?
    )\s*+(?P<more>,|\Z)""",
    re.VERBOSE,
)
_SIGNS = {"=": "in", "==": "in", "!=": "notin", "<": "<", ">": ">"}
_OPERATORS = {"In": "in", "NotIn": "notin", "Exists": "exists", "DoesNotExist": "!"}


def is_label_key(text: str) -> bool:
    """Whether the server takes `text` as the key of a label."""
    return _KEY.fullmatch(text) is not None


def is_label_value(text: str) -> bool:
    """Whether the server takes `text` as the value of a label."""
    return _VALUE.fullmatch(text) is not None


class LabelSelectorRequirement(Model):
    """A test on one label."""

    __empty_is_absent__ = True

    key: str
    """The label's key."""
    operator: Annotated[str, msgspec.Meta(extra_json_schema={"enum": list(_OPERATORS)})]
    """How the label relates to the values."""
    values: list[str] = []
    """One or more values for In and NotIn, and none for Exists and DoesNotExist."""


class LabelSelector(Model):
    """Selects objects by their labels. Every part must match, so an empty selector matches everything."""

    __empty_is_absent__ = True

    match_labels: dict[str, str] = {}
    """Labels that an object must have."""
    match_expressions: list[LabelSelectorRequirement] = []
    """Tests that its labels must pass."""


class _Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...]

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "in":
                return value in self.values
            case "notin":
                return value not in self.values
            case "exists":
                return value is not None
            case "!":
                return value is None
        if value is None or not _is_int64(value):
            return False
        return int(value) > int(self.values[0]) if self.operator == ">" else int(value) < int(self.values[0])

    def __str__(self) -> str:
        match self.operator, self.values:
            case "exists", _:
                return self.key
            case "!", _:
                return f"!{self.key}"
            case operator, [value]:
                return self.key + {"in": "=", "notin": "!="}.get(operator, operator) + value
        return f"{self.key} {self.operator} ({','.join(self.values)})"


@dataclass(frozen=True, slots=True, init=False)
class Selector:
    """A checked label selector. `str()` gives the text that the server takes.

    Made from text (`"tier=db,role in (a,b),!legacy"`), a mapping of labels, or a `LabelSelector` (ours
    or the official one). None stands for an absent `LabelSelector`, and matches nothing.
    A malformed selector raises `ValueError`.
    """

    _requirements: tuple[_Requirement, ...]

    def __init__(self, selector: "Labels | None") -> None:
        object.__setattr__(self, "_requirements", _requirements(selector))

    def matches(self, labels: Mapping[str, str] | None) -> bool:
        labels = labels or {}
        return all(requirement.matches(labels) for requirement in self._requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self._requirements))

    def __repr__(self) -> str:
        return f"Selector({str(self)!r})"


Labels = str | Mapping[str, str] | LabelSelector | Selector


def label_filter(labels: Labels) -> Selector:
    """For a `labels=` argument, where None could mean "no filter" as easily as "an absent selector"."""
    if labels is None:
        raise TypeError('labels=None is ambiguous: pass "" for all objects, or Selector(None) for none')
    return Selector(labels)


def _requirements(selector: Any) -> tuple[_Requirement, ...]:
    if selector is None:
        # A contradiction, so that the server agrees that nothing matches.
        return _parse("none,!none")
    if isinstance(selector, Selector):
        return _parse(str(selector))
    if isinstance(selector, str):
        return _parse(selector)
    if isinstance(selector, Mapping):
        return _checked((key, "in", [value]) for key, value in selector.items())
    if not isinstance(selector, LabelSelector):
        if not (hasattr(selector, "match_labels") and hasattr(selector, "match_expressions")):
            raise TypeError(
                f"a label selector is text, a mapping or a LabelSelector, not {type(selector).__name__}"
            )
        selector = msgspec.convert(to_json(selector), LabelSelector)
    found = [(key, "in", [value]) for key, value in selector.match_labels.items()]
    for each in selector.match_expressions:
        if each.operator not in _OPERATORS:
            raise ValueError(f"the selector operator {each.operator!r} is not one of {', '.join(_OPERATORS)}")
        if bool(each.values) != (each.operator in ("In", "NotIn")):
            need = "takes no values" if each.values else "needs values"
            raise ValueError(f"the selector operator {each.operator} on {each.key!r} {need}")
        found.append((each.key, _OPERATORS[each.operator], each.values))
    return _checked(found)


@functools.lru_cache(maxsize=256)
def _parse(text: str) -> tuple[_Requirement, ...]:
    found: list[tuple[str, str, list[str]]] = []
    position, more = 0, bool(text.strip())
    while more:
        if not (match := _REQUIREMENT.match(text, position)):
            raise ValueError(f"the label selector {text[:200]!r} is malformed at character {position + 1}")
        if match["absent"]:
            found.append((match["absent"], "!", []))
        elif match["sign"]:
            found.append((match["key"], _SIGNS[match["sign"]], [match["value"]]))
        elif match["word"]:
            found.append((match["key"], match["word"], [each.strip() for each in match["values"].split(",")]))
        else:
            found.append((match["key"], "exists", []))
        position, more = match.end(), bool(match["more"])
    return _checked(found)


def _checked(found: Iterable[tuple[str, str, list[str]]]) -> tuple[_Requirement, ...]:
    requirements = set()
    for key, operator, values in found:
        if not is_label_key(key):
            raise ValueError(f"{key[:320]!r} is not a valid label key")
        for value in values:
            if not isinstance(value, str) or not is_label_value(value):
                raise ValueError(f"{str(value)[:80]!r} is not a valid value for the label {key}")
            if operator in ("<", ">") and not _is_int64(value):
                raise ValueError(f"{key}{operator} needs a whole number, not {value!r}")
        requirements.add(_Requirement(key, operator, tuple(sorted(set(values)))))
    return tuple(sorted(requirements))


def _is_int64(text: str) -> bool:
    return len(text) < 64 and _INTEGER.fullmatch(text) is not None and int(text) < 2**63


def requirements_of(selector: Selector) -> list[dict[str, Any]]:
    """As the `matchExpressions` of a `LabelSelector`."""
    names, found = {short: name for name, short in _OPERATORS.items()}, []
    for key, operator, values in _parse(str(selector)):
        if operator not in names:
            raise ValueError(f"this selector cannot compare numbers, as {key}{operator} does")
        found.append({"key": key, "operator": names[operator], **({"values": [*values]} if values else {})})
    return found
