import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.widgets import Widget
from volumectl import Manager
from volumectl.testing import install_operator

SLOW_FOLDERS = [
    "node",
    "hardware",
    "faults",
    "examples",
    "cli",
    "testing",
    "compatibility",
    "manifests",
    "controllers",
]

# Otherwise a failed invariant there says no more than "AssertionError()".
pytest.register_assert_rewrite("tests.faults.harness", "tests.runtime.fleet")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
# The Go servers start with much less CPU if they collect garbage less often.
os.environ.setdefault("GOGC", "300")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = (
            "failed",
            f"CI runs every test, but this one skipped: {report.longrepr}",
        )
    return report


@pytest.hookimpl(tryfirst=True)  # before pytest-xdist reads the groups
def pytest_collection_modifyitems(items):
    """Keep each file in one process, and likewise all tests of the node and of the virtual machine."""
    for item in items:
        folder = item.path.parent.name
        group = folder if folder in ("node", "hardware") else f"{folder}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
    # The longest go first, so that no process is left with one of them at the end.
    ranks = {name: rank for rank, name in enumerate(SLOW_FOLDERS)}
    items.sort(key=lambda item: ranks.get(item.nodeid.removeprefix("tests/").partition("/")[0], len(ranks)))


def pytest_collection_finish():
    # All that was imported stays to the end, so the garbage collector need not walk it again and again.
    gc.freeze()


@pytest.fixture
async def widgets(control_plane):
    """Installs the Widget CRD."""
    manager = Manager("widgets")
    manager.informer(Widget)
    await install_operator(control_plane, manager)
