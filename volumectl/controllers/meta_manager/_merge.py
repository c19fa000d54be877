"""Puts wanted values into one object's metadata, around those of other writers. No I/O."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from volumectl import ObjectMeta
from volumectl.controllers.meta_manager._keys import POD_NAME
from volumectl.controllers.meta_manager._policies import SECTIONS, Section
from volumectl.controllers.meta_manager._record import RECORD, Entry, Record, digest_of, read_record

# The server allows 256 KiB in all. The rest is left to others: a claim that is full cannot even be bound.
MAX_ANNOTATION_BYTES = 240 * 1024
_KEYS_IN_A_MESSAGE = 5


class Slot(NamedTuple):
    """One label or one annotation."""

    section: Section
    key: str

    def __str__(self) -> str:
        return f"the {self.section[:-1]} {self.key}"


class Offer(NamedTuple):
    value: str
    origin: Entry


class Problem(NamedTuple):
    """The text of a Warning. It names no pod, so that it stays one Event, and no value, for secrecy."""

    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Goal:
    offers: Mapping[Slot, Offer]
    is_withdrawn: Callable[[Slot, Entry], bool]
    """Whether a recorded key that is not on offer has to go. Otherwise it stays."""
    claim_uid: str = ""
    records_foreign_keys: bool = False
    """Whether to list the keys on offer that someone else had set, so that they are copied on."""


@dataclass(frozen=True, slots=True)
class Merged:
    metadata: ObjectMeta
    problems: list[Problem] = field(default_factory=list)


def merge(metadata: ObjectMeta, goal: Goal, what: str) -> Merged:
    """`what` names the object in a message, such as "this claim"."""
    record = read_record(metadata)
    if record is None:
        message = (
            f"The annotation {RECORD} on {what} is damaged, or from a later version, so nothing is "
            "written there. Remove it to start afresh."
        )
        return Merged(metadata, [Problem("UnreadableRecord", message)] if goal.offers else [])
    withdrawn = {
        slot
        for slot, entry in entries_of(record).items()
        if slot not in goal.offers and goal.is_withdrawn(slot, entry)
    }
    if not goal.offers and not withdrawn:
        return Merged(metadata)
    merged = _fitting(metadata, record, goal, withdrawn)
    unmet = {slot for slot, offer in goal.offers.items() if value_in(merged, slot) != offer.value}
    foreign = {slot for slot in unmet if _is_foreign(metadata, record, slot)}
    problems = []
    if foreign:
        message = f"Someone else set {listed(foreign)} on {what} to a different value, which is left alone."
        problems.append(Problem("ValueLeftAlone", message))
    if no_room := unmet - foreign:
        limit = MAX_ANNOTATION_BYTES // 1024
        message = f"The annotations of {what} would pass {limit} KiB, so it does not get {listed(no_room)}."
        problems.append(Problem("MetadataTooLarge", message))
    return Merged(merged, problems)


def entries_of(record: Record) -> dict[Slot, Entry]:
    return {Slot(each, key): entry for each in SECTIONS for key, entry in getattr(record, each).items()}


def owned_values(metadata: ObjectMeta) -> dict[Slot, str | None]:
    entries = entries_of(record) if (record := read_record(metadata)) else {}
    return {slot: value for slot, entry in entries.items() if entry.owns(value := value_in(metadata, slot))}


def record_as_stored(stored: ObjectMeta, meant: Mapping[Slot, str | None]) -> str | None:
    """The record under which values that admission rewrote stay ours. None if there are no such values."""
    if (record := read_record(stored)) is None:
        return None
    rewritten = False
    for slot, entry in entries_of(record).items():
        if entry.owns(meant.get(slot)) and (value := value_in(stored, slot)) not in (None, meant[slot]):
            getattr(record, slot.section)[slot.key] = replace(entry, digest=digest_of(value or ""))
            rewritten = True
    return record.text() if rewritten else None


def values_in(metadata: ObjectMeta, section: Section) -> dict[str, str]:
    return metadata.labels if section == "labels" else metadata.annotations


def value_in(metadata: ObjectMeta, slot: Slot) -> str | None:
    return values_in(metadata, slot.section).get(slot.key)


def listed(slots: Iterable[Slot]) -> str:
    names = sorted(map(str, slots))
    more = len(names) - _KEYS_IN_A_MESSAGE
    return ", ".join(names[:_KEYS_IN_A_MESSAGE]) + (f" and {more} more" if more > 0 else "")


def _is_foreign(metadata: ObjectMeta, record: Record, slot: Slot) -> bool:
    value, entry = value_in(metadata, slot), getattr(record, slot.section).get(slot.key)
    return value is not None and not (entry and entry.owns(value))


def _fitting(metadata: ObjectMeta, record: Record, goal: Goal, withdrawn: set[Slot]) -> ObjectMeta:
    """Leave out the largest annotations until the rest fit. If that is not enough, change nothing."""
    room = max(MAX_ANNOTATION_BYTES, _size(metadata.annotations))
    largest_first = sorted(
        (slot for slot in goal.offers if slot.section == "annotations" and slot.key != POD_NAME),
        key=lambda slot: (-len(goal.offers[slot].value.encode()), slot.key),
    )
    count = 0
    while True:
        merged = _applied(metadata, record, goal, withdrawn, left_out=set(largest_first[:count]))
        if _size(merged.annotations) <= room:
            return merged
        if count >= len(largest_first):
            return metadata
        # Growing steps, or thousands of small annotations would take quadratic time.
        count += 1 + count // 4


def _applied(
    metadata: ObjectMeta, record: Record, goal: Goal, withdrawn: set[Slot], left_out: Collection[Slot]
) -> ObjectMeta:
    merged = replace(metadata, labels=dict(metadata.labels), annotations=dict(metadata.annotations))
    after = Record(version=1, claim_uid=goal.claim_uid)
    recorded = entries_of(record)
    for slot in recorded.keys() | goal.offers.keys():
        values, entries = values_in(merged, slot.section), getattr(after, slot.section)
        offer = None if slot in left_out else goal.offers.get(slot)
        if _is_foreign(metadata, record, slot):
            origin = offer.origin if offer else recorded.get(slot)
            if origin and goal.records_foreign_keys and slot not in withdrawn:
                entries[slot.key] = replace(origin, digest="")
        elif offer:
            values[slot.key] = offer.value
            entries[slot.key] = replace(offer.origin, digest=digest_of(offer.value))
        elif slot in withdrawn:
            values.pop(slot.key, None)
        elif slot.key in values:
            entries[slot.key] = recorded[slot]
    if text := after.text():
        merged.annotations[RECORD] = text
    else:
        merged.annotations.pop(RECORD, None)
    return merged


def _size(annotations: Mapping[str, str]) -> int:
    return sum(len(key) + len(value.encode()) for key, value in annotations.items())
