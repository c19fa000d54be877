import asyncio
import json
import logging

import pytest

from tests.controllers.smb.cluster import ConfigMap, Deployment, Service, claims, container, pod_spec, share
from tests.support.managers import settled, writes
from tests.support.objects import claim, config_map, create, events_of
from tests.support.objects import pod as pod_fields
from volumectl import Key, Manager, is_controlled_by
from volumectl.api.views import Namespace, PersistentVolumeClaim
from volumectl.controllers.smb import setup
from volumectl.runtime import _workers
from volumectl.testing import eventually

SPOT = {"key": "spot", "operator": "Exists"}
APART = {"labelSelector": {}, "namespaceSelector": {}, "topologyKey": "kubernetes.io/hostname"}
EVERYTHING = {
    "image": "example.com/smb",
    "nodeSelector": {"role": ""},
    "affinity": {
        "nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 1, "preference": {"matchExpressions": [{**SPOT, "values": []}]}}
            ]
        },
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]},
    },
    "tolerations": [{**SPOT, "value": "", "effect": "NoExecute", "tolerationSeconds": 0}],
    "resources": {"requests": {"cpu": "0.1", "memory": 1073741824}},
    "hostNetwork": True,
    "timeZone": "America/Port-au-Prince",
    "allowedServiceTypes": ["NodePort", "LoadBalancer"],
    "allowedAnnotations": ["example.com/team"],
}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(_workers, "_AFTER_REFUSAL", 0.2)


async def label_namespace(cluster, labels):
    namespace = await cluster.client.get(Namespace, Key("", cluster.namespace))
    await cluster.client.patch(namespace, {"metadata": {"labels": labels}})


async def test_an_smb_gets_a_baseline_server_and_reports_its_addresses(cluster, running):
    await label_namespace(cluster, {"pod-security.kubernetes.io/enforce": "baseline"})
    await cluster.claims("data", "old")
    shares = [share("Año 1", "data"), share("view", "data", subPath="a %U/$(x)", readOnly=True)]
    smb = await cluster.smb(shares=[*shares, share("old", readOnly=True)])
    async with running():
        await cluster.reports("Starting")
        pod = (await cluster.make_ready())["spec"]
        status = await cluster.reports("Serving")
    config, service, deployment = [await cluster.find(kind) for kind in (ConfigMap, Service, Deployment)]
    assert all(is_controlled_by(child, smb) for child in (config, service, deployment))
    host = service["spec"]["clusterIP"]
    assert [each.address for each in status.shares] == [f"//{host}/{n}" for n in ("Año 1", "view", "old")]
    assert (deployment["spec"]["replicas"], deployment["spec"]["strategy"]) == (1, {"type": "Recreate"})
    assert pod["automountServiceAccountToken"] is False
    assert "fsGroup" not in pod["securityContext"]

    volumes = {each["name"]: each.get("persistentVolumeClaim") for each in pod["volumes"]}
    mounts = {each["mountPath"]: each for each in pod["containers"][0]["volumeMounts"]}
    found = {}
    for export in json.loads(config["data"]["shares.json"])["shares"]:
        mount = mounts[f"/shares/{export['directory']}"]
        found[export["name"]] = (volumes[mount["name"]], mount.get("subPath"), mount.get("readOnly"))
    assert found == {
        "Año 1": ({"claimName": "data"}, None, None),
        "view": ({"claimName": "data"}, "a %U/$(x)", True),
        "old": ({"claimName": "old", "readOnly": True}, None, True),
    }


async def test_a_restart_with_nothing_to_do_sends_no_write(cluster, running):
    await cluster.claims("data", "node", "balanced")
    await cluster.smb_class(**EVERYTHING)
    classy = {"className": cluster.namespace, "annotations": {"example.com/team": ""}}
    await cluster.smb(resources={"limits": {"memory": "1024Mi"}, "requests": {}})
    await cluster.smb("node", shares=[share("node")], serviceType="NodePort", **classy)
    await cluster.smb("balanced", shares=[share("balanced")], serviceType="LoadBalancer", **classy)
    await cluster.smb("empty", shares=[share("missing")])
    async with running() as manager:
        for name in ("files", "node", "balanced"):
            await cluster.reports("Starting", "not ready yet", name)
        await settled(manager)
    async with running() as manager:
        await settled(manager)
        assert writes(manager) == 0


