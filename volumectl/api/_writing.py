"""From any typed value to what a write sends.

One rule: a value that was set, or was present in what was read, is sent unchanged, and nothing else is.
Where that cannot be known, the error names the field and the remedy.
"""

import copy
import dataclasses
import enum
import math
import operator
from collections.abc import Callable, Mapping, Set
from datetime import datetime, timedelta
from typing import Any

import msgspec

from volumectl.api._layout import Field, fields_of, is_official, official_fields, part_at, reworded_fields
from volumectl.api._model import GIVEN, Model
from volumectl.api._origin import (
    ABSENT,
    NUMBERS,
    ORIGIN,
    UNDECLARED,
    Path,
    document_of,
    locate,
    notes_of,
    value_at,
)
from volumectl.api._reading import convert, link
from volumectl.api._scalars import format_bytes, format_duration, format_time, is_raw

_INT64 = range(-(2**63), 2**63)


class Destination(msgspec.Struct, frozen=True, kw_only=True):
    """What is known of where a value goes."""

    kind: str = ""
    # Whether the kind has this field, or None if its schema is not known.
    has_field: Callable[[Path], bool | None] = lambda path: None
    # Go's types make no difference between null and absent.
    built_in: bool = False
    # The model is the kind's definition, so what is left out reads back as its default.
    fills_defaults: bool = False
    # The object that is changed.
    target: object = None
    # A merge patch, where null removes a field, and what is left out stays.
    merges: bool = False
    # The value is the target itself, and the difference from what was read is sent.
    updates: bool = False


def to_json(value: Any) -> Any:
    """Return what a write would send for `value`: plain dicts, lists and scalars, with no unset field."""
    return plain(value, Destination())


def plain(value: Any, destination: Destination, path: Path = ()) -> Any:
    return _Writer(destination).convert(value, path)


