"""Prints release/objects.yaml: what a release's controllers store, from its samples and a few more objects.

It uses the release's code and test helpers, and needs root for loop devices. In a checkout of the release:

    PYTHONPATH=. python PATH/TO/record.py > objects.yaml
"""

import asyncio
import json
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from tests.controllers.local_disk.conftest import Devices, Site
from tests.controllers.smb.cluster import Cluster, share
from tests.node.rig._loop import MiB, loop_devices
from tests.support.managers import settled
from tests.support.objects import create, pod
from volumectl import Client, Manager
from volumectl.cli._demo import _apply, _read_samples, _wait_for_binding
from volumectl.cli._manager import build_manager
from volumectl.controllers import local_disk
from volumectl.controllers.local_disk._names import link_directory
from volumectl.testing import ControlPlane, install_operator

KINDS = "volumectl,namespaces,nodes,storageclasses,pv,pvc,sts,deploy,rs,pods,services,configmaps"
IMAGE = "--smb-image=example.com/smb:1"
NODE = "compatibility"


async def disks_in_each_state(site, devices):
    published, released, wiped, foreign, spare = (devices.new(size * MiB) for size in range(8, 13))
    Devices.write(foreign, 0, b"someone's data")
    node = {"name": site.name, "labels": {"kubernetes.io/hostname": site.hostname}}
    await create(site.client, {"apiVersion": "v1", "kind": "Node", "metadata": node})
    async with site.agent(published, released, wiped, foreign, spare):
        await site.state(foreign, "InUse")
        for device in published, released, wiped, spare:
            await site.state(device, "Unclaimed")
        _, volume = await site.publish("published")
        await site.use(volume)
        await site.released(released, "released")
        await site.wipe(await site.released(wiped, "wiped"))
        await site.edit(await site.state(wiped, "Unclaimed"), reserved=True)
        await site.ask("pending", count=9, minCapacity="1Mi", storageClassName="fast", fsType="xfs")


async def a_server_with_every_setting(office):
    zone = {"key": "zone", "operator": "In", "values": ["a"]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}
    await office.smb_class(
        image="example.com/smb:2",
        nodeSelector={"role": "storage"},
        affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
        tolerations=[{"key": "storage", "operator": "Exists", "effect": "NoSchedule"}],
        resources={"requests": {"cpu": "0.5"}, "limits": {"memory": "1024Mi"}},
        timeZone="Europe/Paris",
        namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": office.namespace}},
        allowedServiceTypes=["NodePort"],
        allowedAnnotations=["example.com/backup"],
    )
    await office.claims("scans", "music")
    await office.smb(
        "media",
        className=office.namespace,
        serviceType="NodePort",
        annotations={"example.com/backup": "daily"},
        shares=[share("Año 2024", "scans", subPath="2024", users=["alice"]), share("music", readOnly=True)],
    )
    await office.make_ready("media")
    await office.reports("Serving", name="media")


async def copied_annotations_and_a_conflict(office):
    spec = {
        "podSelector": {"matchLabels": {"app": "mail"}},
        "labels": ["team"],
        "annotations": ["example.com/*"],
    }
    head = {"apiVersion": "volumectl.io/v1alpha1", "kind": "MetadataPolicy"}
    await create(office.client, {**head, "metadata": {"name": "mail"}, "spec": spec})
    await office.claims("mail")
    for team in "post", "parcels":
        metadata = {"labels": {"app": "mail", "team": team}, "annotations": {"example.com/owner": "Zoë"}}
        await create(office.client, pod(office.namespace, team, "mail", node="node-b", **metadata))


async def record(devices):
    async with ControlPlane() as plane, Client(kubeconfig=plane.kubeconfig, field_manager="user") as client:
        agent = Manager("volumectl")
        local_disk.setup_agent(agent, node_name=NODE, include=[])
        kubeconfigs = {"agent": await install_operator(plane, agent)}
        kubeconfig = await install_operator(plane, build_manager(IMAGE))
        samples = _read_samples()
        await _apply(client, [each for sample in samples for each in sample.objects])
        await _wait_for_binding(client)
        async with build_manager(f"--kubeconfig={kubeconfig}", IMAGE) as manager:
            await _apply(client, [each for sample in samples for each in sample.then])
            await a_server_with_every_setting(Cluster(client, "office"))
            await copied_annotations_and_a_conflict(Cluster(client, "office"))
            await disks_in_each_state(Site(client, "shop", kubeconfigs, NODE), devices)
            await settled(manager, quiet=10)
            listing = await plane.kubectl("get", KINDS, "-A", "--show-managed-fields", "-o", "json")
    return [each for each in json.loads(listing)["items"] if not is_the_clusters_own(each["metadata"])]


def is_the_clusters_own(metadata):
    names = (metadata["name"], metadata.get("namespace", ""))
    return any(name == "default" or name.startswith("kube-") for name in names)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        devices = Devices(Path(folder))
        try:
            objects = asyncio.run(record(devices))
        finally:
            for device in loop_devices(Path(folder)):
                device.detach()
            shutil.rmtree(link_directory(NODE), ignore_errors=True)
    yaml.safe_dump_all(objects, sys.stdout, allow_unicode=True, default_flow_style=None, width=110)
