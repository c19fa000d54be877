"""The fake as its users hold it."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self

from volumectl import Client, CustomResource, Key, Manager, Unstructured, to_json
from volumectl.api.internal import definition_of, resource_of
from volumectl.client.internal import InProcess
from volumectl.testing._fake._kinds import Kinds
from volumectl.testing._fake._requests import Endpoint
from volumectl.testing._fake._status import unsupported
from volumectl.testing._fake._store import Store
from volumectl.testing._fake._writes import NAMESPACES, Write
from volumectl.testing._operator import running

_Namespace = Unstructured.of("v1", "Namespace")


class FakeCluster:
    """An API server in memory, on which a whole `Manager` or a `Client` runs, on virtual time too.

    It starts with the namespaces `default` and `kube-system`, and with `objects` as `put` adds them.
    What it cannot do as the real server does raises `NotImplementedError`. Built-in kinds get few of their
    defaults and checks.
    """

    client: Client
    """An administrator's, which is open inside `async with`."""
    kubeconfig: InProcess
    """Pass this as `kubeconfig=` for another client, or for a manager with every right."""

    def __init__(self, *objects: object) -> None:
        self.internal, self._kinds = Store(), Kinds()
        self.kubeconfig = InProcess(Endpoint(self.internal, self._kinds).send)
        self.client = Client(kubeconfig=self.kubeconfig, field_manager="test")
        for name in ("default", "kube-system"):
            self._ensure_namespace(name)
        for obj in objects:
            self.put(obj)

    async def __aenter__(self) -> Self:
        await self.client.__aenter__()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.client.__aexit__(*exc_info)

    def install(self, *kinds: type[CustomResource] | Mapping[str, Any], ignore_rules: bool = False) -> None:
        """Serve these custom resources, each given by its class or its CRD.

        The fake has no CEL. A write that a `Rule` would judge raises, unless `ignore_rules`.
        """
        for kind in kinds:
            if not isinstance(kind, Mapping) and not definition_of(kind):
                raise TypeError(f"install takes a CustomResource or a CRD, and {kind.__name__} is neither")
            self._kinds.install(kind if isinstance(kind, Mapping) else kind.crd(), ignore_rules)

    def put(self, obj: object) -> None:
        """Add `obj` or replace the object of its name, status and all, with no check.

        It makes the namespace, installs a `CustomResource`, and fills in its defaults and generation.
        """
        resource, key = resource_of(type(obj)), Key.of(obj)
        if resource not in self._kinds.served_in(resource.api_version):
            if not (definition := definition_of(type(obj))):
                raise TypeError(f"the fake cluster does not know {resource}: install() its CRD first")
            self.install(definition)
        if not key.name or bool(key.namespace) != resource.namespaced:
            raise ValueError(
                f"a {resource.kind} needs a name, and {'a' if resource.namespaced else 'no'} namespace"
            )
        if key.namespace:
            self._ensure_namespace(key.namespace)
        Write(store=self.internal, kind=self._kinds[resource], key=key).put(to_json(obj))

    def delete(self, obj: object) -> None:
        """Remove the object of that kind and name, whatever its finalizers, or raise `KeyError`."""
        self.internal.store(resource_of(type(obj)), Key.of(obj), None)

    def disconnect(self) -> None:
        """Break the open watches, and fail every request until `reconnect`."""
        self.internal.disconnect()

    def reconnect(self, *, expired: bool = False) -> None:
        """Answer again. With `expired`, the changes so far are forgotten, so informers must relist."""
        self.internal.reconnect(expired)

    @asynccontextmanager
    async def run(self, manager: Manager, *, allow_forbidden: bool = False) -> AsyncIterator[Manager]:
        """As the fixture `run_manager`: install its CRDs, and run it under its own generated RBAC.

        If it asked for something that the fake cannot do, the block ends with `NotImplementedError`.
        """
        if manager.internal.plan().installation(""):
            raise unsupported(f"call the webhooks of {manager.name}")
        self.install(*(crd for crd in manager.crds() if not self._kinds.is_installed(crd)))
        rbac = manager.rbac()
        for manifest in rbac:
            self._ensure_namespace(manifest["metadata"].get("namespace", "default"))
        endpoint = Endpoint(self.internal, self._kinds, [each for each in rbac if "rules" in each])
        try:
            async with running(manager, InProcess(endpoint.send), allow_forbidden):
                yield manager
        except Exception as error:
            for message in dict.fromkeys(endpoint.unsupported):
                error.add_note(message)
            raise
        if endpoint.unsupported:
            raise NotImplementedError("\n".join(dict.fromkeys(endpoint.unsupported)))

    def _ensure_namespace(self, name: str) -> None:
        if (NAMESPACES, Key("", name)) not in self.internal.objects:
            self.put(_Namespace(metadata={"name": name}, status={"phase": "Active"}))
