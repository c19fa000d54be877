"""One namespace's claims, with the classes, disks and samples that go with them."""

import asyncio
from datetime import UTC, datetime, timedelta

from tests.support.objects import bound_claim, create, events_of, get_or_none
from volumectl import Key, Manager, ObjectMeta, Unstructured, parse_quantity
from volumectl.api.views import PersistentVolume, PersistentVolumeClaim
from volumectl.controllers import pvc_populator
from volumectl.controllers.node_collector.types import PersistentVolumeClaimRuntime as Runtime
from volumectl.testing import eventually

GiB = 2**30
NFS = {"nfs": {"server": "filer.example.com", "path": "/export"}}
CSI = {"csi": {"driver": "disk.example.com", "volumeHandle": "1"}}
WholeClaim = Unstructured.of("v1", "PersistentVolumeClaim")


def conditions(claim):
    return {each.type: each.message for each in claim.status.conditions}


def step(claim):
    return claim.status.allocated_resource_statuses.get("storage")


class Scene:
    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace
        self.node = f"{namespace}-node"
        self._made = []

    def manager(self, **options):
        manager = Manager("volumectl", namespaces=[self.namespace])
        pvc_populator.setup(manager, **options)
        return manager

    async def make(self, api_version, kind, name, metadata=(), **fields):
        """A cluster-scoped object that goes when the test ends."""
        metadata = {"name": name, **dict(metadata)}
        made = await create(
            self.client, {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}
        )
        self._made.append(made)
        return made

    async def clear(self):
        for made in self._made:
            await self.client.delete(made)

    async def storage_class(self, name, resize="true", expandable=True):
        return await self.make(
            "storage.k8s.io/v1",
            "StorageClass",
            f"{self.namespace}-{name}",
            {"annotations": {"volumectl.io/resize": resize}},
            provisioner="kubernetes.io/no-provisioner",
            allowVolumeExpansion=expandable,
        )

    async def disk(self, name, size, node=None, **status):
        status = {"state": "Active", "devicePath": f"/dev/{name}", "capacityBytes": size, **status}
        spec = {"nodeName": node or self.node}
        return await self.make(
            "volumectl.io/v1alpha1", "LocalDisk", f"{self.namespace}-{name}", spec=spec, status=status
        )

    def local(self, path, hostname=None):
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [hostname or self.node]}
        return {
            "local": {"path": path},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }

    async def claim(self, name, size="1Gi", storage_class="ours", **source):
        """A bound claim, on a hostPath volume unless `source` says otherwise."""
        claim = await bound_claim(
            self.client, self.namespace, name, size, f"{self.namespace}-{storage_class}", **source
        )
        self._made.append(await self.volume(name))
        return claim

    async def get(self, name):
        return await self.client.get(PersistentVolumeClaim, Key(self.namespace, name))

    async def volume(self, name):
        return await self.client.get(PersistentVolume, Key("", f"{self.namespace}-{name}"))

    async def volume_size(self, name):
        return (await self.volume(name)).spec.capacity["storage"]

    async def requested(self, name):
        return (await self.get(name)).spec.resources.requests["storage"]

    async def until(self, name, check):
        return await eventually(lambda: self.get(name), check)

    async def has(self, name, size):
        return await self.until(name, lambda it: it.status.capacity["storage"] == size)

    async def reaches(self, name, wanted):
        return await self.until(name, lambda it: step(it) == wanted)

    async def asks_for(self, name, size):
        return await self.until(name, lambda it: it.spec.resources.requests["storage"] == size)

    async def request(self, name, size):
        return await self.client.patch(
            await self.get(name), {"spec": {"resources": {"requests": {"storage": size}}}}
        )

    async def annotate(self, obj, annotations):
        return await self.client.patch(obj, {"metadata": {"annotations": annotations}})

    async def finish_resize(self, name, size):
        """What kubelet or a CSI resizer writes last."""
        done = {"capacity": {"storage": size}, "conditions": None, "allocatedResourceStatuses": None}
        return await self.client.patch_status(await self.get(name), done)

    async def sample(self, name, percent, at=None, **figures):
        """Write usage as the node collector does. Returns its time, which is by default later than now."""
        if at is None:
            # Both a sample's time and that of a write are whole seconds.
            at = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
            await asyncio.sleep((at - datetime.now(UTC)).total_seconds())
        claim = await self.get(name)
        runtime = await get_or_none(self.client, Runtime, claim.key) or await self.client.create(
            Runtime(metadata=ObjectMeta(namespace=self.namespace, name=name)), owner=claim
        )
        # The filesystem grows with the claim, as a real one does.
        size = int(parse_quantity(claim.status.capacity["storage"]))
        used, free = size // 100 * percent, size // 100 * (100 - percent)
        usage = {"usedBytes": used, "availableBytes": free, "observedAt": at, **figures}
        await self.client.patch_status(runtime, {"usage": usage})
        return at

    async def events(self, name, reason=None):
        """The populator's own: kube-controller-manager records ExternalExpanding too."""
        found = await events_of(self.client, await self.get(name), reason)
        return [each for each in found if each["source"]["component"].endswith("/pvc-populator")]

    async def event(self, name, reason):
        [only] = await eventually(lambda: self.events(name, reason))
        return only
