"""Metrics, alerts and the dashboard, against a real Prometheus that scrapes a real manager."""

import json
import math
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest
import pytest_asyncio
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.manifests.support import (
    MANIFESTS,
    NAMESPACE,
    as_deployed,
    endpoint,
    fetch,
    load,
    named,
    ready,
    render_with,
)
from tests.manifests.trouble import GiB, Trouble
from tests.support.docs import ROOT
from tests.support.managers import metric, process
from tests.support.objects import bound_claim, config_map
from tests.support.widgets import ConfigMap
from volumectl import Client, Manager
from volumectl.testing import eventually

[ALERTS] = load("components/monitoring/alerts.yaml")
RULES = [rule for group in ALERTS["spec"]["groups"] for rule in group["rules"]]
MANAGER_RULES, STORAGE_RULES = (group["rules"] for group in ALERTS["spec"]["groups"])
DASHBOARD = json.loads((MANIFESTS / "components/monitoring/dashboard.json").read_text())
STORAGE_ROW = [panel["title"] for panel in DASHBOARD["panels"]].index("Storage")
[MONITOR] = load("components/monitoring/service-monitor.yaml")
# One page has the series of every manager, and then those of the storage controllers.
GENERAL_METRICS, STORAGE_METRICS = (ROOT / "docs/metrics.md").read_text().split("\n## Storage\n")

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
    deployment = named(items, "Deployment", "volumectl-manager")
    async with await as_deployed(control_plane, deployment, "--smb-image=example.com/smb") as manager:
        await ready(manager)
        await manager.prints("started controller=node-collector")
        async with Client(kubeconfig=control_plane.kubeconfig) as client:
            await bound_claim(client, "default", "first")
        yield await endpoint(manager, "/metrics")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def query(metrics_url, tmp_path_factory):
    """Asks a Prometheus that scrapes the manager, and gives the values that are numbers."""
    folder = tmp_path_factory.mktemp("prometheus")
    # The Prometheus Operator gives each target its namespace.
    target = {"targets": [metrics_url.split("/")[2]], "labels": {"namespace": NAMESPACE}}
    honor_labels = MONITOR["spec"]["endpoints"][0].get("honorLabels", False)
    job = {"job_name": "volumectl", "honor_labels": honor_labels, "static_configs": [target]}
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


def families_on(page):
    rows = re.findall(r"^\| `(\w+)` \| (\w+) \|([^|]*)\|", page, re.M)
    return {name: (kind, re.findall(r"`(\w+)`", labels)) for name, kind, labels in rows}


async def assert_panels_have_data(query, panels):
    panels = [panel for panel in panels if panel["type"] != "row"]
    assert panels
    assert all(panel["targets"] for panel in panels)
    for target in (target for panel in panels for target in panel["targets"]):
        expression = target["expr"].replace("$job", "volumectl").replace("$__rate_interval", "5m")

        async def has_data(expression=expression):
            assert await query(expression), expression
            return True

        await eventually(has_data)


async def assert_series_exist(query, rule):
    selectors = re.findall(r"\w+{[^}]*}", rule["expr"])
    assert selectors
    for selector in selectors:
        assert await query(selector), selector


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
    manager = Manager(
        "plain",
        kubeconfig=control_plane.kubeconfig,
        leader_elect=True,
        share_keys=True,
        metrics_bind_address="127.0.0.1:0",
    )

    # Only a key that is slowed shows the labels of that metric.
    @manager.controller(maps := manager.informer(ConfigMap, labels="spinning"), sharded=True)
    async def spin(key):
        if found := maps.lister.get(key):
            await manager.client.patch(found, {"data": {"after": found.metadata.resource_version}})

    async with manager:
        spinning = await manager.client.create(config_map("default", "spinning", {"spinning": "yes"}))
        await eventually(lambda: metric(manager, "volumectl_controller_slowed_key"), timeout=120)
        served = families_in(await fetch(f"{manager.metrics_url}/metrics"))
        await manager.client.delete(spinning)
    assert families_on(GENERAL_METRICS) == served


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
    await assert_panels_have_data(query, DASHBOARD["panels"][:STORAGE_ROW])
    [jobs] = [each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]
    assert await query(re.fullmatch(r"label_values\((\w+), job\)", jobs)[1])


