"""One cluster, as an operator's author holds it."""

from collections.abc import Iterable
from typing import Any, TypeVar

from volumectl.api import Key
from volumectl.api.internal import Fields, Labels
from volumectl.client import Client
from volumectl.informers import Informer
from volumectl.informers.internal import Transform
from volumectl.reconcile.internal import current_toolkit
from volumectl.runtime import _manifests
from volumectl.runtime._connection import Connection
from volumectl.runtime._operator import Operator
from volumectl.runtime._recorder import EventRecorder

T = TypeVar("T")


class Cluster:
    """A cluster that a manager works on. `Manager.cluster` gives another, and a `Manager` is its own."""

    name: str
    client: Client
    """Writes made with this in a reconcile carry the field manager `<manager>/<controller>`."""

    def __init__(self, operator: Operator, connection: Connection) -> None:
        self.name, self.client = connection.name or operator.name, connection.client
        self._operator, self._connection, self._factory = operator, connection, connection.factory

    def informer(
        self,
        kind: type[T],
        *,
        namespace: str | None = None,
        labels: Labels = "",
        fields: Fields = "",
        metadata_only: bool = False,
        transform: Transform | None = None,
        optional_for: str = "",
    ) -> Informer[T]:
        """As `SharedInformerFactory.informer`. With no `namespace`, it watches the cluster's `namespaces`."""
        return self._factory.informer(
            kind,
            namespace=namespace,
            labels=labels,
            fields=fields,
            metadata_only=metadata_only,
            transform=transform,
            optional_for=optional_for,
        )

    async def sync_children(self, owner: object, wanted: Iterable[T], *, undo_edits: bool = False) -> list[T]:
        """Make the children of `owner` these, and delete its others of the kinds that the controller `owns`.

        Call it in a pass. It returns the live children, and sends no request if nothing needs to change.
        Each child is tried before an error is raised. If that error `is_refusal`, it names each child that
        was refused, and a pass that catches it is repeated within 10 s.

        With `undo_edits`, what other writers added to a child goes too, outside its metadata and status.
        """
        if (toolkit := current_toolkit.get()) is None:
            raise RuntimeError("sync_children is for a controller's functions: elsewhere, use client.apply")
        return await toolkit.children_in(self._connection.name).sync(owner, wanted, undo_edits)

    def event_recorder(self, controller: str | None = None) -> EventRecorder:
        """A recorder of Events. The right to write them goes to that controller's role, if one is named."""
        self._connection.recorders.append(controller or "")
        component = f"{self._operator.name}/{controller}" if controller else self._operator.name
        return EventRecorder(self._connection.events, component)

    def rbac(self, *, service_account: Key | None = None) -> list[dict[str, Any]]:
        """A ServiceAccount, `default/<manager>` by default, and a role and binding for each controller."""
        return _manifests.rbac(
            self._operator.plan(), service_account or Key("default", self._operator.name), self._connection
        )
