"""The fields of a StatefulSet that tell which claims are its own."""

from msgspec import field

from volumectl import Model, Object
from volumectl.api.views import ClaimSpec


class TemplateMeta(Model):
    name: str = ""


class ClaimTemplate(Model):
    metadata: TemplateMeta = field(default_factory=TemplateMeta)
    spec: ClaimSpec = field(default_factory=ClaimSpec)


class Selector(Model):
    match_labels: dict[str, str] = {}


class Ordinals(Model):
    start: int = 0


class StatefulSetSpec(Model):
    replicas: int = 1
    ordinals: Ordinals = field(default_factory=Ordinals)
    selector: Selector = field(default_factory=Selector)
    volume_claim_templates: list[ClaimTemplate] = []


class StatefulSet(Object, api_version="apps/v1"):
    spec: StatefulSetSpec = field(default_factory=StatefulSetSpec)

    def wants_replica(self, ordinal: int) -> bool:
        return 0 <= ordinal - self.spec.ordinals.start < self.spec.replicas

    def pod_name(self, ordinal: int) -> str:
        return f"{self.metadata.name}-{ordinal}"
