"""Seeded pods, claims and volumes. The same number always gives the same object."""

import copy
import functools
import random
import uuid
from typing import Any

Json = dict[str, Any]

SHAPES = 64
NAMESPACES = tuple(f"team-{number}" for number in range(20))
_NODES, _VARIABLES = 250, 200
_SYLLABLES = [first + second for first in "bcdfghjklmnprstvwz" for second in ("a", "e", "i", "o", "u", "er")]


class _Dice(random.Random):
    """Made-up words: a fixed vocabulary would compress better than real names do."""

    def word(self) -> str:
        return "".join(self.choices(_SYLLABLES, k=self.randint(2, 4)))

    def words(self, separator: str, most: int) -> str:
        return separator.join(self.word() for _ in range(self.randint(1, most)))

    def hex(self, digits: int) -> str:
        return f"{self.getrandbits(4 * digits):0{digits}x}"

    def uid(self) -> str:
        return str(uuid.UUID(int=self.getrandbits(128), version=4))

    def time(self) -> str:
        day, hour, minute, second = (self.randint(1, most) for most in (28, 23, 59, 59))
        return f"2025-03-{day:02}T{hour:02}:{minute:02}:{second:02}Z"

    def some(self, chance: float, **fields: Any) -> Json:
        return {name: value for name, value in fields.items() if self.random() < chance}


def pod(number: int) -> Json:
    """A running replica of one of the shapes, which mounts the claim of the same number."""
    dice, result = _Dice(f"pod {number}"), copy.deepcopy(_template(number % SHAPES))
    metadata, spec = result["metadata"], result["spec"]
    metadata["name"] = f"{metadata['generateName']}{dice.hex(3)}{number:x}"
    metadata["annotations"]["network.example.com/sandbox"] = dice.hex(64)
    spec["nodeName"] = f"node-{dice.randrange(_NODES)}.compute.example.com"
    token = f"kube-api-access-{dice.hex(5)}"
    spec["volumes"] += [
        {"name": "data", "persistentVolumeClaim": {"claimName": f"data-{number}"}},
        {"name": token, "projected": {"sources": _TOKEN_SOURCES}},
    ]
    for container in spec["containers"]:
        mount = {"name": token, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
        container["volumeMounts"].append(mount | {"readOnly": True})
    return result | {"status": _status(dice, spec)}


def wordy_pod(number: int) -> Json:
    """With a long list of small variables, which is where JSON costs the most for each byte."""
    result = pod(number)
    result["spec"]["containers"][0]["env"] += [
        {"name": f"V{each}", "value": str(each)} for each in range(_VARIABLES)
    ]
    return result


def claim(number: int) -> Json:
    """A claim that is bound to the volume of the same number."""
    metadata, size = _template(number % SHAPES)["metadata"], _size(number)
    return {
        "metadata": {
            "namespace": metadata["namespace"],
            "name": f"data-{number}",
            "labels": dict(metadata["labels"]),
            "annotations": {
                "pv.kubernetes.io/bind-completed": "yes",
                "pv.kubernetes.io/bound-by-controller": "yes",
                "volume.kubernetes.io/storage-provisioner": "disk.example.com",
            },
        },
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": size},
            "storageClassName": "standard",
            "volumeName": _volume_name(number),
        },
        "status": {"phase": "Bound", "accessModes": ["ReadWriteOnce"], "capacity": size},
    }


def volume(number: int, claim_uid: str) -> Json:
    dice, owner = _Dice(f"volume {number}"), claim(number)["metadata"]
    zone = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": [f"zone-{dice.randrange(3)}"]}
    return {
        "metadata": {
            "name": _volume_name(number),
            "annotations": {"pv.kubernetes.io/provisioned-by": "disk.example.com"},
        },
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": _size(number),
            "claimRef": {"namespace": owner["namespace"], "name": owner["name"], "uid": claim_uid},
            "csi": {"driver": "disk.example.com", "fsType": "ext4", "volumeHandle": f"vol-{dice.hex(17)}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
            "persistentVolumeReclaimPolicy": "Delete",
            "storageClassName": "standard",
        },
        "status": {"phase": "Bound"},
    }


def small_pod(namespace: str, name: str, source: Json) -> Json:
    """A pod with one volume, from `source`, and nothing else."""
    mount = {"name": "data", "mountPath": "/data"}
    return {
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "nodeName": "node-0.compute.example.com",
            "containers": [{"name": "main", "image": "example.com/main", "volumeMounts": [mount]}],
            "volumes": [{"name": "data", **source}],
        },
    }


def _volume_name(number: int) -> str:
    return f"pvc-{_Dice(f'name {number}').uid()}"


def _size(number: int) -> Json:
    return {"storage": f"{2 ** (number % 7)}Gi"}


_NAMESPACE_FILE = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {"downwardAPI": {"items": [_NAMESPACE_FILE]}},
]


