"""Several versions of one kind: with no server, and through examples/cron_jobs.py on the real one."""

import json
import runpy
import sys
from typing import Annotated, Literal

import pytest
from kubernetes.client import V1LabelSelector, V1PodTemplateSpec
from msgspec import Meta

from tests.support.managers import ROOT, process
from tests.support.objects import pod_spec, unstructured
from volumectl import (
    Client,
    ConfigError,
    CustomResource,
    Forbidden,
    Invalid,
    Key,
    Manager,
    Model,
    Unstructured,
    from_json,
    merge_crds,
    to_json,
)
from volumectl.testing import ControlPlane, RunManager, check_conversions, eventually


class Small(Model):
    size: int = 1


class Large(Small):
    color: str | None = None
    tags: list[str] = []


class Alpha(CustomResource, api_version="example.com/v1alpha1", kind="Site"):
    spec: Small


class One(CustomResource, api_version="example.com/v1", kind="Site", short_names=["st"]):
    """Only the description differs."""

    spec: Small


class Two(CustomResource, api_version="example.com/v2", kind="Site"):
    spec: Large


def chained(upgrade=lambda site: Two(spec=Large(size=site.spec.size))):
    manager = Manager("sites")
    manager.converter(Alpha, One)(lambda site: One(spec=site.spec))
    manager.converter(One, Alpha)(lambda site: Alpha(spec=site.spec))
    manager.converter(One, Two)(upgrade)
    manager.converter(Two, One)(lambda site: One(spec=Small(size=site.spec.size)))
    return manager


def convert(content, version, manager=None):
    return (manager or chained()).internal.plan().converters.convert(content, f"example.com/{version}")


METADATA = {"name": "a", "labels": {"x": "y"}, "annotations": {"a": "b"}, "finalizers": ["example.com/f"]}
SITE = {
    "apiVersion": "example.com/v2",
    "kind": "Site",
    "metadata": METADATA,
    "spec": {"size": 2, "color": "red", "tags": ["t"]},
}


def test_what_a_version_cannot_hold_comes_back_through_a_chain_and_an_edit():
    old = convert(SITE, "v1alpha1")
    assert old["spec"] == {"size": 2}
    assert convert(old, "v2") == SITE
    assert convert({**old, "spec": {"size": 3}}, "v2") == {**SITE, "spec": {**SITE["spec"], "size": 3}}


@pytest.mark.parametrize(
    "note",
    [
        "{",
        [{"path": [], "original": [1], "returned": []}],
        [{"path": ["spec", "color"], "original": [7], "returned": []}],
        [{"path": ["metadata", "name"], "original": ["b"], "returned": ["a"]}],
        [{"path": ["spec", "size"], "original": [9], "returned": [1]}],
    ],
)
def test_a_note_that_is_forged_or_outdated_changes_nothing(note):
    annotations = {"a": "b", "volumectl.io/kept-for-v2": json.dumps(note)}
    old = {
        **SITE,
        "apiVersion": "example.com/v1",
        "spec": {"size": 2},
        "metadata": {**METADATA, "annotations": annotations},
    }
    assert convert(old, "v2") == {**SITE, "spec": {"size": 2}}


class Strict(Model):
    host: Annotated[str, Meta(pattern="^[a-z]+$")]
    mode: Literal["a", "b"]
    parts: list[Small]
    template: V1PodTemplateSpec


class Selecting(Strict):
    selector: V1LabelSelector | None = None
    tags: list[str] | None = None
    weight: Annotated[int, Meta(le=9)] = 0


class Old(CustomResource, api_version="example.com/v1", kind="App"):
    spec: Strict


class New(CustomResource, api_version="example.com/v2", kind="App"):
    spec: Selecting


def apps(check=lambda spec: None):
    def shared(spec):
        check(spec)
        return {name: getattr(spec, name) for name in Strict.__struct_fields__}

    manager = Manager("apps")
    manager.converter(Old, New)(lambda app: New(spec=Selecting(**shared(app.spec))))
    manager.converter(New, Old)(lambda app: Old(spec=Strict(**shared(app.spec))))
    return manager


WHOLE = {"host": "a", "mode": "b", "parts": [], "template": {}}


def there_and_back(spec):
    app = {"apiVersion": "example.com/v2", "kind": "App", "metadata": {"name": "a"}, "spec": spec}
    return convert(convert(app, "v1", apps()), "v2", apps())["spec"]


