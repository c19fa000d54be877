"""The example operator behind a fault proxy, and the invariants that must hold after every fault."""

import asyncio
import contextlib
import runpy
import time
from dataclasses import dataclass

import aiohttp
from kubernetes.client import V1Deployment, V1Service

from tests.support.managers import ROOT, metric, writes
from tests.support.objects import unstructured
from volumectl import Client, Key, Manager, ObjectMeta, Unstructured, to_json
from volumectl.api.views import Namespace
from volumectl.testing import ControlPlane, FaultProxy, eventually, install_operator

Deployment = Unstructured.of("apps/v1", "Deployment")
Service = Unstructured.of("v1", "Service")
EXPOSED, MANAGED = "example.com/expose", "managed-by=expose"
# The longest backoff is 60 s.
PATIENCE = 90


def figure(what, value, unit="s"):
    """A measurement for docs/guarantees.md. `pytest -s` shows it."""
    print(f"\nfigure: {what}: {round(value, 2)} {unit}")


def stopwatch():
    started = time.monotonic()
    return lambda: time.monotonic() - started


async def together(*scenarios):
    """Run scenarios side by side, as they mostly wait. One that fails does not hide the others' results."""
    outcomes = await asyncio.gather(*scenarios, return_exceptions=True)
    if failures := [each for each in outcomes if isinstance(each, BaseException)]:
        raise BaseExceptionGroup("scenarios failed", failures)


async def stays(is_true, seconds):
    elapsed = stopwatch()
    while elapsed() < seconds:
        assert is_true(), f"no longer true after {elapsed():.1f} s"
        await asyncio.sleep(0.1)


async def probe(manager, path):
    async with aiohttp.ClientSession() as session, session.get(manager.health_url + path) as answer:
        return answer.status, await answer.text()


def configure(manager, **options):
    """Set what the manager's flags would."""
    manager.internal.configure(**options)
    return manager


def load_example():
    return runpy.run_path(str(ROOT / "tests" / "faults" / "expose.py"))


@dataclass
class Site:
    """A namespace, and an administrator whom no fault reaches."""

    plane: ControlPlane
    admin: Client
    namespace: str

    def key(self, name):
        return Key(self.namespace, name)

    async def deploy(self, name, app=None):
        labels = {"app": app or name}
        pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "app"}]}}
        metadata = {"namespace": self.namespace, "name": name, "labels": {EXPOSED: "yes"}}
        spec = {"replicas": 0, "paused": True, "selector": {"matchLabels": labels}, "template": pod}
        return await self.admin.create(Deployment(metadata=metadata, spec=spec))

    async def patch(self, name, patch, kind=Deployment):
        return await self.admin.patch(self._named(kind, name), patch)

    async def delete(self, name, kind=Deployment):
        return await self.admin.delete(self._named(kind, name))

    async def apply(self, *manifests):
        return [await self.admin.apply(unstructured(each)) for each in manifests]

    async def populate(self):
        for name in ("untouched", "edited", "deleted", "recreated", "unlabelled", "robbed", "damaged"):
            await self.deploy(name)

    async def change_everything(self):
        """One change of each sort to what `populate` made."""
        await self.deploy("added")
        await self.patch("edited", {"metadata": {"annotations": {"edited": "yes"}}})
        await self.delete("deleted")
        await self.delete("recreated")
        await self.deploy("recreated", app="second-life")
        await self.patch("unlabelled", {"metadata": {"labels": {EXPOSED: None}}})
        await self.delete("robbed", Service)
        await self.patch("damaged", {"spec": {"selector": {"app": "wrong"}}}, Service)

    async def check_services(self):
        """Each labelled Deployment owns a Service with its selector, and there is no other."""
        apps = await self.admin.list(Deployment, namespace=self.namespace, labels=EXPOSED)
        services = await self.admin.list(Service, namespace=self.namespace, labels=MANAGED)
        uids = {Key.of(app): app["metadata"]["uid"] for app in apps}
        owners = {Key.of(each): each["metadata"]["ownerReferences"][0]["uid"] for each in services}
        if not self.plane.has_controller_manager:
            # The garbage collector's job: the operator rightly leaves an earlier owner's Service alone.
            for service in services:
                if uids.get(Key.of(service)) not in (None, owners[Key.of(service)]):
                    await self.admin.delete(service)
        assert owners == uids
        assert {Key.of(each): each["spec"]["selector"] for each in services} == {
            Key.of(app): app["spec"]["selector"]["matchLabels"] for app in apps
        }
        return True

    async def exposed(self):
        await eventually(self.check_services, timeout=PATIENCE)

    def _named(self, kind, name):
        return kind(metadata={"namespace": self.namespace, "name": name})


