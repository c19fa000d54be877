"""The part of a `Manager` that declares webhooks."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, TypeVar

from volumectl.api import Selector
from volumectl.api.internal import Labels, label_filter
from volumectl.runtime._controller import name_of, require_async
from volumectl.runtime._operator import Operator
from volumectl.webhooks import AdmissionRequest
from volumectl.webhooks.internal import Hook

T = TypeVar("T")
R = TypeVar("R")
Judge = Callable[[T, AdmissionRequest], Awaitable[object]]


class WebhookDecorators:
    internal: Operator

    def defaulter(
        self,
        kind: type[T],
        *,
        name: str | None = None,
        operations: Sequence[str] = ("CREATE", "UPDATE"),
        labels: Labels = "",
        namespace_labels: Labels | None = None,
        failure_policy: Literal["Fail", "Ignore"] = "Fail",
        timeout: int = 10,
    ) -> Callable[[Judge[T]], Judge[T]]:
        """A decorator for `async def fill(obj, request)`, which changes an object before it is stored.

        Only what it changes is sent. The keywords are those of `validator`.
        """
        return self._hook(
            "defaulter", kind, name, operations, labels, namespace_labels, failure_policy, timeout
        )

    def validator(
        self,
        kind: type[T],
        *,
        name: str | None = None,
        operations: Sequence[str] = ("CREATE", "UPDATE"),
        labels: Labels = "",
        namespace_labels: Labels | None = None,
        failure_policy: Literal["Fail", "Ignore"] = "Fail",
        timeout: int = 10,
    ) -> Callable[[Judge[T]], Judge[T]]:
        """A decorator for `async def check(obj, request)`, which refuses a write by raising `Denied`.

        It is called for the objects that `labels` selects, in the namespaces that `namespace_labels` does.
        By default that is all, except that only a `CustomResource` is judged in the operator's own namespace
        and the system's. `failure_policy` decides a write that it fails on, or cannot be reached for.
        """
        return self._hook(
            "validator", kind, name, operations, labels, namespace_labels, failure_policy, timeout
        )

    def converter(self, source: type[T], target: type[R]) -> Callable[[Callable[[T], R]], Callable[[T], R]]:
        """A decorator for `def convert(obj)`, from one version of a custom resource to another.

        Declare the way back too. The metadata is carried over, and so is what `target` cannot hold.
        """

        def declare(function: Callable[[T], R]) -> Callable[[T], R]:
            if inspect.iscoroutinefunction(function):
                raise TypeError("a converter is a plain `def`, since it runs for every read of an object")
            self.internal.add_converter(source, target, function)
            return function

        return declare

    def _hook(
        self,
        role: Literal["defaulter", "validator"],
        kind: type[T],
        name: str | None,
        operations: Sequence[str],
        labels: Labels,
        namespace_labels: Labels | None,
        failure_policy: str,
        timeout: int,
    ) -> Callable[[Judge[T]], Judge[T]]:
        def declare(function: Judge[T]) -> Judge[T]:
            require_async(function, f"a {role} takes two arguments, the object and the request", 2)
            hook = Hook(
                role=role,
                name=name or name_of(function),
                kind=kind,
                function=function,
                operations=operations,
                labels=label_filter(labels),
                namespace_labels=None if namespace_labels is None else Selector(namespace_labels),
                failure_policy=failure_policy,
                timeout=timeout,
            )
            self.internal.add_hook(hook)
            return function

        return declare
