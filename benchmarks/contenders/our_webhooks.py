"""volumectl: a validator and a defaulter of pods, beside an informer. `--models` reads into V1Pod."""

import logging
import sys
from typing import Any

from benchmarks.contenders._tally import Tally
from volumectl import AdmissionRequest, Denied, Manager, Model, Object


class Container(Model):
    image: str


class PodSpec(Model):
    containers: list[Container]


class Pod(Object, api_version="v1"):
    spec: PodSpec


def main(kind: type[Any], address: str, folder: str) -> None:
    manager, tally = Manager("bench", webhook_bind_address=address, webhook_cert_dir=folder), Tally()
    manager.informer(kind).add_event_handler(on_add=lambda _: tally.add(), on_update=lambda _: tally.add())

    @manager.validator(kind)
    async def check(pod: Any, request: AdmissionRequest) -> None:
        if any(each.image.endswith(":banned") for each in pod.spec.containers):
            raise Denied("that image is banned")

    @manager.defaulter(kind)
    async def label(pod: Any, request: AdmissionRequest) -> None:
        pod.metadata.labels["example.com/team"] = "storage"

    logging.getLogger("volumectl.informers").setLevel(logging.DEBUG)
    manager.main(["--metrics-bind-address=0", "--health-probe-bind-address=0"])


if __name__ == "__main__":
    if "--models" in sys.argv:
        from kubernetes.client import V1Pod

        main(V1Pod, *sys.argv[-2:])
    else:
        main(Pod, *sys.argv[-2:])
