"""What the schema refuses, and what the server does with the same text."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.controllers.smb.cluster import share
from volumectl import Invalid
from volumectl.controllers.smb import _contract
from volumectl.controllers.smb._server._users import MAX_USERS, parse_users, read_secret
from volumectl.controllers.smb.types import SMB

GOOD_NAMES = ["a", "Año 2024", "共有", "हिन्दी", "R&D (it's new)", "backup$", "_x.y-z", "é" * 80, "global 2"]
BAD_NAMES = ["", " a", "a ", "a  b", "a\n", "a\nb", "a\rb", "a\tb", "a\0", "a\u2028b", "a\u00a0b", "a$b", "$"]
BAD_NAMES += [f"a{each}b" for each in '%[]"/\\:|<>+=;,*?#`']
BAD_NAMES += ["global", "GLOBAL", "glo bal", "globals", "Homes", "printers", "IPC$", "admin$", "print$"]


async def refusal(cluster, name="files", **spec):
    with pytest.raises(Invalid) as refused:
        await cluster.smb(name, **spec)
    return str(refused.value)


async def test_the_schema_and_the_server_agree_on_share_names(cluster):
    await cluster.smb(shares=[share(name, "data") for name in GOOD_NAMES])
    assert [each.name for each in (await cluster.find(SMB)).spec.shares] == GOOD_NAMES
    assert _contract.problem_with_names(GOOD_NAMES) is None
    for name in BAD_NAMES:
        assert "spec.shares[0].name" in await refusal(cluster, shares=[share(name, "data")])
        assert _contract.problem_with_names([name]), name
    for pair in ("docs", "Docs"), ("my docs", "mydocs"):
        assert "must differ" in await refusal(cluster, shares=[share(name, "data") for name in pair])
        assert _contract.problem_with_names(pair)


async def test_the_schema_refuses_what_cannot_be_made_safe(cluster):
    for path in ("/etc", "..", "../x", "a/../../b", "a/..", "a\nb", "a\0"):
        assert "relative path" in await refusal(cluster, shares=[share(subPath=path)])
    for users in ([], [""], ["@staff"], ["+staff"], ["&staff"], ["%U"], ["a b"], ["a,b"], ["a\n"], ["-a"]):
        assert "spec.shares[0].users" in await refusal(cluster, shares=[share(users=users)])
    for name in ("1st", "a.b", "a" * 64):
        assert "also a Service's" in await refusal(cluster, name)
    assert "spec.shares" in await refusal(cluster, shares=[])
    assert "spec.usersSecret" in await refusal(cluster, usersSecret="")
    assert "spec.serviceType" in await refusal(cluster, serviceType="ExternalName")
    for zone in ("$(HOME)", "../../etc/passwd", ":/etc/passwd"):
        with pytest.raises(Invalid, match=r"spec\.timeZone"):
            await cluster.smb_class(timeZone=zone)


async def test_the_largest_smb_is_accepted(cluster):
    shares = [share(f"{n:𠮷>80}", "c" * 253, subPath="..a/é b/" * 128) for n in range(64)]
    made = await cluster.smb("a" * 63, shares=shares)
    assert len(made["spec"]["shares"]) == 64


@given(st.text(), st.text("a@%\n ~", min_size=1))
def test_the_server_takes_no_configuration_that_could_be_more_than_text(name, user):
    export = _contract.Export(name, "0", False, [user])
    try:
        assert _contract.decode(_contract.encode([export])).shares == [export]
    except ValueError:
        return
    assert name.isprintable() and not set(name) & set("%[]\\") and set(user) == {"a"}


@pytest.mark.parametrize(
    ("secret", "problem"),
    [
        ({"a": b"\r\n"}, "'a' has an empty password"),
        ({"a": b"one\ntwo"}, "'a' has a line break or NUL inside its password"),
        ({"a": b"one\0two"}, "'a' has a line break or NUL inside its password"),
        ({"a": b"caf\xe9"}, "'a' has a password that is not UTF-8"),
        ({"a": "é".encode() * 128}, "'a' has a password of more than 254 bytes"),
        ({".hidden": b"x"}, "'.hidden' is not a user name"),
        ({"a": b"x", "A": b"y"}, "'A' differs from another key only in case"),
    ],
)
def test_a_bad_user_is_named_and_holds_up_no_other(secret, problem):
    users = parse_users({**secret, "Bob": b"b"})
    assert (users.passwords, users.problems[0]) == ({"bob": "b"}, problem)


def test_too_many_users_are_refused():
    secret = {f"u{n}": b"x" for n in range(MAX_USERS + 1)}
    assert parse_users(secret) == ({}, ["it has 1001 keys, and the limit is 1000"])
    assert len(parse_users(dict(itertools.islice(secret.items(), MAX_USERS))).passwords) == MAX_USERS


def test_a_secret_that_is_swapped_during_the_read_never_looks_empty(tmp_path, monkeypatch):
    for version in ("..old", "..new"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "alice").write_text(version)
    (tmp_path / "..data").symlink_to("..old")
    read_bytes = type(tmp_path).read_bytes

    def swap_first(path):
        if path.parent.name == "..old":
            (tmp_path / "..data").unlink()
            (tmp_path / "..data").symlink_to("..new")
            path.unlink()
        return read_bytes(path)

    monkeypatch.setattr(type(tmp_path), "read_bytes", swap_first)
    assert read_secret(tmp_path) == {"alice": b"..new"}
