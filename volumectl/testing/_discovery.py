"""Whether kubectl would find the kinds of some CRDs yet."""

from typing import Any

# What kubectl asks /apis for. Kubernetes 1.29 has only the beta.
AGGREGATED = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)


def has_caught_up(groups: list[dict[str, Any]], crds: list[dict[str, Any]]) -> bool:
    """`groups` are the items of /apis, read as `AGGREGATED`."""
    return _promised(crds) <= _discovered(groups)


def _promised(crds: list[dict[str, Any]]) -> set[tuple[str, str, str]]:
    """The group, version and plural of what these CRDs serve, or are about to."""
    return {
        (crd["spec"]["group"], version["name"], crd["spec"]["names"]["plural"])
        for crd in crds
        if not crd["metadata"].get("deletionTimestamp")
        and not any(
            (each["type"], each["status"]) == ("NamesAccepted", "False")
            for each in crd.get("status", {}).get("conditions") or ()
        )
        for version in crd["spec"]["versions"]
        if version["served"]
    }


def _discovered(groups: list[dict[str, Any]]) -> set[tuple[str, str, str]]:
    return {
        (group["metadata"]["name"], version["version"], resource["resource"])
        for group in groups
        for version in group.get("versions", ())
        for resource in version.get("resources", ())
    }
