import asyncio
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.managers import ROOT, process


def run(*argv, **options):
    done = subprocess.run([*map(str, argv)], capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


async def test_the_demo_can_be_explored_and_ctrl_c_cleans_up():
    async with process(sys.executable, "-m", "volumectl", "demo") as demo:
        line = shlex.split((await demo.prints(r".*kubectl --kubeconfig=.*", timeout=180))[0])
        assert "orders-db" in await asyncio.to_thread(run, *line)
        demo.signal(signal.SIGINT)
        assert await demo.wait() == 0
    assert "No node runs pods here" in demo.output
    assert not any(word in demo.output for word in ("Traceback", "WARNING", "ERROR"))
    assert not Path(line[1].removeprefix("--kubeconfig=")).parent.exists()


async def test_control_plane_runs_a_command_against_it_and_passes_its_status_on():
    script = 'kubectl get namespace default --output name; echo "in $KUBECONFIG"; exit 7'
    async with process(sys.executable, "-m", "volumectl", "control-plane", "--", "sh", "-c", script) as shell:
        assert await shell.wait(timeout=180) == 7
    assert "namespace/default" in shell.output
    assert not Path((await shell.prints("(?m)^in (.*)"))[1]).parent.exists()


@pytest.mark.long
@pytest.mark.timeout(600)
def test_the_demo_runs_when_installed_from_a_git_url(tmp_path):
    """pip builds a wheel from the clone, so this covers what a wheel holds too."""
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "volumectl", clone / "volumectl", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run("git", *step, cwd=clone)
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    run(*pip, "install", "--quiet", "--no-compile", f"volumectl[demo] @ git+file://localhost{clone}")

    output = run(programs / "volumectl", "demo", "--once", cwd=tmp_path)
    [row] = [line.split() for line in output.splitlines() if line.startswith("images ")]
    assert row[:6] == ["images", "InUse", '["node-b"]', "1", "Deployment", "web"]
    tables = [line.split()[:3] for line in output.splitlines()]
    assert ["pv/jobs-report", "Released", "200Gi"] in tables
    assert ["node-b-pulled", "node-b", "/dev/sdb"] in tables
    assert not (programs / "pytest").exists()
    assert next(programs.parent.glob("lib/*/site-packages/volumectl/py.typed"))
    run(programs / "volumectl", "new", "shop", cwd=tmp_path)
    assert "Deployment" in run(
        programs / "python", "-m", "shop_operator", "--print-deployment", cwd=tmp_path / "shop"
    )
    assert "--unused" in run(programs / "kubectl-volumectl", "--help")
