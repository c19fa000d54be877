"""Kubeconfigs as people have them. kubectl is the judge: both must reach the same user, or both refuse."""

import asyncio
import base64
import contextlib
import json
import logging
import os
import sys

import pytest
import yaml
from yarl import URL

from tests.support.managers import process
from volumectl import Client, ConfigError, CredentialError, Error, Unstructured
from volumectl.api.views import Namespace
from volumectl.client._config import load_config

WhoAmI = Unstructured.of("authentication.k8s.io/v1", "SelfSubjectReview")
ACCOUNT = "system:serviceaccount:default:default"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, control_plane):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in (
        "KUBECONFIG",
        "KUBERNETES_SERVICE_HOST",
        "HTTPS_PROXY",
        "https_proxy",
        "NO_PROXY",
        "no_proxy",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
async def parts(control_plane):
    admin = load_config(control_plane.kubeconfig, None)
    account_token = (await control_plane.kubectl("create", "token", "default")).strip()

    class Parts:
        authority = admin.authority
        admin_token = admin.user.token
        token = account_token
        cluster = {
            "server": control_plane.url,
            "certificate-authority-data": base64.b64encode(authority).decode(),
        }

        def config(self, cluster=None, user=None, name="c", **context):
            return {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": name,
                "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
                "clusters": [{"name": name, "cluster": cluster or self.cluster}],
                "users": [{"name": name, "user": user or {"token": self.token}}],
            }

    return Parts()


@pytest.fixture
def agreed_user(control_plane, monkeypatch):
    async def ask(*paths):
        """Who both take us for with these files in KUBECONFIG, or None if both refuse."""
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
        kubectl = await asyncio.create_subprocess_exec(
            control_plane.binary("kubectl"),
            *("create", "--raw", "/apis/authentication.k8s.io/v1/selfsubjectreviews", "-f", "-"),
            **dict.fromkeys(["stdin", "stdout", "stderr"], asyncio.subprocess.PIPE),
        )
        review = b'{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}'
        output, complaint = await asyncio.wait_for(kubectl.communicate(review), 60)
        theirs = None if kubectl.returncode else json.loads(output)["status"]["userInfo"]["username"]
        try:
            async with Client() as client:
                ours = (await client.create(WhoAmI()))["status"]["userInfo"]["username"]
        except Error as error:
            ours, complaint = None, (complaint, error)
        assert ours == theirs, complaint
        return ours

    return ask


def save(path, config):
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(config))
    return path


@pytest.mark.parametrize(
    "encode",
    [
        lambda config: yaml.safe_dump(config).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda config: json.dumps(config, indent="\t").encode(),
        lambda config: json.dumps(config).encode("utf-8-sig"),
        lambda config: yaml.safe_dump(config).encode("utf-16"),
        lambda config: ("---\n# mine\n" + yaml.safe_dump({**config, "preferences": None}) + "---\n").encode(),
    ],
    ids=["CRLF and BOM", "JSON with tabs", "JSON with BOM", "UTF-16", "markers and nulls"],
)
async def test_files_as_people_save_them(tmp_path, parts, agreed_user, encode):
    (tmp_path / "config").write_bytes(encode(parts.config()))
    assert await agreed_user(tmp_path / "config") == ACCOUNT


async def test_of_several_files_the_first_wins_and_gaps_are_skipped(tmp_path, parts, agreed_user):
    first, second = parts.config(), parts.config(user={"token": parts.admin_token}, name="d")
    second["users"].append({"name": "c", "user": {"token": parts.admin_token}})
    second["clusters"] += first.pop("clusters")
    (tmp_path / "empty").touch()
    files = [
        tmp_path / "missing",
        tmp_path / "empty",
        save(tmp_path / "a", first),
        save(tmp_path / "b", second),
    ]
    assert await agreed_user(*files) == ACCOUNT
    assert await agreed_user(*reversed(files)) not in (None, ACCOUNT)


