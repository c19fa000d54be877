"""The public surface is a promise.

To record an addition: `python -m tests.test_public_api > tests/public_api.txt`.
"""

import ast
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import msgspec

import volumectl

ROOT = Path(__file__).parents[1]
_DOCUMENTED_IN = {"volumectl": "api.md", "volumectl.workqueue": "api.md", "volumectl.testing": "testing.md"}
# These repeat part of the top-level package, for those who want one layer.
_OF_NAMED_TUPLES = ("_replace", "_asdict", "_fields", "_field_defaults")
_LAYERS = (
    "volumectl.api",
    "volumectl.client",
    "volumectl.informers",
    "volumectl.runtime",
    "volumectl.webhooks",
)
_MADE_BY_THE_LIBRARY = (
    "AddEvent",
    "DeleteEvent",
    "UpdateEvent",
    "Controller",
    "Event",
    "EventRecorder",
    "Informer",
    "Lister",
    "AdmissionRequest",
    "Cluster",
    "Registration",
    "RunManager",
)


def public_modules():
    names = [each.name for each in pkgutil.walk_packages(volumectl.__path__, "volumectl.")]
    return {
        name: importlib.import_module(name)
        for name in ["volumectl", *names]
        if not re.search(r"\._|\.internal$", name)
    }


def parameters(function):
    """The signature without annotations, whose text differs between versions of Python."""
    signature = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"
    ]
    return re.sub(
        r"<[^>]*>", "...", str(signature.replace(parameters=bare, return_annotation=signature.empty))
    )


def is_made_by_users(kind):
    if kind.__name__ in _MADE_BY_THE_LIBRARY or getattr(kind, "_is_protocol", False):
        return False
    return issubclass(kind, tuple) or "__init__" in vars(kind)


def members(kind):
    if issubclass(kind, msgspec.Struct):
        yield from (f".{field.name} as {field.encode_name}" for field in msgspec.structs.fields(kind))
    elif is_made_by_users(kind):
        yield parameters(kind)
    fields = getattr(kind, "__struct_fields__", ())
    bases = kind.__mro__ if kind is volumectl.Manager else [kind]
    names = {name for each in bases for name in (*vars(each), *vars(each).get("__annotations__", ()))}
    for name in sorted(names - {*fields}):
        if not name.startswith("_"):
            value = getattr(kind, name, None)
            yield f".{name}{parameters(value) if inspect.isroutine(value) and callable(value) else ''}"


def surface():
    for module_name, module in public_modules().items():
        for name in sorted(getattr(module, "__all__", ())):
            value, path = getattr(module, name), f"{module_name}.{name}"
            if module_name in _LAYERS:
                assert value is getattr(volumectl, name)
            elif inspect.isfunction(value):
                yield path + parameters(value)
            elif isinstance(value, str):
                yield f"{path} = {value!r}"
            else:
                yield path
                if inspect.isclass(value):
                    yield from (path + member for member in members(value))


def test_the_public_surface_is_the_recorded_one():
    assert list(surface()) == (ROOT / "tests" / "public_api.txt").read_text().splitlines()


def test_every_public_module_says_what_it_exports():
    assert [name for name, module in public_modules().items() if not hasattr(module, "__all__")] == [
        "volumectl.controllers"
    ]


def test_the_reference_names_every_export():
    for module_name, page in _DOCUMENTED_IN.items():
        words = set(re.findall(r"\w+", (ROOT / "docs" / page).read_text()))
        assert set(importlib.import_module(module_name).__all__) - words == set()


def test_controllers_and_examples_use_only_the_public_api():
    public = public_modules()
    for path in [*ROOT.glob("volumectl/controllers/*/**/*.py"), *ROOT.glob("examples/**/*.py")]:
        own = ".".join(path.relative_to(ROOT).parts[:3])
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("volumectl"):
                if not node.module.startswith(own):
                    for each in node.names:
                        is_module = f"{node.module}.{each.name}" in public
                        assert is_module or each.name in public[node.module].__all__, path
            elif isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                assert ast.unparse(node.value) in ("self", "cls") or node.attr in _OF_NAMED_TUPLES, (
                    path,
                    node.attr,
                )


if __name__ == "__main__":
    print("\n".join(surface()))
