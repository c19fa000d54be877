"""The ConfigMap, Service and Deployment of a plan.

Each spec is written as the API server returns it, defaults included, and as earlier releases wrote it:
any difference would restart every server at an upgrade.
"""

from typing import Any

import msgspec

from volumectl import Model, ObjectMeta
from volumectl.controllers.smb import _contract
from volumectl.controllers.smb._access import config_of
from volumectl.controllers.smb._plan import NAME_LABEL, UID_LABEL, Plan
from volumectl.controllers.smb._views import ConfigMap, Deployment, Json, Server, Service
from volumectl.controllers.smb.types import SMB, ActiveDirectory

# smbd listens on 445, and becomes the owner of each share. Without more, modes bind it like any user.
CAPABILITIES = ("NET_BIND_SERVICE", "SETGID", "SETUID")
# Every node that can run the server has one value of this label, so as a topology it spans the cluster.
_OS_LABEL = "kubernetes.io/os"
# Edits by hand that stay. To undo `kubectl rollout restart` would restart the server a second time.
_RESTARTED = "kubectl.kubernetes.io/restartedAt"
_DUAL_STACK = ("clusterIPs", "ipFamilies", "ipFamilyPolicy")
# The class cannot change once it is set, and to drop the others would open or move the share.
_BALANCER_SETTINGS = ("loadBalancerClass", "loadBalancerIP", "loadBalancerSourceRanges")


def children(plan: Plan, server: Server) -> tuple[ConfigMap, Service, Deployment]:
    config = config_of(plan.smb, plan.shares, plan.smb_class.active_directory)
    name, namespace = plan.smb.metadata.name, plan.smb.metadata.namespace
    metadata = ObjectMeta(namespace=namespace, name=name, labels=_labels(plan.smb))
    noted = ObjectMeta(
        namespace=namespace, name=name, labels=metadata.labels, annotations={**plan.service_annotations}
    )
    return (
        ConfigMap(metadata=metadata, data={_contract.CONFIG_FILE: config}),
        Service(
            metadata=noted if plan.service_annotations else metadata,
            spec=_service(plan, server.service.spec if server.service else {}),
        ),
        Deployment(metadata=metadata, spec=_deployment(plan, config, server.deployment)),
    )


def _selector(smb: SMB) -> dict[str, str]:
    return {NAME_LABEL: smb.metadata.name, UID_LABEL: smb.metadata.uid}


def _labels(smb: SMB) -> dict[str, str]:
    return {**_selector(smb), "app.kubernetes.io/managed-by": "volumectl"}


def _service(plan: Plan, live: Json) -> Json:
    kept = [*_BALANCER_SETTINGS] if plan.service_type == "LoadBalancer" else []
    kept += _DUAL_STACK if live.get("ipFamilyPolicy") != "SingleStack" else ()
    traffic = plan.smb_class.external_traffic_policy or "Cluster"
    port = {"name": "smb", "protocol": "TCP", "port": _contract.PORT, "targetPort": _contract.PORT}
    if plan.service_type != "ClusterIP":
        port["nodePort"] = next(
            (p.get("nodePort") for p in live.get("ports", ()) if p.get("name") == "smb"), None
        )
    return {
        **{name: live[name] for name in kept if name in live},
        "type": plan.service_type,
        "selector": _selector(plan.smb),
        "ports": [port],
        "sessionAffinity": "None",
        "internalTrafficPolicy": "Cluster",
        **({"externalTrafficPolicy": traffic} if plan.service_type != "ClusterIP" else {}),
        # Trouble with the domain makes the pod unready, and must not cut off those who are logged in.
        **({"publishNotReadyAddresses": True} if plan.smb_class.active_directory else {}),
        **({"allocateLoadBalancerNodePorts": True} if plan.service_type == "LoadBalancer" else {}),
    }


def _deployment(plan: Plan, config: str, live: Deployment | None) -> Json:
    notes = live.spec["template"]["metadata"].get("annotations", {}) if live else {}
    restart = {_RESTARTED: notes[_RESTARTED]} if _RESTARTED in notes else {}
    claims = sorted({share.claim_name for share in plan.shares})
    labels = _labels(plan.smb) | {_claim_label(claim): "true" for claim in claims}
    terms = plan.smb_class
    pod = {
        "containers": [_container(plan, config)],
        "volumes": [*_own_volumes(plan), *(_claim_volume(plan, claim) for claim in claims)],
        "nodeSelector": {**terms.node_selector, _OS_LABEL: "linux"},
        "affinity": _affinity(plan, claims),
        "tolerations": _json(terms.tolerations) or None,
        "imagePullSecrets": [{"name": each} for each in terms.image_pull_secrets] or None,
        "hostNetwork": terms.host_network or None,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        # No fsGroup: kubelet would change the group and mode of every file.
        "securityContext": {"runAsUser": 0, "runAsGroup": 0, "seccompProfile": {"type": "RuntimeDefault"}},
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
    }
    if terms.active_directory:
        pod |= _in_domain(_container(plan, config), terms.active_directory)
    return {
        "replicas": 1 if plan.shares else 0,
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": _selector(plan.smb)},
        "template": {
            "metadata": {"labels": labels, "annotations": {**restart, **plan.annotations} or None},
            "spec": pod,
        },
        "revisionHistoryLimit": 2,
        "progressDeadlineSeconds": 600,
    }


