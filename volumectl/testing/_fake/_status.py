"""The server's refusals, and the fake's own."""

from collections.abc import Iterable
from typing import NamedTuple

from volumectl import ApiError
from volumectl.api.internal import Path, Resource, dotted


class Problem(NamedTuple):
    path: Path
    message: str


def unsupported(what: str, remedy: str = "test that on a real server") -> NotImplementedError:
    return NotImplementedError(f"the fake cluster cannot {what}: {remedy}")


def bad_request(message: str) -> ApiError:
    return ApiError(message, code=400, reason="BadRequest")


def about(resource: Resource, name: str, code: int, reason: str, message: str) -> ApiError:
    details = {"name": name, "group": resource.group, "kind": resource.plural}
    return ApiError(f'{resource} "{name}" {message}', code=code, reason=reason, details=details)


def not_found(resource: Resource, name: str) -> ApiError:
    return about(resource, name, 404, "NotFound", "not found")


def conflict(resource: Resource, name: str, why: str) -> ApiError:
    return about(resource, name, 409, "Conflict", f"cannot be written: {why}")


def invalid(resource: Resource, name: str, problems: Iterable[Problem]) -> ApiError:
    causes = [{"field": dotted(each.path), "message": each.message} for each in problems]
    listed = ", ".join(f"{each['field']}: {each['message']}" for each in causes)
    details = {"name": name, "group": resource.group, "kind": resource.kind, "causes": causes}
    return ApiError(
        f'{resource.kind} "{name}" is invalid: {listed}', code=422, reason="Invalid", details=details
    )
