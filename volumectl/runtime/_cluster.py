"""All that a manager has of one cluster."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from volumectl.client import Client
from volumectl.informers import Informer, SharedInformerFactory
from volumectl.runtime._recorder import EventWriter
from volumectl.runtime._settings import Settings


class Cluster:
    """A client, its informers and its Event writer."""

    def __init__(self, field_manager: str) -> None:
        self.client = Client(field_manager=field_manager)
        self.factory = SharedInformerFactory(self.client)
        self.events = EventWriter(self.client)


@dataclass(frozen=True, slots=True)
class Connection:
    """Runs a cluster's client. `guard` raises to hold a write back."""

    cluster: Cluster
    settings: Settings
    guard: Callable[[], None]
    _stack: AsyncExitStack = field(default_factory=AsyncExitStack)

    async def start(self) -> None:
        session = self.cluster.client.internal
        await self._stack.enter_async_context(
            session.open(self.settings.kubeconfig, self.settings.context, self.guard)
        )

    async def stop(self) -> None:
        await self._stack.aclose()


@dataclass(frozen=True, slots=True)
class Caches:
    """Runs some of a cluster's informers."""

    cluster: Cluster
    informers: Sequence[Informer[Any]]
    namespaces: Sequence[str]

    async def start(self) -> None:
        self.cluster.factory.internal.start(self.informers, self.namespaces)

    async def stop(self) -> None:
        await self.cluster.factory.internal.stop()
