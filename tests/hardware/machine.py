"""QEMU without KVM, on this machine's files. The guest has only the disks and ports that a test gives it.

Emulated code is some twenty times slower, so the guest runs no more than it must, and every wait is long.
"""

import asyncio
import itertools
import json
import socket
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.node.rig._commands import SYSTEM_PATH, CommandFailed, RigError

PATIENCE = 600
# Where the guest finds what `forward` names.
HOST, PORTS = "10.0.2.100", (445, 6443)

_KERNEL_FLAGS = [
    "console=ttyS0 quiet loglevel=3 panic=-1",
    # A starved guest must not take its clock or its CPU for broken.
    "no_timer_check tsc=reliable nowatchdog rcupdate.rcu_cpu_stall_suppress=1 nvme_core.admin_timeout=900",
    "nvme_core.io_timeout=900",
    "mitigations=off cryptomgr.notests init_on_alloc=0 audit=0 lsm=capability usb_storage.delay_use=0",
]


@dataclass(frozen=True)
class Disk:
    file: Path
    driver: str
    """QEMU's name for the device, such as nvme, scsi-hd, ide-hd, usb-storage or virtio-blk-pci."""
    properties: dict[str, Any]

    @property
    def name(self) -> str:
        return self.file.stem


class Machine:
    def __init__(self, image: Path, directory: Path) -> None:
        self._image, self._directory = image, directory
        self._console = directory / "console.log"
        self._console.touch()
        self._process: subprocess.Popen[bytes] | None = None
        self._numbers = itertools.count()
        self._nodes: dict[str, str] = {}

    @property
    def console(self) -> str:
        """What QEMU, the kernel and programs that write to /dev/console have said."""
        return self._console.read_text(errors="replace")

    def disk(self, name: str, driver: str, size: int = 8 << 20, **properties: Any) -> Disk:
        """A disk that is blank unless one of that name was made before."""
        with (file := self._directory / f"{name}.img").open("ab") as image:
            image.truncate(size)
        return Disk(file, driver, properties)

    def forward(self, guest_port: int, host_port: int) -> None:
        """From now on, `HOST` with one of `PORTS` in the guest leads to that port on the host's loopback."""
        (self._directory / f"port-{guest_port}").write_text(f"exec busybox nc 127.0.0.1 {host_port}\n")

    async def boot(self, disks: Sequence[Disk] = ()) -> None:
        """Cut the power if it is on, and start with these disks."""
        self.stop()
        # Not in a pool's thread, as QEMU is killed when the thread that started it ends.
        self._start(disks)
        await self._ask("qmp_capabilities")
        await self.run(f"udevadm settle --timeout={PATIENCE}")

    async def ensure_running(self) -> None:
        """For a test that can share a boot, and plugs in what it needs."""
        if self._process is None:
            await self.boot()

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
            self._shell.close()
            self._monitor.close()

    async def run(self, line: str) -> str:
        """Run one line of shell as root in the guest, and return its output."""
        output, _, status = (await asyncio.to_thread(self._exchange, line)).rpartition("\0")
        if int(status):
            raise CommandFailed(f"{line} ended with {int(status)}\n{output}")
        return output.strip()

    async def plug(self, disk: Disk) -> None:
        """For a disk on SCSI or USB. The machine has no ACPI, which takes seconds, so PCI has no hot-plug."""
        nodes, device = self._describe(disk)
        for node in nodes:
            await self._ask("blockdev-add", node)
        await self._ask("device_add", device)

    async def pull(self, disk: Disk) -> None:
        await self._ask("device_del", {"id": self._nodes[disk.name]})

    async def fail_reads(self, disk: Disk) -> None:
        node = self._nodes[disk.name]
        rule = {"event": "read_aio", "iotype": "read", "errno": 5}
        faulty = {"driver": "blkdebug", "node-name": f"{node}-faulty", "image": f"{node}-file"}
        await self._ask("blockdev-add", {**faulty, "inject-error": [rule]})
        reopened = {"driver": "raw", "node-name": node, "file": faulty["node-name"]}
        await self._ask("blockdev-reopen", {"options": [reopened]})

    async def reads(self, disks: Iterable[Disk]) -> dict[str, int]:
        """How many reads have reached each disk."""
        counts = {
            it.get("node-name"): it["stats"]["rd_operations"] for it in await self._ask("query-blockstats")
        }
        return {disk.name: counts[self._nodes[disk.name]] for disk in disks}

    def _describe(self, disk: Disk) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        node = self._nodes[disk.name] = f"disk{next(self._numbers)}"
        # Without a lock, so that two devices can be paths to one disk.
        file = {"driver": "file", "node-name": f"{node}-file", "filename": str(disk.file), "locking": "off"}
        raw = {"driver": "raw", "node-name": node, "file": file["node-name"]}
        return [file, raw], {"driver": disk.driver, "id": node, "drive": node, **disk.properties}

    def _start(self, disks: Sequence[Disk]) -> None:
        (shell, their_shell), (monitor, their_monitor) = socket.socketpair(), socket.socketpair()
        start = Path(__file__).with_name("start.sh")
        ports = [f"guestfwd=tcp:{HOST}:{port}-cmd:sh {self._directory}/port-{port}" for port in PORTS]
        options = [
            ("-machine", "pc,smm=off,acpi=off"),
            ("-m", "512M"),
            ("-display", "none"),
            ("-kernel", self._image / "vmlinux"),
            ("-initrd", self._image / "initrd"),
            ("-append", " ".join([*_KERNEL_FLAGS, f"image={self._image}", f"start={start}"])),
            ("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
            ("-netdev", ",".join(["user,id=net,restrict=on,ipv6=off", *ports])),
            ("-device", "virtio-net-pci,netdev=net,romfile="),
            ("-serial", "stdio"),
            ("-chardev", f"socket,id=monitor,fd={their_monitor.fileno()}"),
            ("-mon", "monitor,mode=control"),
            ("-chardev", f"socket,id=shell,fd={their_shell.fileno()}"),
            ("-device", "virtio-serial-pci,max_ports=2"),
            ("-device", "virtserialport,chardev=shell"),
            ("-device", "virtio-scsi-pci,id=scsi"),
            ("-device", "ahci,id=sata"),
            ("-device", "qemu-xhci,id=usb"),
        ]
        for nodes, device in map(self._describe, disks):
            options += [*(("-blockdev", json.dumps(node)) for node in nodes), ("-device", json.dumps(device))]
        qemu = ["setpriv", "--pdeathsig=KILL", "qemu-system-x86_64", "-nodefaults", "-no-reboot"]
        with their_shell, their_monitor, self._console.open("ab") as console:
            self._process = subprocess.Popen(
                [*qemu, *itertools.chain(*options)],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                pass_fds=[their_shell.fileno(), their_monitor.fileno()],
                env={"PATH": SYSTEM_PATH},
            )
        self._shell, self._monitor = _Channel(shell), _Channel(monitor)

    def _exchange(self, line: str) -> str:
        assert "\n" not in line
        self._shell.send(line)
        output = ""
        while "\0" not in output:
            output += self._shell.receive()
        return output

    async def _ask(self, command: str, arguments: dict[str, Any] | None = None) -> Any:
        return await asyncio.to_thread(self._command, command, arguments or {})

    def _command(self, command: str, arguments: dict[str, Any]) -> Any:
        self._monitor.send(json.dumps({"execute": command, "arguments": arguments}))
        while "return" not in (answer := json.loads(self._monitor.receive())):
            if "error" in answer:
                raise RigError(f"{command}: {answer['error']['desc']}")
        return answer["return"]


class _Channel:
    """Lines over a socket."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(PATIENCE)
        self._connection, self._reader = connection, connection.makefile(errors="replace")

    def send(self, line: str) -> None:
        self._connection.sendall(f"{line}\n".encode())

    def receive(self) -> str:
        if not (line := self._reader.readline()):
            raise RigError("the virtual machine has stopped")
        return line

    def close(self) -> None:
        self._reader.close()
        self._connection.close()
