"""The entrypoint and its configuration, against a real smbd."""

import json
import os
import subprocess
import sys

import pytest

from tests.controllers.smb.samba import IS_ROOT, temporary_server, wait
from volumectl.controllers.smb._contract import EXIT_NO_USERS, Export

ODD_SHARES = ["Año 2024", "共有 フォルダ", "R&D (it's new)", "backup$", "a.b-c_d", "हिन्दी", "𠮷田", "é" * 80]
# What is in the Secret, and what its user types.
PASSWORDS = {
    "echo": (b"secret\n", "secret"),
    "notepad": (b"\xef\xbb\xbfsecret\r\n", "secret"),
    "powershell": ("sécret\r\n".encode("utf-16"), "sécret"),
    "spaces": (" pass wörd 密码🔑 ".encode(), " pass wörd 密码🔑 "),
    "syntax": (b'%U $(id) `id` \\"; [global]', '%U $(id) `id` \\"; [global]'),
    "longest": (b"x" * 254, "x" * 254),
}
SPECIAL_USERS = ["root", "nobody", "guest", "Everyone", "Administrators", "0", "first.last-x_", "u" * 64]
needs_root = pytest.mark.skipif(not IS_ROOT, reason="smbstatus and chown need root")


@pytest.fixture(scope="module")
def shared():
    with temporary_server() as server:
        exports = [
            *map(server.share, ["data", "modes", "links", *ODD_SHARES]),
            server.share("archive", read_only=True),
            server.share("private", users=["ALICE"]),
            server.share("special", users=SPECIAL_USERS),
            server.share("orphaned", users=["gone"]),
        ]
        server.paths = {each.name: server.path(each) for each in exports}
        secret = {name: stored for name, (stored, _) in PASSWORDS.items()}
        secret |= dict.fromkeys(SPECIAL_USERS, "s") | {"alice": "a", "bob": "b", "blank": "\n"}
        server.start(exports, secret)
        (server.root / "client" / "up").write_text("uploaded")
        yield server


@pytest.fixture
def server():
    with temporary_server() as server:
        yield server


def test_files_with_spaces_and_accents_go_both_ways(shared):
    shared.smbclient(
        "data", 'mkdir "Été 1"; put up "Été 1/résumé 履歴.txt"; get "Été 1/résumé 履歴.txt" down'
    )
    stored = shared.paths["data"] / "Été 1" / "résumé 履歴.txt"
    assert stored.read_text() == (shared.root / "client" / "down").read_text() == "uploaded"
    assert (stored.stat().st_mode & 0o7777, stored.parent.stat().st_mode & 0o7777) == (0o664, 0o775)
    assert os.listxattr(stored) == []


@pytest.mark.parametrize("name", ODD_SHARES)
def test_every_kind_of_share_name_reaches_its_own_directory(shared, name):
    shared.smbclient(name, "put up")
    assert os.listdir(shared.paths[name]) == ["up"]


@pytest.mark.parametrize("user", PASSWORDS)
def test_a_password_works_as_its_user_types_it(shared, user):
    typed = PASSWORDS[user][1]
    assert shared.admits("data", user, typed)
    assert "NT_STATUS_LOGON_FAILURE" in shared.smbclient("data", "ls", user=user, password=typed[:-1])
    assert typed not in shared.log


@pytest.mark.parametrize("user", SPECIAL_USERS)
def test_a_name_that_means_something_to_unix_or_windows_is_an_ordinary_user(shared, user):
    assert shared.admits("special", user, "s")
    assert "NT_STATUS_ACCESS_DENIED" in shared.smbclient("private", "ls", user=user, password="s")


def test_only_listed_users_get_in(shared):
    assert shared.admits("private", "Alice")
    assert shared.admits("private", "OFFICE\\alice")
    for share in ("private", "special", "orphaned"):
        assert "NT_STATUS_ACCESS_DENIED" in shared.smbclient(share, "ls", user="bob", password="b")


