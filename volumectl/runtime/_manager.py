"""The manager: where an operator is declared, and from where it is run."""

import argparse
import asyncio
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

from prometheus_client import CollectorRegistry

from volumectl.api import Key
from volumectl.client.internal import InProcess
from volumectl.informers import Informer, NotSynced
from volumectl.reconcile.internal import Toolkit
from volumectl.runtime import _command, _manifests
from volumectl.runtime._cluster import Cluster
from volumectl.runtime._connection import Access
from volumectl.runtime._controller import Controller, name_of, require_async
from volumectl.runtime._declaration import Declaration, Reconcile
from volumectl.runtime._operator import Operator
from volumectl.runtime._permissions import Permission
from volumectl.runtime._settings import YEAR, Settings
from volumectl.runtime._watch import Predicate, Source, Watch, own_key, owner_keys
from volumectl.runtime._webhook_decorators import WebhookDecorators
from volumectl.workqueue import ExponentialLimiter, RateLimiter
from volumectl.workqueue.internal import ControllerQueue

T = TypeVar("T")


class Manager(Cluster, WebhookDecorators):
    """Runs controllers on shared informers, with probes, metrics, Events and leader election.

    Declare informers and controllers, then call `main()` for a whole program, or use `run()` or
    `async with` inside one. A manager runs once. The keywords are those of the flags of `main()`, which
    override them; outside `main()`, an endpoint with no address is not served.

    `name` starts the name of the Lease, of the roles and of each field manager, so keep it for good.
    """

    metrics: CollectorRegistry
    """What `/metrics` serves, bar `Controller.gauges`. Pass it as `registry=` to metrics of your own."""

    def __init__(
        self,
        name: str,
        *,
        kubeconfig: str | os.PathLike[str] | InProcess | None = None,
        context: str | None = None,
        namespaces: Sequence[str] = (),
        controllers: str = "*",
        workers: int = 4,
        leader_elect: bool = False,
        share_keys: bool = False,
        leader_election_namespace: str | None = None,
        leader_election_id: str | None = None,
        metrics_bind_address: str | None = None,
        health_probe_bind_address: str | None = None,
        object_metrics: bool = True,
        protobuf: bool = True,
        webhook_bind_address: str | None = None,
        webhook_url: str | None = None,
        webhook_namespace: str | None = None,
        webhook_cert_dir: str | os.PathLike[str] | None = None,
        webhook_cert_lifetime: float = YEAR,
    ) -> None:
        settings = Settings(
            kubeconfig=kubeconfig,
            context=context,
            namespaces=namespaces,
            controllers=controllers,
            workers=workers,
            leader_elect=leader_elect,
            share_keys=share_keys,
            leader_election_namespace=leader_election_namespace,
            leader_election_id=leader_election_id,
            metrics_bind_address=metrics_bind_address,
            health_probe_bind_address=health_probe_bind_address,
            object_metrics=object_metrics,
            protobuf=protobuf,
            webhook_bind_address=webhook_bind_address,
            webhook_url=webhook_url,
            webhook_namespace=webhook_namespace,
            webhook_cert_dir=webhook_cert_dir,
            webhook_cert_lifetime=webhook_cert_lifetime,
        )
        self.internal = Operator(name, settings)
        self.metrics = self.internal.registry
        super().__init__(self.internal, self.internal.cluster)

    @property
    def namespaces(self) -> tuple[str, ...]:
        """The namespaces that it watches. None at all means every one."""
        return tuple(self.internal.settings.namespaces)

    @property
    def flags(self) -> argparse.ArgumentParser:
        """The parser that `main()` uses. Add flags of your own to it."""
        return self._parser

    @property
    def is_leader(self) -> bool:
        """Whether it holds the Lease, or is running with no election."""
        return (run := self.internal.lifecycle) is not None and run.is_leader

    @property
    def metrics_url(self) -> str | None:
        """Where `/metrics` is served, as `http://host:port`. It tells which port an address of `:0` got."""
        return run.endpoints.urls.get("/metrics") if (run := self.internal.lifecycle) else None

    @property
    def health_url(self) -> str | None:
        """The same for `/healthz` and `/readyz`."""
        return run.endpoints.urls.get("/healthz") if (run := self.internal.lifecycle) else None

    def cluster(
        self,
        name: str,
        *,
        kubeconfig: str | os.PathLike[str] | bytes | Mapping[str, Any] | InProcess | None = None,
        context: str | None = None,
        namespaces: Sequence[str] = (),
        trust_kubeconfig: bool = False,
    ) -> Cluster:
        """Another cluster, whose informers any controller can use. The keywords are as for `Client`.

        While it is down, `problems()` says so, and only the controllers that use it wait. Its writes need
        this manager's Lease, as all others do.
        """
        access = Access(kubeconfig, context, namespaces, trust_kubeconfig)
        return Cluster(self.internal, self.internal.connect(name, access))

    def controller(
        self,
        informer: Informer[T],
        *,
        name: str | None = None,
        owns: Sequence[Informer[Any]] = (),
        watches: Sequence[Watch[Any]] = (),
        reads: Sequence[Informer[Any]] = (),
        predicate: Predicate[T] | None = None,
        period: float | None = None,
        workers: int | None = None,
        timeout: float | None = 300.0,
        limiter: RateLimiter | None = None,
        permissions: Sequence[Permission] = (),
        min_interval: float | Callable[[Key], float] | None = None,
        formerly: Sequence[str] = (),
        sharded: bool = False,
    ) -> Callable[[Reconcile], Controller]:
        """A decorator that makes a controller of `async def reconcile(key)`, for the keys of `informer`.

        - `name` defaults to the function's. Controllers named `a.x` and `a.y` are one to
          `--controllers`, and share the role `a`. The server records it as the owner of each field that the
          controller applies, so **after a rename, list the old name in `formerly`**.
        - `owns`: a change to one of these wakes its controlling owner. It grants the rights to create,
          apply and delete them.
        - `watches`: other informers, each with a function from its objects to keys.
        - `reads`: informers whose listers it uses, but whose changes need no pass.
        - `predicate` filters the events of `informer`. `period` gives each of its keys a pass every
          that many seconds, whatever the predicate says.
        - `min_interval` is the least rest between two passes of a key, or a function that gives it.
        - `timeout` cancels a pass, which is then retried. `limiter` sets the backoff.
        - `permissions`: its other writes and live reads, for the generated RBAC.
        - `sharded`: its passes need nothing that those of other keys keep in memory. With `share_keys`,
          every replica then works, on a share of the keys.

        It starts when its own informers have synced, and does not wait for any other.
        """
        if not all(isinstance(each, Informer) for each in (informer, *owns, *reads)):
            raise TypeError("controller(), owns= and reads= take informers, such as manager.informer(V1Pod)")
        if not all(isinstance(each, Watch) for each in watches):
            raise TypeError("watches= takes a list of Watch(informer, keys)")
        if isinstance(formerly, str):
            raise TypeError("formerly= takes a list of names")
        numbers = {"period": period, "workers": workers, "timeout": timeout, "min_interval": min_interval}
        for what, value in numbers.items():
            if value is not None and not callable(value) and value <= 0:
                raise ValueError(f"{what} must be above 0, not {value}")

        def declare(reconcile: Reconcile) -> Controller:
            require_async(reconcile, "a reconcile function takes one argument, the Key")
            toolkit = Toolkit(informer, owns, self.internal.place_of)
            children = owner_keys(informer.internal.cache.collection.resource)
            declaration = Declaration(
                name=name or name_of(reconcile),
                reconcile=reconcile,
                sources=[
                    Source(informer, own_key, predicate, period, toolkit.needs_pass),
                    *(Source(each, children) for each in owns),
                    *(each.internal for each in watches),
                ],
                owns=tuple(owns),
                reads=tuple(reads),
                rights=[each.internal for each in permissions],
                workers=workers,
                timeout=timeout,
                min_interval=min_interval
                if callable(min_interval) or min_interval is None
                else lambda _: min_interval,
                formerly=tuple(formerly),
                sharded=sharded,
                toolkit=toolkit,
                queue=ControllerQueue(limiter=limiter or ExponentialLimiter()),
            )
            self.internal.declare(declaration)
            return Controller(declaration, self.internal.holds)

        return declare

    def crds(self, *, service_account: Key | None = None) -> list[dict[str, Any]]:
        """The CRD of each `CustomResource` that the chosen controllers and the webhooks use.

        It needs no cluster. A conversion webhook is in the namespace of `service_account`.
        """
        account = service_account or Key("default", self.name)
        return _manifests.crds(self.internal.plan(), self.internal.cluster, account)

    def webhooks(self, *, service_account: Key | None = None) -> list[dict[str, Any]]:
        """The webhooks' configurations, and their Service in the namespace of `service_account`."""
        return (
            self.internal.plan()
            .installation(service_account.namespace if service_account else "default")
            .manifests()
        )

    def problems(self) -> list[str]:
        """Why it is not ready, as `/readyz` says it. A synced standby is ready."""
        return (
            run.readiness_problems() if (run := self.internal.lifecycle) else ["the manager has not started"]
        )

    async def wait_for_cache_sync(self, *, timeout: float | None = None) -> None:
        """As `SharedInformerFactory.wait_for_cache_sync`, for every cluster."""
        try:
            async with asyncio.timeout(timeout):
                for each in self.internal.connections:
                    await each.factory.wait_for_cache_sync()
        except TimeoutError:
            lines = [line for each in self.internal.connections for line in each.problems()]
            raise NotSynced("; ".join(lines)) from None

    async def __aenter__(self) -> Self:
        """Start in the background. Bad configuration raises `ConfigError`; server trouble is waited out."""
        await self.internal.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        """Stop, giving the passes in flight 25 s. Raises `LeadershipLost` if the work ended for that."""
        await self.internal.stop()

    async def run(self) -> None:
        """Run until cancelled, or until `LeadershipLost`. Signals and logging are left alone."""
        async with self:
            assert self.internal.lifecycle
            await self.internal.lifecycle.tenure.ended.wait()

    def main(
        self,
        argv: Sequence[str] | None = None,
        *,
        setup: Callable[[argparse.Namespace], object] | None = None,
    ) -> None:
        """Be the whole program: read the flags, set up logging, and run until SIGINT or SIGTERM.

        `setup` gets the parsed flags before the start, and can declare what depends on them.
        Bad configuration and a lost Lease exit with one line and a non-zero status.
        """
        _command.main(self.internal, self._parser, self.run, argv, setup)

    @functools.cached_property
    def _parser(self) -> _command.Parser:
        return _command.general_flags(self.name)
