"""Which of a manager's declarations are in force, given its settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from volumectl.informers import Informer
from volumectl.runtime._declaration import Declaration
from volumectl.runtime._settings import Settings, instance_name, select_controllers


@dataclass(frozen=True, slots=True)
class Plan:
    name: str
    settings: Settings
    controllers: list[Declaration]
    # Informers that no controller declared. They run whichever controllers do.
    unclaimed: list[Informer[Any]]
    # The roles that write Events: a controller's group, or "" for the manager's own.
    recording: set[str]
    lease_name: str
    # Of every controller, chosen or not, by its present and former names.
    field_managers: frozenset[str]

    @classmethod
    def of(
        cls,
        name: str,
        settings: Settings,
        controllers: Sequence[Declaration],
        informers: Sequence[Informer[Any]],
        recorders: Sequence[str],
    ) -> "Plan":
        groups = list(dict.fromkeys(controller.group for controller in controllers))
        chosen = select_controllers(settings.controllers, groups)
        claimed = {informer for controller in controllers for informer in controller.informers}
        recording = {recorder.partition(".")[0] for recorder in recorders}
        # Running every controller adds nothing to the name, so that an upgrade that brings a new
        # controller still contends for the same Lease.
        default_lease = instance_name(name, settings.namespaces, () if chosen == groups else chosen)
        return cls(
            name,
            settings,
            [controller for controller in controllers if controller.group in chosen],
            [informer for informer in informers if informer not in claimed],
            {
                group if group in groups else ""
                for group in recording
                if group in chosen or group not in groups
            },
            settings.leader_election_id or default_lease,
            frozenset(f"{name}/{it}" for each in controllers for it in (each.name, *each.formerly)),
        )

    @property
    def informers(self) -> list[Informer[Any]]:
        declared = [informer for controller in self.controllers for informer in controller.informers]
        return list(dict.fromkeys([*declared, *self.unclaimed]))
