"""An admin's way through docs/install.md. Each test goes on from where the one before it stopped."""

import contextlib
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.manifests.support import NAMESPACE, blocks_for, make_checkout, named
from tests.node.rig import MiB, claim, local_claim, local_volume, sleeping_pod, storage_class
from tests.support.docs import ROOT
from tests.support.helm import helm_program

OVERLAY, WITHOUT_SMB = blocks_for(__file__, "docs/install.md", "yaml")
INSTALL, UPGRADE, TURN_OFF, REMOVE_SOFTWARE, REMOVE_RESOURCES = blocks_for(__file__, "docs/install.md", "sh")
[TROUBLESHOOT] = blocks_for(__file__, "docs/operations.md", "sh")
[VALUES] = blocks_for(ROOT / "tests/manifests/test_chart.py", "docs/install.md", "yaml")
HELM_INSTALL, _, HELM_UNINSTALL = blocks_for(ROOT / "tests/manifests/test_chart.py", "docs/install.md", "sh")

APP = "installed"
IMAGE = "registry.example.com/volumectl"


class Site:
    """The admin's checkout and overlay."""

    def __init__(self, node):
        self._node = node
        self.overlay = make_checkout(node.directory(), OVERLAY)

    def run(self, script):
        argv = [
            "sh",
            "-ec",
            f'cd "$0"; PATH="$1:$PATH"\n{script}',
            self.overlay.parents[1],
            helm_program().parent,
        ]
        return self._node.run(argv, timeout=300).stdout


@pytest.fixture(scope="module")
def site(node):
    node.uninstall()
    for image, name in [
        (node.images.manager, f"{IMAGE}:0.1.0"),
        (node.images.manager, f"{IMAGE}:0.2.0"),
        (node.images.smb, f"{IMAGE}-smb:0.1.0"),
    ]:
        node.run(["ctr", "--namespace=k8s.io", "images", "tag", "--force", image, name])
    site = Site(node)
    site.run(INSTALL)
    yield site
    node.kubectl(
        "delete", "deployments,daemonsets", "--all", f"--namespace={NAMESPACE}", "--cascade=foreground"
    )


@pytest.fixture(scope="module")
def database(node):
    """A StatefulSet whose one pod has written a file to a local volume. Yields that volume's device."""
    labels = {"app": "db"}
    request = {"requests": {"storage": "300Mi"}}
    claim_spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": APP, "resources": request}
    pod_spec = sleeping_pod(APP, "db", "data")["spec"]
    del pod_spec["volumes"]
    stateful_set = {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"namespace": APP, "name": "db"},
        "spec": {
            "serviceName": "db",
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod_spec},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec}],
        },
    }
    node.kubectl("create", "namespace", APP)
    device, growable = node.loop_device(320 * MiB), {"volumectl.io/resize": "true"}
    node.apply(storage_class(APP, annotations=growable), local_volume(APP, device, APP), stateful_set)
    node.wait_ready(APP, "db-0")
    node.exec(APP, "db-0", ["sh", "-c", "echo precious > /data/file"])
    yield device
    made = [f"namespace/{APP}", f"pv/{APP}", f"pv/{APP}-later", f"storageclass/{APP}"]
    node.kubectl("delete", *made, "--ignore-not-found", "--wait=false")


@pytest.fixture(scope="module")
def share(node, site, database):
    """An SMB whose server has been made."""
    spec = {"usersSecret": "users", "shares": [{"name": "files", "claimName": "files"}]}
    metadata = {"namespace": APP, "name": "share"}
    node.kubectl(
        "create", "secret", "generic", "users", f"--namespace={APP}", "--from-literal=ann=a password"
    )
    node.apply(
        *local_claim(APP, "files", node.directory()),
        {"apiVersion": "volumectl.io/v1alpha1", "kind": "SMB", "metadata": metadata, "spec": spec},
    )
    node.wait(lambda: node.items("deployments", APP), what="the SMB's Deployment")
    yield
    node.kubectl("delete", f"pv/{APP}-files", f"storageclass/{APP}-files", "--wait=false")