@pytest.mark.parametrize(
    "spec",
    [
        WHOLE | {"selector": {}, "tags": []},
        WHOLE | {"host": "Older than the pattern", "weight": 3},
        WHOLE | {"mode": "former", "weight": 3},
        {"parts": [{}], "weight": 3},
    ],
)
def test_an_empty_field_and_an_object_that_no_longer_fits_come_back(spec):
    assert there_and_back(spec) == spec


def test_a_field_that_a_converter_only_carries_along_is_kept_too():
    manager = Manager("sites")
    manager.converter(One, Two)(lambda site: Two(spec=from_json(Large, to_json(site.spec))))
    manager.converter(Two, One)(lambda site: One(spec=from_json(Small, to_json(site.spec))))
    old = convert(SITE, "v1", manager)
    assert (old["spec"], convert(old, "v2", manager)) == ({"size": 2}, SITE)


def test_an_embedded_resource_keeps_its_kind_and_metadata():
    Embedded = Annotated[Small, Meta(extra_json_schema={"x-kubernetes-embedded-resource": True})]

    class First(CustomResource, api_version="example.com/v1", kind="Box"):
        spec: Embedded

    class Second(CustomResource, api_version="example.com/v2", kind="Box"):
        spec: Embedded

    manager = Manager("boxes")
    manager.converter(First, Second)(lambda box: Second(spec=box.spec))
    manager.converter(Second, First)(lambda box: First(spec=box.spec))
    inner = {"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "b"}, "size": 2}
    box = {"apiVersion": "example.com/v1", "kind": "Box", "metadata": {"name": "a"}, "spec": inner}
    assert convert(box, "v2", manager)["spec"] == inner


def test_the_kit_reaches_deep_fields_and_large_bounds():
    class Shallow(CustomResource, api_version="example.com/v1", kind="Route"):
        spec: dict[str, list[list[Small]]]
        big: Annotated[int, Meta(ge=2**40)] = 2**40
        many: Annotated[dict[str, bool], Meta(min_length=4)]

    class Deep(Shallow, api_version="example.com/v2", kind="Route"):
        spec: dict[str, list[list[Large]]]

    manager = Manager("routes")
    manager.converter(Shallow, Deep)(lambda it: Deep(spec=it.spec, big=it.big, many=it.many))
    manager.converter(Deep, Shallow)(lambda it: Shallow(spec=it.spec, big=it.big, many=it.many))
    with pytest.raises(AssertionError, match=r"spec\..* of Deep does not come back"):
        check_conversions(manager, examples=20)


def test_a_kept_field_that_no_longer_fits_takes_no_other_along():
    assert there_and_back(WHOLE | {"tags": ["t"], "weight": 10}) == WHOLE | {"tags": ["t"]}


def test_the_kit_finds_a_converter_that_would_fail_an_apply():
    with pytest.raises(AssertionError, match=r"IndexError.*server-side apply"):
        check_conversions(apps(lambda spec: spec.host[0]), only_in_one=["spec"], examples=1)


def test_versions_share_the_room_that_kubectl_apply_has(caplog):
    [crd] = apps().crds()
    assert (len(json.dumps(crd, separators=(",", ":"))) < 255 * 1024, caplog.text) == (True, "")


async def test_a_converter_that_fails_names_the_object_and_no_more():
    converters = chained(lambda site: int("hunter2")).internal.plan().converters
    request = {
        "uid": "u",
        "desiredAPIVersion": "example.com/v2",
        "objects": [{**SITE, "apiVersion": "example.com/v1"}],
    }
    result = (await converters.review(json.dumps({"request": request}).encode()))["response"]["result"]
    assert result["status"] == "Failure"
    assert result["message"].startswith(
        "the converter of the Site a from v1 to v2 failed with ValueError: its"
    )


def test_the_kit_finds_a_field_that_is_forgotten_or_that_fails():
    check_conversions(chained(), only_in_one=["spec.color", "spec.tags"], examples=20)
    with pytest.raises(AssertionError, match=r"spec\.tags of Two does not come back"):
        check_conversions(chained(), only_in_one=["spec.color"], examples=20)
    with pytest.raises(AssertionError, match="failed with ZeroDivisionError"):
        check_conversions(
            chained(lambda site: Two(spec=Large(size=site.spec.size**2 // site.spec.size))), examples=20
        )


async def test_versions_that_differ_need_converters_both_ways():
    manager = Manager("sites")
    manager.informer(One), manager.informer(Alpha)
    [crd] = manager.crds()
    assert (crd, "conversion" in crd["spec"]) == (merge_crds(Alpha, One), False)
    assert [(each["name"], each["storage"]) for each in crd["spec"]["versions"]] == [
        ("v1alpha1", True),
        ("v1", False),
    ]
    assert crd["spec"]["names"]["shortNames"] == ["st"]
    manager.informer(Two)
    with pytest.raises(ConfigError, match="no converter leads from v1alpha1 of Site"):
        await manager.run()
    manager = Manager("sites")
    manager.converter(One, Two)(lambda site: Two(spec=Large()))
    with pytest.raises(ConfigError, match="from v2 of Site to v1"):
        manager.crds()


async def test_the_cron_job_story(caplog):
    example = runpy.run_path(ROOT / "examples" / "cron_jobs.py")
    check_conversions(example["make_manager"](), only_in_one=["spec.schedule", "spec.suspend"], examples=10)
    V1, V2 = (Unstructured.of(f"batch.example.com/{each}", "CronJob") for each in ("v1", "v2"))
    Job, key = Unstructured.of("batch/v1", "Job"), Key("default", "report")
    job = {"template": {"spec": {**pod_spec(), "restartPolicy": "Never"}}}

    def cron(kind, schedule, name="report"):
        return kind(metadata={"namespace": "default", "name": name}, spec={"schedule": schedule, "job": job})

    # A plane of its own, since a CRD whose webhook is gone would stall the garbage collector for other tests.
    async with ControlPlane(controller_manager=False) as plane, Client(kubeconfig=plane.kubeconfig) as client:

        async def migrate():
            command = [
                "-m",
                "volumectl",
                "migrate",
                "cronjobs.batch.example.com",
                f"--kubeconfig={plane.kubeconfig}",
            ]
            async with process(sys.executable, *command) as running:
                return await running.wait(), running.output

        async def with_versions(*versions):
            live = await client.get(type(unstructured(crd)), Key.of(crd))
            await client.patch(live, {"spec": {"versions": list(versions)}})

        # Before v2, and before any webhook.
        await client.apply(unstructured(example["CronJobV1"].crd()))
        await eventually(lambda: client.apply(cron(V1, "* * * * *")))
        await client.create(cron(V1, "61 * * * *", "invalid"))
        await client.patch_status(await client.get(V1, key), {"lastRun": "2020-01-01T00:00:00Z"})

        async with RunManager(plane)(example["make_manager"]()) as manager:
            [run] = (await eventually(lambda: client.list(Job), timeout=60))[:1]
            assert run["metadata"]["ownerReferences"][0]["name"] == "report"
            with pytest.raises(Forbidden, match="the hour '24' is not"):
                await client.create(cron(V1, "0 24 * * *", "other"))
            with pytest.raises(Forbidden, match="at most 52"):
                await client.create(cron(V2, {}, "n" * 53))
            assert "use v2" in caplog.text

            await client.patch(await client.get(V2, key), {"spec": {"suspend": True}})
            old = await client.apply(cron(V1, "5  4 * * 1"))
            assert (old["spec"]["schedule"], old["spec"]["overlap"]) == ("5  4 * * 1", "Allow")
            new = (await client.get(V2, key))["spec"]
            assert (new["suspend"], new["schedule"]["hour"], new["job"]["ttlSecondsAfterFinished"]) == (
                True,
                "4",
                86400,
            )

            # An applier changes its version, so the server converts the object without that one's fields.
            first = cron(V1, "1 2 3 * *", "moved")
            first["spec"]["job"] = {**job, "backoffLimit": 2}
            await client.apply(first)
            moved = await client.apply(cron(V2, {"hour": "7"}, "moved"))
            assert (moved["spec"]["schedule"]["hour"], "backoffLimit" in moved["spec"]["job"]) == ("7", False)
            assert (await client.apply(cron(V1, "8 * * * *", "moved")))["spec"]["schedule"] == "8 * * * *"
            await client.delete(moved)

            [crd] = manager.crds()
            one, two = crd["spec"]["versions"]
            await with_versions({**one, "served": False}, two)
            status, said = await migrate()
            assert (status, said.count("\n"), "default/invalid: admission webhook" in said) == (1, 1, True)
            with pytest.raises(Invalid, match="storedVersions"):
                await with_versions(two)
            await client.delete(await client.get(V2, Key("default", "invalid")))
            assert await migrate() == (0, "1 cronjobs are stored as v2\n")
            await with_versions(one, two)
            assert "Before you remove v1, set served=False" in (await migrate())[1]

            await with_versions(two)
        # With no webhook to convert anything.
        applied = await client.apply(cron(V2, {"hour": "5"}))
        assert (applied["spec"]["suspend"], applied["spec"]["schedule"]["hour"]) == (True, "5")
