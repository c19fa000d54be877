"""Installing an operator on a local control plane, with no more rights than it declares."""

import hashlib
import json
import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from volumectl import Client, Key, Manager, NotFound, Unstructured
from volumectl.client.internal import Kubeconfig, Request
from volumectl.runtime.internal import ControllerStatistics
from volumectl.testing._control_plane import ControlPlane
from volumectl.testing._discovery import AGGREGATED, has_caught_up
from volumectl.testing._eventually import eventually
from volumectl.testing._webhooks import in_force, serve_on_loopback

logger = logging.getLogger("volumectl.testing")

_Review = Unstructured.of("authorization.k8s.io/v1", "SubjectAccessReview")
_Crd = Unstructured.of("apiextensions.k8s.io/v1", "CustomResourceDefinition", namespaced=False)
_Namespace = Unstructured.of("v1", "Namespace")
_TOKEN_SECONDS = 30 * 24 * 3600
_SELECTABLE_SINCE = 31


async def install_operator(plane: ControlPlane, manager: Manager, *, server: str | None = None) -> Path:
    """Apply the manager's CRDs and RBAC, and return a kubeconfig with just those rights.

    With `server`, such as the URL of a `FaultProxy`, the kubeconfig points there.
    """
    # Names follow the rights, so that managers of one name never gain or lose each other's.
    suffix = hashlib.sha256(json.dumps(manager.rbac()).encode()).hexdigest()[:8]
    account = Key("default", f"{manager.name}-{suffix}")
    rbac = manager.rbac(service_account=account)
    for manifest in rbac[1:]:
        manifest["metadata"]["name"] += f"-{suffix}"
        if "roleRef" in manifest:
            manifest["roleRef"]["name"] += f"-{suffix}"
    async with Client(kubeconfig=plane.kubeconfig, field_manager="volumectl-testing") as client:
        crds = manager.crds()
        # The server takes long over a CRD even if nothing changes, and most tests bring the same ones.
        changed = [crd for crd in crds if not await _is_installed(client, crd)]
        for crd in changed:
            await _install(client, crd)
        for namespace in sorted({manifest["metadata"].get("namespace", "default") for manifest in rbac}):
            await _ensure_namespace(client, namespace)
        for manifest in rbac:
            await client.apply(Unstructured.of(manifest["apiVersion"], manifest["kind"])(manifest))
        for spec in (crd["spec"] for crd in crds):
            stored = next(each["name"] for each in spec["versions"] if each["storage"])
            api_version = f"{spec['group']}/{stored}"
            kind = await eventually(partial(client.discover, api_version, spec["names"]["kind"]))
            # Stored objects may need a conversion webhook that is not running yet.
            if "conversion" not in spec:
                await eventually(partial(client.list, kind, labels="none,!none"), lambda found: found == [])
        if crds:
            await eventually(partial(_kubectl_would_find, client, crds))
        for role in (manifest for manifest in rbac if "rules" in manifest):
            await eventually(partial(_is_in_force, client, role, account))
        return plane.write_kubeconfig(server=server, token=await _new_token(client, account))


class RunManager:
    """The type of the fixture `run_manager`."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane

    @asynccontextmanager
    async def __call__(
        self, manager: Manager, *, server: str | None = None, allow_forbidden: bool = False
    ) -> AsyncIterator[Manager]:
        has_webhooks = serve_on_loopback(manager)
        kubeconfig = await install_operator(self._plane, manager, server=server)
        webhooks = in_force(self._plane, manager) if has_webhooks else None
        async with running(manager, kubeconfig, allow_forbidden, webhooks):
            yield manager


@asynccontextmanager
async def running(
    manager: Manager,
    kubeconfig: Kubeconfig,
    allow_forbidden: bool,
    webhooks: AbstractAsyncContextManager[None] | None = None,
) -> AsyncIterator[None]:
    """Run a manager for a test, which fails if a right is missing."""
    manager.internal.configure(kubeconfig=kubeconfig, context=None)
    try:
        async with manager, webhooks or nullcontext():
            # A test may want another cluster to be down.
            await manager.internal.cluster.factory.wait_for_cache_sync(timeout=60)
            yield
    except Exception as error:
        if missing := _missing_rights(manager):
            error.add_note(missing)
        for controller in _controllers_of(manager):
            if failure := controller.passes.last_failure:
                error.add_note(f"the controller {controller.name} last failed on {failure}")
        raise
    if (missing := _missing_rights(manager)) and not allow_forbidden:
        raise AssertionError(missing)


def _controllers_of(manager: Manager) -> list[ControllerStatistics]:
    return run.statistics().controllers if (run := manager.internal.lifecycle) else []


def _missing_rights(manager: Manager) -> str:
    return "\n".join(
        f"the controller {controller.name} {right}: add a Permission for that to its permissions="
        for controller in _controllers_of(manager)
        for right in controller.passes.missing_rights
    )


async def _install(client: Client, crd: dict[str, Any]) -> None:
    if any("selectableFields" in version for version in crd["spec"]["versions"]):
        answer = await client.internal.send(Request(method="GET", path="/version"))
        if int(json.loads(answer.body)["minor"].rstrip("+")) < _SELECTABLE_SINCE:
            logger.warning(
                "%s gets no selectable fields, which need Kubernetes 1.%d: fields= on them will be refused",
                crd["metadata"]["name"],
                _SELECTABLE_SINCE,
            )
            for version in crd["spec"]["versions"]:
                version.pop("selectableFields", None)
    await client.apply(_Crd(crd))


async def _ensure_namespace(client: Client, name: str) -> None:
    """A `Permission` can name a namespace that the test has not made."""
    try:
        await client.get(_Namespace, Key("", name))
    except NotFound:
        await client.apply(_Namespace(metadata={"name": name}))


async def _is_installed(client: Client, crd: dict[str, Any]) -> bool:
    try:
        live = await client.get(_Crd, Key("", crd["metadata"]["name"]))
    except NotFound:
        return False
    wanted = crd["spec"]
    names = {"listKind": f"{wanted['names']['kind']}List", **wanted["names"]}
    defaulted = {"conversion": {"strategy": "None"}, **wanted, "names": names}
    return live["spec"] == defaulted and all(
        live["metadata"].get(field) == value for field, value in crd["metadata"].items()
    )


async def _kubectl_would_find(client: Client, crds: list[dict[str, Any]]) -> bool:
    answer = await client.internal.send(Request(method="GET", path="/apis", accept=AGGREGATED))
    return has_caught_up(json.loads(answer.body)["items"], crds)


async def _new_token(client: Client, account: Key) -> str:
    path = f"/api/v1/namespaces/{account.namespace}/serviceaccounts/{account.name}/token"
    body = json.dumps({"spec": {"expirationSeconds": _TOKEN_SECONDS}}).encode()
    answer = await client.internal.send(Request(method="POST", path=path, body=body))
    return str(json.loads(answer.body)["status"]["token"])


async def _is_in_force(client: Client, role: dict[str, Any], account: Key) -> bool:
    rule = role["rules"][-1]
    resource, _, subresource = rule["resources"][0].partition("/")
    attributes = {
        "namespace": role["metadata"].get("namespace", ""),
        "group": rule["apiGroups"][0],
        "resource": resource,
        "subresource": subresource,
        "name": rule.get("resourceNames", [""])[0],
        "verb": rule["verbs"][-1],
    }
    user = f"system:serviceaccount:{account.namespace}:{account.name}"
    review = await client.create(_Review(spec={"user": user, "resourceAttributes": attributes}))
    return bool(review["status"]["allowed"])
