"""A mutating admission webhook on loopback, for one namespace."""

import asyncio
import base64
import contextlib
import copy
import json
import ssl
import uuid

from aiohttp import web

from tests.support.objects import config_map
from volumectl import ApiError, Client, Unstructured
from volumectl.testing import _servers, eventually

Webhooks = Unstructured.of("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")
_PROBE = "webhook-probe"


class Deny(Exception):
    pass


class Down(Exception):
    pass


@contextlib.asynccontextmanager
async def webhook(plane, namespace, resources, admit, *, operations=("CREATE", "UPDATE")):
    """Calls `admit(obj)` for each write by a service account. It may change `obj`, or raise Deny or Down.

    Yields the list of those requests. It sees a cluster-scoped object too, whatever `namespace` is.
    """
    requests, probed = [], asyncio.Event()

    async def serve(request):
        asked, answer = (await request.json())["request"], {"allowed": True}
        if asked.get("name") == _PROBE:
            probed.set()
            answer = {"allowed": False}
        elif asked["userInfo"]["username"].startswith("system:serviceaccount:default:"):
            requests.append(asked)
            before = asked["object"] or asked["oldObject"]
            try:
                admit(after := copy.deepcopy(before))
            except Deny as denial:
                answer = {"allowed": False, "status": {"message": str(denial)}}
            except Down:
                return web.Response(status=503)
            steps = [
                {"op": "add", "path": f"/{name}", "value": value}
                for name, value in after.items()
                if value != before.get(name)
            ]
            if steps and answer["allowed"]:
                answer |= {"patchType": "JSONPatch", "patch": _base64(json.dumps(steps).encode())}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        return web.json_response({**review, "response": {"uid": asked["uid"], **answer}})

    # The API server's own certificate is good for 127.0.0.1.
    certificate = _servers.certificate(plane._directory)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
    app = web.Application()
    app.router.add_post("/", serve)
    async with Client(kubeconfig=plane.kubeconfig) as admin, contextlib.AsyncExitStack() as stack:
        await (runner := web.AppRunner(app, shutdown_timeout=0.1, access_log=None)).setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        hook = {
            "clientConfig": {
                "url": f"https://127.0.0.1:{runner.addresses[0][1]}/",
                "caBundle": _base64(certificate.read_bytes()),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        rule = {"apiGroups": ["*"], "apiVersions": ["*"]}
        hooks = [
            {
                **hook,
                "name": "test.example.com",
                "rules": [{**rule, "resources": [*resources], "operations": [*operations]}],
            },
            {
                **hook,
                "name": "probe.example.com",
                "rules": [{**rule, "resources": ["configmaps"], "operations": ["CREATE"]}],
                "objectSelector": {"matchLabels": {_PROBE: "yes"}},
            },
        ]
        made = await admin.create(Webhooks(metadata={"name": str(uuid.uuid4())}, webhooks=hooks))

        async def is_in_force():
            probed.clear()
            # Its key is not valid, so it is refused either way.
            with contextlib.suppress(ApiError):
                await admin.create(config_map(namespace, _PROBE, {_PROBE: "yes"}, **{"!": ""}))
            return probed.is_set()

        try:
            await eventually(is_in_force, timeout=60)
            yield requests
        finally:
            await admin.delete(made)
            await eventually(is_in_force, lambda it: not it, timeout=60)


def _base64(data):
    return base64.b64encode(data).decode()
