"""Managers on the real server."""

import asyncio
import json
import signal

import pytest

from tests.support.managers import manager_process, settled, writes
from tests.support.objects import config_map, events_of
from tests.support.widgets import ConfigMap, Widget, WidgetStatus
from volumectl import Manager, ObjectMeta, Permission, Unstructured
from volumectl.api.views import Namespace
from volumectl.testing import eventually, install_operator

pytestmark = pytest.mark.usefixtures("widgets")


@pytest.fixture
async def widget(widgets, kube_client, kube_namespace):
    return await kube_client.create(Widget(metadata=ObjectMeta(namespace=kube_namespace, name="a")))


async def test_each_controller_applies_under_its_own_field_manager(
    kube_client, kube_namespace, run_manager, widget
):
    manager = Manager("shop", namespaces=[kube_namespace])
    widgets = manager.informer(Widget)
    for name, status in {"maker": WidgetStatus(made=1), "noter": WidgetStatus(note="x")}.items():

        @manager.controller(
            widgets, name=name, permissions=[Permission(Widget, "patch", subresource="status")]
        )
        async def reconcile(key, status=status):
            await manager.client.apply_status(widgets.lister.get(key), status)

    async with run_manager(manager):
        await eventually(
            lambda: kube_client.get(Widget, widget.key),
            lambda it: it.status == WidgetStatus(made=1, note="x"),
        )
    whole = await kube_client.get(Unstructured.of("test.volumectl.io/v1", "Widget"), widget.key)
    assert {"shop/maker", "shop/noter"} <= {each["manager"] for each in whole["metadata"]["managedFields"]}
    assert (widget.metadata.finalizers, whole["metadata"].get("annotations")) == ([], None)


async def test_a_controller_waits_for_its_own_informers_only(control_plane, kube_namespace, widget):
    manager, seen = Manager("partial", kubeconfig=control_plane.kubeconfig, namespaces=[kube_namespace]), []

    async def reconcile(key):
        seen.append(key)

    manager.controller(manager.informer(Widget), name="able")(reconcile)
    missing = manager.informer(Unstructured.of("absent.example.com/v1", "Gadget"))
    manager.controller(manager.informer(Widget), name="unable", reads=[missing])(reconcile)
    async with manager:
        await settled(manager)
        assert seen == [widget.key]
        [problem] = await eventually(manager.problems, lambda found: "CRD" in found[0])
        assert problem.startswith("gadgets.absent.example.com has not synced")


async def test_no_kind_of_write_leaves_its_key_waiting_for_a_cache(
    kube_client, kube_namespace, run_manager, widget
):
    """Each pass makes one write, then needs the next pass to see it."""
    manager = Manager("stepper", namespaces=[kube_namespace])
    maps, client, seen = manager.informer(ConfigMap, labels="ours"), manager.client, []
    ours, key = config_map(kube_namespace, "a", {"ours": ""}), widget.key
    steps = [
        (lambda: client.create(config_map(kube_namespace, "unwatched")), False),
        (lambda: client.create(ours), True),
        (lambda: client.apply(ours), True),
        (lambda: client.patch(ours, {"metadata": {"labels": None}}), False),
        (lambda: client.apply(ours), True),
        (lambda: client.delete(ours), False),
        (lambda: client.create(ours), True),
        (lambda: client.add_finalizer(maps.lister.get(key), "example.com/hold"), True),
        (lambda: client.delete(ours), True),
        (lambda: client.remove_finalizer(maps.lister.get(key), "example.com/hold"), False),
    ]

    @manager.controller(manager.informer(Widget), owns=[maps])
    async def reconcile(key):
        seen.append(maps.lister.get(key) is not None)
        if len(seen) <= len(steps):
            await steps[len(seen) - 1][0]()
            reconcile.enqueue(key)

    async with run_manager(manager):
        await eventually(lambda: seen, lambda it: len(it) > len(steps))
    assert seen[1:] == [cached for _, cached in steps]


async def test_a_metadata_only_informer_gets_nothing_else(kube_client, kube_namespace, run_manager):
    await kube_client.create(config_map(kube_namespace, "listed", secret="x"))
    manager = Manager("light", namespaces=[kube_namespace])
    maps = manager.informer(ConfigMap, metadata_only=True, fields="metadata.name!=kube-root-ca.crt")
    async with run_manager(manager):
        await kube_client.create(config_map(kube_namespace, "watched", secret="x"))
        assert [each.data for each in await eventually(maps.lister.list, lambda it: len(it) == 2)] == [{}, {}]


async def test_events_are_counted_flushed_and_described(
    control_plane, kube_client, kube_namespace, run_manager, widget
):
    namespace = Namespace(metadata=ObjectMeta(name=kube_namespace))
    for restarted in (False, True):
        manager = Manager("teller")
        events = manager.event_recorder()
        async with run_manager(manager):
            for _ in range(3):
                events.warning(widget, "Once", "said once", once=True)
            if not restarted:
                for _ in range(3):
                    events.normal(widget, "Repeated", "again")
                events.normal(object(), "NotAnObject", "raises nothing")
                await asyncio.to_thread(events.normal, namespace, "ClusterScoped", "from a thread")
            await eventually(lambda manager=manager: not manager.internal.cluster.events._queue)
        assert writes(manager) == (0 if restarted else 5)
    counts = {each["reason"]: each["count"] for each in await events_of(kube_client, widget)}
    assert counts == {"Once": 1, "Repeated": 3}
    assert "(x3 over" in await control_plane.kubectl("describe", "widget", "a", "-n", kube_namespace)
    [event] = await events_of(kube_client, namespace, "ClusterScoped")
    assert event["metadata"]["namespace"] == "default"


OPERATOR = """
import logging
from tests.support.widgets import Widget
from volumectl import Manager

manager = Manager("talker")
manager.flags.add_argument("--say")

def setup(flags):
    @manager.controller(manager.informer(Widget))
    async def talk(key):
        logging.getLogger("mine").info("%s", flags.say)

manager.main(setup=setup)
"""


@pytest.mark.parametrize("log_format", ["text", "json"])
async def test_logs_carry_the_controller_and_key_and_keep_text_inert(
    control_plane, kube_namespace, widget, log_format
):
    manager = Manager("talker")
    manager.informer(Widget)
    flags = [f"--namespace={kube_namespace}", f"--log-format={log_format}", "--say=hello\nforged\x1b[2J"]
    async with manager_process(
        await install_operator(control_plane, manager), *flags, program=("-c", OPERATOR)
    ) as running:
        line = (await running.prints(".*hello.*"))[0]
        running.signal(signal.SIGTERM)
        assert await running.wait() == 0
    if log_format == "json":
        assert [json.loads(each)["level"] for each in running.output.splitlines()]
        assert {
            "message": "hello\nforged\x1b[2J",
            "controller": "talk",
            "key": str(widget.key),
        }.items() <= json.loads(line).items()
    else:
        assert line.endswith(rf"hello\nforged\x1b[2J controller=talk key={widget.key}")