@pytest.fixture
def claimed_disk(node, site, database):
    """A disk that the agent published, and on which the pod `tenant` has written a file."""
    device, name = node.loop_device(320 * MiB), f"{APP}-disk"
    overlay = yaml.safe_load(site.overlay.read_text())
    overlay["components"] = ["../manifests/components/disk-agent"]
    flag = {"op": "add", "path": "/spec/template/spec/containers/0/args/-"}
    patch = json.dumps([{**flag, "value": f"--disk-include={device.path}"}])
    overlay["patches"].append({"target": {"kind": "DaemonSet"}, "patch": patch})
    site.overlay.write_text(json.dumps(overlay))
    site.run("kubectl apply -k site")
    spec = {"nodeName": node.name, "storageClassName": name, "fsType": "xfs"}
    node.apply(
        {
            "apiVersion": "volumectl.io/v1alpha1",
            "kind": "LocalDiskClaim",
            "metadata": {"name": name},
            "spec": spec,
        }
    )
    [volume] = node.wait(lambda: node.get("localdiskclaim", name)["status"]["volumes"], what="a volume")
    node.apply(claim(APP, "disk", name, "300Mi"), sleeping_pod(APP, "tenant", "disk"))
    node.wait_ready(APP, "tenant")
    node.exec(APP, "tenant", ["sh", "-c", "echo irreplaceable > /data/file"])
    yield device
    left = [f"pv/{volume}", f"pv/{APP}-rescue", f"storageclass/{APP}-rescue"]
    node.kubectl("delete", *left, "--ignore-not-found", "--wait=false")


def managers(node):
    pods = node.items("pods", NAMESPACE, labels="app.kubernetes.io/component=manager")
    return {pod["metadata"]["name"]: pod for pod in pods}


def leader(node):
    return node.get("lease", "volumectl", NAMESPACE)["spec"]["holderIdentity"].partition("_")[0]


def settled_managers(node):
    """The two pods, once all others have ended and one of them leads."""

    def settled():
        pods = managers(node)
        assert len(pods) == 2, list(pods)
        assert leader(node) in pods
        return pods

    return node.wait(settled, what="two managers, one of which leads")


def add_claims(node, *names):
    node.apply(*(claim(APP, name, "none", "1Mi") for name in names))


def wait_for_runtimes(node, *names):
    def phases():
        return {each["metadata"]["name"]: each["status"]["phase"] for each in node.items("pvcr", APP)}

    node.wait(lambda: phases().keys() >= set(names), what=f"the runtimes {names}")


def test_two_replicas_run_on_their_own_account_and_one_leads(node, site):
    pods = settled_managers(node)
    for name, pod in pods.items():
        assert pod["spec"]["serviceAccountName"] == "volumectl-manager"
        assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
        assert node.exec(NAMESPACE, name, ["id", "-u"]) == "65532\n"

    output = node.wait(lambda: (text := site.run(TROUBLESHOOT)) and "standing by" in text and text)
    assert "leading, as" in output
    assert output.endswith("ok\nok\n")
    assert "forbidden" not in output


def test_each_replica_serves_metrics_at_the_address_that_the_service_lists(node, site):
    def addresses():
        slices = node.items(
            "endpointslices", NAMESPACE, labels="kubernetes.io/service-name=volumectl-metrics"
        )
        found = [
            f"{it['addresses'][0]}:{each['ports'][0]['port']}" for each in slices for it in each["endpoints"]
        ]
        assert len(found) == 2, found
        return found

    fetch = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], timeout=30).read().decode())"
    pages = [
        node.run([sys.executable, "-c", fetch, f"http://{it}/metrics"]).stdout for it in node.wait(addresses)
    ]
    leading = 'leader_election_master_status{name="volumectl"} 1.0'
    assert sorted(leading in page for page in pages) == [False, True]


def test_a_stateful_set_on_a_local_volume_shows_in_kubectl_get_pvcr(node, site, database):
    row = ["data-db-0", "InUse", f'["{node.name}"]', "1", "StatefulSet", "db"]

    def shown():
        assert node.kubectl("get", "pvcr", f"--namespace={APP}", "--no-headers").split()[: len(row)] == row
        return True

    node.wait(shown)


def test_deleting_the_leaders_pod_loses_no_change(node, site, database):
    settled_managers(node)
    old = leader(node)
    add_claims(node, "before")
    node.kubectl("delete", "pod", old, f"--namespace={NAMESPACE}", "--wait=false")
    add_claims(node, "during")
    node.apply(sleeping_pod(APP, "reader", "before"))
    node.wait(lambda: leader(node) not in ("", old), what="a new leader")
    add_claims(node, "after")

    wait_for_runtimes(node, "before", "during", "after")
    node.wait(lambda: node.get("pvcr", "before", APP)["status"]["workloads"][0]["name"] == "reader")
    assert old not in settled_managers(node)


