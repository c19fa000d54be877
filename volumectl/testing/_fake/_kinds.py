"""The kinds that the fake serves: the built-in ones by their official models, and others by their CRDs."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from volumectl.api.internal import Resource, Schema, describe_official, official_schema
from volumectl.testing._fake._status import unsupported

_COUNT_GENERATIONS = (
    "CronJob DaemonSet Deployment EndpointSlice Ingress IngressClass Job MutatingWebhookConfiguration "
    "NetworkPolicy Pod PodDisruptionBudget PodTemplate ReplicaSet ReplicationController StatefulSet "
    "ValidatingWebhookConfiguration"
)
_SELECTABLE = {
    "CertificateSigningRequest": "spec.signerName",
    "Event": "involvedObject.apiVersion involvedObject.fieldPath involvedObject.kind involvedObject.name "
    "involvedObject.namespace involvedObject.resourceVersion involvedObject.uid "
    "reason reportingComponent type",
    "Namespace": "status.phase",
    "Node": "spec.unschedulable",
    "Pod": "spec.hostNetwork spec.nodeName spec.restartPolicy spec.schedulerName spec.serviceAccountName "
    "status.nominatedNodeName status.phase status.podIP",
    "ReplicaSet": "status.replicas",
    "ReplicationController": "status.replicas",
    "Secret": "type",
    "Service": "spec.clusterIP spec.type",
}


@dataclass(frozen=True, slots=True)
class Kind:
    resource: Resource
    schema: Schema
    has_status: bool
    has_generation: bool
    # The fields that a selector may name, besides the name and the namespace.
    selectable: tuple[str, ...]
    ignores_rules: bool = False


class Kinds:
    def __init__(self) -> None:
        self._custom: dict[Resource, Kind] = {}

    def is_installed(self, crd: Mapping[str, Any]) -> bool:
        return any(str(each) == crd["metadata"]["name"] for each in self._custom)

    def install(self, crd: Mapping[str, Any], ignores_rules: bool) -> None:
        spec = crd["spec"]
        if len(spec["versions"]) != 1:
            raise unsupported(
                f"convert between the versions of {crd['metadata']['name']}", "install one of them"
            )
        [version], names = spec["versions"], spec["names"]
        api_version = f"{spec['group']}/{version['name']}"
        resource = Resource(api_version, names["kind"], names["plural"], spec["scope"] == "Namespaced")
        schema = version["schema"]["openAPIV3Schema"]
        text = {"type": "string"}
        fixed = {"apiVersion": text, "kind": text, "metadata": _schema_of("V1ObjectMeta")}
        self._custom[resource] = Kind(
            resource,
            {**schema, "properties": schema.get("properties", {}) | fixed},
            has_status="status" in version.get("subresources", ()),
            has_generation=True,
            selectable=tuple(each["jsonPath"][1:] for each in version.get("selectableFields", ())),
            ignores_rules=ignores_rules,
        )

    def served_in(self, api_version: str) -> list[Resource]:
        return [each for each in (*self._custom, *_official_names()) if each.api_version == api_version]

    def __getitem__(self, resource: Resource) -> Kind:
        return self._custom.get(resource) or _built_in(resource)


@functools.cache
def _built_in(resource: Resource) -> Kind:
    schema = _schema_of(_official_names()[resource])
    return Kind(
        resource,
        schema,
        has_status="status" in schema["properties"],
        has_generation=resource.kind in _COUNT_GENERATIONS.split(),
        selectable=tuple(_SELECTABLE.get(resource.kind, "").split()),
    )


@functools.cache
def _official_names() -> dict[Resource, str]:
    from kubernetes import client

    return {resource: name for name in client.__all__ if (resource := describe_official(name))}


@functools.cache
def _schema_of(model: str) -> Schema:
    from kubernetes import client

    return official_schema(getattr(client, model))
