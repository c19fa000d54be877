"""An application's files and an office's rules, against a real smbd."""

import fcntl
import json
import math
import os
import uuid

import pytest
from smbprotocol.connection import Connection
from smbprotocol.create_contexts import (
    CreateContextName,
    LeaseState,
    SMB2CreateContextRequest,
    SMB2CreateRequestLease,
)
from smbprotocol.exceptions import SMBResponseException
from smbprotocol.open import (
    CreateDisposition,
    FilePipePrinterAccessMask,
    ImpersonationLevel,
    LockFlags,
    Open,
    RequestedOplockLevel,
    ShareAccess,
    SMB2LockElement,
)
from smbprotocol.session import Session
from smbprotocol.tree import TreeConnect

from tests.controllers.smb.samba import IS_ROOT, temporary_server, wait
from volumectl.controllers.smb._server._names import obstacle_to_mapping

pytestmark = pytest.mark.skipif(not IS_ROOT, reason="acting as another user needs root")
# Another account has each of these users, with another group.
SHARED_UIDS = [(1000, 3000), (0, 3000), (65534, 3000)]
EMAIL = "o'brien+x@mail.example.com"


@pytest.fixture(scope="module")
def office():
    with temporary_server() as server:
        exports = [
            *map(server.share, ["data", "names", "audited"]),
            server.share("app", run_as=(1000, 2000)),
            *(server.share(f"as-{uid}-{gid}", run_as=(uid, gid)) for uid, gid in SHARED_UIDS),
            server.share("mixed", users=["alice", "bob"], read_only_users=["bob"]),
            server.share("nobody", users=[]),
            server.share("binned", recycles=True),
        ]
        server.paths = {each.name: server.path(each) for each in exports}
        logins = {EMAIL: "Bob", "gone@example.com": "gone"}
        server.start(exports, {"alice": "a", "bob": "b", "carol": "c"}, logins=logins, audits=True)
        (server.root / "client" / "up").write_text("uploaded")
        yield server


@pytest.fixture
def opened(office):
    connection = Connection(uuid.uuid4(), "127.0.0.1", office.port)
    connection.connect(timeout=120)
    # As Windows names its user.
    session = Session(connection, f"MicrosoftAccount\\{EMAIL}", "b", auth_protocol="ntlm")
    session.connect()
    tree = TreeConnect(session, r"\\127.0.0.1\data")
    tree.connect()

    def open_file(name, access=FilePipePrinterAccessMask.GENERIC_READ, **options):
        file = Open(tree, name)
        sharing = ShareAccess.FILE_SHARE_READ
        file.create(
            ImpersonationLevel.Impersonation, access, 0, sharing, CreateDisposition.FILE_OPEN, 0, **options
        )
        return file

    yield open_file
    connection.disconnect()


def test_clients_act_as_the_application_and_change_no_owner(office):
    top = office.paths["app"]
    os.chown(top, 0, 2000)
    top.chmod(0o2775)
    (top / "settings").write_text("old")
    os.chown(top / "settings", 1000, 2000)
    (top / "settings").chmod(0o600)
    assert "NT_STATUS" not in office.smbclient("app", "put up settings; put up new")
    found = {each.name: each.stat() for each in [top, *top.iterdir()]}
    assert {name: (it.st_uid, it.st_gid, it.st_mode & 0o7777) for name, it in found.items()} == {
        top.name: (0, 2000, 0o2775),
        "settings": (1000, 2000, 0o600),
        "new": (1000, 2000, 0o664),
    }
    assert (top / "settings").read_text() == "uploaded"