def test_a_listing_shows_a_user_only_the_shares_open_to_them(shared):
    listing = shared.client("--list=127.0.0.1", "--grepable", user="alice", password="a")
    lines = subprocess.run(**listing, timeout=60).stdout.splitlines()
    names = {line.split("|")[1] for line in lines if line.startswith("Disk|")}
    assert names == shared.paths.keys() - {"special", "orphaned"}, lines


@pytest.mark.parametrize("user", ["", "stranger", "blank", "guest~", "owner~0~0"])
@pytest.mark.parametrize("share", ["data", "IPC$"])
def test_there_is_no_guest(shared, user, share):
    said = shared.smbclient(share, "ls", "--no-pass", user=user, password="")
    assert "session setup failed" in said or "tree connect failed" in said


def test_a_client_cannot_make_a_password_differ_from_the_secret(shared):
    change = ("127.0.0.1", "--command=chgpasswd2 bob b another-Passw0rd")
    said = subprocess.run(**shared.client(*change, program="rpcclient", user="bob", password="b"), timeout=60)
    assert "NT_STATUS_PASSWORD_RESTRICTION" in said.stdout
    assert shared.admits("data", "bob", "b")


def test_a_read_only_share_refuses_writes(shared):
    (shared.paths["archive"] / "old").write_text("kept")
    said = shared.smbclient("archive", "put up; put up old; del old; mkdir new; rename old new; get old")
    assert said.count("NT_STATUS_") == 5, said
    assert os.listdir(shared.paths["archive"]) == ["old"]
    assert (shared.root / "client" / "old").read_text() == "kept"


@needs_root
def test_only_encrypted_smb3_is_spoken(shared):
    assert "NT_STATUS_NOT_SUPPORTED" in shared.smbclient("data", "ls", "--max-protocol=SMB2_10")
    client = shared.client("//127.0.0.1/data", "--client-protection=off", user="bob", password="b")
    status = f"!smbstatus --processes --json --configfile={shared.root}/state/server/smb.conf\n"
    said = subprocess.run(**client, input=status, timeout=60).stdout
    sessions = json.loads(said[said.index("{") : said.rindex("}") + 1])["sessions"].values()
    assert {session["encryption"]["degree"] for session in sessions} == {"full"}


def test_a_link_is_followed_only_inside_its_share(shared):
    links, outside = shared.paths["links"], shared.paths["private"]
    (outside / "plans").write_text("private")
    (links / "real").write_text("public")
    targets = {
        "inside": "real",
        "sibling": f"../{outside.name}/plans",
        "absolute": shared.root / "users" / "..data" / "bob",
        "folder": outside,
    }
    for name, target in targets.items():
        (links / name).symlink_to(target)
    reads = ["inside", "sibling", "absolute", "folder/plans", f"../{outside.name}/plans"]
    shared.smbclient("links", "; ".join(f"get {path} link{n}" for n, path in enumerate(reads)))
    shared.smbclient("links", "put up sibling; put up folder/new")
    assert [each.read_text() for each in (shared.root / "client").glob("link*")] == ["public"]
    assert {each.name: each.read_text() for each in outside.iterdir()} == {"plans": "private"}


def test_no_client_changes_a_mode(shared):
    modes = {"script": 0o750, "key": 0o600, "open": 0o666, "folder": 0o700}
    paths = {name: shared.paths["modes"] / name for name in modes}
    for name, path in paths.items():
        path.mkdir() if name == "folder" else path.touch()
        path.chmod(modes[name])
    for name in modes:
        said = shared.smbclient("modes", f"setmode {name} +rhsa; setmode {name} -rhsa; setmode {name} +r")
        assert "NT_STATUS" not in said
    shared.smbclient("modes", "put up script; put up key")
    assert paths["script"].read_text() == "uploaded"
    assert {name: path.stat().st_mode & 0o7777 for name, path in paths.items()} == modes


