"""Children that others write to as well, at awkward moments."""

import copy

from tests.reconcile.test_children import pod_of, workload
from tests.support.managers import writes
from tests.support.webhooks import Deny, webhook
from volumectl.client.internal import Child
from volumectl.testing import eventually


async def test_a_wanted_field_of_another_writer_is_no_addition_until_it_is_not_wanted(family):
    made = family.child("ConfigMap", data={"ours": "1"})

    async def create(manager, owner):
        if not family.live:
            family.live = [await manager.client.create(copy.deepcopy(made), owner=owner)]

    async with family.running(create):
        await family.client.patch(family.live[0], {"data": {"kept": "2"}})
    family.wanted = [family.child("ConfigMap", data={"ours": "1", "kept": "2"})]
    async with family.running(undo_edits=True) as manager:
        assert writes(manager) == 0
        await family.want(family.child("ConfigMap", data={"ours": "3", "kept": "2"}))
        await family.want(made)
    assert (await family.get(made))["data"] == {"ours": "1"}


async def test_an_edit_is_undone_though_the_first_try_got_halfway(family, control_plane):
    def meddle(config):
        if is_refusing and "extra" not in config["data"]:
            raise Deny("not now")
        config["data"]["word"] = config["data"]["word"].upper()

    is_refusing, family.wanted = False, [wanted := family.child("ConfigMap", data={"word": "ours"})]
    async with (
        webhook(control_plane, family.owner.key.namespace, ["configmaps"], meddle),
        family.running(undo_edits=True),
    ):
        is_refusing = True
        await family.client.patch(await family.get(wanted), {"data": {"word": "theirs", "extra": "x"}})
        await eventually(lambda: family.errors)
        # Now the edited word is all that differs, and the first try has made that field ours.
        await family.client.patch(await family.get(wanted), {"data": {"extra": None}})
        is_refusing = False
        await family.at_rest()
    assert (await family.get(wanted))["data"] == {"word": "OURS"}


async def test_admission_may_fill_a_field_that_is_none(family, control_plane):
    def meddle(deployment):
        pod_of(deployment)["nodeSelector"] = {"pool": "a"}

    family.wanted = [family.child("Deployment", spec=workload({"nodeSelector": None}))]
    async with webhook(control_plane, family.owner.key.namespace, ["deployments"], meddle) as requests:
        async with family.running(undo_edits=True):
            assert await family.is_silent()
        assert len(requests) == 1


async def test_a_child_that_turns_up_during_a_sync_is_not_deleted(family, monkeypatch):
    late, apply = family.child("Secret", metadata={"namespace": family.owner.key.namespace}), Child.apply

    async def slow_apply(child):
        await family.client.create(copy.deepcopy(late), owner=family.owner)
        secrets = family.manager.informer(type(late), labels=late["metadata"]["labels"])
        await eventually(secrets.lister.list)
        return await apply(child)

    async def once(manager, owner):
        if not family.passes:
            await manager.sync_children(owner, [family.child("ConfigMap")])

    monkeypatch.setattr(Child, "apply", slow_apply)
    async with family.running(once):
        assert family.errors == []
        assert await family.get(late)
