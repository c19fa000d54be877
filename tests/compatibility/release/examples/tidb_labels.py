"""Labels the pods, claims and volumes of a TiDB cluster with the IDs that its placement driver knows.

Apply tidb_policy.yaml, and run this in place of the stock meta manager.
"""

import argparse
from typing import Any

import aiohttp

from volumectl import Manager
from volumectl.api.views import Pod
from volumectl.controllers import meta_manager


def placement_driver(url: str, cluster: str) -> meta_manager.LabelSource:
    """`cluster` is NAMESPACE/NAME, and `url` the address of its placement driver."""

    async def get(path: str) -> Any:
        # The meta manager cancels a call that takes too long.
        async with aiohttp.request("GET", f"{url}/pd/api/v1/{path}", raise_for_status=True) as response:
            return await response.json()

    async def labels_of(pod: Pod) -> dict[str, str] | None:
        name, labels = pod.metadata.name, pod.metadata.labels
        if f"{pod.metadata.namespace}/{labels.get('app.kubernetes.io/instance')}" != cluster:
            return {}
        ids = {"cluster-id": (await get("cluster"))["id"]}
        match labels.get("app.kubernetes.io/component"):
            case "pd":
                members = (await get("members"))["members"]
                found = [each["member_id"] for each in members if each["name"] == name]
                ids["member-id"] = max(found, default=None)
            case "tikv":
                stores = [each["store"] for each in (await get("stores"))["stores"] or ()]
                found = [
                    each["id"] for each in stores if each["address"].startswith((f"{name}.", f"{name}:"))
                ]
                ids["store-id"] = max(found, default=None)
        if None in ids.values():
            return None  # It has not joined yet, or has left. Its volume keeps the IDs that it had.
        return {f"tidb.pingcap.com/{key}": str(value) for key, value in ids.items()}

    return labels_of


def main() -> None:
    manager = Manager("tidb-labels")
    manager.flags.add_argument("--pd-url", required=True, help="such as http://basic-pd.tidb:2379")
    manager.flags.add_argument("--cluster", required=True, metavar="NAMESPACE/NAME")

    def setup(flags: argparse.Namespace) -> None:
        source = placement_driver(flags.pd_url.rstrip("/"), flags.cluster)
        meta_manager.setup(manager, label_source=source, poll_interval=15)

    manager.main(setup=setup)


if __name__ == "__main__":
    main()
