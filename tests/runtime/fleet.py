"""Whole managers on one fake cluster and on virtual time, each of which can be stopped, cut off or frozen.

Their controller copies `want` to `have` in ConfigMaps. `Fleet.wrongs` gets a line for each broken promise.
"""

import asyncio
import contextlib
import contextvars
import itertools
import random
from collections import Counter

from msgspec.structs import replace

from tests.support.objects import config_map
from tests.support.widgets import ConfigMap
from volumectl import Key, LeadershipLost, Manager, RequestTimeout, TransportError, Unstructured
from volumectl.api.internal import resource_of
from volumectl.client.internal import InProcess
from volumectl.testing import FakeCluster

Lease = Unstructured.of("coordination.k8s.io/v1", "Lease")
# No other replica may take a key sooner after its owner's last renewal. Its two Leases can be 2 s apart.
FROZEN_FOR_GOOD = 13
_replica = contextvars.ContextVar("replica", default=None)


def now():
    return asyncio.get_running_loop().time()


class LateStream:
    def __init__(self, stream, replica):
        self._stream, self._replica, self.close = stream, replica, stream.close

    async def read(self, deadline):
        data = await self._stream.read(deadline)
        if self._replica.lag:
            await asyncio.sleep(self._replica.lag)
        if self._replica.is_cut_off or self._replica.is_deaf:
            await asyncio.sleep(deadline - now())
            raise RequestTimeout("silence")
        return data


class Replica:
    def __init__(self, fleet, number, shares, sharded):
        self.fleet, self.number, self.requests = fleet, number, Counter()
        self.lag, self.is_cut_off, self.is_deaf, self.loses_answers = 0, False, False, False
        self.is_frozen, self._held_back, self.is_killed = False, [], False
        self.fails_for, self.writes_take, self._renewed_at = None, 0, now()
        self.passes, self.daemons, self._out_until = [], set(), 0
        options = {"leader_elect": True, "share_keys": shares, "leader_election_namespace": "default"}
        self.manager = Manager("fleet", kubeconfig=InProcess(self._send), workers=fleet.workers, **options)
        self._maps = self.manager.informer(ConfigMap)
        self.controller = self.manager.controller(self._maps, name="copy", sharded=sharded)(self._reconcile)
        if fleet.has_daemons:
            self.controller.daemon(self._daemon)
        self.controller.add_task(self._lead)
        (context := contextvars.copy_context()).run(_replica.set, self)
        self.task = asyncio.create_task(self._run(), context=context)

    def __repr__(self):
        return f"replica {self.number}"

    @property
    def is_up(self):
        return not (self.is_killed or self.task.done() or self.task.cancelling())

    def keys(self):
        return {key for key in self.fleet.keys if self.is_up and self.controller.holds(key)}

    async def stop(self):
        self.task.cancel()
        await asyncio.wait([self.task])

    def freeze(self):
        self.is_frozen = True

    @property
    def is_out(self):
        """Nothing can end the work of a frozen process. Its writes are still checked."""
        is_overdue = self.is_frozen and now() - self._renewed_at >= FROZEN_FOR_GOOD
        return self.is_killed or is_overdue or now() < self._out_until

    def thaw(self):
        self._out_until = now() + 0.1 if self.is_out else 0
        self.is_frozen, held_back, self._held_back = False, self._held_back, []
        asyncio.get_running_loop()._ready.extend(held_back)

    def kill(self):
        self.is_killed = self.is_cut_off = True
        self.freeze()

    async def _run(self):
        with contextlib.suppress(LeadershipLost):
            await self.manager.run()

    async def _send(self, request):
        if self.is_cut_off or (self.fails_for and self.fails_for in str(request.query)):
            await asyncio.sleep(min(request.timeout or 5, 5))
            raise RequestTimeout("no answer", sent=False)
        if self.writes_take and request.changes and "configmaps" in request.path:
            request.before_sending()
            return await asyncio.shield(self._land_late(replace(request, before_sending=None)))
        return await self._land(request)

    async def _land_late(self, request):
        await asyncio.sleep(self.writes_take)
        return await self._land(request)

    async def _land(self, request):
        answer = await self.fleet.cluster.kubeconfig.send(request)
        self.requests[request.method, "leases" in request.path] += 1
        if request.changes and "leases" in request.path and b"renewTime" in request.body:
            self._renewed_at = now()
        if request.changes and "configmaps" in request.path:
            self.fleet.require(self.fleet.last_begun[request.changes.key] is self, f"{self} wrote late")
        if request.changes and self.loses_answers and self.fleet.rng.random() < 0.3:
            raise TransportError("reset")
        return answer._replace(stream=answer.stream and LateStream(answer.stream, self))

    async def _reconcile(self, key):
        with self.fleet.working(self, key):
            self.passes.append((now(), key))
            if found := self._maps.lister.get(key):
                self.fleet.last_begun[key] = self
                is_current = found.data.get("have") == self.fleet.data_of(key).get("have")
                self.fleet.require(is_current, f"{self} has not seen the last write to {key}")
                if found.data.get("have") != found.data["want"]:
                    await asyncio.sleep(self.fleet.time_for(key))
                    await self.manager.client.patch(found, {"data": {"have": found.data["want"]}})

    async def _daemon(self, key):
        with self.fleet.working(self, key):
            self.daemons.add(key)
            try:
                await asyncio.Event().wait()
            finally:
                await asyncio.sleep(0.05)
                self.daemons.discard(key)

    async def _lead(self):
        with self.fleet.working(self, "the leader's task"):
            await asyncio.Event().wait()