async def test_paths_are_relative_to_the_file_that_names_them(tmp_path, parts, agreed_user):
    config = parts.config(
        {"server": parts.cluster["server"], "certificate-authority": "ca.crt"}, {"tokenFile": "token"}
    )
    users = save(tmp_path / "users" / "config", {"users": config.pop("users")})
    clusters = save(tmp_path / "clusters" / "config", config)
    clusters.with_name("ca.crt").write_bytes(parts.authority)
    users.with_name("token").write_text(parts.token + "\r\n")
    assert await agreed_user(clusters, users) == ACCOUNT


async def test_a_token_file_outranks_a_token(tmp_path, parts, agreed_user):
    (tmp_path / "token").write_text(parts.token)
    config = parts.config(user={"token": parts.admin_token, "tokenFile": "token"})
    assert await agreed_user(save(tmp_path / "config", config)) == ACCOUNT


async def test_impersonation_is_honoured(tmp_path, parts, agreed_user):
    config = parts.config(user={"token": parts.admin_token, "as": "viewer", "as-groups": ["a", "b"]})
    assert await agreed_user(save(tmp_path / "config", config)) == "viewer"


@pytest.mark.parametrize(
    ("change", "user"),
    [
        ({"tls-server-name": "kubernetes.default"}, ACCOUNT),
        ({"tls-server-name": "elsewhere.example"}, None),
        ({"certificate-authority-data": ""}, None),
        ({"certificate-authority-data": "", "insecure-skip-tls-verify": True}, ACCOUNT),
        ({"insecure-skip-tls-verify": True}, None),
        ({"certificate-authority-data": "bm90IFBFTQ=="}, None),
    ],
)
async def test_the_servers_certificate_is_checked_as_kubectl_does(tmp_path, parts, agreed_user, change, user):
    assert await agreed_user(save(tmp_path / "config", parts.config(parts.cluster | change))) == user


@contextlib.asynccontextmanager
async def relay(host, plane, connect=False):
    """A TCP relay to the plane, or with `connect` an HTTP proxy that sends every tunnel there."""
    heads = []

    async def pump(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        if connect:
            heads.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", plane.port)
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    server = await asyncio.start_server(serve, host, 0)
    with contextlib.closing(server):
        yield server.sockets[0].getsockname()[1], heads


async def test_an_ipv6_server(tmp_path, control_plane, parts, agreed_user):
    async with relay("::1", control_plane) as (port, _):
        cluster = parts.cluster | {"server": f"https://[::1]:{port}", "tls-server-name": "kubernetes"}
        assert await agreed_user(save(tmp_path / "config", parts.config(cluster))) == ACCOUNT


async def test_a_proxy_url_with_a_password(tmp_path, control_plane, parts, agreed_user):
    async with relay("127.0.0.1", control_plane, connect=True) as (port, heads):
        cluster = parts.cluster | {"proxy-url": f"http://me:secret@127.0.0.1:{port}"}
        assert await agreed_user(save(tmp_path / "config", parts.config(cluster))) == ACCOUNT
    assert len(heads) == 2
    assert all(base64.b64encode(b"me:secret") in head and parts.token.encode() not in head for head in heads)


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("https://api.example:6443", "", True),
        ("https://api.example:6443", ".example", False),
        ("https://192.0.2.1", "other,192.0.2.0/24", False),
        ("https://192.0.2.1", "198.51.100.0/24", True),
        ("https://127.0.0.1:6443", "", False),
    ],
)
def test_proxy_variables_mean_what_they_mean_to_go(tmp_path, monkeypatch, parts, server, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    config = load_config(save(tmp_path / "config", parts.config({"server": server})), None)
    assert config.proxy == (URL("http://proxy.example:3128") if proxied else None)


async def test_a_server_url_with_a_path_prefix(tmp_path, control_plane, parts):
    proxy = [control_plane.binary("kubectl"), f"--kubeconfig={control_plane.kubeconfig}", "proxy", "--port=0"]
    async with process(*proxy, "--api-prefix=/k8s/clusters/a/") as running:
        address = (await running.prints(r"127\.0\.0\.1:\d+"))[0]
        config = save(
            tmp_path / "config",
            parts.config({"server": f"http://{address}/k8s/clusters/a/"}, namespace="shop"),
        )
        async with Client(kubeconfig=config) as client:
            assert "default" in [each.metadata.name for each in await client.list(Namespace)]
            assert client.namespace == "shop"


def plugin(tmp_path, body, **more):
    script = tmp_path / "plugin"
    script.write_text(f"#!{sys.executable} -S\nimport json, os, sys, time\n{body}\n")
    script.chmod(0o700)
    return {
        "exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "./plugin",
            "interactiveMode": "Never",
            **more,
        }
    }


