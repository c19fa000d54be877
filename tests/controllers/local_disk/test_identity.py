"""Kinds of disk that a loop device cannot stand for, on a sysfs made of plain files."""

import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path

import pytest

from volumectl import ObjectMeta, is_label_value
from volumectl.controllers.local_disk._agent._links import Links
from volumectl.controllers.local_disk._agent._looks import Look
from volumectl.controllers.local_disk._agent._plan import Found, identify, vouched, wanted_links
from volumectl.controllers.local_disk._agent._probe import HEAD, TAIL, Contents, user_of
from volumectl.controllers.local_disk._agent._status import wanted_status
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
WWN = "wwn:naa.5000000123456789"
HOLDER = Holder(name="db", uid="1")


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


class Node:
    """Disks that come and go, and the LocalDisks that an agent would keep for them."""

    def __init__(self, root):
        self._root, self.disks = root, {}

    def listed(self, *identity, **status):
        """Add a LocalDisk as the first release wrote it, and return its name."""
        name = disk_name("n", *identity)
        self._put(name, DiskStatus(state="Active", identity=identity[0], **status))
        return name

    def has(self, **plugged):
        """Scan with just these disks, each a bus and its files. Returns the LocalDisk's name for each."""
        for folder in "sys", "dev":
            shutil.rmtree(self._root / folder, ignore_errors=True)
            (self._root / folder).mkdir()
        for minor, (name, (bus, files)) in enumerate(plugged.items()):
            sysfs_disk(self._root, name, bus, {"dev": b"60:%d\n" % minor, **files})
            # The major number is kept for local use, and these are never opened.
            os.mknod(self._root / "dev" / name, stat.S_IFBLK, os.makedev(60, minor))
        devices, names = Inventory([f"{self._root}/dev/*"], self._root).scan(), []
        for _ in range(3):
            found = identify("n", devices, self.disks)
            names.append({Path(each.device.path).name: name for name, each in found.items()})
            for name in {*found, *self.disks}:
                disk = self.disks.get(name) or self._put(name, DiskStatus())
                seen = (found[name], holding()) if name in found else None
                self._put(name, wanted_status(disk, seen, None, linked=False))
        assert names[0] == names[1] == names[2] and len(names[0]) == len(devices)
        return names[0]

    def problems(self):
        active = [each.status for each in self.disks.values() if each.status.state == "Active"]
        return sorted(each.serial for each in active if each.identity_problem)

    def _put(self, name, status):
        spec = DiskSpec(node_name="n")
        self.disks[name] = LocalDisk(metadata=ObjectMeta(name=name), spec=spec, status=status)
        return self.disks[name]


