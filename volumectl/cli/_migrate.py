"""`volumectl migrate`: store every object of a CRD in its storage version.

The server converts an object only when it is written, and refuses to drop a version that something may still
be stored in. So this writes each object without changing it, and only then tells the server so.
"""

import argparse
import asyncio
import base64
import hashlib
import json
from collections.abc import Sequence
from typing import Any

import tenacity

from volumectl import ApiError, Client, Error, Key, NotFound, Unstructured, retry_on_conflict
from volumectl._util.retry import retry
from volumectl._util.text import one_line
from volumectl.runtime.internal import Parser

Definition = Unstructured.of("apiextensions.k8s.io/v1", "CustomResourceDefinition")

_MOST_NAMED = 3


def main(argv: Sequence[str]) -> None:
    parser = Parser(
        prog="volumectl migrate", description="Store every object of a CRD in its storage version."
    )
    add = parser.add_argument
    add("crd", metavar="CRD", help="its name, such as sites.example.com")
    add("--kubeconfig", metavar="FILE", help="default: KUBECONFIG, ~/.kube/config, or the pod's account")
    add("--context", metavar="NAME", help="the kubeconfig context to use")
    try:
        print(asyncio.run(_run(parser.parse_args(argv))))
    except (Error, ValueError) as error:
        parser.fail(error)


async def _run(flags: argparse.Namespace) -> str:
    async with Client(
        kubeconfig=flags.kubeconfig, context=flags.context, field_manager="volumectl-migrate"
    ) as client:
        crd = await client.get(Definition, Key("", flags.crd))
        spec = crd["spec"]
        [storage] = [each for each in spec["versions"] if each["storage"]]
        if not storage["served"]:
            raise Error(f"the storage version {storage['name']} is not served")
        await retry(
            lambda: _require_storage(client, spec, storage["name"]),
            lambda error: isinstance(error, _NotYet | NotFound),
            wait=tenacity.wait_fixed(0.5),
            stop=tenacity.stop_after_delay(30),
        )
        count = await _rewrite_all(client, spec, storage["name"])
        now = await client.get(Definition, Key.of(crd))
        if [now["metadata"][name] for name in ("uid", "generation")] != [
            crd["metadata"][name] for name in ("uid", "generation")
        ]:
            raise Error("the CRD changed meanwhile: run this again")
        await client.patch_status(now, {"storedVersions": [storage["name"]]}, if_unchanged=True)
    others = ", ".join(each["name"] for each in spec["versions"] if each["served"] and not each["storage"])
    done = f"{count} {spec['names']['plural']} are stored as {storage['name']}"
    # Its clients' records stay, and would fail every apply once it is gone.
    return f"{done}. Before you remove {others}, set served=False and run this again" if others else done


class _NotYet(Error):
    pass


async def _require_storage(client: Client, spec: dict[str, Any], version: str) -> None:
    """A moment after the CRD has changed, the server still writes the former version."""
    api_version = f"{spec['group']}/{version}"
    digest = hashlib.sha256(f"{api_version}/{spec['names']['kind']}".encode()).digest()
    resources = json.loads(await client.request("GET", f"/apis/{api_version}"))["resources"]
    if not any(each.get("storageVersionHash") == base64.b64encode(digest[:8]).decode() for each in resources):
        raise _NotYet(f"the server does not store {version} yet")


async def _rewrite_all(client: Client, spec: dict[str, Any], version: str) -> int:
    names = spec["names"]
    kind = Unstructured.of(
        f"{spec['group']}/{version}",
        names["kind"],
        plural=names["plural"],
        namespaced=spec["scope"] == "Namespaced",
    )
    served = {f"{spec['group']}/{each['name']}" for each in spec["versions"] if each["served"]}
    # A list's pages expire after some minutes, so the names come first and the slow writes after.
    keys, refused = [Key.of(each) async for each in client.iterate(kind)], []
    for key in keys:
        try:
            await _rewrite(client, kind, key, served)
        except NotFound as error:
            if error.details.get("name") != key.name:
                raise
        except ApiError as error:
            refused.append(one_line(f"{key}: {error}"))
    if refused:
        causes = "; ".join(refused[:_MOST_NAMED])
        raise Error(f"{len(refused)} of {len(keys)} were not written, so the old versions stay: {causes}")
    return len(keys)


async def _rewrite(client: Client, kind: type[Unstructured], key: Key, served: set[str]) -> None:
    async def attempt() -> None:
        obj = await client.get(kind, key)
        # Once a version is gone, a record of who set fields through it would fail every apply.
        record = obj["metadata"].get("managedFields") or []
        kept = [each for each in record if each.get("apiVersion") in served]
        steps = (
            []
            if kept == record
            else [{"op": "add", "path": "/metadata/managedFields", "value": kept or [{}]}]
        )
        await client.patch(obj, steps, if_unchanged=True)

    await retry_on_conflict(attempt)
