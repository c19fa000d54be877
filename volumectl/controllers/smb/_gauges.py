"""The series of each SMB."""

from collections.abc import Iterator

from volumectl import find_condition
from volumectl.controllers.smb._status import READY
from volumectl.controllers.smb.types import SMB

GAUGES = {"volumectl_smb_ready": "1 while the SMB's condition Ready is True, else 0."}


def describe(smb: SMB) -> Iterator[tuple[str, dict[str, str], bool]]:
    ready = find_condition(smb.status.conditions, READY)
    yield "volumectl_smb_ready", {}, ready is not None and ready.status == "True"
