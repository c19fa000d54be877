"""Gauges for each object of a cache, served without stalling the loop or holding the whole answer.

prometheus_client builds every sample and then the whole text in one go, which takes seconds and tens of
megabytes for 10,000 objects. Here an object is described at the first scrape after it changed, and its
samples are kept as one short string. A scrape takes its keys from the cache, so no series outlives its
object, and comes in slices, between which the loop runs.
"""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from volumectl.api import DecodeError, Key
from volumectl.informers import Event, Informer, Registration
from volumectl.runtime._watch import Source, own_key, passes

logger = logging.getLogger("volumectl.controller")

Describe = Callable[[Any], Iterable[tuple[str, Mapping[str, str], float | None]]]

# Each is a few milliseconds of work.
_DESCRIBED_AT_ONCE, _WRITTEN_AT_ONCE = 25, 1000
_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
# A row is the labels that name the object, and then a part for each gauge, with the rest of each line.
_BETWEEN_PARTS = "\0"
_IN_HELP = str.maketrans({"\\": r"\\", "\n": r"\n"})
_IN_LABELS = _IN_HELP | str.maketrans({'"': r"\"", _BETWEEN_PARTS: "?"})


class Gauges:
    def __init__(
        self,
        informer: Informer[Any],
        meanings: Mapping[str, str],
        describe: Describe,
        watches: Sequence[Source],
    ) -> None:
        for name in meanings:
            _require_name(name)
        self.meanings, self.sources = dict(meanings), [Source(informer, own_key), *watches]
        self._lister, self._describe = informer.lister, describe
        # As kube-state-metrics names it.
        self._label = informer.internal.cache.collection.resource.kind.lower()
        self._rows: dict[Key, str] = {}
        self._registrations: list[Registration] = []

    def start(self) -> None:
        for source in self.sources:
            forget = partial(self._forget, source)
            self._registrations.append(
                source.informer.add_event_handler(on_add=forget, on_update=forget, on_delete=forget)
            )

    def stop(self) -> None:
        while self._registrations:
            self._registrations.pop().remove()

    def slices(self, holds: Callable[[Key], bool]) -> Iterator[str]:
        """The text for the keys that this replica `holds`. A slice can be empty."""
        if not self._registrations:
            return
        rows, described = list[str](), 0
        for seen, key in enumerate(filter(holds, self._lister.list_keys()), 1):
            described += key not in self._rows
            if row := self._row(key):
                rows.append(row)
            # On a busy loop each slice waits its turn, so rows that are at hand must not make many.
            if described == _DESCRIBED_AT_ONCE or seen % _WRITTEN_AT_ONCE == 0:
                described = 0
                yield ""
        for place, (name, meaning) in enumerate(self.meanings.items(), 1):
            yield f"# HELP {name} {meaning.translate(_IN_HELP)}\n# TYPE {name} gauge\n"
            for start in range(0, len(rows), _WRITTEN_AT_ONCE):
                parted = (row.split(_BETWEEN_PARTS) for row in rows[start : start + _WRITTEN_AT_ONCE])
                yield "".join(
                    f"{name}{{{parts[0]}{rest}\n"
                    for parts in parted
                    for rest in parts[place].split("\n")
                    if rest
                )

    def _forget(self, source: Source, event: Event[Any]) -> None:
        if self._rows and all(passes(each, event) for each in (source.concerns, source.predicate) if each):
            for key in source.keys_of(event):
                self._rows.pop(key, None)

    def _row(self, key: Key) -> str:
        if key not in self._rows:
            try:
                if (obj := self._lister.get(key)) is None:
                    return ""
                self._rows[key] = self._new_row(key, obj)
            except DecodeError:
                self._rows[key] = ""  # The informer has logged it.
            except Exception:
                logger.exception("cannot give the gauges of %s", key)
                self._rows[key] = ""
        return self._rows[key]

    def _new_row(self, key: Key, obj: object) -> str:
        own = ({"namespace": key.namespace} if key.namespace else {}) | {self._label: key.name}
        # Prometheus refuses a series that comes twice.
        samples: dict[str, dict[str, float]] = {name: {} for name in self.meanings}
        for name, labels, value in self._describe(obj):
            if taken := own.keys() & labels.keys():
                raise ValueError(f"the label {min(taken)} names the object already")
            if value is not None:
                samples[name][_labels(labels)] = float(value)
        parts = ["\n".join(f"{labels}}} {value}" for labels, value in it.items()) for it in samples.values()]
        return _BETWEEN_PARTS.join([_labels(own)[1:], *parts]) if any(parts) else ""


def _labels(labels: Mapping[str, str]) -> str:
    return "".join(
        f',{_require_name(name)}="{value.translate(_IN_LABELS)}"' for name, value in sorted(labels.items())
    )


def _require_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(
            f"{name!r} is not a name for a metric or a label: use letters, digits and underscores"
        )
    return name
