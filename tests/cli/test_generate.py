"""`volumectl generate`, on CRDs with the awkward features that other projects' have."""

import ast
import asyncio
import contextlib
import copy
import functools
import io
import json
import shlex
import subprocess
import sys
import types

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.docs import ROOT, blocks
from volumectl import Invalid, Key, Manager, Model, Object, ObjectMeta, Unstructured, from_json, to_json
from volumectl.cli import main
from volumectl.testing import eventually

GROUP = "generated.example.com"
TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
FREE = {"x-kubernetes-preserve-unknown-fields": True}
HOSTILE = '"""\nraise SystemExit\n# mypy: ignore-errors\n\'\'\' \\N{ {0} \r\x00\x1b\x85\u2028\u202e ’😀 ""\\'
NAMES = {
    "from": "from_",
    "clusterIP": "cluster_ip",
    "podIPs": "pod_ips",
    "x-foo": "x_foo",
    "3d": "field_3d",
    "self": "self_",
    "cls": "cls_",
    "field": "field_",
    "list": "list_",
    "str": "str_",
    "l": "l_",
    "fooBar": "foo_bar",
    "foo_bar": "foo_bar_2",
    "key": "key",
    "__class__": "class_",
    "café": "cafe",
    "IPv6Only": "ipv6_only",
    "名前": "field_2",
    "modelValidate": "model_validate_",
}
Crd = Unstructured.of("apiextensions.k8s.io/v1", "CustomResourceDefinition")


def record(properties=None, /, **more):
    return {"type": "object", "properties": properties or {}, **more}


def array(items, **more):
    return {"type": "array", "items": items, **more}


def mapping(values):
    return {"type": "object", "additionalProperties": values}


def version(name, schema, **more):
    return {"name": name, "served": True, "storage": False, "schema": {"openAPIV3Schema": schema}, **more}


def crd(kind, *versions, plural=None, group=GROUP, scope="Namespaced"):
    plural = plural or f"{kind.lower()}s"
    first, *others = versions or [version("v1", record(**FREE))]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": scope,
            "versions": [first | {"storage": True}, *others],
        },
    }


def with_spec(schema):
    return crd("Thing", version("v1", record({"spec": schema})))


SECRET = record({"name": TEXT, "key": TEXT}, required=["name"])
SPEC = record(
    {
        "names": record(dict.fromkeys([*NAMES, 'a"b', "a\\b"], TEXT)),
        "tokenSecretRef": SECRET | {"description": "One use."},
        "userSecretRef": SECRET | {"description": "Another use."},
        "port": {"x-kubernetes-int-or-string": True, "anyOf": [INTEGER, TEXT]},
        "word": TEXT | {"pattern": r"^\pL[[:alpha:]]*\z"},
        "since": TEXT | {"format": "date-time"},
        "mode": TEXT | {"enum": ["Fast", HOSTILE], "default": HOSTILE, "description": HOSTILE},
        "weights": array({"type": "number"}),
        "hosts": array(TEXT, minItems=1),
        "limit": INTEGER | {"nullable": True, "default": 3.0},
        "note": TEXT | {"nullable": True},
        "gaps": mapping(array(INTEGER | {"nullable": True})),
        "policies": array(record({"on": {"type": "boolean"}, "secrets": mapping(SECRET)}), default=[{}]),
        "values": FREE,
        "selfSigned": {"type": "object"},
        "partly": record({"known": TEXT}, **FREE),
        "template": record({"data": mapping(TEXT)}, **{"x-kubernetes-embedded-resource": True}),
    }
)
ROOT_SCHEMA = record({"spec": SPEC, "key": TEXT, "status": record({"ready": {"type": "boolean"}})})
MOUSE = crd(
    "Mouse",
    version("v1beta1", ROOT_SCHEMA, deprecated=True, deprecationWarning='Use "v1"'),
    version("v1", ROOT_SCHEMA, subresources={"status": {}}),
    version("v2", ROOT_SCHEMA, served=False),
    plural="mice",
    scope="Cluster",
)
CONTENT = {
    "key": "k",
    "spec": {
        "names": {name: name for name in [*NAMES, 'a"b', "a\\b"]},
        "tokenSecretRef": {"name": ""},
        "port": "25%",
        "word": "é",
        "since": "0000-01-01T00:00:00.123456789Z",
        "mode": "Fast",
        "weights": [1, 0.5, 2**63 - 1],
        "hosts": ["a"],
        "limit": None,
        "note": None,
        "gaps": {"a": [0, None], "b": []},
        "policies": [{"on": False, "secrets": {"a": {"name": "n", "key": "k"}}}, {}],
        "values": [{"a": None}, 0, ""],
        "selfSigned": {},
        "partly": {"known": "", "unknown": {"a": [1]}},
        "template": {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "n", "finalizers": ["a/b"]},
        },
    },
}
ODD_KINDS = [
    *(crd(kind) for kind in ("Model", "Object", "Any", "Warning", "None", "field", "my-kind", "MouseSpec")),
    *(crd("Route", group=group) for group in ("a.example.com", "3.example.com")),
]
OUR_CRDS = sorted((ROOT / "manifests/crds").glob("*.yaml"))


