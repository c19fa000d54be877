"""`auth-provider: oidc` beside kubectl. The ID tokens are a service account's, which the server takes."""

import asyncio
import base64
import json
import ssl

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from tests.support.kubeconfigs import ACCOUNT, WhoAmI, certify, save
from volumectl import Client, CredentialError, Unauthorized


def forged(expiry):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode().rstrip("=")
    return f"e30.{claims}.c2ln"


class Provider:
    """Takes each refresh token once."""

    def __init__(self, id_token):
        self.id_token = id_token
        self.refreshes = 0
        self.wants_form = False

    async def discover(self, request):
        return web.json_response({"token_endpoint": str(request.url.with_path("/token"))})

    async def redeem(self, request):
        form = await request.post()
        by_header = request.headers.get("Authorization") == "Basic " + base64.b64encode(b"cli:s%3At").decode()
        by_form = (form.get("client_id"), form.get("client_secret")) == ("cli", "s:t")
        if not (by_form if self.wants_form else by_header):
            return web.json_response({"error": "invalid_client"}, status=401)
        if (form["grant_type"], form["refresh_token"]) != ("refresh_token", f"hunter{self.refreshes}"):
            refusal = {"error": "invalid_grant", "error_description": form["refresh_token"]}
            return web.json_response(refusal, status=400)
        self.refreshes += 1
        tokens = {"access_token": "a", "refresh_token": f"hunter{self.refreshes}", "id_token": self.id_token}
        return web.json_response(tokens)


@pytest.fixture
async def provider(tmp_path, parts):
    await certify(tmp_path, "idp", "idp", "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "idp.crt", tmp_path / "idp.key")
    provider, app = Provider(parts.token), web.Application()
    app.router.add_get("/realm/.well-known/openid-configuration", provider.discover)
    app.router.add_post("/token", provider.redeem)
    server = Server(app, host="127.0.0.1")
    await server.start_server(ssl=tls)

    def config(**changes):
        settings = {
            "idp-issuer-url": str(server.make_url("/realm/")),
            "idp-certificate-authority": str(tmp_path / "idp.crt"),
            "client-id": "cli",
            "client-secret": "s:t",
            "id-token": forged(1),
            "refresh-token": "hunter0",
        } | {name.replace("_", "-"): value for name, value in changes.items()}
        return parts.config(user={"auth-provider": {"name": "oidc", "config": settings}})

    provider.config = config
    yield provider
    await server.close()


def settings_in(config):
    return config["users"][0]["user"]["auth-provider"]["config"]


async def who(client):
    return (await client.create(WhoAmI()))["status"]["userInfo"]["username"]


async def test_a_valid_id_token_is_used_as_it_is(tmp_path, parts, provider, agreed_user):
    assert await agreed_user(save(tmp_path / "config", provider.config(id_token=parts.token))) == ACCOUNT
    assert provider.refreshes == 0


@pytest.mark.parametrize(("dump", "load"), [(yaml.safe_dump, yaml.safe_load), (json.dumps, json.loads)])
async def test_kubectl_goes_on_with_the_tokens_that_we_saved(
    tmp_path, parts, provider, agreed_user, dump, load
):
    provider.wants_form = dump is json.dumps
    config, path = provider.config(id_token=None), tmp_path / "config"
    config["users"].append({"name": "other", "user": {"token": "12", "as": "2024-05-01", "exec": None}})
    path.symlink_to("real")
    path.write_text(dump(config))
    path.chmod(0o640)
    async with Client(kubeconfig=path) as one, Client(kubeconfig=path) as two:
        assert await asyncio.gather(*map(who, [one, two] * 3)) == [ACCOUNT] * 6
    settings_in(config).update({"id-token": parts.token, "refresh-token": "hunter1"})
    assert load(path.read_text()) == config
    assert (path.is_symlink(), path.stat().st_mode & 0o777, provider.refreshes) == (True, 0o640, 1)
    path.write_text(path.read_text().replace(parts.token, forged(1)))
    assert await agreed_user(path) == ACCOUNT
    assert provider.refreshes == 2


async def test_we_go_on_with_the_tokens_that_kubectl_saved(tmp_path, provider, agreed_user):
    async with Client(kubeconfig=save(tmp_path / "config", provider.config())) as client:
        assert await agreed_user(tmp_path / "config") == ACCOUNT
        assert await who(client) == ACCOUNT
    assert provider.refreshes == 1


@pytest.mark.parametrize("obstacle", ["read-only", "lock"])
async def test_tokens_that_cannot_be_saved_serve_from_memory(
    tmp_path, parts, provider, caplog, monkeypatch, obstacle
):
    monkeypatch.setattr("volumectl.client._token_store._LOCK_TIMEOUT", 0.1)
    monkeypatch.setattr("volumectl.client._credentials._PAUSE", 0)
    path = save(tmp_path / "config", provider.config())
    before = path.read_bytes()
    path.chmod(0o400) if obstacle == "read-only" else (tmp_path / "config.lock").touch()
    async with Client(kubeconfig=path) as client:
        provider.id_token = None
        with pytest.raises(CredentialError, match="gave no id_token"):
            await who(client)
        provider.id_token = parts.token
        assert await who(client) == ACCOUNT
    assert (path.read_bytes(), (tmp_path / "config.lock").exists()) == (before, obstacle == "lock")
    assert "in memory only" in caplog.text
    assert "hunter" not in caplog.text


async def test_a_refused_token_is_replaced_but_not_at_every_refusal(tmp_path, provider, monkeypatch):
    monkeypatch.setattr("volumectl.client._credentials._PAUSE", 0.01)
    async with Client(
        kubeconfig=save(tmp_path / "config", provider.config(id_token=forged(2**40)))
    ) as client:
        assert await who(client) == ACCOUNT
    provider.id_token = forged(2**41)
    config = provider.config(id_token=forged(2**40), refresh_token="hunter1")
    async with Client(kubeconfig=save(tmp_path / "config", config)) as client:
        for _ in range(3):
            with pytest.raises(Unauthorized):
                await who(client)
    assert provider.refreshes == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"refresh_token": "hunter9"}, "400 invalid_grant: sign in again"),
        ({"client_secret": "hunter9"}, "401 invalid_client"),
        ({"refresh_token": ""}, "no refresh-token"),
        ({"idp_certificate_authority": ""}, "server's certificate is refused: self.signed"),
    ],
)
async def test_a_refresh_that_fails_says_why(tmp_path, provider, agreed_user, change, cause):
    assert await agreed_user(save(tmp_path / "config", provider.config(**change))) is None
    async with Client() as client:
        with pytest.raises(CredentialError, match=cause) as raised:
            await who(client)
    assert "hunter" not in str(raised.value)
