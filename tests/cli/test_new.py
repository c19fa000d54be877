"""`volumectl new`. tests/node/test_new_project.py takes such a project into a cluster."""

import ast
import contextlib
import resource
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml

from tests.support.managers import ROOT, process
from volumectl.cli import main

LONGEST = "a" * 22 + "-" + "b" * 22


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refusal(capsys, *argv):
    with pytest.raises(SystemExit) as caught:
        main(["new", *argv])
    said = capsys.readouterr().err
    assert (caught.value.code, said.count("\n")) == (1, 1)
    return said


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.timeout(900)
async def test_a_project_passes_its_tests_and_its_linters(tmp_path, monkeypatch):
    # An editable install is hidden from mypy.
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    main(["new", LONGEST])

    async def output_of(*argv):
        async with process(sys.executable, "-m", *argv, cwd=tmp_path / LONGEST) as running:
            assert await running.wait(timeout=600) == 0
            return running.output

    assert "2 passed" in await output_of("pytest")
    await output_of("ruff", "check")
    await output_of("ruff", "format", "--check", "--exclude=*.md")
    # Most of mypy's time would go on the official models, which `make lint` has seen.
    with contextlib.suppress(FileNotFoundError):
        shutil.copytree(ROOT / ".mypy_cache", tmp_path / LONGEST / ".mypy_cache")
    assert "6 source files" in await output_of("mypy")
    printed = await output_of(f"{LONGEST}-operator".replace("-", "_"), "--print-webhooks")
    assert len(next(yaml.safe_load_all(printed))["metadata"]["name"]) == 63


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("class", "class_operator"),
        ("json", "json_operator"),
        ("operator", "operator_operator"),
        ("Web__Shop-operator", "web_shop_operator"),
        ("my dir/deep/k8s/", "k8s_operator"),
    ],
)
def test_odd_names_work(tmp_path, name, package):
    main(["new", name])
    for path in (tmp_path / name).rglob("*.py"):
        ast.parse(path.read_text())
    assert (
        f'Manager("{package.replace("_", "-")}")' in (tmp_path / name / package / "__init__.py").read_text()
    )


@pytest.mark.parametrize("name", ["", "/", "3d", "a b", "a.b", "a-", "café", "a\nb", "\udcff", LONGEST + "c"])
def test_other_names_are_refused_in_a_line(tmp_path, capsys, name):
    assert repr(name.strip("/")) in refusal(capsys, name)
    assert tree(tmp_path) == {}


def test_the_present_folder_keeps_what_it_has_and_gets_the_whole_library(tmp_path, monkeypatch):
    (notes := tmp_path / "shop" / "tests" / "notes.txt").parent.mkdir(parents=True)
    notes.write_text("mine")
    monkeypatch.chdir(tmp_path / "shop")
    main(["new", "."])
    assert notes.read_text() == "mine"
    requirement = (tmp_path / "shop" / "requirements.txt").read_text().splitlines()[-1]
    with zipfile.ZipFile(requirement.removesuffix("[webhooks]")) as wheel:
        for name in (
            "py.typed",
            "api/built_in_fields.txt",
            "cli/templates/Dockerfile.in",
            "webhooks/_keeper.py",
        ):
            assert wheel.read(f"volumectl/{name}") == (ROOT / "volumectl" / name).read_bytes()


@pytest.mark.parametrize("taken", ["shop", "shop/README.md", "shop/vendor", "shop/tests/test_greetings.py"])
@pytest.mark.parametrize("by", ["a file", "a dangling link"])
def test_nothing_is_overwritten_or_left_half_made(tmp_path, capsys, taken, by):
    (path := tmp_path / taken).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine") if by == "a file" else path.symlink_to(tmp_path / "nowhere")
    before = tree(tmp_path)
    assert f"{taken}: File exists" in refusal(capsys, "shop")
    assert tree(tmp_path) == before


def test_no_link_leads_a_file_out_of_the_project(tmp_path, capsys):
    for name in ("shop", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "shop" / "tests").symlink_to(tmp_path / "elsewhere")
    assert "File exists" in refusal(capsys, "shop")
    assert tree(tmp_path / "elsewhere") == {}


def test_a_write_that_fails_at_the_last_file_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    done = subprocess.run(
        [sys.executable, "-m", "volumectl", "new", tmp_path / "deep" / "shop"],
        cwd=ROOT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, "File too large" in done.stderr, tree(tmp_path)) == (1, True, {})
