"""A custom resource with each way in which a field can merge, and no rule, so that the fake can judge it."""

from typing import Annotated, Any, Literal

from kubernetes.client import V1Container, V1LabelSelector
from msgspec import Meta, field

from volumectl import Condition, CustomResource, ListKeys, Model


class Gear(Model):
    name: str
    teeth: int = 8
    note: str | None = None


class Motor(Model):
    power: int | None = None
    fuel: Literal["oil", "gas"] | None = None


class GizmoSpec(Model):
    count: Annotated[int, Meta(ge=0)] = 1
    motor: Motor | None = None
    gears: Annotated[list[Gear], ListKeys("name"), Meta(max_length=4)] = []
    tags: Annotated[list[str], ListKeys()] = []
    steps: list[str] = []
    settings: dict[str, str] = {}
    extra: dict[str, Any] = {}
    selector: V1LabelSelector | None = None
    container: V1Container | None = None


class GizmoStatus(Model):
    made: int | None = None
    notes: dict[str, str] = {}
    conditions: list[Condition] = []


class Gizmo(CustomResource, api_version="test.volumectl.io/v1"):
    spec: GizmoSpec = field(default_factory=GizmoSpec)
    status: GizmoStatus = field(default_factory=GizmoStatus)