def test_an_upgrade_replaces_the_pods_and_keeps_the_resources(node, site, database):
    before = node.wait(lambda: node.get("pvcr", "data-db-0", APP))
    site.overlay.write_text(OVERLAY.replace("newTag: 0.1.0", "newTag: 0.2.0"))
    site.run(UPGRADE)
    assert {pod["spec"]["containers"][0]["image"] for pod in settled_managers(node).values()} == {
        f"{IMAGE}:0.2.0"
    }
    add_claims(node, "upgraded")
    wait_for_runtimes(node, "upgraded")
    assert node.get("pvcr", "data-db-0", APP) == before


def test_a_controller_is_turned_off_together_with_its_role(node, site, share):
    def may_create_deployments():
        account = f"--as=system:serviceaccount:{NAMESPACE}:volumectl-manager"
        return node.kubectl("auth", "can-i", "create", "deployments", account, check=False).strip()

    assert may_create_deployments() == "yes"
    site.overlay.write_text(site.overlay.read_text() + WITHOUT_SMB)
    site.run(TURN_OFF)
    site.run("kubectl apply -k site")
    assert may_create_deployments() == "no"
    settled_managers(node)
    add_claims(node, "without-smb")
    wait_for_runtimes(node, "without-smb")
    log = node.kubectl("logs", leader(node), f"--namespace={NAMESPACE}")
    assert "controller=node-collector" in log
    assert "controller=smb" not in log


def test_uninstalling_leaves_what_the_manual_says(node, site, share, claimed_disk):
    def ours(kinds):
        return [name for name in node.kubectl("get", kinds, "--output=name").split() if "volumectl" in name]

    site.run(REMOVE_SOFTWARE)
    assert ours("namespaces,clusterroles,clusterrolebindings") == []
    assert node.get("pvcr", "data-db-0", APP)
    assert len(node.items("deployments", APP)) == 1

    site.run(REMOVE_RESOURCES)
    assert ours("crds") == []
    node.wait(lambda: not node.items("deployments,services", APP), what="the garbage collector")
    for name in ("data-db-0", "files", "disk"):
        assert node.get("pvc", name, APP)["status"]["phase"] == "Bound"
    assert node.exec(APP, "db-0", ["cat", "/data/file"]) == "precious\n"
    assert node.exec(APP, "tenant", ["cat", "/data/file"]) == "irreplaceable\n"

    assert f"devicePath: {claimed_disk.path}\n" in site.run("cat volumectl-resources.yaml")
    node.kubectl("delete", "pod", "tenant", f"--namespace={APP}")
    node.apply(*local_claim(APP, "rescue", claimed_disk), sleeping_pod(APP, "rescue", "rescue"))
    node.wait_ready(APP, "rescue")
    assert node.exec(APP, "rescue", ["cat", "/data/file"]) == "irreplaceable\n"


@pytest.fixture
def release(node, site, database):
    """The chart, on a cluster with no trace of volumectl. Yields the two more disks that its agent has."""
    later, doomed = node.loop_device(320 * MiB), node.loop_device(16 * MiB)
    values = yaml.safe_load(VALUES) | {
        "replicas": 1,
        "controllers": {"smb": False},
        "usage": {"enabled": True},
        "diskAgent": {"enabled": True, "include": [each.path for each in (database, later, doomed)]},
    }
    site.overlay.with_name("values.yaml").write_text(json.dumps(values))
    try:
        site.run(f"{HELM_INSTALL.strip()} --wait --timeout=280s")
        yield later, doomed
    finally:
        site.run(f"{HELM_UNINSTALL.strip()} --ignore-not-found --cascade=foreground --wait")
        node.wait(lambda: not node.items("pods", NAMESPACE), what="the release's pods to end")
        site.run(REMOVE_RESOURCES)


@contextlib.contextmanager
def prometheus(node, site):
    """One that scrapes the manager, and has the chart's alerts with their hours cut to seconds.

    Yields a function from a query to the labels of its series.
    """
    rendered = site.run("helm template volumectl manifests/chart --set=monitoring.enabled=true")
    items = list(filter(None, yaml.load_all(rendered, yaml.CSafeLoader)))
    rules = named(items, "PrometheusRule", "volumectl")["spec"]
    for rule in (rule for group in rules["groups"] for rule in group["rules"]):
        rule |= {"for": "0s", "expr": re.sub(r"\[\w+:\w+]", "[10m:2s]", rule["expr"])}
    [endpoint] = named(items, "ServiceMonitor", "volumectl")["spec"]["endpoints"]
    job = {
        "job_name": "volumectl",
        "honor_labels": endpoint["honorLabels"],
        "static_configs": [
            {"targets": [f"{pod['status']['podIP']}:8080" for pod in managers(node).values()]}
        ],
    }
    pace = {"scrape_interval": "4s", "evaluation_interval": "2s"}
    folder, address = node.directory(), "127.0.0.1:9090"
    (folder / "rules.yaml").write_text(json.dumps(rules))
    config = {"global": pace, "rule_files": ["rules.yaml"], "scrape_configs": [job]}
    (folder / "prometheus.yml").write_text(json.dumps(config))
    argv = [
        "prometheus",
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address={address}",
        "--web.enable-lifecycle",
    ]

    def request(path, *flags):
        return node.run(["curl", "--silent", "--fail", *flags, f"http://{address}{path}"], check=False).stdout

    def query(expression):
        answer = request("/api/v1/query", "--data-urlencode", f"query={expression}")
        return [each["metric"] for each in json.loads(answer)["data"]["result"]]

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(node.run, argv, timeout=900)
        try:
            node.wait(lambda: request("/-/ready"), what="Prometheus")
            yield query
        finally:
            request("/-/quit", "--request", "POST")
            running.result()


