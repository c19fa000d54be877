"""Kubeconfigs as people have them. kubectl is the judge: both must reach the same user, or both refuse."""

import asyncio
import base64
import contextlib
import json
import logging
import sys
from urllib.parse import unquote_to_bytes

import pytest
import yaml
from yarl import URL

from tests.support.kubeconfigs import ACCOUNT, WhoAmI, plugin, relay, save
from tests.support.managers import process
from volumectl import Client, ConfigError, CredentialError, Error, TransportError
from volumectl.api.views import Namespace
from volumectl.client._config import load_config
from volumectl.client._credentials import _reread, read_stored
from volumectl.client._kubeconfig import User

pytestmark = pytest.mark.usefixtures("home")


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


def as_text(parts, user="", namespace="a", more=""):
    """A kubeconfig with YAML spelled as given. `more` follows the last user."""
    return f"""current-context: c
contexts:
- name: c
  context:
    cluster: c
    user: u
    namespace: {namespace}
clusters:
- name: c
  cluster: {json.dumps(parts.cluster)}
users:
- name: u
  user:
    token:\t{parts.admin_token}
    {user}
{more}"""


@pytest.mark.parametrize(
    ("scalar", "meaning"),
    [
        *[
            (each, each)
            for each in ("=", "2024-05-01", "2024-13-45", "2001-12-14T21:59:43Z", "12:30", "1:2.5")
        ],
        *[(each, each) for each in ("<<", "0x_", "0x" + "f" * 20)],
        ("!mine a", "a"),
        ("!!str 12", "12"),
        ("!!binary YQ==", "a"),
        *[(each, None) for each in ("12", "1.5", "yes", "[a]", '"a\\nb"')],
    ],
)
async def test_a_scalar_means_what_it_means_to_kubectl(tmp_path, parts, agreed_user, scalar, meaning):
    (tmp_path / "config").write_text(as_text(parts, f"as: {scalar}"))
    assert await agreed_user(tmp_path / "config") == meaning


async def test_letters_for_booleans_merges_and_odd_keys(tmp_path, parts, agreed_user):
    text = "1: &shared {as: viewer}\n" + as_text(parts, "<<: *shared", namespace="2024-05-01")
    cluster = f"{{server: '{parts.cluster['server']}', insecure-skip-tls-verify: y}}"
    (tmp_path / "config").write_text(text.replace(json.dumps(parts.cluster), cluster))
    assert await agreed_user(tmp_path / "config") == "viewer"
    assert load_config(tmp_path / "config", None).namespace == "2024-05-01"
    (tmp_path / "config").write_text(text.replace(json.dumps(parts.cluster), cluster.replace(": y", ": n")))
    assert await agreed_user(tmp_path / "config") is None


async def test_a_fault_in_an_entry_that_is_not_used_is_no_error(tmp_path, parts, agreed_user):
    config = parts.config()
    config["users"] += [{"name": "old", "user": {"exec": {"env": [{}]}}}, {"name": "bare"}]
    config["clusters"].append({"name": "old", "cluster": {"certificate-authority": "gone"}})
    config["contexts"].append({"name": "old", "context": {"cluster": "c", "user": "old"}})
    assert await agreed_user(save(tmp_path / "config", config)) == ACCOUNT
    with pytest.raises(ConfigError, match=r"the user 'old' in .* is malformed"):
        load_config(tmp_path / "config", "old")
    # Here kubectl gives up.
    config["users"] += [{"name": "worse", "user": {"token": ["a"]}}, {"name": 7}, "x"]
    assert load_config(save(tmp_path / "config", config), None).user.token == parts.token


@pytest.mark.parametrize("name", ["y", "1e3", "08", "\N{ROCKET}"])
def test_names_that_kubectl_may_refuse_still_load(tmp_path, parts, name):
    config = parts.config(name=name)
    for text in (json.dumps(config), yaml.safe_dump(config)):
        (tmp_path / "config").write_text(text)
        assert load_config(tmp_path / "config", name).user.token == parts.token


async def test_whatever_stands_in_a_field_the_error_is_one_of_ours(tmp_path, parts):
    def variants(value):
        yield from (None, 7, "", "\0", "a\nb", "://[", [], [None], {}, {"a": None})
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            for odd in variants(value[key]):
                changed = value.copy()
                changed[key] = odd
                yield changed

    extension = {"name": "client.authentication.k8s.io/exec", "extension": {}}
    cluster = {"server": parts.cluster["server"], "certificate-authority": "", "extensions": [extension]}
    user = plugin(tmp_path, "", args=["a"], env=[{"name": "a", "value": "b"}], provideClusterInfo=True)
    user |= dict.fromkeys(["tokenFile", "client-key", "as"], "") | {"as-user-extra": {"a": ["b"]}}
    refused = 0
    for config in variants(parts.config(cluster | {"insecure-skip-tls-verify": True}, user)):
        (tmp_path / "config").write_text(json.dumps(config))
        try:
            async with Client(kubeconfig=tmp_path / "config"):
                pass
        except ConfigError:
            refused += 1
    assert refused > 150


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


