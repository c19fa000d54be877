import asyncio
import base64
import json
import os

import pytest

from tests.support.kubeconfigs import WhoAmI
from volumectl import Client, Error
from volumectl.client._config import load_config


@pytest.fixture
def home(tmp_path, monkeypatch, control_plane):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in (
        "KUBECONFIG",
        "KUBERNETES_SERVICE_HOST",
        "HTTP_PROXY",
        "http_proxy",
        "HTTPS_PROXY",
        "https_proxy",
        "NO_PROXY",
        "no_proxy",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
async def parts(control_plane, home):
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
def agreed_user(control_plane, home, monkeypatch):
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
