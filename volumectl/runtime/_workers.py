"""Takes keys from a controller's queue, and gives each a pass when it may have one."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from volumectl._util.tasks import is_own_cancellation
from volumectl.api import Error, Key
from volumectl.client.internal import Write, WriteScope, write_scope
from volumectl.reconcile.internal import Pass, Spawn, current_pass
from volumectl.runtime._account import Account, log_failure
from volumectl.runtime._declaration import Declaration
from volumectl.runtime._logging import subject
from volumectl.runtime._pacing import Pacing
from volumectl.runtime._result import Result
from volumectl.runtime._tenure import Keys
from volumectl.runtime._write_gate import WriteGate
from volumectl.workqueue import ShutDown

# For a key whose limiter, which may be a user's, gave no delay.
_LAST_RESORT_DELAY = 10.0
# No watch tells when a stranger's object goes, a quota has room, or a webhook is back.
_AFTER_REFUSAL = 10.0


@dataclass(frozen=True, slots=True)
class Workers:
    declared: Declaration
    keys: Keys
    gate: WriteGate
    pacing: Pacing
    account: Account
    scope: WriteScope
    stopping: asyncio.Event
    spawn_daemon: Spawn
    set_aside: Callable[[Key], None]
    passes: dict[Key, asyncio.Task[Any]] = field(default_factory=dict)

    def scope_for(self, key: Key) -> WriteScope:
        return replace(self.scope, guard=partial(self.keys.guard, key))

    async def work(self) -> None:
        queue = self.declared.queue
        while True:
            try:
                key = await queue.get()
            except ShutDown:
                return
            try:
                if self.stopping.is_set():
                    return
                await self._consider(key)
            except Exception as error:
                log_failure(logging.ERROR, "cannot plan the next pass", error)
                queue.add_after(key, _LAST_RESORT_DELAY)
            finally:
                queue.done(key)

    async def _consider(self, key: Key) -> None:
        subject.set({"controller": self.declared.name, "key": key})
        if not self.keys.holds(key):
            self.declared.queue.forget(key)
            self.set_aside(key)
            await asyncio.sleep(0)  # A run of such keys must not keep the loop.
        elif self.gate.holds(key):
            await asyncio.sleep(0)
        elif pause := self.pacing.pause_before(key):
            self.declared.queue.add_after(key, pause)
        else:
            await self._run_pass(key)
            if self.declared.min_interval:
                self.pacing.rest(key, self.declared.min_interval(key))

    async def _run_pass(self, key: Key) -> None:
        toolkit = self.declared.toolkit
        this, limit = Pass(toolkit.cached_child, toolkit.require_near), asyncio.timeout(self.declared.timeout)
        current_pass.set(this)
        write_scope.set(replace(self.scope_for(key), observe=partial(self._on_write, key, this), recall=this))
        self.account.began(key)
        try:
            async with limit:
                # In a task of its own, so that users' code cannot mark this one as cancelled.
                work = toolkit.run_pass(key, self.declared.reconcile, self.spawn_daemon)
                self.passes[key] = asyncio.create_task(work)
                result = await self.passes[key]
            if result is not None and not isinstance(result, Result):
                raise TypeError(f"a reconcile returns None or a Result, not {type(result).__name__}")
        except (Exception, asyncio.CancelledError) as error:
            if is_own_cancellation(error):
                raise
            self.account.failed(key, self._explained(key, error, limit))
        else:
            self.account.succeeded(key, result)
            if this.had_child_refused:
                self.declared.queue.add_after(key, _AFTER_REFUSAL)
        finally:
            this.is_over = True
            self.passes.pop(key, None)
            self.account.ended(key)
            self.pacing.passed(key)
        if this.again_within:
            self.declared.queue.add_after(key, this.again_within)

    def _explained(self, key: Key, error: BaseException, limit: asyncio.Timeout) -> BaseException:
        if limit.expired():
            return Error(f"it took more than {self.declared.timeout:g} s")
        if isinstance(error, asyncio.CancelledError) and not self.keys.holds(key):
            return Error("it was cancelled, as this replica has lost its share of the keys")
        return error

    def _on_write(self, key: Key, of: Pass, write: Write) -> None:
        # A task that writes on and on after its pass would hold the key back for good.
        if of.is_over:
            return
        of.note(write)
        if version := self.gate.record(key, write):
            self.pacing.wrote(key, version, routine=self.declared.queue.is_routine(key))