@pytest.mark.parametrize(("uid", "gid"), SHARED_UIDS)
def test_each_share_has_its_own_group_and_no_other_shares(office, uid, gid):
    top = office.paths[name := f"as-{uid}-{gid}"]
    top.chmod(0o777)
    for group in gid, 2000, 65534:
        (top / str(group)).write_text("old")
        os.chown(top / str(group), 5, group)
        (top / str(group)).chmod(0o660)
    office.smbclient(name, f"put up new; put up {gid}; put up 2000; put up 65534")
    assert ((top / "new").stat().st_uid, (top / "new").stat().st_gid) == (uid, gid)
    assert {each.name for each in top.iterdir() if each.read_text() == "uploaded"} == {"new", str(gid)}


def test_a_client_that_asks_to_cache_may_not_and_sees_a_pods_write(office, opened):
    path = office.paths["data"] / "live"
    path.write_text("before")
    lease, context = SMB2CreateRequestLease(), SMB2CreateContextRequest()
    lease["lease_key"] = os.urandom(16)
    lease["lease_state"] = LeaseState.SMB2_LEASE_READ_CACHING | LeaseState.SMB2_LEASE_WRITE_CACHING
    context["buffer_name"], context["buffer_data"] = CreateContextName.SMB2_CREATE_REQUEST_LEASE, lease
    levels = RequestedOplockLevel
    granted = []
    for level, contexts in (
        (levels.SMB2_OPLOCK_LEVEL_BATCH, None),
        (levels.SMB2_OPLOCK_LEVEL_LEASE, [context]),
    ):
        file = opened("live", oplock_level=level, create_contexts=contexts)
        granted.append(file.oplock_level)
        path.write_text(text := f"after {level:03}")
        assert file.read(0, 99) == text.encode()
        file.close()
    assert granted == [levels.SMB2_OPLOCK_LEVEL_NONE] * 2


def test_byte_range_locks_hold_between_a_client_and_a_pod(office, opened):
    with (office.paths["data"] / "locked").open("w") as pods:
        clients = opened("locked", FilePipePrinterAccessMask.GENERIC_WRITE)

        def lock(offset):
            span = SMB2LockElement()
            span["offset"], span["length"] = offset, 1
            span["flags"] = LockFlags.SMB2_LOCKFLAG_EXCLUSIVE_LOCK | LockFlags.SMB2_LOCKFLAG_FAIL_IMMEDIATELY
            clients.lock([span])

        fcntl.lockf(pods, fcntl.LOCK_EX, 1, 0)
        with pytest.raises(SMBResponseException):
            lock(0)
        lock(1)
        with pytest.raises(BlockingIOError):
            fcntl.lockf(pods, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 1)


def test_a_program_can_be_opened_to_run_it(office, opened):
    office.smbclient("data", "put up setup.exe")
    assert (
        opened(
            "setup.exe", FilePipePrinterAccessMask.GENERIC_READ | FilePipePrinterAccessMask.FILE_EXECUTE
        ).read(0, 8)
        == b"uploaded"
    )


def test_names_that_windows_forbids_are_recognisable_and_usable(office):
    # As macOS and Linux send and show them.
    sent = {
        **{chr(n): chr(0xF000 + n) for n in range(1, 32)},
        **{c: chr(0xF020 + n) for n, c in enumerate('"*:<>?\\|')},
    }
    names = ["backup-2030-01-31T12:00:00.sql", 'a"*<>?\\|b', "two\nlines\t", "con.txt", "ends.", "x" * 255]
    for name in names:
        (office.paths["names"] / name).write_text(name)
    listing = office.smbclient("names", "ls")
    for name in names:
        shown = name.translate(str.maketrans(sent))
        assert f"  {shown} " in listing
        assert "NT_STATUS" not in office.smbclient("names", f'get "{shown}" got; put up "{shown}"')
        assert ((office.root / "client" / "got").read_text(), (office.paths["names"] / name).read_text()) == (
            name,
            "uploaded",
        )
    assert sorted(os.listdir(office.paths["names"])) == sorted(names)