@pytest.fixture
def node(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("making a device node needs root")
    return Node(tmp_path)


def of_batch(serial, slot=0):
    files = {"device/wwid": WWN.removeprefix("wwn:").encode(), "device/vpd_pg80": b"\0\x80\0\1" + serial}
    return f"{PCI}/{serial.decode()}{slot}", files


def stick(serial, port, slot=0):
    usb = "device/../../../.."
    files = {f"{usb}/idVendor": b"0781\n", f"{usb}/serial": serial, "device/model": b"Stick"}
    return f"{PCI}/usb1/1-{port}/1-{port}:1.0/host6/target6:0:0/6:0:0:{slot}", files


def by_port(port):
    return f"path:Stick:{PCI}/usb1/1-{port}/1-{port}:1.0/host/target:0:0/:0:0:0"


def holding(*marks, stint="later"):
    return Look(stint, Contents((), (), marks, ""))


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


def test_disks_with_one_wwn_and_two_serials_are_two_disks_and_two_paths_are_not(node):
    a, b = of_batch(b"A"), of_batch(b"B")
    first = node.has(sdb=a, sdc=b)
    assert node.problems() == []
    assert node.has(sdb=b) == {"sdb": first["sdc"]}
    assert node.has(sdb=b, sdc=a, sdd=of_batch(b"A", 1))["sdb"] == first["sdc"]
    assert node.problems() == ["A", "A"]
    node.has(sdb=b, sdc=of_batch(b""))
    assert "B" in node.problems()


def test_a_disk_keeps_its_name_when_another_with_its_wwn_joins_or_replaces_it(node):
    name, a, b = node.listed(WWN, serial="A", holder=HOLDER), of_batch(b"A"), of_batch(b"B")
    other = node.has(sdb=b)["sdb"]
    assert (node.has(sdb=b, sdc=a), node.problems()) == ({"sdb": other, "sdc": name}, [])


@pytest.mark.parametrize("holder", [None, HOLDER])
def test_disks_that_were_listed_as_twins_keep_their_names_and_a_held_one_stays_in_doubt(
    node, tmp_path, holder
):
    a, b, twin = of_batch(b"A"), of_batch(b"B"), {"identity_problem": "a twin"}
    first = node.listed(WWN, serial="A", holder=holder, **twin)
    second = node.listed(WWN, f"{tmp_path}/dev/sdc", serial="B", **twin)
    assert node.has(sdb=a, sdc=b) == {"sdb": first, "sdc": second}
    assert node.has(sdb=b, sdc=a) == {"sdb": second, "sdc": first}
    assert node.problems() == (["A"] if holder else [])
    assert (node.has(sdb=a), node.problems()) == ({"sdb": first}, [])


def test_a_usb_stick_is_removable_of_no_type_and_known_by_its_serial(node):
    names = node.has(sdb=stick(b"A", 1), sdc=stick(b"B", 2), sdd=stick(b"B", 2, slot=1), sde=stick(b"000", 3))
    statuses = [node.disks[names[each]].status for each in sorted(names)]
    assert [each.identity for each in statuses] == [
        *(f"serial:Stick:{each}" for each in ("A", "B", "B-1")),
        by_port(3),
    ]
    assert {(each.removable, each.type, each.identity_problem) for each in statuses} == {(True, None, "")}
    assert node.has(sdb=stick(b"B", 1), sdc=stick(b"A", 2)) == {"sdb": names["sdc"], "sdc": names["sdb"]}


def test_a_usb_stick_that_was_listed_by_its_port_keeps_that_name_in_any_port(node):
    name = node.listed(by_port(1), model="Stick", holder=HOLDER)
    assert node.has(sdb=stick(b"A", 1)) == {"sdb": name}
    assert node.has(sdb=stick(b"B", 1))["sdb"] != name
    assert (node.has(sdb=stick(b"B", 1), sdc=stick(b"A", 2))["sdc"], node.problems()) == (name, [])


def test_usb_sticks_with_one_serial_stay_apart_if_they_were_listed_by_port(node):
    names = {"sdb": node.listed(by_port(1)), "sdc": node.listed(by_port(2))}
    assert (node.has(sdb=stick(b"A", 1), sdc=stick(b"A", 2)), node.problems()) == (names, [])
    node.has(sdb=stick(b"B", 3), sdc=stick(b"B", 4))
    assert node.problems() == ["B", "B"]


def test_a_loop_device_that_is_being_detached_is_not_listed(node):
    assert node.has(loop1=("virtual/a", {})) == {}


def test_a_cd_rom_is_no_disk_and_a_memory_card_is_removable(node):
    names = node.has(
        sr0=(f"{PCI}/a", {"device/type": b"5\n"}), mmcblk0=(f"{PCI}/b", {"device/type": b"SD\n"})
    )
    assert (list(names), node.disks[names["mmcblk0"]].status.removable) == (["mmcblk0"], True)


@pytest.mark.parametrize(
    ("then", "now", "wiping", "same"),
    [
        ([], [], False, True),
        ([], ["ext4:b"], False, False),
        (["ext4:a"], [], False, False),
        (["ext4:a"], ["ext4:b"], False, False),
        ([HEAD], ["ext4:b"], False, False),
        (["PMBR", "gpt:a"], ["PMBR", "gpt:b"], False, False),
        (["PMBR", "gpt:a", "xfs:c"], ["PMBR", "ext4:d", "gpt:a"], False, True),
        (["ext4:a"], [TAIL], False, False),
        (["ext4:a"], [TAIL], True, True),
        (["ext4:a"], [], True, True),
        (["ext4:a"], [HEAD], True, False),
        (["ext4:a"], ["ext4:b"], True, False),
    ],
)
def test_after_a_boot_a_disk_with_no_serial_is_told_by_its_data(then, now, wiping, same):
    found = Found(device("/dev/vda", "path:a", by_place=True, stint="later"), "path:a")
    disk = LocalDisk(spec=DiskSpec(node_name="n"), status=DiskStatus(holder=HOLDER))
    wipe = WipeStatus(uid="1", phase="Wiping") if wiping else None
    disk.status = wanted_status(disk, (found, holding(*then, stint="earlier")), wipe, linked=True)
    assert (vouched(disk, found, holding(*now)) == found) == same
    assert vouched(disk, found, holding(*now, stint="earlier")) == found
    for unread in None, Look("later", error="Input/output error"):
        assert "has not been read" in vouched(disk, found, unread).identity_problem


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
        links.keep({"a": replace(disk, shares_wwn=True)})
        assert os.readlink(tmp_path / "links/a").endswith("/dev/none")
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
    assert "on top of another" in user_of(found, thorough=False)
