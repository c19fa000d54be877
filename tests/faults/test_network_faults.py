"""Broken connections, with the API server itself in good health."""

import asyncio

from kubernetes.client import V1Deployment

from tests.faults.harness import Mirror, figure, running_operator, stopwatch, together
from volumectl import ApiError, SharedInformerFactory
from volumectl.testing import eventually


async def test_silent_connections_are_replaced(control_plane):
    await together(silent_while_idle(control_plane), silent_under_busy_workers(control_plane))


async def silent_while_idle(plane):
    # Just after the start, the watches have the most time left.
    async with running_operator(plane) as operator:
        operator.proxy.blackhole()
        elapsed = stopwatch()
        await operator.site.change_everything()
        assert operator.deployments.story(operator.site.key("added")) == []
        await operator.converged()
        figure("blackhole to converged", elapsed())
        assert elapsed() < 55


async def silent_under_busy_workers(plane):
    async with running_operator(plane, leader_elect=True) as operator:
        operator.proxy.blackhole()
        elapsed = stopwatch()
        expose = operator.manager.internal.plan().controllers[0]
        for key in operator.deployments.versions:
            expose.queue.add(key)
        await operator.site.change_everything()
        await operator.converged()
        figure("blackhole under busy workers to converged", elapsed())
        assert elapsed() < 55
        assert operator.metric("rest_client_requests_total", code="<error>") > 0
        assert operator.manager.is_leader


async def test_a_watch_resumes_where_it_broke(control_plane):
    await together(*(each(control_plane) for each in (refused, cut_in_mid_event, reset_again_and_again)))


async def refused(plane):
    async with running_operator(plane) as operator:
        operator.proxy.refuse()
        before = operator.proxy.connections
        await operator.site.change_everything()
        await eventually(lambda: operator.proxy.connections >= before + 2)
        operator.proxy.heal()
        await operator.converged()
        story = operator.deployments.story(operator.site.key("recreated"))
        assert [each for each in story if each != "update"] == ["add", "delete", "add"]
        assert operator.needless_relists == 0


async def cut_in_mid_event(plane):
    async with running_operator(plane) as operator:
        site, seen = operator.site, []
        operator.deployments.informer.add_event_handler(on_update=lambda event: seen.append(event.metadata))
        # Several TLS records of the event arrive, and the rest never does.
        operator.proxy.cut(after_bytes=100_000)
        large = await site.patch("untouched", {"metadata": {"annotations": {"large": "x" * 200_000}}})
        await site.change_everything()
        await operator.converged()
        assert operator.metric("volumectl_informer_errors_total") == 1
        [delivered] = [each for each in seen if each.resource_version == large["metadata"]["resourceVersion"]]
        assert delivered.annotations["large"] == "x" * 200_000
        assert operator.needless_relists == 0


async def reset_again_and_again(plane):
    """As a load balancer with a short idle timeout does. Each watch works, so the waits must not grow."""
    async with running_operator(plane) as operator:
        for number in range(5):
            await asyncio.sleep(1.5)
            operator.proxy.reset()
            elapsed = stopwatch()
            await operator.site.deploy(f"after-reset-{number}")
            await operator.converged()
        # A fifth doubled wait would be 12.8 s or more.
        assert elapsed() < 10


async def test_slow_answers_are_waited_for(control_plane):
    async with running_operator(control_plane) as operator:
        operator.proxy.delay(0.5)
        await operator.site.change_everything()
        await operator.converged()
        assert operator.metric("volumectl_informer_errors_total") == 0


async def test_the_largest_object_is_delivered_whole(control_plane):
    async with running_operator(control_plane) as operator:
        site, key = operator.site, operator.site.key("untouched")

        async def accepts(text):
            containers = [{"name": "main", "image": "app", "args": [text]}]
            try:
                return await site.patch(
                    key.name, {"spec": {"template": {"spec": {"containers": containers}}}}
                )
            except ApiError as error:
                assert "too large" in str(error).lower()

        # etcd takes 1.5 MiB, the rest of the object included. JSON spends six bytes on each "<".
        size = 1536 * 1024
        assert not await accepts("<" * size)
        size -= 2048
        while not await accepts("<" * size):
            size -= 1024
        figure("largest event", size * 6 / 1e6, "MB")
        await operator.converged()
        async with SharedInformerFactory(site.admin) as factory:
            listed = Mirror(factory.informer(V1Deployment, namespace=site.namespace))
            await factory.wait_for_cache_sync(timeout=60)
            for mirror in (operator.deployments, listed):
                assert mirror.informer.lister.get(key).spec.template.spec.containers[0].args == ["<" * size]
        assert operator.metric("volumectl_informer_errors_total") == 0
