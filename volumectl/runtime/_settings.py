"""A manager's settings, and their checks."""

import hashlib
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from volumectl.client import ConfigError
from volumectl.client.internal import InProcess

_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
YEAR, _SHORTEST_LIFE = 365 * 86400, 10


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str | None) -> "Address | None":
        """`host:port`, `[v6]:port` or `:port`. None or `0` means that nothing is served."""
        if text in (None, "0"):
            return None
        match = re.fullmatch(r"(?:\[([^\]]+)\]|([-\w.]*)):([0-9]{1,5})", text or "")
        if not match or int(match[3]) > 65535:
            raise ConfigError(
                f"{text!r} is not a bind address such as 127.0.0.1:8080 or :8080, or 0 for none"
            )
        return cls(match[1] or match[2], int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    kubeconfig: str | os.PathLike[str] | InProcess | None
    context: str | None
    namespaces: Sequence[str]
    controllers: str
    workers: int
    leader_elect: bool
    share_keys: bool
    leader_election_namespace: str | None
    leader_election_id: str | None
    metrics_bind_address: str | None
    health_probe_bind_address: str | None
    object_metrics: bool
    protobuf: bool
    webhook_bind_address: str | None
    webhook_url: str | None
    webhook_namespace: str | None
    webhook_cert_dir: str | os.PathLike[str] | None
    webhook_cert_lifetime: float

    def __post_init__(self) -> None:
        if isinstance(self.namespaces, str):
            raise ConfigError("namespaces is a list of names")
        object.__setattr__(self, "namespaces", tuple(sorted(set(self.namespaces))))
        for namespace in [
            *self.namespaces,
            *filter(None, [self.leader_election_namespace, self.webhook_namespace]),
        ]:
            require_name(namespace, "namespace")
        if self.leader_election_id is not None:
            require_name(self.leader_election_id, "Lease name", dots=True)
        if self.workers < 1:
            raise ConfigError(f"the number of workers must be at least 1, not {self.workers}")
        Address.parse(self.metrics_bind_address)
        Address.parse(self.health_probe_bind_address)
        Address.parse(self.webhook_bind_address)
        if self.webhook_url and not re.fullmatch(
            r"https://(\[[\da-f:]+\]|[-a-z0-9.]+)(:\d{1,5})?/?", self.webhook_url
        ):
            raise ConfigError(
                f"{self.webhook_url!r} is not a URL for webhooks, such as https://192.0.2.1:9443"
            )
        if not _SHORTEST_LIFE <= self.webhook_cert_lifetime <= 20 * YEAR:
            raise ConfigError(f"a certificate lasts from {_SHORTEST_LIFE} s to 20 years")


def require_name(text: str, what: str, *, dots: bool = False) -> None:
    if len(text) > 253 or not re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*" if dots else _LABEL, text):
        raise ConfigError(f"{text!r} is not a valid {what}: use lowercase letters, digits and hyphens")


def select_controllers(choice: str, known: Sequence[str], opt_in: Collection[str] = ()) -> list[str]:
    """Read a list such as `a,b` or `*,-b`. A `*` leaves out the names in `opt_in`."""
    words = [word.strip() for word in choice.split(",") if word.strip()]
    for word in words:
        if word != "*" and word.removeprefix("-") not in known:
            raise ConfigError(
                f"unknown controller {word.removeprefix('-')!r}: choose from {', '.join(known)}"
            )
    chosen = [
        name
        for name in known
        if f"-{name}" not in words and (name in words or ("*" in words and name not in opt_in))
    ]
    if known and not chosen:
        raise ConfigError(f"the list of controllers {choice!r} chooses none: name one, or start it with *")
    return chosen


def instance_name(name: str, *parts: Sequence[str]) -> str:
    """`name`, with a suffix that differs for each combination of these sets, unless all are empty."""
    if not any(parts):
        return name
    text = "/".join(",".join(sorted(part)) for part in parts)
    return f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:10]}"
