"""What a user's type checker sees: their own type everywhere, and an error for a wrong use."""

import subprocess
import sys

from tests.support.docs import ROOT

# Under --strict an ignore that is not needed is an error, so each one asserts that its line is refused.
SNIPPET = """
from typing import assert_type

from kubernetes.client import V1Pod

from volumectl import (
    AddEvent, Client, CustomResource, DeleteEvent, Informer, Key, Lister, Manager, Model, Result,
    UpdateEvent, Watch, changed,
)
from volumectl.testing import eventually


class Spec(Model):
    size: int


class Cache(CustomResource, api_version="example.com/v1"):
    spec: Spec


manager = Manager("caches")
caches, pods = manager.informer(Cache), manager.informer(V1Pod)
key = Key("default", "a")

assert_type(caches, Informer[Cache])
assert_type(caches.lister, Lister[Cache])
assert_type(caches.lister.get(key), Cache | None)
assert_type(caches.lister.list(), list[Cache])
assert_type(caches.lister.by_index("size", "1"), list[Cache])
assert_type(pods.lister.get(key), V1Pod | None)
caches.add_index("size", lambda cache: [str(assert_type(cache, Cache).spec.size)])
by_size = caches.index(lambda cache: [cache.spec.size or None])
assert_type(by_size.get(1), list[Cache])
by_size.keys("1")  # type: ignore[arg-type]
Watch(caches, lambda cache: [assert_type(cache, Cache).key])
caches.add_event_handler(
    on_add=lambda event: print(assert_type(event, AddEvent[Cache])),
    on_update=lambda event: print(assert_type(event, UpdateEvent[Cache])),
    on_delete=lambda event: print(assert_type(event, DeleteEvent[Cache])),
)


async def updated(event: UpdateEvent[Cache]) -> None:
    assert_type(event.object, Cache)
    assert_type(event.old, Cache)


caches.add_event_handler(on_update=updated)


@manager.controller(caches, owns=[pods], predicate=changed(lambda cache: assert_type(cache, Cache).spec))
async def reconcile(key: Key) -> Result | None:
    return Result(requeue_after=1)


async def use(client: Client, cache: Cache) -> None:
    assert_type(await client.get(Cache, key), Cache)
    assert_type(await client.list(V1Pod), list[V1Pod])
    assert_type(await client.create(cache), Cache)
    assert_type(await client.apply(V1Pod(), owner=cache), V1Pod)
    assert_type(await client.patch(cache, {}), Cache)
    assert_type(await client.add_finalizer(cache, "example.com/a"), Cache)
    assert_type(await eventually(lambda: client.get(Cache, key)), Cache)
    await client.get(Cache, "a")  # type: ignore[arg-type]


async def takes_an_object(cache: Cache) -> None: ...
async def returns_a_number(key: Key) -> int: return 1
def blocks(key: Key) -> None: ...
def names(cache: Cache) -> list[str]: return []
def keys(cache: Cache) -> list[Key]: return []


Spec(size="1")  # type: ignore[arg-type]
Spec(sise=1)  # type: ignore[call-arg]
caches.lister.get("a")  # type: ignore[arg-type]
caches.lister.get(key).spec  # type: ignore[union-attr]
caches.lister.list()[0].spec.sise  # type: ignore[attr-defined]
caches.add_event_handler(on_add=updated)  # type: ignore[arg-type]
pods.add_event_handler(on_update=updated)  # type: ignore[arg-type]
Watch(caches, names)  # type: ignore[arg-type]
Watch(pods, keys)  # type: ignore[arg-type]
manager.controller(Cache)  # type: ignore[arg-type]
manager.controller(caches, watches=[pods])  # type: ignore[list-item]
manager.controller(caches)(takes_an_object)  # type: ignore[arg-type]
manager.controller(caches)(returns_a_number)  # type: ignore[arg-type]
manager.controller(caches)(blocks)  # type: ignore[arg-type]
"""


def test_the_users_type_is_carried_and_wrong_uses_are_refused():
    # From the root, mypy reuses the cache that `make lint` leaves.
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--config-file=", "-c", SNIPPET],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert checked.returncode == 0, checked.stdout + checked.stderr
