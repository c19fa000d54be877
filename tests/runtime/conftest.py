import functools

import pytest

from tests.support.widgets import Widget
from volumectl import Manager
from volumectl.testing import FakeCluster


@pytest.fixture
def source():
    cluster = FakeCluster()
    cluster.install(Widget)
    return cluster


@pytest.fixture
def offline_manager(source):
    """Makes managers on the fake cluster, so that they can run on virtual time."""
    return functools.partial(Manager, "test", kubeconfig=source.kubeconfig)
