import copy
import uuid

import pytest

from tests.support.managers import writes
from tests.support.objects import config_map, get_or_none
from tests.support.webhooks import Deny, Down, webhook
from tests.support.widgets import Widget
from volumectl import Key, Manager, NotOwned, ObjectMeta, Unstructured, is_controlled_by
from volumectl.api.views import Namespace
from volumectl.testing import eventually

DIGEST = "volumectl.io/applied"


def workload(pod=None, **container):
    containers = [{"name": "main", "image": "app:1", **container}]
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": containers, **(pod or {})}}
    return {"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": template}


def pod_of(child):
    return child["spec"]["template"]["spec"]


def awkward(family):
    """Children that the server stores otherwise than they are sent."""
    ports = [{"name": "tcp", "port": 53}, {"name": "udp", "port": 53, "protocol": "UDP"}]
    claims = [
        {
            "metadata": {"name": "d"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}},
        }
    ]
    own_name = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    zeros = {
        "hostNetwork": False,
        "volumes": [{"name": "v", "emptyDir": {}}],
        "tolerations": [],
        "affinity": None,
    }
    plain = workload(
        zeros, resources={"limits": {"cpu": 0.5, "memory": "1024Mi"}}, env=[{"name": "A", "value": ""}]
    )
    return [
        family.child("ConfigMap", metadata={"annotations": {}, "finalizers": []}, data={}),
        family.child("Secret", stringData={"token": "s3cret"}),
        family.child("Service", spec={"ports": ports, "selector": {"a": "b"}}),
        family.child("Deployment", spec=plain),
        family.child("Deployment", "defaulted", spec={**workload(env=[own_name]), "strategy": {}}),
        family.child("StatefulSet", spec={**workload(), "serviceName": "s", "volumeClaimTemplates": claims}),
    ]


async def test_with_nothing_to_change_nothing_is_sent_even_after_a_restart(family):
    family.wanted = awkward(family)
    async with family.running():
        assert await family.is_silent()
    stored = [await family.get(each) for each in family.wanted]
    assert all(is_controlled_by(each, family.owner) for each in stored)
    assert [DIGEST in each["metadata"].get("annotations", {}) for each in stored] == [False] * 4 + [True] * 2
    async with family.running() as manager:
        assert (writes(manager), await family.is_silent(), family.errors) == (0, True, [])
    assert [each["metadata"]["uid"] for each in family.live] == [each["metadata"]["uid"] for each in stored]