@contextlib.asynccontextmanager
async def new_site(plane):
    async with Client(kubeconfig=plane.kubeconfig, field_manager="test") as admin:
        namespace = await admin.create(Namespace(metadata=ObjectMeta(generate_name="faults-")))
        yield Site(plane, admin, namespace.metadata.name)
        await admin.delete(namespace)


class Mirror:
    """What an informer's events add up to. `faults` has each event that did not follow from the last."""

    def __init__(self, informer):
        self.informer = informer
        self.versions, self.events, self.faults = {}, [], []
        # Only across a restore from backup may an update go back in time.
        self.restoring = False
        informer.add_event_handler(on_add=self._on_add, on_update=self._on_update, on_delete=self._on_delete)

    def story(self, key):
        return [what for what, about in self.events if about == key]

    def check(self, listed):
        assert self.faults == []
        assert self.versions == {Key.of(each): _version(each.metadata) for each in listed}
        assert _contents(self.informer.lister.list()) == _contents(listed)

    def _on_add(self, event):
        self._note("add", event, event.key not in self.versions)
        self.versions[event.key] = _version(event.metadata)

    def _on_update(self, event):
        old, new = _version(event.old.metadata), _version(event.metadata)
        in_order = old < new or self.restoring
        self._note("update", event, self.versions.get(event.key) == old and old[0] == new[0] and in_order)
        self.versions[event.key] = new

    def _on_delete(self, event):
        uid, _ = self.versions.pop(event.key, (None, None))
        self._note(
            "missed delete" if event.final_state_unknown else "delete", event, uid == event.metadata.uid
        )

    def _note(self, what, event, follows):
        self.events.append((what, event.key))
        if not follows:
            self.faults.append(event)


def _version(metadata):
    return metadata.uid, int(metadata.resource_version)


def _contents(objects):
    contents = {Key.of(each): to_json(each) for each in objects}
    for each in contents.values():
        each["metadata"].pop("managedFields", None)
    return contents


@dataclass
class Operator:
    """expose.py, in this process."""

    site: Site
    proxy: FaultProxy
    manager: Manager
    deployments: Mirror
    services: Mirror

    def metric(self, name, **labels):
        return metric(self.manager, name, **labels)

    @property
    def needless_relists(self):
        """Those of Services are left out if a fault broke a write, as that doubt rightly costs a list."""
        relists = self.metric("volumectl_informer_relists_total")
        if writes(self.manager, code="<error>"):
            relists -= self.metric(
                "volumectl_informer_relists_total", informer=self.services.informer.internal.cache.name
            )
        return relists

    async def install(self):
        """Grant its generated RBAC. Returns a kubeconfig that leads through the proxy."""
        return await install_operator(self.site.plane, self.manager, server=self.proxy.url)

    async def converged(self):
        """Wait until it is ready, the Services are right, and both caches and their events equal a LIST."""
        await eventually(self._check, timeout=PATIENCE)

    async def _check(self):
        assert self.manager.problems() == []
        await self.site.check_services()
        admin, namespace = self.site.admin, self.site.namespace
        self.deployments.check(await admin.list(V1Deployment, namespace=namespace, labels=EXPOSED))
        self.services.check(await admin.list(V1Service, namespace=namespace, labels=MANAGED))
        return True


@contextlib.asynccontextmanager
async def unstarted_operator(plane, **options):
    async with new_site(plane) as site, FaultProxy(plane.url) as proxy:
        example = load_example()
        manager = configure(
            example["manager"],
            namespaces=[site.namespace],
            health_probe_bind_address="127.0.0.1:0",
            **options,
        )
        yield Operator(site, proxy, manager, Mirror(example["deployments"]), Mirror(example["services"]))


@contextlib.asynccontextmanager
async def running_operator(plane, **options):
    """The operator under its generated RBAC, at rest on a populated site."""
    async with unstarted_operator(plane, **options) as operator:
        await operator.site.populate()
        async with configure(operator.manager, kubeconfig=await operator.install()):
            await operator.converged()
            yield operator
