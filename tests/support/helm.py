"""Helm, from conda-forge. `python -m tests.support.helm 3` prints the path of that version."""

import asyncio
import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler

from volumectl.testing._cache import cached

# Helm 4 applies on the server, and Helm 3 on the client.
VERSIONS = {"3": "3.19", "4": "4.2"}
_INSTALL_TIMEOUT = 900


def helm_program(major: str = "4") -> Path:
    """The program, from the user's cache. The first call fetches it."""
    version = VERSIONS[major]

    async def fill(folder: Path, scratch: Path) -> None:
        async with asyncio.timeout(_INSTALL_TIMEOUT):
            records = await rattler.solve(
                ["conda-forge"],
                [f"kubernetes-helm {version}.*"],
                gateway=rattler.Gateway(cache_dir=scratch / "index"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            # It needs only the system's C library.
            wanted = [each for each in records if each.name.normalized == "kubernetes-helm"]
            await rattler.install(
                wanted, scratch / "prefix", cache_dir=scratch / "cache", show_progress=False
            )
        (scratch / "prefix/bin/helm").rename(folder / "helm")

    # On a thread of its own, so that a coroutine can call this too.
    with ThreadPoolExecutor(1) as thread:
        return (
            thread.submit(asyncio.run, cached(f"helm-{version}-{platform.machine()}", fill)).result() / "helm"
        )


if __name__ == "__main__":
    print(helm_program(*sys.argv[1:]))
