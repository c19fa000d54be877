import asyncio
from datetime import UTC, datetime, timedelta

from tests.controllers.pvc_populator.scene import CSI, WholeClaim
from tests.faults.harness import configure
from tests.runtime.test_gauges import scraped
from tests.support.managers import metric, settled, writes
from tests.support.objects import create
from tests.support.webhooks import Down, webhook
from volumectl import ObjectMeta
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.controllers.pvc_populator.types import AUTORESIZED_AT
from volumectl.runtime import _workers
from volumectl.testing import ControlPlaneError, eventually


async def growing(scene, name="data", **settings):
    settings = {"limit": "10Gi", "increase": "1Gi", "cooldown": "0", **settings}
    annotations = {f"volumectl.io/autoresize-{key}": value for key, value in settings.items()}
    return await scene.annotate(await scene.claim(name, **CSI), annotations)


async def warnings(scene, name="data"):
    return [(each["reason"], each["count"]) for each in await scene.events(name) if each["type"] == "Warning"]


async def test_a_csi_claim_grows_once_for_each_sample_up_to_its_limit(scene, run_manager):
    await growing(scene, limit="2560Mi")
    async with run_manager(scene.manager(collect_usage=True)) as manager:
        await scene.sample("data", 79)
        await settled(manager)
        assert writes(manager) == 0

        sampled = await scene.sample("data", 80)
        grown = await scene.asks_for("data", "2Gi")
        assert datetime.fromisoformat(grown.metadata.annotations[AUTORESIZED_AT]) >= sampled
        assert "80% of the bytes" in (await scene.event("data", "Autoresized"))["message"]
        assert metric(manager, "rest_client_requests_total", method="PATCH") == 1

        await scene.sample("data", 95)
        await settled(manager)
        assert await scene.requested("data") == "2Gi", "a resize is pending"
    await scene.finish_resize("data", "2Gi")

    async with run_manager(scene.manager(collect_usage=True)) as manager:
        await settled(manager)
        assert writes(manager) == 0, (
            "the sample is from before the resize ended, which this process never saw"
        )
        await scene.sample("data", 96)
        await scene.asks_for("data", "2560Mi")
        await scene.sample("data", 97)
        await scene.finish_resize("data", "2560Mi")
        await settled(manager)
        assert await warnings(scene) == [], "an old sample does not show that the limit is too low"

        for percent in (98, 99):
            await scene.sample("data", percent)
        await settled(manager)
        assert await warnings(scene) == [("AutoresizeLimitReached", 1)]
        assert await scene.requested("data") == "2560Mi"
        assert metric(manager, "volumectl_autoresizes_total") == 1
        assert metric(manager, "volumectl_autoresize_limits_reached_total") == 1


async def test_no_free_inodes_give_one_growth_across_a_restart_unless_some_were_ever_seen(scene, run_manager):
    names = ("stuck", "filling")
    await asyncio.gather(*(growing(scene, name) for name in names))
    async with run_manager(scene.manager(collect_usage=True)) as manager:
        # The Event about a shared filesystem shows that the populator has seen this sample.
        await scene.sample("filling", 1, inodesUsed=10, inodesFree=4990, sharedFilesystem=True)
        await scene.event("filling", "AutoresizeUnavailable")
        exhausted = {"inodesUsed": 5000, "inodesFree": 0, "sharedFilesystem": False}
        await asyncio.gather(*(scene.sample(name, 1, **exhausted) for name in names))
        for name in names:
            await scene.asks_for(name, "2Gi")
            await scene.finish_resize(name, "2Gi")
        await settled(manager)
        assert await warnings(scene, "stuck") == [], "a sample from before the resize shows nothing"

    async with run_manager(scene.manager(collect_usage=True)):
        await asyncio.gather(*(scene.sample(name, 1, inodesUsed=10_000, inodesFree=0) for name in names))
        await scene.asks_for("filling", "3Gi")
        assert "added no inodes" in (await scene.event("stuck", "AutoresizeUnavailable"))["message"]
        assert await scene.requested("stuck") == "2Gi"
        await scene.sample("stuck", 90)
        await scene.asks_for("stuck", "3Gi")


