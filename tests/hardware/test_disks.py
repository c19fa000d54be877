"""The disk agent on Debian's kernel, with udev and smartctl, through a hot-plug, read errors and a reboot."""

import json
import shlex
import sys

import pytest

from tests.controllers.local_disk.conftest import kubeconfigs, new_site, site  # noqa: F401
from tests.hardware.machine import HOST, PATIENCE
from tests.node.rig._commands import REPOSITORY, run
from volumectl.controllers.local_disk import _protocol
from volumectl.controllers.local_disk._names import LOOK, link_path
from volumectl.controllers.local_disk.types import LocalDiskClaim
from volumectl.testing import eventually

MiB = 1 << 20
WWN = 0x5000C500AAAA0001


class Server:
    """The virtual machine as a node. A disk goes by its serial here, so the one without is ""."""

    def __init__(self, machine, site, kubeconfig):  # noqa: F811
        self.machine, self.site, self._kubeconfig = machine, site, kubeconfig

    async def boot(self, *disks):
        await self.machine.boot(disks)
        agent = [sys.executable, "-m", "tests.hardware.agent", self._kubeconfig, self.site.name, PATIENCE]
        # Loading the system's certificates would take a quarter of its start.
        argv = ["env", f"--chdir={REPOSITORY}", "SSL_CERT_FILE=/dev/null", *agent]
        await self.machine.run(f"{shlex.join(map(str, argv))} >/dev/console 2>&1 & echo $! >/run/agent")

    async def disk(self, serial, until=lambda status: status.state == "Active"):
        async def read():
            found = [it for it in await self.site.disks() if it.status.state and it.status.serial == serial]
            assert len(found) == 1, found
            return found[0]

        return await eventually(read, lambda disk: until(disk.status), timeout=PATIENCE)

    async def claim(self, name, until):
        def read():
            return self.site.client.get(LocalDiskClaim, self.site.key(name))

        return await eventually(read, lambda claim: until(claim.status), timeout=PATIENCE)

    async def ask(self, name, **spec):
        return await self.site.ask(name, storageClassName=self.site.hostname, **spec)

    async def target(self, link):
        """The device that a volume's path leads to, or "" if there is no link."""
        return await self.machine.run(f"[ ! -L {link} ] || readlink --canonicalize {link}")


