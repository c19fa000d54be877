"""Which of a manager's declarations are in force, given its settings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from volumectl.client import ConfigError
from volumectl.informers import Informer
from volumectl.runtime._connection import Connection
from volumectl.runtime._declaration import Declaration
from volumectl.runtime._settings import Settings, instance_name, select_controllers
from volumectl.webhooks.internal import Converters, Hook, Installation


@dataclass(frozen=True, slots=True)
class Plan:
    name: str
    settings: Settings
    controllers: list[Declaration]
    # Informers that no controller declared. They run whichever controllers do.
    unclaimed: list[Informer[Any]]
    # The name of each informer's cluster.
    clusters: dict[Informer[Any], str]
    # Every controller's group, chosen or not.
    groups: list[str]
    lease_name: str
    # Of every controller, chosen or not, by its present and former names.
    field_managers: frozenset[str]
    hooks: Sequence[Hook]
    converters: Converters

    @classmethod
    def of(
        cls,
        name: str,
        settings: Settings,
        controllers: Sequence[Declaration],
        connections: Sequence[Connection],
        hooks: Sequence[Hook],
        converters: Converters,
    ) -> "Plan":
        # Not in `Settings`, since a keyword may give one of the two and a flag the other.
        if settings.share_keys and not settings.leader_elect:
            raise ConfigError("--share-keys needs --leader-elect")
        groups = list(dict.fromkeys(controller.group for controller in controllers))
        chosen = select_controllers(settings.controllers, groups)
        claimed = {informer for controller in controllers for informer in controller.informers}
        clusters = {it: each.name for each in connections for it in each.factory.internal.informers}
        gauges = [name for controller in controllers for each in controller.gauges for name in each.meanings]
        if twice := {name for name in gauges if gauges.count(name) > 1}:
            raise ValueError(f"the gauge {min(twice)} is declared twice")
        # Running every controller adds nothing to the name, so that an upgrade that brings a new
        # controller still contends for the same Lease.
        default_lease = instance_name(name, settings.namespaces, () if chosen == groups else chosen)
        return cls(
            name,
            settings,
            [controller for controller in controllers if controller.group in chosen],
            [informer for informer in clusters if informer not in claimed],
            clusters,
            groups,
            settings.leader_election_id or default_lease,
            frozenset(f"{name}/{it}" for each in controllers for it in (each.name, *each.formerly)),
            hooks,
            converters,
        )

    @property
    def instance(self) -> str:
        """Managers that split a cluster by namespace must not overwrite each other's objects."""
        return instance_name(self.name, self.settings.namespaces)

    def installation(self, namespace: str) -> Installation:
        """Of the webhooks, for an operator in that namespace."""
        return Installation(
            instance=self.instance,
            namespace=self.settings.webhook_namespace or namespace,
            url=self.settings.webhook_url,
            watched=self.settings.namespaces,
            hooks=self.hooks,
            converters=self.converters,
        )

    def informers_in(self, cluster: str) -> list[Informer[Any]]:
        declared = [informer for controller in self.controllers for informer in controller.informers]
        return self.those_in(cluster, dict.fromkeys([*declared, *self.unclaimed]))

    def those_in(self, cluster: str, informers: Iterable[Informer[Any]]) -> list[Informer[Any]]:
        return [each for each in informers if self.clusters[each] == cluster]

    def roles_of(self, recorders: Sequence[str]) -> set[str]:
        """Each one's controller's group, if that is chosen, or "" for the manager's own role."""
        chosen = {controller.group for controller in self.controllers}
        wanted = {recorder.partition(".")[0] for recorder in recorders}
        return (wanted & chosen) | ({""} if wanted.difference(self.groups) else set())
