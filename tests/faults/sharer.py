"""An operator whose passes never stop, and say when they begin and end. It runs as a program."""

import asyncio
import os
import time

from volumectl import Key, Manager, Permission, Result, Unstructured

ConfigMap = Unstructured.of("v1", "ConfigMap")


def build():
    manager = Manager("sharer")
    maps = manager.informer(ConfigMap, labels="job")

    @manager.controller(maps, sharded=True, workers=12, permissions=[Permission(ConfigMap, "patch")])
    async def count(key: Key):
        found = maps.lister.get(key)
        # This clock is the same for every process of a machine.
        print(f"began {key.name} {time.monotonic()}", flush=True)
        try:
            await asyncio.sleep(0.7)
            # With no precondition, so that a count from a stale cache would land.
            data = {"count": str(int(found["data"]["count"]) + 1), "by": str(os.getpid())}
            await manager.client.patch(found, {"data": data})
        finally:
            print(f"ended {key.name} {time.monotonic()}", flush=True)
        return Result(requeue_after=0.1)

    return manager


if __name__ == "__main__":
    build().main()
