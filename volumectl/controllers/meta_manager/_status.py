"""Running counts for each policy, and the status that follows from them. No I/O."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from volumectl import DecodeError, Key, find_condition, from_json, with_condition
from volumectl.controllers.meta_manager._plan import Plan
from volumectl.controllers.meta_manager._views import StoredPolicy
from volumectl.controllers.meta_manager.types import PolicyStatus

Kind = Literal["pods", "claims"]


@dataclass(frozen=True, slots=True)
class _Share:
    """What one object adds to the counts of the policies that cover it."""

    policies: tuple[str, ...] = ()
    has_volume: bool = False
    has_conflict: bool = False
    pending: bool = False
    write_failed: bool = False
    altered: bool = False
    source_failed: bool = False

    def counts(self, kind: Kind) -> dict[str, int]:
        return {
            kind: 1,
            "volumes": self.has_volume,
            "conflicts": self.has_conflict or self.altered,
            "altered": self.altered,
            "pending": self.pending,
            "failures": self.write_failed or self.source_failed,
        }


_NOTHING = _Share()


class Tally:
    """A change to one object costs the same however many there are."""

    def __init__(self, on_change: Callable[[str], None]) -> None:
        """`on_change` gets the name of a policy whose counts may have moved."""
        self._on_change = on_change
        self._shares: dict[Kind, dict[Key, _Share]] = {"pods": {}, "claims": {}}
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)

    def counts(self, policy: str) -> Counter[str]:
        return self._counts.get(policy, Counter())

    def keys(self, kind: Kind) -> list[Key]:
        return list(self._shares[kind])

    def note_plan(self, kind: Kind, key: Key, plan: Plan) -> None:
        old = self._shares[kind].get(key, _NOTHING)
        new = _Share(
            policies=tuple(sorted(plan.policies)),
            has_volume=plan.has_volume,
            has_conflict=bool(plan.problems),
            pending=bool(plan.changes),
            write_failed=old.write_failed and bool(plan.changes),
            altered=old.altered and bool(plan.changes),
            source_failed=old.source_failed,
        )
        self._put(kind, key, new)

    def note_write(self, kind: Kind, key: Key, *, failed: bool, altered: bool = False) -> None:
        old = self._shares[kind].get(key, _NOTHING)
        self._put(kind, key, replace(old, pending=failed, write_failed=failed, altered=altered))

    def note_source(self, key: Key, *, failed: bool) -> None:
        self._put("pods", key, replace(self._shares["pods"].get(key, _NOTHING), source_failed=failed))

    def _put(self, kind: Kind, key: Key, new: _Share) -> None:
        old = self._shares[kind].pop(key, _NOTHING)
        if new.policies:
            self._shares[kind][key] = new
        if new == old:
            return
        for policy in old.policies:
            self._counts[policy].subtract(old.counts(kind))
        for policy in new.policies:
            self._counts[policy].update(new.counts(kind))
        for policy in {*old.policies, *new.policies}:
            if not any(self._counts[policy].values()):
                del self._counts[policy]
            self._on_change(policy)


def status_of(policy: StoredPolicy) -> PolicyStatus:
    with contextlib.suppress(DecodeError):
        return from_json(PolicyStatus, policy.status)
    return PolicyStatus()


def wanted_status(policy: StoredPolicy, counts: Mapping[str, int], problem: str | None) -> PolicyStatus:
    conditions, generation = status_of(policy).conditions, policy.metadata.generation
    old = find_condition(conditions, "Ready")
    # Only the backfill makes it unready. Otherwise each new pod would.
    was_ready = old is not None and (old.status, old.observed_generation) == ("True", generation)
    if problem:
        reason, message = "Invalid", f"{problem}. Until that is mended, it sets and removes nothing."
    elif counts["failures"]:
        reason, message = "SyncFailed", "Some pods or claims are being retried. Each has a Warning."
    elif counts["altered"]:
        reason, message = "ValueAltered", "Admission removes or rewrites some values. Warnings name the keys."
    elif counts["pending"] and not was_ready:
        reason, message = "Syncing", "Existing pods, claims and volumes are being labelled."
    else:
        reason, message = "Synced", ""
    return PolicyStatus(
        pods=counts["pods"],
        claims=counts["claims"],
        volumes=counts["volumes"],
        conflicts=counts["conflicts"],
        failures=counts["failures"],
        conditions=with_condition(
            conditions,
            "Ready",
            reason == "Synced",
            reason=reason,
            message=message,
            observed_generation=generation,
        ),
    )