async def test_edits_are_applied_and_logged_but_an_equal_spec_restarts_nothing(cluster, running, caplog):
    caplog.set_level(logging.INFO, "volumectl")
    await cluster.claims("data")
    shares = [share("a", "data", users=["x", "y"]), share("b", "data")]
    smb = await cluster.smb(shares=shares, resources={"limits": {"memory": "1Gi"}})
    async with running():
        await cluster.reports("Starting")
        for memory in ("1024Mi", 1073741824):
            reordered = [shares[1], {**shares[0], "users": ["y", "x"]}]
            await cluster.edit(smb, shares=reordered, resources={"limits": {"memory": memory}})
            await cluster.reports("Starting")
        assert (await cluster.find(Deployment))["metadata"]["generation"] == 1

    shares[1]["readOnly"] = True
    await cluster.edit(smb, shares=shares, resources={"limits": {"memory": "2Gi"}})
    async with running("example.com/smb:2"):
        await cluster.reports("Starting")
    server = container(await cluster.find(Deployment))
    assert (server["image"], server["resources"]) == ("example.com/smb:2", {"limits": {"memory": "2Gi"}})
    for field in ("shares[1].readOnly", "containers[0].image", "resources.limits.memory"):
        assert field in caplog.text


async def test_edited_and_deleted_children_are_repaired(cluster, running):
    await cluster.claims("data")
    await cluster.smb()
    extra = {"name": "extra", "image": "example.com/extra"}
    edits = [
        (Deployment, {"spec": {"replicas": 3, "paused": True, "strategy": {"type": "RollingUpdate"}}}),
        (Deployment, [{"op": "add", "path": "/spec/template/spec/containers/0", "value": extra}]),
        (Deployment, [{"op": "add", "path": "/spec/template/spec/containers/0/command", "value": ["sh"]}]),
        (Deployment, {"spec": {"template": {"spec": {"securityContext": {"fsGroup": 7}}}}}),
        (Deployment, {"spec": {"template": {"spec": {"automountServiceAccountToken": None}}}}),
        (Deployment, {"metadata": {"labels": None}, "spec": {"replicas": 0}}),
        (Service, {"spec": {"type": "LoadBalancer", "externalIPs": ["192.0.2.1"], "selector": {"a": "b"}}}),
        (Service, [{"op": "add", "path": "/spec/ports/0", "value": {"name": "more", "port": 139}}]),
        (ConfigMap, {"data": {"shares.json": "{", "more": "x"}, "binaryData": {"blob": "eA=="}}),
        (ConfigMap, {"data": {"shares.json": '{"a.json": {"b": 1}, "c.resources.limits": 2}'}}),
        (ConfigMap, {"data": None, "immutable": True}),
    ]

    def content(child):
        parts = {name: child.get(name) for name in ("spec", "data", "binaryData")}
        return parts, child["metadata"].get("labels")

    async with running():
        await cluster.reports("Starting")
        for kind, edit in edits:
            before = await cluster.find(kind)
            assert content(await cluster.client.patch(before, edit)) != content(before)
            await cluster.child(kind, lambda child, before=before: content(child) == content(before))
        for kind in (ConfigMap, Service, Deployment):
            old = await cluster.find(kind)
            await cluster.client.delete(old)
            await cluster.child(kind, lambda new, old=old: new["metadata"]["uid"] != old["metadata"]["uid"])


