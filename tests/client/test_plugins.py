"""Exec plugins: what they may print, how long they may take, and the terminal."""

import asyncio
import json
import os
import sys

import pytest

from tests.support.kubeconfigs import ACCOUNT, WhoAmI, plugin, save
from tests.support.managers import process
from volumectl import Client, CredentialError, Manager
from volumectl.api.views import Namespace
from volumectl.testing import eventually

VERSION = "client.authentication.k8s.io/v1"


def answer(**status):
    return json.dumps({"apiVersion": VERSION, "kind": "ExecCredential", "spec": None, "status": status})


@pytest.mark.parametrize(
    ("output", "user"),
    [
        (
            answer(token="T", clientCertificateData=None, clientKeyData=None, expirationTimestamp=None),
            ACCOUNT,
        ),
        (answer(token="T", expirationTimestamp="0001-01-01T00:00:00Z"), ACCOUNT),
        (answer(token="T", expirationTimestamp="9999-12-31T23:59:59.123456789-07:00"), ACCOUNT),
        (
            f'apiVersion: {VERSION}\nstatus:\n  token: "T"\n  expirationTimestamp: 2999-01-01T00:00:00Z',
            ACCOUNT,
        ),
        (answer(token=None), None),
        (answer(token="T", expirationTimestamp="soon"), None),
        (answer(token="T", clientCertificateData="a", clientKeyData="b"), None),
        (answer(token="T").replace("/v1", "/v1beta1"), None),
    ],
    ids=["nulls", "zero time", "end of time", "YAML", "no token", "bad time", "bad pair", "other version"],
)
async def test_a_plugins_output_means_what_it_means_to_kubectl(tmp_path, parts, agreed_user, output, user):
    body = "assert sys.argv[1:] == ['=', '']\nprint({!r})".format(output.replace('"T"', f'"{parts.token}"'))
    config = save(tmp_path / "config", parts.config(user=plugin(tmp_path, body, args=["=", None])))
    config.write_text(config.read_text().replace("'='", "="))
    assert await agreed_user(config) == user


def signing_in(tmp_path, parts):
    """A kubeconfig whose plugin answers once the file `signed-in` exists."""
    body = f"""
print(os.getpid(), file=open({str(tmp_path / "runs")!r}, "a"), flush=True)
while not os.path.exists({str(tmp_path / "signed-in")!r}):
    time.sleep(0.02)
print({answer(token=parts.admin_token)!r})
"""
    (tmp_path / "runs").touch()
    return save(tmp_path / "config", parts.config(user=plugin(tmp_path, body)))


async def test_a_sign_in_outlasts_deadlines_and_callers_who_give_up(tmp_path, parts, monkeypatch):
    loop = asyncio.get_running_loop()
    async with Client(kubeconfig=signing_in(tmp_path, parts)) as client:
        impatient, patient = (asyncio.create_task(client.create(WhoAmI())) for _ in range(2))
        await eventually((tmp_path / "runs").read_text)
        impatient.cancel()
        monkeypatch.setattr(loop, "time", lambda real=loop.time: real() + 300)
        await asyncio.sleep(0.01)
        (tmp_path / "signed-in").touch()
        assert (await patient)["status"]["userInfo"]["username"]
    assert len((tmp_path / "runs").read_text().split()) == 1


async def test_closing_the_client_ends_its_plugin(tmp_path, parts):
    async with Client(kubeconfig=signing_in(tmp_path, parts)) as client:
        waiting = asyncio.create_task(client.create(WhoAmI()))
        pid = int(await eventually((tmp_path / "runs").read_text))
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    with pytest.raises(CredentialError, match="closed"):
        await waiting


async def test_a_manager_says_that_it_waits_for_a_plugin(tmp_path, parts, monkeypatch):
    monkeypatch.setattr("volumectl.client._middleware._WATCH_PATIENCE", 0.05)
    manager = Manager("waits", kubeconfig=signing_in(tmp_path, parts))
    namespaces = manager.informer(Namespace)
    async with manager:
        await eventually(lambda: "still waiting for the credential plugin" in str(manager.problems()))
        (tmp_path / "signed-in").touch()
        await eventually(lambda: not manager.problems() and namespaces.lister.list(), timeout=60)
    assert len((tmp_path / "runs").read_text().split()) == 1


WHO_AM_I = """
import asyncio
from volumectl import Client, Unstructured
async def main():
    async with Client() as client:
        review = await client.create(Unstructured.of("authentication.k8s.io/v1", "SelfSubjectReview")())
        print(review["status"])
asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("mode", "terminal", "seen"),
    [
        ("IfAvailable", True, "True typed"),
        ("Always", True, "True typed"),
        ("Never", True, "False typed"),
        ("IfAvailable", False, "False"),
        ("Always", False, None),
    ],
)
async def test_a_plugin_gets_the_terminal_as_from_kubectl(
    tmp_path, control_plane, parts, mode, terminal, seen
):
    body = f"""
interactive = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]["interactive"]
assert interactive == os.isatty(0)
typed = (sys.stdin if interactive else open("/dev/tty")).readline() if {terminal} else ""
print("[" + f"{{interactive}} {{typed}}".strip() + "]", file=sys.stderr)
print({answer(token=parts.token)!r})
"""
    config = save(tmp_path / "config", parts.config(user=plugin(tmp_path, body, interactiveMode=mode)))
    for program in ([control_plane.binary("kubectl"), "auth", "whoami"], [sys.executable, "-c", WHO_AM_I]):
        keyboard, device = os.openpty()
        with open(keyboard, "wb", buffering=0) as keys, open(device, "rb") as stdin:
            keys.write(b"typed\n")
            async with process(
                *(["setsid", "--ctty"] if terminal else []),
                *program,
                stdin=stdin if terminal else asyncio.subprocess.DEVNULL,
                env={**os.environ, "KUBECONFIG": str(config)},
            ) as running:
                status = await running.wait()
        if seen:
            assert (status, f"[{seen}]" in running.output, ACCOUNT in running.output) == (0, True, True)
        else:
            assert (status, "terminal" in running.output) == (1, True)
