"""Groups, a domain's terms, and what a class lets a Service have."""

import configparser
import json
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.controllers.smb.cluster import ConfigMap, Deployment, Service, pod_spec, share
from tests.support.managers import settled
from volumectl.controllers.smb import _contract
from volumectl.controllers.smb._contract import Domain, Export
from volumectl.controllers.smb._server import _domain, _files
from volumectl.controllers.smb._server._audit import Audit
from volumectl.controllers.smb._server._programs import Programs, SambaError
from volumectl.testing import eventually

DIRECTORY = {"realm": "corp.test", "nameServers": ["192.0.2.53"], "joinSecret": "join"}


async def exports(cluster):
    config = _contract.decode((await cluster.find(ConfigMap))["data"][_contract.CONFIG_FILE])
    return {each.name: (each.users, [*each.read_only_users], each.read_only) for each in config.shares}


async def test_groups_stand_for_their_members_and_a_missing_one_admits_nobody(cluster, running):
    await cluster.claims("data")
    groups = [{"name": "staff", "members": ["alice", "bob"]}, {"name": "Año 1", "members": ["bob", "carol"]}]
    shares = [
        share("mixed", "data", groups=["staff"], users=["dave"], readOnlyGroups=["Año 1"]),
        share("open", "data", readOnlyUsers=["bob"]),
        share("typo", "data", groups=["staf"]),
        share("unsure", "data", readOnlyGroups=["interns"]),
    ]
    await cluster.smb(shares=shares, groups=groups)
    async with running():
        status = await cluster.reports("GroupMissing", "'interns', 'staf'")
    assert [each.name for each in status.shares] == ["mixed", "open", "typo", "unsure"]
    assert await exports(cluster) == {
        "mixed": (["alice", "bob", "carol", "dave"], ["bob", "carol"], False),
        "open": (None, ["bob"], False),
        "typo": ([], [], False),
        "unsure": (None, [], True),
    }


async def test_a_class_decides_what_a_service_and_a_domains_pod_get(cluster, running):
    await cluster.claims("data", "other")
    smb_class = await cluster.smb_class(
        allowedServiceTypes=["LoadBalancer"],
        serviceAnnotations={"example.com/pool": "office", "example.com/address": "any"},
        allowedServiceAnnotations=["example.com/address"],
        externalTrafficPolicy="Local",
        imagePullSecrets=["mirror"],
        activeDirectory=DIRECTORY,
    )
    asked = {"example.com/pool": "public", "example.com/address": "192.0.2.9"}
    smb = await cluster.smb(className=cluster.namespace, serviceType="LoadBalancer", serviceAnnotations=asked)
    await cluster.smb("thief", shares=[share("other")], usersSecret="join")
    async with running() as manager:
        await cluster.reports("InvalidUsers", "leave out usersSecret")
        await cluster.reports("InvalidUsers", "join account", "thief")
        await cluster.edit(smb, usersSecret=None)
        status = await cluster.reports("AnnotationNotAllowed", "example.com/pool")
        assert status.kerberos_host.endswith(".corp.test")
        await settled(manager)
        service, pod = await cluster.find(Service), pod_spec(await cluster.find(Deployment))
        assert asked | {"example.com/pool": "office"} == service["metadata"]["annotations"]
        assert (service["spec"]["externalTrafficPolicy"], pod["imagePullSecrets"]) == (
            "Local",
            [{"name": "mirror"}],
        )
        everyone = [*pod["initContainers"], *pod["containers"]]
        assert [each["name"] for each in everyone if "'join'" in str(each["volumeMounts"])] == ["join"]
        assert await cluster.find(Deployment, "thief") is None
    async with running() as manager:
        await settled(manager)
        assert await cluster.find(Service) == service
        await cluster.edit(smb_class, serviceAnnotations=None, allowedServiceAnnotations=None)
        await cluster.child(Service, lambda it: "annotations" not in it["metadata"])
        # A class for other namespaces says nothing of this one's Secrets.
        await cluster.edit(smb_class, namespaceSelector={"matchLabels": {"team": "another"}})
        await eventually(lambda: cluster.find(Deployment, "thief"))
    assert (await cluster.find(Deployment))["metadata"]["generation"] == 1


def test_an_older_image_refuses_what_it_would_misread_and_nothing_else_changes():
    plain = Export("data", "0", False, ["alice"])
    assert json.loads(_contract.encode([plain], audits=False, logins={})) == {
        "shares": [{"name": "data", "directory": "0", "readOnly": False, "users": ["alice"]}]
    }
    for text in (
        _contract.encode([plain._replace(read_only_users=["alice"])]),
        _contract.encode([plain], audits=True),
    ):
        # That is the first thing that every image checks.
        assert "newer image" in _contract.problem_with_names(
            each["name"] for each in json.loads(text)["shares"]
        )
    with pytest.raises(ValueError, match="newer image"):
        _contract.decode('{"shares": [], "fromTheFuture": true}')


