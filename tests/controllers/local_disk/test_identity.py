"""Kinds of disk that a loop device cannot stand for, on a sysfs made of plain files."""

import os
import stat
from dataclasses import replace
from pathlib import Path

import pytest

from volumectl import ObjectMeta, is_label_value
from volumectl.controllers.local_disk._agent._links import Links
from volumectl.controllers.local_disk._agent._plan import identify, wanted_links
from volumectl.controllers.local_disk._agent._probe import inspect
from volumectl.controllers.local_disk._agent._sysfs import (
    Device,
    Inventory,
    Nameplate,
    attachment_of,
    nameplate_of,
)
from volumectl.controllers.local_disk._agent._wipe import Wipe
from volumectl.controllers.local_disk._names import disk_name, link_path, node_label, volume_name
from volumectl.controllers.local_disk.types import DiskSpec, DiskStatus, Holder, LocalDisk, WipeStatus
from volumectl.testing import eventually

PCI = "pci0000:00/0000:00:10.0"


def sysfs_disk(root, name, bus, files=None):
    entry, device = root / "sys/block" / name, root / "sys/devices" / bus
    entry.mkdir(parents=True)
    device.mkdir(parents=True, exist_ok=True)
    (entry / "device").symlink_to(device)
    for file, content in {"size": b"2048\n", "diskseq": b"1\n", **(files or {})}.items():
        (entry / file).parent.mkdir(exist_ok=True)
        (entry / file).write_bytes(content)
    return entry


def device(path, identity="serial:a", **fields):
    plain = Device(path, Path("/none"), 0, (0, "", ""), Nameplate(identity, "", ""), 1, "HDD")
    return replace(plain, **fields)


@pytest.mark.parametrize(
    ("bus", "files", "identity"),
    [
        (PCI, {"device/wwid": b"naa.5000c500a1b2c3d4\n", "serial": b"S1"}, "wwn:naa.5000c500a1b2c3d4"),
        (PCI, {"wwid": b"eui.0025385b71b07e2f\n"}, "wwn:eui.0025385b71b07e2f"),
        (PCI, {"device/wwid": b"naa.5000000000000000\n", "serial": b"S1"}, "serial:S1"),
        (PCI, {"device/wwid": b"t10.ATA  QEMU", "device/vpd_pg80": b"\0\x80\0\x41  QM1\0"}, "serial:QM1"),
        (PCI, {"device/serial": b"S1  \n", "device/model": b"A  B\xff\n", "nsid": b"2\n"}, "serial:A B:S1:2"),
        (f"{PCI}/virtio3", {"serial": b""}, f"path:{PCI}/virtio"),
        (f"{PCI}/host12/target12:0:1/12:0:1:0", {}, f"path:{PCI}/host/target:0:1/:0:1:0"),
        ("platform/host3/session1/target3:0:0/3:0:0:1", {}, ""),
        ("virtual/misc/x", {}, ""),
    ],
)
def test_identity_is_the_best_that_the_disk_has(tmp_path, bus, files, identity):
    assert nameplate_of(sysfs_disk(tmp_path, "sdb", bus, files)).identity == identity