def test_installed_by_helm_it_grows_a_stateful_set_raises_alerts_and_traces_an_orphan(
    node, site, database, release
):
    def volumes(*flags):
        lines = node.run([sys.executable, "-m", "volumectl", "volumes", *flags]).stdout.splitlines()
        return {cells[0]: cells[1:] for cells in map(str.split, lines)}

    def wait_until_grown(ordinal):
        def grown():
            request = node.get("pvc", f"data-db-{ordinal}", APP)["spec"]["resources"]["requests"]["storage"]
            assert request == "400Mi"
            kibibytes = node.exec(APP, f"db-{ordinal}", ["df", "-Pk", "/data"]).splitlines()[1].split()[1]
            return int(kibibytes) * 1024 > 400 * MiB

        node.wait_ready(APP, f"db-{ordinal}")
        node.wait(grown, timeout=300, what=f"the filesystem of db-{ordinal} to grow")

    later, doomed = release
    policy = {"podSelector": {"matchLabels": {"app": "db"}}, "labels": ["app"]}
    kind = {"apiVersion": "volumectl.io/v1alpha1", "kind": "MetadataPolicy"}
    node.apply({**kind, "metadata": {"name": APP}, "spec": policy}, local_volume(f"{APP}-later", later, APP))
    for device in (database, later):
        device.grow(512 * MiB)

    def sizes():
        return sorted(each["status"]["capacityBytes"] // MiB for each in node.items("localdisks"))

    node.wait(lambda: sizes() == [16, 512, 512], what="the agent to find the disks")
    the_set = ["statefulset/db", f"--namespace={APP}"]
    uid = node.get("statefulset", "db", APP)["metadata"]["uid"]
    node.kubectl("annotate", *the_set, "volumectl.io/claim-size.data=400Mi")
    wait_until_grown(0)
    node.kubectl("scale", *the_set, "--replicas=2")
    wait_until_grown(1)
    assert node.get("statefulset", "db", APP)["metadata"]["uid"] == uid
    assert node.exec(APP, "db-0", ["cat", "/data/file"]) == "precious\n"

    with prometheus(node, site) as query:

        def firing(alert, labels=""):
            return query(f'ALERTS{{alertname="{alert}",alertstate="firing",{labels}}}')

        [disk] = [each for each in node.items("localdisks") if each["status"]["devicePath"] == doomed.path]
        the_claim = f'namespace="{APP}",persistentvolumeclaim="data-db-0"'
        # A rise shows only against samples from before it.
        node.wait(lambda: query(f"count_over_time(volumectl_claim_used_bytes{{{the_claim}}}[10m]) > 1"))
        assert query("volumectl_disk_phase") and firing("VolumectlDiskFailed") == []
        doomed.detach()
        node.exec(APP, "db-0", ["fallocate", "-l", "300M", "/data/ballast"])
        [pulled] = node.wait(lambda: firing("VolumectlDiskFailed"), what="the alert of the disk")
        assert (pulled["localdisk"], pulled["phase"]) == (disk["metadata"]["name"], "Missing")
        node.wait(lambda: firing("VolumectlClaimFillingUp", the_claim), timeout=300, what="that of the claim")

    node.kubectl("delete", "namespace", APP, timeout=300)
    for name in (APP, f"{APP}-later"):
        node.wait(lambda name=name: node.get("pv", name)["status"]["phase"] == "Released")
    orphans = volumes("--orphaned", f"--namespace={APP}")
    assert orphans[f"pv/{APP}"][3:] == [APP, "data-db-0", "sts/db", "app=db"]
    assert orphans[f"pv/{APP}-later"][3:] == [APP, "data-db-1", "sts/db", "app=db"]
