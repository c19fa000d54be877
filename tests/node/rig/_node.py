"""What a test can ask of a running cluster."""

import contextlib
import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from . import _config
from ._commands import REPOSITORY, Argv, CommandFailed
from ._diagnosis import diagnose
from ._images import Images, build_project
from ._install import Installation
from ._loop import LoopDevice, create_loop_device
from ._reader import Reader, Unanswered
from ._sandbox import Sandbox

T = TypeVar("T")


class Node:
    name = _config.NODE_NAME
    ip = _config.NODE_IP
    images = Images()

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._installation = Installation(self)
        self._reader = Reader(sandbox.state)

    def run(
        self, argv: Argv, input: str | None = None, timeout: float = 60, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Run a program of this machine in the node's namespaces, with KUBECONFIG set to the admin's."""
        return self._sandbox.run(argv, input, timeout, check)

    def kubectl(self, *args: str, input: str | None = None, timeout: float = 60, check: bool = True) -> str:
        """Run kubectl as the admin and return its standard output."""
        return self.run(["kubectl", *args], input, timeout, check).stdout

    def apply(self, *objects: dict[str, Any] | str, namespace: str | None = None) -> None:
        """Apply dicts or YAML text, in order. `namespace` is for objects that name none."""
        kinds = [item["kind"] if isinstance(item, dict) else "" for item in objects]
        if "Pod" in kinds and "PersistentVolumeClaim" in kinds:
            # The scheduler can miss a binding that happens while it tries the pod, and then waits 5 minutes.
            self.apply(
                *(item for item, kind in zip(objects, kinds, strict=True) if kind != "Pod"),
                namespace=namespace,
            )
            for item, kind in zip(objects, kinds, strict=True):
                if kind == "PersistentVolumeClaim":
                    self._wait_bound(item["metadata"]["name"], item["metadata"].get("namespace", namespace))
            objects = tuple(item for item, kind in zip(objects, kinds, strict=True) if kind == "Pod")
        documents = [item if isinstance(item, str) else json.dumps(item) for item in objects]
        stream = "".join(f"---\n{document}\n" for document in documents)
        self.kubectl("apply", "--filename=-", *_scope(namespace), input=stream)

    def _wait_bound(self, claim: str, namespace: str) -> None:
        self.wait(
            lambda: self.get("pvc", claim, namespace)["status"]["phase"] == "Bound", what=f"the claim {claim}"
        )

    def get(
        self, kind: str, name: str | None = None, namespace: str | None = None, *, labels: str = ""
    ) -> dict[str, Any] | None:
        """The named object, or None. With no name a List, over all namespaces unless one is given."""
        with contextlib.suppress(Unanswered):
            if name:
                return self._reader.get(kind, name, namespace)
            return self._reader.list(kind, namespace, labels)
        if name:
            args = [name, "--ignore-not-found", *_scope(namespace)]
        else:
            args = [f"--selector={labels}", *(_scope(namespace) or ["--all-namespaces"])]
        output = self.kubectl("get", kind, *args, "--output=json")
        return json.loads(output) if output else None

    def items(self, kind: str, namespace: str | None = None, *, labels: str = "") -> list[dict[str, Any]]:
        """The objects of a kind, over all namespaces unless one is given."""
        return (self.get(kind, None, namespace, labels=labels) or {}).get("items", [])

    def exec(self, namespace: str, pod: str, argv: Sequence[str], timeout: float = 60) -> str:
        """Run a command in a pod and return its standard output."""
        return self.kubectl("exec", *_scope(namespace), pod, "--", *argv, timeout=timeout)

    def wait(self, check: Callable[[], T | None], timeout: float = 120, what: str = "") -> T:
        """Poll until `check` returns something truthy, and return that.

        A failed command or assert, and a subscript that finds nothing, mean "not yet".
        """
        __tracebackhide__ = True
        deadline, pause = time.monotonic() + timeout, 0.2
        while True:
            self._sandbox.check_daemons()
            try:
                if value := check():
                    return value
                last = repr(value)
            except (CommandFailed, AssertionError, LookupError, TypeError) as error:
                last = f"{type(error).__name__}: {error}"
            if time.monotonic() > deadline:
                raise AssertionError(
                    f"waited {timeout:g} s for {what or 'a condition'}; last seen: {last}\n\n{diagnose(self)}"
                )
            time.sleep(pause)
            pause = min(pause * 1.3, 1)

    def wait_ready(self, namespace: str, pod: str, timeout: float = 120) -> dict[str, Any]:
        """Wait until a pod exists and is Ready, and return it."""
        __tracebackhide__ = True

        def ready() -> dict[str, Any]:
            found = self.get("pod", pod, namespace)
            assert found, "no such pod"
            conditions = {c["type"]: c["status"] for c in found["status"].get("conditions", [])}
            assert conditions.get("Ready") == "True", conditions
            return found

        return self.wait(ready, timeout, f"pod {namespace}/{pod} to be ready")

    def log(self, daemon: str) -> str:
        """All that kubelet, containerd, kube-apiserver or another daemon has logged."""
        return self._sandbox.log(daemon)

    def tag_image(self, image: str, tag: str) -> str:
        """Give one of `images` another tag, and return the new reference."""
        reference = f"{image.rpartition(':')[0]}:{tag}"
        self.run(["ctr", "--namespace=k8s.io", "images", "tag", "--force", image, reference])
        return reference

    def build_image(self, project: Path) -> str:
        """Build a folder's Dockerfile on a BASE that has Python and pip, and return the image's reference."""
        image, archive = f"localhost/{project.name}:test", self.directory() / "image.tar"
        containerd = ["ctr", "--namespace=k8s.io"]
        known = self.run([*containerd, "content", "list", "--quiet"]).stdout.split()
        build_project(project, image, archive, known)
        self.run([*containerd, "images", "import", archive], timeout=300)
        archive.unlink()
        return image

    def loop_device(self, size: int, filesystem: str | None = None) -> LoopDevice:
        """A new device of `size` bytes: all zeros, or formatted as "xfs" (300 MiB or more) or "ext4"."""
        device = create_loop_device(self._sandbox.state / "disks", size)
        if filesystem:
            self.run([f"mkfs.{filesystem}", "-q", device.path])
        return device

    def directory(self) -> Path:
        """A new directory that any user of a pod can write. The test and the node see it at one path."""
        path = Path(tempfile.mkdtemp(dir=self._sandbox.state / "directories"))
        path.chmod(0o777)
        return path

    def install(
        self,
        components: Sequence[str] = (),
        manager_args: Sequence[str] = (),
        patches: Sequence[dict[str, Any] | str] = (),
        *,
        manifests: Path = REPOSITORY / "manifests",
        timeout: float = 240,
    ) -> None:
        """Apply the manifests with our images, and wait until only their new pods run, all ready.

        A patch is a strategic merge patch, as a dict or YAML text, or an entry of kustomize's `patches`
        (a dict with `patch` and `target`). What the previous call added and this one lacks is deleted.
        With nothing to change, nothing restarts.
        """
        self._installation.apply(manifests, components, manager_args, patches, timeout)

    def uninstall(self) -> None:
        """Delete what `install` applied, but for CRDs and the namespace, and wait until its pods are gone."""
        self._installation.remove()


def _scope(namespace: str | None) -> list[str]:
    return [f"--namespace={namespace}"] if namespace else []