async def test_a_manual_restart_and_a_balancers_settings_are_kept(cluster, running):
    await cluster.claims("data")
    await cluster.smb_class(allowedServiceTypes=["LoadBalancer"])
    smb = await cluster.smb(className=cluster.namespace, serviceType="LoadBalancer")
    async with running():
        await cluster.make_ready()
        await cluster.reports("AddressPending")
        service = await cluster.edit(await cluster.find(Service), loadBalancerSourceRanges=["192.0.2.0/24"])
        await cluster.client.patch_status(service, {"loadBalancer": {"ingress": [{"hostname": "smb.test"}]}})
        assert (await cluster.reports("Serving")).shares[0].address == "//smb.test/data"
        assert (await cluster.find(Service))["spec"] == service["spec"]

        # The lowest node ports are handed out last, so this one is free.
        moved = {"op": "add", "path": "/spec/ports/0/nodePort", "value": 30001}
        dual = {"op": "add", "path": "/spec/ipFamilyPolicy", "value": "PreferDualStack"}
        stray = {"op": "add", "path": "/spec/externalIPs", "value": ["192.0.2.1"]}
        await cluster.client.patch(service, [moved, dual, stray])
        mended = (await cluster.child(Service, lambda it: "externalIPs" not in it["spec"]))["spec"]
        assert (mended["ports"][0]["nodePort"], mended["ipFamilyPolicy"]) == (30001, "PreferDualStack")

        restart = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "noon"}}}
        restarted = await cluster.edit(await cluster.find(Deployment), template=restart)
        await cluster.reports("Starting")
        await cluster.edit(smb, serviceType="ClusterIP")
        status = await cluster.reports("Starting")
        assert status.shares[0].address == f"//{service['spec']['clusterIP']}/data"
        assert (await cluster.find(Deployment))["spec"] == restarted["spec"]


async def test_a_foreign_object_is_reported_and_left_until_it_goes(cluster, running):
    await cluster.claims("data")
    foreign = await cluster.client.create(config_map(cluster.namespace, "files", theirs="yes"))
    smb = await cluster.smb()
    async with running():
        await cluster.reports("NotOwned", f"ConfigMap {cluster.namespace}/files")
        await eventually(lambda: events_of(cluster.client, smb, "NotOwned"))
        assert await cluster.find(ConfigMap) == foreign
        assert await cluster.find(Deployment) is None
        await cluster.client.delete(foreign)
        await cluster.reports("Starting")
        assert await cluster.find(Deployment)


