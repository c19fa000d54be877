"""Rights that a controller states."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from volumectl.api.internal import Resource, resource_of

_VERBS = frozenset(
    {"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}
    | {"use", "bind", "escalate", "approve", "sign", "impersonate"}
)

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class Right(NamedTuple):
    kind: type
    resource: Resource
    verbs: tuple[str, ...]
    subresource: str = ""
    # None for wherever the manager works.
    namespace: str | None = None
    # Empty for every object.
    names: tuple[str, ...] = ()
    cluster: str = ""

    @classmethod
    def of(cls, kind: type, *verbs: str, namespace: str | None = None) -> "Right":
        return cls(kind, resource_of(kind), verbs, namespace=namespace)


class Permission:
    """A right that a controller needs beyond what its informers imply, for its generated RBAC.

        Permission(Widget, "patch", subresource="status")

    An apply needs `patch`, and `create` too if it makes the object. There is no wildcard.

    The right holds in the manager's namespaces, or else in `namespace` alone. `resource_names` narrows it to
    the objects of those names. `cluster` names one of `Manager.cluster`, in place of the manager's own.
    """

    def __init__(
        self,
        kind: type,
        /,
        *verbs: str,
        subresource: str = "",
        namespace: str | None = None,
        resource_names: Sequence[str] | None = None,
        cluster: str = "",
    ) -> None:
        if not verbs or not all(isinstance(verb, str) and verb in _VERBS for verb in verbs):
            raise ValueError(
                f"a Permission takes, as separate arguments, one or more of {', '.join(sorted(_VERBS))}"
            )
        resource = resource_of(kind)
        if namespace is not None and not resource.namespaced:
            raise ValueError(f"{resource} are in no namespace, so a Permission for them takes none")
        if namespace is not None and not _NAMESPACE.fullmatch(namespace):
            raise ValueError(f"{namespace!r} is not the name of a namespace")
        names = () if resource_names is None else _checked_names(resource_names, verbs, subresource)
        self.internal = Right(kind, resource, verbs, subresource, namespace, names, cluster)


def _checked_names(names: Sequence[str], verbs: tuple[str, ...], subresource: str) -> tuple[str, ...]:
    # To RBAC, no names means every object.
    if isinstance(names, str) or not names or not all(isinstance(name, str) and name for name in names):
        raise ValueError("resource_names is a list of one or more names")
    if "*" in names:
        raise ValueError("resource_names has no wildcard: leave it out for every object")
    # An apply names the object that it creates, and a subresource is created on a named object.
    if "create" in verbs and not subresource and "patch" not in verbs:
        raise ValueError(
            "RBAC cannot limit create() to names: leave resource_names out, or add patch and use apply()"
        )
    if "deletecollection" in verbs:
        raise ValueError("RBAC cannot limit deletecollection to names: use delete")
    return tuple(sorted(set(names)))
