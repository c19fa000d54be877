"""What a disk costs does not grow with the fleet. The figures are counts, never times."""

from collections import Counter

from tests.controllers.local_disk.fleet import condition
from tests.support.managers import settled
from volumectl import Client, Key, Manager
from volumectl.api.views import PersistentVolume
from volumectl.controllers import local_disk
from volumectl.controllers.local_disk._disks import Reconciler
from volumectl.informers._view import View
from volumectl.testing import eventually


async def test_a_bind_and_a_volumes_event_touch_only_their_own_node(new_site, kubeconfigs, monkeypatch):
    here, *others = sites = [await new_site() for _ in range(4)]
    for site in sites:
        await site.sample("free")
        await site.sample("sde")
        await site.hand_made_volume("by-hand", "/dev/sde")
    for site in others:
        await site.ask("db")
    idle = await here.pool("idle", diskSelector={"types": ["NVMe"]})
    touched, listed = Counter(), []
    decode, list_all, reconcile = View.decode, Client.list, Reconciler.reconcile

    def counted_decode(view, entry):
        touched[entry.key.name] += 1
        return decode(view, entry)

    async def counted_list(client, kind, **options):
        found = await list_all(client, kind, **options)
        listed.extend(Key.of(each).name for each in found if client is manager.client)
        return found

    async def counted_pass(reconciler, key):
        touched[key.name] += 1
        return await reconcile(reconciler, key)

    monkeypatch.setattr(View, "decode", counted_decode)
    monkeypatch.setattr(Client, "list", counted_list)
    monkeypatch.setattr(Reconciler, "reconcile", counted_pass)
    manager = Manager("volumectl", kubeconfig=kubeconfigs["manager"])
    local_disk.setup(manager)
    async with manager:
        # The first lists of pools and classes each bring a pass for everything, up to a second later.
        await condition(here, idle, "StorageClassMissing", bool)
        for site in others:
            await site.claim("db", lambda status: status.phase == "Bound" and not status.message)
        await settled(manager, 1.5)
        touched.clear()
        listed.clear()

        volume = await here.client.get(PersistentVolume, here.key("by-hand"))
        await here.client.patch(volume, {"metadata": {"labels": {"a": "b"}}})
        await eventually(lambda: touched[here.key("sde").name])
        await here.ask("db")
        await here.claim("db", lambda status: status.phase == "Bound" and not status.message)
        await settled(manager)
    assert here.key("free").name in listed and here.key("by-hand").name not in listed
    assert [name for name in (*touched, *listed) if any(site.short in name for site in others)] == []
