"""Replicas that split the keys of a controller, with nothing but Leases.

Each replica keeps a Lease of its own, and all watch those. A key belongs to the member that scores highest
for it, so a join or a leave moves few keys. The members see the same changes in the same order, though not
at the same time. So each says in its Lease whom it has made room for, and a key is taken only once every
other member is known to have let go of it, or to have stopped. docs/scaling.md has the whole argument.

    _allotment   which keys a member may have, given what it knows. Pure
    _roster      what the members' Leases say, and which have expired. Pure
    _marks       how far the caches must be to show the others' writes
    _leases      the writes to this replica's Lease, and to dead members'
    _membership  when to join, renew and leave, and what to promise
    _share       one controller's keys
    _tenure      the manager's: an election, and a membership beside it
"""

from volumectl.runtime._sharing._tenure import Sharing

__all__ = ["Sharing"]
