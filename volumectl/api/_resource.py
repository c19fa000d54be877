"""Where a kind lives on the server, worked out without asking it."""

import re

import msgspec

# For each built-in group: its namespaced kinds, then its cluster-scoped ones.
_BUILT_IN = {
    "": (
        "Binding ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate "
        "ReplicationController ResourceQuota Secret Service ServiceAccount",
        "ComponentStatus Namespace Node PersistentVolume",
    ),
    "admissionregistration.k8s.io": (
        "",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    "apiextensions.k8s.io": ("", "CustomResourceDefinition"),
    "apiregistration.k8s.io": ("", "APIService"),
    "apps": ("ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    "authentication.k8s.io": ("", "SelfSubjectReview TokenReview"),
    "authorization.k8s.io": (
        "LocalSubjectAccessReview",
        "SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview",
    ),
    "autoscaling": ("HorizontalPodAutoscaler", ""),
    "batch": ("CronJob Job", ""),
    "certificates.k8s.io": ("PodCertificateRequest", "CertificateSigningRequest ClusterTrustBundle"),
    "coordination.k8s.io": ("Lease LeaseCandidate", ""),
    "discovery.k8s.io": ("EndpointSlice", ""),
    "events.k8s.io": ("Event", ""),
    "flowcontrol.apiserver.k8s.io": ("", "FlowSchema PriorityLevelConfiguration"),
    "internal.apiserver.k8s.io": ("", "StorageVersion"),
    "lifecycle.k8s.io": ("Eviction EvictionRequest", ""),
    "networking.k8s.io": ("Ingress NetworkPolicy", "IPAddress IngressClass ServiceCIDR"),
    "node.k8s.io": ("", "RuntimeClass"),
    "policy": ("PodDisruptionBudget", ""),
    "rbac.authorization.k8s.io": ("Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    "resource.k8s.io": (
        "ResourceClaim ResourceClaimTemplate",
        "DeviceClass DeviceTaintRule ResourcePoolStatusRequest ResourceSlice",
    ),
    "scheduling.k8s.io": ("CompositePodGroup PodGroup Workload", "PriorityClass"),
    "storage.k8s.io": (
        "CSIStorageCapacity",
        "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    ),
    "storagemigration.k8s.io": ("", "StorageVersionMigration"),
}
_OFFICIAL_NAME = re.compile(r"([A-Z][a-z]+)?(V\d+(?:(?:alpha|beta)\d+)?)([A-Z]\w*)")


class Resource(msgspec.Struct, frozen=True, cache_hash=True):
    """A kind, and its place in the API."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    @property
    def built_in(self) -> bool:
        return self.group in _BUILT_IN

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


def describe(api_version: str, kind: str, plural: str | None, namespaced: bool | None) -> Resource:
    """Fill in the plural by English rules, and the scope from the built-in kinds."""
    if namespaced is None:
        cluster_scoped = _BUILT_IN.get(api_version.rpartition("/")[0], ("", ""))[1]
        namespaced = kind not in cluster_scoped.split()
    return Resource(api_version, kind, plural or _plural(kind.lower()), namespaced)


def describe_official(class_name: str) -> Resource | None:
    """Read a name such as `V1Pod` or `EventsV1Event`. None for a model that is no kind, like `V1PodSpec`."""
    if not (match := _OFFICIAL_NAME.fullmatch(class_name)):
        return None
    prefix, version, kind = (match[1] or "Core").lower(), match[2].lower(), match[3]
    if class_name == "V1Eviction":
        # The body of a pod's `eviction` subresource. Another group has a kind of this name, in alpha.
        return describe("policy/v1", kind, None, None)
    for group, kinds in _BUILT_IN.items():
        if kind in " ".join(kinds).split() and (not match[1] or prefix == (group.split(".")[0] or "core")):
            return describe(f"{group}/{version}".lstrip("/"), kind, None, None)
    return None


def _plural(word: str) -> str:
    if word == "endpoints":
        return word
    if word.endswith(("s", "x", "z", "ch", "sh")):
        return word + "es"
    if re.search("[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + "s"