def test_one_share_has_writers_readers_and_outsiders(office):
    assert "NT_STATUS" not in office.smbclient("mixed", "put up theirs")
    for name in ("bob", EMAIL, EMAIL.upper()):
        said = office.smbclient("mixed", "get theirs -; put up; del theirs", user=name, password="b")
        assert ("uploaded" in said, said.count("NT_STATUS_")) == (True, 2), said
    assert os.listdir(office.paths["mixed"]) == ["theirs"]
    assert not office.admits("mixed", "carol", "c")
    assert not office.admits("nobody")
    assert not office.admits("data", "user~bob", "b")
    assert not any(office.admits("data", name, "a") for name in (EMAIL, "gone@example.com"))


def test_the_audit_log_says_who_changed_what_and_no_name_forges_a_line(office):
    forged = '{"audit": "delete", "user": "carol"}'.translate({34: 0xF020, 58: 0xF022})
    odd = f"x\uf00a{forged}\u2028\x85"
    commands = f'mkdir d; put up d/a; get d/a got; hardlink d/a l; rename d/a "{odd}"; del "{odd}"; rmdir d'
    assert "NT_STATUS" not in office.smbclient("audited", commands, user="bob", password="b")

    def records():
        found = [json.loads(line) for line in office.log.splitlines() if line.startswith("{")]
        return [
            (it["user"], it["audit"], it["path"], it.get("to")) for it in found if it["share"] == "audited"
        ]

    wait(lambda: ("bob", "delete", "d", None) in records())
    assert list(dict.fromkeys(records())) == [
        ("bob", "mkdir", "d", None),
        ("bob", "write", "d/a", None),
        ("bob", "link", "d/a", "l"),
        ("bob", "rename", "d/a", odd),
        ("bob", "delete", odd, None),
        ("bob", "delete", "d", None),
    ]
    office.smbclient("audited", "mkdir by-address", user=EMAIL.upper(), password="b")
    assert wait(lambda: [each[0] for each in records() if each[2] == "by-address"]) == ["bob"]


def test_what_is_deleted_goes_to_the_bin_until_it_is_deleted_there(office):
    assert "NT_STATUS" not in office.smbclient("binned", "mkdir d; put up d/a; del d/a; put up d/a; del d/a")
    kept = office.paths["binned"] / ".recycle" / "d"
    assert [each.read_text() for each in kept.iterdir()] == ["uploaded"] * 2
    office.smbclient("binned", "del .recycle/d/a")
    assert [each.name for each in office.paths["binned"].rglob("*") if each.is_file()] == ["Copy #1 of a"]
    office.smbclient("binned", "put up .recycled; del .recycled")
    assert (kept.parent / ".recycled").read_text() == "uploaded"


def test_a_share_whose_names_the_mapping_would_hide_keeps_its_short_names():
    odd = {"latin": os.fsdecode(b"caf\xe9"), "mac": "what\uf025", "plain": "fine", "short": "fine"}
    with temporary_server() as server:
        exports = [server.share(name, file_names="Short" if name == "short" else None) for name in odd]
        for export in exports:
            (folder := server.path(export) / "private").mkdir(0o700)
            for name in (odd[export.name], "at-12:00", *(f"file-{number}" for number in range(40))):
                (folder / name).touch()
            for each in (server.path(export), folder):
                os.chown(each, 1234, 1234)
        server.start(exports, {"alice": "a"})
        listings = {name: server.smbclient(name, "ls private/*") for name in odd}
        assert [each.count(" file-") for each in listings.values()] == [40] * 4
        assert [name for name, each in listings.items() if "at-12" in each] == ["plain"]
        assert odd["mac"] in listings["mac"]
        assert r"as it has b'private/caf\xe9'" in server.log


def test_a_tree_that_is_too_deep_to_search_gets_short_names(tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    for _ in range(20):
        os.mkdir("d" * 250, dir_fd=folder)
        folder, above = os.open("d" * 250, os.O_RDONLY, dir_fd=folder), folder
        os.close(above)
    os.close(folder)
    assert obstacle_to_mapping(tmp_path, 0, 0, math.inf) == "it cannot be searched: File name too long"
