"""The fields that tell which StatefulSet a claim is from."""

from typing import Any

from msgspec import field

from volumectl import Key, Model, ObjectMeta
from volumectl.api.views import PersistentVolumeClaim, PodSpec
from volumectl.controllers.pvc_populator import internal as pvc_populator


class _Writer(Model):
    manager: str = ""
    fields_v1: dict[str, Any] = {}


class _ClaimMeta(ObjectMeta):
    managed_fields: list[_Writer] = []


class Claim(PersistentVolumeClaim):
    metadata: _ClaimMeta = field(default_factory=_ClaimMeta)

    @property
    def is_made_by_kubernetes(self) -> bool:
        """Which makes claims only for StatefulSets and ephemeral volumes. Its binder sets other fields."""
        return any(
            each.manager == "kube-controller-manager" and "f:accessModes" in each.fields_v1.get("f:spec", {})
            for each in self.metadata.managed_fields
        )


class _PodTemplate(Model):
    spec: PodSpec = field(default_factory=PodSpec)


class _StatefulSetSpec(pvc_populator.StatefulSetSpec):
    template: _PodTemplate = field(default_factory=_PodTemplate)


class StatefulSet(pvc_populator.StatefulSet):
    spec: _StatefulSetSpec = field(default_factory=_StatefulSetSpec)

    def mounted_by_name(self) -> list[Key]:
        sources = (each.persistent_volume_claim for each in self.spec.template.spec.volumes)
        return [Key(self.metadata.namespace, each.claim_name) for each in sources if each]
