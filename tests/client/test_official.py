"""Both ways between our client and the `kubernetes` package."""

import asyncio
import json

import pytest
from kubernetes import client as official
from kubernetes import config as loaders
from kubernetes.watch import Watch

from tests.support.kubeconfigs import ACCOUNT, WhoAmI, relay, save
from tests.support.objects import config_map
from volumectl import Client, ConfigError, CredentialError, LeadershipLost, Unauthorized
from volumectl.client.internal import WriteScope, write_scope

pytestmark = pytest.mark.usefixtures("home")


async def user_of(client):
    return (await client.create(WhoAmI()))["status"]["userInfo"]["username"]


async def test_a_client_from_a_configuration_follows_its_hook_and_proxy(parts, control_plane):
    configuration, tokens = official.Configuration(), ["expired"]
    loaders.load_kube_config_from_dict(parts.config(), client_configuration=configuration)
    async with relay("127.0.0.1", control_plane, connect=True) as (port, heads):
        configuration.proxy, configuration.no_proxy = f"http://127.0.0.1:{port}", ""
        async with Client.from_configuration(configuration) as client:
            assert await user_of(client) == ACCOUNT
        assert heads

    configuration = official.Configuration(host=control_plane.url, ca_cert_data=parts.authority)
    configuration.refresh_api_key_hook = lambda each: each.api_key.update(authorization=tokens[0])
    with pytest.raises(ConfigError, match="api_key_prefix"):
        await Client.from_configuration(configuration).__aenter__()
    configuration.api_key_prefix["authorization"] = "Bearer"
    async with Client.from_configuration(configuration) as client:
        with pytest.raises(Unauthorized):
            await user_of(client)
        tokens[0] = parts.token
        assert await user_of(client) == ACCOUNT
    tokens.clear()
    with pytest.raises(CredentialError, match="hook raised IndexError"):
        await Client.from_configuration(configuration).__aenter__()
    with pytest.raises(ConfigError, match="no host"):
        await Client.from_configuration(official.Configuration()).__aenter__()


async def test_the_official_client_sends_through_ours(parts, tmp_path, kube_namespace):
    ns, token = kube_namespace, tmp_path / "token"
    token.write_text("expired")
    async with Client(
        kubeconfig=save(tmp_path / "config", parts.config(user={"tokenFile": "token"}))
    ) as client:
        core = official.CoreV1Api(client.api_client())
        with pytest.raises(RuntimeError, match="to_thread"):
            core.list_namespace()
        with pytest.raises(official.ApiException) as refusal:
            await asyncio.to_thread(core.list_namespace)
        assert refusal.value.status == 401
        token.write_text(parts.admin_token)

        body = official.V1ConfigMap(metadata=official.V1ObjectMeta(name="a", labels={"mine": "a"}))
        await asyncio.to_thread(core.create_namespaced_config_map, ns, body)
        patched = await asyncio.to_thread(core.patch_namespaced_config_map, "a", ns, {"data": {"b": "é"}})
        assert patched.data == {"b": "é"}
        with pytest.raises(official.ApiException) as refusal:
            await asyncio.to_thread(core.create_namespaced_config_map, ns, body)
        assert (refusal.value.status, json.loads(refusal.value.body)["reason"]) == (409, "AlreadyExists")

        events = Watch().stream(core.list_namespaced_config_map, ns, label_selector="mine in (a, b)")
        assert (await asyncio.to_thread(next, events))["object"].metadata.name == "a"
        await client.create(config_map(ns, "b", {"mine": "b"}))
        assert (await asyncio.to_thread(next, events))["object"].metadata.name == "b"
        events.close()

        nobody = client.api_client()
        nobody.set_default_header("Impersonate-User", "nobody")
        with pytest.raises(official.ApiException, match="nobody"):
            await asyncio.to_thread(official.CoreV1Api(nobody).list_namespace)

        def guard():
            raise LeadershipLost("lost")

        async def in_a_pass():
            write_scope.set(WriteScope(guard, {client.internal: ""}, "a/b"))
            await asyncio.to_thread(core.delete_namespaced_config_map, "a", ns)

        with pytest.raises(LeadershipLost):
            await asyncio.create_task(in_a_pass())
        await asyncio.to_thread(core.delete_namespaced_config_map, "a", ns)
        assert {code for code, _, _ in client.internal.statistics()} == {"200", "201", "401", "403", "409"}
