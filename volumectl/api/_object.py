"""Objects, their metadata and their keys."""

import functools
from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import msgspec

from volumectl.api._model import Model, ModelMeta
from volumectl.api._resource import Resource, describe, describe_official
from volumectl.api._writing import to_json


class Key(NamedTuple):
    """Names one object of a kind. A cluster-scoped object has the namespace `""`."""

    namespace: str
    name: str

    @classmethod
    def of(cls, obj: object) -> "Key":
        """The key of a view, an official model or an `Unstructured`."""
        metadata = metadata_of(obj)
        return cls(metadata.namespace, metadata.name)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class OwnerReference(Model):
    """Names an object that this one is deleted with."""

    __empty_is_absent__ = True

    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None
    block_owner_deletion: bool | None = None


class ObjectMeta(Model):
    """The metadata that every object has. What is absent reads as empty."""

    __empty_is_absent__ = True
    __left_behind__ = ("managedFields", "selfLink", "deletionGracePeriodSeconds")

    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[OwnerReference] = []
    finalizers: list[str] = []


class ObjectType(ModelMeta):
    """Takes the class keywords that say which kind an `Object` subclass stands for."""

    def __new__(
        mcs,
        name: str,
        bases: tuple[type, ...],
        namespace: dict[str, Any],
        *,
        api_version: str | None = None,
        kind: str | None = None,
        plural: str | None = None,
        namespaced: bool | None = None,
        **options: Any,
    ) -> Any:
        if api_version is not None:
            namespace["_resource"] = describe(api_version, kind or name, plural, namespaced)
        elif (kind, plural, namespaced) != (None, None, None):
            raise TypeError(f"{name} needs api_version= beside kind=, plural= or namespaced=")
        return super().__new__(mcs, name, bases, namespace, **options)


class Object(Model, metaclass=ObjectType):
    """A typed view of a kind: it declares only the fields that it needs, and reads skip the rest.

        class Pod(Object, api_version="v1"):
            spec: PodSpec

    `kind` defaults to the class name and `plural` to its English plural. `namespaced` is known for
    built-in kinds, and true otherwise. A subclass with no keywords is another view of the same kind.
    """

    _resource: ClassVar[Resource]
    __empty_is_absent__ = True
    __left_behind__ = ("apiVersion", "kind")

    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)


class MetadataOnly(Object):
    """The view that fits an object of any kind."""


class Unstructured(dict[str, Any]):
    """An object as a plain dict, for a kind that is known only at run time. See `Client.discover`."""

    _resource: ClassVar[Resource]

    @staticmethod
    def of(
        api_version: str, kind: str, *, plural: str | None = None, namespaced: bool | None = None
    ) -> "type[Unstructured]":
        """Make the type for one kind, with the same defaults as `Object`."""
        return _unstructured_type(describe(api_version, kind, plural, namespaced))

    if TYPE_CHECKING:

        def __init__(self, fields: Mapping[str, Any] = ..., /, **more: Any) -> None: ...

    def __reduce__(self) -> tuple[Any, ...]:
        # Its class is made at run time, so a pickle cannot name it.
        return _empty, (self._resource,), vars(self), None, iter(self.items())


def _empty(resource: Resource) -> Unstructured:
    return _unstructured_type(resource)()


@functools.cache
def _unstructured_type(resource: Resource) -> type[Unstructured]:
    # One type for each kind, as informers and decoders are kept by type.
    return type(resource.kind, (Unstructured,), {"_resource": resource})


def resource_of(kind: type) -> Resource:
    """Where objects of this type live. Raises `TypeError` for a type that stands for no kind."""
    resource: Resource | None = getattr(kind, "_resource", None)
    if isinstance(resource, Resource):
        return resource
    for base in getattr(kind, "__mro__", ()):
        if base.__module__.startswith("kubernetes.") and (resource := describe_official(base.__name__)):
            return resource
    if kind is Key:
        raise TypeError("this takes the object itself, not its Key")
    raise TypeError(
        f"{getattr(kind, '__name__', kind)!r} is not a Kubernetes kind: use an official model such as "
        "V1Pod, a subclass of volumectl.Object with api_version=, or a type from Unstructured.of()"
    )


def metadata_of(obj: object) -> ObjectMeta:
    """The metadata of a view, an official model or an `Unstructured`, in one form."""
    if isinstance(obj, Object) and isinstance(obj.metadata, ObjectMeta):
        return obj.metadata
    metadata = obj.get("metadata") if isinstance(obj, Mapping) else getattr(obj, "metadata", None)
    if isinstance(metadata, ObjectMeta):
        return metadata
    if not isinstance(metadata, Mapping):
        names = getattr(metadata, "attribute_map", None)
        metadata = {wire: getattr(metadata, name) for name, wire in names.items()} if names else metadata
    if isinstance(metadata, Mapping):
        # managedFields is most of the metadata, and no field of ObjectMeta.
        metadata = {name: value for name, value in metadata.items() if name != "managedFields"}
    fields = {name: value for name, value in to_json(metadata or {}).items() if value is not None}
    return msgspec.convert(fields, ObjectMeta)