def test_a_token_file_that_is_emptied_does_not_bring_the_inline_token_back(tmp_path):
    (file := tmp_path / "token").write_text("new")
    first = read_stored(user := User(token="old", token_file=str(file)))
    file.write_text("")
    assert _reread(user, first).authorization == "Bearer new"


@pytest.mark.parametrize("login", ["u:p%E2%82%AC", "u%3Ax:p"])
async def test_a_proxy_gets_the_credentials_that_kubectl_sends(
    tmp_path, parts, control_plane, agreed_user, login
):
    async with relay("127.0.0.1", control_plane, connect=True) as (port, heads):
        config = parts.config()
        config["clusters"][0]["cluster"]["proxy-url"] = f"http://{login}@127.0.0.1:{port}"
        assert await agreed_user(save(tmp_path / "config", config)) == ACCOUNT
    assert len(heads) > 1 and all(base64.b64encode(unquote_to_bytes(login)) in each for each in heads)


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


@contextlib.asynccontextmanager
async def socks(plane, password=None):
    """A SOCKS5 proxy that sends every tunnel to the plane. Gives its port, and the names asked for."""
    names = []

    async def greet(reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        await reader.readexactly(1)
        await counted()
        writer.write(b"\5\2" if password else b"\5\0")
        if password:
            await reader.readexactly(1)
            admitted = (await counted(), await counted()) == (b"me", password)
            writer.write(b"\1\0" if admitted else b"\1\1")
            if not admitted:
                return False
        assert await reader.readexactly(4) == b"\5\1\0\3"
        names.append((await counted()).decode())
        await reader.readexactly(2)
        writer.write(b"\5\0\0\1" + bytes(6))
        return True

    async with relay("127.0.0.1", plane, greet=greet) as (port, _):
        yield port, names


async def test_a_socks_proxy_looks_the_name_up_and_tls_is_still_checked(
    tmp_path, control_plane, parts, agreed_user
):
    async with socks(control_plane, b"p@ss") as (port, names):

        def config(password="p%40ss", name="kubernetes"):
            proxy = f"socks5://me:{password}@localhost:{port}"
            changes = {"server": "https://api.invalid", "proxy-url": proxy, "tls-server-name": name}
            return save(tmp_path / "config", parts.config(parts.cluster | changes))

        assert await agreed_user(config()) == ACCOUNT
        assert names == ["api.invalid"] * 2
        for options, cause in [({"name": ""}, "Hostname mismatch"), ({"password": "hunter2"}, "SOCKS proxy")]:
            assert await agreed_user(config(**options)) is None
            async with Client() as client:
                with pytest.raises(TransportError, match=cause) as raised:
                    await client.create(WhoAmI())
            assert not raised.value.sent
            assert "hunter2" not in str(raised.value)


async def test_a_socks_proxy_from_the_environment(tmp_path, monkeypatch, control_plane, parts, agreed_user):
    cluster = parts.cluster | {"server": "https://api.invalid", "tls-server-name": "kubernetes"}
    async with socks(control_plane) as (port, _):
        monkeypatch.setenv("HTTPS_PROXY", f"socks5://127.0.0.1:{port}")
        monkeypatch.setenv("NO_PROXY", ".api.invalid")
        assert await agreed_user(save(tmp_path / "config", parts.config(cluster))) == ACCOUNT
    monkeypatch.setitem(sys.modules, "python_socks", None)
    with pytest.raises(ConfigError, match=r"volumectl\[socks\]"):
        await Client().__aenter__()


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("https://api.example:6443", "", True),
        ("https://api.example:6443", ".example", False),
        ("https://192.0.2.1", "other,192.0.2.0/24", False),
        ("https://192.0.2.1", "198.51.100.0/24", True),
        ("https://127.0.0.1:6443", "", False),
        ("https://api.example", "*.example", False),
        ("https://api.example", "*.api.example", True),
        ("https://api.example", ".api.example", True),
        ("https://api.example", " other , API.Example", False),
        ("https://a.api.example", "api.example", False),
        ("https://api.example", "pi.example,*pi.example,,:443", True),
        ("https://api.example", "other,*", False),
        ("https://api.example", "api.example:443", False),
        ("https://api.example:6443", "api.example:443", True),
        ("https://api.bücher.example", ".bücher.example", False),
        ("https://192.0.2.1", "192.0.2.1:443", False),
        ("https://192.0.2.1", "192.0.2.1:80,2.1", True),
        ("https://[2001:db8::1]:6443", "[2001:db8:0::1]:6443", False),
        ("https://[2001:db8::1]:6443", "2001:db8::/32", False),
        ("https://[2001:db8::1]:6443", "2001:db8::2,0.0.0.0/0", True),
    ],
)
def test_proxy_variables_mean_what_they_mean_to_go(tmp_path, monkeypatch, parts, server, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("https_proxy", "outranked.example")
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
        ("while True: print('x' * 2**20)", "printed 16 MiB"),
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
        ("a: " + "{a: " * 100_000, "nested too deeply"),
        ("a: *hunter2", "line 1: found undefined alias"),
        ("? [a]\n: b", "not valid YAML at line 1"),
        *[
            (f"current-context: !!{tagged}", "not valid YAML")
            for tagged in ("bool hunter2", "timestamp x", 'int ""', "float hunter2", "binary /w==", "map x")
        ],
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