async def test_a_webhook_that_is_down_or_alters_the_write_is_named(
    scene, run_manager, control_plane, monkeypatch
):
    def admit(claim):
        if (name := claim["metadata"]["name"]) == "down":
            raise Down
        if name == "undone":
            claim["spec"]["resources"]["requests"]["storage"] = "1Gi"
        else:
            del claim["metadata"]["annotations"]["volumectl.io/autoresized-on"]

    monkeypatch.setattr(_workers, "_AFTER_REFUSAL", 0.2)
    causes = {
        "down": "failed calling webhook",
        "undone": "not keep the request",
        "stripped": "autoresized-on",
    }
    await asyncio.gather(*(growing(scene, name) for name in causes))
    async with run_manager(scene.manager(collect_usage=True)):
        async with webhook(control_plane, scene.namespace, ["persistentvolumeclaims"], admit):
            await asyncio.gather(*(scene.sample(name, 90) for name in causes))
            for name, cause in causes.items():
                assert cause in (await scene.event(name, "AutoresizeRefused"))["message"]
            assert await scene.events("undone", "Autoresized") == []
        await scene.asks_for("down", "2Gi")
        await scene.sample("undone", 91)
        await scene.asks_for("undone", "2Gi")


async def test_an_old_sample_counts_unless_the_claim_was_resized_since_even_by_hand(scene, run_manager):
    names = ("idle", "by-hand", "untracked")
    await asyncio.gather(*(growing(scene, name) for name in names))
    for name in names[1:]:
        await scene.request(name, "2Gi")
        finished = await scene.finish_resize(name, "2Gi")
    await scene.client.patch(finished, {"metadata": {"managedFields": [{}]}})
    assert "managedFields" not in (await scene.client.get(WholeClaim, finished.key))["metadata"]
    async with run_manager(scene.manager(collect_usage=True)) as manager:
        for name in names:
            await scene.sample(name, 90, datetime.now(UTC) - timedelta(hours=1))
        await scene.asks_for("idle", "2Gi")
        await settled(manager)
        assert metric(manager, "volumectl_autoresizes_total") == 1
        for name in names[1:]:
            await scene.sample(name, 90)
            await scene.asks_for(name, "3Gi")


async def test_growth_goes_on_unaided_when_the_cooldown_ends(scene, run_manager):
    claim = await growing(scene, cooldown="3s")
    async with run_manager(scene.manager(collect_usage=True)):
        last = datetime.now(UTC).replace(microsecond=0)
        await scene.annotate(claim, {AUTORESIZED_AT: last.isoformat()})
        await scene.sample("data", 90)
        grown = await scene.asks_for("data", "2Gi")
        assert datetime.fromisoformat(grown.metadata.annotations[AUTORESIZED_AT]) >= last + timedelta(
            seconds=3
        )


async def test_a_request_that_a_user_raises_at_the_same_moment_is_not_lowered(scene, run_manager):
    await growing(scene)
    manager = scene.manager(collect_usage=True)
    patch = manager.client.patch

    async def overtaken(*args, **options):
        await scene.request("data", "8Gi")
        return await patch(*args, **options)

    manager.client.patch = overtaken
    async with run_manager(manager):
        await scene.sample("data", 90)
        await eventually(lambda: metric(manager, "rest_client_requests_total", code="409"))
        await settled(manager)
        claim = await scene.get("data")
        assert claim.spec.resources.requests["storage"] == "8Gi"
        assert AUTORESIZED_AT not in claim.metadata.annotations


async def test_a_refusal_by_quota_gives_one_warning_and_growth_follows_when_it_is_lifted(
    scene, run_manager, monkeypatch
):
    monkeypatch.setattr(_workers, "_AFTER_REFUSAL", 0.2)
    await growing(scene)
    hard, metadata = {"requests.storage": "1536Mi"}, {"namespace": scene.namespace, "name": "tight"}
    quota = await create(
        scene.client,
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}},
    )
    await scene.client.patch_status(quota, {"hard": hard, "used": {"requests.storage": "1Gi"}})
    async with run_manager(scene.manager(collect_usage=True)) as manager:
        await scene.sample("data", 90)
        assert "exceeded quota: tight" in (await scene.event("data", "AutoresizeRefused"))["message"]
        await scene.claim("neighbour", "100Mi")
        before = metric(manager, "volumectl_autoresize_failures_total")
        await eventually(lambda: metric(manager, "volumectl_autoresize_failures_total") > before + 1)
        assert AUTORESIZED_AT not in (await scene.get("data")).metadata.annotations
        await scene.client.delete(quota)
        await scene.asks_for("data", "2Gi")
        await scene.event("data", "Autoresized")
        assert await warnings(scene) == [("AutoresizeRefused", 1)]


