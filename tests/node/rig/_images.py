"""Builds the project's images with buildah, with no registry, into an OCI layout in the user's cache."""

import ast
import configparser
import contextlib
import fcntl
import hashlib
import importlib.resources
import io
import json
import os
import shutil
import ssl
import sys
import tarfile
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ._commands import REPOSITORY, SYSTEM_PATH, Argv, run

BASE = "localhost/volumectl-base:test"
BOOTSTRAP = [
    "mmdebstrap",
    "--variant=minbase",
    '--aptopt=Acquire::Languages "none"',
    '--aptopt=Dir::Cache { pkgcache ""; srcpkgcache ""; }',
    "--dpkgopt=force-unsafe-io",
    *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")),
    "bookworm",
]
# Starting afresh now and then brings Debian's updates and drops the layers of old builds.
CACHE_LIFETIME = 14 * 24 * 3600
BUILD_TIMEOUT = 900
SITE_PACKAGES = "/opt/volumectl/lib/python3.11/site-packages"
REFERENCE = "org.opencontainers.image.ref.name"

# The tools' mounts and processes end with us, however we end. buildah keeps locks and
# a blob cache under /run and /var/lib whatever it is told, so it gets empty ones.
CONFINED = ["setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--mount-proc", "--kill-child"]
HIDE_STATE = 'mount -t tmpfs none /var/lib && mkdir /var/lib/run && exec "$@"'


@dataclass(frozen=True)
class Images:
    manager: str = "localhost/volumectl:test"
    smb: str = "localhost/volumectl-smb:test"
    workload: str = "localhost/workload:test"


@dataclass(frozen=True)
class Archive:
    """The images of one build. Its blobs are open files, so a later build cannot take them away."""

    index: dict[str, Any]
    blobs: dict[str, BinaryIO]

    def write(self, path: Path) -> None:
        """Write the archive that `ctr images import` reads."""
        documents = {"oci-layout": {"imageLayoutVersion": "1.0.0"}, "index.json": self.index}
        members: dict[str, BinaryIO] = {
            name: io.BytesIO(json.dumps(document).encode()) for name, document in documents.items()
        }
        with tarfile.TarFile(path, "w", copybufsize=1 << 20) as archive:
            for name, content in (members | self.blobs).items():
                member = tarfile.TarInfo(name)
                member.size = content.seek(0, os.SEEK_END)
                content.seek(0)
                archive.addfile(member, content)


@contextlib.contextmanager
def built_images() -> Iterator[Archive]:
    """Build the work tree as it is now, unless that is what was built last."""
    with contextlib.ExitStack() as files:
        with _locked_builder() as builder:
            builder.build()
            index, names = builder.contents()
            blobs = {name: files.enter_context((builder.layout / name).open("rb")) for name in names}
        yield Archive(index, dict(blobs))


def build_project(project: Path, image: str, archive: Path, known: Collection[str]) -> None:
    """Write the image of a Dockerfile whose BASE is a Python. The blobs with `known` digests are left out."""
    with _locked_builder() as builder, builder.project(project, image), contextlib.ExitStack() as files:
        index, names = builder.contents(only=image)
        names -= {_blob({"digest": digest}) for digest in known}
        blobs = {name: files.enter_context((builder.layout / name).open("rb")) for name in names}
        Archive(index, dict(blobs)).write(archive)


@contextlib.contextmanager
def _locked_builder() -> Iterator["_Builder"]:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "volumectl" / "images"
    cache.parent.mkdir(parents=True, exist_ok=True)
    with cache.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield _Builder(cache)


