"""Leading a local control plane to a manager's webhooks, on loopback."""

import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from volumectl import ApiError, Client, Manager, Unstructured
from volumectl.testing._control_plane import ControlPlane
from volumectl.testing._eventually import eventually

# Not `default`, as a test may want its objects there to be judged.
_NAMESPACE = "volumectl-testing"
# The port is known only once the manager has started.
_ANY_PORT = "https://127.0.0.1"
_ConfigMap = Unstructured.of("v1", "ConfigMap")
_PATIENCE = 60


def serve_on_loopback(manager: Manager) -> bool:
    """Whether it has webhooks that this has set up. One that names a URL is left as it is."""
    settings = manager.internal.settings
    if not manager.internal.plan().installation("") or settings.webhook_url or settings.webhook_cert_dir:
        return False
    namespace = settings.webhook_namespace or _NAMESPACE
    manager.internal.configure(
        webhook_bind_address="127.0.0.1:0", webhook_url=_ANY_PORT, webhook_namespace=namespace
    )
    return True


@asynccontextmanager
async def in_force(plane: ControlPlane, manager: Manager) -> AsyncIterator[None]:
    """Install the webhooks of a manager that is running, and remove them at the end."""
    assert manager.internal.lifecycle
    url = f"{_ANY_PORT}:{manager.internal.lifecycle.webhooks.port}/"

    def at_port(manifests: list[dict[str, Any]]) -> list[Unstructured]:
        moved = json.loads(json.dumps(manifests).replace(f'"url": "{_ANY_PORT}/', f'"url": "{url}'))
        return [Unstructured.of(each["apiVersion"], each["kind"])(each) for each in moved]

    async with (
        Client(kubeconfig=plane.kubeconfig, field_manager="volumectl-testing") as client,
        AsyncExitStack() as stack,
    ):
        configurations = at_port(manager.webhooks())
        for each in configurations:
            each["webhooks"].append(_probe(each, url))
            stack.push_async_callback(_remove, client, await client.apply(each))
        converted = [each for each in at_port(manager.crds()) if "conversion" in each["spec"]]
        for each in converted:
            await client.apply(each)
        webhooks = manager.internal.lifecycle.webhooks
        await eventually(
            webhooks.problems, lambda lines: not lines and webhooks.is_trusted, timeout=_PATIENCE
        )
        for each in configurations:
            await eventually(
                partial(_try_probe, client, each), lambda said: "could not find" in said, timeout=_PATIENCE
            )
        for each in converted:
            await _wait_for_conversion(client, each)
        yield


def _label_of(configuration: Unstructured) -> dict[str, str]:
    return {f"volumectl.io/{configuration['kind']}": configuration["metadata"]["name"][-63:].lstrip("-")}


def _probe(configuration: Unstructured, url: str) -> dict[str, Any]:
    """Nothing is served at its path, so the server's error tells whether it got that far."""
    return {
        "name": "probe.testing.volumectl.io",
        "clientConfig": {"url": f"{url}probe"},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}
        ],
        "objectSelector": {"matchLabels": _label_of(configuration)},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }


async def _try_probe(client: Client, configuration: Unstructured) -> str:
    metadata = {"namespace": "kube-system", "name": "volumectl-probe", "labels": _label_of(configuration)}
    try:
        await client.create(_ConfigMap(metadata=metadata), dry_run=True)
    except ApiError as error:
        return error.message
    return ""


async def _remove(client: Client, configuration: Unstructured) -> None:
    """A later test's writes must not be sent to a port that is closed."""
    await client.delete(configuration)
    await eventually(
        lambda: _try_probe(client, configuration), lambda said: "probe.testing" not in said, timeout=_PATIENCE
    )


async def _wait_for_conversion(client: Client, crd: Unstructured) -> None:
    """The server restarts a kind's storage when its CRD changes, and a list waits for that."""
    spec = crd["spec"]

    async def can_list() -> bool:
        try:
            for version in (each for each in spec["versions"] if each["served"]):
                await client.list(
                    await client.discover(f"{spec['group']}/{version['name']}", spec["names"]["kind"])
                )
        except ApiError as error:
            raise AssertionError(error) from None
        return True

    await eventually(can_list, timeout=_PATIENCE)
