"""Writes the table of built-in kinds' field numbers, which `volumectl/api/_protobuf_table.py` describes.

    python -m tests.support.built_in_protobuf API APIMACHINERY

The two are git clones of kubernetes/api and kubernetes/apimachinery, and each release from 1.29 on is read.
The numbers and types are those of `generated.proto`. Only Go's struct tags say how a field looks in JSON.
"""

import functools
import re
import subprocess
import sys
from pathlib import Path

from volumectl.api._resource import _BUILT_IN

TABLE = Path(__file__).parents[2] / "volumectl" / "api" / "built_in_protobuf.txt"
OLDEST = 29
META = "k8s.io.apimachinery.pkg.apis.meta.v1"
SCALARS = {"string", "bool", "int32", "int64", "bytes"}
# These have a JSON form of their own.
SPECIAL = {
    f"{META}.Time": "time",
    f"{META}.MicroTime": "microtime",
    f"{META}.FieldsV1": "json",
    "k8s.io.apimachinery.pkg.api.resource.Quantity": "quantity",
    "k8s.io.apimachinery.pkg.util.intstr.IntOrString": "intorstring",
}
# Protobuf drops the kind of an object within another. The server names that of a StatefulSet's claims itself.
EMBEDDED = {"k8s.io.api.core.v1.PersistentVolumeClaim": ("0:kind:PersistentVolumeClaim", "0:apiVersion:v1")}
PROTO_FIELD = re.compile(r"^ +(optional|repeated|map<string,) +\.?([\w.]+)>? \w+ = (\d+);", re.MULTILINE)
GO_FIELD = re.compile(r"^\t(?!//)(?:\w+ +)?(\S+) +`(.*?)`", re.MULTILINE)


class NotPlain(Exception):
    """A part that the table cannot describe, such as a RawExtension. Its kinds stay on JSON."""


def git(clone, *arguments):
    return subprocess.run(
        ["git", "-C", clone, *arguments], capture_output=True, text=True, check=True, timeout=60
    ).stdout


class Release:
    def __init__(self, api, machinery, tag):
        self.api, self.machinery, self.tag = api, machinery, tag
        self.source = functools.cache(self.source)
        self.message = functools.cache(self.message)

    def source(self, package, pattern):
        clone, prefix = (
            (self.machinery, "k8s.io.apimachinery.") if package == META else (self.api, "k8s.io.api.")
        )
        folder = package.removeprefix(prefix).replace(".", "/")
        names = git(clone, "ls-tree", "--name-only", f"{self.tag}:{folder}").split()
        files = [name for name in names if re.fullmatch(pattern, name)]
        return "".join(git(clone, "show", f"{self.tag}:{folder}/{name}") for name in files)

    def rows(self):
        """Each kind's row names its message. Only stable versions are sure to keep their numbers."""
        rows = {}
        for kind in ("PartialObjectMetadata", "Status"):
            rows |= {kind: short(name := f"{META}.{kind}"), **self.message(name)}
        for path in git(self.api, "ls-tree", "-r", "--name-only", self.tag).split():
            if not (match := re.fullmatch(r"(\w+)/(v\d)/generated\.proto", path)):
                continue
            package = f"k8s.io.api.{match[1]}.{match[2]}"
            group = re.search(r'GroupName = "(.*)"', self.source(package, r"register\.go"))[1]
            for kind in " ".join(_BUILT_IN.get(group, ())).split():
                if f"\nmessage {kind}List {{" in self.source(package, r"generated\.proto"):
                    try:
                        rows |= self.message(name := f"{package}.{kind}")
                        rows[f"{group}/{match[2]}/{kind}".lstrip("/")] = short(name)
                    except NotPlain as error:
                        print(f"{self.tag}: {match[1]}/{match[2]} {kind} has {error}", file=sys.stderr)
        return rows

    def message(self, name, is_part=False):
        """Its row, and those of all that it holds."""
        package, _, own = name.rpartition(".")
        if not package.startswith(("k8s.io.api.", META)):
            raise NotPlain(own)
        go = self.source(package, r"(?!generated|zz_|.*_test|.*swagger).*\.go")
        struct = re.search(rf"^type {own} struct ?\{{(\}}|.*?^\}})", go, re.MULTILINE | re.DOTALL)
        if not struct or re.search(rf"^func \(\w+ \*?{own}\) MarshalJSON", go, re.MULTILINE):
            raise NotPlain(own)
        proto = (
            self.source(package, r"generated\.proto").partition(f"\nmessage {own} {{")[2].partition("\n}")[0]
        )
        on_wire = {number: (label, holds) for label, holds, number in PROTO_FIELD.findall(proto)}
        rows, fields = {}, []
        for go_type, tags in GO_FIELD.findall(struct[1]):
            if go_type.endswith("TypeMeta"):
                if is_part and name not in EMBEDDED:
                    raise NotPlain(f"a whole {own}")
                fields += EMBEDDED.get(name, ())
                continue
            json_name, *options = re.search(r'json:"(.*?)"', tags)[1].split(",")
            label, holds = on_wire.pop(number := re.search(r'protobuf:"\w+,(\d+)', tags)[1])
            holds = holds if holds in SCALARS or "." in holds else f"{package}.{holds}"
            if holds not in SCALARS and holds not in SPECIAL:
                rows |= self.message(holds, is_part=True)
            shape = {"optional": "", "repeated": "[]"}.get(label, "{}") + SPECIAL.get(holds, short(holds))
            fields.append(f"{number}:{json_name}:{shape}:{when_shown(go_type, shape, options)}".rstrip(":"))
        assert not on_wire, f"{name} has fields with no Go tags: {on_wire}"
        return rows | {short(name): " ".join(fields)}


def when_shown(go_type, shape, options):
    """When Go's encoder gives the field, and whether it gives null otherwise."""
    omits = "omitempty" in options or "omitzero" in options
    if go_type.startswith("*") or (shape == "bytes" and not omits):
        return "set" if omits else "set|null"
    if shape.startswith(("[]", "{}")):
        return "filled" if omits else "filled|null"
    if shape in SCALARS:
        return "filled" if omits else ""
    # A struct is never empty. Only `omitzero` leaves one out.
    if "omitzero" in options and shape != "time":
        raise NotPlain(f"a {shape} with omitzero")
    return "filled" if "omitzero" in options else ""


def short(name):
    return ".".join(name.split(".")[-3:])


def table(api, machinery):
    tags = re.findall(r"^(v0\.(\d+)\.(\d+))$", git(api, "tag"), re.MULTILINE)
    newest, lines, last = {}, [], None
    for minor, patch, tag in sorted((int(minor), int(patch), tag) for tag, minor, patch in tags):
        # Even a patch has changed a field's JSON. Most change no type at all.
        if minor < OLDEST or (patch and not git(api, "diff", "--name-only", last, tag, "--", "*/types*.go")):
            continue
        rows, last = Release(api, machinery, tag).rows(), tag
        # A kind that a release no longer has, or can no longer describe, gets an empty row.
        rows |= {name: "" for name in newest if "/" in name and name not in rows}
        lines += [(name, minor, patch, row) for name, row in rows.items() if newest.get(name) != row]
        newest |= rows
    return "".join(
        f"{name} {minor}.{patch} {row}".rstrip() + "\n" for name, minor, patch, row in sorted(lines)
    )


if __name__ == "__main__":
    TABLE.write_text(table(*sys.argv[1:]))