async def test_a_class_shapes_and_rolls_its_servers_and_leaves_them_when_it_goes(cluster, running):
    await cluster.claims("data")
    smb = await cluster.smb(className=cluster.namespace)
    async with running():
        await cluster.reports("ClassMissing")
        assert await cluster.find(Deployment) is None
        smb_class = await cluster.smb_class(**EVERYTHING)
        await cluster.make_ready(hostIP="192.0.2.7")
        assert (await cluster.reports("Serving")).shares[0].address == "//192.0.2.7/data"
        deployment = await cluster.find(Deployment)
        pod = pod_spec(deployment)
        assert (pod["nodeSelector"]["role"], pod["tolerations"][0]["tolerationSeconds"]) == ("", 0)
        assert (
            pod["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0] == APART
        )
        assert {"name": "TZ", "value": "America/Port-au-Prince"} in container(deployment)["env"]
        assert container(deployment)["resources"]["requests"]["cpu"] == "100m"

        await cluster.edit(smb_class, image="example.com/smb:2", hostNetwork=False)
        rolled = await cluster.child(Deployment, lambda it: container(it)["image"] == "example.com/smb:2")
        assert "hostNetwork" not in pod_spec(rolled)

        await cluster.edit(
            smb_class, image="example.com/smb:3", namespaceSelector={"matchLabels": {"a": "b"}}
        )
        await cluster.reports("ClassNotAllowed")
        assert (await cluster.find(Deployment))["spec"] == rolled["spec"]
        await label_namespace(cluster, {"a": "b"})
        rolled = await cluster.child(Deployment, lambda it: container(it)["image"] == "example.com/smb:3")

        await cluster.client.delete(smb_class)
        await cluster.reports("ClassMissing")
        await cluster.edit(smb, usersSecret="other")
        assert (await cluster.reports("ClassMissing")).shares
        assert (await cluster.find(Deployment))["spec"] == rolled["spec"]


async def test_what_no_class_allows_is_left_out_and_reported(cluster, running):
    await cluster.claims("data")
    smb = await cluster.smb(serviceType="NodePort", annotations={"a": "1", "b": "2"})
    async with running(image=None):
        await cluster.reports("NoImage", "--smb-image")
    async with running():
        await cluster.reports("ServiceTypeNotAllowed", "the annotation 'a', 'b'")
        assert (await cluster.find(Service))["spec"]["type"] == "ClusterIP"
        assert "annotations" not in (await cluster.find(Deployment))["spec"]["template"]["metadata"]

        smb_class = await cluster.smb_class(allowedServiceTypes=["NodePort"], allowedAnnotations=["a"])
        await cluster.edit(smb, className=cluster.namespace)
        await cluster.reports("AnnotationNotAllowed", "the annotation 'b'")
        assert (await cluster.find(Service))["spec"]["type"] == "NodePort"
        assert (await cluster.find(Deployment))["spec"]["template"]["metadata"]["annotations"] == {"a": "1"}

        await cluster.edit(smb_class, allowedServiceTypes=[])
        await cluster.child(Service, lambda it: it["spec"]["type"] == "ClusterIP")


async def test_a_claim_that_cannot_be_shared_is_named_and_the_others_are_served(cluster, running):
    await cluster.claims("data")
    await cluster.claims("raw", volumeMode="Block")
    smb = await cluster.smb(shares=[share(), share("later"), share("raw")])
    async with running():
        status = await cluster.reports("ClaimMissing", "no claim later. The claim raw is a raw block device")
        assert [each.name for each in status.shares] == ["data"]
        assert claims(await cluster.find(Deployment)) == {"data"}
        await create(cluster.client, claim(cluster.namespace, "later", storageClassName="none"))
        await cluster.reports("ClaimUnbound", "later")
        assert claims(await cluster.find(Deployment)) == {"data", "later"}
        await cluster.edit(smb, shares=[share("É", "data"), share("é", "data")])
        await cluster.reports("InvalidShareName", "one name")


async def test_ready_says_why_the_pod_does_not_run(cluster, running):
    await cluster.claims("data")
    smb = await cluster.smb()

    def failing(state, last=None):
        status = {"name": "smb", "image": "x", "imageID": "", "ready": False, "restartCount": 1}
        return {"conditions": [], "containerStatuses": [{**status, "state": state, "lastState": last or {}}]}

    no_node = {"type": "PodScheduled", "status": "False", "message": "0/3 nodes are available"}
    backoff = {"waiting": {"reason": "CrashLoopBackOff"}}
    no_users = {"terminated": {"exitCode": 3, "message": "It is missing or empty."}}
    cases = [
        ({"conditions": [no_node]}, "Unschedulable", "0/3 nodes"),
        (
            failing({"waiting": {"reason": "ErrImagePull", "message": "not found"}}),
            "StartFailed",
            "not found",
        ),
        (failing(backoff, no_users), "SecretMissing", "Secret users gives no users. It is missing or empty."),
        (failing(backoff, {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}), "StartFailed", "OOM"),
    ]
    async with running():
        for status, reason, saying in cases:
            await cluster.client.patch_status(await cluster.pod(), status)
            await cluster.reports(reason, saying)
        await cluster.edit(smb, resources={"requests": {"cpu": 2}, "limits": {"cpu": 1}})
        await cluster.reports("ChildRefused", "less than or equal to cpu limit")

        await label_namespace(cluster, {"pod-security.kubernetes.io/enforce": "baseline"})
        await cluster.smb_class(hostNetwork=True)
        await cluster.edit(smb, resources=None, className=cluster.namespace)
        await cluster.reports("PodRefused", "hostNetwork")


async def test_the_oldest_smb_keeps_a_claim_and_the_next_waits_for_its_pod_to_end(cluster, running):
    await cluster.claims("data", "own")
    async with running():
        first = await cluster.smb("z-first")
        pod = await cluster.pod("z-first")
        await cluster.smb(shares=[share(), share("own")])
        await cluster.reports("ClaimInUse", "older SMB z-first")
        assert claims(await cluster.find(Deployment)) == {"own"}

        await cluster.client.patch(pod, {"metadata": {"finalizers": ["example.com/slow"]}})
        await cluster.client.delete(first)
        # The garbage collector may not know the new kind yet.
        if left := await cluster.find(Deployment, "z-first"):
            await cluster.client.delete(left)
        await cluster.reports("ClaimInUse", f"still served by the pod {pod['metadata']['name']}")
        assert claims(await cluster.find(Deployment)) == {"own"}
        await cluster.client.patch(pod, {"metadata": {"finalizers": None}})
        await cluster.reports("Starting")
        assert claims(await cluster.find(Deployment)) == {"data", "own"}
    assert not (await cluster.find(PersistentVolumeClaim, "data")).metadata.deletion_timestamp


async def test_an_smb_that_is_made_again_waits_for_the_pod_of_its_namesake(cluster, running):
    await cluster.claims("data")
    labels = {"volumectl.io/smb": "files", "volumectl.io/smb-uid": "an-earlier-one"}
    lingering = await create(
        cluster.client, pod_fields(cluster.namespace, "lingering", "data", labels=labels)
    )
    await create(cluster.client, pod_fields(cluster.namespace, "no-server", "data"))
    await cluster.smb()
    async with running():
        await cluster.reports("ClaimInUse", "the pod lingering")
        assert (await cluster.find(Deployment))["spec"]["replicas"] == 0
        await cluster.client.patch_status(lingering, {"phase": "Failed"})
        await cluster.reports("Starting")


@pytest.mark.parametrize("class_is_gone", [False, True])
async def test_an_older_smb_that_is_edited_takes_a_claim_once_the_younger_has_stopped(
    cluster, running, class_is_gone
):
    older = await cluster.smb("older", shares=[share("own")])
    await cluster.claims("data", "own")
    smb_class = await cluster.smb_class()
    await asyncio.sleep(1)  # Ages differ by whole seconds.
    await cluster.smb(className=cluster.namespace)
    async with running():
        pod = await cluster.client.patch(
            await cluster.pod(), {"metadata": {"finalizers": ["example.com/slow"]}}
        )
        if class_is_gone:
            await cluster.client.delete(smb_class)
            await cluster.reports("ClassMissing")
        await cluster.edit(older, shares=[share("own"), share()])
        await cluster.child(Deployment, lambda it: it["spec"]["replicas"] == 0)
        await cluster.reports("ClaimInUse", "still served by the pod", "older")
        assert claims(await cluster.find(Deployment, "older")) == {"own"}
        await cluster.client.patch(pod, {"metadata": {"finalizers": None}})
        await cluster.child(Deployment, lambda it: claims(it) == {"own", "data"}, "older")
        assert not (await cluster.reports("ClassMissing" if class_is_gone else "ClaimInUse")).shares


async def test_two_smbs_can_swap_their_claims(cluster, running):
    await cluster.claims("a", "b")
    smbs = [await cluster.smb(name, shares=[share(name)]) for name in "ab"]
    async with running():
        await cluster.pod("a"), await cluster.pod("b")
    for smb, other in zip(smbs, "ba", strict=True):
        await cluster.edit(smb, shares=[share(other)])
    async with running():
        await cluster.child(Deployment, lambda it: claims(it) == {"b"}, "a")
        await cluster.child(Deployment, lambda it: claims(it) == {"a"}, "b")


def test_the_role_has_no_secrets_and_cannot_change_a_claim():
    manager = Manager("volumectl")
    setup(manager)
    rules = [rule for role in manager.rbac() for rule in role.get("rules", ())]
    verbs = {resource: rule["verbs"] for rule in rules for resource in rule["resources"]}
    assert "secrets" not in verbs
    assert verbs["persistentvolumeclaims"] == verbs["pods"] == ["get", "list", "watch"]
