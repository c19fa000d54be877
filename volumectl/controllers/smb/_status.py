"""An SMB's status, from its problems and its server."""

from collections.abc import Iterator, Sequence

from volumectl import Error, NotOwned, find_condition, with_condition
from volumectl.controllers.smb import _contract
from volumectl.controllers.smb._plan import Problem
from volumectl.controllers.smb._views import ContainerStatus, Deployment, Server
from volumectl.controllers.smb.types import SMB, ShareStatus, SMBStatus

READY = "Ready"
# Reasons that pass by themselves, and so deserve no Event.
STARTING, AWAITING_ADDRESS = "Starting", "AddressPending"
_ON_ITS_WAY = ("", "ContainerCreating", "PodInitializing", "CrashLoopBackOff")
_REASONS = {code: reason for reason, code in _contract.EXIT_CODES.items()}


def wanted_status(smb: SMB, problems: Sequence[Problem], server: Server) -> SMBStatus:
    problems = [*problems, *_server_problems(smb, server)]
    # "Starting" adds nothing to the reason why it cannot start.
    problems[1:] = [each for each in problems[1:] if each.reason != STARTING]
    host, served = _host(server), _served(server)
    return SMBStatus(
        observed_generation=smb.metadata.generation,
        shares=[
            ShareStatus(name=share.name, address=f"//{host}/{share.name}")
            for share in smb.spec.shares
            if host and share.name in served
        ],
        kerberos_host=server.config.kerberos_host() if server.config else None,
        conditions=with_condition(
            smb.status.conditions,
            READY,
            not problems,
            reason=problems[0].reason if problems else "Serving",
            message=" ".join(each.message for each in problems) or "The server takes connections.",
            observed_generation=smb.metadata.generation,
        ),
    )


def problem_of(refusal: Error, lead: str = "") -> Problem:
    return Problem("NotOwned" if isinstance(refusal, NotOwned) else "ChildRefused", f"{lead}{refusal}")


def _server_problems(smb: SMB, server: Server) -> Iterator[Problem]:
    deployment, service = server.deployment, server.service
    if deployment is None or not _is_up(deployment):
        yield _why_not_up(smb, server)
    for pod in (each for each in server.pods if each.live and not each.metadata.deletion_timestamp):
        # A join that went well has a message only of the names that the domain lacks.
        for ended in filter(None, (each.state.terminated for each in pod.status.init_container_statuses)):
            if ended.exit_code == 0 and ended.message:
                yield Problem("GroupMissing", ended.message)
    if service and service.spec["type"] == "LoadBalancer" and not service.status.load_balancer.ingress:
        yield Problem(AWAITING_ADDRESS, "The load balancer has no address yet.")


def _is_up(deployment: Deployment) -> bool:
    status = deployment.status
    current = status.observed_generation == deployment.metadata.generation
    return current and status.replicas == status.updated_replicas == status.ready_replicas == 1


def _why_not_up(smb: SMB, server: Server) -> Problem:
    failure = server.deployment and find_condition(server.deployment.status.conditions, "ReplicaFailure")
    if failure and failure.status == "True":
        return Problem("PodRefused", f"The pod was refused: {failure.message}")
    pods = sorted((pod for pod in server.pods if pod.live), key=lambda pod: pod.key)
    if ending := [pod for pod in pods if pod.metadata.deletion_timestamp]:
        return Problem(STARTING, f"Waiting for the pod {ending[0].metadata.name} to end.")
    for pod in pods:
        scheduled = find_condition(pod.status.conditions, "PodScheduled")
        if scheduled and scheduled.status == "False":
            return Problem("Unschedulable", f"The pod cannot be scheduled: {scheduled.message}")
        for container in [*pod.status.init_container_statuses, *pod.status.container_statuses]:
            if problem := _container_problem(smb, container):
                return problem
        return Problem(STARTING, f"The pod {pod.metadata.name} is not ready yet. Its Events say more.")
    return Problem(STARTING, "Waiting for a pod.")


def _container_problem(smb: SMB, container: ContainerStatus) -> Problem | None:
    if container.ready:
        return None
    waiting = container.state.waiting
    if waiting and waiting.reason not in _ON_ITS_WAY:
        return Problem("StartFailed", f"The pod cannot start: {waiting.reason}: {waiting.message}")
    # The last run still counts while the next one starts, or a crash loop would flap.
    ended = container.state.terminated or container.last_state.terminated
    if ended is None:
        return None
    if reason := _REASONS.get(ended.exit_code):
        return Problem(reason, ended.message)
    if ended.exit_code == _contract.EXIT_NO_USERS:
        return Problem("SecretMissing", f"The Secret {smb.spec.users_secret} gives no users. {ended.message}")
    cause = ended.message or ended.reason
    return Problem("StartFailed", f"The server ended with status {ended.exit_code}: {cause}")


def _host(server: Server) -> str | None:
    """An IP address where there is no outside name: a node's kernel cannot resolve a Service's name."""
    if server.service is None or server.deployment is None:
        return None
    for ingress in server.service.status.load_balancer.ingress:
        return ingress.hostname or ingress.ip
    if server.deployment.spec["template"]["spec"].get("hostNetwork"):
        return max((pod.status.host_ip for pod in server.pods if pod.live), default=None)
    return server.service.spec.get("clusterIP")


def _served(server: Server) -> list[object]:
    if server.config is None or server.deployment is None or not server.deployment.spec.get("replicas"):
        return []
    return [each.get("name") for each in server.config.shares()]