class _Builder:
    def __init__(self, cache: Path) -> None:
        self.cache = cache
        self.layout = cache / "layout"
        self.scratch = cache / "scratch"

    def build(self) -> None:
        base_stamp, source_stamp = self.cache / "base-built", self.cache / "source-built"
        # buildah cannot mount a stage that it took from its cache, as a new list of dependencies needs.
        setup = configparser.ConfigParser()
        setup.read(REPOSITORY / "setup.cfg")
        recipe = repr((BOOTSTRAP, setup["options"]["install_requires"]))
        if not _holds(base_stamp, recipe) or time.time() - base_stamp.stat().st_mtime > CACHE_LIFETIME:
            base_stamp.unlink(missing_ok=True)
            _empty(self.cache)
        _empty(self.scratch)
        if not base_stamp.exists():
            self._build_base()
            base_stamp.write_text(recipe)
        context = self.scratch / "context"
        digest = _snapshot(context)
        if not _holds(source_stamp, digest):
            source_stamp.unlink(missing_ok=True)
            self._build_targets(context)
            source_stamp.write_text(digest)
        shutil.rmtree(self.scratch)

    @contextlib.contextmanager
    def project(self, project: Path, image: str) -> Iterator[None]:
        """Its image is in the layout for the length of the block."""
        _empty(self.scratch)
        options = ["--isolation=chroot", "--pull-never", *_package_access(self.scratch)]
        # No Python image can be pulled. A stage of ours stands in, which has no volumectl, and is lent pip.
        base, context = "localhost/python:test", self.scratch / "context"
        _snapshot(context)
        stage = ["--layers", f"--build-arg=BASE={BASE}", "--target=dependencies"]
        self._buildah("build", *options, *stage, f"--tag={base}", context)
        options.append(f"--volume={importlib.resources.files('pip')}:{SITE_PACKAGES}/pip:ro")
        before = (self.layout / "index.json").read_text()
        try:
            self._buildah("build", *options, f"--build-arg=BASE={base}", f"--tag={image}", project)
            self._export(image, image)
            self._buildah("rmi", image)
            yield
        finally:
            (self.layout / "index.json").write_text(before)
            self._drop_unused_blobs()

    def contents(self, only: str = "") -> tuple[dict[str, Any], set[str]]:
        """The index of the current images, and the paths of their blobs in the layout."""
        index = json.loads((self.layout / "index.json").read_text())
        index["manifests"] = [m for m in index["manifests"] if REFERENCE in m.get("annotations", {})]
        if only:
            index["manifests"] = [m for m in index["manifests"] if m["annotations"][REFERENCE] == only]
        names = set()
        for entry in index["manifests"]:
            manifest = json.loads((self.layout / _blob(entry)).read_text())
            names |= {_blob(part) for part in (entry, manifest["config"], *manifest["layers"])}
        return index, names

    def _build_base(self) -> None:
        """Bootstrap what Debian's slim image holds. It is the workload image too."""
        root = self.scratch / "base.tar"
        self._confined([*BOOTSTRAP, root])
        container = self._buildah("from", "scratch").strip()
        self._buildah("add", container, root, "/")
        self._buildah("config", f"--env=PATH={SYSTEM_PATH}", "--cmd=sleep infinity", container)
        self._buildah("commit", "--rm", container, BASE)

    def _build_targets(self, context: Path) -> None:
        self._buildah("rm", "--all")  # what a killed build left
        options = ["--layers", "--isolation=chroot", "--pull-never", f"--build-arg=BASE={BASE}"]
        options += _package_access(self.scratch)
        for target, image in ([], Images.manager), (["--target=smb"], Images.smb):
            self._buildah("build", *options, *target, f"--tag={image}", context)
            self._export(image, image)
        self._export(BASE, Images.workload)
        self._drop_unused_blobs()

    def _drop_unused_blobs(self) -> None:
        index, names = self.contents()
        (self.layout / "index.json").write_text(json.dumps(index))
        for blob in self.layout.glob("blobs/*/*"):
            if str(blob.relative_to(self.layout)) not in names:
                blob.unlink()

    def _export(self, image: str, name: str) -> None:
        # A push to a layout compresses each layer anew, unless it finds the layer there uncompressed.
        # So the large ones get there by way of a plain directory, once.
        layers = json.loads(self._buildah("inspect", "--type=image", image))["OCIv1"]["rootfs"]["diff_ids"]
        blobs = [self.layout / _blob({"digest": digest}) for digest in layers[:-1]]
        if missing := [blob for blob in blobs if not blob.exists()]:
            plain = self.scratch / "plain"
            self._buildah("push", "--disable-compression", image, f"dir:{plain}")
            for blob in missing:
                blob.parent.mkdir(parents=True, exist_ok=True)
                (plain / blob.name).rename(blob)
        self._buildah("push", image, f"oci:{self.layout}:{name}")

    def _buildah(self, *args: str | Path) -> str:
        store = [f"--root={self.cache / 'store'}", "--runroot=/var/lib/run", "--storage-driver=overlay"]
        return self._confined(["buildah", *store, *args], wrapper=["sh", "-c", HIDE_STATE, "sh"])

    def _confined(self, argv: Argv, wrapper: Argv = ()) -> str:
        env = {**os.environ, "PATH": SYSTEM_PATH, "TMPDIR": str(self.scratch)}
        return run(argv, prefix=[*CONFINED, *wrapper], env=env, timeout=BUILD_TIMEOUT).stdout


def _blob(descriptor: dict[str, Any]) -> str:
    return "blobs/" + descriptor["digest"].replace(":", "/")


def _holds(stamp: Path, text: str) -> bool:
    return stamp.exists() and stamp.read_text() == text


def _empty(directory: Path) -> None:
    if directory.exists():
        shutil.rmtree(directory)
    directory.mkdir()


def _snapshot(context: Path) -> str:
    """Copy what .dockerignore lets through, since people edit during a build, and return its digest."""
    rules = (REPOSITORY / ".dockerignore").read_text().splitlines()
    digest = hashlib.sha256()
    for name in ["Dockerfile", ".dockerignore", *(rule[1:] for rule in rules if rule.startswith("!"))]:
        for source in [REPOSITORY / name, *sorted((REPOSITORY / name).rglob("*"))]:
            relative = source.relative_to(REPOSITORY)
            if "__pycache__" in relative.parts or not source.is_file():
                continue
            copy = context / relative
            copy.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileNotFoundError):
                shutil.copy(source, copy)
                digest.update(f"{relative}\0{copy.stat().st_mode}\0{copy.stat().st_size}\0".encode())
                digest.update(copy.read_bytes())
    return digest.hexdigest()


def _package_access(directory: Path) -> list[str]:
    """Mounts that let RUN steps reach apt and pip as this machine does. No layer keeps them."""
    pip = {}
    for line in run([sys.executable, "-m", "pip", "config", "list"], check=False).stdout.splitlines():
        key, _, value = line.partition("=")
        if (option := key.rpartition(".")[2]) in ("cert", "index-url", "proxy", "trusted-host"):
            # The environment is listed first, and outranks the files.
            pip.setdefault(option, ast.literal_eval(value))
    mounts = {}
    if authorities := pip.pop("cert", None) or ssl.get_default_verify_paths().cafile:
        pip["cert"] = "/etc/build-authorities.pem"
        mounts[pip["cert"]] = Path(authorities).read_text()
    mounts["/etc/pip.conf"] = "[global]\n" + "".join(f"{key} = {value}\n" for key, value in pip.items())
    mounts["/etc/apt/apt.conf.d/00build"] = run(["apt-config", "dump", "Acquire::http"]).stdout
    options = []
    for target, text in mounts.items():
        source = directory / Path(target).name
        source.write_text(text)
        options.append(f"--volume={source}:{target}:ro")
    return options
