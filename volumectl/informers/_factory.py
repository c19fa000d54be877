"""Makes informers, and owns their tasks."""

from collections.abc import Callable
from typing import Protocol, Self, TypeVar

from volumectl.api.internal import Fields, Labels
from volumectl.client.internal import Collection, ListWatch
from volumectl.informers._entry import Transform
from volumectl.informers._informer import Informer
from volumectl.informers._registry import Registry

T = TypeVar("T")


class _Lists(Protocol):
    def list_watch(self, collection: Collection, reads_whole: Callable[[], bool], /) -> ListWatch: ...


class Source(Protocol):
    @property
    def internal(self) -> _Lists: ...


class SharedInformerFactory:
    """Hands out informers, and runs them inside `async with`. `client` is a `Client`, or a test's fake.

    Informers with the same kind, namespace, selectors and options share one watch and one cache,
    whatever their types. Nothing is watched unless it is asked for. Signals and logging are left alone.
    """

    def __init__(self, client: Source) -> None:
        self.internal = Registry(lambda *wanted: client.internal.list_watch(*wanted))

    async def __aenter__(self) -> Self:
        self.internal.start(self.internal.informers)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.internal.stop()

    def informer(
        self,
        kind: type[T],
        *,
        namespace: str | None = None,
        labels: Labels = "",
        fields: Fields = "",
        metadata_only: bool = False,
        transform: Transform | None = None,
        optional_for: str = "",
    ) -> Informer[T]:
        """The informer for these objects. It starts now, or when the factory does.

        The server applies the selectors, and with `metadata_only` sends nothing but metadata.
        `transform` takes each object as a dict before it is stored, and returns what to keep.

        `optional_for` names a feature, for a kind whose right or CRD an upgrade may not have brought.
        `problems()` and `wait_for_cache_sync()` then leave the cache out, unless another informer requires
        it, and the log says once that this feature is off.
        """
        return self.internal.informer(
            kind, Collection.of(kind, namespace, labels, fields, metadata_only), transform, optional_for
        )

    async def wait_for_cache_sync(self, *, timeout: float | None = None) -> None:
        """Wait for every informer's first list. After `timeout`, raises `NotSynced` with the reasons."""
        await self.internal.wait_for_sync(timeout)

    def problems(self) -> list[str]:
        """A line for each cache that has not synced or is stale, and for each handler that is far behind."""
        return self.internal.problems()
