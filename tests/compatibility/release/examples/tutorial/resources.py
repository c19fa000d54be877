from typing import Annotated

from msgspec import Meta, field

from volumectl import Column, Condition, CustomResource, Model, Rule


class WebsiteSpec(Model):
    host: Annotated[str, Meta(pattern="^[a-z0-9.-]+$", max_length=253)]
    """The name that visitors use."""
    config_map: Annotated[str, Meta(min_length=1)]
    """The ConfigMap that holds the pages."""
    replicas: Annotated[int, Meta(ge=0, le=9)] = 1
    """How many servers to run."""


class WebsiteStatus(Model):
    conditions: list[Condition] = []


class Website(
    CustomResource,
    api_version="example.com/v1",
    columns=[
        Column("Host", ".spec.host"),
        Column("State", ".status.conditions[?(@.type=='Configured')].reason"),
    ],
    rules=[Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,62}$')", "the name must suit a Service")],
):
    """Static pages, served by nginx and checked by an uptime service."""

    spec: WebsiteSpec
    status: WebsiteStatus = field(default_factory=WebsiteStatus)