def _affinity(plan: Plan, claims: list[str]) -> Json | None:
    """The class's, and a term that has the scheduler wait until no other server's pod has the claim.

    That holds for a pod that is ending, and while no manager runs.
    """
    affinity = _json(plan.smb_class.affinity) or {}
    for claim in claims:
        repelled = affinity.setdefault("podAntiAffinity", {})
        repelled.setdefault("requiredDuringSchedulingIgnoredDuringExecution", []).append(
            {"labelSelector": {"matchLabels": {_claim_label(claim): "true"}}, "topologyKey": _OS_LABEL}
        )
    return affinity or None


def _container(plan: Plan, config: str) -> Json:
    terms, resources = plan.smb_class, plan.smb.spec.resources
    port = {"name": "smb", "protocol": "TCP", "containerPort": _contract.PORT}
    environment = {_contract.DIGEST_VARIABLE: _contract.digest(config), "TZ": terms.time_zone}
    mounts: list[Json] = [
        _read_only("config", _contract.CONFIG_DIRECTORY),
        *([] if terms.active_directory else [_read_only("users", _contract.USERS_DIRECTORY)]),
        {"name": "state", "mountPath": _contract.STATE_DIRECTORY},
    ]
    # Kubelet resolves each subPath, and refuses one that a link leads out of the volume.
    mounts += [
        {
            "name": _volume_name(share.claim_name),
            "mountPath": f"{_contract.SHARES_DIRECTORY}/{number}",
            "subPath": share.sub_path or None,
            "readOnly": share.read_only or None,
        }
        for number, share in enumerate(plan.shares)
    ]
    return {
        "name": "smb",
        "image": plan.image,
        "imagePullPolicy": _default_pull_policy(plan.image),
        "env": [{"name": name, "value": value} for name, value in environment.items() if value],
        "ports": [port | {"hostPort": _contract.PORT} if terms.host_network else port],
        "resources": _json(terms.resources if resources is None else resources) or {},
        "volumeMounts": mounts,
        "startupProbe": _probe(period=1, failures=600),
        "readinessProbe": _probe(period=10, failures=3),
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"], "add": list(CAPABILITIES)},
            "readOnlyRootFilesystem": True,
        },
        "terminationMessagePath": _contract.TERMINATION_LOG,
        "terminationMessagePolicy": "File",
    }


def _in_domain(server: Json, directory: ActiveDirectory) -> Json:
    """The manager learns of the domain only from how these two helpers end."""
    own = [each for each in server["volumeMounts"] if each["name"] in ("config", "state")]
    helper = {
        name: server[name] for name in ("image", "imagePullPolicy", "env", "resources", "securityContext")
    }
    helper |= {"volumeMounts": own, "terminationMessagePolicy": "FallbackToLogsOnError"}
    account = _read_only("join", _contract.JOIN_DIRECTORY)
    is_well = ["test", "-e", f"{_contract.STATE_DIRECTORY}/{_contract.DOMAIN_IS_WELL}"]
    probe = {"exec": {"command": is_well}, "periodSeconds": 5, "timeoutSeconds": 5}
    return {
        "initContainers": [{**helper, "name": "join", "args": ["join"], "volumeMounts": [*own, account]}],
        "containers": [server, {**helper, "name": "domain", "args": ["monitor"], "readinessProbe": probe}],
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": directory.name_servers, "searches": [directory.realm.lower()]},
    }


def _read_only(name: str, path: str) -> Json:
    return {"name": name, "mountPath": path, "readOnly": True}


def _own_volumes(plan: Plan) -> list[Json]:
    smb, directory = plan.smb, plan.smb_class.active_directory
    name, secret = ("join", directory.join_secret) if directory else ("users", smb.spec.users_secret)
    return [
        {"name": "config", "configMap": {"name": smb.metadata.name, "defaultMode": 0o444}},
        # Optional, so that the server starts and says what is wrong: the manager cannot read Secrets.
        {"name": name, "secret": {"secretName": secret, "optional": True, "defaultMode": 0o400}},
        # In memory, as it holds the passwords' hashes.
        {"name": "state", "emptyDir": {"medium": "Memory"}},
    ]


def _claim_volume(plan: Plan, claim: str) -> Json:
    read_only = all(share.read_only for share in plan.shares if share.claim_name == claim)
    source = {"claimName": claim, "readOnly": read_only or None}
    return {"name": _volume_name(claim), "persistentVolumeClaim": source}


def _volume_name(claim: str) -> str:
    return f"claim-{_contract.digest(claim)[:16]}"


def _claim_label(claim: str) -> str:
    return f"{NAME_LABEL}-{_volume_name(claim)}"


def _probe(period: int, failures: int) -> Json:
    return {
        "tcpSocket": {"port": _contract.PORT},
        "periodSeconds": period,
        "timeoutSeconds": 1,
        "failureThreshold": failures,
        "successThreshold": 1,
    }


def _default_pull_policy(image: str) -> str:
    name, _, digest = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"


def _json(value: Any) -> Any:
    """Unlike `to_json`, it leaves out a default that was written, as the server does in a pod."""
    if not isinstance(value, Model):
        return [_json(each) for each in value] if isinstance(value, list) else value
    return {
        field.encode_name: _json(getattr(value, field.name))
        for field in msgspec.structs.fields(value)
        if getattr(value, field.name)
        != (field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory())
    }
