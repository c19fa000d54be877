"""What an SMB may run: its class's terms, and the claims that it gets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from volumectl import Selector, is_controlled_by
from volumectl.api.views import PersistentVolumeClaim
from volumectl.controllers.smb._access import missing_groups
from volumectl.controllers.smb._contract import problem_with_names
from volumectl.controllers.smb._views import Deployment, Pod
from volumectl.controllers.smb.types import SMB, ServiceType, Share, SMBClass, SMBClassSpec

NAME_LABEL = "volumectl.io/smb"
# Tells an SMB's pods from those of an earlier one of its name.
UID_LABEL = "volumectl.io/smb-uid"


class Problem(NamedTuple):
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class ClaimUse:
    """A claim, the SMBs that name it, and the servers that mount it."""

    claim: PersistentVolumeClaim | None
    smbs: Sequence[SMB] = ()
    deployments: Sequence[Deployment] = ()
    pods: Sequence[Pod] = ()


@dataclass(frozen=True, slots=True)
class Observed:
    smb: SMB
    default_image: str | None
    # None if the class that the SMB names is missing.
    smb_class: SMBClassSpec | None
    namespace_labels: Mapping[str, str]
    claims: Mapping[str, ClaimUse]
    # The classes that name its usersSecret as the join account.
    joining: Sequence[SMBClass] = ()


@dataclass(frozen=True, slots=True)
class Plan:
    """The server to run. It leaves out what the SMB cannot have, so that the rest of an edit still holds."""

    smb: SMB
    smb_class: SMBClassSpec
    image: str
    shares: Sequence[Share]
    service_type: ServiceType
    annotations: Mapping[str, str]
    service_annotations: Mapping[str, str]
    problems: Sequence[Problem]


def plan_for(observed: Observed) -> Plan | Problem:
    """A `Problem` means that no server can be worked out, and a running one is to stay as it is."""
    smb, terms = observed.smb, observed.smb_class
    spec = smb.spec
    if terms is None:
        return Problem("ClassMissing", f"There is no SMBClass {spec.class_name}.")
    if refusal := _class_refusal(smb, terms, observed.namespace_labels):
        return refusal
    if not (image := terms.image or observed.default_image):
        return Problem("NoImage", "No SMBClass gives an image, and the manager has no --smb-image.")
    if clash := problem_with_names(share.name for share in spec.shares):
        return Problem("InvalidShareName", f"{clash}.")
    if misfit := _users_problem(observed, terms):
        return Problem("InvalidUsers", misfit)

    problems, withheld = [], set()
    if not terms.active_directory and (missing := missing_groups(spec)):
        problems.append(Problem("GroupMissing", f"There is no group {_some(missing)} in spec.groups."))
    for name in claim_names(smb):
        use = observed.claims[name]
        if problem := _in_use(smb, name, use) or _unusable(name, use.claim):
            withheld.add(name)
            problems.append(problem)
        elif use.claim and use.claim.status.phase != "Bound":
            # It is mounted all the same, as some claims bind only when a pod asks for them.
            problems.append(Problem("ClaimUnbound", f"The claim {name} is not bound to a volume."))

    forbids = (
        f"The SMBClass {spec.class_name} does not allow" if spec.class_name else "Only a class can allow"
    )
    service_type = spec.service_type if spec.service_type in terms.allowed_service_types else "ClusterIP"
    if service_type != spec.service_type:
        problems.append(Problem("ServiceTypeNotAllowed", f"{forbids} the service type {spec.service_type}."))

    def allowed(asked: Mapping[str, str], keys: Sequence[str], what: str) -> dict[str, str]:
        if refused := sorted(asked.keys() - keys):
            problems.append(Problem("AnnotationNotAllowed", f"{forbids} the {what} {_some(refused)}."))
        return {key: value for key, value in asked.items() if key in keys}

    return Plan(
        smb=smb,
        smb_class=terms,
        image=image,
        # Sorted, so that a change of order restarts nothing.
        shares=sorted(
            (each for each in spec.shares if each.claim_name not in withheld), key=lambda s: s.name
        ),
        service_type=service_type,
        annotations=allowed(spec.annotations, terms.allowed_annotations, "annotation"),
        service_annotations=terms.service_annotations
        | allowed(spec.service_annotations, terms.allowed_service_annotations, "Service annotation"),
        problems=problems,
    )


def _users_problem(observed: Observed, terms: SMBClassSpec) -> str:
    spec = observed.smb.spec
    if terms.active_directory:
        has_own = spec.users_secret or spec.groups or spec.logins
        return (
            "Its class admits a domain's users: leave out usersSecret, groups and logins." if has_own else ""
        )
    if not spec.users_secret:
        return "It needs a usersSecret, as its class has no activeDirectory."
    for each_class in observed.joining:
        if not _class_refusal(observed.smb, each_class.spec, observed.namespace_labels):
            whose = f"the join account of the SMBClass {each_class.metadata.name}"
            return f"The Secret {spec.users_secret} is {whose}, and cannot be a usersSecret."
    meant: dict[str, str] = {}
    for each in spec.logins:
        if meant.setdefault(each.email.lower(), each.user) != each.user:
            return f"The address {each.email} is given to two users, as its case is ignored."
    return ""


def _some(names: Sequence[str]) -> str:
    return ", ".join(repr(each[:317]) for each in names[:10])


def claim_names(smb: SMB) -> list[str]:
    return sorted({share.claim_name for share in smb.spec.shares})


def lost_to_older(smb: SMB, name: str, use: ClaimUse) -> Problem | None:
    """Whether the claim belongs to another SMB. It does even while that one cannot run."""

    def rank(each: SMB) -> tuple[object, ...]:
        # Timestamps have whole seconds. Within one, the SMB that has the claim keeps it.
        return each.metadata.creation_timestamp, not _mounts(each, use.deployments), each.metadata.name

    first = min([smb, *(each for each in use.smbs if not each.metadata.deletion_timestamp)], key=rank)
    if first.key == smb.key:
        return None
    return Problem("ClaimInUse", f"The claim {name} belongs to the older SMB {first.metadata.name}.")


def _in_use(smb: SMB, name: str, use: ClaimUse) -> Problem | None:
    if lost := lost_to_older(smb, name, use):
        return lost
    if _mounts(smb, use.deployments):
        return None
    others = [f"pod {pod.metadata.name}" for pod in use.pods if pod.live and not is_pod_of(smb, pod)]
    others += [f"Deployment {each.metadata.name}" for each in use.deployments]
    if others:
        return Problem("ClaimInUse", f"The claim {name} is still served by the {max(others)}.")
    return None


def is_pod_of(smb: SMB, pod: Pod) -> bool:
    return pod.metadata.labels.get(UID_LABEL) == smb.metadata.uid


def _mounts(smb: SMB, deployments: Iterable[Deployment]) -> bool:
    return any(is_controlled_by(each, smb) for each in deployments)


def _unusable(name: str, claim: PersistentVolumeClaim | None) -> Problem | None:
    if claim is None:
        return Problem("ClaimMissing", f"There is no claim {name}.")
    if claim.spec.volume_mode == "Block":
        return Problem("ClaimIsBlock", f"The claim {name} is a raw block device, with no files to share.")
    return None


def _class_refusal(smb: SMB, terms: SMBClassSpec, labels: Mapping[str, str]) -> Problem | None:
    if terms.namespace_selector is None:
        return None
    subject = f"The namespaceSelector of the SMBClass {smb.spec.class_name}"
    try:
        if Selector(terms.namespace_selector).matches(labels):
            return None
    except ValueError as error:
        return Problem("ClassNotAllowed", f"{subject} is malformed: {error}.")
    return Problem("ClassNotAllowed", f"{subject} does not match this namespace.")
