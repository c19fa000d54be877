"""A node of the test's own on the plain control plane, with real loop devices."""

import contextlib
import os
import secrets
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.node.rig._loop import MiB, create_loop_device, loop_devices
from tests.support.objects import claim, create, events_of, get_or_none, volume
from volumectl import Key, Manager, NotFound
from volumectl.api.views import Node, PersistentVolume, PersistentVolumeClaim
from volumectl.controllers import local_disk
from volumectl.controllers.local_disk._agent import _reconcile
from volumectl.controllers.local_disk._names import NODE_LABEL, link_directory, node_label
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskClaim, LocalDiskPool
from volumectl.testing import eventually, install_operator

HOSTNAME = "kubernetes.io/hostname"


class Devices:
    def __init__(self, directory):
        self._directory = directory

    def new(self, size=8 * MiB):
        return create_loop_device(self._directory, size)

    def spare(self):
        """A device number of our own, with nothing behind it."""
        device = self.new()
        self.unplug(device)
        return device

    def unplug(self, device):
        backing = Path("/sys/block", Path(device.path).name, "loop")
        if backing.exists():
            subprocess.run(["losetup", "--detach", device.path], check=True, timeout=60)
        # The kernel waits for the last reader, such as a scan.
        deadline = time.monotonic() + 60
        while backing.exists():
            assert time.monotonic() < deadline, f"{device.path} is still open"
            time.sleep(0.01)

    def plug(self, device, backing):
        subprocess.run(["losetup", device.path, backing], check=True, timeout=60)

    @staticmethod
    def write(device, offset, data):
        with open(device.path, "r+b", buffering=0) as opened:
            opened.seek(offset)
            opened.write(data)
            os.fsync(opened.fileno())

    def has(self, device, data):
        return data in device.backing_file.read_bytes()

    def is_zeroed(self, device):
        return device.backing_file.read_bytes() == bytes(device.size)


@pytest.fixture
def devices(tmp_path):
    if os.geteuid() != 0 or not os.path.exists("/dev/loop-control"):
        pytest.skip("loop devices need root")
    made = Devices(tmp_path)
    yield made
    for device in loop_devices(tmp_path):
        # Tests swap backing files, after which the rig would not know a device as its own.
        subprocess.run(["losetup", "--detach", device.path], capture_output=True, timeout=60)
    for device in loop_devices(tmp_path):
        made.unplug(device)
        device.detach()


