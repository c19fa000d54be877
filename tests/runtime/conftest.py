import json

import pytest

from volumectl import Manager
from volumectl.testing import FakeListWatch


@pytest.fixture
def source():
    return FakeListWatch()


@pytest.fixture
def offline_manager(tmp_path, source):
    """Makes managers whose informers read the fake source, so that they can run on virtual time."""
    kubeconfig = tmp_path / "config"
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": "http://unused.invalid"}}],
    }
    kubeconfig.write_text(json.dumps(config))

    def make(**options):
        manager = Manager("test", kubeconfig=kubeconfig, **options)
        manager._factory.internal._list_watch = source.internal.list_watch
        return manager

    return make
