"""An upgrade: today's CRDs and controllers meet the objects that the release stored (see record.py).

The API would give each a new UID, and names and records are derived from UIDs. So the objects go straight
into etcd, with their UIDs, generations and managedFields. No kube-controller-manager runs to change them.
"""

import base64
import json
import re
import shlex
from collections import Counter
from functools import partial
from pathlib import Path

import aiohttp
import msgspec
import pytest
import pytest_asyncio
import yaml

from tests.support.managers import metric, settled
from tests.support.objects import create
from volumectl import Client, Key, to_json
from volumectl.cli._manager import build_manager
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskClaim
from volumectl.controllers.meta_manager.types import MetadataPolicy
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime
from volumectl.controllers.smb.types import SMB, SMBClass
from volumectl.testing import ControlPlane, eventually, install_operator
from volumectl.testing._servers import ETCD_SOCKET

pytestmark = pytest.mark.asyncio(loop_scope="module")

KINDS = [LocalDisk, LocalDiskClaim, MetadataPolicy, PersistentVolumeClaimRuntime, SMB, SMBClass]
CONTROLLERS = {
    "local-disk": "LocalDisk",
    "local-disk.claims": "LocalDiskClaim",
    "meta-manager": "PersistentVolumeClaim",
    "meta-manager.policy": "MetadataPolicy",
    "node-collector": "PersistentVolumeClaim",
    "pvc-populator": "PersistentVolumeClaim",
    "smb": "SMB",
}
# The only writes that an upgrade may bring: fields of a status that the release did not have.
NEW_IN_STATUS = {"LocalDisk": ["tenancy"]}
IMAGE = "--smb-image=example.com/smb:1"
# The folders of etcd that are not named after their resource.
FOLDERS = {"nodes": "minions", "services": "services/specs"}


@pytest.fixture(scope="module")
def stored():
    text = (Path(__file__).with_name("release") / "objects.yaml").read_text(encoding="utf-8")
    objects = list(yaml.load_all(text, yaml.CSafeLoader))
    for each in objects:
        del each["metadata"]["resourceVersion"]
    return objects


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def plane(control_plane, tmp_path_factory):
    etcd = tmp_path_factory.mktemp("gateway") / "etcd"
    real = shlex.quote(str(control_plane.binary("etcd")))
    etcd.write_text(f'#!/bin/sh\nexec {real} "$@" --enable-grpc-gateway=true\n')
    etcd.chmod(0o755)
    async with ControlPlane(controller_manager=False, etcd=etcd) as plane:
        yield plane


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def kubeconfig(plane):
    return await install_operator(plane, build_manager(IMAGE))


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def client(plane, kubeconfig, stored):
    """The administrator of a cluster that holds the objects."""
    socket = aiohttp.UnixConnector(str(plane.kubeconfig.with_name(ETCD_SOCKET)))
    async with Client(kubeconfig=plane.kubeconfig) as client, aiohttp.ClientSession(connector=socket) as etcd:
        for each in stored:
            entry = {"key": etcd_key(each), "value": json.dumps(each)}
            body = {name: base64.b64encode(text.encode()).decode() for name, text in entry.items()}
            async with etcd.post("http://localhost/v3/kv/put", json=body) as answer:
                assert answer.ok, await answer.text()
        yield client


def key_of(fields):
    return Key(fields["metadata"].get("namespace", ""), fields["metadata"]["name"])


def etcd_key(fields):
    plural = re.sub("y$", "ie", fields["kind"].lower()).replace("class", "classe") + "s"
    group = "volumectl.io/" if fields["apiVersion"].startswith("volumectl.io/") else ""
    return f"/registry/{group}{FOLDERS.get(plural, plural)}/{key_of(fields)}"


def lost(then, now, path=""):
    """The paths of what `now` lacks or has otherwise. It may have gained fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [each for name in then for each in lost(then[name], now.get(name), f"{path}.{name}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [each for pair in zip(then, now, strict=True) for each in lost(*pair, f"{path}[]")]
    return [] if then == now else [f"{path}: {then!r} became {now!r}"]


def every_field(value):
    """Like `to_json`, but with the fields that are at their default."""
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.fields(value)
        return {each.encode_name: every_field(getattr(value, each.name)) for each in fields}
    return [every_field(each) for each in value] if isinstance(value, list) else to_json(value)


def of_kind(stored, kind):
    found = [each for each in stored if each["kind"] == kind.__name__]
    assert found
    return found


def content(fields):
    return {part: fields[part] for part in ("spec", "status") if part in fields}


async def everything(client, stored):
    kinds = [await client.discover(*names) for names in {(it["apiVersion"], it["kind"]) for it in stored}]
    return {each["metadata"]["uid"]: dict(each) for kind in kinds for each in await client.list(kind)}


@pytest.mark.parametrize("kind", KINDS)
async def test_each_resource_decodes_whole(client, stored, kind):
    for each in of_kind(stored, kind):
        assert lost(content(each), every_field(await client.get(kind, key_of(each)))) == []


async def test_todays_controllers_change_nothing_so_no_server_restarts(client, kubeconfig, stored):
    before = await everything(client, stored)
    assert [path for each in stored for path in lost(each, before.get(each["metadata"]["uid"]))] == []
    counts = Counter(each["kind"] for each in stored)

    def not_yet_visited():
        passes = partial(metric, manager, "controller_runtime_reconcile_total", result="success")
        return [name for name, kind in CONTROLLERS.items() if passes(controller=name) < counts[kind]]

    async with build_manager(f"--kubeconfig={kubeconfig}", IMAGE) as manager:
        await eventually(not_yet_visited, lambda names: names == [], timeout=60)
        await settled(manager, quiet=1)
    after = await everything(client, stored)

    for uid, each in after.items():
        gained = [each["status"].pop(name, None) for name in NEW_IN_STATUS.get(each["kind"], ())]
        if any(gained):
            each["metadata"] |= {
                name: before[uid]["metadata"][name] for name in ("resourceVersion", "managedFields")
            }
    assert lost(before, after) == []
    assert after == before


@pytest.mark.parametrize("kind", KINDS)
async def test_todays_crd_accepts_each_resource_whole(client, stored, kind):
    # As a new object, like a restore from backup: an update may keep a value that is no longer valid.
    for each in of_kind(stored, kind):
        metadata = {**key_of(each)._asdict(), "name": "restored"}
        head = {"apiVersion": each["apiVersion"], "kind": each["kind"], "metadata": metadata}
        restored = await create(client, head | content(each))
        await client.delete(restored)
        assert lost(content(each), dict(restored)) == []
