"""The results as Markdown tables: medians with their ranges, and then the targets."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks._results import (
    ASYNCIO,
    CLIENT_GO,
    COLLECTOR,
    FIRST_PASS,
    KOPF,
    MODELS,
    OURS,
    PYTHON_PEERS,
    REPLICAS,
    SCRAPED,
    SHARED_CLAIM_PODS,
    SYNCED,
    WARM,
    WITH_USAGE,
    Results,
)


class Figure(NamedTuple):
    title: str
    factor: float = 1


class Target(NamedTuple):
    title: str
    measured: float
    limit: float
    with_models: float = math.nan


_FIGURES = {
    "cpu": Figure("CPU, s"),
    "wall": Figure("Wall, s"),
    "server_cpu": Figure("Server's CPU, s"),
    "first_to_last": Figure("First child to last, s"),
    "peak": Figure("Peak RSS, MB"),
    "relist_peak": Figure("With a relist, MB"),
    "update": Figure("CPU for an update, ms", 1e3),
    "lone_update": Figure("For a lone one, ms", 1e3),
    "series": Figure("Series"),
    "first_scrape": Figure("CPU for the first, s"),
    "later_scrape": Figure("For a later one, s"),
    "added": Figure("Added to RSS, %", 100),
    "stall": Figure("Longest stall, ms", 1e3),
    "cycle": Figure("CPU for a key, ns", 1e9),
    "idle": Figure("Idle, % of a core", 100),
    "writes": Figure("Writes"),
    "later_writes": Figure("Writes at rest"),
    "stalls": Figure("Stalls over 100 ms"),
    "probes": Figure("Live changes"),
    "live_median": Figure("Their median, ms", 1e3),
    "live_p99": Figure("Their p99, ms", 1e3),
    "validate": Figure("CPU to validate, ms", 1e3),
    "default": Figure("CPU to default, ms", 1e3),
    "calls": Figure("Calls"),
    "call_median": Figure("Their median, ms", 1e3),
    "call_p99": Figure("Their p99, ms", 1e3),
    "rate": Figure("Passes a second"),
    "gave_up_after": Figure("Unfinished after, s"),
}
_SCENARIOS = {
    "informer": "One informer",
    "scale": "Pods",
    "limit": "At the most pods",
    "collector": "A start on wordy pods, in pages",
    "sharing": "Passes, and replicas",
    "children": "A child for each parent",
    "queue": "Queue",
    "admission": "An admission call",
    "admission-relist": "Calls during a relist",
    "manager": "The manager",
    "scrape": "Scrapes of the manager",
    "shared-claim": "Pods on one claim",
    "disk-claims": "Nodes with a disk claim",
    "disk-pool": "Disks in a pool",
}


def report(results: Results) -> str:
    parts = ["\n".join(f"- {name}: {value}" for name, value in results.setting.items())]
    for scenario, title in _SCENARIOS.items():
        if rows := results.samples.get(scenario):
            shown = [name for name in _FIGURES if any(name in figures for figures in rows.values())]
            body = [
                [row, *(_spread(figures.get(name, []), _FIGURES[name].factor) for name in shown)]
                for row, figures in rows.items()
            ]
            parts.append(_table([title, *(_FIGURES[name].title for name in shown)], body))
    verdicts = [
        [title, number(limit), number(measured), "yes" if measured <= limit else "NO", number(with_models)]
        for title, measured, limit, with_models in targets(results)
        if not math.isnan(measured)
    ]
    parts.append(_table(["Target", "At most", "Measured", "Met", "With official models"], verdicts))
    return "\n\n".join(parts)


def targets(results: Results) -> Iterator[Target]:
    """What was not measured is NaN."""
    median = results.median

    def ratio(title: str, figure: str, peers: Sequence[str], limit: float) -> Target:
        measured = [peer for peer in peers if results.values("informer", peer, figure)]
        best = min((median("informer", peer, figure) for peer in measured), default=math.nan)
        ours, models = (median("informer", name, figure) / best for name in (OURS, MODELS))
        return Target(title, ours, limit, models)

    def worst(scenario: str, names: Sequence[str], figure: str) -> float:
        return max((n for name in names for n in results.values(scenario, name, figure)), default=math.nan)

    in_pages = "pages" in results.setting.get("Lists", "")
    yield ratio("Wall time to sync, to client-go's", "wall", [CLIENT_GO], 0.9)
    yield ratio("CPU to sync, to client-go's", "cpu", [CLIENT_GO], 1 if in_pages else 0.7)
    yield ratio("CPU to sync, to the best Python peer's", "cpu", PYTHON_PEERS, 0.2)
    yield ratio("The server's CPU for a sync, to client-go's", "server_cpu", [CLIENT_GO], 1)
    yield ratio("CPU for an update, to client-go's", "update", [CLIENT_GO], 0.7)
    yield ratio("CPU for a lone update, to client-go's", "lone_update", [CLIENT_GO], 1)
    yield ratio("Peak RSS, to client-go's", "peak", [CLIENT_GO], 0.3)
    yield ratio("Peak RSS with a relist, to client-go's", "relist_peak", [CLIENT_GO], 0.3)
    for figure, title in ("wall", "Wall time"), ("cpu", "CPU"):
        ours, theirs = (median("collector", name, figure) for name in (COLLECTOR, CLIENT_GO))
        yield Target(f"{title} of the node collector's start, to client-go's", ours / theirs, 1)
    stall, with_models = (1e3 * worst("informer", [name], "stall") for name in (OURS, MODELS))
    yield Target("The informer's longest stall, list or relist, ms", stall, 100, with_models)
    for name, title in (OURS, "make"), (SYNCED, "sync"):
        ours, theirs = (median("children", each, "first_to_last") for each in (name, CLIENT_GO))
        yield Target(f"Wall time to {title} the children, to client-go's", ours / theirs, 1.15)
    for (passes, count), least in zip(REPLICAS.items(), (3.5, 1.6), strict=True):
        one, many = (median("sharing", f"{passes}, {each}", "rate") for each in (1, count))
        yield Target(f"Time for passes that are {passes}, {count} replicas to 1", one / many, 1 / least)
    ours, theirs = (median("queue", name, "cycle") for name in (OURS, ASYNCIO))
    yield Target("Add, get and done, to asyncio.Queue's", ours / theirs, 3)
    for verb in ("validate", "default"):
        ours, models = (
            median("admission", name, verb) / median("admission", KOPF, verb) for name in (OURS, MODELS)
        )
        yield Target(f"CPU to {verb} a pod, to kopf's", ours, 0.5, models)
    ours, models = (1e3 * median("admission-relist", name, "call_p99") for name in (OURS, MODELS))
    yield Target("An admission call during a relist, p99, ms", ours, 20, models)
    yield from _growth(results)
    for usage in ("", WITH_USAGE):
        few, many = (median("shared-claim", f"{count}{usage}", "cpu") for count in SHARED_CLAIM_PODS)
        yield Target(f"The collector's CPU, 1,000 pods on a claim to 100{usage}", many / few, 12)
    yield from _fleet(results)
    yield Target("The manager's peak RSS, MB", worst("manager", [FIRST_PASS, WARM], "peak"), 200)
    yield Target("Its longest stall in a scrape, ms", 1e3 * worst("scrape", [SCRAPED], "stall"), 100)
    yield Target("What scrapes add to its RSS, %", 100 * worst("scrape", [SCRAPED], "added"), 15)
    yield Target("Its idle CPU, % of a core", 100 * median("manager", WARM, "idle"), 1)
    yield Target("Its writes in a warm restart and idle", worst("manager", [WARM], "writes"), 0)
    yield Target(
        "A live change in its first pass, p99, ms", 1e3 * median("manager", FIRST_PASS, "live_p99"), 250
    )


def _growth(results: Results) -> Iterator[Target]:
    """The cost of each pod, without that of the process with one pod: start-up would flatter the ratio."""
    sizes = sorted(map(int, results.samples.get("scale", ())))
    if len(sizes) < 3:
        return
    base, few, many = sizes[0], sizes[1], sizes[-1]
    for figure, title in (("cpu", "CPU"), ("peak", "Memory")):
        fixed = results.median("scale", str(base), figure)
        small, large = ((results.median("scale", str(n), figure) - fixed) / (n - base) for n in (few, many))
        yield Target(f"{title} for each pod, at {many:,} to at {few:,}", large / small, 1.2)


def _fleet(results: Results) -> Iterator[Target]:
    for scenario, unit in ("disk-claims", "node's claim"), ("disk-pool", "disk of a pool"):
        if len(sizes := sorted(map(int, results.samples.get(scenario, ())))) == 2:
            small, large = (results.median(scenario, str(size), "cpu") / size for size in sizes)
            yield Target(f"CPU for each {unit}, at {sizes[1]:,} to at {sizes[0]:,}", large / small, 1.2)
    for size in sorted(results.samples.get("disk-pool", ()), key=int)[-1:]:
        yield Target("A pool's writes at rest", results.median("disk-pool", size, "later_writes"), 0)


def number(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _spread(values: list[float], factor: float) -> str:
    if not values:
        return ""
    ordered = sorted(value * factor for value in values)
    low, high = number(ordered[0]), number(ordered[-1])
    return number(statistics.median(ordered)) + (f" ({low} to {high})" if low != high else "")


def _table(head: list[str], body: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(head, *body, strict=True)]
    rows = [head, ["-" * width for width in widths], *body]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