HOSTILE = st.lists(
    st.sampled_from([*'a1 .@\n\r%\\"[]=;#*+&|$', "\u2028", "@b.c", "\nguest ok = yes"]), max_size=5
).map("".join)
NAMES = st.one_of(st.just("alice"), HOSTILE)


@given(
    NAMES,
    NAMES,
    st.one_of(st.just("a@b.c"), HOSTILE),
    st.one_of(st.just("A.B"), HOSTILE),
    HOSTILE,
    st.one_of(st.just(7), HOSTILE),
)
def test_every_new_name_is_refused_or_stays_text(reader, user, email, realm, group, number):
    export = Export("data", "0", False, [], [group], [reader], [group], (number, 0), True)
    try:
        config = _contract.decode(
            _contract.encode([export], logins={email: user}, domain=Domain(realm, "SMB1", group))
        )
    except ValueError:
        return
    mounted = _files.Mounted(config.shares[0], Path("/shares/0"), _files.Owner(*config.shares[0].run_as))
    text = _files.smb_conf([mounted], _domain._settings(config.domain, "W"), _files.LOCAL, None)
    parser = configparser.RawConfigParser(delimiters="=")
    parser.read_string(text)
    assert (parser.sections(), "%" in text, "guest ok" in text) == (["global", "data"], False, False)
    assert parser["data"]["read list"].split() == [f"user~{reader}"]
    assert _files.username_map([user.lower()], config.logins).split()[3:] == [
        f"!user~{user.lower()}",
        "=",
        email,
        "!guest~",
        "=",
        f"user~{user.lower()}",
    ]


@given(st.text())
def test_no_line_of_sambas_own_passes_for_a_record(text):
    audit = Audit([Export("data", "0", False, None)], "/shares")
    for line in (text, f"{text}|0|192.0.2.1|bob|unlinkat|ok|/shares/0/a"):
        entry = audit.entry(line)
        assert (entry.startswith("smbd: "), entry.isascii() and entry.isprintable()) == (True, True)


@pytest.mark.parametrize(
    ("offsets", "reason", "saying"),
    [
        ([0, None, 299, None, None, 0, None, None, None], "DomainUnreachable", "answers"),
        ([-900], "ClockSkewed", "15 minutes ahead"),
    ],
)
def test_lasting_trouble_with_the_domain_ends_the_monitor(tmp_path, monkeypatch, offsets, reason, saying):
    """A stand-in for `net`, as the real controller has this machine's clock."""
    answers = iter(offsets)

    def net(*_):
        if (offset := next(answers)) is None:
            raise SambaError("ads_connect: No logon servers")
        return json.dumps({"Server time": time.time() + offset})

    monkeypatch.setattr(Programs, "run", net)
    with pytest.raises(_domain.DomainTrouble, match=saying) as caught:
        _domain.monitor(Domain("CORP.TEST", "SMB1", ""), tmp_path, lambda _: False)
    assert (caught.value.exit_code, list(answers)) == (_contract.EXIT_CODES[reason], [])
    assert not (tmp_path / _contract.DOMAIN_IS_WELL).exists()


def test_a_controller_that_hangs_during_the_join_is_unreachable(tmp_path, monkeypatch):
    def net(_, *command, **__):
        if "info" in command:
            return json.dumps({"Server time": time.time()})
        raise subprocess.TimeoutExpired(command, 60)

    monkeypatch.setattr(Programs, "run", net)
    (account := tmp_path / "account").mkdir()
    for name in ("username", "password"):
        (account / name).write_text("joiner")
    with pytest.raises(_domain.DomainTrouble) as caught:
        _domain.join(_contract.Config([]), Domain("CORP.TEST", "SMB1", ""), tmp_path, account)
    assert caught.value.exit_code == _contract.EXIT_CODES["DomainUnreachable"]


def test_addresses_that_samba_logs_alike_are_blamed_on_neither_user():
    share = Export("data", "0", False, None)
    audit = Audit([share], "/shares", {"a+b@c.d": "alice", "a'b@c.d": "bob"})
    prefix = audit.settings(share)["full_audit:prefix"].replace("%U", "a_b_c.d")
    assert json.loads(audit.entry(f"{prefix}|unlinkat|ok|/shares/0/a"))["user"] == "a_b_c.d"


@pytest.mark.parametrize(
    ("said", "paths"),
    [
        ("unlinkat|ok|/shares/0/keep.txt|x", ("keep.txt|x", None)),
        ("openat|ok|w|/shares/0/real|x/f", ("real|x/f", None)),
        ("renameat|ok|/shares/0/a|b|/shares/0/c|d", ("a|b", "c|d")),
    ],
)
def test_a_separator_in_a_name_does_not_blame_another_file(said, paths):
    audit = Audit([share := Export("data", "0", False, None)], "/shares")
    record = json.loads(audit.entry(f"{audit.settings(share)['full_audit:prefix']}|{said}"))
    assert (record["path"], record.get("to")) == paths
