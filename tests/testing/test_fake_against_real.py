"""Random writes go to the fake and to the real server, which must answer alike, `managedFields` and all.

For a longer run, set VOLUMECTL_FAKE_SEEDS to a number of seeds.
"""

import json
import os
import random

import pytest

from tests.support.gizmos import Gizmo
from tests.support.widgets import ConfigMap
from volumectl import ApiError, Key, Manager, NotFound
from volumectl.api.internal import codec, resource_of
from volumectl.api.views import Namespace
from volumectl.testing import install_operator

SEEDS, WRITES = int(os.environ.get("VOLUMECTL_FAKE_SEEDS", "8")), 25
FORMS = ["create", *["apply"] * 6, *["merge"] * 3, "steps", "delete"]


class Dice(random.Random):
    """Values come from small sets, so that writers meet."""

    def some(self, chance=0.4, **makers):
        return {name: make() for name, make in makers.items() if self.random() < chance}

    def names(self):
        return self.sample("abcd", self.randrange(4))

    def text(self):
        return self.choice("xy")

    def mapping(self):
        return {name: self.text() for name in self.names()}

    def rarely(self, odd, usual):
        return odd if self.random() < 0.04 else usual

    def metadata(self):
        return self.some(
            0.25,
            labels=lambda: self.rarely({"a": "not valid"}, self.mapping()),
            annotations=self.mapping,
            finalizers=lambda: [f"example.com/{name}" for name in self.names()],
        )

    def container(self):
        return {"name": "main"} | self.some(
            ports=lambda: [
                {
                    "containerPort": ord(name),
                    **self.some(protocol=lambda: self.choice(["TCP", "UDP"]), name=self.text),
                }
                for name in self.names()
            ],
            resources=lambda: {"limits": {"cpu": self.rarely(True, self.choice([1, 0.5, "2"]))}},
        )

    def gizmo(self):
        def gears():
            names = self.rarely(["a", "a"], self.names())
            return [
                {"name": name, **self.some(teeth=lambda: self.randrange(2), note=self.text)} for name in names
            ]

        def spec():
            return self.rarely({"typo": 1}, {}) | self.some(
                0.3,
                count=lambda: self.rarely(self.choice([-1, "many"]), self.randrange(3)),
                motor=lambda: self.some(
                    0.6, power=lambda: self.randrange(2), fuel=lambda: self.rarely("sun", "oil")
                ),
                gears=gears,
                tags=self.names,
                steps=self.names,
                settings=self.mapping,
                extra=lambda: self.some(0.6, deep=self.mapping, list=self.names, text=self.text),
                selector=lambda: {"matchLabels": self.mapping()},
                container=self.container,
            )

        status = self.some(0.6, made=lambda: self.randrange(2), notes=self.mapping)
        return self.some(0.9, spec=spec) | self.some(0.5, status=lambda: status)

    def config_map(self):
        return self.rarely({"typo": 1}, {}) | self.some(
            0.8, data=lambda: self.rarely({"a": 1}, self.mapping())
        )

    def with_removals(self, value):
        if not isinstance(value, dict):
            return value
        return {
            name: None if self.random() < 0.2 else self.with_removals(part) for name, part in value.items()
        }

    def steps(self, content):
        def places(value, path):
            for name, part in value.items() if isinstance(value, dict) else ():
                yield f"{path}/{name}", part
                yield from places(part, f"{path}/{name}")

        found = [each for each in places(content, "") if each[0] != "/metadata"] or [("/metadata/labels", {})]
        path, value = self.choice(found)
        return [
            {"op": "remove", "path": path}
            if self.random() < 0.4
            else {"op": "add", "path": path, "value": value}
        ]

    def write(self, kind):
        form = self.choice(FORMS)
        content = self.gizmo() if kind is Gizmo else self.config_map()
        metadata = self.metadata()
        if form == "merge":
            content, metadata = self.with_removals(content), self.with_removals(metadata)
        # A wrong type in the part that a write ignores makes the server forget who owns what.
        may_be_status = kind is Gizmo and form not in ("create", "delete") and "many" not in str(content)
        return {
            "form": form,
            "body": self.steps({**content, "metadata": metadata})
            if form == "steps"
            else {**content, "metadata": metadata},
            "status": self.random() < 0.25 and may_be_status,
            "query": {"fieldManager": self.choice(["ann", "bob"]), "fieldValidation": "Strict"}
            | ({"force": "true"} if form == "apply" and self.random() < 0.7 else {}),
            "dry_run": self.random() < 0.1,
            "version": self.choice([None] * 6 + ["current", "current", "stale"]),
        }