def dotted(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


class _Refused(ValueError):
    def __init__(self, path: Path, why: str) -> None:
        super().__init__(f"{dotted(path) or 'the value'} {why}")


class _Writer:
    def __init__(self, destination: Destination) -> None:
        self._to = destination
        # Fields that a merge patch leaves out, though they were not removed.
        self._left_out: set[Path] = set()

    def convert(self, value: Any, path: Path, official: bool = False) -> Any:
        kind = type(value)
        if value is None or kind is str or kind is bool or (kind is int and value in _INT64):
            return value
        if kind is list or kind is tuple:
            return [self.convert(item, (*path, index), official) for index, item in enumerate(value)]
        if isinstance(value, msgspec.Struct):
            sent = self._struct(value, path)
        elif kind is dict or isinstance(value, Mapping):
            sent = self._mapping(value, path, official)
        elif is_official(kind):
            sent = self._official(value, path)
        else:
            return self._other(value, path, official)
        if self._to.merges and self._is_written_back(value, path):
            # A part from an earlier read cannot have removed what others added since.
            origin = notes_of(value).get(ORIGIN)
            held = self._held(path) if origin is None else value_at(locate(origin)[0].content, path)
            self._add_removals(sent, held, path)
        return sent

    def _mapping(self, value: Mapping[Any, Any], path: Path, official: bool) -> dict[str, Any]:
        sent = {}
        for key, item in value.items():
            name = key if type(key) is str else self._key(key, path)
            if name in sent:
                raise _Refused(path, f"has two keys that are both {name!r} in JSON")
            if item is not msgspec.UNSET:
                sent[name] = item if type(item) is str else self.convert(item, (*path, name), official)
        return sent

    def _key(self, key: object, path: Path) -> str:
        name = self.convert(key, path)
        if type(name) not in (str, int, float):
            raise _Refused(path, f"has the key {key!r}, but a key in JSON is text")
        return str(name)

    def _official(self, model: Any, path: Path) -> dict[str, Any]:
        fields = vars(model)
        sent = {
            wire_name: item if type(item) is str else self.convert(item, (*path, wire_name), True)
            for wire_name, name in official_fields(model.__class__).items()
            if (item := fields.get(name)) is not None
        }
        notes = notes_of(model)
        for place, number in notes.get(NUMBERS, {}).items():
            if value_at(sent, place) == str(number):
                value_at(sent, place[:-1])[place[-1]] = number
        if undeclared := notes.get(UNDECLARED):
            self._carry(sent, undeclared, path, in_place=self._is_written_back(model, path), same_kind=True)
        return sent

    def _struct(self, model: msgspec.Struct, path: Path) -> Any:
        config, notes = model.__struct_config__, getattr(model, "__dict__", {})
        if config.array_like:
            tag = [] if config.tag is None else [config.tag]
            return self.convert([*tag, *msgspec.structs.astuple(model)], path)
        given, origin = notes.get(GIVEN, ()), notes.get(ORIGIN)
        read: Any = {}
        place, same_kind = path, True
        if origin is not None:
            document, place = locate(origin)
            read = value_at(document.content, place) or {}
            same_kind = value_at(document.content, ("kind",)) in (ABSENT, self._to.kind)
        sent = {config.tag_field: config.tag} if config.tag_field else {}
        fields, is_known = fields_of(type(model)), ORIGIN in notes
        if given and self._to.updates:
            _require_declared(model, given, path)
        for field in fields:
            value, name = getattr(model, field.name), field.wire_name
            was = read.get(name, ABSENT)
            if was is ABSENT and is_known and field.name not in given and _is_plain_default(value, field):
                continue
            if value is None:
                if self._sends_null(field, field.name in given, was, (*path, name)):
                    sent[name] = None
            elif value is msgspec.UNSET:
                continue
            elif was is not ABSENT and was is not None:
                sent[name] = self._read_field(model, field, was, (*path, name))
            elif field.name in given:
                sent[name] = self.convert(value, (*path, name))
            elif (changed := self._unless_default(model, field, (*path, name))) is not ABSENT:
                sent[name] = changed
        if isinstance(model, Model) and (
            beneath := self._replaced_by(model, path) if origin is None else read
        ):
            # An object that is embedded in another, as a template is, needs its kind.
            behind = model.__left_behind__ if place in ((), ("metadata",)) else ()
            declared = {field.wire_name for field in fields}
            self._left_out.update((*path, name) for name in behind)
            undeclared = {n: v for n, v in beneath.items() if n not in declared and n not in behind}
            self._carry(sent, undeclared, path, self._is_written_back(model, path), same_kind)
        return sent

    def _replaced_by(self, model: Model, path: Path) -> Mapping[str, Any]:
        """The part of the target that this new model was assigned over. It replaces only what it declares."""
        if not (self._to.merges or self._to.updates) or model is not part_at(self._to.target, path):
            return {}
        held, config = self._held(path), model.__struct_config__
        return held if isinstance(held, dict) and held.get(config.tag_field) == config.tag else {}

    def _sends_null(self, field: Field, given: bool, was: Any, path: Path) -> bool:
        if self._to.built_in or (field.default is None and (given or was is not None)):
            return False
        if self._is_merged(path):
            if was is not None:
                raise _Refused(path, "is None, which a merge patch would turn into its default: use update()")
            return False
        return True

    def _read_field(self, model: Any, field: Field, was: Any, path: Path) -> Any:
        value = getattr(model, field.name)
        if (annotation := reworded_fields(model.__class__).get(field.name)) is None:
            return self.convert(value, path)
        # A time, a float or a dataclass has many spellings, and keeps no note of which was read.
        before = convert(copy.deepcopy(was), annotation)
        link(before, (vars(model)[ORIGIN], field.wire_name))
        writer = _Writer(Destination(fills_defaults=True))
        before = writer.convert(before, path)
        if before == writer.convert(value, path):
            return copy.deepcopy(was)
        if not _has_same_fields(before, was):
            raise _Refused(path, "was changed, and its type would add or lose fields: declare it as a Model")
        return self.convert(value, path)

    def _unless_default(self, model: msgspec.Struct, field: Field, path: Path) -> Any:
        """A field that was neither set nor read can still have been changed in place."""
        value = getattr(model, field.name)
        # A plain call that has seen `list` is optimised into one that skips a model's metaclass.
        default = operator.call(field.factory) if field.factory else field.default
        if isinstance(value, msgspec.Struct | list | dict) and value and default is not msgspec.NODEFAULT:
            # A nested model can equal its default and still hold an explicit 0, so compare what each sends.
            if (sent := self.convert(value, path)) != self.convert(default, path):
                return sent
        elif value != default:
            return self.convert(value, path)
        if ORIGIN not in getattr(model, "__dict__", ()):
            self._require_no_doubt(model, self.convert(value, path), path)
        return ABSENT

    def _require_no_doubt(self, model: msgspec.Struct, default: Any, path: Path) -> None:
        alike = self._to.fills_defaults or (
            isinstance(model, Model) and model.__empty_is_absent__ and default in ("", [], {})
        )
        if alike and self._held(path) in (ABSENT, default):
            return
        name = type(model).__name__
        remedy = (
            "copy it with copy.copy() and assign to that, or read it with from_json()"
            if isinstance(model, Model)
            else f"derive {name} from volumectl.Model"
        )
        why = f"equals its default, and a {name} that msgspec made does not show whether that was set"
        raise _Refused(path, f"{why}: {remedy}")

    def _carry(
        self, sent: dict[str, Any], undeclared: Mapping[str, Any], path: Path, in_place: bool, same_kind: bool
    ) -> None:
        """Pass on what was read, but is not declared."""
        for name, value in undeclared.items():
            if in_place:
                # A merge leaves it there, and to send it could undo another writer's change.
                self._left_out.add((*path, name))
            elif same_kind or self._to.has_field((*path, name)) is not False:
                # A deep copy, and far quicker than copy's own.
                sent.setdefault(name, msgspec.to_builtins(value))

    def _is_merged(self, path: Path) -> bool:
        return self._to.merges and all(isinstance(step, str) for step in path)

    def _is_written_back(self, value: object, path: Path) -> bool:
        """Whether a merge patch returns `value` to the place that it was read from."""
        if not self._is_merged(path):
            return False
        if (origin := notes_of(value).get(ORIGIN)) is None:
            return value is part_at(self._to.target, path)
        document, place = locate(origin)
        uid = ("metadata", "uid")
        return place == path and value_at(document.content, uid) == (self._held(uid) or None)

    def _add_removals(self, sent: Any, held: Any, path: Path) -> None:
        if isinstance(sent, dict) and isinstance(held, dict):
            for name, was in held.items():
                if was is None and sent.get(name, ABSENT) is None:
                    # A null that is stored would be taken for a removal.
                    del sent[name]
                elif name in sent:
                    self._add_removals(sent[name], was, (*path, name))
                elif was is not None and (*path, name) not in self._left_out:
                    sent[name] = None

    def _held(self, path: Path) -> Any:
        document = document_of(self._to.target)
        return value_at(document.content, path) if document else ABSENT

    def _other(self, value: Any, path: Path, official: bool) -> Any:
        if isinstance(value, enum.Enum):
            return self.convert(value.value, path)
        if isinstance(value, list | tuple):
            return self.convert(list(value), path, official)
        if isinstance(value, Set):
            return sorted(self.convert(list(value), path, official), key=repr)
        if isinstance(value, msgspec.Raw):
            return msgspec.json.decode(value)
        if hasattr(value, "model_dump"):
            return self.convert(value.model_dump(by_alias=True, exclude_none=True), path, True)
        if dataclasses.is_dataclass(value) or hasattr(value, "__attrs_attrs__"):
            fields = getattr(value, "__attrs_attrs__", None) or dataclasses.fields(value)
            return self.convert({field.name: getattr(value, field.name) for field in fields}, path)
        try:
            return self._scalar(value, path, official)
        except ValueError as error:
            raise _Refused(path, str(error)) from None
        except TypeError:
            raise TypeError(
                f"{dotted(path) or 'the value'} is a {type(value).__name__}, which JSON lacks"
            ) from None

    def _scalar(self, value: Any, path: Path, official: bool) -> Any:
        if isinstance(value, int):
            if int(value) not in _INT64:
                raise ValueError("needs more than 64 bits, so the server would round it: send it as text")
            return int(value)
        if isinstance(value, float):
            if not math.isfinite(value):
                raise ValueError(f"cannot be sent, as JSON has no {value}")
            return float(value)
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, datetime):
            return format_time(value, path[-1] if path else "")
        if isinstance(value, timedelta):
            return format_duration(value)
        if isinstance(value, bytes | bytearray | memoryview):
            if (self._to.kind, *path[:1]) == ("Secret", "stringData"):
                raise ValueError("has bytes, where stringData holds text: put them in data")
            return self._bytes(bytes(value), official)
        return msgspec.to_builtins(value)

    def _bytes(self, data: bytes, official: bool) -> str:
        """Official models hold base64, as `base64.b64encode` returns it. All else holds raw bytes."""
        if official:
            if is_raw(data):
                raise ValueError("has raw bytes, where an official model holds base64: b64encode() them")
            return data.decode()
        if data and is_official(type(self._to.target)) and not is_raw(data):
            raise ValueError("has bytes that could be raw or base64: give base64 as text, with .decode()")
        return format_bytes(data)


def _require_declared(model: msgspec.Struct, assigned: Set[str], path: Path) -> None:
    """A model takes any attribute. On a draft, one that its class did not set is meant as a field."""
    for name in () if hasattr(model, "__post_init__") else assigned:
        if not (name.startswith("_") or hasattr(type(model), name)):
            raise _Refused((*path, name), f"was assigned, but {type(model).__name__} declares no such field")


def _is_plain_default(value: Any, field: Field) -> bool:
    """The quick test, which settles most fields."""
    if value is None:
        return field.default is None
    return value is field.default or (type(value) is field.factory and value in ([], {}))


def _has_same_fields(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        names = {name for name, value in one.items() if value is not None}
        return names == {name for name, value in other.items() if value is not None} and all(
            _has_same_fields(one[name], other[name]) for name in names
        )
    return not isinstance(one, list) or all(map(_has_same_fields, one, other))
