"""Gathers what bears on one disk: from the caches, and then if need be from the server."""

import uuid
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from volumectl import Client, DecodeError, Key
from volumectl.api.views import Node, PersistentVolumeClaim
from volumectl.controllers.local_disk._caches import Caches
from volumectl.controllers.local_disk._disks._step import Depth, Observed
from volumectl.controllers.local_disk._live import VolumeLists, read
from volumectl.controllers.local_disk._names import node_label, volume_name
from volumectl.controllers.local_disk._offers import pool_problem
from volumectl.controllers.local_disk._states import claim_uid, holds_disks, pool_name
from volumectl.controllers.local_disk._views import TrackedDisk, TrackedVolume
from volumectl.controllers.local_disk.types import LocalDisk, LocalDiskClaim, LocalDiskPool


def from_caches(caches: Caches, disk: LocalDisk, *, is_probed: bool, failure: str) -> Observed:
    listers, own_pool = caches.claims_by_disk.keys(disk.metadata.name), pool_name(disk.status.holder)
    cached = caches.pools.lister if caches.pools.is_current() else None
    pools = _valid(cached.list() if cached else [])
    is_gone = cached is not None and Key("", own_pool) not in cached.list_keys()
    return Observed(
        disk=disk,
        around=caches.around(disk.spec.node_name, [disk]),
        claims=[*filter(holds_disks, caches.claims_by_node_label.get(node_label(disk.spec.node_name)))],
        is_listed=bool(listers),
        pools=pools,
        knows_pool=is_gone or any(each.metadata.name == own_pool for each in pools),
        now=datetime.now(UTC),
        fresh_uid=str(uuid.uuid4()),
        is_probed=is_probed,
        failure=failure,
    )


async def from_server(
    client: Client, lists: VolumeLists, seen: Observed, depth: Depth, since: float
) -> Observed | None:
    """None if the disk itself has changed, which brings another pass. A list must be newer than `since`.

    Other nodes' disks stay those of the cache. It has shown the agent's latest word, and so all before that.
    """
    disk, status, node = seen.disk, seen.disk.status, seen.around.node
    names = {each.metadata.name for each in seen.around.volumes} | {status.volume_name}
    names |= {use.name for use in status.tenancy.volumes} if status.tenancy else set()
    names |= {volume_name(disk.metadata.name, status.holder.uid)} if status.holder else set()
    if node is None or depth == Depth.EVERYTHING:
        node = await read(client, Node, disk.spec.node_name)
    if depth == Depth.EVERYTHING:
        names |= await lists.naming(disk, node, since)
    volumes = [volume for name in sorted(names - {""}) if (volume := await read(client, TrackedVolume, name))]
    around = replace(seen.around, node=node, volumes=volumes)
    seen = await _with_live_pool(
        client, replace(seen, around=around, claims=await _live_claims(client, seen))
    )
    tracked = await read(client, TrackedDisk, disk.metadata.name)
    if tracked is None or tracked.metadata.resource_version != disk.metadata.resource_version:
        return None
    return replace(seen, tracked=tracked, depth=depth, now=datetime.now(UTC))


async def _live_claims(client: Client, seen: Observed) -> list[LocalDiskClaim]:
    disk, holder, reference = seen.disk, seen.disk.status.holder, seen.disk.spec.claim_ref
    names = {each.metadata.name for each in seen.claims if disk.metadata.name in each.status.disks}
    if holder and claim_uid(holder):
        names.add(holder.name)
    elif holder is None and reference and reference.uid:
        names.add(reference.name)
    live = [claim for name in sorted(names) if (claim := await read(client, LocalDiskClaim, name))]
    return [*filter(holds_disks, live), *(each for each in seen.claims if each.metadata.name not in names)]


async def _with_live_pool(client: Client, seen: Observed) -> Observed:
    if not (name := pool_name(seen.disk.status.holder)) or not seen.knows_pool:
        return seen
    others = [each for each in seen.pools if each.metadata.name != name]
    try:
        pool = await read(client, LocalDiskPool, name)
    except DecodeError:
        return replace(seen, pools=others, knows_pool=False)
    if pool is None or pool_problem(pool):
        return replace(seen, pools=others, knows_pool=pool is None)
    to = seen.volume.spec.claim_ref if seen.volume else seen.disk.status.last_user
    asks = pool.spec.reclaim_policy == "Wipe" and to is not None and to.name and to.namespace
    user = await read(client, PersistentVolumeClaim, to.name, to.namespace) if to and asks else None
    return replace(seen, pools=_valid([*others, pool]), user=user)


def _valid(pools: Iterable[LocalDiskPool]) -> list[LocalDiskPool]:
    valid = (each for each in pools if not pool_problem(each))
    return sorted(valid, key=lambda pool: (pool.metadata.creation_timestamp, pool.metadata.name))
