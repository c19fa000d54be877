"""The disk agent, for the guest: `python -m tests.hardware.agent KUBECONFIG NODE PATIENCE`."""

import asyncio
import sys

from volumectl import Manager
from volumectl.controllers.local_disk import _protocol, setup_agent
from volumectl.controllers.local_disk._agent import _links, _looks, _probe, _reconcile, _wipe


async def main(kubeconfig: str, node_name: str, patience: str) -> None:
    # Deadlines that suit a real machine would end nearly every step on a starved, emulated one.
    _looks._IO_TIMEOUT = _probe._TOOL_TIMEOUT = _reconcile._SCAN_TIMEOUT = float(patience)
    _protocol._FRESH_FOR = _wipe._STALLED_AFTER = _looks._HEALTH_PERIOD = float(patience)
    _links._WATCH_PERIOD = 5.0
    manager = Manager("volumectl", kubeconfig=kubeconfig)
    setup_agent(manager, node_name=node_name, include=["/dev/[sv]d?", "/dev/sr?", "/dev/nvme*"])
    async with manager:
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
