"""The Deployment that runs a manager."""

from collections.abc import Sequence
from typing import Any

from volumectl.api import Key
from volumectl.client import ConfigError
from volumectl.runtime._plan import Plan
from volumectl.runtime._settings import Address
from volumectl.webhooks.internal import PORT

WEBHOOKS_READY = "/readyz/webhooks"
# For the passes in flight, and then for the webhooks' last calls.
_GRACE = 60


def deployment(plan: Plan, account: Key, image: str, flags: Sequence[str]) -> dict[str, Any]:
    """`flags` are the operator's own. Its addresses are added, as a pod must listen on every interface."""
    settings, webhooks = plan.settings, plan.installation(account.namespace)
    if webhooks and webhooks.namespace != account.namespace:
        raise ConfigError("a Deployment's webhooks are in its own namespace: leave out --webhook-namespace")
    ports = {
        "metrics": _port(settings.metrics_bind_address, 8080),
        "probes": _port(settings.health_probe_bind_address, 8081),
    }
    arguments = [
        *flags,
        f"--metrics-bind-address=:{ports['metrics']}",
        f"--health-probe-bind-address=:{ports['probes']}",
    ]
    if webhooks:
        ports["webhooks"] = _port(settings.webhook_bind_address, PORT)
        arguments.append(f"--webhook-bind-address=:{ports['webhooks']}")
    if len({*ports.values()}) < len(ports):
        raise ConfigError(f"the ports of {', '.join(ports)} must differ")
    if settings.webhook_cert_dir and not str(settings.webhook_cert_dir).startswith("/"):
        raise ConfigError("in a Deployment, --webhook-cert-dir must be an absolute path")
    if settings.leader_elect:
        # The default follows --controllers, so a rollout that changed those would have two leaders.
        arguments.append(f"--leader-election-id={plan.lease_name}")
    container = {
        "name": "manager",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        # Kubelet would expand $(NAME).
        "args": [each.replace("$", "$$") for each in arguments],
        "ports": [{"name": name, "containerPort": port} for name, port in ports.items()],
        "startupProbe": _probe("/healthz", every=1, failures=120),
        "livenessProbe": _probe("/healthz", every=10, failures=6),
        "readinessProbe": _probe(WEBHOOKS_READY if webhooks else "/readyz", every=2, failures=3),
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    labels = {"app.kubernetes.io/name": plan.instance}
    spread = {"topologyKey": "kubernetes.io/hostname", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
    pod = {
        "serviceAccountName": account.name,
        "terminationGracePeriodSeconds": _GRACE,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "topologySpreadConstraints": [{**spread, "labelSelector": {"matchLabels": labels}}],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
    }
    if webhooks and settings.webhook_cert_dir:
        pod["volumes"] = [{"name": "certificate", "secret": {"secretName": webhooks.name}}]
        container["volumeMounts"] = [
            {"name": "certificate", "mountPath": str(settings.webhook_cert_dir), "readOnly": True}
        ]
    # With no election, two replicas would both work, even during a rollout.
    can_overlap = settings.leader_elect or not plan.controllers
    rolling = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": plan.instance, "namespace": account.namespace, "labels": labels},
        "spec": {
            "replicas": 2 if can_overlap else 1,
            "strategy": rolling if can_overlap else {"type": "Recreate"},
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }


def _port(text: str | None, default: int) -> int:
    return ((address := Address.parse(text)) and address.port) or default


def _probe(path: str, *, every: int, failures: int) -> dict[str, Any]:
    times = {"periodSeconds": every, "timeoutSeconds": 5, "failureThreshold": failures}
    return {"httpGet": {"path": path, "port": "probes"}, **times}
