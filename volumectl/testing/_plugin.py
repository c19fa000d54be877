"""The pytest plugin. Each fixture imports what it needs, so a test run that uses none pays nothing."""

from __future__ import annotations

import importlib.util
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from volumectl import Client
    from volumectl.testing import ControlPlane, FakeCluster, FaultProxy, RunManager

_async_fixture: Callable[[Any], Any] = pytest.fixture
if importlib.util.find_spec("pytest_asyncio"):
    # Where it is installed, pytest has loaded it already.
    from pytest_asyncio import fixture as _async_fixture


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    # pytest's own complaint comes only after the control plane has started, and blames a missing plugin.
    ours = {"kube_client", "run_manager", "fault_proxy", "fake_cluster"}.intersection(
        getattr(item, "fixturenames", ())
    )
    unmarked = not (item.get_closest_marker("asyncio") or item.get_closest_marker("anyio"))
    if ours and unmarked and inspect.iscoroutinefunction(getattr(item, "function", None)):
        pytest.fail("set `asyncio_mode = auto` for pytest, or add pytest.mark.asyncio", pytrace=False)


@pytest.fixture(scope="session")
def control_plane() -> Iterator[ControlPlane]:
    """A real etcd, kube-apiserver and kube-controller-manager, shared by the session."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from volumectl.testing import ControlPlane

    # A thread, so that this works whichever loop the tests use, and leaves that loop alone.
    with ThreadPoolExecutor(1) as thread:
        plane = thread.submit(asyncio.run, ControlPlane().__aenter__()).result()
        try:
            yield plane
        finally:
            thread.submit(asyncio.run, plane.__aexit__(None, None, None)).result()


@_async_fixture
async def kube_client(control_plane: ControlPlane) -> AsyncIterator[Client]:
    """An administrator's client of the control plane."""
    from volumectl import Client

    async with Client(kubeconfig=control_plane.kubeconfig, field_manager="test") as client:
        yield client


@_async_fixture
async def kube_namespace(kube_client: Client) -> AsyncIterator[str]:
    """The name of a new namespace, which is deleted after the test."""
    from volumectl import ObjectMeta
    from volumectl.api.views import Namespace

    namespace = await kube_client.create(Namespace(metadata=ObjectMeta(generate_name="test-")))
    yield namespace.metadata.name
    await kube_client.delete(namespace)


@pytest.fixture
def run_manager(control_plane: ControlPlane) -> RunManager:
    """`async with run_manager(manager):` installs its CRDs, and runs it under its own generated RBAC.

    The block starts once the caches have synced. `server=fault_proxy.url` sends it through the proxy.
    """
    from volumectl.testing import RunManager

    return RunManager(control_plane)


@_async_fixture
async def fault_proxy(control_plane: ControlPlane) -> AsyncIterator[FaultProxy]:
    """A `FaultProxy` in front of the control plane."""
    from volumectl.testing import FaultProxy

    async with FaultProxy(control_plane.url) as proxy:
        yield proxy


@_async_fixture
async def fake_cluster() -> AsyncIterator[FakeCluster]:
    """A new cluster in memory, with its `client` open. `async with fake_cluster.run(manager):` runs on it."""
    from volumectl.testing import FakeCluster

    async with FakeCluster() as cluster:
        yield cluster
