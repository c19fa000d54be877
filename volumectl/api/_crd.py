"""Custom resources, and the definitions that are generated from them."""

import json
import logging
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal, NamedTuple

from volumectl.api._object import Object, ObjectType, resource_of
from volumectl.api._official_schema import Schema, fitted
from volumectl.api._schema import model_schema

logger = logging.getLogger("volumectl.api")

# `kubectl apply` copies a CRD into an annotation, which holds 256 KiB. The rest is for names and metadata.
_ROOM_FOR_SCHEMA = 248 * 1024
_MOST_SELECTABLE = 8


@dataclass(frozen=True, slots=True)
class Column:
    """A column of `kubectl get`. A `wide` one shows only with `-o wide`."""

    name: str
    path: str
    _: KW_ONLY
    type: Literal["string", "integer", "number", "boolean", "date"] = "string"
    wide: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Scale:
    """The fields behind `kubectl scale` and autoscalers.

    `selector` is a string that holds the label selector of the pods. An autoscaler needs it.
    """

    spec: str = ".spec.replicas"
    status: str = ".status.replicas"
    selector: str | None = None


class _Version(NamedTuple):
    storage: bool
    served: bool
    deprecated: str | None


class CustomResourceType(ObjectType):
    """Takes the class keywords that only a CRD needs."""

    def __new__(
        mcs,
        name: str,
        bases: tuple[type, ...],
        namespace: dict[str, Any],
        *,
        short_names: Sequence[str] = (),
        categories: Sequence[str] = (),
        columns: Sequence[Column] = (),
        scale: Scale | None = None,
        selectable: Sequence[str] = (),
        storage: bool = False,
        served: bool = True,
        deprecated: str | None = None,
        **options: Any,
    ) -> Any:
        if any(isinstance(each, str) for each in (short_names, categories, selectable)):
            raise TypeError(f"{name}: short_names, categories and selectable are lists of names")
        if not isinstance(scale, Scale | None):
            raise TypeError(f"{name}: scale takes a Scale, such as Scale(selector='.status.selector')")
        if "api_version" in options:
            if "." not in options["api_version"].rpartition("/")[0]:
                raise TypeError(f"{name} needs an api_version with a domain, such as example.com/v1")
            namespace["_names"] = {"shortNames": list(short_names), "categories": list(categories)}
            namespace["_columns"] = tuple(columns)
            namespace["_scale"], namespace["_selectable"] = scale, tuple(selectable)
            namespace["_version"] = _Version(storage, served, deprecated)
            if len({column.name for column in columns}) < len(columns):
                raise TypeError(f"{name} has two columns of one name")
        elif short_names or categories or columns:
            raise TypeError(f"{name} needs api_version= beside short_names=, categories= or columns=")
        elif scale or selectable:
            raise TypeError(f"{name} needs api_version= beside scale= or selectable=")
        return super().__new__(mcs, name, bases, namespace, **options)


class CustomResource(Object, metaclass=CustomResourceType):
    """An `Object` that defines its kind, so that its CRD can be generated.

    Besides those of `Object`, it takes the class keywords `short_names`, `categories`, `columns`,
    `scale`, and `selectable`, the paths that a field selector may name. A field can be an official model.
    A field named `status` becomes the status subresource. Docstrings of classes and fields become
    descriptions, and `msgspec.Meta`, `Rule` and `ListKeys` in `Annotated[...]` become validation.
    """

    _names: ClassVar[dict[str, list[str]]]
    _version: ClassVar[_Version]
    _columns: ClassVar[tuple[Column, ...]]
    _scale: ClassVar[Scale | None]
    _selectable: ClassVar[tuple[str, ...]]

    @classmethod
    def crd(cls) -> dict[str, Any]:
        """The CustomResourceDefinition, as a dict."""
        resource = resource_of(cls)
        definition = definition_of(cls) or cls
        schema = whole_schema(definition)
        version: dict[str, Any] = {"name": resource.version, "served": cls._version.served, "storage": True}
        if cls._version.deprecated:
            version |= {"deprecated": True, "deprecationWarning": cls._version.deprecated}
        if "status" in schema.get("required", ()):
            raise TypeError(
                f"{definition.__name__}.status needs a default, as an object is created without it"
            )
        for column in cls._columns:
            _check_path(column, schema)
        if "status" in schema["properties"]:
            version["subresources"] = {"status": {}}
        if cls._scale:
            version["subresources"] = {"status": {}, "scale": _scale_paths(cls._scale, schema)}
        if cls._selectable:
            version["selectableFields"] = _selectable_fields(cls._selectable, schema)
        if cls._columns:
            version["additionalPrinterColumns"] = _printer_columns(cls._columns)
        version["schema"] = {"openAPIV3Schema": fit_for_apply([schema], resource.kind)[0]}
        names = {"kind": resource.kind, "plural": resource.plural, "singular": resource.kind.lower()}
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": str(resource)},
            "spec": {
                "group": resource.group,
                "names": names | {name: list(values) for name, values in cls._names.items() if values},
                "scope": "Namespaced" if resource.namespaced else "Cluster",
                "versions": [version],
            },
        }


