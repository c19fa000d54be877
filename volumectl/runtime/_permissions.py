"""Rights that a controller states."""

from typing import NamedTuple

from volumectl.api.internal import Resource, resource_of

_VERBS = frozenset(
    {"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}
    | {"use", "bind", "escalate", "approve", "sign", "impersonate"}
)


class Right(NamedTuple):
    kind: type
    resource: Resource
    verbs: tuple[str, ...]
    subresource: str = ""
    # Set for the rights of an informer that watches one namespace.
    namespace: str | None = None

    @classmethod
    def of(cls, kind: type, *verbs: str, namespace: str | None = None) -> "Right":
        return cls(kind, resource_of(kind), verbs, namespace=namespace)


class Permission:
    """A right that a controller needs beyond what its informers imply, for its generated RBAC.

        Permission(Widget, "patch", subresource="status")

    An apply needs `patch`, and `create` too if it makes the object. There is no wildcard.
    """

    def __init__(self, kind: type, /, *verbs: str, subresource: str = "") -> None:
        if not verbs or not all(isinstance(verb, str) and verb in _VERBS for verb in verbs):
            raise ValueError(
                f"a Permission takes, as separate arguments, one or more of {', '.join(sorted(_VERBS))}"
            )
        self.internal = Right(kind, resource_of(kind), verbs, subresource)
