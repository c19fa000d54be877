"""The parts on their own: an informer, an index and a queue that print how many pods each node has."""

import asyncio

from kubernetes.client import V1Pod

from volumectl import Client, Event, SharedInformerFactory, UpdateEvent
from volumectl.workqueue import RateLimitingQueue


def nodes_of(pod: V1Pod) -> list[str]:
    return [pod.spec.node_name] if pod.spec and pod.spec.node_name else []


async def main() -> None:
    queue: RateLimitingQueue[str] = RateLimitingQueue()

    def on_event(event: Event[V1Pod]) -> None:
        for node in nodes_of(event.object):
            queue.add(node)

    def on_update(event: UpdateEvent[V1Pod]) -> None:
        if nodes_of(event.old) != nodes_of(event.object):
            on_event(event)

    async with Client() as client, SharedInformerFactory(client) as factory:
        pods = factory.informer(V1Pod, fields="status.phase!=Succeeded")
        pods.add_index("node", nodes_of)
        pods.add_event_handler(on_add=on_event, on_update=on_update, on_delete=on_event)
        await factory.wait_for_cache_sync()
        while True:
            node = await queue.get()
            print(node, len(pods.lister.keys_by_index("node", node)), flush=True)
            queue.done(node)


if __name__ == "__main__":
    asyncio.run(main())
