"""What the server's own code does to metadata, and to the built-in kinds that operators write most."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from volumectl import is_label_key, is_label_value, parse_quantity
from volumectl.api.internal import QUANTITY_LIMITS, Resource, Schema
from volumectl.testing._fake._schemas import drop_nulls, parts, schema_at, walk
from volumectl.testing._fake._status import Problem, bad_request
from volumectl.testing._fake._store import Document

FIRST_PHASE = {
    "Namespace": "Active",
    "PersistentVolume": "Pending",
    "PersistentVolumeClaim": "Pending",
    "Pod": "Pending",
}
_WORD = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN, _LABEL = rf"(?=.{{1,253}}$){_WORD}(\.{_WORD})*", rf"(?=.{{1,63}}$){_WORD}"
_NAMES = {"Namespace": _LABEL, "Service": _LABEL} | dict.fromkeys(
    ("ClusterRole", "ClusterRoleBinding", "Event", "Role", "RoleBinding"), "[^/%]+"
)
# By a Secret's type. Of two words, either will do.
_REQUIRED_KEYS = {
    "kubernetes.io/basic-auth": ["username password"],
    "kubernetes.io/dockercfg": [".dockercfg"],
    "kubernetes.io/dockerconfigjson": [".dockerconfigjson"],
    "kubernetes.io/ssh-auth": ["ssh-privatekey"],
    "kubernetes.io/tls": ["tls.crt", "tls.key"],
}
_MOST_ANNOTATED, _MOST_DATA = 256 * 1024, 1024 * 1024


def as_go_keeps_it(content: Document, schema: Schema) -> None:
    """With no null, no empty list or map, and each quantity in its one spelling."""
    drop_nulls(content, schema)
    for _, value, inner in walk(content, schema):
        for name, part in parts(value) if isinstance(value, dict) else ():
            field = schema_at(inner, name) or {}
            if part in ([], {}) and ("items" in field or "additionalProperties" in field):
                del value[name]
            elif QUANTITY_LIMITS.items() <= field.items():
                value[name] = _canonical(str(part))


def complete(resource: Resource, content: Document) -> None:
    if resource.kind == "Secret":
        content["type"] = content.get("type") or "Opaque"
        for name, text in content.pop("stringData", {}).items():
            content.setdefault("data", {})[name] = base64.b64encode(text.encode()).decode()
    if resource.kind == "Namespace" and (name := content["metadata"].get("name")):
        content["metadata"].setdefault("labels", {})["kubernetes.io/metadata.name"] = name


def _canonical(quantity: str) -> str:
    try:
        value = parse_quantity(quantity)
    except ValueError as error:
        raise bad_request(str(error)) from None
    if re.search(r"[eE][-+]?\d", quantity):
        return quantity
    if quantity.endswith("i") and abs(value) >= 1024 and value == int(value):
        number, base, suffixes = int(value), 1024, ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
    else:
        number, base, suffixes = int(value * 10**9), 1000, ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
    power = max(power for power in range(len(suffixes)) if number % base**power == 0)
    return f"{number // base**power}{suffixes[power]}" if number else "0"


def problems(resource: Resource, new: Document, old: Document | None) -> Iterator[Problem]:
    for name, message in _of_metadata(resource, new["metadata"], old["metadata"] if old else {}):
        yield Problem(("metadata", name), message)
    if resource.group == "" and resource.kind in ("ConfigMap", "Secret"):
        yield from _of_data(resource, new, old or {})


def _of_metadata(resource: Resource, new: dict[str, Any], old: dict[str, Any]) -> Iterator[tuple[str, str]]:
    pattern = _NAMES.get(resource.kind, _SUBDOMAIN) if resource.built_in else _SUBDOMAIN
    if not old and not re.fullmatch(pattern, new.get("name", "")):
        yield "name", f"Invalid value: {new.get('name', '')!r} is not a name for a {resource.kind}"
    for name in ("uid", "deletionTimestamp") if old else ():
        if new.get(name) != old.get(name):
            yield name, "Invalid value: field is immutable"
    for key, value in new.get("labels", {}).items():
        if not (is_label_key(key) and is_label_value(value)):
            yield "labels", f"Invalid value: {key}={value}"
    annotations = new.get("annotations", {})
    yield from (
        ("annotations", f"Invalid value: {key}") for key in annotations if not is_label_key(key.lower())
    )
    if sum(len(f"{key}{value}".encode()) for key, value in annotations.items()) > _MOST_ANNOTATED:
        yield "annotations", f"Too long: may not be more than {_MOST_ANNOTATED} bytes"
    owners = new.get("ownerReferences", ())
    if not all(each.get(name) for each in owners for name in ("apiVersion", "kind", "name", "uid")):
        yield "ownerReferences", "Invalid value: apiVersion, kind, name and uid must not be empty"
    if sum(bool(each.get("controller")) for each in owners) > 1:
        yield "ownerReferences", "Invalid value: Only one reference can have Controller set to true"
    for name in set(new.get("finalizers", ())) - set(old.get("finalizers", ())):
        is_standard = name in ("kubernetes", "orphan", "foregroundDeletion")
        if not is_label_key(name) or (resource.group == "" and "/" not in name and not is_standard):
            yield "finalizers", f"Invalid value: {name} is not a fully qualified name"
        if "deletionTimestamp" in old:
            yield "finalizers", "Forbidden: no new finalizers can be added if the object is being deleted"


def _of_data(resource: Resource, new: Document, old: Document) -> Iterator[Problem]:
    texts = {} if resource.kind == "Secret" else new.get("data", {})
    encoded = new.get("data" if resource.kind == "Secret" else "binaryData", {})
    for key in texts | encoded:
        if not re.fullmatch(r"(?!\.$|\.\.)[-._a-zA-Z0-9]{1,253}", key):
            yield Problem(("data", key), "Invalid value: a key has only letters, digits, '-', '_' and '.'")
        if key in texts and key in encoded:
            yield Problem(("data", key), "Invalid value: duplicate of key present in binaryData")
    if (
        sum(map(len, [*map(str.encode, texts.values()), *map(base64.b64decode, encoded.values())]))
        > _MOST_DATA
    ):
        yield Problem(("data",), f"Too long: may not be more than {_MOST_DATA} bytes")
    for choices in _REQUIRED_KEYS.get(new.get("type", ""), ()):
        if encoded.keys().isdisjoint(choices.split()):
            yield Problem(("data", choices.split()[0]), "Required value")
    for name in ("type", "data", "binaryData", "immutable") if old.get("immutable") else ("type",):
        if old and new.get(name) != old.get(name):
            yield Problem((name,), "Forbidden: field is immutable")