async def test_a_refusal_by_an_admission_policy_is_named(scene, run_manager, control_plane):
    await growing(scene)
    api, name = "admissionregistration.k8s.io/v1", scene.namespace
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["UPDATE"],
        "resources": ["persistentvolumeclaims"],
    }
    here = {"matchLabels": {"kubernetes.io/metadata.name": name}}
    policy = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": "object.spec == oldObject.spec", "message": "sizes are frozen"}],
    }
    await scene.make(api, "ValidatingAdmissionPolicy", name, spec=policy)
    await scene.make(
        api,
        "ValidatingAdmissionPolicyBinding",
        name,
        spec={"policyName": name, "validationActions": ["Deny"]},
    )

    async def is_in_force():
        larger = '--patch={"spec": {"resources": {"requests": {"storage": "2Gi"}}}}'
        try:
            await control_plane.kubectl(
                "patch", "pvc", "data", f"--namespace={name}", larger, "--dry-run=server"
            )
        except ControlPlaneError as error:
            return "sizes are frozen" in str(error)

    async with run_manager(scene.manager(collect_usage=True)):
        await eventually(is_in_force)
        await scene.sample("data", 90)
        assert "sizes are frozen" in (await scene.event("data", "AutoresizeRefused"))["message"]
        assert await scene.requested("data") == "1Gi"


async def test_a_malformed_annotation_gives_one_warning_and_holds_up_no_other_claim(scene, run_manager):
    bad, _ = await asyncio.gather(growing(scene, threshold="eighty"), growing(scene, "good"))
    async with run_manager(scene.manager(collect_usage=True)) as manager:
        at = await scene.sample("good", 90)
        for percent in (90, 91):
            await scene.sample("data", percent, at)
        await scene.asks_for("good", "2Gi")
        assert (
            "autoresize-threshold is 'eighty'" in (await scene.event("data", "AutoresizeInvalid"))["message"]
        )
        await settled(manager)
        assert (await warnings(scene), await scene.requested("data")) == ([("AutoresizeInvalid", 1)], "1Gi")
        await scene.annotate(bad, {"volumectl.io/autoresize-threshold": None})
        await scene.asks_for("data", "2Gi")


async def test_usage_collection_counts_as_off_until_a_collector_elsewhere_shows_itself(scene, run_manager):
    await growing(scene)
    async with run_manager(scene.manager()) as manager:
        assert "--collect-usage" in (await scene.event("data", "AutoresizeUnavailable"))["message"]
        await scene.sample("data", 90)
        await scene.asks_for("data", "2Gi")
        await growing(scene, "unmounted")
        await settled(manager)
        assert await scene.events("unmounted") == []


async def test_a_sample_that_is_not_this_claims_is_ignored(scene, run_manager):
    await growing(scene)
    async with run_manager(scene.manager(collect_usage=True)) as manager:
        await scene.client.create(Runtime(metadata=ObjectMeta(namespace=scene.namespace, name="data")))
        await scene.sample("data", 99)
        await settled(manager)
        assert writes(manager) == 0


async def test_a_claim_has_no_headroom_in_a_cooldown_or_in_a_resize_that_hangs(scene, run_manager):
    manager = configure(scene.manager(collect_usage=True), metrics_bind_address="127.0.0.1:0")

    async def has_headroom(gibibytes):
        await eventually(
            lambda: scraped(manager, "volumectl_claim_autoresize_headroom_bytes"),
            lambda found: [value for _, value in found] == [gibibytes * 2**30],
        )

    claim = await growing(scene, cooldown="1h")
    async with run_manager(manager):
        await has_headroom(9)
        await scene.annotate(claim, {AUTORESIZED_AT: (datetime.now(UTC) - timedelta(minutes=1)).isoformat()})
        await scene.sample("data", 90)
        await has_headroom(0)
        await scene.sample("data", 10)
        await has_headroom(9)
        await scene.request("data", "2Gi")
        await has_headroom(0)
