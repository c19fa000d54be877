"""A web service that lists pods from a cache, which starts and stops with the application.

It serves http://127.0.0.1:8000/pods?namespace=shop&labels=app=web, and /readyz.
"""

from collections.abc import AsyncIterator

from aiohttp import web

from volumectl import Client, NotSynced, SharedInformerFactory
from volumectl.api.views import Pod


def make_app() -> web.Application:
    client = Client()
    factory = SharedInformerFactory(client)
    pods = factory.informer(Pod)

    async def run_informers(app: web.Application) -> AsyncIterator[None]:
        async with client, factory:
            yield

    async def list_pods(request: web.Request) -> web.Response:
        try:
            found = pods.lister.list(
                namespace=request.query.get("namespace"), labels=request.query.get("labels", "")
            )
        except ValueError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        except NotSynced as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from None
        return web.json_response({str(pod.key): pod.spec.node_name for pod in found})

    async def ready(request: web.Request) -> web.Response:
        problems = factory.problems()
        return web.Response(status=503 if problems else 200, text="\n".join(problems))

    app = web.Application()
    app.cleanup_ctx.append(run_informers)
    app.add_routes([web.get("/pods", list_pods), web.get("/readyz", ready)])
    return app


if __name__ == "__main__":
    web.run_app(make_app(), host="127.0.0.1", port=8000)