A, B = ({"name": name, "image": "app:1"} for name in "ab")
OWN_NAME = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
CHANGES = [
    ({"nodeSelector": {"a": "1", "b": "2"}}, {"nodeSelector": {"a": "1"}}),
    ({"initContainers": [A, B]}, {"initContainers": [B, A]}),
    ({"initContainers": [A, B]}, {"initContainers": [B]}),
    ({"initContainers": [A]}, {"initContainers": []}),
    (
        {"initContainers": [{**A, "env": [OWN_NAME]}]},
        {"initContainers": [{**A, "env": [{**OWN_NAME, "name": "B"}]}]},
    ),
    ({"initContainers": [{**A, "args": ["1"]}]}, {"initContainers": [{**A, "args": ["1000m"]}]}),
    (
        {"initContainers": [{**A, "ports": [{"containerPort": 1, "protocol": "UDP"}]}]},
        {"initContainers": [{**A, "ports": [{"containerPort": 1}]}]},
    ),
    ({}, {"automountServiceAccountToken": False}),
    ({"hostNetwork": True}, {"hostNetwork": False}),
    ({"serviceAccountName": "x"}, {}),
    ({"priority": 1}, {"priority": None}),
    ({"securityContext": {"fsGroup": 7}}, {"securityContext": {}}),
    (
        {"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]},
        {"tolerations": [{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}]},
    ),
]


async def test_a_change_while_it_was_down_ends_as_a_fresh_child_would(family):
    def children(name, side):
        return [
            family.child("Deployment", f"{name}-{n}", spec=workload(pair[side]))
            for n, pair in enumerate(CHANGES)
        ]

    family.wanted = children("old", 0)
    async with family.running():
        before = list(map(pod_of, family.live))
    family.wanted = children("old", 1) + children("new", 1)
    async with family.running():
        assert await family.is_silent()
    after = [pod_of(await family.get(each)) for each in family.wanted]
    assert after[: len(CHANGES)] == after[len(CHANGES) :]
    assert all(old != new for old, new in zip(before, after, strict=False))


@pytest.mark.parametrize("undo_edits", [False, True])
async def test_an_edit_of_our_field_is_mended_and_an_addition_goes_only_if_asked(family, undo_edits):
    family.wanted = [wanted := family.child("Deployment", spec=workload(env=[OWN_NAME]))]
    async with family.running(undo_edits=undo_edits):
        await family.client.patch(
            await family.get(wanted),
            [
                {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "evil"},
                {"op": "add", "path": "/spec/template/spec/containers/0", "value": A},
                {"op": "add", "path": "/metadata/labels/team", "value": "ops"},
            ],
        )
        mended = await eventually(lambda: family.get(wanted), lambda it: "evil" not in str(it["spec"]))
        await family.at_rest()
        assert await family.is_silent()
    assert [each["name"] for each in pod_of(mended)["containers"]] == ["a", "main"][undo_edits:]
    assert mended["metadata"]["labels"]["team"] == "ops"


async def test_annotations_that_are_copied_from_the_live_child_come_to_rest(family):
    async def keep(manager, owner):
        held = family.live[0]["metadata"]["annotations"] if family.live else {}
        wanted = family.child(
            "Deployment", metadata={"annotations": {**held, "mine": "1"}}, spec=workload(env=[OWN_NAME])
        )
        family.live = await manager.sync_children(owner, [wanted])

    async with family.running(keep):
        await family.at_rest()
        assert await family.is_silent() and DIGEST in family.live[0]["metadata"]["annotations"]


async def test_a_child_that_does_not_fit_its_schema_is_refused(family):
    family.wanted = [family.child("Deployment", spec=workload(env=[{"name": "A", "value": 1}]))]
    async with family.running():
        assert family.errors and all(each.is_refusal and "was refused" in str(each) for each in family.errors)


async def test_a_webhooks_changes_are_not_drift(family, control_plane):
    def meddle(deployment):
        deployment["spec"]["template"]["metadata"]["annotations"] = {"id": str(uuid.uuid4())}
        containers = pod_of(deployment)["containers"]
        containers[:] = [
            A,
            *(
                {**each, "image": "mirror/" + each["image"].removeprefix("mirror/")}
                for each in containers
                if each["name"] != "a"
            ),
        ]

    async def generation():
        return (await family.get(family.wanted[0]))["metadata"]["generation"]

    family.wanted = [family.child("Deployment", spec=workload())]
    async with webhook(control_plane, family.owner.key.namespace, ["deployments"], meddle):
        for _ in range(2):
            async with family.running(undo_edits=True):
                assert (await generation(), await family.is_silent()) == (2, True)
        async with family.running(undo_edits=True):
            await family.want(family.child("Deployment", spec=workload(image="app:2")))
        assert await generation() == 3
    assert [each["image"] for each in pod_of(family.live[0])["containers"]] == ["app:1", "mirror/app:2"]


async def test_a_refused_child_or_a_stranger_holds_up_no_other(family, control_plane):
    def admit(secret):
        raise Deny("policy says no") if secret["metadata"]["name"] == "denied" else Down()

    namespace = family.owner.key.namespace
    strangers = [
        await family.client.create(config_map(namespace, "unseen")),
        await family.client.create(config_map(namespace, "seen", {"family": namespace})),
    ]
    old, good = family.child("ConfigMap", "old"), family.child("ConfigMap", "good")
    family.wanted = [old]
    async with family.running():
        async with webhook(control_plane, namespace, ["secrets"], admit):
            refused = [family.child("ConfigMap", name, data={"a": "b"}) for name in ("unseen", "seen")]
            refused += [family.child("Secret", "denied"), family.child("Secret", "down")]
            await family.want(*refused, family.child("ConfigMap", "invalid", data={"!": ""}), good)
            error = await eventually(lambda: family.errors[-1].is_refusal and family.errors[-1])
            assert isinstance(error, NotOwned)
            assert [
                name in str(error) for name in ("/unseen", "/seen", "/denied", "says no", "/down", "/invalid")
            ] == [True] * 6
            assert await family.get(good)
            assert await get_or_none(family.client, type(old), Key(namespace, "old")) is None
        # The pass caught the refusal, and nothing but time wakes it.
        await eventually(lambda: family.get(refused[2]), timeout=60)
    assert [await family.get(each) for each in strangers] == strangers


async def test_nothing_is_deleted_for_an_owner_that_has_moved_on(family):
    family.wanted = [child := family.child("ConfigMap")]
    async with family.running():
        made = await family.get(child)
    stale = family.owner
    await family.client.patch(stale, {"spec": {"count": 2}})

    async def with_stale_owner(manager, _):
        if not family.errors:
            await manager.sync_children(stale, [])

    async with family.running(with_stale_owner):
        assert "has changed" in str(family.errors[0])
    assert await family.get(child) == made


async def test_children_that_cannot_have_a_reference_are_kept_and_go_with_their_owner(family):
    there = (await family.client.create(Namespace(metadata=ObjectMeta(generate_name="far-")))).key.name
    far = [
        family.child("Secret", name, {"namespace": there}, stringData={"a": "b"}) for name in ("one", "two")
    ]
    role = family.child("ClusterRole", there)

    async def left():
        kinds = (type(role), type(far[0]))
        found = [
            each
            for kind in kinds
            for each in await family.client.list(kind, labels={"family": family.owner.key.namespace})
        ]
        return {each["metadata"]["name"]: each["metadata"]["uid"] for each in found}

    family.wanted = [*far, role]
    async with family.running():
        first = await left()
        await family.client.delete(await family.get(far[0]))
        await eventually(lambda: family.get(far[0]))
        await family.want(far[0], role)
        assert (set(await left()), await family.is_silent()) == ({"one", there}, True)

    await family.client.delete(family.owner)
    family.owner = await family.client.create(Widget(metadata=ObjectMeta(**family.owner.key._asdict())))
    async with family.running():
        await eventually(left, lambda now: now.get(there) not in (None, first[there]))
        assert not [each for each in family.errors if each.is_refusal]
        await family.client.delete(family.owner)
        await eventually(left, lambda now: now == {})


async def test_a_child_that_was_created_is_taken_over_at_its_first_change(family):
    old = family.child("ConfigMap", data={"kept": "1", "dropped": "2"})

    async def create(manager, owner):
        if not family.live:
            family.live = [await manager.client.create(copy.deepcopy(old), owner=owner)]

    async with family.running(create):
        await family.client.patch(family.live[0], {"data": {"theirs": "3"}})
    family.wanted = [old]
    async with family.running() as manager:
        assert writes(manager) == 0
        await family.want(family.child("ConfigMap", data={"kept": "1"}))
    assert (await family.get(old))["data"] == {"kept": "1", "theirs": "3"}


async def test_a_renamed_controller_is_warned_and_can_take_its_fields_along(family, caplog):
    def keeping(status, **data):
        async def work(manager, owner):
            await manager.sync_children(owner, [family.child("ConfigMap", data=data)])
            await manager.client.apply_status(owner, status)

        return work

    async def stored():
        owner = await family.client.get(Unstructured.of("test.volumectl.io/v1", "Widget"), family.owner.key)
        return (await family.get(family.child("ConfigMap")))["data"], owner["status"]

    async with family.running(keeping({"made": 1, "note": "x"}, a="1", b="2"), name="old"):
        pass
    async with family.running(keeping({"made": 2}, a="2"), name="new"):
        assert await stored() == ({"a": "2", "b": "2"}, {"made": 2, "note": "x"})
    assert caplog.text.count("formerly=['old']") == 1
    async with family.running(keeping({"made": 3}, a="2"), name="new", formerly=["old"]):
        assert await eventually(stored, lambda it: it == ({"a": "2"}, {"made": 3}))


async def test_an_apply_with_an_owner_is_spared_too_but_never_wrongly(family):
    steps = [family.child("Deployment", spec=workload(env=[OWN_NAME]))]

    async def work(manager, owner):
        family.live = [await manager.client.apply(each, owner=owner) for each in steps]

    async with family.running(work):
        assert await family.is_silent()
        assert DIGEST not in family.live[0]["metadata"].get("annotations", {})
        steps[:] = [family.child("ConfigMap", data={"a": "last"})]
        await family.at_rest()
        steps.insert(0, family.child("ConfigMap", data={"a": "first"}))
        await eventually(lambda: family.controller.enqueue(family.owner.key) or len(family.live) == 2)
        live, steps[:] = family.live, []
        assert [each["data"]["a"] for each in live] == ["first", "last"]
        assert int(live[1]["metadata"]["resourceVersion"]) > int(live[0]["metadata"]["resourceVersion"])


async def test_no_child_is_made_or_deleted_against_the_garbage_collector(family):
    family.wanted = [held := family.child("ConfigMap")]
    async with family.running():
        pass

    async def as_if_orphaned(manager, owner):
        owner.metadata.deletion_timestamp, owner.metadata.finalizers = (
            owner.metadata.creation_timestamp,
            ["orphan"],
        )
        family.live = await manager.sync_children(owner, [family.child("Secret")])

    async with family.running(as_if_orphaned) as manager:
        assert (family.live, writes(manager), family.errors) == ([], 0, [])
    assert await family.get(held)


async def test_two_controllers_of_one_owner_leave_each_others_children(family, run_manager):
    namespace = family.owner.key.namespace
    manager, passes = Manager("pair", namespaces=[namespace]), []
    owners, maps = manager.informer(Widget), manager.informer(Unstructured.of("v1", "ConfigMap"))
    for name in ("left", "right"):

        @manager.controller(owners, name=name, owns=[maps], period=0.05)
        async def keep(key, name=name):
            await manager.sync_children(owners.lister.get(key), [family.child("ConfigMap", name)])
            passes.append(len(maps.lister.list_keys(labels="family")))

    async with run_manager(manager):
        await eventually(lambda: passes.count(2) > 6)
        assert writes(manager) == 2


async def test_a_wish_that_could_not_be_kept_is_an_error(family):
    twice, outside = family.child("ConfigMap"), family.child("ConfigMap", metadata={"labels": {}})
    async with family.running() as manager:
        for wanted, cause in [
            ([twice, twice], "wanted twice"),
            ([outside], "outside the informer"),
            ([family.child("ConfigMap", "")], "has no name"),
            ([Unstructured.of("v1", "Pod")(metadata={"name": "p"})], "owns="),
        ]:
            await family.want(*wanted)
            assert cause in str(family.errors[-1])
        assert writes(manager) == 0
        with pytest.raises(RuntimeError, match="for a controller's functions"):
            await manager.sync_children(family.owner, [])
