"""From what is observed to the metadata that a pod, a claim and a volume should have. No I/O."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from volumectl import Object, ObjectMeta, is_controlled_by
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim, Pod
from volumectl.controllers.meta_manager._keys import CLAIM_NAMESPACE, POD_NAME, is_reserved
from volumectl.controllers.meta_manager._merge import (
    Goal,
    Offer,
    Problem,
    Slot,
    entries_of,
    listed,
    merge,
    value_in,
    values_in,
)
from volumectl.controllers.meta_manager._policies import SECTIONS, Policy, PolicySet, seniority
from volumectl.controllers.meta_manager._record import RECORD, SOURCE, Entry, own_labels, read_record
from volumectl.controllers.meta_manager._sync import Change

_POD_NAME, _CLAIM_NAMESPACE = Slot("annotations", POD_NAME), Slot("labels", CLAIM_NAMESPACE)
_OUR_SLOTS = (_POD_NAME, _CLAIM_NAMESPACE)


@dataclass(frozen=True, slots=True)
class Scope:
    """The policies, as they concern one namespace."""

    policies: PolicySet
    namespace_labels: Mapping[str, str] | None

    def selecting(self, pod: Pod) -> list[Policy]:
        """Oldest first. A pod that has finished is as good as gone."""
        labels = own_labels(pod.metadata)
        return [
            policy
            for policy in self.policies.valid.values()
            if pod.live
            and policy.pod_selector.matches(labels)
            and policy.covers_namespace(self.namespace_labels)
        ]


@dataclass(frozen=True, slots=True)
class Plan:
    policies: Collection[str] = ()
    """Those that cover the object now."""
    changes: Collection[Change] = ()
    problems: Collection[Problem] = ()
    has_volume: bool = False


@dataclass(frozen=True, slots=True)
class User:
    """What one selected pod gives to one of its claims."""

    pod: Pod
    policies: Collection[str]
    offers: Mapping[Slot, Offer]
    silent: Collection[str]
    """Those who might stamp this pod, but whose wishes are unknown."""


def plan_pod(scope: Scope, pod: Pod, answer: Mapping[str, str] | None) -> Plan:
    """`answer` is the label source's, and None while it has given none."""
    policies = scope.selecting(pod)
    metadata, problems = _stamped(scope, pod, policies, answer)
    return Plan([each.name for each in policies], _changes(pod, metadata), problems)


def user_of(scope: Scope, claim: Object, pod: Pod, answer: Mapping[str, str] | None) -> User | None:
    """None if no policy links this pod to the claim."""
    names = [
        volume.name
        for volume, key in pod.claims()
        if key == claim.key and (volume.persistent_volume_claim or is_controlled_by(claim, pod))
    ]
    selecting = scope.selecting(pod)
    policies = [each for each in selecting if any(map(each.covers_volume, names))]
    if not policies:
        return None
    # As the pod will be. Otherwise a new pod's claim would lose the stamps until the pod has them.
    metadata, _ = _stamped(scope, pod, selecting, answer)
    stamps = record.labels if (record := read_record(metadata)) else {}
    origin = Entry(policies=_sorted(each.name for each in policies), pod=pod.metadata.name)
    offers = {_POD_NAME: Offer(pod.metadata.name, origin)}
    for section in SECTIONS:
        for key, value in values_in(metadata, section).items():
            if listing := _sorted(each.name for each in policies if key in each.keys[section]):
                stamp = stamps.get(key) if section == "labels" else None
                stamped_by = stamp.policies if stamp else ()
                offers[Slot(section, key)] = Offer(
                    value, replace(origin, policies=listing, stamped_by=stamped_by)
                )
    silent = {*scope.policies.broken, *([SOURCE] if answer is None else [])}
    return User(pod, origin.policies, offers, silent)


def plan_claim(
    scope: Scope, claim: PersistentVolumeClaim, users: Iterable[User], volume: PersistentVolume | None
) -> Plan:
    ranked = sorted(users, key=lambda user: seniority(user.pod))
    offers, disputed = _settled(user.offers for user in ranked)
    # Sharing a claim is no disagreement.
    disputed.discard(_POD_NAME)
    withdrawals = _Withdrawals(scope.policies, ranked, offers)
    offers = _with_broken_policies(scope, claim.metadata, offers)
    on_claim = merge(claim.metadata, Goal(offers, withdrawals.has, records_foreign_keys=True), "this claim")
    changes, problems = _changes(claim, on_claim.metadata), list(on_claim.problems)
    if disputed:
        message = f"The pods of this claim disagree on {listed(disputed)}. The oldest pod's value is used."
        problems.append(Problem("PodsDisagree", message))
    if volume is None or not volume.belongs_to(claim):
        return Plan(withdrawals.speaking, changes, problems)
    goal = Goal(_passed_on(scope, on_claim.metadata), withdrawals.has, claim.metadata.uid)
    on_volume = merge(_without_former_claim(volume), goal, "this claim's volume")
    changes += _changes(volume, on_volume.metadata)
    return Plan(withdrawals.speaking, changes, problems + on_volume.problems, has_volume=True)


def plan_volume(volume: PersistentVolume) -> list[Change]:
    """A volume that was bound anew loses its former claim's values, even if no policy or claim is left."""
    return _changes(volume, _without_former_claim(volume))


def unstamped(pod: Pod) -> Pod:
    """The pod as it would be without us, so that our own writes are no news to the label source."""
    annotations = {key: value for key, value in pod.metadata.annotations.items() if key != RECORD}
    metadata = replace(pod.metadata, labels=own_labels(pod.metadata), annotations=annotations)
    return replace(pod, metadata=metadata)


