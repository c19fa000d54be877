import math
from xml.etree import ElementTree

import pytest

from benchmarks._chart import chart
from benchmarks._cluster import total
from benchmarks._report import report, targets
from benchmarks._results import CLIENT_GO, CLOUDCOIL, KOPF, OFFICIAL, OURS, Results


@pytest.fixture
def results(tmp_path):
    results = Results(tmp_path / "results.json")
    results.setting = {"Pods": "10"}
    for cpu in (1, 9, 3):
        results.add("informer", OURS, cpu=cpu, peak=50, update=0.001)
    for name, cpu in ((CLIENT_GO, 2), (CLOUDCOIL, 30), (OFFICIAL, 60)):
        results.add("informer", name, cpu=cpu, peak=100, update=0.002)
    results.add("informer", KOPF, gave_up_after=120, peak=200)
    return results


def measured(results):
    return {each.title: each.measured for each in targets(results) if not math.isnan(each.measured)}


def test_ratios_are_of_medians_and_what_was_not_measured_has_no_verdict(results):
    assert measured(results) == {
        "CPU to sync, to client-go's": 1.5,
        "CPU to sync, to the best Python peer's": 0.1,
        "CPU for an update, to client-go's": 0.5,
        "Peak RSS, to client-go's": 0.5,
    }


def test_a_partial_run_prints_from_its_file_with_ranges_and_misses(results):
    saved = Results(results.path)
    saved.load()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in report(saved).splitlines()]
    assert [OURS, "3 (1 to 9)", "50", "1", ""] in rows
    assert ["CPU to sync, to client-go's", "0.7", "1.5", "NO", ""] in rows


def test_start_up_does_not_hide_a_cost_that_grows_faster_than_the_pods(results):
    for pods, cost in ((1, 100), (11, 110), (101, 300)):
        results.add("scale", str(pods), cpu=cost, peak=cost)
    assert measured(results)["CPU for each pod, at 101 to at 11"] == 2


def test_the_chart_has_bars_to_scale_and_none_for_an_unfinished_peer(results):
    svg = ElementTree.fromstring(chart(results))
    widths = [float(bar.get("width")) for bar in svg.findall("{*}rect[@x]")]
    assert len(widths) == 5 + 4 + 4
    assert [width / widths[0] for width in widths[:5]] == [1, 2, 2, 2, 4]
    assert "not synced after 120 s" in [text.text for text in svg.findall("{*}text")]


def test_samples_are_summed_by_name_and_labels():
    metrics = 'calls{method="GET"} 5.0\ncalls{method="POST"} 2.0\ncalls_created 9\nplain 1e+01\n'
    assert (total(metrics, "calls"), total(metrics, "calls", "POST"), total(metrics, "plain")) == (7, 2, 10)
