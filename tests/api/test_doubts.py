"""What cannot be known is an error that names the field, and what JSON lacks takes Go's form."""

import dataclasses
import logging
import time
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes import client as official

from tests.support import built_in_fields
from tests.support.widgets import Widget, WidgetSpec
from volumectl import (
    Column,
    CustomResource,
    ListKeys,
    Manager,
    Model,
    Object,
    ObjectMeta,
    format_quantity,
    from_json,
    parse_quantity,
    to_json,
)
from volumectl.api import _known_fields, views


@pytest.mark.parametrize(
    "made",
    [
        msgspec.structs.replace(WidgetSpec(limit=3), count=1),
        msgspec.convert({"count": 1}, WidgetSpec),
        msgspec.json.decode(b'{"count": 1}', type=WidgetSpec),
    ],
)
def test_a_default_in_a_model_that_msgspec_made_is_a_doubt(made):
    with pytest.raises(ValueError, match=r"spec\.count equals its default.*copy\.copy"):
        to_json({"spec": made})


def test_such_a_model_is_sent_where_there_is_no_doubt():
    assert to_json(msgspec.structs.replace(ObjectMeta(name="a"), namespace="b")) == {
        "name": "a",
        "namespace": "b",
    }


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ({"a": {1: "x", "1": "y"}}, "a has two keys"),
        ({"a": [2**63]}, r"a\[0\] needs more than 64 bits"),
        ({"a": {(1, 2): 0}}, "a key in JSON is text"),
        ({"a": timedelta(days=200_000)}, "292 years"),
        ({"a": object()}, "a is a object"),
        (official.V1Secret(data={"k": b"not base64!"}), r"data\.k has raw bytes"),
    ],
)
def test_what_json_cannot_hold_is_named(value, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        to_json(value)


def test_a_time_with_no_zone_is_sent_only_where_local_time_is_utc(monkeypatch):
    try:
        monkeypatch.setenv("TZ", "UTC0")
        time.tzset()
        assert to_json(datetime(2030, 1, 1)) == "2030-01-01T00:00:00Z"
        monkeypatch.setenv("TZ", "EET-2")
        time.tzset()
        with pytest.raises(ValueError, match="at has a time with no zone"):
            to_json({"at": datetime(2030, 1, 1)})
    finally:
        monkeypatch.undo()
        time.tzset()


def test_bytes_that_a_view_read_are_not_taken_for_base64():
    class Secret(Model):
        data: dict[str, bytes] = {}

    read = from_json(Secret, to_json(Secret(data={"k": b"5f4dcc3b5aa765d6"})))
    with pytest.raises(ValueError, match=r"data\.k has raw bytes"):
        to_json(official.V1Secret(data=read.data))


def test_a_changed_dataclass_never_loses_a_field():
    @dataclasses.dataclass
    class Point:
        x: int = 0

    class Shape(Model):
        at: Point

    whole, partial = from_json(Shape, {"at": {"x": 1}}), from_json(Shape, {"at": {"x": 1, "y": 1}})
    whole.at.x = partial.at.x = 2
    assert to_json(whole) == {"at": {"x": 2}}
    with pytest.raises(ValueError, match=r"at was changed.*declare it as a Model"):
        to_json(partial)


def test_a_null_in_a_typed_field_leaves_those_in_free_form_fields():
    class Values(Model):
        values: dict[str, Any] = {}
        needs: list[str] = []

    assert from_json(Values, {"values": {"a": {"b": None}}, "needs": None}) == Values(
        values={"a": {"b": None}}
    )
    revision = from_json(official.V1ControllerRevision, {"data": {"a": None}, "revision": None})
    assert revision.data == {"a": None}


class Timed(Model):
    span: timedelta


@given(st.timedeltas(timedelta(days=-100_000), timedelta(days=100_000)))
def test_a_duration_reads_back(span):
    assert from_json(Timed, to_json(Timed(span=span))).span == span


def test_durations_and_fractions_take_gos_form():
    assert [to_json(timedelta(seconds=each)) for each in (0, 90, 3600, -0.5)] == [
        "0s",
        "1m30s",
        "1h0m0s",
        "-0.5s",
    ]
    assert [format_quantity(each) for each in (1.5, 2.0, Decimal("1e-7"), -0.25)] == [
        "1500m",
        "2",
        "100n",
        "-250m",
    ]


@given(st.decimals(-(10**12), 10**12, places=9))
def test_a_formatted_fraction_parses_back(number):
    assert parse_quantity(format_quantity(number)) == number


@pytest.mark.parametrize("value", [0.1 + 0.2, float("nan"), float("inf"), "1Gi", True, None])
def test_what_no_quantity_holds_is_refused(value):
    with pytest.raises(ValueError, match="not a number that a quantity can hold"):
        format_quantity(value)


def test_a_name_that_differs_from_the_field_in_case_is_refused():
    class Spec(Model):
        cluster_ip: str = ""

    class Service(Object, api_version="v1"):
        spec: Spec

    with pytest.raises(TypeError, match=r'Spec\.cluster_ip .* add field\(name="clusterIP"\)'):
        Manager("test").informer(Service)


def test_any_other_unknown_name_is_logged_as_it_may_be_a_newer_servers(caplog):
    class Port(Model):
        prot: int = 0

    class Container(Model):
        ports: list[Port] = []

    class Spec(Model):
        containers: list[Container] = []
        cuont: int = 0

    class Pod(Object, api_version="v1"):
        spec: Spec

    class Narrow(Widget):
        spec: Spec

    with caplog.at_level(logging.WARNING):
        for kind in (Pod, Narrow):
            from_json(kind, {"spec": {}})
    assert (
        "Port.prot stands for 'prot', which is no known field of its kind (is it 'protocol'?)"
        in caplog.messages
    )
    assert (
        "Spec.cuont stands for 'cuont', which is no known field of its kind (is it 'count'?)"
        in caplog.messages
    )


def test_the_shipped_views_name_only_real_fields(monkeypatch, caplog):
    for name in views.__all__:
        monkeypatch.setattr(getattr(views, name), "__module__", __name__)
    for kind in (views.Pod, views.PersistentVolume, views.PersistentVolumeClaim, views.StorageClass):
        _known_fields.check_view(kind)
    # One class serves both mounts and devices.
    assert [each.split()[0] for each in caplog.messages] == ["VolumeMount.read_only"]


def test_the_table_of_built_in_fields_is_that_of_the_official_models():
    assert built_in_fields.TABLE.read_text() == built_in_fields.table()


@pytest.mark.parametrize(
    "annotation",
    [
        Annotated[list[str], ListKeys(), ListKeys("name")],
        Annotated[list[str], ListKeys("a"), ListKeys("b")],
        Annotated[Annotated[int, msgspec.Meta(ge=0)], msgspec.Meta(ge=1)],
        Annotated[int, msgspec.Meta(le=1, extra_json_schema={"maximum": 2})],
    ],
)
def test_two_declarations_of_one_limit_are_an_error(annotation):
    class Twice(CustomResource, api_version="example.com/v1"):
        spec: annotation

    with pytest.raises(TypeError, match=r"Twice\.spec: .* is declared twice"):
        Twice.crd()


def test_two_definitions_of_a_kind_or_a_column_are_an_error():
    class Rival(CustomResource, api_version="test.volumectl.io/v1", kind="Widget"):
        spec: int

    manager = Manager("test")
    manager.informer(Widget), manager.informer(Rival)
    with pytest.raises(TypeError, match="two classes define widgets"):
        manager.crds()
    with pytest.raises(TypeError, match="two columns"):
        type(Widget)("Two", (CustomResource,), {}, api_version="a.b/v1", columns=[Column("A", ".a")] * 2)
    with pytest.raises(TypeError, match="needs api_version="):
        type(Widget)("Lost", (Widget,), {}, columns=[Column("A", ".a")])


T = TypeVar("T")


class Box(Model, Generic[T]):
    items: list[T]


class Claim(Object, api_version="v1", kind="PersistentVolumeClaim"):
    pass


class Named(Model):
    name: str


class Templates(Model):
    box: Box[Named] | None = None
    claims: list[Claim] = []


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        (Templates, {"box": {"items": [{"name": "a", "undeclared": 1}]}}),
        (Templates, {"claims": [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": {}}]}),
        (list[Named], [{"name": "a", "undeclared": 1}]),
    ],
)
def test_generic_models_embedded_objects_and_bare_lists_are_written_back_whole(kind, content):
    assert to_json(from_json(kind, content)) == content
