import asyncio
import json
import os
import signal
import socket
import sys

import pytest

from tests.support.managers import ROOT, manager_process, process
from tests.support.objects import claim, pod
from volumectl.cli._manager import build_manager
from volumectl.testing import eventually, install_operator


@pytest.mark.parametrize("program", [("-m", "volumectl", "manager"), (ROOT / "cmd" / "controller-manager",)])
async def test_what_kubectl_makes_shows_in_kubectl_get_pvcr(control_plane, kube_namespace, program):
    flags = [f"--namespace={kube_namespace}"]
    async with manager_process(
        await install_operator(control_plane, build_manager(*flags)), *flags, program=program
    ) as running:
        await running.prints("started controller=node-collector")
        objects = [claim(kube_namespace, "data"), pod(kube_namespace, "app", "data", node="n1")]
        await control_plane.kubectl(
            "apply", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        )
        await eventually(
            lambda: control_plane.kubectl("get", "pvcr", "-n", kube_namespace),
            lambda table: '["n1"]' in table,
        )
        running.signal(signal.SIGINT)
        assert await running.wait() == 0
    assert "Traceback" not in running.output


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


async def test_bad_configuration_exits_with_one_line(tmp_path, control_plane, taken_port):
    (tmp_path / "broken").write_text("clusters: [")
    good = f"--kubeconfig={control_plane.kubeconfig}"
    cases = {
        "no kubeconfig at": ["manager"],
        "No such file": ["manager", f"--kubeconfig={tmp_path / 'missing'}"],
        "not valid YAML": ["manager", f"--kubeconfig={tmp_path / 'broken'}"],
        "no context named 'x'": ["manager", good, "--context=x"],
        "unknown controller 'smbb'": ["manager", good, "--controllers=*,-smbb"],
        f"127.0.0.1:{taken_port}: Address already in use": [
            *("manager", good, "--metrics-bind-address=127.0.0.1:0"),
            f"--health-probe-bind-address=127.0.0.1:{taken_port}",
        ],
        "not a bind address": ["manager", good, "--metrics-bind-address=8080"],
        "not a valid namespace": ["manager", good, "--namespace=a/b"],
        "at least 1": ["manager", good, "--workers=0"],
        "unrecognized arguments: --frobnicate": ["manager", "--frobnicate"],
        "unknown command 'mangler'": ["mangler"],
    }
    environment = {name: value for name, value in os.environ.items() if not name.startswith("KUBE")}
    for complaint, arguments in cases.items():
        async with process(
            sys.executable, "-m", "volumectl", *arguments, env=environment | {"HOME": str(tmp_path)}
        ) as run:
            assert await run.wait() != 0
        [line] = run.output.splitlines()
        assert complaint in line


async def test_an_unreachable_server_is_logged_and_waited_for(control_plane, kube_namespace, fault_proxy):
    flags = [f"--namespace={kube_namespace}", "--controllers=node-collector"]
    kubeconfig = await install_operator(control_plane, build_manager(*flags), server=fault_proxy.url)
    fault_proxy.refuse()
    async with manager_process(kubeconfig, *flags) as running:
        await running.prints("will keep trying")
        await asyncio.sleep(2)
        fault_proxy.heal()
        await running.prints("started controller=node-collector")
    assert "Traceback" not in running.output
    assert running.output.count("WARNING") == 1


def test_the_default_lease_differs_for_each_set_of_namespaces_controllers_and_node():
    def lease(*flags):
        return build_manager(*flags).internal.plan().lease_name

    different = [
        lease(),
        lease("--namespace=a"),
        lease("--namespace=a", "--namespace=b"),
        lease("--controllers=node-collector"),
        lease("--node-name=n1"),
        lease("--node-name=n2"),
    ]
    assert len(set(different)) == len(different)
    assert lease() == lease("--controllers=*,-disk-agent", "--collect-usage") == "volumectl"
    assert lease("--namespace=b,a") == different[2]
