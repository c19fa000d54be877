"""What the SMB controller reads, and its look-ups."""

from collections.abc import Iterable

from volumectl import Key, Manager, is_controlled_by
from volumectl.api.views import Namespace, PersistentVolumeClaim
from volumectl.controllers.smb._plan import NAME_LABEL, ClaimUse, Observed, claim_names, is_pod_of
from volumectl.controllers.smb._views import ConfigMap, Deployment, Pod, Server, Service
from volumectl.controllers.smb.types import SMB, SMBClass, SMBClassSpec


class Caches:
    def __init__(self, manager: Manager) -> None:
        self.smbs = manager.informer(SMB)
        self.smbs_by_claim = self.smbs.index(claims_of_smb)
        self.smbs_by_class = self.smbs.index(lambda smb: [smb.spec.class_name])
        self.smbs_by_secret = self.smbs.index(lambda smb: [smb.spec.users_secret])
        self.classes = manager.informer(SMBClass)
        self.classes_by_join_secret = self.classes.index(_join_secret_of)
        self.namespaces = manager.informer(Namespace, metadata_only=True)
        self.claims = manager.informer(PersistentVolumeClaim)
        self.configs = manager.informer(ConfigMap, labels=NAME_LABEL)
        self.services = manager.informer(Service, labels=NAME_LABEL)
        self.deployments = manager.informer(Deployment, labels=NAME_LABEL)
        self.deployments_by_claim = self.deployments.index(claims_of_deployment)
        # Unfiltered, so that it shares the node collector's watch.
        self.pods = manager.informer(Pod)
        self.pods_by_claim = self.pods.index(claims_of_pod, labels=NAME_LABEL)
        self.pods_by_smb = self.pods.index(smb_of, labels=NAME_LABEL)

    def observe(self, smb: SMB, namespace: Namespace, default_image: str | None) -> Observed:
        terms: SMBClassSpec | None = SMBClassSpec()
        if smb.spec.class_name:
            found = self.classes.lister.get(Key("", smb.spec.class_name))
            terms = found.spec if found else None
        claims = {key.name: self.use_of(key) for key in claims_of_smb(smb)}
        joining = self.classes_by_join_secret.get(smb.spec.users_secret or "")
        return Observed(smb, default_image, terms, namespace.metadata.labels, claims, joining)

    def use_of(self, claim: Key) -> ClaimUse:
        return ClaimUse(
            self.claims.lister.get(claim),
            self.smbs_by_claim.get(claim),
            self.deployments_by_claim.get(claim),
            self.pods_by_claim.get(claim),
        )

    def server_of(self, smb: SMB) -> Server:
        named = [each.lister.get(smb.key) for each in (self.configs, self.services, self.deployments)]
        pods = [pod for pod in self.pods_by_smb.get(smb.key) if is_pod_of(smb, pod)]
        return Server.of([each for each in named if each and is_controlled_by(each, smb)], pods)

    def wanting(self, claims: Iterable[Key]) -> list[Key]:
        return [key for claim in claims for key in self.smbs_by_claim.keys(claim)]

    def concerned_by(self, smb_class: SMBClass) -> list[Key]:
        by_secret = (key for name in _join_secret_of(smb_class) for key in self.smbs_by_secret.keys(name))
        return [*self.smbs_by_class.keys(smb_class.key.name), *by_secret]

    def rivals_of(self, smb: SMB) -> list[Key]:
        claims = claims_of_smb(smb)
        # A server that was left running can have a claim that its SMB no longer names.
        return [
            *self.wanting(claims),
            *(key for each in claims for key in self.deployments_by_claim.keys(each)),
        ]


def claims_of_smb(smb: SMB) -> list[Key]:
    return [Key(smb.key.namespace, name) for name in claim_names(smb)]


def claims_of_deployment(deployment: Deployment) -> list[Key]:
    return [Key(deployment.key.namespace, name) for name in sorted(deployment.claim_names())]


def claims_of_pod(pod: Pod) -> list[Key]:
    """Only a server's: other pods may use a claim while it is shared."""
    return pod.claim_keys() if NAME_LABEL in pod.metadata.labels else []


def smb_of(pod: Pod) -> list[Key]:
    name = pod.metadata.labels.get(NAME_LABEL)
    return [Key(pod.key.namespace, name)] if name else []


def _join_secret_of(smb_class: SMBClass) -> list[str]:
    return [directory.join_secret] if (directory := smb_class.spec.active_directory) else []
