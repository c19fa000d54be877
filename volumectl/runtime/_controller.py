"""A controller, as its author holds it."""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from volumectl.api import Key
from volumectl.informers import Informer
from volumectl.reconcile.internal import current_toolkit
from volumectl.runtime._declaration import Declaration, Task
from volumectl.runtime._gauges import Describe, Gauges
from volumectl.runtime._result import Result
from volumectl.runtime._watch import Watch

CleanUp = TypeVar("CleanUp", bound=Callable[[Any], Awaitable[Result | None]])
Daemon = TypeVar("Daemon", bound=Callable[[Key], Awaitable[object]])
Describer = TypeVar("Describer", bound=Describe)


class Controller:
    """What `Manager.controller` makes of a reconcile function. Calling it calls that function.

    - One key is never with two workers, and a live change overtakes the backlog of the first list.
    - An error or a timeout is retried with backoff. A `TerminalError` is not.
    - A key is not reconciled again until this controller's caches show what its last pass wrote.
    """

    name: str

    def __init__(self, declaration: Declaration, holds: Callable[[Declaration, Key], bool]) -> None:
        self.name = declaration.name
        self._declared, self._holds = declaration, holds

    async def __call__(self, key: Key) -> Result | None:
        outer = current_toolkit.set(current_toolkit.get() or self._declared.toolkit)
        try:
            return await self._declared.reconcile(key)
        finally:
            current_toolkit.reset(outer)

    def finalizer(self, name: str) -> Callable[[CleanUp], CleanUp]:
        """A decorator for `async def clean_up(obj)`, which must finish before an object can go.

        Each object gets the finalizer `name` before its first pass. Once the object is being deleted, its
        passes call this with a live read, in place of the reconcile function. Return to have the finalizer
        removed. Raise, or return a `Result`, to be called again. The right to patch the object is implied.
        """
        if not isinstance(name, str):
            raise TypeError('a finalizer needs a name: @controller.finalizer("example.com/name")')

        def declare(function: CleanUp) -> CleanUp:
            self._require_not_started()
            require_async(function, "a finalizer takes one argument, the object")
            self._declared.toolkit.finalizers.declare(name, function)
            return function

        return declare

    def daemon(self, function: Daemon) -> Daemon:
        """A decorator for `async def watch_over(key)`, which runs as a task for each object.

        It starts with the object's first pass. It is cancelled when the object's deletion begins, at the
        stop, and when the Lease or its key is lost. If it raises, it is started again, with backoff.
        """
        self._require_not_started()
        require_async(function, "a daemon takes one argument, the Key")
        self._declared.toolkit.daemons.declare(function)
        return function

    def gauges(
        self, informer: Informer[Any], meanings: Mapping[str, str], *, watches: Sequence[Watch[Any]] = ()
    ) -> Callable[[Describer], Describer]:
        """A decorator for `def describe(obj)`, which yields `(name, labels, value)` for an object's series.

        `meanings` has the help text of each name. The labels `namespace` and the kind in lower case are
        added, and a value of None gives no series. It is called at the first scrape after the object
        changed, or after one of `watches` gave its key, so yield a time and never an age. The informers
        must be this controller's. Only the replica that does the work serves the series.
        """

        def declare(describe: Describer) -> Describer:
            self._require_not_started()
            if inspect.iscoroutinefunction(describe) or inspect.isasyncgenfunction(describe):
                raise TypeError("the function of gauges() is a plain `def`")
            gauges = Gauges(informer, meanings, describe, [each.internal for each in watches])
            if any(each.informer not in self._declared.informers for each in gauges.sources):
                raise ValueError(f"gauges() takes only the informers of {self.name}: add others to reads=")
            self._declared.gauges.append(gauges)
            return describe

        return declare

    def holds(self, key: Key) -> bool:
        """Whether this replica does the work for that key now. Ask it for a metric that is summed."""
        return self._holds(self._declared, key)

    def enqueue(self, key: Key) -> None:
        """Ask for a pass, for a change that no informer sees. It does not reach another replica."""
        self._declared.queue.add(key)

    def resync(self, keys: Iterable[Key] | None = None) -> None:
        """Ask for a routine pass for these keys, or for all of its informer's. Live changes go first."""
        for key in self._declared.sources[0].informer.lister.list_keys() if keys is None else keys:
            self._declared.queue.add_to_backlog(key)

    def add_task(self, task: Task) -> None:
        """Run this async function beside the workers, such as a loop that polls an outside system.

        It starts once the caches have synced and the Lease is won, and is cancelled at the stop.
        If it raises, it is started again, with backoff. Add it before the manager starts.
        """
        self._require_not_started()
        self._declared.tasks.append(task)

    def _require_not_started(self) -> None:
        if self._declared.started.is_set():
            raise RuntimeError(f"the controller {self.name} has started already")


def require_async(function: Callable[..., object], signature: str, arguments: int = 1) -> None:
    if inspect.isroutine(function) and not inspect.iscoroutinefunction(function):
        raise TypeError(f"{function.__name__} must be an `async def`")
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except TypeError:
        raise TypeError(signature) from None


def name_of(function: object) -> str:
    return re.sub("_+", "-", getattr(function, "__name__", "")).strip("-").lower()
