"""Real webhooks that change or refuse what the SMB controller writes."""

import asyncio
import uuid
from functools import partial

import pytest

from tests.controllers.smb.cluster import Deployment, claims, container, pod_spec, share
from tests.support.managers import settled
from tests.support.objects import events_of
from tests.support.webhooks import Deny, Down, webhook
from volumectl.runtime import _workers
from volumectl.testing import eventually

CHILDREN = ["configmaps", "services", "deployments"]


@pytest.fixture
def admitting(control_plane, kube_namespace):
    return partial(webhook, control_plane, kube_namespace)


def notes(deployment):
    return deployment["spec"]["template"]["metadata"].setdefault("annotations", {})


def an_id(deployment):
    notes(deployment).setdefault("example.com/id", str(uuid.uuid4()))


def a_new_id(deployment):
    notes(deployment)["example.com/id"] = str(uuid.uuid4())


def a_sidecar(deployment):
    pod = pod_spec(deployment)
    if container(deployment)["name"] != "proxy":
        pod["containers"].insert(0, {"name": "proxy", "image": "example.com/proxy"})
    pod["tolerations"] = [{"key": "mesh", "operator": "Exists"}]


def a_mirror(deployment):
    container(deployment)["image"] = "mirror.test/" + container(deployment)["image"].rpartition("/")[2]


async def test_what_a_webhook_makes_of_the_children_is_at_rest_and_edits_still_apply(
    cluster, running, admitting
):
    habits = {each.__name__.replace("_", "-"): each for each in (an_id, a_new_id, a_sidecar, a_mirror)}

    def mutate(obj):
        obj["metadata"].setdefault("annotations", {})["example.com/write"] = str(uuid.uuid4())
        if obj["kind"] == "Deployment":
            habits[obj["metadata"]["name"]](obj)
        elif obj["kind"] == "Service":
            obj["spec"]["internalTrafficPolicy"] = "Local"

    async def at_rest(manager, most_writes):
        for name in habits:
            await cluster.reports("Starting", name=name)
        await settled(manager)
        for name in habits:
            assert (await cluster.find(Deployment, name))["metadata"]["generation"] <= most_writes
        requests.clear()

    await cluster.claims(*habits)
    for name in habits:
        await cluster.smb(name, shares=[share(name)])
    async with admitting(CHILDREN, mutate) as requests:
        async with running() as manager:
            await at_rest(manager, 2)
        async with running() as manager:
            await settled(manager)
            assert requests == []
        async with running("example.com/smb:2") as manager:
            for name in habits:
                await cluster.child(
                    Deployment, lambda it: "smb:2" in pod_spec(it)["containers"][-1]["image"], name
                )
            await at_rest(manager, 4)
            assert container(await cluster.find(Deployment, "a-sidecar"))["name"] == "proxy"
            mirrored = await cluster.find(Deployment, "a-mirror")
            edit = {"op": "add", "path": "/spec/template/spec/containers/0/image", "value": "by-hand"}
            await cluster.client.patch(mirrored, [edit])
            await cluster.child(
                Deployment, lambda it: container(it)["image"] == "mirror.test/smb:2", "a-mirror"
            )


async def test_a_refusal_shows_holds_up_no_other_and_passes(cluster, running, admitting, monkeypatch):
    monkeypatch.setattr(_workers, "_AFTER_REFUSAL", 0.2)
    refused = {
        ("Deployment", "denied"): Deny("policy says no"),
        ("Deployment", "down"): Down(),
        ("Service", "no-service"): Deny("no services"),
        ("SMB", "mute"): Deny("no status"),
    }

    def refuse(obj):
        if refusal := refused.get((obj["kind"], obj["metadata"]["name"])):
            raise refusal

    names = [*(name for _, name in refused), "fine"]
    await cluster.claims(*names)
    smbs = {name: await cluster.smb(name, shares=[share(name)]) for name in names}
    async with admitting([*CHILDREN, "smbs/status"], refuse), running():
        for name, saying in ("denied", "says no"), ("down", "failed calling"), ("no-service", "no services"):
            await cluster.reports("ChildRefused", saying, name)
            events = await eventually(partial(events_of, cluster.client, smbs[name], "ChildRefused"))
            assert (events[0]["type"], saying in events[0]["message"]) == ("Warning", True)
            assert await cluster.find(Deployment, name) is None
        await eventually(partial(events_of, cluster.client, smbs["mute"], "StatusRefused"))
        await cluster.reports("Starting", name="fine")
        refused.clear()
        for name in names:
            await cluster.reports("Starting", name=name)


async def test_a_server_that_cannot_be_stopped_says_so_calmly_and_keeps_its_claim(
    cluster, running, admitting, monkeypatch
):
    monkeypatch.setattr(_workers, "_AFTER_REFUSAL", 3600)

    def refuse(obj):
        if obj["metadata"]["name"] == "files" and obj["spec"]["replicas"] == 0:
            raise Deny(f"see the report {uuid.uuid4()}")

    older = await cluster.smb("older", shares=[share("own")])
    await cluster.claims("data", "own")
    await asyncio.sleep(1)  # Ages differ by whole seconds.
    await cluster.smb()
    async with admitting(["deployments"], refuse) as requests, running() as manager:
        await cluster.pod()
        await settled(manager)
        requests.clear()
        await cluster.edit(older, shares=[share("own"), share()])
        await cluster.reports("ChildRefused", "The server cannot be stopped")
        await cluster.reports("ClaimInUse", "still served by", "older")
        assert claims(await cluster.find(Deployment, "older")) == {"own"}
        await settled(manager)
        # Each new wording is a new status. Were that to wake it, two dozen passes would follow at once.
        assert len(requests) < 40
