"""Debian's kernel, udev and mount.cifs, unpacked into the user's cache: `python -m tests.hardware.image`."""

import fcntl
import hashlib
import lzma
import os
import re
import shutil
import tempfile
from pathlib import Path

from tests.node.rig._commands import SYSTEM_PATH, run

INIT = Path(__file__).with_name("init.sh")
PROGRAMS = ["qemu-system-x86_64", "busybox", "cpio", "depmod", "smartctl", "apt-get"]
PACKAGES = ["udev", "cifs-utils"]
# What it takes to mount the root. The others are loaded from there.
EARLY_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay"]


def unmet_requirement() -> str | None:
    missing = [each for each in PROGRAMS if not shutil.which(each, path=SYSTEM_PATH)]
    if missing or os.geteuid() != 0 or os.uname().machine != "x86_64":
        return f"the virtual machine needs root on x86-64 Debian, and {', '.join(missing or PROGRAMS)}"
    return None


def built_image() -> Path:
    """A directory with `vmlinux`, `initrd`, and the packages' files under `root`."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "volumectl"
    recipe = hashlib.sha256(Path(__file__).read_bytes() + INIT.read_bytes()).hexdigest()
    image = cache / f"machine-{recipe[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "machine.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not image.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                _build(Path(scratch), Path(scratch, "image"))
                Path(scratch, "image").rename(image)
    return image


def _build(scratch: Path, image: Path) -> None:
    root, early = image / "root", scratch / "early"
    root.mkdir(parents=True)
    # Debian drops a kernel from its archive when the next comes.
    run(["apt-get", "update"], timeout=900, env=os.environ)
    kernel = re.findall(
        r"Depends: (\S+)", run(["apt-cache", "depends", "linux-image-amd64"], timeout=300).stdout
    )[0]
    run(["env", "--chdir", scratch, "apt-get", "download", kernel, *PACKAGES], timeout=900, env=os.environ)
    for package in scratch.glob("*.deb"):
        run(["dpkg", "--extract", package, root], timeout=900)
    [version] = os.listdir(root / "lib/modules")
    run(["depmod", "--basedir", root, version], timeout=900)

    # The guest would take seconds to unpack its kernel.
    packed = (root / f"boot/vmlinuz-{version}").read_bytes()
    (image / "vmlinux").write_bytes(
        lzma.LZMADecompressor().decompress(packed[packed.index(b"\xfd7zXZ\0\0") :])
    )

    for name in "bin", "modules", "host", "scratch", "new":
        (early / name).mkdir(parents=True)
    shutil.copy(shutil.which("busybox", path=SYSTEM_PATH), early / "bin")
    shutil.copy(INIT, early / "init")
    needed = run(["modprobe", "-d", root, "-S", version, "--show-depends", "--all", *EARLY_MODULES]).stdout
    for number, module in enumerate(dict.fromkeys(re.findall(r"insmod (\S+)", needed))):
        shutil.copy(module, early / f"modules/{number:02}.ko")
    files = "\n".join(str(each.relative_to(early)) for each in sorted(early.rglob("*")))
    run(["cpio", "--create", "--format=newc", "--directory", early, "-O", image / "initrd"], input=files)


if __name__ == "__main__":
    built_image()
