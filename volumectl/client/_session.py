"""A client's connection: the transport, with the middleware around it."""

import functools
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from cachetools import LRUCache

from volumectl._util.threads import in_thread
from volumectl.client import _middleware as middleware
from volumectl.client._config import Config, InProcess, Kubeconfig, load_config
from volumectl.client._credentials import Credentials, read_stored
from volumectl.client._formats import Formats
from volumectl.client._list_watch import Collection, HttpListWatch, ListWatch
from volumectl.client._request import Request, Response, Send
from volumectl.client._requests import as_dry_run
from volumectl.client._scope import WriteScope, write_scope
from volumectl.client._transport import Transport
from volumectl.workqueue import RateLimiter

# By status code, method and host.
RequestCounts = Counter[tuple[str, str, str]]

_MOST_REWRITTEN = 50_000


class Session:
    is_dry = False

    def __init__(self, field_manager: str, timeout: float, limiter: RateLimiter | None) -> None:
        self.timeout = timeout
        self._field_manager, self._limiter = field_manager, limiter
        self._counts: RequestCounts = Counter()
        # By UID, for children that the server stored otherwise than asked: the digest, and their version.
        self.rewritten: LRUCache[str, tuple[str, str]] = LRUCache(_MOST_REWRITTEN)
        self._open: tuple[Config, Send, Formats] | None = None

    @asynccontextmanager
    async def open(
        self,
        kubeconfig: Kubeconfig | None,
        context: str | None,
        guard: Callable[[], None] | None = None,
        *,
        trust_kubeconfig: bool = False,
        protobuf: bool = True,
    ) -> AsyncIterator[None]:
        """Check the configuration, and send nothing yet. `guard` raises to hold a write back."""
        if self._open:
            raise RuntimeError("this client is open already")
        async with AsyncExitStack() as stack:
            if isinstance(kubeconfig, InProcess):
                config, send, signing_in = kubeconfig.config, kubeconfig.send, []
            else:
                config = await in_thread(load_config, kubeconfig, context, trust_kubeconfig)
                stored = await in_thread(read_stored, config.user)
                credentials = Credentials(config, stored)
                agent = f"{self._field_manager} (volumectl)"
                transport = await Transport.create(config, stored, agent, self.timeout)
                stack.push_async_callback(transport.close)
                stack.push_async_callback(credentials.close)
                send, signing_in = transport.send, [partial(middleware.authenticating, credentials)]
            outermost_first: list[Callable[[Send, Request], Awaitable[Response]]] = [
                partial(middleware.guarding, guard),
                partial(middleware.attributing, self, self._field_manager),
                middleware.explaining,
                middleware.sparing_older_servers,
                middleware.retrying,
                partial(middleware.limiting, self._limiter),
                partial(middleware.raising, set()),
                *signing_in,
                partial(middleware.counting, self._counts, config.server.host_port_subcomponent or ""),
            ]
            send = functools.reduce(lambda inner, each: partial(each, inner), outermost_first[::-1], send)
            self._open = config, send, Formats(protobuf)
            try:
                yield
            finally:
                self._open = None

    @property
    def config(self) -> Config:
        return self._opened()[0]

    @property
    def scope(self) -> WriteScope | None:
        """That of the running task, if it concerns this session."""
        return scope if (scope := write_scope.get()) and self in scope.clusters else None

    @property
    def writer(self) -> tuple[str, ...]:
        """The field manager under which the running task writes, and then its former ones."""
        return (scope.field_manager, *scope.formerly) if (scope := self.scope) else (self._field_manager,)

    async def send(self, request: Request) -> Response:
        return await self._opened()[1](request)

    def require_near(self, owner: object | None) -> None:
        if owner is not None and (scope := self.scope) and scope.recall:
            scope.recall.require_near(scope.clusters[self], owner)

    def dry_if(self, dry_run: bool) -> "Session":
        return _DryRun(self) if dry_run else self

    def list_watch(
        self, collection: Collection, reads_whole: Callable[[], bool] = lambda: False
    ) -> ListWatch:
        _, send, formats = self._opened()
        return HttpListWatch(send, formats, collection, reads_whole)

    def statistics(self) -> RequestCounts:
        return self._counts.copy()

    def _opened(self) -> tuple[Config, Send, Formats]:
        if self._open is None:
            raise RuntimeError(
                "the client is not open: use it inside `async with`, or while its manager runs"
            )
        return self._open


class _DryRun(Session):
    """A session on which every write is a dry run, so that no step of a verb can forget to be one."""

    is_dry = True

    def __init__(self, real: Session) -> None:
        self._real, self.timeout, self.rewritten = real, real.timeout, real.rewritten

    def __eq__(self, other: object) -> bool:
        """To a pass, it is the session that it stands for."""
        return other is self or other is self._real

    def __hash__(self) -> int:
        return hash(self._real)

    @property
    def scope(self) -> WriteScope | None:
        return self._real.scope

    @property
    def writer(self) -> tuple[str, ...]:
        return self._real.writer

    async def send(self, request: Request) -> Response:
        return await self._real.send(as_dry_run(request))
