"""A kubeconfig that is given in memory, as from a Secret."""

import base64
import json
import traceback
from types import MappingProxyType

import pytest
import yaml

from tests.support.kubeconfigs import ACCOUNT, WhoAmI, plugin, save
from volumectl import Client, ConfigError

pytestmark = pytest.mark.usefixtures("home")


async def user_of(kubeconfig, **options):
    async with Client(kubeconfig=kubeconfig, **options) as client:
        return (await client.create(WhoAmI()))["status"]["userInfo"]["username"]


async def test_content_in_any_form_connects_and_none_falls_back(parts, tmp_path, monkeypatch):
    config = parts.config()
    windows = yaml.safe_dump(config).replace("\n", "\r\n").encode("utf-8-sig")
    frozen = MappingProxyType(config | {"users": tuple(map(MappingProxyType, config["users"]))})
    for content in (windows, json.dumps(config).encode(), config, frozen):
        assert await user_of(content) == ACCOUNT
    monkeypatch.setenv("KUBECONFIG", str(save(tmp_path / "config", config)))
    for empty in (b"", {}):
        with pytest.raises(ConfigError, match="given in memory has no current-context"):
            await user_of(empty)


async def test_only_trusted_content_reaches_this_machine(parts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "token").write_text(parts.token)
    (tmp_path / "ca").write_bytes(parts.authority)
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "status": {"token": parts.token}}
    provider = {"idp-issuer-url": parts.cluster["server"], "client-id": "a"}
    configs = {
        "exec": parts.config(user=plugin(tmp_path, f"open('ran', 'w'); print({json.dumps(answer)!r})")),
        "tokenFile": parts.config(user={"tokenFile": "token"}),
        "certificate-authority": parts.config(
            {"server": parts.cluster["server"], "certificate-authority": "ca"}
        ),
        "client-certificate": parts.config(user={"client-certificate": "ca"}),
        "client-key": parts.config(user={"client-key": "ca"}),
        "auth-provider": parts.config(user={"auth-provider": {"name": "oidc", "config": provider}}),
    }
    for field, config in configs.items():
        with pytest.raises(ConfigError, match=f"this one has {field}: .* trust_kubeconfig=True"):
            await user_of(config)
    assert not (tmp_path / "ran").exists()
    for field in ("exec", "tokenFile", "certificate-authority"):
        assert await user_of(configs[field], trust_kubeconfig=True) == ACCOUNT
    assert (tmp_path / "ran").exists()


async def test_no_error_quotes_the_content(parts):
    secret = "hunter2's"
    text = yaml.safe_dump(parts.config(user={"token": secret}))
    doubling = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(20))
    faults = [
        (f"a0: &a0 {{a: b}}\n{doubling}".encode(), "expands to over"),
        (text, "pass content as bytes"),
        (json.dumps(parts.config(user={"token": secret})), "pass content as bytes"),
        (base64.b64encode(text.encode()).decode(), "pass content as bytes"),
        (base64.b64encode(text.encode()), "still in base64"),
        (f"a: [{secret}\nb: *{secret}".encode(), "not valid YAML"),
        (parts.config() | {"kind": secret}, "its kind is"),
        (parts.config() | {"current-context": secret}, "no context named"),
        (parts.config({"server": f"ftp://{secret}"}), "the server"),
        (parts.config(parts.cluster | {"proxy-url": secret}), "the proxy"),
        (parts.config(parts.cluster | {"tls-server-name": f"{secret}.."}), "tls-server-name"),
        (parts.config(parts.cluster | {"insecure-skip-tls-verify": secret}), "insecure-skip-tls-verify"),
        (parts.config(user={"token": secret.encode()}, name=secret), r"got `bytes` - at `\$.token`"),
    ]
    for content, cause in faults:
        with pytest.raises(ConfigError, match=cause) as caught:
            await user_of(content)
        assert "hunter2" not in "".join(traceback.format_exception(caught.value))
        assert len(str(caught.value)) < 200
