"""The node collector, with a storage system's own list of sessions as one more source of mounted nodes."""

import argparse
from collections import defaultdict
from functools import partial

import aiohttp

from volumectl import Manager
from volumectl.controllers import node_collector

manager = Manager("volumectl")
manager.flags.add_argument("--sessions-url", help='answers [{"volume": "pv-1", "client": "node-a"}, ...]')


async def sessions(url: str) -> dict[str, list[str]]:
    nodes = defaultdict(list)
    # A failure must raise: an empty answer would mean that nothing is mounted.
    async with aiohttp.request("GET", url, raise_for_status=True) as response:
        for session in await response.json():
            nodes[session["volume"]].append(session["client"])
    return nodes


def setup(flags: argparse.Namespace) -> None:
    source = partial(sessions, flags.sessions_url) if flags.sessions_url else None
    node_collector.setup(manager, mount_source=source)


if __name__ == "__main__":
    manager.main(setup=setup)
