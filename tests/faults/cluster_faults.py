"""Faults inside a real control plane: an admission webhook, and a restore of etcd."""

import asyncio
import base64
import contextlib
import itertools
import json
import shutil
import ssl

from aiohttp import web

from tests.faults.harness import Service
from volumectl import ApiError, Unstructured
from volumectl.testing import _servers, eventually

Webhooks = Unstructured.of("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")


@contextlib.asynccontextmanager
async def webhook(site, *, failing=False, warnings=()):
    """Stamps each write of a Service by an operator, or fails, so that the server answers 500.

    The writes of others only get `warnings`.
    """
    stamps, in_force = itertools.count(), asyncio.Event()

    async def admit(request):
        asked = (await request.json())["request"]
        if asked["name"] == "probe":
            in_force.set()
            answer = {"allowed": False}
        elif not asked["userInfo"]["username"].startswith("system:serviceaccount:"):
            answer = {"allowed": True, "warnings": list(warnings)}
        elif failing:
            return web.Response(status=503)
        else:
            patch = [{"op": "add", "path": "/metadata/annotations", "value": {"stamp": str(next(stamps))}}]
            answer = {"allowed": True, "patchType": "JSONPatch", "patch": _base64(json.dumps(patch).encode())}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        return web.json_response({**review, "response": {"uid": asked["uid"], **answer}})

    async def is_in_force():
        # It has no ports, so it is refused either way.
        with contextlib.suppress(ApiError):
            await site.admin.create(Service(metadata={"namespace": site.namespace, "name": "probe"}))
        return in_force.is_set()

    # The API server's own certificate is good for 127.0.0.1.
    certificate = _servers.certificate(site.plane._directory)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
    app = web.Application()
    app.router.add_post("/", admit)
    async with contextlib.AsyncExitStack() as stack:
        await (runner := web.AppRunner(app, shutdown_timeout=0.1, access_log=None)).setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        url = f"https://127.0.0.1:{runner.addresses[0][1]}/"
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"]}
        hook = {
            "name": "stamp.example.com",
            "clientConfig": {"url": url, "caBundle": _base64(certificate.read_bytes())},
            "rules": [{**rule, "operations": ["CREATE", "UPDATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        made = await site.admin.create(Webhooks(metadata={"name": site.namespace}, webhooks=[hook]))

        async def is_gone():
            in_force.clear()
            return not await is_in_force()

        await eventually(is_in_force, timeout=60)
        try:
            yield
        finally:
            await site.admin.delete(made)
            await eventually(is_gone, timeout=60)


async def lose_recent_history(operator, change):
    """Back etcd up, have the operator see `change`, and restore. Returns once the operator has converged."""
    site, mirrors = operator.site, (operator.deployments, operator.services)
    data, backup = site.plane._directory / "etcd-data", site.plane._directory / "etcd-backup"
    await _while_down(site.plane, lambda: shutil.copytree(data, backup))
    await change()
    # More versions than a server uses up as it starts, and then a last change to each cache.
    await site.deploy("busy")
    for number in range(100):
        await site.patch("busy", {"metadata": {"annotations": {"number": str(number)}}})
    await site.deploy("ghost")
    await operator.converged()

    for mirror in mirrors:
        mirror.restoring = True
    await _while_down(site.plane, lambda: (shutil.rmtree(data), backup.rename(data)))
    await site.deploy("after-restore")
    await operator.converged()
    for mirror in mirrors:
        mirror.restoring = False
    await site.delete("after-restore")


async def _while_down(plane, work):
    await plane.stop_api_server()
    await plane._supervise(plane._running().kill, _servers.ETCD)
    await asyncio.to_thread(work)
    for path in plane._directory.iterdir():
        if path.is_socket():
            path.unlink()
    version = await plane._run(_servers.API_SERVER, ["--version"], timeout=120)
    environment = _servers.etcd_environment(version)
    await plane._launch(_servers.ETCD, _servers.etcd_flags(), plane._directory, environment)
    await plane._wait_for(
        _servers.ETCD, lambda: asyncio.to_thread((plane._directory / _servers.ETCD_SOCKET).exists)
    )
    await plane.start_api_server()


def _base64(data):
    return base64.b64encode(data).decode()
