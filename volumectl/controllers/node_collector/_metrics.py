"""The node collector's metrics."""

from typing import get_args

from prometheus_client import CollectorRegistry, Gauge

from volumectl import Key
from volumectl.controllers.node_collector.types import Phase


class Metrics:
    """Only what this manager has reconciled: a standby shows zeros, so replicas can be summed."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._phases: dict[Key, Phase] = {}
        self._claims = Gauge(
            "volumectl_claims", "Claims, by their runtime's phase.", ["phase"], registry=registry
        )
        for phase in get_args(Phase):
            self._claims.labels(phase)

    def count(self, claim: Key, phase: Phase | None) -> None:
        if old := self._phases.pop(claim, None):
            self._claims.labels(old).dec()
        if phase:
            self._phases[claim] = phase
            self._claims.labels(phase).inc()
