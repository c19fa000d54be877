"""Custom resources, and the definitions that are generated from them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal

from volumectl.api._object import Object, ObjectType, resource_of
from volumectl.api._schema import model_schema


@dataclass(frozen=True, slots=True)
class Column:
    """A column of `kubectl get`. A `wide` one shows only with `-o wide`."""

    name: str
    path: str
    _: KW_ONLY
    type: Literal["string", "integer", "number", "boolean", "date"] = "string"
    wide: bool = False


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
        **options: Any,
    ) -> Any:
        if isinstance(short_names, str) or isinstance(categories, str):
            raise TypeError(f"{name}: short_names and categories are lists of names")
        if "api_version" in options:
            if "." not in options["api_version"].rpartition("/")[0]:
                raise TypeError(f"{name} needs an api_version with a domain, such as example.com/v1")
            namespace["_names"] = {"shortNames": list(short_names), "categories": list(categories)}
            namespace["_columns"] = tuple(columns)
            if len({column.name for column in columns}) < len(columns):
                raise TypeError(f"{name} has two columns of one name")
        elif short_names or categories or columns:
            raise TypeError(f"{name} needs api_version= beside short_names=, categories= or columns=")
        return super().__new__(mcs, name, bases, namespace, **options)


class CustomResource(Object, metaclass=CustomResourceType):
    """An `Object` that defines its kind, so that its CRD can be generated.

    Besides those of `Object`, it takes the class keywords `short_names`, `categories` and `columns`.
    A field named `status` becomes the status subresource. Docstrings of classes and fields become
    descriptions, and `msgspec.Meta`, `Rule` and `ListKeys` in `Annotated[...]` become validation.
    """

    _names: ClassVar[dict[str, list[str]]]
    _columns: ClassVar[tuple[Column, ...]]

    @classmethod
    def crd(cls) -> dict[str, Any]:
        """The CustomResourceDefinition, as a dict."""
        resource = resource_of(cls)
        definition = definition_of(cls) or cls
        schema = model_schema(definition, skip="metadata")
        schema["properties"] = {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            **schema["properties"],
        }
        version: dict[str, Any] = {"name": resource.version, "served": True, "storage": True}
        if "status" in schema.get("required", ()):
            raise TypeError(
                f"{definition.__name__}.status needs a default, as an object is created without it"
            )
        for column in cls._columns:
            _check_path(column, schema)
        if "status" in schema["properties"]:
            version["subresources"] = {"status": {}}
        if cls._columns:
            version["additionalPrinterColumns"] = _printer_columns(cls._columns)
        version["schema"] = {"openAPIV3Schema": schema}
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


def _check_path(column: Column, schema: dict[str, Any]) -> None:
    """Follow the plain start of a path, since the server shows a wrong one as a blank column."""
    for step in column.path.partition("[")[0].split(".")[1:]:
        if "properties" not in schema:
            return
        if step not in schema["properties"]:
            known = ", ".join(schema["properties"])
            raise TypeError(f"the column {column.name} names {step!r}, but the JSON fields there are {known}")
        schema = schema["properties"][step]


def _printer_columns(columns: tuple[Column, ...]) -> list[dict[str, Any]]:
    # Naming any column drops the server's own Age, which users expect.
    if not any(column.name == "Age" for column in columns):
        columns = (*columns, Column("Age", ".metadata.creationTimestamp", type="date"))
    return [
        {"name": column.name, "type": column.type, "jsonPath": column.path}
        | ({"priority": 1} if column.wide else {})
        for column in columns
    ]
