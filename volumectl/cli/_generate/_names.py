"""Python names for classes and fields. Each is built from ASCII letters and digits, whatever the input."""

import builtins
import keyword
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from volumectl.cli._generate._shapes import EACH, Kind, Place, Record

# An acronym with its plural or version (IPs, IPv6), an acronym, or a word.
_WORD = re.compile(r"[A-Z]{2,}+(?:s|v[0-9]+)(?![a-z])|[A-Z]+[0-9]*+(?![a-z0-9])|[A-Z]?[a-z0-9]+")
_LONGEST = 100
_NOT_FOR_CLASSES = {*keyword.kwlist, *dir(builtins), "Any", "Model", "Object"}
_NOT_FOR_FIELDS = {
    *keyword.kwlist,
    # The rest of the class body uses these.
    *("bool", "dict", "field", "float", "int", "list", "str"),
    # A model's constructor and copies take the first two, and a reader knows pydantic by the third.
    *("cls", "self", "model_validate"),
    # Linters take it for a digit.
    "l",
}
_VAGUE = ("Metadata", "Spec", "Status")
_PLURALS = (("ies", "y"), ("(ss|x|ch|sh|tus|lias)es", r"\1"), ("(?<![siu])(?<![Tt]l)s", ""))


def field_names(wire_names: Iterable[str], *, of_kind: bool) -> dict[str, str]:
    """The attribute for each name in JSON. Where two want the same, plain camelCase wins."""
    reserved = _NOT_FOR_FIELDS | ({"key", "metadata"} if of_kind else set())
    wanted = {}
    for wire_name in wire_names:
        name = "_".join(_words(wire_name)).lower()
        name = name if name[:1].isalpha() else f"field_{name}"
        wanted[wire_name] = f"{name}_" if name in reserved else name
    taken = _Taken()
    in_turn = sorted(wanted, key=lambda wire_name: (camel(wanted[wire_name]) != wire_name, wire_name))
    return {wire_name: taken.numbered(wanted[wire_name], "_") for wire_name in in_turn}


def camel(name: str) -> str:
    """The name in JSON that a `Model` gives an attribute by itself."""
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def class_names(kinds: Sequence[Kind], records: Sequence[Record]) -> dict[Kind | Record, str]:
    taken = _Taken()
    names: dict[Kind | Record, str] = {}
    groups = Counter(kind.crd.names.kind for kind in kinds if _is_preferred(kind))
    for kind in sorted(kinds, key=_is_preferred, reverse=True):
        name = _pascal(kind.crd.names.kind)
        name = name if groups[kind.crd.names.kind] == 1 else _pascal(kind.crd.group) + name
        name = name if _is_preferred(kind) else name + _pascal(kind.version.name)
        name = name if name[0].isalpha() else f"Kind{name}"
        names[kind] = taken.numbered(f"{name}_" if name in _NOT_FOR_CLASSES else name)
    roots = {Place(kind.crd.name, kind.version.name): names[kind].rstrip("_") for kind in kinds}
    choices = {record: _choices(record, roots) for record in records}
    depths = {record: min(len(place.steps) for place in record.places) for record in records}
    # Each asks for its best name, then for its next. Of rivals only one that is nearer the root can win.
    for turn in range(max(map(len, choices.values()), default=0)):
        rivals = defaultdict(list)
        for record, wanted in choices.items():
            if record not in names and turn < len(wanted) and taken.is_free(wanted[turn]):
                rivals[wanted[turn]].append(record)
        for name, asking in rivals.items():
            first, *others = sorted(asking, key=depths.__getitem__)
            if not others or depths[first] < depths[others[0]]:
                names[first] = taken.numbered(name)
    return names | {record: taken.numbered(choices[record][-1]) for record in records if record not in names}


class _Taken:
    def __init__(self) -> None:
        # Each name, and the last number that was put after it.
        self._numbers: dict[str, int] = {}

    def is_free(self, name: str) -> bool:
        return name not in self._numbers

    def numbered(self, wanted: str, separator: str = "") -> str:
        name = wanted
        while name in self._numbers:
            self._numbers[wanted] += 1
            name = f"{wanted.rstrip('_')}{separator}{self._numbers[wanted]}"
        self._numbers[name] = 1
        return name


def _is_preferred(kind: Kind) -> bool:
    return kind.version is kind.crd.served[0]


def _choices(record: Record, roots: Mapping[Place, str]) -> list[str]:
    """Names for a record, from the shortest on: its kind, and more and more of the fields above it."""
    paths = [(roots[place._replace(steps=())], _labels(place.steps)) for place in record.places]
    uses = Counter(labels[-1] for _, labels in paths)
    root, labels = min(paths, key=lambda path: (-uses[path[1][-1]], len(path[1]), len(path[0]), path))
    labels[-1] = _common_ending(uses) or labels[-1]
    endings = ["".join(labels[-count:]) for count in range(1, min(len(labels), 4) + 1)]
    names = [root + ending.removeprefix(root) for ending in endings]
    # What several kinds share is named after none of them, or after what they have in common: RouteStatus.
    kinds = {place.crd: roots[place._replace(steps=())] for place in reversed(record.places)}
    if len(kinds) > 1:
        bare = endings[:2] if len(labels) > 1 else [_common_ending(kinds.values()) + endings[0]]
        names[:0] = [name for name in bare if name[0].isalpha() and name not in _VAGUE]
    return [f"{name}_" if name in _NOT_FOR_CLASSES else name for name in names]


def _labels(steps: Sequence[str]) -> list[str]:
    labels: list[str] = []
    for step in steps:
        if step == EACH:
            labels[-1] = _singular(labels[-1])
        else:
            labels.append(_pascal(step) or "Field")
    return labels


def _common_ending(labels: Iterable[str]) -> str:
    """`SecretRef`, for `TokenSecretRef` and `KeySecretRef`."""
    ending = []
    for words in zip(*(reversed(_words(label)) for label in labels), strict=False):
        if len(set(words)) > 1:
            break
        ending.append(words[0])
    return "".join(reversed(ending))


def _singular(label: str) -> str:
    for plural, singular in _PLURALS:
        if (shorter := re.sub(f"(?<=.){plural}$", singular, label)) != label:
            return shorter
    return label


def _pascal(text: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in _words(text))


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKD", text[:_LONGEST]).encode("ascii", "ignore").decode())
