"""What the node collector reads, and its look-ups."""

from volumectl import Informer, Key, Manager, Object, OwnerReference, controller_of
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim, Pod
from volumectl.controllers.node_collector._views import Job, ReplicaSet, VolumeAttachment
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime


class Caches:
    def __init__(self, manager: Manager) -> None:
        self.claims = manager.informer(PersistentVolumeClaim)
        self.runtimes = manager.informer(Runtime)
        self.volumes = manager.informer(PersistentVolume)
        self.pods = manager.informer(Pod)
        self.pods_by_claim = self.pods.index(Pod.claim_keys)
        self.pods_by_owner = self.pods.index(_owner_if_it_has_claims)
        self.attachments = manager.informer(VolumeAttachment)
        self.attachments_by_volume = self.attachments.index(
            lambda it: [it.spec.source.persistent_volume_name]
        )
        # The owners of pods that are followed one step up, by API version and kind.
        self.followed: dict[tuple[str, str], Informer[Object]] = {
            ("apps/v1", "ReplicaSet"): manager.informer(ReplicaSet, metadata_only=True),
            ("batch/v1", "Job"): manager.informer(Job, metadata_only=True),
        }

    def volume_of(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        volume = self.volumes.lister.get(Key("", claim.spec.volume_name))
        # A claim can name a volume that is another's.
        return volume if volume and volume.belongs_to(claim) else None

    def parent_of(self, namespace: str, owner: OwnerReference) -> OwnerReference | None:
        owners = self.followed.get((owner.api_version, owner.kind))
        found = owners.lister.get(Key(namespace, owner.name)) if owners else None
        return controller_of(found) if found and found.metadata.uid == owner.uid else None

    def claims_under(self, owner: Object) -> list[Key]:
        return [key for pod in self.pods_by_owner.get(owner.metadata.uid) for key in pod.claim_keys()]

    def claims_on(self, volume_name: str) -> list[Key]:
        volume = self.volumes.lister.get(Key("", volume_name))
        return volume.claim_keys() if volume else []


def _owner_if_it_has_claims(pod: Pod) -> list[str]:
    return [owner.uid] if (owner := controller_of(pod)) and pod.claims() else []