@needs_prometheus
@on_one_loop
async def test_alerts_read_series_that_exist_and_are_quiet_on_a_healthy_manager(query):
    for rule in MANAGER_RULES:
        await assert_series_exist(query, rule)
    for rule in RULES:
        await eventually(lambda rule=rule: query(rule["expr"]), lambda values: values == [])


@needs_prometheus
@on_one_loop
async def test_storage_in_trouble_raises_each_alert_and_its_series_go_with_it(
    control_plane, metrics_url, query
):
    async def shows(expression, *values):
        async def check():
            assert sorted(await query(expression)) == sorted(values), expression
            return True

        await eventually(check, timeout=60)

    def in_40_days(alert):
        [rule] = [each for each in STORAGE_RULES if each["alert"] == f"Volumectl{alert}"]
        return f"({rule['expr']})".replace("time()", "(time() + 40 * 86400)").replace("[6h:5m]", "[5m:1s]")

    async def fires(alert, **labels):
        """For just one object, which has those labels. Alerts of other tests' objects do not count."""
        matchers = ",".join(f'{name}="{value}"' for name, value in labels.items())
        await shows(f"count({in_40_days(alert)} and on ({','.join(labels)}) {{{matchers}}})", 1)

    async with Client(kubeconfig=control_plane.kubeconfig) as client:
        storage = await Trouble.make(client)
        data = 'namespace="shop",persistentvolumeclaim="data"'
        await shows(f'volumectl_claim_workload{{{data},owner_kind="Pod",owner_name="db"}}', 1)
        await shows(f"volumectl_claim_autoresize_limit_bytes{{{data}}}", 1024 * GiB)
        await shows(f"volumectl_claim_autoresize_headroom_bytes{{{data}}}", 1023 * GiB)
        # At this rate it needs more than it has, and less than its limit.
        for used in (1000, 8 * 2**20):
            await storage.sample(used)
            await shows(f"volumectl_claim_used_bytes{{{data}}}", used)
        await shows(in_40_days("ClaimFillingUp"))
        # The class no longer lets it grow, so its limit is of no use.
        await client.patch(storage.storage_class, {"allowVolumeExpansion": False})
        await storage.sample(GiB // 2)
        await fires("ClaimFillingUp", namespace="shop", persistentvolumeclaim="data")
        await fires("ResizeStuck", namespace="shop", persistentvolumeclaim="stuck")
        await shows(f"count({in_40_days('ResizeStuck')})", 1)
        await fires("ClaimIdle", namespace="shop", persistentvolumeclaim="scaled-down")
        await fires("VolumeOrphaned", persistentvolume="shop-deleted", claim_namespace="shop", name="deleted")
        await fires("VolumeOrphaned", persistentvolume="unbound")
        await fires("VolumeOrphaned", persistentvolume="gone", claim_namespace="lab", name="results")
        await fires("DiskFailed", localdisk="pulled", node="w1", phase="Missing")
        await fires("DiskFailed", localdisk="dying", node="w1", phase="Failed")
        await shows(f"count({in_40_days('DiskFailed')})", 2)
        await fires("PoolRunningOut", localdiskpool="fast")
        await fires("ShareDown", namespace="shop", smb="files")

        for rule in STORAGE_RULES:
            await eventually(partial(assert_series_exist, query, rule), lambda _: True)
        await assert_panels_have_data(query, DASHBOARD["panels"][STORAGE_ROW:])
        text, documented = await fetch(metrics_url), families_on(STORAGE_METRICS)
        assert promtool("check", "metrics", input=text) == ""
        of_objects = re.compile("volumectl_(claim|volume|disk|pool|smb)_")
        assert {name: it for name, it in families_in(text).items() if of_objects.match(name)} == documented

        await storage.start_share()
        await shows('volumectl_smb_ready{namespace="shop",smb="files"}', 1)
        await client.delete(storage.node)
        await shows('count(volumectl_disk_phase{phase="Missing"})', 3)
        await storage.remove()
        others = 'namespace!="default",persistentvolume!~"default-.*"'
        await shows(f'{{__name__=~"{"|".join(documented)}",{others}}}')


def test_the_dashboard_counts_every_storage_alert():
    counted = re.findall(r'alertname=\\"(\w+)', json.dumps(DASHBOARD))
    assert counted == [rule["alert"] for rule in STORAGE_RULES]


def test_the_manual_explains_every_alert():
    explained = re.findall(r"^\| `(Volumectl\w+)` \|", (ROOT / "docs/operations.md").read_text(), re.M)
    assert explained == [rule["alert"] for rule in RULES]
