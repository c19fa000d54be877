"""Real webhooks that strip, rewrite or refuse what the meta manager writes."""

import uuid
from collections import Counter
from functools import partial

import pytest

from tests.controllers.meta_manager.cluster import RECORD
from tests.support.managers import settled
from tests.support.objects import events_of
from tests.support.webhooks import Deny, Down, webhook
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim, Pod
from volumectl.controllers.meta_manager import _sync
from volumectl.testing import eventually

EVERY_KIND = ["pods", "persistentvolumeclaims", "persistentvolumes"]


@pytest.fixture
def admitting(control_plane, kube_namespace):
    return partial(webhook, control_plane, kube_namespace)


def stamp(obj):
    obj["metadata"].setdefault("annotations", {})["example.com/write"] = str(uuid.uuid4())


def most_writes(requests, namespace):
    """To any one object of this test. The server may first try a write on an older version: that adds one."""
    ours = [each for each in requests if namespace in (each.get("namespace") or each["name"])]
    versions = {(it["uid"], it["resourceVersion"]) for it in (each["oldObject"]["metadata"] for each in ours)}
    return max(Counter(uid for uid, _ in versions).values())


@pytest.mark.parametrize(("stored", "writes"), [({}, 1), ({"team": "RED"}, 2)], ids=["strips", "rewrites"])
async def test_an_altered_value_is_a_conflict_until_admission_relents(
    cluster, running, admitting, monkeypatch, stored, writes
):
    def alter(obj):
        stamp(obj)
        labels = obj["metadata"].get("labels", {})
        if is_on and labels.pop("team", None):
            labels.update(stored)

    is_on, data, db = True, await cluster.claim(), await cluster.pod("db", "data")
    policy = await cluster.policy(labels=["team", "tier"], podLabels={"team": "red", "tier": "gold"})
    async with admitting(EVERY_KIND, alter) as requests:
        for _start in range(2):
            requests.clear()
            async with running() as manager:
                await eventually(lambda: len(requests) >= 3 * writes)
                await settled(manager)
                await cluster.status(policy, "ValueAltered", conflicts=2, failures=0)
                await cluster.both_have({"tier": "gold", **stored})
                assert most_writes(requests, cluster.namespace) in (writes, writes + 1)
                for obj, count in (db, 1), (data, 2):
                    found = partial(events_of, cluster.client, obj, "ValueAltered")
                    events = await eventually(found, lambda it, count=count: len(it) == count)
                    assert all("the label team on" in each["message"] for each in events)

        monkeypatch.setattr(_sync, "_TRY_AGAIN_AFTER", 0.2)
        requests.clear()
        async with running():
            await eventually(lambda: len(requests) > 3 * writes)
            is_on = False
            await cluster.both_have({"team": "red", "tier": "gold"})
            await cluster.has(Pod, "db", {"team": "red", "tier": "gold"})
            await cluster.status(policy, conflicts=0)


def strips_the_record(metadata, before):
    metadata["annotations"].pop(RECORD, None)


def rewrites_anew(metadata, before):
    metadata["labels"]["team"] = str(uuid.uuid4())


def allows_one_label(metadata, before):
    """Each write that restores one of them removes the other."""
    before["kept"] = "tier" if before.get("kept") == "team" else "team"
    metadata["labels"] = {key: value for key, value in metadata["labels"].items() if key == before["kept"]}


async def test_odder_webhooks_come_to_rest_too(cluster, running, admitting):
    habits = {
        each.__name__.replace("_", "-"): each for each in (strips_the_record, rewrites_anew, allows_one_label)
    }
    claims, memory = [await cluster.claim(name) for name in habits], {}

    def alter(obj):
        stamp(obj)
        habits[obj["metadata"]["name"]](obj["metadata"], memory)

    await cluster.pod("db", *habits, labels={"team": "red", "tier": "gold"})
    policy = await cluster.policy(labels=["team", "tier"])
    async with admitting(["persistentvolumeclaims"], alter) as requests, running() as manager:
        for claim in claims:
            await cluster.warnings(claim, "ValueAltered")
        await settled(manager)
        await cluster.status(policy, "ValueAltered", conflicts=3)
        assert most_writes(requests, cluster.namespace) <= 4


async def test_each_refused_write_shows_and_recovers(cluster, running, admitting):
    refused = {"PersistentVolumeClaim": Deny("no team red"), "MetadataPolicy": Down()}

    def refuse(obj):
        if obj["kind"] in refused:
            raise refused[obj["kind"]]

    data = await cluster.claim()
    await cluster.pod("db", "data", labels={"team": "red"})
    policy = await cluster.policy(labels=["team"])
    async with admitting([*EVERY_KIND, "metadatapolicies/status"], refuse):
        async with running():
            [event] = await cluster.warnings(data, "SyncFailed")
            assert 'webhook "test.example.com"' in event["message"]
            assert "red" not in event["message"]
            await cluster.has(PersistentVolume, "data", {"team": "red"} | cluster.home)
            assert "status" in (await cluster.warnings(policy, "SyncFailed"))[0]["message"]
            del refused["MetadataPolicy"]
            await cluster.status(policy, "SyncFailed", failures=1)
            refused.clear()
            await cluster.has(PersistentVolumeClaim, "data", {"team": "red"})
            await cluster.status(policy, failures=0)

        # A volume that is bound anew is cleared where no policy covers its claim, so only a Warning can tell.
        refused["PersistentVolume"] = Down()
        disk = await cluster.get(PersistentVolume)
        await cluster.client.delete(policy)
        record = disk.metadata.annotations[RECORD].replace(data.metadata.uid, "a-former-claim")
        await cluster.client.patch(disk, {"metadata": {"annotations": {RECORD: record}}})
        async with running():
            await eventually(
                lambda: events_of(cluster.client, data, "SyncFailed"),
                lambda events: any(f"PersistentVolume {disk.key.name}" in each["message"] for each in events),
            )
            refused.clear()
            await cluster.has(PersistentVolume, "data", {})
