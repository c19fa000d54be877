"""volumectl: an informer with an index and a handler that enqueues. `--models` reads into V1Pod."""

import asyncio
import logging
import signal
import sys
import time
from typing import Any

from benchmarks.contenders._tally import Tally
from volumectl import Client, Event, Key, Model, Object, SharedInformerFactory
from volumectl.workqueue import RateLimitingQueue

_TICK = 0.01


class PodSpec(Model):
    node_name: str = ""


class PodStatus(Model):
    phase: str = ""


class Pod(Object, api_version="v1"):
    spec: PodSpec
    status: PodStatus


class Stalls:
    """The longest time between two turns of a timer that is due every 10 ms."""

    def start(self) -> None:
        self._longest, self._last = 0.0, time.monotonic()
        self._tick()

    def report(self) -> None:
        if not self._timer.cancelled():
            self._timer.cancel()
            print(f"stalled {max(self._longest, time.monotonic() - self._last)}", flush=True)

    def _tick(self) -> None:
        now = time.monotonic()
        self._longest, self._last = max(self._longest, now - self._last), now
        self._timer = asyncio.get_running_loop().call_later(_TICK, self._tick)


async def main(kind: type[Any]) -> None:
    queue: RateLimitingQueue[Key] = RateLimitingQueue()
    tally, stalls = Tally(), Stalls()

    def enqueue(event: Event[Any]) -> None:
        queue.add(event.key)

    # The benchmark stops this process while it makes the watch expire, so a relist follows each SIGCONT.
    asyncio.get_running_loop().add_signal_handler(signal.SIGCONT, stalls.start)
    async with Client(protobuf="--json" not in sys.argv) as client, SharedInformerFactory(client) as factory:
        pods = factory.informer(kind)
        pods.add_index("node", lambda pod: [pod.spec.node_name])
        pods.add_event_handler(on_add=enqueue, on_update=enqueue, on_delete=enqueue)
        stalls.start()
        while True:
            queue.done(await queue.get())
            if tally.add():
                stalls.report()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    logging.getLogger("volumectl.informers").setLevel(logging.DEBUG)
    if "--models" in sys.argv:
        from kubernetes.client import V1Pod

        asyncio.run(main(V1Pod))
    else:
        asyncio.run(main(Pod))
