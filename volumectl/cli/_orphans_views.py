"""The fields that tell which StatefulSet a claim is from."""

from typing import Any

from msgspec import field

from volumectl import Key, Model, Object, ObjectMeta
from volumectl.api.views import PersistentVolumeClaim, PodSpec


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


class _Named(Model):
    name: str = ""


class _ClaimTemplate(Model):
    metadata: _Named = field(default_factory=_Named)


class _PodTemplate(Model):
    spec: PodSpec = field(default_factory=PodSpec)


class _Ordinals(Model):
    start: int = 0


class _StatefulSetSpec(Model):
    replicas: int = 1
    ordinals: _Ordinals = field(default_factory=_Ordinals)
    template: _PodTemplate = field(default_factory=_PodTemplate)
    volume_claim_templates: list[_ClaimTemplate] = []


class StatefulSet(Object, api_version="apps/v1"):
    spec: _StatefulSetSpec = field(default_factory=_StatefulSetSpec)

    def wants_replica(self, ordinal: int) -> bool:
        return 0 <= ordinal - self.spec.ordinals.start < self.spec.replicas

    def claim_stems(self) -> list[Key]:
        """The names of its claims, without their ordinals."""
        namespace, name = self.metadata.namespace, self.metadata.name
        return [Key(namespace, f"{each.metadata.name}-{name}") for each in self.spec.volume_claim_templates]

    def mounted_by_name(self) -> list[Key]:
        sources = (each.persistent_volume_claim for each in self.spec.template.spec.volumes)
        return [Key(self.metadata.namespace, each.claim_name) for each in sources if each]