class Fleet:
    def __init__(self, cluster, keys, seed, has_daemons, workers):
        self.cluster, self.rng, self.has_daemons, self.workers = (
            cluster,
            random.Random(seed),
            has_daemons,
            workers,
        )
        self.keys = [Key("default", f"map-{number}") for number in range(keys)]
        self.replicas, self.wrongs, self.last_begun, self.slow = [], [], {}, {}
        self._at_work, self._changes = {}, itertools.count()
        for key in self.keys:
            cluster.put(config_map(*key, want="first"))

    @property
    def up(self):
        return [each for each in self.replicas if each.is_up]

    @property
    def leader(self):
        [leader] = [each for each in self.up if each.manager.is_leader]
        return leader

    def start(self, *, shares=True, sharded=True):
        self.replicas.append(Replica(self, len(self.replicas), shares, sharded))
        return self.replicas[-1]

    def time_for(self, key):
        return self.slow.get(key) or self.rng.choice([0, 0.01, 0.3])

    def data_of(self, key):
        return self.cluster.internal.objects.get((resource_of(ConfigMap), key), {}).get("data", {})

    def change(self, *keys):
        for key in keys:
            self.cluster.put(config_map(*key, **self.data_of(key) | {"want": str(next(self._changes))}))

    def behind(self):
        return [key for key in self.keys if self.data_of(key).get("have") != self.data_of(key)["want"]]

    def owners(self):
        return {key: each for each in self.up for key in each.keys()}  # noqa: SIM118

    async def member_leases(self):
        return await self.cluster.client.list(Lease, labels="volumectl.io/member-of")

    async def until(self, is_so, within):
        deadline = now() + within
        while not is_so():
            assert now() < deadline, f"not within {within} s"
            await asyncio.sleep(0.1)

    def require(self, is_so, otherwise):
        if not is_so:
            self.wrongs.append(f"{now():.2f}: {otherwise}")

    @contextlib.contextmanager
    def working(self, replica, key):
        for other in (at_work := self._at_work.setdefault(key, [])):
            self.require(
                other is replica or other.is_out or replica.is_killed, f"{replica} and {other} work on {key}"
            )
        at_work.append(replica)
        try:
            yield
        finally:
            at_work.remove(replica)


@contextlib.asynccontextmanager
async def fleet(monkeypatch, *, keys=60, seed=0, has_daemons=False, workers=4):
    run_handle = asyncio.Handle._run

    def run_unless_frozen(handle):
        if (replica := handle._context.get(_replica)) and replica.is_frozen:
            replica._held_back.append(handle)
        else:
            run_handle(handle)

    names = random.Random(seed)
    random.seed(seed)
    monkeypatch.setattr(
        "volumectl.runtime._sharing._leases.token_hex", lambda size: names.randbytes(size).hex()
    )
    monkeypatch.setattr(asyncio.Handle, "_run", run_unless_frozen)
    # Their timers are most of what a large fleet would do.
    monkeypatch.setattr("volumectl.runtime._metrics._LAG_SAMPLE_EVERY", 60)
    async with FakeCluster() as cluster:
        made = Fleet(cluster, keys, seed, has_daemons, workers)
        try:
            yield made
            assert made.wrongs == []
            assert [
                line for each in made.up for line in each.manager.internal.lifecycle.health_problems()
            ] == []
        finally:
            for each in made.replicas:
                each.is_cut_off = True
                each.thaw()
                each.task.cancel()
            await asyncio.wait([each.task for each in made.replicas])
