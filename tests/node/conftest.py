import secrets
from pathlib import Path

import pytest

from tests.node.rig import running_node, unmet_requirement

# The first test also pays for the images and the node's start.
TIMEOUT = 1200


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.node)
            if not item.get_closest_marker("timeout"):
                item.add_marker(pytest.mark.timeout(TIMEOUT))


@pytest.fixture(scope="session")
def capable_machine():
    if reason := unmet_requirement():
        pytest.skip(reason)


@pytest.fixture(scope="package")  # An idle node would take CPU from the tests that follow.
def node(capable_machine):
    with running_node() as node:
        yield node


@pytest.fixture
def node_namespace(node):
    name = f"test-{secrets.token_hex(4)}"
    node.kubectl("create", "namespace", name)
    # Pods are refused until it exists.
    node.wait(lambda: node.get("serviceaccount", "default", name), what="the default ServiceAccount")
    yield name
    node.kubectl("delete", "namespace", name, "--ignore-not-found", "--wait=false")
