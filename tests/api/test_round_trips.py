"""For any type and any document that fits it, a read and then a write give the document back."""

import copy
import dataclasses
import enum
import itertools
import pickle
import uuid
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal, NamedTuple, TypedDict

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes import client as official

from volumectl import (
    CustomResource,
    Key,
    Manager,
    Model,
    Object,
    ObjectMeta,
    Unstructured,
    from_json,
    to_json,
)
from volumectl.testing import install_operator


class Color(enum.Enum):
    RED = "red"
    BLUE = "blue"


@dataclasses.dataclass
class Point:
    x: int = 0


class Plain(msgspec.Struct):
    x: int = 0


class Keys(TypedDict, total=False):
    x: int


class Pair(NamedTuple):
    x: int
    y: str


def one_of(*values):
    return st.sampled_from(values)


TEXT = st.text(one_of(*'a "\\\n\t\x00\x7f\x85\x92\u2028\u2029\ufeff\uffffé😀:#~/'), max_size=4)
FREE = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(one_of("a", "<<", "b/~"), inner, max_size=2),
    max_leaves=4,
)
RECORD = st.fixed_dictionaries({}, optional={"x": st.integers(0, 1), "other": st.just(1)})
# A type, a default for it, and its values in JSON.
LEAVES = [
    (int, 0, one_of(0, 1, 2**63 - 1)),
    (int, 30, one_of(0, 30)),
    (bool, False, st.booleans()),
    (str, "", TEXT),
    (float, 0.0, one_of(0, 1, 0.5, 1e21)),
    (bytes, b"", one_of("", "AA==", "cGFzc3dvcmQ=")),
    (int | str, 0, one_of(0, "0", "10%")),
    (int | None, None, one_of(None, 0)),
    (int | None, 30, one_of(None, 0, 30)),
    (int | msgspec.UnsetType, msgspec.UNSET, st.just(0)),
    (Literal["a", "b"], "a", one_of("a", "b")),
    (Color, Color.RED, one_of("red", "blue")),
    (datetime | None, None, one_of("2030-01-01T00:00:00Z", "2030-01-01T02:00:00.123456789+02:00")),
    (timedelta, timedelta(), one_of("0s", "90s", "1h30m0s", "PT90S", "-1.5ms")),
    (date | None, None, st.just("2030-01-31")),
    (Decimal, Decimal(0), one_of("0", "1.50", 1.5)),
    (uuid.UUID | None, None, st.just("C9EEBB2C-F2D4-4F3A-9C0A-6A0F3A1B2C3D")),
    (frozenset[str], frozenset(), one_of([], ["b", "a"])),
    (tuple[int, str] | None, None, st.just([0, ""])),
    (Pair | None, None, st.just([0, ""])),
    (Point | None, None, RECORD),
    (Plain | None, None, RECORD),
    (Keys | None, None, RECORD),
    (dict[int, int], {}, one_of({}, {"1": 0})),
    (dict[str, Any], {}, st.dictionaries(TEXT, FREE, max_size=2)),
    (Any, None, FREE),
    (official.V1Toleration | None, None, one_of({}, {"key": "", "tolerationSeconds": 0, "newer": 1})),
]
_NUMBERS = itertools.count()


def with_values(default):
    return msgspec.field(default_factory=default) if isinstance(default, type) else default


@st.composite
def models(draw, inner):
    fields = draw(st.lists(inner, min_size=1, max_size=4))
    names = [f"field_{letter}" for letter in "abcd"[: len(fields)]]
    options = draw(one_of({}, {"frozen": True}, {"omit_defaults": True}, {"kw_only": False}, {"tag": "t"}))
    body = {name: with_values(default) for name, (_, default, _) in zip(names, fields, strict=True)}
    body["__annotations__"] = {name: kind for name, (kind, _, _) in zip(names, fields, strict=True)}
    name = f"Made{next(_NUMBERS)}"
    # In this module, so that a pickle finds it.
    kind = globals()[name] = type(Model)(name, (Model,), {**body, "__module__": __name__}, **options)
    optional = {
        wire: values for wire, (_, _, values) in zip(kind.__struct_encode_fields__, fields, strict=True)
    }
    tag = {"type": st.just("t")} if "tag" in options else {}
    return kind, kind, st.fixed_dictionaries(tag, optional={**optional, "undeclared": FREE})


