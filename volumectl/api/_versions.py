"""One CRD from the classes of its versions."""

import re
from typing import Any

from volumectl.api._crd import (
    CustomResource,
    asks_for_storage,
    definition_of,
    fit_for_apply,
    has_room,
    whole_schema,
)
from volumectl.api._object import resource_of


def merge_crds(*kinds: type[CustomResource]) -> dict[str, Any]:
    """The CRD that serves each of these versions of one kind.

    The class with `storage=True` is the one that is stored. With none it is the oldest, so that a new
    version changes nothing that is stored until you say so.
    """
    by_version: dict[str, tuple[type[CustomResource], dict[str, Any]]] = {}
    for kind in filter(None, map(definition_of, kinds)):
        crd, resource = kind.crd(), resource_of(kind)
        if by_version.setdefault(resource.version, (kind, crd))[1] != crd:
            raise TypeError(f"two classes define {resource}: make one a subclass of the other, or an Object")
    if not by_version:
        raise TypeError("merge_crds takes one or more CustomResource classes")
    ordered = [by_version[each] for each in sorted(by_version, key=_age)]
    chosen = [kind for kind, _ in ordered if asks_for_storage(kind)] or [ordered[0][0]]
    first, specs = ordered[0][1], [crd["spec"] for _, crd in ordered]
    name = first["metadata"]["name"]
    if len(chosen) > 1:
        raise TypeError(
            f"{chosen[0].__name__} and {chosen[1].__name__} both say storage=True, and {name} has one"
        )
    if (
        len(
            {(each["group"], each["scope"], each["names"]["kind"], each["names"]["plural"]) for each in specs}
        )
        > 1
    ):
        raise TypeError(f"the versions of {name} must have one group, kind=, plural= and namespaced=")
    names = dict(first["spec"]["names"])
    for field in ("shortNames", "categories"):
        if values := dict.fromkeys(each for spec in specs for each in spec["names"].get(field, ())):
            names[field] = list(values)
    versions = [{**crd["spec"]["versions"][0], "storage": kind is chosen[0]} for kind, crd in ordered]
    if len(versions) > 1 and not has_room([each["schema"] for each in versions]):
        schemas = fit_for_apply([whole_schema(kind) for kind, _ in ordered], names["kind"])
        for version, schema in zip(versions, schemas, strict=True):
            version["schema"] = {"openAPIV3Schema": schema}
    return {**first, "spec": {**first["spec"], "names": names, "versions": versions}}


def _age(version: str) -> tuple[int, int, int, str]:
    """v1alpha1 comes before v1beta1, v1 and v2alpha1, in this order."""
    if match := re.fullmatch(r"v(\d+)(?:(alpha|beta)(\d+))?", version):
        return int(match[1]), ["alpha", "beta", None].index(match[2]), int(match[3] or 0), version
    return 0, 0, 0, version