class Side:
    """One object on one server."""

    def __init__(self, client, kind, namespace, name, is_fake):
        self.client, self.resource = client, resource_of(kind)
        root = "apis" if self.resource.group else "api"
        self.collection = f"/{root}/{self.resource.api_version}/namespaces/{namespace}/{self.resource.plural}"
        self.name, self.version, self.stored, self.is_fake = name, None, None, is_fake

    async def outcome(self, write):
        try:
            answer = comparable(json.loads(await self._send(**write)))
        except ApiError as error:
            answer = type(error).__name__
        try:
            stored = json.loads(await self.client.request("GET", f"{self.collection}/{self.name}"))
        except NotFound:
            stored = {}
        before, self.version = self.version, stored.get("metadata", {}).get("resourceVersion")
        was, self.stored = self.stored, comparable(stored)
        # The server can also move a version for what no read shows, or for the times in managedFields.
        moved = before != self.version and (self.is_fake or was != self.stored)
        return {"answer": answer, "stored": self.stored, "moved": moved}

    async def _send(self, form, body, status, query, dry_run, version):
        path = f"{self.collection}/{self.name}" + "/status" * status
        guard = (
            {"resourceVersion": self.version if version == "current" else "1"}
            if version and self.version
            else {}
        )
        if form == "delete":
            return await self.client.request("DELETE", path, body={"preconditions": guard}, dry_run=dry_run)
        if form in ("create", "apply"):
            names = {"apiVersion": self.resource.api_version, "kind": self.resource.kind}
            body = body | names | {"metadata": body["metadata"] | {"name": self.name}}
        if form == "create":
            return await self.client.request("POST", self.collection, query=query, body=body, dry_run=dry_run)
        if form != "steps":
            body = body | {"metadata": body["metadata"] | guard}
        content_type = codec.PATCH_TYPES[form]
        return await self.client.request(
            "PATCH", path, query=query, body=body, content_type=content_type, dry_run=dry_run
        )


def comparable(content):
    """Less what no two servers would agree on."""
    if content.get("kind") in (None, "Status"):
        return None
    metadata = {name: value for name, value in content["metadata"].items() if value not in (None, [], {})}
    for name in {"uid", "resourceVersion", "creationTimestamp", "deletionTimestamp"}.intersection(metadata):
        metadata[name] = "set"
    metadata["managedFields"] = {
        f"{entry['manager']} {entry['operation']} {entry.get('subresource', '')}": entry | {"time": None}
        for entry in metadata.get("managedFields", ())
    }
    return content | {"metadata": metadata}


def differences(fake, real, path=""):
    if isinstance(fake, dict) and isinstance(real, dict):
        for name in sorted(fake.keys() | real.keys()):
            yield from differences(fake.get(name, "absent"), real.get(name, "absent"), f"{path}/{name}")
    elif fake != real:
        yield f"{path}: the fake has {str(fake)[:200]}, and the server {str(real)[:200]}"


@pytest.mark.parametrize("kind", [Gizmo, ConfigMap])
async def test_the_fake_answers_random_writes_as_the_server_does(
    control_plane, kube_client, kube_namespace, fake_cluster, kind
):
    manager = Manager("gizmos")
    manager.informer(Gizmo)
    await install_operator(control_plane, manager)
    fake_cluster.install(Gizmo)
    fake_cluster.put(await kube_client.get(Namespace, Key("", kube_namespace)))
    answers, failures = set(), []
    for seed in range(SEEDS):
        dice, before = Dice(seed), None
        sides = [
            Side(each, kind, kube_namespace, f"s{seed}", each is not kube_client)
            for each in (fake_cluster.client, kube_client)
        ]
        for number in range(WRITES):
            write = dice.write(kind)
            fake, real = [await side.outcome(write) for side in sides]
            if found := list(differences(fake, real)):
                failures += [f"seed {seed}, write {number}: {write}", f"on {before}", *found]
                break
            before = real["stored"]
            answers.add(real["answer"] if isinstance(real["answer"], str) else real["moved"])
    assert not failures, "\n".join(failures)
    assert answers >= {True, False, "Conflict", "Invalid", "NotFound", "AlreadyExists"}