def run(*arguments, stdin=b""):
    """The exit status, the output and the errors."""
    out, errors, status = io.TextIOWrapper(io.BytesIO(), "ascii"), io.StringIO(), 0
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(out):
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        patch.setattr(sys, "stderr", errors)
        try:
            main(["generate", *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
    return status, out.buffer.getvalue().decode(), errors.getvalue()


def generate(*manifests):
    status, source, errors = run("-", stdin=json.dumps(manifests).encode())
    assert (status, errors) == (0, "")
    return source


def load(source):
    """Imports it, once it is seen to hold nothing but declarations."""
    for statement in ast.parse(source).body[1:]:
        if isinstance(statement, ast.ImportFrom):
            assert statement.module in ("typing", "msgspec", "volumectl")
            continue
        assert isinstance(statement, ast.ClassDef)
        for line in statement.body:
            assert isinstance(line, ast.AnnAssign) or isinstance(line.value.value, str)
        assert {call.func.id for call in ast.walk(statement) if isinstance(call, ast.Call)} <= {"field"}
    module = types.ModuleType("generated")
    exec(source, vars(module))
    return module


def classes(module, base=Model):
    found = {name: each for name, each in vars(module).items() if isinstance(each, type)}
    return {name for name, each in found.items() if issubclass(each, base) and each not in (Model, Object)}


def exactly(value):
    """To Python, 1 equals both 1.0 and True."""
    return json.dumps(value, sort_keys=True)


def test_the_manuals_example(tmp_path):
    page = "docs/generate.md"
    [manifest], [command], [shown] = (blocks(page, language) for language in ("yaml", "sh", "python"))
    (tmp_path / "backups.yaml").write_text(manifest)
    command = command.replace(
        "volumectl", f"PYTHONPATH={shlex.quote(str(ROOT))} {sys.executable} -m volumectl"
    )
    subprocess.run(["sh", "-c", command], cwd=tmp_path, check=True, timeout=120)
    assert (tmp_path / "backups.py").read_text().endswith(f"\n\n\n{shown}")


def test_awkward_fields_are_typed_and_round_trip():
    module = load(generate(MOUSE))
    mouse = from_json(module.Mouse, CONTENT)
    assert exactly(to_json(mouse)) == exactly(CONTENT)
    assert {wire: getattr(mouse.spec.names, name) for wire, name in NAMES.items()} == {n: n for n in NAMES}
    assert to_json(module.MouseNames(**{name: wire for wire, name in NAMES.items()})) == {n: n for n in NAMES}
    assert (mouse.key_, mouse.key) == ("k", Key("", ""))
    assert mouse.spec.policies[0].secrets["a"].name == mouse.spec.template.metadata.name == "n"
    assert (module.MouseSpec().mode, module.MouseSpec().limit) == (HOSTILE, 3)
    assert to_json(module.Mouse()) == {}
    assert to_json(module.MouseSpec(limit=None, note=None, gaps={})) == {"limit": None, "gaps": {}}


def test_equal_schemas_share_a_class_and_every_kind_gets_a_name():
    module = load(generate(MOUSE))
    nested = {"Spec", "Status", "Names", "Policy", "Partly", "Template", "Metadata"}
    assert classes(module) - {module.MouseSpec.__annotations__["token_secret_ref"].__args__[0].__name__} == {
        f"Mouse{name}" for name in ("", "V1beta1", *nested)
    }
    assert 'Deprecated. Use "v1"' in module.MouseV1beta1.__doc__
    assert classes(load(generate(MOUSE, *ODD_KINDS)), Object) == {
        *("Model_", "Object_", "Any_", "Warning_", "None_", "Field", "MyKind", "MouseSpec"),
        *("AExampleComRoute", "Kind3ExampleComRoute", "Mouse", "MouseV1beta1"),
    }


def test_a_manager_never_installs_a_generated_kind():
    manager = Manager("borrower")

    @manager.controller(manager.informer(load(generate(MOUSE)).Mouse))
    async def look(key): ...

    assert manager.crds() == []
    assert any("mice" in rule["resources"] for role in manager.rbac() for rule in role.get("rules", ()))


def test_the_output_passes_mypy_and_ruff(tmp_path):
    status, source, _ = run("-", *OUR_CRDS, stdin=json.dumps([MOUSE, *ODD_KINDS]).encode())
    assert status == 0
    assert {"SMB", "LocalDisk", "Mouse"} < classes(load(source))
    whole, least, use = (tmp_path / f"{name}.py" for name in ("whole", "least", "use"))
    whole.write_text(source, "utf-8")
    least.write_text(generate(crd("Empty", version("v1", record(description="Any field")))))
    use.write_text(
        "from typing import assert_type\n"
        "from whole import Mouse, MouseNames\n"
        "assert_type(Mouse().spec.port, int | str | None)\n"
        "assert_type(Mouse().spec.gaps, dict[str, list[int | None]])\n"
        "assert_type(Mouse().spec.policies[0].secrets['a'].name, str)\n"
        "MouseNames(from_='a', self_='b')\n"
        "MouseNames(cluster_ip=1)  # type: ignore[arg-type]\n"
    )
    for command in (
        # From the root, mypy reuses the cache that `make lint` leaves.
        ["mypy", "--strict", "--config-file=", use],
        ["ruff", "check", "--no-cache", "--config=pyproject.toml"],
        ["ruff", "check", "--no-cache", "--isolated"],
        ["ruff", "format", "--no-cache", "--diff", "--config=pyproject.toml"],
    ):
        checked = subprocess.run(
            [sys.executable, "-m", *command, whole, least],
            cwd=ROOT,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert checked.returncode == 0, checked.stdout + checked.stderr


def test_every_form_of_input_gives_the_same_module(tmp_path):
    crds, other = [MOUSE, *ODD_KINDS[:2]], {"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "b"}}
    text = yaml.safe_dump_all([other, None, "words", *reversed(crds), MOUSE], sort_keys=False)
    assert "*id" in text
    bare = [{"spec": each["spec"]} for each in crds]
    forms = [
        text.encode(),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        (text + "---\noperators: [=, 12:30, !Ref x]\n").encode("utf-16"),
        json.dumps({"kind": "List", "items": [other, *crds]}, indent="\t").encode("utf-8-sig"),
        json.dumps(
            {"apiVersion": MOUSE["apiVersion"], "kind": f"{MOUSE['kind']}List", "items": bare}
        ).encode(),
    ]
    (tmp_path / "kustomization.yaml").write_text("resources: []")
    for form in forms:
        (tmp_path / "crds").write_bytes(form)
        assert run(*tmp_path.iterdir()) == (0, generate(*crds), "")


def nested(levels, wrap):
    return functools.reduce(lambda inner, _: wrap(inner), range(levels), TEXT)


def bomb(line):
    lines = [f"a{level + 1}: &a{level + 1} " + line.replace("X", f"*a{level}") for level in range(40)]
    return "\n".join(["a0: &a0 {a: b}", *lines])


UNSERVED = crd("Old", version("v1", record(), served=False))
BAD_INPUT = {
    "empty": ("", "standard input holds no CustomResourceDefinition"),
    "an object": ({"apiVersion": f"{GROUP}/v1", "kind": "Mouse"}, "holds no CustomResourceDefinition"),
    "binary": ("\x00\x01", "not valid YAML"),
    "a template": ("{{- if .Values.crds }}\nkind: x", "not valid YAML at line 1"),
    "run together": (yaml.safe_dump(ODD_KINDS[0]) + yaml.safe_dump(ODD_KINDS[1]), "needs a line of ---"),
    "v1beta1": (MOUSE | {"apiVersion": "apiextensions.k8s.io/v1beta1"}, "only apiextensions.k8s.io/v1 is"),
    "no spec": (MOUSE | {"spec": None, "metadata": {"name": "a\nb"}}, r"a\nb, which is malformed"),
    "code for a kind": (crd("A(Object): pass\n"), "spec.names.kind"),
    "a path for a plural": (crd("A", plural="../secrets"), "spec.names.plural"),
    "a version twice": (crd("A", *[version("v1", record())] * 2), "Two versions have one name"),
    "a CRD twice": ([with_spec(TEXT), with_spec(INTEGER)], "is defined twice"),
    "nothing served": (UNSERVED, "serves no version"),
    "a wrong type": (with_spec(record({"a": array({"type": "text"})})), "at spec.a[*]"),
    "a bare on": (yaml.safe_dump(with_spec(record({True: TEXT}))), "put it in quotes"),
    "no number": (yaml.safe_dump(with_spec({"type": "number", "default": float("nan")})), "JSON cannot hold"),
    "an alias bomb": (bomb("[X, X]"), "expands to over"),
    "a merge bomb": (bomb("{<<: [X, X]}"), "expands to over"),
    "a text bomb": (f"[&a {'a' * 100_000}{', *a' * 1000}]", "expands to over"),
    "a loop": ("&a [*a]", "expands to over"),
    "a deep schema": (with_spec(nested(64, array)), "more than 64 levels"),
    "a deep document": ("[" * 100_000, " nest"),
    "a large file": (" " * 2**24 + "{}", "larger than 16 MiB"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_is_one_line(case):
    content, cause = BAD_INPUT[case]
    status, source, errors = run(
        "-", stdin=(content if type(content) is str else json.dumps(content)).encode()
    )
    assert (status, source, errors.count("\n")) == (1, "", 1)
    assert cause in errors


def test_notes_and_bad_arguments(tmp_path):
    status, source, errors = run("-", stdin=json.dumps([UNSERVED, MOUSE]).encode())
    assert (status, source) == (0, generate(MOUSE))
    assert f"olds.{GROUP} serves no version" in errors
    assert run(tmp_path) == (1, "", f"volumectl generate: cannot read {tmp_path}: Is a directory\n")
    assert run("--context=a", "-")[0] == run()[0] == 2


def test_the_deepest_schema_works():
    schema = nested(63, lambda inner: record({"a": inner}, required=["a"]))
    content = {"spec": functools.reduce(lambda inner, _: {"a": inner}, range(63), "end")}
    _, source, _ = run("-", stdin=yaml.safe_dump(with_spec(schema)).encode())
    assert to_json(from_json(load(source).Thing, content)) == content


texts = st.text("\"'\\ \n\r\t{}#aN", max_size=8) | st.text(max_size=5) | st.just(HOSTILE + " word" * 30)
names = st.sampled_from(sorted(NAMES)) | st.text("aAbB_-1", max_size=4) | texts
integers = st.integers(-(2**63), 2**63 - 1)
SCALARS = [
    (TEXT, texts),
    (INTEGER, integers),
    ({"type": "number"}, integers | st.floats(allow_nan=False, allow_infinity=False)),
    ({"type": "boolean"}, st.booleans()),
    ({"x-kubernetes-int-or-string": True}, integers | texts),
    (FREE, st.sampled_from([0, "", [], {}, {"a": None}, [None], False])),
]


@st.composite
def schemas_with_values(draw, depth=3):
    """A schema, and values that could be stored under it: they may be older than its rules."""
    form = draw(st.sampled_from(["record", "record", "array", "map", "scalar"])) if depth else "scalar"
    if form == "scalar":
        schema, values = draw(st.sampled_from(SCALARS))
    elif form == "record":
        parts = draw(st.dictionaries(names, schemas_with_values(depth - 1), min_size=1, max_size=4))
        schema = record({name: each for name, (each, _) in parts.items()}, required=list(parts)[::2])
        optional = {name: each for name, (_, each) in parts.items()}
        values = st.fixed_dictionaries({}, optional={"addedLater": integers} | optional)
    else:
        inner, items = draw(schemas_with_values(depth - 1))
        schema = array(inner) if form == "array" else mapping(inner)
        values = st.lists(items, max_size=2) if form == "array" else st.dictionaries(names, items, max_size=2)
    notes = {"description": texts, "default": values, "enum": st.lists(values, max_size=1), "pattern": texts}
    schema = schema | draw(st.fixed_dictionaries({}, optional=notes | {"nullable": st.just(True)}))
    return schema, values | st.none() if "nullable" in schema else values


@settings(max_examples=100)
@given(st.data())
def test_any_schema_gives_declarations_that_round_trip(data):
    schema, values = data.draw(schemas_with_values())
    thing, content = load(generate(with_spec(schema))).Thing, {"spec": data.draw(values)}
    assert exactly(to_json(copy.deepcopy(from_json(thing, content)))) == exactly(content)


@given(texts)
def test_text_stays_text(text):
    field = TEXT | {"default": text, "enum": [text], "description": text}
    thing = load(generate(crd("Thing", version("v1", record({"a": field}, description=text))))).Thing
    assert thing().a == text
    assert not text.split() or thing.__doc__.split() == text.split()


async def test_on_a_real_server(control_plane, kube_client):
    client, name = kube_client, MOUSE["metadata"]["name"]
    from_cluster = functools.partial(run, "--from-cluster", "--kubeconfig", control_plane.kubeconfig)
    installed = await client.create(Crd(MOUSE))
    try:
        assert await asyncio.to_thread(from_cluster, name) == (0, generate(MOUSE), "")
        assert "the cluster has no CRD mice:" in (await asyncio.to_thread(from_cluster, "mice"))[2]
        module = load(generate(MOUSE))
        plain = Unstructured.of(f"{GROUP}/v1", "Mouse", plural="mice", namespaced=False)
        await eventually(lambda: client.list(plain), lambda found: found == [])

        async def stored():
            found = await client.get(plain, Key("", "a"))
            return exactly({part: found[part] for part in CONTENT})

        mouse = await client.create(from_json(module.Mouse, CONTENT | {"metadata": {"name": "a"}}))
        assert await stored() == exactly(CONTENT)
        older = await client.get(module.MouseV1beta1, mouse.key)
        assert exactly(to_json(older.spec)) == exactly(CONTENT["spec"])

        def change(draft):
            draft.spec.names.from_ = "there"
            draft.spec.hosts = None
            draft.spec.weights.append(2)

        mouse = await client.update(mouse, change)
        wanted = copy.deepcopy(CONTENT)
        wanted["spec"]["names"]["from"] = "there"
        del wanted["spec"]["hosts"]
        wanted["spec"]["weights"].append(2)
        assert await stored() == exactly(wanted)
        mouse = await client.update(mouse, lambda draft: setattr(draft.status, "ready", False))
        assert (await client.get(module.Mouse, mouse.key)).status.ready is False
        with pytest.raises(Invalid, match=r"spec\.mode"):
            await client.create(module.Mouse(metadata=ObjectMeta(name="b"), spec=module.MouseSpec(mode="No")))
    finally:
        await client.delete(installed)
