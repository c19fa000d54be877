"""Objects that the server takes and our types do not, such as those of a later version's agent."""

import contextlib

import pytest

from tests.support.managers import settled
from volumectl import Invalid, Key, Unstructured
from volumectl.controllers.local_disk._disks import _reconcile
from volumectl.testing import eventually

CRD = Unstructured.of("apiextensions.k8s.io/v1", "CustomResourceDefinition", namespaced=False)
AnyDisk = Unstructured.of("volumectl.io/v1alpha1", "LocalDisk", namespaced=False)
AnyClaim = Unstructured.of("volumectl.io/v1alpha1", "LocalDiskClaim", namespaced=False)
TYPES = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/type/enum"


@pytest.fixture
async def spoil(site):
    """`await spoil(disk)` gives it a type that only a later CRD has."""
    client, spoiled = site.client, []
    crd = await client.get(CRD, Key("", "localdisks.volumectl.io"))
    await client.patch(crd, [{"op": "add", "path": f"{TYPES}/0", "value": "Tape"}])

    async def try_to_spoil(raw):
        # The server takes a moment to use the new schema.
        with contextlib.suppress(Invalid):
            return await client.patch_status(raw, {"type": "Tape"})

    async def spoil(disk):
        spoiled.append(raw := await client.get(AnyDisk, disk.key))
        await eventually(lambda: try_to_spoil(raw))

    yield spoil
    for raw in spoiled:
        await client.patch_status(raw, {"type": None})
    await client.patch(crd, [{"op": "remove", "path": f"{TYPES}/0"}])


async def answer_probe(site, disk):
    asked = await site.disk(disk, lambda status: status.probe_request)
    await site.client.patch_status(asked, {"probeAnswer": asked.status.probe_request})
    return asked.status.probe_request


async def test_a_misfit_holds_up_no_other_and_keeps_what_it_has(site, spoil):
    await spoil(await site.sample("odd", 1 << 20))
    listed, free = await site.sample("listed", 2 << 20), await site.sample("free")
    await site.ask("odd")
    odd = await site.client.get(AnyClaim, site.key("odd"))
    # Go has a year 0, and Python has none.
    condition = {"type": "Ready", "status": "True", "lastTransitionTime": "0000-01-01T00:00:00Z"}
    status = {"phase": "Bound", "disks": [listed.metadata.name], "conditions": [condition]}
    await site.client.patch_status(odd, status)
    try:
        async with site.manager():
            await site.ask("db", storageClassName=site.hostname)
            assert (await site.claim("db")).status.disks == [free.metadata.name]
            await answer_probe(site, free)
            claim, _ = await site.published("db")
            await site.client.delete(claim)
            await site.wipe(released := await site.state(free, "Released"))
            wipe = {"uid": claim.metadata.uid, "phase": "Waiting", "request": "token"}
            await site.client.patch_status(released, {"wipe": wipe})
            await site.disk(free, lambda status: status.wipe_approval == "token")
    finally:
        await site.client.delete(odd)


async def test_a_misfit_with_the_same_wwn_stops_publishing_with_no_loop(site, new_site, spoil, monkeypatch):
    monkeypatch.setattr(_reconcile, "_PUBLISH_RETRY", 3600)
    other, wwn = await new_site(), f"wwn:naa.5{site.short}"
    disk, twin = await site.sample("d", identity=wwn), await other.sample("d")
    await spoil(twin)
    async with site.manager() as manager:
        await site.ask("db", storageClassName=site.hostname)
        await site.disk(disk, lambda status: status.probe_request)
        await site.client.patch_status(await site.client.get(AnyDisk, twin.key), {"identity": wwn})
        answered = await answer_probe(site, disk)
        await site.disk(disk, lambda status: "same WWN" in status.message)
        await settled(manager, 0.2)
        assert (await site.disk(disk)).status.probe_request == answered
        assert await site.volumes() == []
