"""The README's operator, but with a selector on its own kind, so that objects can leave its cache too."""

from kubernetes.client import V1Deployment, V1ObjectMeta, V1Service, V1ServicePort, V1ServiceSpec

from volumectl import Key, Manager

manager = Manager("expose")
deployments = manager.informer(V1Deployment, labels="example.com/expose")
services = manager.informer(V1Service, labels="managed-by=expose")


@manager.controller(deployments, owns=[services])
async def expose(key: Key) -> None:
    if app := deployments.lister.get(key):
        meta = V1ObjectMeta(name=key.name, labels={"managed-by": "expose"})
        spec = V1ServiceSpec(selector=app.spec.selector.match_labels, ports=[V1ServicePort(port=80)])
        await manager.sync_children(app, [V1Service(metadata=meta, spec=spec)])
    elif service := services.lister.get(key):
        await manager.client.delete(service)
