"""Storage with something wrong for each alert. It stands in for kubelet and the disk agent."""

import contextlib
from datetime import UTC, datetime

from tests.support.objects import bound_claim, create, pod, volume
from volumectl import Key, NotFound
from volumectl.api.views import PersistentVolume, Pod
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.testing import eventually

GiB = 2**30
_OURS = "volumectl.io/v1alpha1"


class Trouble:
    def __init__(self, client):
        self._client, self._made = client, []

    @classmethod
    async def make(cls, client):
        self = cls(client)
        await create(client, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
        self.node = await self._add("v1", "Node", "w1")
        self.storage_class = await self._add(
            "storage.k8s.io/v1",
            "StorageClass",
            "fast",
            provisioner="example.com/none",
            allowVolumeExpansion=True,
        )
        await self._add_claims()
        await self._add_disks()
        shares = [{"name": "files", "claimName": "files"}]
        await self._add(_OURS, "SMB", "files", "shop", spec={"usersSecret": "users", "shares": shares})
        return self

    async def sample(self, used):
        usage = {"usedBytes": used, "availableBytes": GiB - used, "capacityBytes": GiB}
        usage |= {
            "inodesUsed": 10,
            "inodesFree": 9000,
            "observedAt": datetime.now(UTC).replace(microsecond=0),
        }
        await self._client.patch_status(
            await self._client.get(Runtime, Key("shop", "data")), {"usage": usage}
        )

    async def start_share(self):
        [server] = await eventually(
            lambda: self._client.list(Pod, namespace="shop", labels="pod-template-hash")
        )
        await self._client.patch_status(server, {"conditions": [{"type": "Ready", "status": "True"}]})

    async def remove(self):
        for each in [*self._made, *await self._client.list(PersistentVolume)]:
            if not Key.of(each).name.startswith("default-"):
                with contextlib.suppress(NotFound):
                    await self._client.delete(each)

    async def _add_claims(self):
        client, claims = self._client, {}
        for name in ("data", "stuck", "scaled-down", "deleted", "files"):
            claims[name] = await bound_claim(client, "shop", name, storage_class="fast")
        self._made += claims.values()
        await client.patch(
            claims["data"], {"metadata": {"annotations": {"volumectl.io/autoresize-limit": "1Ti"}}}
        )
        for name in ("stuck", "scaled-down"):
            await client.patch(claims[name], {"spec": {"resources": {"requests": {"storage": "2Gi"}}}})
        waiting = {"conditions": [{"type": "FileSystemResizePending", "status": "True"}]}
        await client.patch_status(claims["scaled-down"], waiting)
        await client.delete(claims["deleted"])
        await create(client, volume("unbound"))
        self._made.append(await eventually(lambda: create(client, pod("shop", "db", "data"))))

    async def _add_disks(self):
        user = {
            "namespace": "lab",
            "name": "results",
            "volumeName": "gone",
            "releasedAt": "2020-01-01T00:00:00Z",
        }
        pooled = {"claimState": "Claimed", "holder": {"name": "pool/fast", "uid": "a"}}
        states = {
            "pulled": {**pooled, "state": "Inactive"},
            "dying": {"health": "Failed"},
            "left": {"claimState": "Released", "holder": {"name": "old", "uid": "b"}, "lastUser": user},
        }
        await self._add(_OURS, "LocalDiskPool", "fast", spec={"storageClassName": "fast"})
        for name, state in states.items():
            status = {"state": "Active", "devicePath": f"/dev/{name}", "capacityBytes": GiB, **state}
            await self._add(_OURS, "LocalDisk", name, spec={"nodeName": "w1"}, status=status)

    async def _add(self, api_version, kind, name, namespace=None, **fields):
        metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
        body = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
        self._made.append(await create(self._client, body))
        return self._made[-1]