def definition_of(kind: type) -> type[CustomResource] | None:
    """The class that named the kind, if it is a custom resource. A subclass with no keywords is a view."""
    named = next((base for base in kind.__mro__ if "_resource" in vars(base)), object)
    return named if issubclass(named, CustomResource) else None


def whole_schema(definition: type[CustomResource]) -> Schema:
    schema = model_schema(definition, skip="metadata")
    head = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": {"type": "object"}}
    return {**schema, "properties": head | schema["properties"]}


def asks_for_storage(definition: type[CustomResource]) -> bool:
    return bool(vars(definition)["_version"].storage)


def _check_path(column: Column, schema: dict[str, Any]) -> None:
    """Follow the plain start of a path, since the server shows a wrong one as a blank column."""
    for step in column.path.partition("[")[0].split(".")[1:]:
        if "properties" not in schema:
            return
        if step not in schema["properties"]:
            known = ", ".join(schema["properties"])
            raise TypeError(f"the column {column.name} names {step!r}, but the JSON fields there are {known}")
        schema = schema["properties"][step]


def _scale_paths(scale: Scale, schema: Schema) -> dict[str, str]:
    _require_field("scale", scale.spec, schema, under=(".spec.",), types=("integer",))
    _require_field("scale", scale.status, schema, under=(".status.",), types=("integer",))
    paths = {"specReplicasPath": scale.spec, "statusReplicasPath": scale.status}
    if scale.selector is not None:
        _require_field("scale", scale.selector, schema, under=(".spec.", ".status."), types=("string",))
        paths["labelSelectorPath"] = scale.selector
    return paths


def _selectable_fields(paths: tuple[str, ...], schema: Schema) -> list[dict[str, str]]:
    if len(set(paths)) < len(paths) or len(paths) > _MOST_SELECTABLE:
        raise TypeError(f"selectable takes up to {_MOST_SELECTABLE} paths, each once")
    for path in paths:
        _require_field("selectable", path, schema, under=(".",), types=("string", "integer", "boolean"))
    return [{"jsonPath": path} for path in paths]


def _require_field(
    keyword: str, path: str, schema: Schema, *, under: tuple[str, ...], types: tuple[str, ...]
) -> None:
    """The server takes a wrong path for the scale, and then scales nothing."""
    if not path.startswith(under):
        raise TypeError(
            f"{keyword} names {path!r}, but that path must start with {' or '.join(map(repr, under))}"
        )
    for step in path.split(".")[1:]:
        fields = schema.get("properties", {})
        if not (schema := fields.get(step) or schema.get("additionalProperties", {})):
            raise TypeError(
                f"{keyword} names {step!r}, but the JSON fields there are {', '.join(fields) or 'none'}"
            )
    if schema.get("type") not in types:
        raise TypeError(f"{keyword} names {path}, which must be of the type {' or '.join(types)}")


def has_room(schemas: list[Schema]) -> bool:
    text = json.dumps(schemas, separators=(",", ":"))
    # Go writes each of these characters as six.
    return len(text) + 5 * sum(map(text.count, "<>&")) <= _ROOM_FOR_SCHEMA


def fit_for_apply(schemas: list[Schema], kind: str) -> list[Schema]:
    """Those of a CRD's versions, with as many levels of the official models' descriptions as will fit."""
    for levels in (99, 4, 3, 2, 1, 0):
        if has_room(fit := [fitted(each, levels) for each in schemas]):
            return fit
    logger.warning("the CRD of %s is too large for `kubectl apply`: add --server-side", kind)
    return fit


def _printer_columns(columns: tuple[Column, ...]) -> list[dict[str, Any]]:
    # Naming any column drops the server's own Age, which users expect.
    if not any(column.name == "Age" for column in columns):
        columns = (*columns, Column("Age", ".metadata.creationTimestamp", type="date"))
    return [
        {"name": column.name, "type": column.type, "jsonPath": column.path}
        | ({"priority": 1} if column.wide else {})
        for column in columns
    ]
