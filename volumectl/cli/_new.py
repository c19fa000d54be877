"""`volumectl new`: a whole operator project, from the files in templates/.

Every name in it ends in "operator". So none is a keyword, hides a module, or is that of a namespace or a
ClusterRole that Kubernetes brings, such as `default` or `admin`.
"""

import contextlib
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from importlib import metadata, resources
from pathlib import Path

from volumectl import Error
from volumectl.cli._wheel import own_wheel
from volumectl.runtime.internal import Parser

_SUFFIX = "-operator"
# A Service's name has 63 characters, and that of the webhooks adds to the operator's.
_LONGEST = 63 - len("-webhooks") - len(_SUFFIX)
_FILES = (
    "README.md",
    "Dockerfile",
    ".dockerignore",
    ".gitignore",
    "pyproject.toml",
    "requirements.txt",
    "requirements-dev.txt",
    "sample.yaml",
    "{{package}}/__init__.py",
    "{{package}}/__main__.py",
    "{{package}}/controller.py",
    "{{package}}/resources.py",
    "{{package}}/webhooks.py",
    "tests/test_greetings.py",
)


def main(argv: Sequence[str]) -> None:
    parser = Parser(prog="volumectl new", description="Make an operator project. No file is overwritten.")
    parser.add_argument("name", metavar="NAME", help="its folder, whose last part names the operator")
    given = parser.parse_args(argv).name
    try:
        # An empty NAME is more likely an unset variable than a wish for this folder.
        stem = _stem_of(given and Path(os.path.abspath(given)).name)
        _write_all(Path(given).absolute(), _project(stem))
    except (Error, metadata.PackageNotFoundError) as error:
        parser.fail(error)
    except OSError as error:
        parser.fail(Error(f"cannot make {error.filename or given}: {error.strerror}. Nothing was changed"))
    print(f"Made {stem}{_SUFFIX}. {shlex.quote(str(Path(given, 'README.md')))} leads from here to a cluster.")


def _stem_of(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z]([-\w]*[A-Za-z0-9])?", name, re.ASCII):
        raise Error(
            f"{name!r} cannot name an operator: start with a letter, end with a letter or a digit, "
            "and use only those, hyphens and underscores"
        )
    stem = re.sub(r"[-_]+", "-", name.lower()).removesuffix(_SUFFIX)
    if len(stem) > _LONGEST:
        raise Error(f"{name!r} is too long for the name of its Service: use at most {_LONGEST} characters")
    return stem


def _project(stem: str) -> dict[Path, bytes]:
    wheel_name, wheel = own_wheel()
    values = {
        "name": stem + _SUFFIX,
        "package": (stem + _SUFFIX).replace("-", "_"),
        "group": f"{stem}.example.com",
        "wheel": f"vendor/{wheel_name}",
    }

    def filled(text: str) -> str:
        return re.sub(r"\{\{(\w+)\}\}", lambda match: values[match[1]], text)

    def content_of(path: str) -> bytes:
        template = resources.files("volumectl.cli") / "templates" / f"{Path(path).name.lstrip('.')}.in"
        return filled(template.read_text(encoding="utf-8")).encode()

    return {Path(filled(path)): content_of(path) for path in _FILES} | {Path(values["wheel"]): wheel}


def _write_all(folder: Path, files: Mapping[Path, bytes]) -> None:
    """Or none. Each is made exclusively, which fails on a link too, even one that leads nowhere."""
    with contextlib.ExitStack() as undo:
        for path, content in files.items():
            for parent in reversed((folder / path).parents):
                leads_outside = folder in parent.parents and parent.is_symlink()
                if leads_outside or not parent.is_dir():
                    parent.mkdir()
                    undo.callback(parent.rmdir)
            with (folder / path).open("xb") as file:
                undo.callback((folder / path).unlink)
                file.write(content)
        undo.pop_all()
