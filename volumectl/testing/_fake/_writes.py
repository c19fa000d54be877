"""What the server does around each write.

Every write makes the object that it wants, and then takes the same steps: read it by the schema, note who
set what, put back what the writer may not change, validate, and store it unless nothing changed.
"""

import copy
import random
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from volumectl import ApiError, Key
from volumectl.api.internal import ABSENT, Path, Resource, codec, dotted
from volumectl.testing._fake import _built_in as built_in
from volumectl.testing._fake import _schemas as schemas
from volumectl.testing._fake._kinds import Kind
from volumectl.testing._fake._owners import Record, Writer
from volumectl.testing._fake._status import (
    Problem,
    about,
    bad_request,
    conflict,
    invalid,
    not_found,
    unsupported,
)
from volumectl.testing._fake._store import Document, Store

NAMESPACES = Resource("v1", "Namespace", "namespaces", namespaced=False)
_SET_BY_SERVER = ("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "generation")
_DEFAULT_GRACE = 30
# What etcd takes by default.
_MOST_BYTES = 1536 * 1024


@dataclass(frozen=True, slots=True, kw_only=True)
class Write:
    """One request's write. Its methods take their arguments for their own."""

    store: Store
    kind: Kind
    key: Key
    manager: str = ""
    subresource: str = ""
    dry_run: bool = False
    # An unknown field is refused, and not dropped.
    strict: bool = True

    @property
    def old(self) -> Document | None:
        return self.store.objects.get((self.kind.resource, self.key))

    def existing(self) -> Document:
        if self.old is None:
            raise not_found(self.kind.resource, self.key.name)
        return self.old

    def put(self, content: Document) -> None:
        """As if from a backup: with no check, and with all that it has kept."""
        new, old = self._blank() | content, self.old
        self._fill_defaults(new)
        metadata = new["metadata"]
        metadata.setdefault(
            "creationTimestamp", (old or {}).get("metadata", {}).get("creationTimestamp", _now())
        )
        if self.kind.has_generation:
            metadata.setdefault("generation", self._generation(new))
        self.store.store(self.kind.resource, self.key, new)

    def create(self, content: Document) -> Document:
        if problems := self._read(content):
            raise bad_request(_listed(problems))
        if content["metadata"].get("resourceVersion"):
            raise ApiError("resourceVersion should not be set on objects to be created", code=500)
        record = self._record(content["metadata"].get("managedFields", []))
        record.update(self._blank(), content, Writer(self.manager, "Update", ""))
        return self._add(content, record)

    def patch(self, patched: Document) -> Document:
        old = self.existing()
        held, sent = (
            old["metadata"].get("managedFields", []),
            (patched.get("metadata") or {}).get("managedFields"),
        )
        if problems := self._read(patched):
            raise invalid(self.kind.resource, self.key.name, [Problem(("patch",), _listed(problems))])
        record = self._record(held if self.subresource or sent is None else sent)
        # An object with no record gets none until it is applied.
        if held:
            record.update(old, patched, Writer(self.manager, "Update", self.subresource))
        return self._replace(patched, record)

    def apply(self, wanted: Document, force: bool) -> Document:
        old = self.existing() if self.subresource else self.old
        self._check_applied(wanted)
        live = old or self._blank()
        record = self._record(live["metadata"].get("managedFields", []))
        if old and "managedFields" not in old["metadata"]:
            record.update(self._blank(), old, Writer("before-first-apply", "Update", self.subresource))
        new = copy.deepcopy(
            record.apply(live, wanted, Writer(self.manager, "Apply", self.subresource), force)
        )
        self._fill_defaults(new)
        if old:
            return self._replace(new, record)
        if uid := new["metadata"].get("uid"):
            raise conflict(self.kind.resource, self.key.name, f"uid mismatch: no object has the UID {uid}")
        return self._add(new, record)

    def delete(self, options: Document) -> Document | None:
        """Returns the object, if it has to stay for now."""
        resource, old = self.kind.resource, self.existing()
        for name, value in (options.get("preconditions") or {}).items():
            if value != old["metadata"][name]:
                raise conflict(resource, self.key.name, f"Precondition failed: its {name} is not {value}")
        if resource == NAMESPACES:
            raise unsupported("delete a namespace")
        if (policy := options.get("propagationPolicy")) == "Foreground":
            raise unsupported("delete in the foreground")
        if policy not in (None, "Background", "Orphan"):
            raise invalid(resource, self.key.name, [Problem(("propagationPolicy",), "Unsupported value")])
        if {"orphan", "foregroundDeletion"}.intersection(old["metadata"].get("finalizers", ())):
            raise unsupported("act on a finalizer of the garbage collector")
        metadata, grace = dict(old["metadata"]), self._grace(old, options.get("gracePeriodSeconds"))
        if not (grace or metadata.get("finalizers")):
            self._save(None)
            return None
        if grace >= metadata.get("deletionGracePeriodSeconds", 0) and "deletionTimestamp" in metadata:
            return old
        if "generation" in metadata and "deletionTimestamp" not in metadata:
            metadata["generation"] += 1
        metadata |= {"deletionTimestamp": _now(grace), "deletionGracePeriodSeconds": grace}
        return self._save({**old, "metadata": metadata})

    def _grace(self, old: Document, asked: int | None) -> int:
        """Only a pod that may be running gets time to end."""
        if (self.kind.resource.group, self.kind.resource.kind) != ("", "Pod"):
            return 0
        spec, phase = old.get("spec", {}), old.get("status", {}).get("phase")
        if not spec.get("nodeName") or phase in ("Succeeded", "Failed"):
            return 0
        return int(spec.get("terminationGracePeriodSeconds", _DEFAULT_GRACE) if asked is None else asked)

    def _blank(self) -> Document:
        resource = self.kind.resource
        # In Go, a struct is there even when it is empty.
        structs = {"spec", "status"}.intersection(self.kind.schema["properties"]) if resource.built_in else ()
        return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {}} | {
            name: {} for name in sorted(structs)
        }

    def _record(self, entries: list[Document]) -> Record:
        ignored = "spec" if self.subresource else "status" if self.kind.has_status else None
        record = Record(self.kind.schema, ignored, _now())
        record.read(entries)
        return record

    @property
    def _keeps_first_status(self) -> bool:
        return self.old is None and (self.kind.resource.group, self.kind.resource.kind) == ("", "Node")

    def _read(self, content: Document) -> list[Problem]:
        """Make it what the server would decode, or say why it cannot be decoded."""
        schema = self.kind.schema
        content |= self._blank() | content
        unknown = schemas.drop_unknown(content, schema)
        if problems := [each for each in schemas.wrong_types(content, schema) if self._is_gos(each.path)]:
            return problems
        if unknown and self.strict:
            return [Problem((), f'strict decoding error: unknown field "{dotted(each)}"') for each in unknown]
        schemas.drop_nulls(content, schema)
        self._fill_defaults(content)
        return []

    def _is_gos(self, path: Path) -> bool:
        return self.kind.resource.built_in or path[:1] == ("metadata",)

    def _check_applied(self, wanted: Document) -> None:
        schema = self.kind.schema
        if "managedFields" in wanted.get("metadata", ()):
            raise bad_request("metadata.managedFields must be nil")
        problems = [
            Problem(each, "field not declared in schema") for each in schemas.drop_unknown(wanted, schema)
        ]
        problems = problems or schemas.wrong_types(wanted, schema)
        problems = problems or [
            Problem(path, "duplicate entries")
            for path, value, inner in schemas.walk(wanted, schema)
            if schemas.has_duplicates(value, inner)
        ]
        if problems:
            raise ApiError(f"failed to create typed patch object: {_listed(problems)}", code=500)

    def _fill_defaults(self, content: Document) -> None:
        resource, schema = self.kind.resource, self.kind.schema
        metadata = {name: value for name, value in (content.get("metadata") or {}).items() if value != ""}
        built_in.as_go_keeps_it(metadata, schema["properties"]["metadata"])
        content["metadata"] = metadata
        if resource.built_in:
            built_in.as_go_keeps_it(content, schema)
            content |= self._blank() | content
            built_in.complete(resource, content)
        schemas.fill_defaults(content, schema)

    def _add(self, new: Document, record: Record) -> Document:
        resource, metadata = self.kind.resource, new["metadata"]
        if resource.namespaced and (NAMESPACES, Key("", self.key.namespace)) not in self.store.objects:
            raise not_found(NAMESPACES, self.key.namespace)
        for name in (*_SET_BY_SERVER, "resourceVersion"):
            metadata.pop(name, None)
        metadata |= {"uid": str(uuid.uuid4()), "creationTimestamp": _now()}
        if self.kind.has_status and not self._keeps_first_status:
            new.pop("status", None)
            if resource.built_in:
                phase = built_in.FIRST_PHASE.get(resource.kind)
                new["status"] = {"phase": phase} if phase else {}
        self._finish(new, None, record)
        if self.old:
            raise about(resource, self.key.name, 409, "AlreadyExists", "already exists")
        return self._save(new)

    def _replace(self, sent: Document, record: Record) -> Document:
        resource, old = self.kind.resource, self.existing()
        held = old["metadata"]
        if sent["metadata"].get("resourceVersion", held["resourceVersion"]) != held["resourceVersion"]:
            why = (
                "the object has been modified; please apply your changes to the latest version and try again"
            )
            raise conflict(resource, self.key.name, why)
        new = self._allowed(sent, old)
        kept = {name: held[name] for name in (*_SET_BY_SERVER, "resourceVersion") if name in held}
        new["metadata"] = {"uid": held["uid"]} | new["metadata"] | kept
        self._finish(new, old, record)
        if _timeless(new) == _timeless(old):
            return old
        metadata = new["metadata"]
        if "deletionTimestamp" in held and not (
            metadata.get("finalizers") or held.get("deletionGracePeriodSeconds")
        ):
            self._save(None)
            return new
        return self._save(new)

    def _allowed(self, sent: Document, old: Document) -> Document:
        """The status is written apart from the rest."""
        if not self.kind.has_status:
            return sent
        if not self.subresource:
            rest, source, part = sent, old, "status"
        elif self.kind.resource.built_in:
            rest, source, part = sent, old, "spec"
        else:
            rest, source, part = old, sent, "status"
        new = {name: value for name, value in rest.items() if name != part}
        return copy.deepcopy(new | ({part: source[part]} if part in source else {}))

    def _finish(self, new: Document, old: Document | None, record: Record) -> None:
        resource, metadata = self.kind.resource, new["metadata"]
        if not resource.namespaced:
            metadata.pop("namespace", None)
        elif metadata.setdefault("namespace", self.key.namespace) != self.key.namespace:
            raise bad_request("the namespace of the object does not match the namespace on the request")
        if metadata.setdefault("name", self.key.name) != self.key.name:
            raise bad_request("the name of the object does not match the name on the request")
        if new["kind"] != resource.kind:
            raise bad_request(f"the kind of the object is not {resource.kind}")
        if len(codec.encode(new)) > _MOST_BYTES:
            raise unsupported("tell whether etcd would take an object of that size")
        if self.kind.has_generation:
            metadata["generation"] = self._generation(new)
        metadata.pop("managedFields", None)
        if entries := record.entries(resource.api_version):
            metadata["managedFields"] = entries
        self._validate(new, old)

    def _generation(self, new: Document) -> int:
        def counted(content: Document) -> Any:
            others = ("metadata", "status") if self.kind.has_status else ("metadata",)
            # A Deployment's annotations go to its ReplicaSets.
            annotations = self.kind.resource.kind == "Deployment" and content["metadata"].get("annotations")
            return annotations, {name: value for name, value in content.items() if name not in others}

        old = self.old
        return (
            int(old["metadata"].get("generation", 1) + (not schemas.is_same(counted(new), counted(old))))
            if old
            else 1
        )

    def _validate(self, new: Document, old: Document | None) -> None:
        resource = self.kind.resource
        judged = []
        if not resource.built_in:
            before = {**old, "metadata": {}} if old else ABSENT
            judged = list(schemas.changed_parts({**new, "metadata": {}}, before, self.kind.schema))
        problems = list(built_in.problems(resource, new, old))
        problems += [
            Problem(path, fault) for path, value, inner in judged for fault in schemas.faults(value, inner)
        ]
        if problems:
            raise invalid(resource, self.key.name, problems)
        for path, _, inner in () if self.kind.ignores_rules else judged:
            for rule in inner.get("x-kubernetes-validations", ()):
                raise unsupported(
                    f"check the rule `{rule['rule']}` on {dotted(path) or 'the whole'} of a {resource.kind}",
                    f"put() the object, or call install({resource.kind}, ignore_rules=True) first",
                )

    def _save(self, new: Document | None) -> Document:
        if self.dry_run:
            return new or {}
        self.store.store(self.kind.resource, self.key, new)
        return self.old or {}


def generated_name(prefix: str) -> str:
    return prefix[:58] + "".join(random.choices("bcdfghjklmnpqrstvwxz2456789", k=5))


def _timeless(content: Document) -> bytes:
    """A write that would move only the times in the record is no change."""
    entries = [
        codec.encode_sorted(each | {"time": ""}).decode()
        for each in content["metadata"].get("managedFields", ())
    ]
    return codec.encode_sorted(
        {**content, "metadata": content["metadata"] | {"managedFields": sorted(entries)}}
    )


def _listed(problems: list[Problem]) -> str:
    return ", ".join(f"{dotted(path)}: {message}" if path else message for path, message in problems)


def _now(later: int = 0) -> str:
    return (datetime.now(UTC) + timedelta(seconds=later)).strftime("%Y-%m-%dT%H:%M:%SZ")
