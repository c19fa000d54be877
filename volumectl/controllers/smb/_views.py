"""Views of the built-in kinds that a server is made of."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

from msgspec import field

from volumectl import Condition, Model, Object
from volumectl.api import views
from volumectl.controllers.smb._contract import CONFIG_FILE, TOO_NEW

Json = dict[str, Any]


class ConfigMap(Object, api_version="v1"):
    data: dict[str, str] = {}
    immutable: bool = False

    def shares(self) -> list[Json]:
        try:
            return [{**each} for each in json.loads(self.data[CONFIG_FILE])["shares"] if each != TOO_NEW]
        except (LookupError, RecursionError, TypeError, ValueError):
            return []  # Edited by hand.

    def kerberos_host(self) -> str | None:
        try:
            domain = json.loads(self.data[CONFIG_FILE])["domain"]
            return f"{domain['computer']}.{domain['realm']}".lower()
        except (LookupError, RecursionError, TypeError, ValueError):
            return None

    def changes_since(self, old: "ConfigMap") -> list[str]:
        pairs = enumerate(zip_longest(old.shares(), self.shares(), fillvalue=Json()))
        return [
            f"shares[{number}].{name}"
            for number, (was, now) in pairs
            for name in (was | now if now else ["name"])
            if was.get(name) != now.get(name)
        ]


class Ingress(Model):
    hostname: str = ""
    ip: str = ""


class LoadBalancer(Model):
    ingress: list[Ingress] = []


class ServiceStatus(Model):
    load_balancer: LoadBalancer = field(default_factory=LoadBalancer)


class Service(Object, api_version="v1"):
    spec: Json = {}
    status: ServiceStatus = field(default_factory=ServiceStatus)


class DeploymentStatus(Model):
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    ready_replicas: int = 0
    conditions: list[Condition] = []


class Deployment(Object, api_version="apps/v1"):
    spec: Json = {}
    status: DeploymentStatus = field(default_factory=DeploymentStatus)

    def claim_names(self) -> set[str]:
        """The claims that its pods mount: none while it is scaled to zero."""
        volumes = self.spec["template"]["spec"].get("volumes", ()) if self.spec.get("replicas") else ()
        return {claim["claimName"] for each in volumes if (claim := each.get("persistentVolumeClaim"))}


class StateDetails(Model):
    reason: str = ""
    message: str = ""
    exit_code: int = 0


class ContainerState(Model):
    waiting: StateDetails | None = None
    terminated: StateDetails | None = None


class ContainerStatus(Model):
    ready: bool = False
    state: ContainerState = field(default_factory=ContainerState)
    last_state: ContainerState = field(default_factory=ContainerState)


class PodStatus(views.PodStatus):
    host_ip: str = field(default="", name="hostIP")
    conditions: list[Condition] = []
    init_container_statuses: list[ContainerStatus] = []
    container_statuses: list[ContainerStatus] = []


class Pod(views.Pod):
    status: PodStatus = field(default_factory=PodStatus)


@dataclass(frozen=True, slots=True)
class Server:
    """Those of an SMB's children and pods that exist."""

    config: ConfigMap | None
    service: Service | None
    deployment: Deployment | None
    pods: Sequence[Pod]

    @classmethod
    def of(cls, children: Iterable[Object], pods: Sequence[Pod]) -> Self:
        by_type: dict[type, Any] = {type(each): each for each in children}
        return cls(by_type.get(ConfigMap), by_type.get(Service), by_type.get(Deployment), pods)