@functools.cache
def _template(shape: int) -> Json:
    dice = _Dice(f"shape {shape}")
    app, revision = dice.words("-", 2), dice.hex(10)
    kind = dice.choice(["ReplicaSet", "ReplicaSet", "StatefulSet", "DaemonSet"])
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": f"{app}-{revision}", "uid": dice.uid()}
    labels = {"app.kubernetes.io/name": app, "pod-template-hash": revision}
    labels |= {f"example.com/{dice.word()}": dice.word() for _ in range(dice.randint(0, 5))}
    notes = {f"{dice.word()}.example.com/{dice.word()}": _value(dice) for _ in range(dice.randint(0, 4))}
    volumes = [_volume_source(dice) for _ in range(dice.randint(0, 2))]
    containers = [_container(dice, volumes) for _ in range(dice.choice([1, 1, 1, 2]))]
    containers[0]["volumeMounts"].append({"name": "data", "mountPath": f"/var/lib/{dice.word()}"})
    apart = {"labelSelector": {"matchLabels": {"app.kubernetes.io/name": app}}}
    apart_by_node = apart | {"topologyKey": "kubernetes.io/hostname"}
    apart_by_zone = apart | {"topologyKey": "topology.kubernetes.io/zone"}
    optional = dice.some(
        0.25,
        affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart_by_node]}},
        topologySpreadConstraints=[apart_by_zone | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}],
        tolerations=[{"key": f"example.com/{dice.word()}", "operator": "Exists", "effect": "NoSchedule"}],
        nodeSelector={f"example.com/{dice.word()}": dice.word()},
        securityContext={"fsGroup": dice.randint(1, 9999), "seccompProfile": {"type": "RuntimeDefault"}},
        imagePullSecrets=[{"name": dice.word()}],
        initContainers=[{"name": "setup", "image": _image(dice), "command": [f"/bin/{dice.word()}"]}],
    )
    return {
        "metadata": {
            "namespace": NAMESPACES[shape % len(NAMESPACES)],
            "generateName": f"{owner['name']}-",
            "labels": labels,
            "annotations": notes,
            "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}],
        },
        "spec": {"serviceAccountName": app, "containers": containers, "volumes": volumes, **optional},
    }


def _volume_source(dice: _Dice) -> Json:
    sources: list[Json] = [
        {"configMap": {"name": dice.words("-", 3)}},
        {"secret": {"secretName": dice.words("-", 3)}},
        {"emptyDir": {"sizeLimit": f"{dice.randint(1, 9)}Gi"}},
        {"hostPath": {"path": f"/{dice.words('/', 3)}"}},
    ]
    return {"name": f"{dice.word()}-{dice.hex(2)}", **dice.choice(sources)}


def _container(dice: _Dice, volumes: list[Json]) -> Json:
    port = dice.randint(1024, 9999)
    resources = {"cpu": f"{dice.randint(1, 99)}0m", "memory": f"{dice.randint(32, 999)}Mi"}
    return {
        "name": f"{dice.word()}-{dice.hex(2)}",
        "image": _image(dice),
        "env": [_variable(dice) for _ in range(dice.randint(2, 13))],
        "volumeMounts": [{"name": each["name"], "mountPath": f"/etc/{each['name']}"} for each in volumes],
        "resources": {"requests": resources, **dice.some(0.5, limits=resources)},
        **dice.some(
            0.4,
            args=[f"--{dice.words('-', 2)}={_value(dice)}" for _ in range(dice.randint(1, 6))],
            ports=[{"name": dice.word(), "containerPort": port}],
            readinessProbe={"httpGet": {"path": f"/{dice.word()}", "port": port}},
            livenessProbe={"tcpSocket": {"port": port}, "initialDelaySeconds": dice.randint(1, 60)},
            securityContext={"runAsUser": dice.randint(1, 9999), "capabilities": {"drop": ["ALL"]}},
        ),
    }


def _image(dice: _Dice) -> str:
    return f"{dice.word()}.example.com/{dice.words('/', 2)}:{dice.randint(1, 9)}.{dice.randint(0, 40)}"


def _variable(dice: _Dice) -> Json:
    name = f"{dice.word()}_{dice.words('_', 2)}".upper()
    if dice.random() < 0.2:
        return {"name": name, "valueFrom": {"secretKeyRef": {"name": dice.word(), "key": dice.word()}}}
    return {"name": name, "value": _value(dice)}


def _value(dice: _Dice) -> str:
    url = f"https://{dice.words('.', 3)}.example.com/{dice.word()}"
    return dice.choice([url, dice.hex(40), str(dice.randrange(10**5)), dice.words(",", 5)])


def _status(dice: _Dice, spec: Json) -> Json:
    def state_of(container: Json, state: Json) -> Json:
        image = container["image"]
        return {
            "name": container["name"],
            "image": image,
            "imageID": f"{image.partition(':')[0]}@sha256:{_Dice(image).hex(64)}",
            "containerID": f"containerd://{dice.hex(64)}",
            "ready": True,
            "restartCount": dice.choice([0, 0, 0, 1, 7]),
            "state": state,
        }

    host_ip, pod_ip = (f"10.{net}.{dice.randrange(256)}.{dice.randrange(256)}" for net in (0, 244))
    steps = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    finished = {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": dice.time()}}
    return {
        "phase": "Running",
        "conditions": [{"type": step, "status": "True", "lastTransitionTime": dice.time()} for step in steps],
        "hostIP": host_ip,
        "hostIPs": [{"ip": host_ip}],
        "podIP": pod_ip,
        "podIPs": [{"ip": pod_ip}],
        "startTime": dice.time(),
        "containerStatuses": [
            state_of(each, {"running": {"startedAt": dice.time()}}) for each in spec["containers"]
        ],
        "initContainerStatuses": [state_of(each, finished) for each in spec.get("initContainers", ())],
    }
