"""What a test of a network filesystem needs of the machine."""

import asyncio

from tests.hardware.machine import HOST


async def test_the_guest_has_cifs_and_reaches_a_port_that_is_named_after_its_boot(machine):
    def greet(_, writer):
        writer.write(b"hello\n")
        writer.close()

    await machine.ensure_running()
    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        machine.forward(445, server.sockets[0].getsockname()[1])
        assert await machine.run(f"bash -c 'head -n 1 </dev/tcp/{HOST}/445'") == "hello"
    assert "mount.cifs version" in await machine.run("modprobe --dry-run cifs; mount.cifs -V")
