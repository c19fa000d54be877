"""Finalizers, daemons and conditions."""

import asyncio

import pytest
from kubernetes.client import V1PersistentVolumeClaim

from tests.support.managers import metric, settled, writes
from tests.support.objects import claim, create, get_or_none, unstructured
from tests.support.widgets import ConfigMap, Widget
from volumectl import (
    Condition,
    Conflict,
    CustomResource,
    Key,
    LeadershipLost,
    Manager,
    Model,
    NotKept,
    ObjectMeta,
    Result,
    Unstructured,
    changed,
    find_condition,
    on_refusal,
)
from volumectl.testing import eventually

NAME = "example.com/dns"


def operator(namespace, log, **options):
    manager = Manager("lifetimes", namespaces=[namespace], **options)
    widgets = manager.informer(Widget)

    # A predicate that sees neither a finalizer nor a deletion begin.
    @manager.controller(widgets, predicate=changed(lambda widget: widget.spec))
    async def serve(key):
        if widget := widgets.lister.get(key):
            log.append(("serve", widget.metadata.finalizers))

    return manager, serve


async def test_a_finalizer_is_on_before_the_first_pass_and_off_after_its_work(family, run_manager):
    log, client, outcomes = [], family.client, [None, Result(requeue_after=0.01), OSError("busy")]
    await client.add_finalizer(family.owner, "example.com/theirs")

    def manager():
        manager, serve = operator(family.owner.key.namespace, log)

        @serve.finalizer(NAME)
        async def clean_up(widget):
            log.append(("clean", widget.metadata.uid))
            # Another writer, so that the object is stale by the time this returns.
            await client.patch(widget, {"metadata": {"labels": {"round": str(len(log))}}})
            if isinstance(outcome := outcomes.pop(), OSError):
                raise outcome
            return outcome

        return manager

    async with run_manager(manager()):
        await eventually(lambda: log)
    assert log == [("serve", ["example.com/theirs", NAME])]
    await client.delete(family.owner)
    async with run_manager(manager()) as running:
        await eventually(
            lambda: client.get(Widget, family.owner.key), lambda it: NAME not in it.metadata.finalizers
        )
        await settled(running)
    assert log[1:] == [("clean", family.owner.metadata.uid)] * 3
    left = await client.get(Widget, family.owner.key)
    assert left.metadata.finalizers == ["example.com/theirs"]
    await client.remove_finalizer(left, "example.com/theirs")


async def test_a_daemon_is_restarted_and_ends_before_the_finalizer(family, run_manager):
    log, client = [], family.client
    manager, serve = operator(family.owner.key.namespace, [])

    @serve.daemon
    async def probe(key):
        log.append("start")
        if len(log) == 1:
            raise OSError("flaky")
        await manager.client.set_condition(
            await manager.client.get(Widget, key), "Probed", True, reason="Yes"
        )
        try:
            await asyncio.Future()
        finally:
            await asyncio.sleep(0.2)
            log.append("end")

    @serve.finalizer(NAME)
    async def clean_up(widget):
        log.append("clean")

    def probed():
        return eventually(lambda: client.get(Widget, family.owner.key), lambda it: it.status.conditions)

    async with run_manager(manager):
        await client.patch(await probed(), {"spec": {"count": 5}})
        await settled(manager)
        await client.delete(family.owner)
        await eventually(lambda: get_or_none(client, Widget, family.owner.key), lambda it: it is None)
        assert log == ["start", "start", "end", "clean"]
        await client.create(Widget(metadata=ObjectMeta(**family.owner.key._asdict())))
        await probed()
        await settled(manager)
    assert log[4:] == ["start", "end"]


async def test_a_daemon_ends_with_its_object_and_with_the_lease(family, run_manager):
    namespace, running, client = family.owner.key.namespace, set(), family.client
    manager, serve = operator(namespace, [], leader_elect=True, leader_election_namespace=namespace)

    @serve.daemon
    async def probe(key):
        running.add(key.name)
        try:
            await asyncio.Future()
        finally:
            running.remove(key.name)

    await client.create(Widget(metadata=ObjectMeta(namespace=namespace, name="other")))
    with pytest.raises(LeadershipLost):
        async with run_manager(manager):
            await eventually(lambda: running == {"owner", "other"}, timeout=60)
            await client.delete(family.owner)
            await eventually(lambda: running == {"other"})
            [lease] = await client.list(
                Unstructured.of("coordination.k8s.io/v1", "Lease"), namespace=namespace
            )
            await client.patch(lease, {"spec": {"holderIdentity": "another"}})
            await eventually(lambda: not running, timeout=60)
            assert not manager.is_leader


def test_a_mistake_in_a_declaration_is_named():
    _, serve = operator("default", [])
    with pytest.raises(ValueError, match="has a domain"):
        serve.finalizer("dns")(asyncio.sleep)
    with pytest.raises(TypeError, match="needs a name"):
        serve.finalizer(asyncio.sleep)
    with pytest.raises(TypeError, match="async def"):
        serve.daemon(lambda key: None)


