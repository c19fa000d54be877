"""From records to Python source.

A CRD is a stranger's text, and the result will be imported. So that text reaches the source in only two
ways: as a name from `_names`, or inside a string, through `_escaped`. None of it goes into a comment.
"""

import re
import textwrap
from collections.abc import Sequence

from volumectl.cli._generate._names import camel, class_names, field_names
from volumectl.cli._generate._shapes import Body, Empty, Field, Kind, Record

_HEADER = '''\
"""Made by `volumectl generate`. To change it, run that again."""

# Descriptions stay as written, projects sort imports their own way, and a model
# copies its empty defaults.
# ruff: noqa: E501, I001, RUF001, RUF002, RUF012, RUF100
# fmt: off
'''
_INDENT = "    "
_CODE_WIDTH = 88
_TEXT_WIDTH = 100


def module_source(kinds: Sequence[Kind], records: Sequence[Record]) -> str:
    module = _Module(class_names(kinds, records))
    classes = [*map(module.record, records), *map(module.kind, kinds)]
    return "\n\n\n".join([f"{_HEADER}\n{module.imports()}", *classes]) + "\n"


class _Module:
    """Writes classes, and notes which imports they need."""

    def __init__(self, names: dict[Kind | Record, str]) -> None:
        self._names = names
        self._used: set[str] = set()

    def imports(self) -> str:
        sections = {"typing": ["Any"], "msgspec": ["field"], "volumectl": ["Model", "Object"]}
        return "\n".join(
            f"from {module} import {', '.join(used)}" + "\n" * (module == "typing")
            for module, names in sections.items()
            if (used := [name for name in names if name in self._used])
        )

    def record(self, record: Record) -> str:
        self._used.add("Model")
        first, more = min(record.places, key=lambda place: len(place.steps)), len(record.places) - 1
        others = f", and at {more} more place{'s' * (more > 1)}" if more else ""
        text = f"At {first.path} in {first.crd}{others}."
        return self._class(f"class {self._names[record]}(Model):", text, record.body, of_kind=False)

    def kind(self, kind: Kind) -> str:
        self._used.add("Object")
        crd = kind.crd
        keywords: dict[str, str | bool] = {
            "api_version": f"{crd.group}/{kind.version.name}",
            "kind": crd.names.kind,
            "plural": crd.names.plural,
            "namespaced": crd.scope == "Namespaced",
        }
        arguments = ["Object", *(f"{name}={_literal(value)}" for name, value in keywords.items())]
        head = _call(f"class {self._names[kind]}", arguments, indent="") + ":"
        return self._class(head, kind.text or f"An object of {crd.name}.", kind.body, of_kind=True)

    def _class(self, head: str, text: str, body: Body, *, of_kind: bool) -> str:
        if body.undeclared:
            text += f"\n\nKept when read, but with no attribute: {', '.join(map(repr, body.undeclared))}."
        names = field_names((field.wire_name for field in body.fields), of_kind=of_kind)
        lines = [head, _docstring(text), ""]
        for field in body.fields:
            lines.append(self._field(names[field.wire_name], field))
            if field.text:
                lines.append(_docstring(field.text))
        return "\n".join(lines).rstrip()

    def _field(self, name: str, field: Field) -> str:
        if "Any" in field.type.template:
            self._used.add("Any")
        record = self._names[field.type.record] if field.type.record else ""
        start = f"{name}: {field.type.template.format(record)} = "
        if isinstance(field.default, Empty):
            plain = {"list": "[]", "dict": "{}"}.get(field.default.factory)
            arguments = [f"default_factory={field.default.factory.format(record)}"]
        else:
            plain = _literal(field.default)
            arguments = [f"default={plain}"]
        if camel(name) != field.wire_name:
            arguments.append(f"name={_literal(field.wire_name)}")
        elif plain:
            return _INDENT + start + plain
        self._used.add("field")
        return _call(f"{start}field", arguments, indent=_INDENT)


def _call(start: str, arguments: Sequence[str], *, indent: str) -> str:
    if len(line := f"{indent}{start}({', '.join(arguments)})") < _CODE_WIDTH:
        return line
    return "\n".join(
        [f"{indent}{start}(", *(f"{indent}{_INDENT}{each}," for each in arguments), f"{indent})"]
    )


def _literal(value: str | int | float | None) -> str:
    if not isinstance(value, str):
        return repr(value).replace("e+", "e")
    quote = "'" if value.count('"') > value.count("'") else '"'
    return quote + _escaped(value).replace(quote, f"\\{quote}") + quote


def _docstring(text: str) -> str:
    lines = []
    for line in text.replace("\r\n", "\n").expandtabs(4).split("\n"):
        # A quote is safe unless it touches another, and those around the docstring count.
        safe = re.sub(r'^"|"(?="|$)', r'\\"', _escaped(line).rstrip())
        # No escape has a space in it, so none is split.
        lines += textwrap.wrap(safe, _TEXT_WIDTH, break_long_words=False, break_on_hyphens=False) or [""]
    whole = "\n".join(lines) + "\n" * (len(lines) > 1)
    return textwrap.indent(f'"""{whole}"""', _INDENT)


def _escaped(text: str) -> str:
    """Printable text on one line, which a string literal reads as `text` once its quotes are seen to."""
    return "".join(each if each.isprintable() and each != "\\" else repr(each)[1:-1] for each in text)
