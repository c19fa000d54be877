"""All that a manager has of one cluster, and the runnables that start it."""

import contextvars
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from volumectl.client import Client, ConfigError
from volumectl.client.internal import Kubeconfig
from volumectl.informers import Informer, SharedInformerFactory
from volumectl.informers.internal import CacheStatistics
from volumectl.runtime._logging import subject
from volumectl.runtime._recorder import EventWriter
from volumectl.runtime._settings import Settings


class Access(NamedTuple):
    kubeconfig: Kubeconfig | None
    context: str | None
    namespaces: Sequence[str]
    trust_kubeconfig: bool = False


class Connection:
    """A client, its informers and its Event writer. The manager's own has no name, and follows its flags."""

    def __init__(self, field_manager: str, name: str = "", access: Access | None = None) -> None:
        self.name, self._access = name, access
        self.client = Client(field_manager=field_manager)
        self.factory = SharedInformerFactory(self.client)
        self.events = EventWriter(self.client)
        # The controllers that record Events here, or "" for the manager itself.
        self.recorders: list[str] = []

    def access(self, settings: Settings) -> Access:
        if self._access is None:
            return Access(settings.kubeconfig, settings.context, settings.namespaces)
        is_context_alone = self._access.kubeconfig is None
        return self._access._replace(kubeconfig=settings.kubeconfig) if is_context_alone else self._access

    def named(self, line: str) -> str:
        return f"{self.name}: {line}" if self.name else line

    def problems(self) -> list[str]:
        return [*map(self.named, self.factory.problems())]

    def failures(self) -> list[str]:
        return [*map(self.named, [*self.factory.internal.failures(), *self.events.failures()])]

    def statistics(self) -> list[CacheStatistics]:
        return [replace(each, name=self.named(each.name)) for each in self.factory.internal.statistics()]


@dataclass(frozen=True, slots=True)
class OpenClient:
    """Runs a cluster's client. `guard` raises to hold a write back."""

    connection: Connection
    settings: Settings
    guard: Callable[[], None]
    _stack: AsyncExitStack = field(default_factory=AsyncExitStack)

    async def start(self) -> None:
        session, access = self.connection.client.internal, self.connection.access(self.settings)
        try:
            await self._stack.enter_async_context(
                session.open(
                    access.kubeconfig,
                    access.context,
                    self.guard,
                    trust_kubeconfig=access.trust_kubeconfig,
                    protobuf=self.settings.protobuf,
                )
            )
        except ConfigError as error:
            error.args = (self.connection.named(str(error)),)
            raise

    async def stop(self) -> None:
        await self._stack.aclose()


@dataclass(frozen=True, slots=True)
class Caches:
    """Runs some of a cluster's informers."""

    connection: Connection
    settings: Settings
    informers: Sequence[Informer[Any]]

    async def start(self) -> None:
        context, registry = contextvars.copy_context(), self.connection.factory.internal
        if self.connection.name:
            context.run(subject.set, {"cluster": self.connection.name})
        context.run(registry.start, self.informers, self.connection.access(self.settings).namespaces)

    async def stop(self) -> None:
        await self.connection.factory.internal.stop()
