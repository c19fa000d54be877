"""kopf with a validator and a defaulter of pods, on its own webhook server."""

# mypy: disable-error-code="import-not-found, untyped-decorator"
import asyncio
import sys
from typing import Any

import kopf


@kopf.on.validate("v1", "pods", id="validator/check")
async def check(spec: Any, **_: object) -> None:
    if any(each["image"].endswith(":banned") for each in spec["containers"]):
        raise kopf.AdmissionError("that image is banned")


@kopf.on.mutate("v1", "pods", id="defaulter/label")
async def label(patch: Any, **_: object) -> None:
    patch.metadata.labels["example.com/team"] = "storage"


async def main(address: str, folder: str) -> None:
    host, port = address.split(":")
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.admission.server = kopf.WebhookServer(
        addr=host, port=int(port), certfile=f"{folder}/tls.crt", pkeyfile=f"{folder}/tls.key"
    )
    await kopf.operator(clusterwide=True, standalone=True, settings=settings)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[-2:]))
