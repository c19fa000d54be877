"""The node collector's metrics."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from volumectl import Key
from volumectl.controllers.node_collector.types import Phase


class Metrics(Collector):
    """Only the claims that this replica works on, so that replicas can be summed."""

    def __init__(self, holds: Callable[[Key], bool]) -> None:
        self._holds = holds
        self._phases: dict[Key, Phase] = {}

    def count(self, claim: Key, phase: Phase | None) -> None:
        if phase:
            self._phases[claim] = phase
        else:
            self._phases.pop(claim, None)

    def collect(self) -> Iterator[Metric]:
        # A key that comes back gets a pass, and is counted again then.
        self._phases = {claim: phase for claim, phase in self._phases.items() if self._holds(claim)}
        counts = Counter(self._phases.values())
        claims = GaugeMetricFamily("volumectl_claims", "Claims, by their runtime's phase.", labels=["phase"])
        for phase in get_args(Phase):
            claims.add_metric([phase], counts[phase])
        yield claims
