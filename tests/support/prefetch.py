"""Fetches every program that the tests run: `python -m tests.support.prefetch`."""

import asyncio

from tests.support.etcd import modern_etcd
from tests.support.helm import VERSIONS, helm_program
from volumectl.testing._binaries import fetch

if __name__ == "__main__":
    for version in ("1.34", "1.29"):
        asyncio.run(fetch(version))
    modern_etcd()
    for major in VERSIONS:
        helm_program(major)
