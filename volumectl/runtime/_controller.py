"""A controller, as its author holds it."""

from collections.abc import Iterable

from volumectl.api import Key
from volumectl.runtime._declaration import Declaration, Task
from volumectl.runtime._result import Result


class Controller:
    """What `Manager.controller` makes of a reconcile function. Calling it calls that function.

    - One key is never with two workers, and a live change overtakes the backlog of the first list.
    - An error or a timeout is retried with backoff. A `TerminalError` is not.
    - A key is not reconciled again until this controller's caches show what its last pass wrote.
    """

    name: str

    def __init__(self, declaration: Declaration) -> None:
        self.name = declaration.name
        self._declared = declaration

    async def __call__(self, key: Key) -> Result | None:
        return await self._declared.reconcile(key)

    def enqueue(self, key: Key) -> None:
        """Ask for a pass, for a change that no informer sees."""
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
        if self._declared.started.is_set():
            raise RuntimeError(f"the controller {self.name} has started already")
        self._declared.tasks.append(task)
