"""What the node collector reads, and its look-ups."""

from dataclasses import dataclass
from typing import Self

from volumectl import Index, Informer, Key, Manager, Object, OwnerReference, controller_of
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim, Pod
from volumectl.controllers.node_collector._views import Job, ReplicaSet, VolumeAttachment
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime


@dataclass(frozen=True, slots=True, kw_only=True)
class Caches:
    claims: Informer[PersistentVolumeClaim]
    runtimes: Informer[Runtime]
    volumes: Informer[PersistentVolume]
    pods: Informer[Pod]
    pods_by_claim: Index[Pod, Key]
    pods_by_owner: Index[Pod, str]
    attachments: Informer[VolumeAttachment]
    attachments_by_volume: Index[VolumeAttachment, str]
    # The owners of pods that are followed one step up, by API version and kind.
    followed: dict[tuple[str, str], Informer[Object]]

    @classmethod
    def of(cls, manager: Manager) -> Self:
        pods, attachments = manager.informer(Pod), manager.informer(VolumeAttachment)
        return cls(
            claims=manager.informer(PersistentVolumeClaim),
            runtimes=manager.informer(Runtime),
            volumes=manager.informer(PersistentVolume),
            pods=pods,
            pods_by_claim=pods.index(Pod.claim_keys),
            pods_by_owner=pods.index(_owner_if_it_has_claims),
            attachments=attachments,
            attachments_by_volume=attachments.index(lambda each: [each.spec.source.persistent_volume_name]),
            followed={
                ("apps/v1", "ReplicaSet"): manager.informer(ReplicaSet, metadata_only=True),
                ("batch/v1", "Job"): manager.informer(Job, metadata_only=True),
            },
        )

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
