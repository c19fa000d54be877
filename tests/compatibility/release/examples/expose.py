"""Gives each Deployment that has the label example.com/expose a Service on port 80."""

from kubernetes.client import V1Deployment, V1ObjectMeta, V1Service, V1ServicePort, V1ServiceSpec

from volumectl import Key, Manager

manager = Manager("expose")
deployments = manager.informer(V1Deployment, labels="example.com/expose")
services = manager.informer(V1Service, labels="managed-by=expose")


@manager.controller(deployments, owns=[services], workers=4)
async def expose(key: Key) -> None:
    if (app := deployments.lister.get(key)) and app.spec:
        meta = V1ObjectMeta(namespace=key.namespace, name=key.name, labels={"managed-by": "expose"})
        spec = V1ServiceSpec(selector=app.spec.selector.match_labels, ports=[V1ServicePort(port=80)])
        await manager.client.apply(V1Service(metadata=meta, spec=spec), owner=app)
    elif service := services.lister.get(key):
        await manager.client.delete(service)


if __name__ == "__main__":
    manager.main()