def _stamped(
    scope: Scope, pod: Pod, policies: list[Policy], answer: Mapping[str, str] | None
) -> tuple[ObjectMeta, list[Problem]]:
    if not policies:
        return pod.metadata, []
    wishes = {each.name: each.pod_labels for each in policies} | ({} if answer is None else {SOURCE: answer})
    offers, disputed = _settled(
        {Slot("labels", key): Offer(value, Entry(policies=(name,))) for key, value in labels.items()}
        for name, labels in wishes.items()
    )

    def is_withdrawn(slot: Slot, entry: Entry) -> bool:
        return _may_go(scope.policies, slot, entry) and any(name in wishes for name in entry.policies)

    offers = _with_broken_policies(scope, pod.metadata, offers)
    merged = merge(pod.metadata, Goal(offers, is_withdrawn), "this pod")
    if not disputed:
        return merged.metadata, merged.problems
    message = (
        f"Policies, or a policy and the label source, disagree on {listed(disputed)} of this pod. "
        "The oldest policy's value is used."
    )
    return merged.metadata, [*merged.problems, Problem("PoliciesDisagree", message)]


def _settled(ranked: Iterable[Mapping[Slot, Offer]]) -> tuple[dict[Slot, Offer], set[Slot]]:
    """The first offer for each key, backed by all who agree with it, and the keys on which some do not."""
    winners: dict[Slot, Offer] = {}
    disputed = set()
    for offers in ranked:
        for slot, offer in offers.items():
            winner = winners.setdefault(slot, offer)
            if offer.value != winner.value:
                disputed.add(slot)
            elif offer.origin.policies != winner.origin.policies:
                winners[slot] = _backed_by(winner, offer.origin.policies)
    return winners, disputed


def _with_broken_policies(scope: Scope, metadata: ObjectMeta, offers: dict[Slot, Offer]) -> dict[Slot, Offer]:
    """A policy that is broken for now keeps its place in the record, and so its say in a removal."""
    if not scope.policies.broken or (record := read_record(metadata)) is None:
        return offers
    return offers | {
        slot: _backed_by(offers[slot], scope.policies.broken.keys() & entry.policies)
        for slot, entry in entries_of(record).items()
        if slot in offers
    }


def _backed_by(offer: Offer, policies: Iterable[str]) -> Offer:
    return Offer(offer.value, replace(offer.origin, policies=_sorted([*offer.origin.policies, *policies])))


class _Withdrawals:
    """A key goes only on evidence: a policy that set it still covers the claim, and no longer gives it."""

    def __init__(self, policies: PolicySet, users: Iterable[User], offers: Collection[Slot]) -> None:
        self._policies, self._offers = policies, offers
        self.speaking: dict[str, dict[str, User]] = defaultdict(dict)
        """For each policy that covers the claim, its pods by name."""
        for user in users:
            for name in user.policies:
                self.speaking[name][user.pod.metadata.name] = user

    def has(self, slot: Slot, entry: Entry) -> bool:
        if slot in self._offers or not _may_go(self._policies, slot, entry):
            return False
        for name in self.speaking.keys() & entry.policies:
            if slot.key not in self._policies.valid[name].keys[slot.section]:
                return True
            # Only the pod that gave a key can take it back: a backup job must not strip a database's claim.
            user = self.speaking[name].get(entry.pod)
            if user and not any(each in user.silent for each in entry.stamped_by):
                return True
        return False


def _may_go(policies: PolicySet, slot: Slot, entry: Entry) -> bool:
    return not is_reserved(slot.key) and policies.broken.keys().isdisjoint(entry.policies)


def _passed_on(scope: Scope, claim: ObjectMeta) -> dict[Slot, Offer]:
    """What a volume gets from its claim, whether the pod is still there or not."""
    offers = {}
    for slot, entry in (entries_of(record) if (record := read_record(claim)) else {}).items():
        # Whoever can edit the claim can edit its record, but has no right to the volume. So ask the policy.
        allowed = any(
            policy.covers_namespace(scope.namespace_labels)
            and (slot == _POD_NAME or slot.key in policy.keys[slot.section])
            for policy in filter(None, map(scope.policies.valid.get, entry.policies))
        )
        if allowed and (value := value_in(claim, slot)) is not None:
            offers[slot] = Offer(value, entry)
    if _POD_NAME in offers:
        offers[_CLAIM_NAMESPACE] = Offer(claim.namespace, offers[_POD_NAME].origin)
    return offers


def _without_former_claim(volume: PersistentVolume) -> ObjectMeta:
    record, claim = read_record(volume.metadata), volume.spec.claim_ref
    # A reference with no UID only reserves the volume.
    if record is None or claim is None or claim.uid in ("", record.claim_uid):
        return volume.metadata
    everything_goes = Goal({}, lambda slot, _: slot in _OUR_SLOTS or not is_reserved(slot.key))
    return merge(volume.metadata, everything_goes, "this volume").metadata


def _changes(obj: Pod | PersistentVolumeClaim | PersistentVolume, wanted: ObjectMeta) -> list[Change]:
    labels = _difference(obj.metadata.labels, wanted.labels)
    annotations = _difference(obj.metadata.annotations, wanted.annotations)
    return [Change(object=obj, labels=labels, annotations=annotations)] if labels or annotations else []


def _difference(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str | None]:
    return {key: new.get(key) for key in sorted(old.keys() | new.keys()) if old.get(key) != new.get(key)}


def _sorted(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(names)))
