"""The CRDs and RBAC that follow from what a manager declares."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from volumectl.api import CustomResource, Key, merge_crds
from volumectl.api.internal import definition_of, has_field, resource_of
from volumectl.api.views import Namespace
from volumectl.informers import Informer
from volumectl.reconcile.internal import IDENTITY
from volumectl.runtime._connection import Connection
from volumectl.runtime._declaration import Declaration
from volumectl.runtime._election import Lease
from volumectl.runtime._permissions import Permission, Right
from volumectl.runtime._plan import Plan
from volumectl.runtime._recorder import CoreEvent
from volumectl.runtime._settings import instance_name
from volumectl.webhooks.internal import Secret

Manifest = dict[str, Any]

_RBAC = "rbac.authorization.k8s.io"
_READ = ("get", "list", "watch")
_VERB_ORDER = (*_READ, "create", "update", "patch", "delete")


def crds(plan: Plan, cluster: Connection, account: Key) -> list[Manifest]:
    installation = plan.installation(account.namespace)
    return [installation.with_conversion(merge_crds(*kinds)) for kinds in _definitions(plan, cluster)]


def require_converters(plan: Plan, cluster: Connection) -> None:
    for kinds in _definitions(plan, cluster):
        if len({resource_of(each).version for each in kinds}) > 1:
            plan.converters.require_complete(merge_crds(*kinds))


def _definitions(plan: Plan, cluster: Connection) -> list[list[type[CustomResource]]]:
    """For each CRD, the classes of its versions."""
    used = [right.kind for rights in _rights_by_role(plan, cluster).values() for right in rights]
    found: dict[str, dict[type[CustomResource], None]] = defaultdict(dict)
    for kind in [*used, *(each.kind for each in plan.hooks), *plan.converters.kinds]:
        if definition := definition_of(kind):
            found[str(resource_of(kind))][definition] = None
    return [list(found[name]) for name in sorted(found)]


def rbac(plan: Plan, account: Key, cluster: Connection) -> list[Manifest]:
    namespaces = cluster.access(plan.settings).namespaces
    # Managers that split a cluster by namespace must not overwrite each other's roles.
    prefix = instance_name(plan.name, namespaces)
    metadata = {"name": account.name, "namespace": account.namespace}
    manifests: list[Manifest] = [{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}]
    for group, rights in _rights_by_role(plan, cluster).items():
        by_scope: dict[str, list[Right]] = defaultdict(list)
        for right in rights:
            places = [right.namespace] if right.namespace else namespaces
            for scope in places if right.resource.namespaced and places else [""]:
                by_scope[scope].append(right)
        for scope in sorted(by_scope):
            manifests += _bound_role(
                f"{prefix}-{group}" if group else prefix, scope, by_scope[scope], account
            )
    if plan.settings.leader_elect and not cluster.name:
        scope = plan.settings.leader_election_namespace or account.namespace
        leases = [Right.of(Lease, *_READ, "create", "patch")]
        manifests += _bound_role(f"{prefix}-leader-election", scope, leases, account)
        if plan.settings.share_keys:
            # A role of its own, so that an installation can add it to those that it has.
            manifests += _bound_role(f"{prefix}-share-keys", scope, [Right.of(Lease, "delete")], account)
    installation = plan.installation(account.namespace)
    if installation and not (cluster.name or plan.settings.webhook_cert_dir):
        # These objects alone: whoever can change a webhook configuration can read every write.
        own = Permission(Secret, *_READ, "create", "patch", resource_names=[installation.name])
        trusting = [
            Permission(kind, *_READ, "patch", resource_names=[name]) for kind, name in installation.trusting()
        ]
        name = f"{installation.name}-certificate"
        manifests += _bound_role(name, installation.namespace, [own.internal], account)
        manifests += _bound_role(name, "", [each.internal for each in trusting], account)
    return manifests


def to_yaml(manifests: Iterable[Manifest]) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

    return yaml.dump_all(manifests, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=110)


def _rights_by_role(plan: Plan, cluster: Connection) -> dict[str, list[Right]]:
    here = partial(plan.those_in, cluster.name)
    roles: dict[str, list[Right]] = defaultdict(list)
    roles[""] += _for_informers(here(plan.unclaimed), *_READ)
    for controller in plan.controllers:
        role = roles[controller.group]
        role += _for_informers(here(controller.informers), *_READ)
        role += _for_informers(here(controller.owns), "create", "patch", "delete")
        stated = [each for each in controller.rights if each.cluster == cluster.name]
        if here([controller.sources[0].informer]):
            stated += _for_own_kind(controller)
            if len(here(controller.owns)) < len(controller.owns):
                role.append(Permission(Namespace, "get", resource_names=[IDENTITY]).internal)
        # A status write reads the object when its resourceVersion has moved on. Fields change hands by a
        # patch of the object itself.
        implied = ("get", "patch") if controller.formerly else ("get",)
        role += stated + [
            each._replace(verbs=implied, subresource="") for each in stated if each.subresource == "status"
        ]
    for group in plan.roles_of(cluster.recorders):
        roles[group].append(Right.of(CoreEvent, "get", "create", "patch"))
    return roles


def _for_own_kind(controller: Declaration) -> Iterator[Right]:
    [patch] = _for_informers([controller.sources[0].informer], "patch")
    if controller.toolkit.finalizers:
        yield patch
    if definition_of(patch.kind) and has_field(patch.kind, ("status", "conditions")):
        yield patch._replace(subresource="status")


def _for_informers(informers: Iterable[Informer[Any]], *verbs: str) -> Iterator[Right]:
    for informer in informers:
        yield Right.of(informer.internal.kind, *verbs, namespace=informer.internal.cache.collection.namespace)


def _bound_role(name: str, namespace: str, rights: list[Right], account: Key) -> list[Manifest]:
    verbs: dict[tuple[str, str, tuple[str, ...]], set[str]] = defaultdict(set)
    for each in rights:
        resource = f"{each.resource.plural}/{each.subresource}".rstrip("/")
        verbs[each.resource.group, resource, each.names].update(each.verbs)
    rules = [
        {"apiGroups": [group], "resources": [resource]}
        | ({"resourceNames": list(names)} if names else {})
        | {"verbs": _in_order(verbs[group, resource, names])}
        for group, resource, names in sorted(verbs)
    ]
    kind = "Role" if namespace else "ClusterRole"
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return [
        {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata, "rules": rules},
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": f"{kind}Binding",
            "metadata": dict(metadata),
            "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace}],
        },
    ]


def _in_order(verbs: set[str]) -> list[str]:
    return [verb for verb in _VERB_ORDER if verb in verbs] + sorted(verbs.difference(_VERB_ORDER))
