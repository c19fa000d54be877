from pathlib import Path

import pytest

from tests.hardware.image import built_image, unmet_requirement
from tests.hardware.machine import PATIENCE, Machine


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.timeout(3 * PATIENCE))


@pytest.fixture(scope="session")
def virtual_machine(tmp_path_factory):
    if reason := unmet_requirement():
        pytest.skip(reason)
    machine = Machine(built_image(), tmp_path_factory.mktemp("machine"))
    yield machine
    machine.stop()


@pytest.fixture
def machine(virtual_machine):
    """The session's machine, as the last test left it.

    To share the last boot of test_disks.py, call `ensure_running` in a file whose name sorts after that.
    """
    yield virtual_machine
    print(virtual_machine.console)  # pytest shows this if the test failed.
