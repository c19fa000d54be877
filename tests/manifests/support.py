"""Rendering the manifests, and running what they describe on a control plane that has no node."""

import json
import os
import shutil

import aiohttp
import yaml

from tests.support.docs import ROOT, all_blocks
from tests.support.managers import manager_process
from volumectl.testing import eventually

MANIFESTS = ROOT / "manifests"
CHART = MANIFESTS / "chart"
NAMESPACE = "volumectl-system"


def load(path):
    return list(yaml.safe_load_all((MANIFESTS / path).read_text()))


def named(items, kind, name):
    [found] = [each for each in items if (each["kind"], each["metadata"]["name"]) == (kind, name)]
    return found


def manager_container(deployment):
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    return container


async def render(plane, folder):
    return list(yaml.safe_load_all(await plane.kubectl("kustomize", folder)))


async def render_with(plane, folder, components):
    """The base with these components, through an overlay in `folder`."""
    base = os.path.relpath(MANIFESTS, folder)
    overlay = {"resources": [base], "components": [f"{base}/components/{name}" for name in components]}
    (folder / "kustomization.yaml").write_text(json.dumps(overlay))
    return await render(plane, folder)


async def as_deployed(plane, deployment, *flags):
    """The Deployment's command as a process, with its ServiceAccount's token and ports of its own."""
    account = deployment["spec"]["template"]["spec"]["serviceAccountName"]
    token = await plane.kubectl("create", "token", account, "-n", NAMESPACE)
    kubeconfig = plane.write_kubeconfig(token=token.strip(), namespace=NAMESPACE)
    args = [each for each in manager_container(deployment)["args"] if "-bind-address=" not in each]
    return manager_process(kubeconfig, *flags, program=("-m", "volumectl", *args))


async def endpoint(manager, path):
    return (await manager.prints(rf"serving (http://\S+{path})"))[1]


async def fetch(url, **params):
    async with aiohttp.request("GET", url, params=params, timeout=aiohttp.ClientTimeout(30)) as response:
        return await response.text()


async def ready(manager):
    url = await endpoint(manager, "/readyz")
    await eventually(lambda: fetch(url), lambda text: text == "ok\n", timeout=90)


def blocks_for(test_file, page, language):
    """The blocks that a page says this file tests. Unpack them all, so that a new one cannot be missed."""
    note = f"tested: {os.path.relpath(test_file, ROOT)}"
    return [each.text for each in all_blocks(page) if (each.language, each.note) == (language, note)]


def make_checkout(folder, overlay):
    """A copy of manifests/, and beside it the manual's `overlay`, whose first line names its file."""
    shutil.copytree(MANIFESTS, folder / "manifests")
    path = folder / overlay.splitlines()[0].removeprefix("# ")
    path.parent.mkdir()
    path.write_text(overlay)
    return path
