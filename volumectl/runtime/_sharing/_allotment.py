"""Which keys a member may have, by rendezvous hashing. Every version must score alike."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from volumectl.api import Key

_64_BITS = 2**64 - 1


def number_of(name: str | Key) -> int:
    """Keys and members go by these."""
    return int.from_bytes(hashlib.blake2b(str(name).encode(errors="replace"), digest_size=8).digest())


def wins(member: int, key: int, rivals: Iterable[int]) -> bool:
    own = _score(member, key)
    return all(_score(each, key) < own for each in rivals)


def _score(member: int, key: int) -> int:
    """Each step can be undone, so two members never tie."""
    mixed = (member ^ key) * 0x9E3779B97F4A7C15 & _64_BITS
    return (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 & _64_BITS


class Allotment(NamedTuple):
    member: int
    rivals: frozenset[int]
    # The rivals that may not know of this member yet, each with those that it has made room for.
    unaware: frozenset[tuple[int, frozenset[int]]]
    # The keys that have come to this member, but on which their former owners are still at work.
    awaited: frozenset[int]

    def has(self, key: int) -> bool:
        return (
            wins(self.member, key, self.rivals)
            and key not in self.awaited
            and not any(wins(rival, key, known) for rival, known in self.unaware)
        )

    def is_within(self, other: "Allotment") -> bool:
        """If so, it has no key that `other` lacks."""
        return (
            self.member == other.member
            and self.rivals >= other.rivals
            and self.unaware >= other.unaware
            and self.awaited >= other.awaited
        )
