"""Copies Secrets to the namespaces that ask for them, in this cluster and in another.

    kubectl label secret/registry --namespace=shared example.com/replicate=
    kubectl label namespace/shop example.com/secrets-from=shared
    python replicator.py --edge-kubeconfig=edge.yaml

Both sides must agree, or anyone who can make a Secret could put one in any namespace.
"""

import argparse

from volumectl import Cluster, Key, Manager, Object, ObjectMeta, Watch, on_refusal
from volumectl.api.views import Namespace

OFFERED, WANTED_FROM, COPY = "example.com/replicate", "example.com/secrets-from", "example.com/copy"


class Secret(Object, api_version="v1"):
    type: str = "Opaque"
    data: dict[str, bytes] = {}


def copy_of(secret: Secret, namespace: str) -> Secret:
    metadata = ObjectMeta(namespace=namespace, name=secret.metadata.name, labels={COPY: ""})
    return Secret(metadata=metadata, type=secret.type, data=secret.data)


def replicate_to(manager: Manager, target: Cluster, name: str) -> None:
    """A controller for each cluster, so that an outage of one holds up no other."""
    # Not just the offered ones: a Secret that loses its label must lose its copies.
    secrets = manager.informer(Secret, labels=f"!{COPY}")
    copies = target.informer(Secret, labels=COPY)
    namespaces = target.informer(Namespace, labels=WANTED_FROM)
    by_source = namespaces.index(lambda each: [each.metadata.labels[WANTED_FROM]])
    events = manager.event_recorder(name)

    def offered_to(namespace: Namespace) -> list[Key]:
        return secrets.lister.list_keys(namespace=namespace.metadata.labels[WANTED_FROM], labels=OFFERED)

    @manager.controller(secrets, name=name, owns=[copies], watches=[Watch(namespaces, offered_to)])
    async def replicate(key: Key) -> None:
        if (secret := secrets.lister.get(key)) is None:
            return
        asking = by_source.get(key.namespace) if OFFERED in secret.metadata.labels else []
        wanted = [copy_of(secret, each.key.name) for each in asking if not each.metadata.deletion_timestamp]
        with on_refusal(
            lambda error: events.warning(secret, "CopyRefused", f"{target.name}: {error}", once=True)
        ):
            # Otherwise a revoked key would stay where another writer has set it too.
            await target.sync_children(secret, wanted, undo_edits=True)


def make_manager() -> Manager:
    manager = Manager("replicator")
    manager.flags.add_argument("--edge-kubeconfig", help="also copy to the cluster of this kubeconfig")
    replicate_to(manager, manager, "home")
    return manager


if __name__ == "__main__":
    manager = make_manager()

    def setup(flags: argparse.Namespace) -> None:
        if flags.edge_kubeconfig:
            replicate_to(manager, manager.cluster("edge", kubeconfig=flags.edge_kubeconfig), "edge")

    manager.main(setup=setup)
