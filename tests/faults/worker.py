"""The example operator with one more controller, which does what ConfigMaps tell it. It runs as a program.

A ConfigMap's `job` is `sleep`, `block` (the event loop) or `sign` (the ConfigMap `log`, over and over).
"""

import asyncio
import os
import runpy
import signal
import time
from pathlib import Path

from volumectl import Error, Key, Permission, Result, Unstructured

ConfigMap = Unstructured.of("v1", "ConfigMap")


def build():
    manager = runpy.run_path(str(Path(__file__).with_name("expose.py")))["manager"]
    jobs = manager.informer(ConfigMap, labels="job")
    was_frozen = asyncio.Event()

    async def sign(key, job):
        if job["data"].get("freeze") == str(os.getpid()) and not was_frozen.is_set():
            was_frozen.set()
            # The worst moment for a freeze: the write follows before any timer of the election can fire.
            print("freezing", flush=True)
            os.kill(os.getpid(), signal.SIGSTOP)
        log = ConfigMap(metadata={"namespace": key.namespace, "name": "log"})
        try:
            await manager.client.patch(log, {"data": {"by": str(os.getpid()), "at": str(time.time())}})
        except Error as error:
            print(f"not signed: {error!r}", flush=True)
        finally:
            # This clock is the same for every process of a machine.
            print(f"worked until {time.monotonic()}", flush=True)
        return Result(requeue_after=0.2)

    @manager.controller(jobs, workers=2, permissions=[Permission(ConfigMap, "patch")])
    async def work(key: Key):
        job = jobs.lister.get(key)
        print(f"began {key.name}", flush=True)
        match job["metadata"]["labels"]["job"]:
            case "sleep":
                await asyncio.sleep(float(job["data"]["seconds"]))
            case "block":
                time.sleep(float(job["data"]["seconds"]))  # noqa: ASYNC251
            case "sign":
                return await sign(key, job)
        print(f"finished {key.name}", flush=True)
        return None

    return manager


if __name__ == "__main__":
    build().main()
