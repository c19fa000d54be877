"""Reads objects through one `kubectl proxy`, as a kubectl for each poll costs 0.1 s of CPU.

It gives what `kubectl get` would. Whatever is unusual it leaves to kubectl, which has the error messages.
"""

import contextlib
import http.client
import json
import socket
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

TIMEOUT = 60
DISCOVERY = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)


class Unanswered(Exception):
    """Ask kubectl."""


def proxy_socket(state: Path) -> Path:
    return state / "api.sock"


class Reader:
    def __init__(self, state: Path) -> None:
        self._socket = proxy_socket(state)
        # By each name that kubectl takes: the path of the API version, and the resource's discovery entry.
        self._resources: dict[str, tuple[str, dict[str, Any]]] = {}

    def get(self, kind: str, name: str, namespace: str | None) -> dict[str, Any] | None:
        found = self._read(f"{self._collection(kind, namespace or 'default')}/{name}")
        if found:
            found["metadata"].pop("managedFields", None)
        return found

    def list(self, kind: str, namespace: str | None, labels: str) -> dict[str, Any]:
        found = self._read(f"{self._collection(kind, namespace)}?{urlencode({'labelSelector': labels})}")
        if not found:
            raise Unanswered
        head = {"apiVersion": found["apiVersion"], "kind": found["kind"].removesuffix("List")}
        for item in found["items"]:
            item["metadata"].pop("managedFields", None)
        return {"apiVersion": "v1", "kind": "List", "items": [head | item for item in found["items"]]}

    def _collection(self, kind: str, namespace: str | None) -> str:
        if kind not in self._resources:
            self._discover()
        if kind not in self._resources:
            raise Unanswered
        root, resource = self._resources[kind]
        scope = f"/namespaces/{namespace}" if namespace and resource["scope"] == "Namespaced" else ""
        return f"{root}{scope}/{resource['resource']}"

    def _discover(self) -> None:
        for root in ("/api", "/apis"):
            for group in (self._read(root, DISCOVERY) or {}).get("items", []):
                preferred = group["versions"][0]
                path = "/".join(filter(None, [root, group["metadata"].get("name"), preferred["version"]]))
                for each in preferred.get("resources", []):
                    for name in (each["resource"], each["singularResource"], *each.get("shortNames", [])):
                        self._resources.setdefault(name, (path, each))

    def _read(self, path: str, accept: str = "application/json") -> dict[str, Any] | None:
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            try:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.settimeout(TIMEOUT)
                connection.sock.connect(str(self._socket))
                connection.request("GET", path, headers={"Accept": accept})
                response = connection.getresponse()
                body = response.read()
            except (OSError, http.client.HTTPException):
                raise Unanswered from None
        if response.status not in (200, 404):
            raise Unanswered
        return json.loads(body) if response.status == 200 else None
