"""Metrics, alerts and the dashboard, against a real Prometheus that scrapes a real manager."""

import json
import math
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import pytest_asyncio
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.manifests.support import MANIFESTS, as_deployed, endpoint, fetch, load, named, ready, render_with
from tests.support.docs import ROOT
from tests.support.managers import metric, process
from tests.support.objects import bound_claim, config_map
from tests.support.widgets import ConfigMap
from volumectl import Client, Manager
from volumectl.testing import eventually

[ALERTS] = load("components/monitoring/alerts.yaml")
RULES = [rule for group in ALERTS["spec"]["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((MANIFESTS / "components/monitoring/dashboard.json").read_text())

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="needs prometheus and promtool"
)
on_one_loop = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def metrics_url(control_plane, tmp_path_factory):
    """A leader as the manifests run it, with usage on and one claim to work on."""
    folder = tmp_path_factory.mktemp("overlay")
    items = await render_with(control_plane, folder, ["usage"])
    await control_plane.kubectl("apply", "-k", folder)
    async with await as_deployed(control_plane, named(items, "Deployment", "volumectl-manager")) as manager:
        await ready(manager)
        await manager.prints("started controller=node-collector")
        async with Client(kubeconfig=control_plane.kubeconfig) as client:
            await bound_claim(client, "default", "first")
        yield await endpoint(manager, "/metrics")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def query(metrics_url, tmp_path_factory):
    """Asks a Prometheus that scrapes the manager, and gives the values that are numbers."""
    folder = tmp_path_factory.mktemp("prometheus")
    job = {"job_name": "volumectl", "static_configs": [{"targets": [metrics_url.split("/")[2]]}]}
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
    (folder / "prometheus.yml").write_text(json.dumps(config))
    argv = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
    async with process("prometheus", *argv, cwd=folder) as prometheus:
        address = (await prometheus.prints(r'"Listening on" address=(\S+)'))[1]
        await prometheus.prints("ready to receive web requests")

        async def ask(expression):
            answer = json.loads(await fetch(f"http://{address}/api/v1/query", query=expression))
            assert answer["status"] == "success", (expression, answer)
            values = [float(each["value"][1]) for each in answer["data"]["result"]]
            return [value for value in values if math.isfinite(value)]

        await eventually(lambda: ask('up{job="volumectl"} == 1'), timeout=90)
        yield ask


def promtool(*args, **options):
    done = subprocess.run(["promtool", *args], capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def families_in(text):
    """The type and the labels of each metric, by the name that a query would start with."""
    labels = {
        family.name: sorted({name for sample in family.samples for name in sample.labels} - {"le"})
        for family in text_string_to_metric_families(text)
    }
    return {
        name: (kind, labels[name.removesuffix("_total") if kind == "counter" else name])
        for name, kind in re.findall(r"^# TYPE (\S+) (\w+)$", text, re.M)
    }


@needs_prometheus
def test_each_alert_fires_when_it_should_and_not_before(tmp_path):
    (tmp_path / "rules.yaml").write_text(json.dumps(ALERTS["spec"]))
    cases = Path(shutil.copy(Path(__file__).with_name("alerts.test.yaml"), tmp_path))
    promtool("check", "rules", "--lint-fatal", tmp_path / "rules.yaml")
    promtool("test", "rules", cases)
    checks = [
        check for case in yaml.safe_load(cases.read_text())["tests"] for check in case["alert_rule_test"]
    ]
    for fires in (True, False):
        covered = {check["alertname"] for check in checks if ("exp_alerts" in check) == fires}
        assert covered == {rule["alert"] for rule in RULES}


@needs_prometheus
@on_one_loop
async def test_promtool_finds_no_fault_in_the_metrics(metrics_url):
    assert promtool("check", "metrics", input=await fetch(metrics_url)) == ""


@on_one_loop
async def test_the_reference_lists_what_a_plain_manager_serves(control_plane):
    rows = re.findall(r"^\| `(\w+)` \| (\w+) \|([^|]*)\|", (ROOT / "docs/metrics.md").read_text(), re.M)
    manager = Manager(
        "plain", kubeconfig=control_plane.kubeconfig, leader_elect=True, metrics_bind_address="127.0.0.1:0"
    )

    # Only a key that is slowed shows the labels of that metric.
    @manager.controller(maps := manager.informer(ConfigMap, labels="spinning"))
    async def spin(key):
        if found := maps.lister.get(key):
            await manager.client.patch(found, {"data": {"after": found.metadata.resource_version}})

    async with manager:
        spinning = await manager.client.create(config_map("default", "spinning", {"spinning": "yes"}))
        await eventually(lambda: metric(manager, "volumectl_controller_slowed_key"), timeout=120)
        served = families_in(await fetch(f"{manager.metrics_url}/metrics"))
        await manager.client.delete(spinning)
    assert {name: (kind, re.findall(r"`(\w+)`", labels)) for name, kind, labels in rows} == served


@on_one_loop
async def test_what_the_controllers_add_is_on_their_pages(metrics_url):
    pages = [ROOT / "docs/metrics.md", *ROOT.glob("docs/controllers/*.md")]
    documented = {name for page in pages for name in re.findall(r"`(\w+)[`{]", page.read_text())}
    served = families_in(await fetch(metrics_url))
    # prometheus_client gives each counter and histogram a gauge of when it was made.
    assert [name for name in served if name not in documented and not name.endswith("_created")] == []


@needs_prometheus
@on_one_loop
async def test_every_query_of_the_dashboard_returns_data(control_plane, query):
    # A rate needs work that was done between two scrapes.
    async with Client(kubeconfig=control_plane.kubeconfig) as client:
        await bound_claim(client, "default", "second")
    panels = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
    assert panels
    assert all(panel["targets"] for panel in panels)
    for target in (target for panel in panels for target in panel["targets"]):
        expression = target["expr"].replace("$job", "volumectl").replace("$__rate_interval", "5m")

        async def has_data(expression=expression):
            assert await query(expression), expression
            return True

        await eventually(has_data)

    [jobs] = [each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]
    assert await query(re.fullmatch(r"label_values\((\w+), job\)", jobs)[1])


@needs_prometheus
@on_one_loop
async def test_alerts_read_series_that_exist_and_are_quiet_on_a_healthy_manager(query):
    for rule in RULES:
        selectors = re.findall(r"\w+{[^}]*}", rule["expr"])
        assert selectors
        for selector in selectors:
            assert await query(selector), selector
        await eventually(lambda rule=rule: query(rule["expr"]), lambda values: values == [])


def test_the_manual_explains_every_alert():
    explained = re.findall(r"^\| `(Volumectl\w+)` \|", (ROOT / "docs/operations.md").read_text(), re.M)
    assert explained == [rule["alert"] for rule in RULES]
