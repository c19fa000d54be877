"""Grows the `nfs` volumes of one filer, by raising their quotas through its HTTP API.

The API is made up: `GET` and `PUT` on /quota?path=EXPORT, with `{"bytes": N}`, and 507 for a full pool.
"""

import argparse
from dataclasses import dataclass

import aiohttp

from volumectl import Manager
from volumectl.controllers import pvc_populator
from volumectl.controllers.pvc_populator import Expanded, Expansion, Infeasible


@dataclass
class FilerExpander:
    server: str
    api: str

    def can_expand(self, expansion: Expansion) -> bool:
        return bool(expansion.volume_spec.get("nfs", {}).get("server") == self.server)

    async def expand(self, expansion: Expansion) -> Expanded:
        export = {"path": expansion.volume_spec["nfs"]["path"]}
        async with aiohttp.ClientSession(self.api) as filer:
            async with filer.get("/quota", params=export, raise_for_status=True) as answer:
                quota = (await answer.json())["bytes"]
            if quota < expansion.size:
                async with filer.put("/quota", params=export, json={"bytes": expansion.size}) as answer:
                    if answer.status == 507:
                        raise Infeasible("the filer's pool is full.")
                    answer.raise_for_status()
        return Expanded(size=max(quota, expansion.size))


manager = Manager("nfs-expander")
manager.flags.add_argument("--nfs-server", default="filer.example.com", help="as the volumes name it")
manager.flags.add_argument("--filer-api", default="http://127.0.0.1:8000", help="the filer's HTTP API")


def setup(flags: argparse.Namespace) -> None:
    pvc_populator.setup(manager, expanders=[FilerExpander(flags.nfs_server, flags.filer_api)])


if __name__ == "__main__":
    manager.main(setup=setup)
