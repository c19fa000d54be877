"""The objects through which the API server finds a manager's webhooks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from yarl import URL

from volumectl.api import Unstructured
from volumectl.api.internal import definition_of, requirements_of
from volumectl.client import ConfigError
from volumectl.client.internal import Body
from volumectl.webhooks._admission import Hook
from volumectl.webhooks._conversion import Converters

PORT = 9443
CONVERSION_PATH = "/convert"
CONFIGURATIONS = {
    "defaulter": Unstructured.of("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    "validator": Unstructured.of("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
}
Definition = Unstructured.of("apiextensions.k8s.io/v1", "CustomResourceDefinition")
Secret = Unstructured.of("v1", "Secret")
_NAMESPACE_NAME = "kubernetes.io/metadata.name"


def host_in(client_config: Body) -> str:
    """The name that the server expects in the certificate."""
    if service := client_config.get("service"):
        return f"{service['name']}.{service['namespace']}.svc"
    return URL(client_config["url"]).raw_host or ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Installation:
    # Of the operator. Its pods have this as the label app.kubernetes.io/name.
    instance: str
    namespace: str
    # In place of the Service, for an operator outside the cluster.
    url: str | None
    watched: Sequence[str]
    hooks: Sequence[Hook]
    converters: Converters

    def __bool__(self) -> bool:
        return bool(self.hooks or self.converters.kinds)

    @property
    def name(self) -> str:
        """That of the Service, the Secret and each configuration."""
        return f"{self.instance}-webhooks"

    @property
    def host(self) -> str:
        return host_in(self._client_config("/"))

    def trusting(self) -> list[tuple[type[Unstructured], str]]:
        """The kind and name of each object that needs our certificate authority."""
        roles = {each.role for each in self.hooks}
        found = [(kind, self.name) for role, kind in CONFIGURATIONS.items() if role in roles]
        return found + [(Definition, name) for name in self.converters.crd_names]

    def manifests(self) -> list[Body]:
        found = [self._service()] if self and not self.url else []
        for role, kind in CONFIGURATIONS.items():
            if webhooks := [self._webhook(each) for each in self.hooks if each.role == role]:
                head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind.__name__}
                found.append({**head, "metadata": {"name": self.name}, "webhooks": webhooks})
        return found

    def with_conversion(self, crd: Body) -> Body:
        self.converters.require_complete(crd)
        if crd["metadata"]["name"] not in self.converters.crd_names:
            return crd
        webhook = {"clientConfig": self._client_config(CONVERSION_PATH), "conversionReviewVersions": ["v1"]}
        return {**crd, "spec": {**crd["spec"], "conversion": {"strategy": "Webhook", "webhook": webhook}}}

    def _service(self) -> Body:
        if len(self.name) > 63 or not self.name[0].isalpha():
            raise ConfigError(
                f"a Service cannot be named {self.name}: that starts with a letter and has at most 63 "
                "characters, so rename the manager"
            )
        return {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": self.name, "namespace": self.namespace},
            "spec": {
                "selector": {"app.kubernetes.io/name": self.instance},
                "ports": [{"name": "webhooks", "port": 443, "targetPort": "webhooks"}],
            },
        }

    def _client_config(self, path: str) -> Body:
        if self.url:
            return {"url": self.url.rstrip("/") + path}
        return {"service": {"namespace": self.namespace, "name": self.name, "path": path}}

    def _webhook(self, hook: Hook) -> Body:
        resource = hook.resource
        rule = {
            "apiGroups": [resource.group],
            "apiVersions": [resource.version],
            "resources": [resource.plural],
        }
        return {
            "name": f"{hook.name}.{self.instance}.{hook.role}",
            "clientConfig": self._client_config(hook.path),
            "rules": [{**rule, "operations": list(hook.operations)}],
            "objectSelector": {"matchExpressions": requirements_of(hook.labels)},
            "namespaceSelector": {"matchExpressions": self._namespaces_for(hook)},
            "failurePolicy": hook.failure_policy,
            "timeoutSeconds": hook.timeout,
            "sideEffects": "NoneOnDryRun",
            "admissionReviewVersions": ["v1"],
        }

    def _namespaces_for(self, hook: Hook) -> list[dict[str, Any]]:
        found = (
            [{"key": _NAMESPACE_NAME, "operator": "In", "values": [*self.watched]}] if self.watched else []
        )
        if hook.namespace_labels is not None:
            return found + requirements_of(hook.namespace_labels)
        # With the operator down, nobody could make the pods that bring it back, or what a network
        # plugin needs for them. Nothing of that sort waits for a kind that the operator itself defines.
        if not definition_of(hook.kind):
            spared = sorted({"kube-system", "kube-node-lease", self.namespace})
            found.append({"key": _NAMESPACE_NAME, "operator": "NotIn", "values": spared})
        return found