def around(inner):
    lists = inner.map(lambda each: (list[each[0]], [], st.lists(each[2], max_size=2)))
    maps = inner.map(lambda each: (dict[str, each[0]], {}, st.dictionaries(TEXT, each[2], max_size=2)))
    return models(inner) | lists | maps


TYPES = models(st.recursive(one_of(*(each for each in LEAVES)), around, max_leaves=6))
COPIES = {
    "none": lambda model: model,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "replace": lambda model: model.__replace__(),
}


def exactly(value):
    """To Python, 1 equals both True and 1.0."""
    return msgspec.json.encode(value, order="sorted")


@settings(max_examples=300)
@given(TYPES, st.data())
def test_what_is_read_is_written_back_through_any_copy(made, data):
    kind, _, documents = made
    document = data.draw(documents)
    model = from_json(kind, document)
    for name, clone in COPIES.items():
        assert exactly(to_json(clone(model))) == exactly(document), name
    # The same, as a part of the other two kinds of type.
    pod = official.V1PodSpec(containers=[], tolerations=[])
    pod.tolerations.append(model)
    assert exactly(to_json(Unstructured.of("v1", "Pod")(spec=pod))["spec"]["tolerations"]) == exactly(
        [document]
    )


@given(TYPES, st.data())
def test_what_is_set_is_sent_through_any_copy_and_nothing_else_is(made, data):
    kind, _, documents = made
    document = data.draw(documents)
    read = from_json(kind, document)
    names = dict(zip(kind.__struct_encode_fields__, kind.__struct_fields__, strict=True))
    chosen = {wire for wire in names if document.get(wire) is not None}
    try:
        sent = to_json(built := kind(**{names[wire]: getattr(read, names[wire]) for wire in chosen}))
    except ValueError as error:
        assert "derive Plain from volumectl.Model" in str(error)
        return
    assert sent.keys() - {"type"} == chosen
    assert [to_json(clone(built)) for clone in COPIES.values()] == [sent] * len(COPIES)


@pytest.mark.parametrize("clone", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize("kind", [official.V1Secret, Unstructured.of("v1", "Secret")])
def test_the_other_types_keep_what_a_newer_server_sent(kind, clone):
    document = {"metadata": {"name": "a", "newer": [None]}, "immutable": False, "newer": {}}
    if clone is not COPIES["replace"]:
        assert to_json(clone(from_json(kind, document))) == document
    else:
        assert to_json(from_json(kind, document)) == document


class Anything(CustomResource, api_version="test.volumectl.io/v1"):
    spec: dict[str, Any] = {}


async def test_a_sample_survives_the_real_server_by_create_apply_and_update(
    control_plane, kube_client, kube_namespace
):
    manager, sample = Manager("anything"), []
    manager.informer(Anything)
    await install_operator(control_plane, manager)

    @settings(max_examples=40)
    @given(TYPES, st.data())
    def collect(made, data):
        sample.append((made[0], data.draw(made[2])))

    collect()
    for number, (spec, document) in enumerate(sample):
        body = {"__annotations__": {"spec": spec}}
        view = type(Object)("Anything", (Object,), body, api_version="test.volumectl.io/v1")
        metadata = ObjectMeta(namespace=kube_namespace, name=f"source{number}")
        await kube_client.create(Anything(metadata=metadata, spec=document))
        read = await kube_client.get(view, Key(kube_namespace, metadata.name))
        stored = (await kube_client.get(Anything, read.key)).spec
        for write in (kube_client.create, kube_client.apply):
            metadata = ObjectMeta(namespace=kube_namespace, name=f"{write.__name__}{number}")
            written = await write(view(metadata=metadata, spec=read.spec))
            assert (await kube_client.get(Anything, written.key)).spec == stored == document
        await kube_client.update(read, lambda draft: draft.metadata.labels.update(a="b"))
        assert (await kube_client.get(Anything, read.key)).spec == document
