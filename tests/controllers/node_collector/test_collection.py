"""Usage collection on a real API server.

That server proxies to no loopback address, so the one call that reaches a kubelet is faked here.
tests/node/test_usage.py has a real one.
"""

import asyncio
import json
from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.support.managers import metric, settled, writes
from tests.support.objects import bound_claim, claim, create, pod
from volumectl import Key, Manager, ServerError
from volumectl.api._codec import decoder_for
from volumectl.api.views import Pod
from volumectl.controllers import node_collector
from volumectl.controllers.node_collector._usage import _reconcile as _usage_reader
from volumectl.controllers.node_collector._usage import _setup as _usage_setup
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.informers._view import View
from volumectl.testing import eventually

MiB = 2**20


class Kubelets:
    """Each node's answer: a list of pods' entries, another JSON value, an error, or None for silence."""

    def __init__(self):
        self.answers, self.reads, self.delays = {}, Counter(), {}
        self.in_flight = self.most_in_flight = 0

    async def get_subresource(self, kind, key, subresource, *, into, timeout):
        assert subresource == "proxy/stats/summary"
        self.reads[key.name] += 1
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer = self.answers.get(key.name, [])
            await asyncio.sleep(3600 if answer is None else self.delays.get(key.name, 0))
        finally:
            self.in_flight -= 1
        if isinstance(answer, Exception):
            raise answer
        return decoder_for(into)(json.dumps({"pods": answer}).encode())

    async def read_again(self, node):
        before = self.reads[node]
        await eventually(lambda: self.reads[node] >= before + 2)


def entry(user, used, *, minute=0, name="data", capacity=1000 * MiB, **more):
    volume = {
        "pvcRef": {"namespace": user["metadata"]["namespace"], "name": name},
        "time": f"2025-01-01T00:{minute:02}:00Z",
        "usedBytes": used,
        "availableBytes": capacity - used,
        "capacityBytes": capacity,
    }
    return {"podRef": {"uid": user["metadata"]["uid"]}, "volume": [{"name": "token"}, volume | more]}


@pytest.fixture
def kubelets(monkeypatch):
    monkeypatch.setattr(_usage_reader, "INTERVAL", 0.05)
    monkeypatch.setattr(_usage_reader, "SHORTEST_INTERVAL", 0.02)
    return Kubelets()


@pytest.fixture
def collector(kube_namespace, kubelets):
    def make(collect_usage=True):
        manager = Manager("volumectl", namespaces=[kube_namespace])
        node_collector.setup(manager, collect_usage=collect_usage)
        manager.client.get_subresource = kubelets.get_subresource
        return manager

    return make


@pytest.fixture
async def user(kube_client, kube_namespace):
    """Makes a pod of the claim on a new node. Returns the node's name and the pod."""
    nodes = []

    async def make(claim_name="data"):
        name = f"{kube_namespace}-{len(nodes)}"
        nodes.append(
            await create(kube_client, {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}})
        )
        return name, await create(kube_client, pod(kube_namespace, name, claim_name, node=name))

    yield make
    for node in nodes:
        await kube_client.delete(node)


@pytest.fixture
def status(kube_client, kube_namespace):
    async def wait_for(until=lambda it: it.phase, name="data"):
        key = Key(kube_namespace, name)
        return (await eventually(lambda: kube_client.get(Runtime, key), lambda it: until(it.status))).status

    return wait_for


def uses(amount):
    return lambda status: status.usage and status.usage.used_bytes == amount


async def passes_end(manager):
    def is_idle():
        return not any(
            metric(manager, name, controller="node-collector")
            for name in ("workqueue_depth", "controller_runtime_active_workers")
        )

    await eventually(lambda: metric(manager, "volumectl_claims") and is_idle())