async def test_a_condition_is_set_beside_those_of_others(family):
    client, stale = family.client, family.owner
    await asyncio.gather(*(client.set_condition(stale, f"T{n}", True, reason="Yes") for n in range(6)))
    await client.patch_status(stale, {"made": 3})
    await client.patch(stale, {"spec": {"count": 2}})
    before = await client.get(Widget, stale.key)
    after = await client.set_condition(stale, "T0", None, reason="Unsure", message="why")
    mine = find_condition(after.status.conditions, "T0")
    assert (mine.status, mine.message, mine.observed_generation, after.status.made) == (
        "Unknown",
        "why",
        1,
        3,
    )
    others = [[each for each in it.status.conditions if each.type != "T0"] for it in (before, after)]
    assert (others[0], len(others[0])) == (others[1], 5)

    then = {"type": "T0", "status": "True", "reason": "Old", "lastTransitionTime": "2020-01-01T00:00:00Z"}
    old = await client.patch_status(after, {"conditions": [then]})
    [same] = (again := await client.set_condition(old, "T0", True, reason="New")).status.conditions
    assert (same.last_transition_time.year, same.reason, same.observed_generation) == (2020, "New", 2)
    assert await client.set_condition(again, "T0", True, reason="New") is again


async def test_a_condition_suits_a_built_in_kind_or_is_refused(kube_client, kube_namespace):
    made = await create(kube_client, claim(kube_namespace, "data"))
    read = await kube_client.get(V1PersistentVolumeClaim, Key.of(made))
    done = await kube_client.set_condition(read, "Checked", False, reason="No")
    assert [(each.type, each.status) for each in done.status.conditions] == [("Checked", "False")]
    assert await kube_client.set_condition(done, "Checked", False, reason="No") is done
    plain = await kube_client.create(ConfigMap(metadata=ObjectMeta(namespace=kube_namespace, name="plain")))
    with pytest.raises(TypeError, match="has no status"):
        await kube_client.set_condition(plain, "Checked", True, reason="Yes")


async def test_the_last_condition_that_a_pass_sets_stands(family):
    steps = [True]

    async def work(manager, owner):
        for status in [steps.pop(0) for _ in steps[1:]] + steps:
            await manager.client.set_condition(owner, "Ready", status, reason="Step")

    async with family.running(work) as manager:
        assert await family.is_silent()
        before = writes(manager, code="200")
        steps.insert(0, False)
        await family.at_rest()
        assert writes(manager, code="200") == before + 2
    assert (await family.client.get(Widget, family.owner.key)).status.conditions[0].status == "True"


def test_only_a_refusal_is_caught_and_reported():
    reported, refusal = [], NotKept("undone")
    with on_refusal(reported.append):
        raise refusal
    with pytest.raises(Conflict), on_refusal(reported.append):
        raise Conflict("a lost race", code=409, reason="Conflict")
    with pytest.raises(TypeError, match="async"), on_refusal(asyncio.sleep):
        pass
    assert reported == [refusal]


async def test_no_daemon_starts_for_an_object_that_went_while_the_last_ones_ended(family, run_manager):
    client, key, started = family.client, family.owner.key, []
    may_return, may_end = asyncio.Event(), asyncio.Event()
    manager = Manager("lifetimes", namespaces=[key.namespace])
    widgets = manager.informer(Widget)

    @manager.controller(widgets, predicate=changed(lambda widget: widget.spec))
    async def serve(key):
        await may_return.wait()

    @serve.daemon
    async def probe(key):
        started.append(key)
        try:
            await asyncio.Future()
        finally:
            await may_end.wait()

    def cached(is_so):
        return eventually(lambda: widgets.lister.get(key), lambda it: it and is_so(it.metadata))

    async with run_manager(manager):
        await eventually(lambda: started)
        await client.delete(family.owner)
        successor = await client.create(Widget(metadata=ObjectMeta(**key._asdict(), finalizers=[NAME])))
        await cached(lambda it: it.finalizers)
        may_return.set()
        await eventually(lambda: metric(manager, "controller_runtime_reconcile_total"))
        await client.delete(successor)
        await cached(lambda it: it.deletion_timestamp)
        may_end.set()
        await settled(manager)
    await client.remove_finalizer(await client.get(Widget, key), NAME)
    assert started == [key]


async def test_a_condition_suits_a_schema_with_no_observed_generation(kube_client, kube_namespace):
    class Plain(Model):
        type: str
        status: str
        reason: str
        message: str
        last_transition_time: str

    class Status(Model):
        conditions: list[Plain] = []

    class Foreign(CustomResource, api_version="foreign.volumectl.io/v1"):
        status: Status | None = None

    await kube_client.apply(unstructured(Foreign.crd()))
    kind = Unstructured.of("foreign.volumectl.io/v1", "Foreign")
    made = await eventually(
        lambda: kube_client.create(kind(metadata={"namespace": kube_namespace, "name": "f"}))
    )
    done = await kube_client.set_condition(made, "Ready", True, reason="Yes")
    assert [each["reason"] for each in done["status"]["conditions"]] == ["Yes"]
    assert await kube_client.set_condition(done, "Ready", True, reason="Yes") is done


async def test_conditions_come_to_rest_on_a_kind_with_no_status_subresource(kube_client, kube_namespace):
    class Status(Model):
        conditions: list[Condition] = []

    class Flat(CustomResource, api_version="flat.volumectl.io/v1"):
        status: Status | None = None

    crd = Flat.crd()
    del crd["spec"]["versions"][0]["subresources"]
    await kube_client.apply(unstructured(crd))
    kind = Unstructured.of("flat.volumectl.io/v1", "Flat")
    done = await eventually(
        lambda: kube_client.create(kind(metadata={"namespace": kube_namespace, "name": "f"}))
    )
    for name in "Ready", "Checked":
        done = await kube_client.set_condition(done, name, True, reason="Yes")
    for name in "Ready", "Checked":
        assert await kube_client.set_condition(done, name, True, reason="Yes") is done
