"""From `volumectl new` to an operator that runs in the cluster, by the commands of the project's README."""

import base64
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

from volumectl.cli import main

NAME = "shop-operator"
SECRET = f"{NAME}-webhooks"
# A rotation begins by itself after 120 s, and has 15 s between its steps.
LIFETIME = 180


def test_a_new_project_goes_on_refusing_through_a_rotation_and_a_restart(node):
    extras = metadata.metadata("volumectl").get_all("Provides-Extra")
    assert "webhooks" in extras, "this environment is older than setup.cfg: install volumectl again"
    project = node.directory() / "shop"
    main(["new", str(project)])
    image = node.build_image(project)
    blocks = re.findall(r"```sh\n(.*?)```", (project / "README.md").read_text(), re.S)
    namespace, release, trial, removal = (
        next(each for each in blocks if text in each)
        for text in ("create namespace", "rollout status", "sample.yaml", "kubectl delete")
    )
    release = release.replace("--leader-elect", f"--leader-elect --webhook-cert-lifetime={LIFETIME}")
    function = release[: release.index("}\n") + 2]

    def follow(commands):
        script = ["bash", "-euo", "pipefail", "-c", commands]
        variables = [f"IMAGE={image}", f"PYTHONPATH={Path(__file__).parents[2]}"]
        path = node.run(["printenv", "PATH"]).stdout.strip()
        variables.append(f"PATH={Path(sys.executable).parent}:{path}")
        return node.run(["env", f"--chdir={project}", *variables, *script], timeout=600).stdout

    def answer():
        bad = (project / "sample.yaml").read_text().replace("$name", "$nmae").replace("world", "bad")
        said = node.run(["kubectl", "create", "--dry-run=server", "--filename=-"], bad, check=False)
        return "refused" if "can use $name, but not $nmae" in said.stderr else said.stdout + said.stderr

    def certificate():
        return {
            name: base64.b64decode(text) for name, text in node.get("secret", SECRET, NAME)["data"].items()
        }

    def trusted():
        [webhook] = node.get("validatingwebhookconfiguration", SECRET)["webhooks"]
        return base64.b64decode(webhook["clientConfig"]["caBundle"])

    def replicas():
        pods = node.items("pods", NAME)
        assert [pod["status"]["containerStatuses"][0]["ready"] for pod in pods] == [True, True]
        assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods] == [0, 0]
        return {pod["metadata"]["uid"] for pod in pods}

    answers, done = [], threading.Event()

    def keep_asking():
        while not done.wait(0.5):
            answers.append(answer())

    follow(namespace)
    node.kubectl("label", "namespace", NAME, "pod-security.kubernetes.io/enforce=restricted")
    try:
        follow(release)
        node.wait(lambda: answer() == "refused", what="the first refusal")
        assert follow(trial).endswith("Hello, world")
        first_pods, first = node.wait(replicas), certificate()
        authority = first["tls.crt"][first["tls.crt"].rindex(b"-----BEGIN") :]

        with ThreadPoolExecutor(1) as pool:
            asking = pool.submit(keep_asking)
            try:
                # The restart falls within the rotation, so the new replicas have to finish it.
                node.kubectl("delete", "secret", SECRET, f"--namespace={NAME}")
                node.kubectl("rollout", "restart", f"deployment/{NAME}", f"--namespace={NAME}")
                node.wait(lambda: replicas().isdisjoint(first_pods), 400, "two new replicas")
                node.wait(lambda: authority not in trusted(), 300, "the old authority to go")
                # As a tool that syncs the manifests would.
                follow(function + "manifests --print-webhooks | kubectl apply --filename=-")
            finally:
                done.set()
        asking.result()
        assert {*answers, answer()} == {"refused"}
        assert certificate()["tls.key"] != first["tls.key"]
    finally:
        follow(function + removal.replace("kubectl delete", "kubectl delete --ignore-not-found --wait=false"))