async def test_usage_outlasts_idleness_restarts_and_pods_but_not_the_flag(
    kube_client, kube_namespace, run_manager, collector, kubelets, user, status
):
    await bound_claim(kube_client, kube_namespace, "data")
    node, app = await user()
    kubelets.answers[node] = [entry(app, 100 * MiB)]
    async with run_manager(collector()) as manager:
        first = (await status(uses(100 * MiB))).usage
        assert (first.observed_at, first.inodes_used) == (datetime(2025, 1, 1, tzinfo=UTC), None)
        before = writes(manager)
        kubelets.answers[node] = [entry(app, 100 * MiB, minute=30)]
        await kubelets.read_again(node)
        await passes_end(manager)
        assert writes(manager) == before

    for answer in (ServerError("the node is down"), [entry(app, 100 * MiB, minute=40)]):
        kubelets.answers[node] = answer
        async with run_manager(collector()) as manager:
            await kubelets.read_again(node)
            await passes_end(manager)
            assert writes(manager) == 0

    async with run_manager(collector()) as manager:
        await kube_client.delete(app)
        assert (await status(lambda it: it.phase == "Available")).usage == first
        await settled(manager)  # It would never settle if it kept reading a node that has no claims.

    async with run_manager(collector(collect_usage=False)):
        await status(lambda it: it.usage is None)


async def test_a_shared_claim_takes_the_newest_sample_of_its_own_pods(
    kube_client, kube_namespace, run_manager, collector, kubelets, user, status
):
    await bound_claim(kube_client, kube_namespace, "data")
    await bound_claim(kube_client, kube_namespace, "other")
    (one, first), (two, second), (three, third) = await user(), await user(), await user("other")
    gone = {"metadata": {"namespace": kube_namespace, "uid": "an-earlier-pod"}}
    kubelets.answers = {
        one: [entry(first, 100 * MiB, minute=1), entry(gone, 900 * MiB, minute=9)],
        two: [entry(second, 200 * MiB, minute=2)],
        three: [
            entry(third, 800 * MiB, minute=8),
            entry(third, 0, name="other", time="yesterday", usedBytes="many"),
            entry(third, 5 * MiB, name="other", inodesUsed=2**64 - 1, inodesFree=None),
        ],
    }
    async with run_manager(collector()) as manager:
        assert (await status(uses(5 * MiB), "other")).usage.inodes_used is None
        await status(uses(200 * MiB))
        for node in (one, two, three):
            await kubelets.read_again(node)
        await passes_end(manager)
        assert uses(200 * MiB)(await status())


async def test_dead_slow_and_garbled_nodes_delay_no_other(
    kube_client, kube_namespace, run_manager, collector, kubelets, user, status, monkeypatch, caplog
):
    monkeypatch.setattr(_usage_reader, "QUICK_TIMEOUT", 0.2)
    monkeypatch.setattr(_usage_reader, "SLOW_TIMEOUT", 3000)
    monkeypatch.setattr(_usage_setup, "WORKERS_IN_EACH_LANE", 2)
    for name in ("data", "slow", "mended"):
        await bound_claim(kube_client, kube_namespace, name)
    (healthy, app), (slow, slow_app), (garbled, mended) = (
        await user(),
        await user("slow"),
        await user("mended"),
    )
    kubelets.answers = {slow: [entry(slow_app, MiB, name="slow")], garbled: "<html>"}
    kubelets.delays[slow] = 0.3
    async with run_manager(collector()):
        await status(uses(MiB), "slow")
        await eventually(lambda: "does not fit Summary" in caplog.text)
        kubelets.answers[garbled] = [entry(mended, 2 * MiB, name="mended")]
        await status(uses(2 * MiB), "mended")

        # More silent nodes than both lanes have workers.
        dead = [f"{kube_namespace}-{number}" for number in range(3, 9)]
        kubelets.answers |= dict.fromkeys(dead)
        for _ in dead:
            await user()
        await eventually(lambda: all(kubelets.reads[node] for node in dead))
        for minute in range(1, 4):
            kubelets.answers[healthy] = [entry(app, minute * 100 * MiB, minute=minute)]
            await status(uses(minute * 100 * MiB))
        assert kubelets.most_in_flight <= 4
        stopping_at = asyncio.get_running_loop().time()
    # A manager gives the passes in flight 25 s.
    assert asyncio.get_running_loop().time() - stopping_at < 20