@needs_root
def test_clients_act_as_the_owner_of_the_shares_directory(server):
    fresh, used = server.share("fresh"), server.share("used")
    os.chown(server.path(used), 1234, 5678)
    server.path(used).chmod(0o700)
    foreign = server.path(fresh) / "foreign"
    foreign.write_text("another user's")
    os.chown(foreign, 999, 999)
    foreign.chmod(0o600)
    server.start([fresh, used], {"alice": "a"})
    (server.root / "client" / "up").touch()
    for export, owner in (fresh, (0, 0)), (used, (1234, 5678)):
        said = server.smbclient(export.name, "put up")
        assert "NT_STATUS" not in said
        made = (server.path(export) / "up").stat()
        assert (made.st_uid, made.st_gid) == owner
    assert server.smbclient("fresh", "get foreign; put up foreign").count("NT_STATUS_ACCESS_DENIED") == 2


@needs_root
def test_a_change_to_the_secret_ends_the_sessions_that_it_revokes_and_no_other(server):
    data = server.share("data")
    secret = {"kept": "1", "changed": "2", "removed": "3"}
    server.start([data], secret)
    sessions = {}
    try:
        for user, password in secret.items():
            client = server.client("//127.0.0.1/data", user=user, password=password)
            sessions[user] = subprocess.Popen(**client, stdin=subprocess.PIPE)
            print(f"mkdir {user}-before", file=sessions[user].stdin, flush=True)
        wait(lambda: len(os.listdir(server.path(data))) == 3)
        server.set_secret({"kept": "1", "changed": "new", "added": "4", "other": "5"})
        wait(lambda: "Users loaded: 4" in server.log)
        assert server.admits("data", "changed", "new")
        assert server.admits("data", "added", "4")
        assert not server.admits("data", "changed", "2")
        assert not server.admits("data", "removed", "3")
        for user, session in sessions.items():
            session.communicate(f"mkdir {user}-after\n", timeout=60)
    finally:
        for session in sessions.values():
            session.kill()
    assert [each.name for each in server.path(data).glob("*-after")] == ["kept-after"]

    server.set_secret({})
    assert server.ended() == (EXIT_NO_USERS, "It is missing or empty.")
    assert not server.listens()


def test_a_restart_forgets_the_users_of_the_last_run(server):
    data = server.share("data")
    server.start([data], {"alice": "a", "bob": "b"})
    server.stop()
    assert server.process.returncode == 0
    server.start([data], {"alice": "a"})
    assert server.admits("data")
    assert not server.admits("data", "user~bob", "b")


def test_it_ends_when_smbd_does(server):
    server.start([server.share("data")], {"alice": "a"})
    os.kill(int((server.root / "state/server/pid/smbd.pid").read_text()), 9)
    assert server.ended() == (1, "smbd ended with status -9. The pod's log says why.")


def test_it_says_why_it_cannot_start(server):
    data = server.share("data")
    server.launch([data])
    assert server.ended() == (EXIT_NO_USERS, "It is missing or empty.")
    server.set_secret({"alice": ""})
    server.launch([data])
    assert server.ended() == (EXIT_NO_USERS, "It has no usable user: 'alice' has an empty password.")
    server.launch([data], digest="of another configuration")
    assert server.ended() == (1, "The mounted ConfigMap is not the one that this pod was made for.")
    (server.root / "shares" / "file").touch()
    server.launch([Export("one", "file", False, None)])
    assert server.ended() == (1, "The subPath of the share 'one' is not a directory.")
    server.launch([data._replace(name="a]\nguest ok = yes")])
    assert server.ended() == (1, "'a]\\nguest ok = yes' cannot be a share's name")


def test_the_entrypoint_loads_none_of_the_library():
    code = "import sys, volumectl.controllers.smb._server.__main__; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"asyncio", "aiohttp", "msgspec"} & set(loaded.stdout.split())
