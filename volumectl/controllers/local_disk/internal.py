"""What `volumectl disks` shares with the manager, so that both judge a disk alike."""

from volumectl.controllers.local_disk._disks import adoption_problem
from volumectl.controllers.local_disk._names import FINALIZER, LOOK
from volumectl.controllers.local_disk._protocol import is_being_zeroed, request_phase
from volumectl.controllers.local_disk._states import claim_uid, fault, is_unused, out_of_reach, phase_of
from volumectl.controllers.local_disk._views import TrackedVolume
from volumectl.controllers.local_disk._volumes import is_bound, names_disk, origin, pinned_to, published_for

__all__ = [
    "FINALIZER",
    "LOOK",
    "TrackedVolume",
    "adoption_problem",
    "claim_uid",
    "fault",
    "is_being_zeroed",
    "is_bound",
    "is_unused",
    "names_disk",
    "origin",
    "out_of_reach",
    "phase_of",
    "pinned_to",
    "published_for",
    "request_phase",
]
