"""Every code block in the manual is run, applied, or marked with why it cannot be."""

import re
import runpy
import shlex
import subprocess
import sys
import textwrap

import pytest
import yaml

from tests.support.docs import ROOT, all_blocks, blocks
from tests.support.managers import process
from volumectl.cli._manager import build_manager
from volumectl.testing import install_operator

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]


def unmarked(language):
    return [
        pytest.param(block.text, id=f"{page}-{number}")
        for page in PAGES
        for number, block in enumerate(all_blocks(page))
        if block.language == language and not block.note.startswith(("tested: ", "not tested: "))
    ]


def is_excerpt(text):
    sources = [path.read_text() for path in ROOT.glob("examples/**/*.py")]
    return any(textwrap.indent(text, " " * depth) in source for source in sources for depth in (0, 4, 8))


@pytest.mark.parametrize("page", PAGES)
def test_every_block_is_of_a_kind_that_some_test_covers(page):
    assert len(re.findall("^ *```", (ROOT / page).read_text(), re.M)) == 2 * len(all_blocks(page))
    for block in all_blocks(page):
        if block.note.startswith("tested: "):
            assert page in (ROOT / block.note.removeprefix("tested: ")).read_text()
        elif not block.note.startswith("not tested: "):
            assert block.language in ("python", "yaml", "text"), block.text


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("text", unmarked("python"))
async def test_python_is_an_excerpt_of_an_example_or_runs(tmp_path, text):
    if is_excerpt(text):
        return
    (tmp_path / "test_block.py").write_text(text)
    if "def test_" not in text:
        assert runpy.run_path(str(tmp_path / "test_block.py"))
        return
    async with process(sys.executable, "-m", "pytest", "--asyncio-mode=auto", cwd=tmp_path) as running:
        assert await running.wait(timeout=200) == 0


@pytest.mark.parametrize("text", unmarked("yaml"))
async def test_the_server_accepts_each_manifest(control_plane, text):
    await install_operator(control_plane, build_manager())
    accepted = await control_plane.kubectl(
        "apply", "--dry-run=server", "--validate=strict", "-f", "-", input=text
    )
    assert len(accepted.splitlines()) == len(list(yaml.safe_load_all(text)))


def test_the_readmes_commands_are_the_demo_and_this_suite():
    [commands] = blocks("README.md", "sh")
    planned = [
        subprocess.run(
            [*shlex.split(line, comments=True), "--dry-run"],
            cwd=ROOT,
            capture_output=True,
            text=True,
            timeout=60,
        ).stdout
        for line in commands.splitlines()
    ]
    assert ("volumectl demo" in planned[0], "pytest" in planned[1]) == (True, True)
