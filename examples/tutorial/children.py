from kubernetes import client as k8s
from resources import Website

LABEL = "example.com/website"


def metadata(site: Website) -> k8s.V1ObjectMeta:
    return k8s.V1ObjectMeta(name=site.metadata.name, labels={LABEL: site.metadata.name})


def deployment(site: Website) -> k8s.V1Deployment:
    labels = {LABEL: site.metadata.name}
    pages = k8s.V1Volume(name="pages", config_map=k8s.V1ConfigMapVolumeSource(name=site.spec.config_map))
    mount = k8s.V1VolumeMount(name="pages", mount_path="/usr/share/nginx/html")
    nginx = k8s.V1Container(name="nginx", image="nginx:1.28", volume_mounts=[mount])
    pod = k8s.V1PodSpec(containers=[nginx], volumes=[pages])
    spec = k8s.V1DeploymentSpec(
        replicas=site.spec.replicas,
        selector=k8s.V1LabelSelector(match_labels=labels),
        template=k8s.V1PodTemplateSpec(metadata=k8s.V1ObjectMeta(labels=labels), spec=pod),
    )
    return k8s.V1Deployment(metadata=metadata(site), spec=spec)


def service(site: Website) -> k8s.V1Service:
    spec = k8s.V1ServiceSpec(selector={LABEL: site.metadata.name}, ports=[k8s.V1ServicePort(port=80)])
    return k8s.V1Service(metadata=metadata(site), spec=spec)
