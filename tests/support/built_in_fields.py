"""Writes the table of built-in kinds' fields: `python -m tests.support.built_in_fields`."""

import re
from pathlib import Path

from kubernetes import client as official

from volumectl.api._resource import describe_official

TABLE = Path(__file__).parents[2] / "volumectl" / "api" / "built_in_fields.txt"


def holds(annotation):
    """`List[V1Volume]` gives `V1Volume`, and `Dict[str, str]` gives `*`."""
    inner = re.findall(r"\w+", annotation)[-1]
    return "*" * annotation.count("Dict[") + (inner if inner in official.__all__ else "")


def table():
    kinds = {name: resource for name in official.__all__ if (resource := describe_official(name))}
    rows = {f"{each.api_version}/{each.kind}": name for name, each in kinds.items()}
    waiting = list(kinds)
    while waiting:
        model = getattr(official, name := waiting.pop())
        fields = {model.attribute_map[field]: holds(text) for field, text in model.openapi_types.items()}
        rows[name] = " ".join(f"{field}={inner}".rstrip("=") for field, inner in fields.items())
        waiting += {inner.lstrip("*") for inner in fields.values()} - {"", *rows}
    return "".join(f"{name} {row}\n" for name, row in sorted(rows.items()))


if __name__ == "__main__":
    TABLE.write_text(table())
