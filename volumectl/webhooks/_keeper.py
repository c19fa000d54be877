"""Keeps the shared Secret, and puts its authority where the API server looks for it.

Every replica does this, with no Lease: each write is tied to the version that it was worked out from, so of
those that race, one wins and the others follow it.
"""

import asyncio
import base64
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator
from datetime import UTC, datetime

from volumectl.api import Error, Key, Unstructured
from volumectl.api.internal import Path, value_at
from volumectl.client import AlreadyExists, Client, Conflict, NotFound
from volumectl.client.internal import step
from volumectl.informers import Informer, SharedInformerFactory
from volumectl.webhooks._certificates import BUNDLE, Data, Pair, next_step, to_serve
from volumectl.webhooks._installation import Definition, Installation, Secret, host_in

logger = logging.getLogger("volumectl.webhooks")

_LABEL = "volumectl.io/webhooks-of"
# Long enough for every API server and replica to have seen a change.
_LONGEST_SETTLE = 60.0
_LOOK_AGAIN = 5.0
_NOT_YET = "the webhooks' certificate is not in force yet"


class Keeper:
    def __init__(
        self,
        client: Client,
        of: Installation,
        lifetime: float,
        serve: Callable[[bytes, bytes], Awaitable[None]],
    ) -> None:
        self._client, self._of, self._lifetime, self._serve = client, of, lifetime, serve
        self._settle = min(_LONGEST_SETTLE, lifetime / 12)
        self._factory, self._key = SharedInformerFactory(client), Key(of.namespace, of.name)
        self._changed = asyncio.Event()
        self._secrets = self._watch(Secret, of.name, of.namespace)
        self._trusting = [(self._watch(kind, name, None), Key("", name)) for kind, name in of.trusting()]
        self._served: Pair | None = None
        # What is in the Secret and in force everywhere, and since when.
        self._in_force: tuple[Data, float] | None = None
        self._trouble = [_NOT_YET]
        self._was_trusted = False
        self._elsewhere: dict[Informer[Unstructured], str] = {}

    def problems(self) -> list[str]:
        return self._factory.problems() or self._trouble

    @property
    def is_trusted(self) -> bool:
        """Whether the server has been given the authority of a certificate that is still good."""
        return self._was_trusted and self._served is not None and datetime.now(UTC) < self._served.expires

    async def run(self) -> None:
        async with self._factory:
            await self._factory.wait_for_cache_sync()
            while True:
                self._changed.clear()
                trouble: list[str] = []
                try:
                    await self._keep(trouble)
                    self._note(trouble if self._was_trusted else [*trouble, _NOT_YET])
                except (Conflict, AlreadyExists, NotFound):
                    pass  # Another replica was first, and its write wakes this one.
                except Error as error:
                    self._note([f"cannot keep the webhooks' certificate: {error}"])
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(_LOOK_AGAIN, self._settle / 2)):
                        await self._changed.wait()

    async def _keep(self, trouble: list[str]) -> None:
        secret, now = self._secrets.lister.get(self._key), datetime.now(UTC)
        if secret and (secret["metadata"].get("labels") or {}).get(_LABEL) != self._of.instance:
            raise Error(f"the Secret {self._key} is not this operator's: delete it, or mount it")
        encoded = secret.get("data", {}) if secret else {}
        stored = {name: base64.b64decode(text) for name, text in encoded.items()}
        if (pair := to_serve(stored, self._served, now)) and pair != self._served:
            await self._serve(pair.chain, pair.key)
            self._served = pair
        clock = asyncio.get_running_loop().time
        # A cache that is stale may show a bundle that is no longer there.
        if self._factory.problems() or (self._in_force and self._in_force[0] != stored):
            self._in_force = None
        has_settled = self._in_force is not None and clock() - self._in_force[1] >= self._settle
        # First, so that a good certificate is in force even while the Secret cannot be written.
        if pair and pair.authority in stored.get(BUNDLE, b""):
            if not await self._spread(
                base64.b64encode(stored[BUNDLE]).decode(), pair.hosts | {self._of.host}, trouble
            ):
                self._in_force = None
                return
            self._in_force, self._was_trusted = self._in_force or (stored, clock()), True
        if wanted := next_step(stored, self._served, self._of.host, self._lifetime, now, has_settled):
            await self._store(secret, wanted)

    async def _store(self, secret: Unstructured | None, wanted: Data) -> None:
        data = {name: base64.b64encode(value).decode() for name, value in wanted.items()}
        if secret:
            await self._client.patch(secret, [step("add", ("data",), data)], if_unchanged=True)
        else:
            # Only an apply can be limited by RBAC to one name. No object has this version, so it creates.
            metadata = {**self._key._asdict(), "labels": {_LABEL: self._of.instance}, "resourceVersion": "1"}
            await self._client.apply(Secret(metadata=metadata, type="kubernetes.io/tls", data=data))
        logger.info("renewed the Secret %s", self._key)

    async def _spread(self, bundle: str, hosts: frozenset[str], trouble: list[str]) -> bool:
        """Whether each object that is installed had it already."""
        is_everywhere = True
        for informer, key in self._trusting:
            obj = informer.lister.get(key)
            if obj is None or not (places := dict(_places_in(obj))):
                flag = "--print-crds" if key.name != self._of.name else "--print-webhooks"
                trouble.append(f"{key.name} has no webhooks yet: apply what {flag} prints")
                continue
            # Another installation's, as when this one runs on a laptop. Our authority would break it.
            ours = [each for each, host in places.items() if host in hosts]
            if not ours and self._elsewhere.get(informer) != (theirs := min(places.values())):
                self._elsewhere[informer] = theirs
                logger.warning(
                    "%s leads to %s, not to %s, so it is left alone", key.name, theirs, self._of.host
                )
            if steps := [step("add", each, bundle) for each in ours if value_at(obj, each) != bundle]:
                await self._confirm(bundle)
                await self._client.patch(obj, steps, if_unchanged=True)
                is_everywhere = False
        return is_everywhere

    async def _confirm(self, bundle: str) -> None:
        """A replica whose cache is behind must not put an older bundle back."""
        if (await self._client.get(Secret, self._key))["data"].get(BUNDLE) != bundle:
            raise Conflict("the Secret has changed")

    def _note(self, trouble: list[str]) -> None:
        for line in trouble:
            if line not in self._trouble:
                logger.warning("%s", line)
        self._trouble = trouble

    def _watch(self, kind: type[Unstructured], name: str, namespace: str | None) -> Informer[Unstructured]:
        def wake(_: object) -> None:
            self._changed.set()

        informer = self._factory.informer(kind, namespace=namespace, fields={"metadata.name": name})
        informer.add_event_handler(on_add=wake, on_update=wake, on_delete=wake)
        return informer


def _places_in(obj: Unstructured) -> Iterator[tuple[Path, str]]:
    """Where each bundle goes, and the host that it is for."""
    if not isinstance(obj, Definition):
        for number, webhook in enumerate(obj.get("webhooks") or ()):
            yield ("webhooks", number, "clientConfig", "caBundle"), host_in(webhook["clientConfig"])
    elif isinstance(config := value_at(obj, path := ("spec", "conversion", "webhook", "clientConfig")), dict):
        yield (*path, "caBundle"), host_in(config)
