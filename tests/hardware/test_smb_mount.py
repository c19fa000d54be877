"""The kernel's own SMB client, with the options that csi-driver-smb's examples give it."""

from tests.controllers.smb.samba import temporary_server
from tests.hardware.machine import HOST

OPTIONS = "dir_mode=0777,file_mode=0777,uid=1001,gid=1001,noperm,mfsymlinks,cache=strict,noserverino,seal"


async def test_a_share_can_be_mounted_and_shows_a_pods_files(machine):
    with temporary_server() as server:
        data = server.share("data")
        server.start([data], {"alice": "a"})
        log = server.path(data) / "log-12:00:00"
        log.write_text("one")
        machine.forward(445, server.port)
        await machine.ensure_running()
        # The kernel would ask for these one by one, and each question costs the guest a second.
        await machine.run("modprobe --all cifs nls_utf8 cmac ccm gcm ctr sha512_generic")
        mount = f"PASSWD=a mount.cifs //{HOST}/data /run/smb -o username=alice,{OPTIONS}"
        # The kernel's own deadline is short for a guest on a busy host.
        await machine.run(f"mkdir -p /run/smb; {mount} || {mount} || {mount}")
        try:
            assert await machine.run("cd /run/smb; ls; cat log-*") == "log-12:00:00\none"
            log.write_text("two")
            assert await machine.run("cat /run/smb/log-*") == "two"
            made = "cd /run/smb; mkdir d; cp /bin/true 'd/is it?'; 'd/is it?'; ln -s log-* link; cat link"
            assert await machine.run(made) == "two"
        finally:
            await machine.run("umount /run/smb")
        assert [each.name for each in (server.path(data) / "d").iterdir()] == ["is it?"]
