"""examples/worker_pool.py on a real kubelet."""

import sys

from tests.support.managers import ROOT


def test_a_pool_scales_and_drains_a_worker_before_it_evicts_it(node, node_namespace):
    program = ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "tests.node.worker_pool"]
    done = node.run([*program, node_namespace, node.directory()], timeout=900, check=False)
    assert done.stdout.endswith("passed\n"), done.stdout + done.stderr
    assert len((ROOT / "examples" / "worker_pool.py").read_text().splitlines()) < 100