@pytest.fixture
def server(machine, site, control_plane, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(_protocol, "_FRESH_FOR", PATIENCE)
    # This leaves bytecode for the guest, whatever PYTHONDONTWRITEBYTECODE says here.
    run(
        [sys.executable, "-c", "import tests.hardware.agent"],
        env={"PYTHONPATH": str(REPOSITORY)},
        timeout=PATIENCE,
    )
    machine.forward(6443, control_plane.port)
    config = json.loads(site.agent_kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= {"server": f"https://{HOST}:6443", "tls-server-name": "127.0.0.1"}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    return Server(machine, site, tmp_path / "kubeconfig")


async def test_real_kinds_of_disk_through_a_hot_plug_read_errors_and_a_reboot(server):
    machine = server.machine

    def of_batch(serial, slot):
        return machine.disk(serial, "scsi-hd", 12 * MiB, wwn=WWN, serial=serial, **{"scsi-id": slot})

    def stick(port):
        return machine.disk("stick", "usb-storage", serial="STICK", removable=True, port=port)

    nvme = machine.disk("nvme", "nvme", serial="NVME", logical_block_size=4096, physical_block_size=4096)
    sata = machine.disk("sata", "ide-hd", serial="SATA", bus="sata.0", rotation_rate=7200)
    ours, mate = of_batch("OURS", 1), of_batch("MATE", 2)
    plain, stranger = (
        machine.disk(it, "virtio-blk-pci", 16 * MiB, addr="0x10") for it in ("plain", "stranger")
    )
    run(["sfdisk", mate.file], input="label: gpt\nstart=2048\n")
    run(["mkfs.ext4", "-L", "photos", "-E", f"offset={MiB}", mate.file, "8M"])
    run(["mkfs.ext4", stranger.file])
    untouched = {each.file: each.file.read_bytes() for each in (mate, stranger)}

    async with server.site.manager():
        fixed = [nvme, sata, ours, mate, plain]
        await server.boot(*fixed, machine.disk("cd", "scsi-cd", **{"scsi-id": 0}))
        found = {each: (await server.disk(each)).status for each in ("NVME", "SATA", "OURS", "MATE", "")}
        assert [(found[it].type, found[it].health) for it in ("NVME", "SATA")] == [
            ("NVMe", "Passed"),
            ("HDD", "Passed"),
        ]
        assert [serial for serial, status in found.items() if not status.blank] == ["MATE"]
        assert not any(each.identity_problem or each.removable for each in found.values())
        assert found["OURS"].identity == found["MATE"].identity == f"wwn:naa.{WWN:x}"
        assert any(each.startswith('partition 1: ext4 "photos"') for each in found["MATE"].contents)
        assert len(await server.site.disks()) == len(fixed)

        # A stick comes, goes, and comes back in another port. Those scans read no other disk.
        reads = await machine.reads(fixed)
        assert all(reads.values())
        await machine.plug(stick("1"))
        first = await server.disk("STICK")
        assert (first.status.removable, first.status.type, first.status.blank) == (True, None, True)
        await machine.pull(stick("1"))
        await server.disk("STICK", lambda status: status.state == "Inactive")
        await machine.plug(stick("2"))
        assert (await server.disk("STICK")).key == first.key
        assert await machine.reads(fixed) == reads

        # It fails while it rests, so only the look before publishing can tell.
        await machine.fail_reads(nvme)
        await server.ask("failing", diskType="NVMe")
        failing = await server.claim("failing", lambda status: "it cannot be read" in status.message)
        status = (await server.disk("NVME")).status
        assert (failing.status.volumes, status.blank, bool(status.read_error)) == ([], False, True)

        claims, links = {}, {}
        for name, serial, size in ("plain", "", "16Mi"), ("batch", "OURS", "12Mi"):
            await server.ask(name, minCapacity=size)
            claims[name] = await server.claim(name, lambda status: status.volumes)
            disk = await server.disk(serial, lambda status: status.volume_name and not status.probe_request)
            links[name] = link_path(disk, claims[name].metadata.uid)
        # Once it answers, the agent has made its last exclusive open, which would get in mkfs's way.
        await server.site.client.patch(await server.disk(""), {"metadata": {"annotations": {LOOK: "1"}}})
        await server.disk("", lambda status: status.look_answer)
        await machine.run(f"mkfs.ext4 -q {links['plain']}; echo precious | dd of={links['batch']} conv=fsync")
        await server.disk("", lambda status: status.signatures == ["ext4"] and not status.identity_problem)
        assert ours.file.read_bytes().startswith(b"precious")
        machine.stop()
        run(["sfdisk", ours.file], input="label: gpt\n,\n")

        # The two of one batch swap their slots, and a stranger takes that of the disk with no serial.
        await server.boot(of_batch("MATE", 1), of_batch("OURS", 2), stranger)
        await server.claim("plain", lambda status: "another disk seems to be in its place" in status.message)
        moved = await server.disk(
            "OURS", lambda status: any(it.endswith("scsi-0:0:2:0") for it in status.links)
        )
        assert await server.target(links["batch"]) == moved.status.device_path
        assert await server.target(links["plain"]) == ""
        assert f"{moved.status.device_path}1" in moved.status.partitions
        assert (await server.disk("SATA", lambda status: status.state == "Inactive")).status.blank

        for name, serial in ("plain", ""), ("batch", "OURS"):
            await server.site.client.delete(claims[name])
            await server.site.wipe(await server.disk(serial, lambda status: status.claim_state == "Released"))
        await server.disk("", lambda status: status.wipe and "in its place" in status.wipe.message)
        await server.disk("OURS", lambda status: status.claim_state == "Unclaimed" and not status.partitions)
        assert len(await server.site.disks()) == len(fixed) + 1
    await machine.run('kill "$(cat /run/agent)"')
    assert ours.file.read_bytes() == bytes(12 * MiB)
    assert all(file.read_bytes() == content for file, content in untouched.items())
