"""The samples of a run, saved as they come."""

import json
import statistics
from pathlib import Path

from benchmarks._process import note

OURS, MODELS, CLIENT_GO = "volumectl", "volumectl, official models", "client-go"
PYTHON_PEERS = CLOUDCOIL, OFFICIAL, KOPF = "cloudcoil", "kubernetes", "kopf"
ASYNCIO, BARE = "asyncio.Queue", "bare aiohttp"
EMPTY, PODS_ONLY, FIRST_PASS, WARM = "empty cluster", "pods only", "first pass", "warm restart"
SYNCED, IN_JSON, COLLECTOR = "volumectl, sync_children", "volumectl, JSON", "node collector"
# How many replicas are compared with one, for each kind of pass.
REPLICAS = {"waiting": 4, "computing": 2}
SCRAPED = "scraped"
SHARED_CLAIM_PODS, WITH_USAGE = (100, 1000), ", with usage"


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        # What the figures were taken on and with.
        self.setting: dict[str, str] = {}
        # By scenario, contender and figure.
        self.samples: dict[str, dict[str, dict[str, list[float]]]] = {}

    def load(self) -> None:
        saved = json.loads(self.path.read_text())
        self.setting, self.samples = saved["setting"], saved["samples"]

    def add(self, scenario: str, contender: str, **figures: float) -> None:
        note(f"{scenario}, {contender}: " + ", ".join(f"{name} {n:.4g}" for name, n in figures.items()))
        for name, value in figures.items():
            self.samples.setdefault(scenario, {}).setdefault(contender, {}).setdefault(name, []).append(value)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        partial.write_text(json.dumps({"setting": self.setting, "samples": self.samples}))
        partial.replace(self.path)

    def values(self, scenario: str, contender: str, figure: str) -> list[float]:
        return self.samples.get(scenario, {}).get(contender, {}).get(figure, [])

    def median(self, scenario: str, contender: str, figure: str) -> float:
        """NaN for what was not measured, and so for whatever is worked out from it."""
        return statistics.median(self.values(scenario, contender, figure) or [float("nan")])
