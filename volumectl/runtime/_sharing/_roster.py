"""The members, as their Leases show them. It does no I/O, and is told the time."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass

import msgspec

from volumectl.runtime._election import LEASE_DURATION, Lease
from volumectl.runtime._sharing._allotment import Allotment, number_of, wins

RECORD = "volumectl.io/share"
# A member that has ended its Lease deletes it next, unless it dies first.
_TIME_TO_DELETE = 2.0


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a member promises, in an annotation of its Lease."""

    # It begins no work on a key that one of these wins, for as long as that one is a member.
    knows: frozenset[int] = frozenset()
    # It begins no work at all.
    leaving: bool = False
    # The keys that it has given up, but on which some work has not ended.
    busy: frozenset[int] = frozenset()
    # How far each of its watches had come, with all that it wrote for the other keys that it gave up.
    marks: Mapping[str, int] | None = None

    @classmethod
    def parse(cls, text: str) -> "Record":
        try:
            return msgspec.json.decode(text, type=cls)
        except (ValueError, RecursionError):
            return cls()  # It promises nothing.

    def text(self) -> str:
        return msgspec.json.encode(self, order="deterministic").decode()


@dataclass(slots=True)
class _Member:
    lease: Lease
    record: Record
    # Clocks differ between machines, so a Lease ages from when we saw it change.
    changed_at: float
    # A deleted Lease is no proof that its holder has stopped, so its term runs out first.
    is_deleted: bool = False


class Roster:
    def __init__(self, on_marks: Callable[[Mapping[str, int]], None]) -> None:
        """`on_marks` hears what each member has written. No marks mean that it could be anything."""
        self._on_marks = on_marks
        self._members: dict[str, _Member] = {}
        self._ended: dict[str, _Member] = {}

    def names(self) -> Set[str]:
        return self._members.keys()

    def saw(self, lease: Lease, now: float, *, deleted: bool, own: bool) -> bool:
        """Whether that was more than a renewal."""
        name, text = lease.metadata.name, lease.metadata.annotations.get(RECORD, "")
        known = self._members.get(name)
        is_same = known is not None and text == known.lease.metadata.annotations.get(RECORD, "")
        record = known.record if known and is_same else Record.parse(text)
        if not is_same and record.marks is not None and not own:
            self._on_marks(record.marks)
        member = _Member(lease, record, now, deleted)
        if lease.spec.holder_identity:
            self._members[name] = member
            return deleted or not is_same or (known is not None and known.is_deleted)
        if name not in self._ended:
            self._end(name, record)
        self._ended[name] = member
        if deleted:
            del self._ended[name]
        return known is not None

    def forget_deleted(self, now: float) -> bool:
        """Those whose term has run out. Whether there were any."""
        over = [name for name, each in self._members.items() if each.is_deleted and _is_over(each, now)]
        for name in over:
            self._end(name, Record())
        return bool(over)

    def dead(self, now: float) -> list[Lease]:
        """The Leases to remove."""
        silent = [each for each in self._members.values() if _is_over(each, now) and not each.is_deleted]
        left = [each for each in self._ended.values() if now >= each.changed_at + _TIME_TO_DELETE]
        return [each.lease for each in (*silent, *left)]

    def allotment(self, name: str, seniors: Set[str]) -> Allotment:
        """Of that member. All but its `seniors` came after it, and so have known of it from their start."""
        member, others = number_of(name), {each: it for each, it in self._members.items() if each != name}
        rivals = {each: number_of(each) for each, it in others.items() if not it.record.leaving}
        # Whoever sees one of these end has seen this member begin.
        present = frozenset(number for each, number in rivals.items() if not others[each].is_deleted)
        unaware = (
            (rivals[each], others[each].record.knows & present)
            for each in rivals.keys() & seniors
            if member not in others[each].record.knows
        )
        busy = {key for each in others.values() for key in each.record.busy}
        awaited = frozenset(key for key in busy if wins(member, key, rivals.values()))
        return Allotment(member, frozenset(rivals.values()), frozenset(unaware), awaited)

    def _end(self, name: str, last: Record) -> None:
        self._members.pop(name, None)
        if last.busy or not last.leaving:
            self._on_marks({})


def _is_over(member: _Member, now: float) -> bool:
    return now >= member.changed_at + LEASE_DURATION