ANSWER = """
asked = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
open(sys.argv[0] + ".runs", "a").write(asked["spec"]["cluster"]["server"] + "\\n")
print(json.dumps({**asked, "status": {"token": os.environ["T"]}}))
"""


async def test_an_exec_plugin_runs_once_for_many_requests(tmp_path, parts, agreed_user):
    user = plugin(
        tmp_path, ANSWER, env=[{"name": "T", "value": parts.token}], provideClusterInfo=True, args=None
    )
    config = save(tmp_path / "config", parts.config(user=user))
    async with Client(kubeconfig=config) as client:
        await asyncio.gather(*(client.create(WhoAmI()) for _ in range(10)))
    assert (tmp_path / "plugin.runs").read_text().split() == [parts.cluster["server"]]
    assert await agreed_user(config) == ACCOUNT


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("sys.exit(3)", "exited with status 3"),
        ("print('hunter2')", "did not print an ExecCredential"),
        ("time.sleep(600)", "did not finish within"),
    ],
)
async def test_a_failing_plugin_fails_the_request(tmp_path, parts, monkeypatch, body, complaint):
    if "sleep" in body:
        monkeypatch.setattr("volumectl.client._credentials._PLUGIN_TIMEOUT", 0.3)
    async with Client(
        kubeconfig=save(tmp_path / "config", parts.config(user=plugin(tmp_path, body)))
    ) as client:
        with pytest.raises(CredentialError, match=complaint) as raised:
            await client.create(WhoAmI())
        assert "hunter2" not in str(raised.value)
        assert not client.internal.statistics()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no current-context"),
        ("current-context: x", "no context named 'x'"),
        ("users:\n- user: {token: hunter2\n", "not valid YAML at line 3"),
        ("- a\n- b", "is not a kubeconfig"),
        ("kind: Pod", "its kind is 'Pod'"),
        ("users: [{name: a}, {name: a}]", "two users of one name"),
        ("\0\1\2", "not valid YAML"),
        ("[" * 100_000, "kubeconfig"),
        ("#" * 17 * 2**20, "larger than 16 MiB"),
    ],
    ids=lambda value: value[:20],
)
async def test_a_broken_kubeconfig_is_named_in_one_line(tmp_path, text, complaint):
    (tmp_path / "config").write_text(text)
    with pytest.raises(ConfigError, match=complaint) as raised:
        await Client(kubeconfig=tmp_path / "config").__aenter__()
    assert "\n" not in str(raised.value)
    assert "hunter2" not in str(raised.value)


async def test_credentials_reach_no_log(tmp_path, parts, fault_proxy, caplog):
    caplog.set_level(logging.DEBUG)
    async with Client(
        kubeconfig=save(tmp_path / "config", parts.config(parts.cluster | {"server": fault_proxy.url}))
    ) as client:
        await client.create(WhoAmI())
        fault_proxy.refuse()
        try:
            await client.create(WhoAmI())
        except Error:
            logging.exception("with %r", client.internal.config)
    assert "TransportError" in caplog.text
    assert parts.token not in caplog.text