async def test_a_resize_brings_a_new_sample_at_once_even_with_the_same_figures(
    kube_client, kube_namespace, run_manager, collector, kubelets, user, status, monkeypatch
):
    monkeypatch.setattr(_usage_reader, "INTERVAL", 3000)
    data = await bound_claim(kube_client, kube_namespace, "data")
    node, app = await user()
    kubelets.answers[node] = [entry(app, 900 * MiB)]
    async with run_manager(collector()):
        await status(uses(900 * MiB))
        kubelets.answers[node] = [entry(app, 900 * MiB, minute=1)]
        await kube_client.patch_status(data, {"capacity": {"storage": "2Gi"}})
        await status(lambda it: it.usage.observed_at.minute == 1)


async def test_a_change_to_one_pod_costs_no_more_when_ten_times_as_many_share_its_claim(
    kube_client, kube_namespace, run_manager, collector, kubelets, user, status, monkeypatch
):
    """The work is counted in pods decoded, which is where the CPU went."""
    decode, work = View.decode, Counter()

    def counted(view, entry):
        work[view.kind] += 1
        return decode(view, entry)

    monkeypatch.setattr(View, "decode", counted)
    monkeypatch.setattr(_usage_reader, "INTERVAL", 3000)
    monkeypatch.setattr(_usage_reader, "SHORTEST_INTERVAL", 3000)
    await bound_claim(kube_client, kube_namespace, "data")
    node, app = await user()
    pods, starts, changes = [app], {}, {}
    for count in (30, 300):
        while len(pods) < count:
            pods.append(await create(kube_client, pod(kube_namespace, f"p{len(pods)}", "data", node=node)))
        kubelets.answers[node] = [entry(each, count * MiB, minute=count // 10) for each in pods]
        for collects in (False, True):
            work.clear()
            async with run_manager(collector(collect_usage=collects)) as manager:
                await status(lambda it, n=count: it.workload_count == n)
                await status(uses(count * MiB) if collects else lambda it: it.usage is None)
                await settled(manager)
                starts[collects, count] = work.pop(Pod)
                for number in range(3):
                    extra = await create(kube_client, pod(kube_namespace, f"x{number}", "data", node=node))
                    await status(lambda it, n=count: it.workload_count == n + 1)
                    await kube_client.delete(extra)
                    await status(lambda it, n=count: it.workload_count == n)
                changes[collects, count] = work[Pod]
    for collects in (False, True):
        assert 300 <= starts[collects, 300] <= 10 * 300
        # The slack is for events that merge, and is a third of what one pass over all pods would take.
        assert 0 < changes[collects, 300] <= changes[collects, 30] + 100


async def test_its_own_role_reaches_the_node_proxy(kube_client, kube_namespace, run_manager, user, caplog):
    await user()
    manager = Manager("volumectl", namespaces=[kube_namespace])
    node_collector.setup(manager, collect_usage=True)
    async with run_manager(manager):
        # The node has no address, which the server finds out only after it has authorized the request.
        await eventually(lambda: "no preferred addresses found" in caplog.text)


def test_the_flag_adds_one_role_and_changes_no_other():
    def roles(**options):
        manager = Manager("volumectl")
        node_collector.setup(manager, **options)
        return {each["metadata"]["name"]: each["rules"] for each in manager.rbac() if "rules" in each}

    without, with_usage = roles(), roles(collect_usage=True)
    added = with_usage.pop("volumectl-node-usage")
    assert with_usage == without
    assert "nodes/proxy" not in str(without)
    assert {"apiGroups": [""], "resources": ["nodes/proxy"], "verbs": ["get"]} in added
    assert {verb for rule in added for verb in rule["verbs"]} == {"get", "list", "watch"}


async def test_claims_are_counted_by_phase(kube_client, kube_namespace, run_manager, collector, user):
    await bound_claim(kube_client, kube_namespace, "data")
    waiting = await create(kube_client, claim(kube_namespace, "waiting", storageClassName="none"))
    async with run_manager(collector(collect_usage=False)) as manager:

        def counts():
            phases = ("Creating", "Available", "InUse", "Deleting")
            return [metric(manager, "volumectl_claims", phase=phase) for phase in phases]

        await eventually(counts, lambda it: it == [1, 1, 0, 0])
        await user()
        await kube_client.delete(waiting)
        await eventually(counts, lambda it: it == [0, 0, 1, 0])
