from kubernetes.client import V1Deployment, V1ObjectMeta, V1Service, V1ServicePort, V1ServiceSpec

from volumectl import Key, Manager

manager = Manager("expose")
deployments = manager.informer(V1Deployment)
services = manager.informer(V1Service, labels="managed-by=expose")


@manager.controller(deployments, owns=[services])
async def expose(key: Key) -> None:
    if (app := deployments.lister.get(key)) and app.spec and app.metadata:
        meta = V1ObjectMeta(name=key.name, labels={"managed-by": "expose"})
        spec = V1ServiceSpec(selector=app.spec.selector.match_labels, ports=[V1ServicePort(port=80)])
        exposed = "example.com/expose" in (app.metadata.labels or {})
        await manager.sync_children(app, [V1Service(metadata=meta, spec=spec)] if exposed else [])


if __name__ == "__main__":
    manager.main()