class Site:
    def __init__(self, client, namespace, kubeconfigs, name):
        self.client, self.namespace, self._kubeconfigs, self.name = client, namespace, kubeconfigs, name
        self.short = secrets.token_hex(4)
        self.hostname = f"host-{self.short}"
        self.pools = []

    def manager(self):
        manager = Manager("volumectl", kubeconfig=self._kubeconfigs["manager"])
        local_disk.setup(manager, node_name=self.name)
        return manager

    def agent(self, *include):
        """An agent that may look at these devices or paths, and no others."""
        manager = Manager("volumectl", kubeconfig=self.agent_kubeconfig)
        paths = [str(getattr(each, "path", each)) for each in include]
        local_disk.setup_agent(manager, node_name=self.name, include=paths)
        return manager

    @property
    def agent_kubeconfig(self):
        return self._kubeconfigs["agent"]

    def key(self, name):
        return Key("", f"{name}-{self.short}")

    async def disks(self):
        return await self.client.list(LocalDisk, labels={NODE_LABEL: node_label(self.name)})

    async def disk(self, which, until=lambda status: status.claim_state):
        """The LocalDisk of a device, or one that was read before, once `until` is true of its status."""

        async def read():
            if isinstance(which, LocalDisk):
                return await self.client.get(LocalDisk, which.key)
            found = [each for each in await self.disks() if each.status.device_path == which.path]
            assert len(found) == 1, found
            return found[0]

        return await eventually(read, lambda disk: until(disk.status))

    async def state(self, which, claim_state):
        return await self.disk(which, lambda status: status.claim_state == claim_state)

    async def sample(self, name, size=1 << 30, spec=None, **status):
        """A LocalDisk as an agent would report it, with no device behind it."""
        fields = {"state": "Active", "devicePath": f"/dev/{name}", "capacityBytes": size, "blank": True}
        made = await self._create("LocalDisk", name, spec or {}, status=fields | status)
        return await self.client.get(LocalDisk, Key.of(made))

    async def ask(self, name, **spec):
        await self._create("LocalDiskClaim", name, spec)
        return await self.client.get(LocalDiskClaim, self.key(name))

    async def pool(self, name, **spec):
        """A pool of this node's disks."""
        here = {"matchLabels": {HOSTNAME: self.hostname}}
        spec = {"storageClassName": self.hostname, "volumeMode": "Block", "nodeSelector": here, **spec}
        head = {"apiVersion": "volumectl.io/v1alpha1", "kind": "LocalDiskPool"}
        await create(self.client, {**head, "metadata": {"name": self.key(name).name}, "spec": spec})
        self.pools.append(await self.client.get(LocalDiskPool, self.key(name)))
        return self.pools[-1]

    async def claim(self, name, until=lambda status: status.phase == "Bound"):
        return await eventually(
            lambda: self.client.get(LocalDiskClaim, self.key(name)), lambda it: until(it.status)
        )

    async def publish(self, name):
        """A claim for one disk, and its volume."""
        await self.ask(name, storageClassName=self.hostname, volumeMode="Block")
        return await self.published(name)

    async def published(self, name):
        bound = await self.claim(name, lambda status: status.volumes)
        return bound, await self.client.get(PersistentVolume, Key("", bound.status.volumes[0]))

    async def use(self, published):
        """A PersistentVolumeClaim that is bound to this volume."""
        name = published.metadata.name
        spec = {"storageClassName": self.hostname, "volumeMode": "Block", "volumeName": name}
        key = Key.of(await create(self.client, claim(self.namespace, name, "1Mi", **spec)))
        return await eventually(
            lambda: self.client.get(PersistentVolumeClaim, key), lambda it: it.status.phase == "Bound"
        )

    async def hand_made_volume(self, name, path, hostname=None):
        here = {"key": HOSTNAME, "operator": "In", "values": [hostname or self.hostname]}
        affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
        spec = {"local": {"path": path}, "nodeAffinity": affinity, "storageClassName": self.hostname}
        return await create(self.client, volume(self.key(name).name, **spec))

    async def volumes(self):
        every = await self.client.list(PersistentVolume)
        return [each for each in every if each.spec.storage_class_name == self.hostname]

    async def released(self, device, name="first"):
        """The device's LocalDisk, after a claim has had it and left data where no probe looks."""
        bound = await self.ask(name)
        await self.state(device, "Claimed")
        Devices.write(device, 4 * MiB, b"precious")
        await self.client.delete(bound)
        return await self.state(device, "Released")

    async def edit(self, obj, **spec):
        return await self.client.patch(obj, {"spec": spec})

    async def wipe(self, disk):
        await self.edit(disk, wipe=disk.status.holder.uid)

    async def gone(self, obj):
        await eventually(lambda: get_or_none(self.client, type(obj), Key.of(obj)), lambda it: it is None)

    async def event(self, obj, reason):
        return (await eventually(lambda: events_of(self.client, obj, reason)))[0]

    async def _create(self, kind, name, spec, **more):
        head = {"apiVersion": "volumectl.io/v1alpha1", "kind": kind}
        metadata, spec = {"name": self.key(name).name}, {"nodeName": self.name, **spec}
        return await create(self.client, {**head, "metadata": metadata, "spec": spec, **more})


@pytest.fixture(scope="session")
def kubeconfigs():
    return {}


@pytest.fixture
async def new_site(control_plane, kube_client, kube_namespace, kubeconfigs, monkeypatch):
    monkeypatch.setattr(_reconcile, "_SCAN_PERIOD", 0.2)
    if not kubeconfigs:
        manager, agent = Manager("volumectl"), Manager("volumectl")
        local_disk.setup(manager)
        local_disk.setup_agent(agent, node_name="any", include=[])
        kubeconfigs["manager"] = await install_operator(control_plane, manager)
        kubeconfigs["agent"] = await install_operator(control_plane, agent)
    sites = []

    async def make(prefix="node"):
        site = Site(kube_client, kube_namespace, kubeconfigs, f"{prefix}-{secrets.token_hex(4)}")
        metadata = {"name": site.name, "labels": {HOSTNAME: site.hostname}}
        await create(kube_client, {"apiVersion": "v1", "kind": "Node", "metadata": metadata})
        sites.append(site)
        return site

    yield make
    for site in sites:
        ours = [
            each
            for kind in (LocalDiskClaim, LocalDisk)
            for each in await kube_client.list(kind)
            if each.spec.node_name == site.name
        ]
        node = await get_or_none(kube_client, Node, Key("", site.name))
        for each in filter(None, [*site.pools, *ours, *await site.volumes(), node]):
            with contextlib.suppress(NotFound):
                await kube_client.delete(each)
                await kube_client.patch(each, {"metadata": {"finalizers": None}})
        shutil.rmtree(link_directory(site.name), ignore_errors=True)


@pytest.fixture
async def site(new_site):
    return await new_site()


@pytest.fixture
def scans(monkeypatch):
    """`await scans()` lets running agents finish a few more scans: time enough to do a wrong thing."""
    count, survey = 0, _reconcile.Reconciler._survey

    async def counted(agent):
        nonlocal count
        count += 1
        return await survey(agent)

    async def wait():
        target = count + 3
        await eventually(lambda: count >= target)

    monkeypatch.setattr(_reconcile.Reconciler, "_survey", counted)
    return wait
