"""The garbage collector. It does at once what the real one does soon."""

import copy

from volumectl import Key
from volumectl.api.internal import Resource
from volumectl.testing._fake._kinds import Kinds
from volumectl.testing._fake._store import Document, Store
from volumectl.testing._fake._writes import Write


class Collector:
    def __init__(self, store: Store, kinds: Kinds) -> None:
        self._store, self._kinds = store, kinds

    def after(self, write: Write, uid: str) -> None:
        """The object with that UID may have gone, or have been given an owner that has."""
        if write.old:
            self._look_at(write)
        else:
            for dependent in self._dependents(uid):
                self._look_at(dependent)

    def orphan(self, uid: str) -> None:
        for dependent in self._dependents(uid):
            _keep_owners(dependent, [each for each in _owners(dependent.existing()) if each["uid"] != uid])

    def _look_at(self, write: Write) -> None:
        if (content := write.old) is None or "deletionTimestamp" in content["metadata"]:
            return
        living = [each for each in _owners(content) if self._may_exist(each, write.key.namespace)]
        if living == _owners(content):
            return
        write = self._write(write.kind.resource, write.key)
        if living:
            _keep_owners(write, living)
        elif write.delete({}) is None:
            self.after(write, content["metadata"]["uid"])

    def _may_exist(self, owner: Document, namespace: str) -> bool:
        """An owner that cannot be looked up keeps its dependents."""
        for resource in self._kinds.served_in(owner["apiVersion"]):
            if resource.kind == owner["kind"] and (namespace or not resource.namespaced):
                found = self._store.objects.get(
                    (resource, Key(namespace * resource.namespaced, owner["name"]))
                )
                return found is not None and found["metadata"]["uid"] == owner["uid"]
        return True

    def _dependents(self, uid: str) -> list[Write]:
        return [
            self._write(resource, key)
            for (resource, key), content in self._store.objects.items()
            if any(each["uid"] == uid for each in _owners(content))
        ]

    def _write(self, resource: Resource, key: Key) -> Write:
        return Write(
            store=self._store,
            kind=self._kinds[resource],
            key=key,
            manager="kube-controller-manager",
            strict=False,
        )


def _owners(content: Document) -> list[Document]:
    return list(content["metadata"].get("ownerReferences", ()))


def _keep_owners(write: Write, owners: list[Document]) -> None:
    old = write.existing()
    write.patch(copy.deepcopy({**old, "metadata": old["metadata"] | {"ownerReferences": owners}}))