def test_a_twin_counts_even_if_it_is_not_included(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("making a device node needs root")
    for minor, (name, serial) in enumerate([("sda", b"A"), ("sdb", b"A"), ("nvme0n1", b"B")]):
        sysfs_disk(tmp_path, name, f"{PCI}/{name}", {"serial": serial, "dev": b"60:%d\n" % minor})
        (tmp_path / "dev/disk/by-id").mkdir(parents=True, exist_ok=True)
        # The major number is kept for local use, and these are never opened.
        os.mknod(tmp_path / "dev" / name, stat.S_IFBLK, os.makedev(60, minor))
    (tmp_path / "dev/disk/by-id/ata-A").symlink_to("../../sda")
    found = Inventory([f"{tmp_path}/dev/sda", f"{tmp_path}/dev/nvme*"], tmp_path).scan()
    assert [(Path(each.path).name, each.type, each.has_twin, each.links) for each in found] == [
        ("nvme0n1", "NVMe", False, ()),
        ("sda", "HDD", True, (f"{tmp_path}/dev/disk/by-id/ata-A",)),
    ]


def test_a_known_twin_never_inherits_the_claim():
    name = disk_name("n", "serial:a")
    status = DiskStatus(device_path="/dev/sdc", holder=Holder(name="db", uid="1"))
    disks = {name: LocalDisk(metadata=ObjectMeta(name=name), spec=DiskSpec(node_name="n"), status=status)}
    both = identify("n", [device(path, has_twin=True) for path in ("/dev/sdb", "/dev/sdc")], disks)
    assert (len(both), both[name].device.path, wanted_links(disks, both)) == (2, "/dev/sdc", {})
    disks |= {each: LocalDisk(spec=DiskSpec(node_name="n")) for each in both.keys() - {name}}
    assert wanted_links(disks, identify("n", [device("/dev/sdb")], disks)) == {}
    assert len(wanted_links(disks, identify("n", [device("/dev/sdc")], disks))) == 1


def test_stored_names_never_change():
    name = disk_name("node.a", "serial:a")
    disk = LocalDisk(metadata=ObjectMeta(name=name), spec=DiskSpec(node_name="node.a"))
    assert name == "node-a-f8f6a593a327d58e" != disk_name("node-a", "serial:a")
    assert volume_name(name, "uid") == "node-a-f8f6a593a327d58e-a68f1a38"
    assert str(link_path(disk, "uid")) == f"/run/volumectl/disks/node.a/{name}_uid"
    labels = {node_label(f"{'x' * 36}.{'y' * 60}{end}") for end in "ab"}
    assert len(labels) == 2 and all(map(is_label_value, labels))


async def test_a_link_prefers_udevs_unique_name_and_goes_without_a_scan_when_the_disk_does(tmp_path):
    entry = sysfs_disk(tmp_path, "sdb", PCI)
    names = "/dev/disk/by-id/ata-A", "/dev/disk/by-id/wwn-0x5", "/dev/disk/by-path/pci-0"
    disk = device("/dev/none", entry=entry, attachment=attachment_of(entry), links=names)
    (tmp_path / "links").mkdir()
    (tmp_path / "links/stale").symlink_to("/dev/none")
    links = Links(tmp_path / "links")
    try:
        links.keep({"a": disk})
        assert [os.readlink(each) for each in (tmp_path / "links").iterdir()] == [names[1]]
        (entry / "diskseq").write_text("2\n")
        await eventually(lambda: not os.listdir(tmp_path / "links"))
        links.keep({"a": disk})
        assert "a" not in links
    finally:
        links.close()


@pytest.mark.parametrize("change", ["attachment", "nameplate", "held"])
async def test_a_wipe_checks_the_device_once_more_before_its_first_write(devices, change):
    loop = devices.new()
    devices.write(loop, 0, b"precious")
    [found] = Inventory([loop.path]).scan()
    other = {"attachment": (0, "", ""), "nameplate": Nameplate("serial:b", "", "")}
    found = replace(found, **{change: other[change]}) if change in other else found
    disk, ended = LocalDisk(spec=DiskSpec(node_name="n", wipe="1")), []
    exclusive = os.open(loop.path, os.O_RDONLY | os.O_EXCL) if change == "held" else None
    wipe = Wipe(disk, found, lambda: ended.append(True))
    await eventually(lambda: ended)
    if exclusive:
        os.close(exclusive)
    status = wipe.status(disk)
    assert status == WipeStatus(uid="1", phase="Waiting", message=status.message)
    assert devices.has(loop, b"precious")


def test_a_loop_device_on_another_device_is_never_blank(devices, tmp_path):
    lower, upper = devices.new(), devices.spare()
    # Like kubelet's, its backing path is one that the scan cannot follow.
    os.mknod(alias := tmp_path / "alias", stat.S_IFBLK | 0o600, os.stat(lower.path).st_rdev)
    devices.plug(upper, alias)
    alias.unlink()
    [found] = Inventory([upper.path]).scan()
    assert "on top of another" in inspect(found, exclusive=True, thorough=False).usage
