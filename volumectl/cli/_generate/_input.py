"""Finding the CRDs in a file or a cluster."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal

import msgspec

from volumectl import Client, Error, Key, NotFound, Unstructured
from volumectl.client.internal import MAX_BYTES, parse_all
from volumectl.runtime.internal import require_name

_API_VERSION = "apiextensions.k8s.io/v1"
_KIND = "CustomResourceDefinition"
# The server demands as much, and these go into the paths of requests.
_Label = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z][-A-Za-z0-9]*\Z", max_length=63)]
_Group = Annotated[str, msgspec.Meta(pattern=r"\A[a-z0-9][-a-z0-9]*\.[-.a-z0-9]+\Z", max_length=253)]


class _Validation(msgspec.Struct):
    root: dict[str, Any] | None = msgspec.field(default=None, name="openAPIV3Schema")


class Version(msgspec.Struct, rename="camel"):
    name: _Label
    served: bool
    deprecated: bool | None = None
    deprecation_warning: str | None = None
    schema: _Validation | None = None


class _Names(msgspec.Struct):
    kind: _Label
    plural: _Label


class Crd(msgspec.Struct):
    """The part of a CRD's spec that shapes its classes."""

    group: _Group
    names: _Names
    scope: Literal["Namespaced", "Cluster"]
    versions: list[Version]

    def __post_init__(self) -> None:
        if len({version.name for version in self.versions}) < len(self.versions):
            raise ValueError("Two versions have one name")

    @property
    def name(self) -> str:
        return f"{self.names.plural}.{self.group}"

    @property
    def served(self) -> list[Version]:
        """In the server's order of preference, so the first is the one that kubectl uses."""
        return sorted((version for version in self.versions if version.served), key=_priority)


class _Manifest(msgspec.Struct):
    spec: Crd


def read_files(paths: Sequence[str]) -> list[Crd]:
    """A file may have none, as `*.yaml` often takes in a kustomization."""
    if crds := [crd for path in paths for crd in _read_file(path)]:
        return crds
    if len(paths) > 1:
        raise Error(f"none of these {len(paths)} files holds a {_KIND}")
    raise Error(f"{_shown(paths[0])} holds no {_KIND}")


def _shown(path: str) -> str:
    return "standard input" if path == "-" else path


def _read_file(path: str) -> list[Crd]:
    shown = _shown(path)
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with open(path, "rb") as file:
                data = file.read(MAX_BYTES + 1)
        return [_crd(manifest) for manifest in _crd_manifests(parse_all(data))]
    except OSError as error:
        raise Error(f"cannot read {shown}: {error.strerror}") from None
    except RecursionError:
        raise Error(f"{shown} is nested too deeply") from None
    except ValueError as error:
        raise Error(f"{shown} {error}") from None


async def read_cluster(names: Iterable[str], kubeconfig: str | None, context: str | None) -> list[Crd]:
    crds = []
    async with Client(kubeconfig=kubeconfig, context=context) as client:
        for name in names:
            require_name(name, "name of a CRD", dots=True)
            try:
                crds.append(_crd(await client.get(Unstructured.of(_API_VERSION, _KIND), Key("", name))))
            except NotFound:
                raise Error(f"the cluster has no CRD {name}: `kubectl get crds` shows their names") from None
            except ValueError as error:
                raise Error(f"the cluster {error}") from None
    return crds


def distinct(crds: Iterable[Crd]) -> list[Crd]:
    """Each CRD once, in an order that does not depend on the input's."""
    by_name: dict[str, Crd] = {}
    for crd in crds:
        if by_name.setdefault(crd.name, crd) != crd:
            raise Error(f"{crd.name} is defined twice, in different ways: give only one of them")
    return [by_name[name] for name in sorted(by_name)]


def _crd_manifests(documents: list[Any]) -> Iterator[dict[str, Any]]:
    for document in documents:
        match document:
            case {"kind": "CustomResourceDefinition"}:
                yield document
            case {"kind": "CustomResourceDefinitionList", "items": list(items)}:
                # The server names the kind only on the list.
                implied = {"apiVersion": document.get("apiVersion"), "kind": _KIND}
                yield from (implied | item for item in items if isinstance(item, dict))
            case {"kind": "List", "items": list(items)} | list(items):
                yield from _crd_manifests(items)


def _crd(manifest: dict[str, Any]) -> Crd:
    """A `ValueError` has the rest of a sentence about where the manifest came from."""
    match manifest:
        case {"metadata": {"name": str(name)}}:
            which = f"the CRD {name[:253]}"
        case _:
            which = "a CRD"
    if (found := manifest.get("apiVersion")) != _API_VERSION:
        said = f"the apiVersion {found[:64]}" if isinstance(found, str) else "no apiVersion"
        raise ValueError(f"has {which} with {said}: only {_API_VERSION} is read")
    try:
        return msgspec.convert({"spec": manifest.get("spec")}, _Manifest).spec
    except msgspec.ValidationError as error:
        raise ValueError(f"has {which}, which is malformed: {str(error)[:300]}") from None


def _priority(version: Version) -> tuple[int, int, int, str]:
    if match := re.fullmatch(r"v([0-9]+)(?:(alpha|beta)([0-9]+))?", version.name):
        return (None, "beta", "alpha").index(match[2]), -int(match[1]), -int(match[3] or 0), ""
    return 3, 0, 0, version.name
