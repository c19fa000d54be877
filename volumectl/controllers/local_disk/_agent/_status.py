"""The agent's fields of a LocalDisk's status. No I/O."""

from volumectl.controllers.local_disk._agent._looks import Look
from volumectl.controllers.local_disk._agent._plan import WIPING, Found
from volumectl.controllers.local_disk._names import LOOK
from volumectl.controllers.local_disk._protocol import updated
from volumectl.controllers.local_disk.types import DiskStatus, Imprint, LocalDisk, WipeStatus


def wanted_status(
    disk: LocalDisk, seen: tuple[Found, Look] | None, wipe: WipeStatus | None, *, linked: bool
) -> DiskStatus:
    status = updated(disk.status, wipe=wipe, look_answer=disk.metadata.annotations.get(LOOK, ""))
    if seen is None:
        return updated(status, state="Inactive")
    found, look = seen
    device, contents = found.device, look.contents
    # A disk that has failed does not become healthy by ceasing to answer.
    last_health = None if look.error and status.health == "Passed" else status.health
    return updated(
        status,
        state="Active",
        device_path=device.path,
        links=list(device.links),
        partitions=list(device.partitions),
        capacity_bytes=device.size,
        type=device.type,
        removable=device.removable,
        model=device.nameplate.model,
        serial=device.nameplate.serial or status.serial,
        identity=found.identity,
        identity_problem=found.identity_problem,
        imprint=_imprint(status, found, look),
        signatures=list(contents.signatures) if contents else status.signatures,
        contents=list(contents.lines) if contents else status.contents,
        read_error=look.error,
        blank=not look.usage,
        usage=look.usage,
        health=look.health or last_health or "Unknown",
        probe_answer=status.probe_request if linked else "",
    )


def _imprint(status: DiskStatus, found: Found, look: Look) -> Imprint | None:
    if not found.device.by_place:
        return None
    if look.contents is None:
        return status.imprint
    if found.identity_problem:
        # From here on only its data can prove it, also to an agent that has restarted.
        return status.imprint and updated(status.imprint, attachment="")
    wiping = [WIPING] if status.wipe and status.wipe.phase == "Wiping" else []
    return Imprint(marks=[*look.contents.marks, *wiping], attachment=look.stint)
